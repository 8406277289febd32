"""A recipe: everything that decides an image's bytes, as plain values."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from envbuild.base.platforms import LINUX_AMD64, Platform
from envbuild.lock.model import BaseImage
from envbuild.plan.startup import Startup
from envbuild.project.files.verdicts import Entry
from envbuild.render.activation import SCRIPT
from envbuild.sources.steps import LayerSteps, Run, step_key


@dataclass(frozen=True)
class Stage:
    """The layers of one component, of the base, or of one kind of the environment's own extras."""

    name: str
    heading: str
    layers: tuple[LayerSteps, ...]
    interpreter: int | None = None
    """In the stage that installs Python, the number of its layers that are needed to run Python."""


@dataclass(frozen=True)
class Recipe:
    """The stages and the config of one image, ready to be built directly or rendered as a Dockerfile."""

    image: str
    base: BaseImage | None
    stages: tuple[Stage, ...]
    variables: Mapping[str, str]
    labels: Mapping[str, str]
    startup: Startup
    contents: Mapping[str, bytes | str] = field(default_factory=dict)
    """Maps the SHA-256 of each file in a Copy step to its content, or to the path of a file that has it."""
    platform: Platform = LINUX_AMD64
    left_out: tuple[Entry, ...] = ()
    """The secrets, data and files of envbuild's own that stay out of the image, for `name_left_out`."""

    @property
    def activates(self) -> bool:
        """Whether the last step activates conda's prefix, and so may add to `variables`."""
        return any(isinstance(one, Run) and SCRIPT in one.scripts for one in self.stages[-1].layers[-1].steps)

    @cached_property
    def key(self) -> str:
        """A hash of everything that goes into the image."""
        settings = (
            f"{name}={value}" for part in (self.variables, self.labels) for name, value in part.items()
        )
        layers = (f"{stage.name} {layer.key}" for stage in self.stages for layer in stage.layers)
        base = self.base.content if self.base else ""
        return step_key("recipe", base, *layers, *settings, *_key_words(self.startup))


def _key_words(startup: Startup) -> tuple[str, ...]:
    """Return words that differ whenever the settings do. Images' IDs depend on each of the three forms."""
    if startup == Startup(startup.command):
        return startup.command
    if startup == Startup(startup.command, startup.entrypoint, startup.workdir):
        return ("", str(startup.workdir), str(len(startup.entrypoint)), *startup.entrypoint, *startup.command)
    return ("", json.dumps(startup.settings()))
