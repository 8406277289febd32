"""Recognise an image that differs from a recipe only in the code of its editable projects.

`run` imports that code from the user's folder, so such an image serves it as well as a new one would.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from envbuild.base import atomic
from envbuild.base.hashing import digest
from envbuild.image.config import INPUTS_LABEL
from envbuild.image.lookup import Image
from envbuild.plan.model import Environment
from envbuild.project.build_inputs import BuildFiles
from envbuild.render.model import Recipe
from envbuild.sources.pypi.project import LocalProject
from envbuild.sources.steps import Copy, Run, RunInput, Step, TarInput
from envbuild.store.layout import EDITABLE
from envbuild.workspace import Workspace


@dataclass(frozen=True)
class EditableBuild:
    """What an image with editable projects was built from."""

    key: str
    """The recipe's key, without the files of those projects that their builds do not read."""
    sources: Mapping[str, list[str]]
    """The paths that each project's folder had, by its name. The build made the image's other paths."""


def editable_projects(environment: Environment) -> Iterator[LocalProject]:
    """Yield the projects that are installed with -e from the user's folders. A bundle has none."""
    return (project for layer in environment.layers for project in layer.projects if project.editable)


def describe_build(environment: Environment, recipe: Recipe) -> EditableBuild:
    projects = {f"sources/{one.name}/source.tar": one for one in editable_projects(environment)}
    sources: dict[str, list[str]] = {}

    def narrowed(one: RunInput) -> RunInput:
        if not isinstance(one, TarInput) or one.path not in projects:
            return one
        project = projects[one.path]
        copies = (step for step in one.steps if isinstance(step, Copy))
        files = {file.path.partition("/")[2]: file for copy in copies for file in copy.files}
        sources[project.name] = list(files)
        build_files = BuildFiles(project.folder)
        read = [
            file
            for name, file in files.items()
            if (file.sha256 or file.target) and build_files.is_input(name)
        ]
        return replace(one, steps=(Copy(tuple(read)),))

    def without_code(step: Step) -> Step:
        return replace(step, inputs=tuple(map(narrowed, step.inputs))) if isinstance(step, Run) else step

    stages = []
    for stage in recipe.stages:
        layers = tuple(replace(one, steps=tuple(map(without_code, one.steps))) for one in stage.layers)
        stages.append(replace(stage, layers=layers))
    return EditableBuild(replace(recipe, stages=tuple(stages)).key, sources)


def record_build(workspace: Workspace, environment: Environment, image: Image) -> None:
    """Record what the image was built from. It must be up to date."""
    if any(editable_projects(environment)) and not recorded_build(workspace, image):
        build = describe_build(environment, workspace.recipe(environment))
        atomic.write_text(workspace.store.folder(EDITABLE) / _name(image), json.dumps(asdict(build)))


def recorded_build(workspace: Workspace, image: Image) -> EditableBuild | None:
    with suppress(OSError, ValueError, TypeError):
        return EditableBuild(**json.loads((workspace.store.root / EDITABLE / _name(image)).read_bytes()))
    return None


def differs_only_in_code(workspace: Workspace, environment: Environment, image: Image) -> bool:
    """Return whether the image would be up to date but for edits to the code of editable projects."""
    built = recorded_build(workspace, image)
    return built is not None and built.key == describe_build(environment, workspace.recipe(environment)).key


def _name(image: Image) -> str:
    # An image that is built on top of one of ours inherits the label.
    return digest(image.labels.get(INPUTS_LABEL, ""), image.id)
