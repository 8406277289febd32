"""Tell whether another release's image holds today's files and the results of today's commands.

The lock inside an image says which packages it has, but not which files were copied or which commands ran.
So each stage that the user wrote is made again on the image's own lower layers, and their files are compared.
"""

import posixpath
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from envbuild.base.hashing import digest
from envbuild.base.progress import say
from envbuild.build.builder import Builder
from envbuild.build.reconfigure import tag_lower_layers
from envbuild.engine import emulation
from envbuild.engine.client import Engine
from envbuild.image.config import LAYER_REPOSITORY
from envbuild.image.contents import FileState, layer_states
from envbuild.image.evidence import Evidence
from envbuild.image.lookup import Image
from envbuild.image.tar import WHITEOUT
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment, Layer
from envbuild.render.files import FileCollector
from envbuild.render.model import Recipe, Stage
from envbuild.render.recipe import is_own_component
from envbuild.sources.steps import Bytecode, Copy, Run, TarInput
from envbuild.store.tree import PREFIX

# What each release and each installer records in its own way.
_RECORDS = re.compile(
    r".*/__pycache__(/.*)?|.*\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json)"
    rf"|/{PREFIX}/conda-meta/.*|/var/lib/dpkg/.*"
)
_DELETED = FileState("deleted", "", "", 0)


@dataclass
class OwnStages:
    """Compares images with one environment. They must all have its lock, so each stage is made only once."""

    engine: Engine
    builder: Callable[[], Builder]
    environment: Environment
    locked: Locked
    recipe: Recipe
    _made: dict[str, dict[str, FileState]] = field(default_factory=dict)

    def why_differ(self, image: Image, evidence: Evidence) -> str | None:
        """Return the first difference, or None if there is none."""
        order = ["from", *(layer.name for layer in self.environment.layers), "image"]
        if image.method == "dockerfile":
            return "it was built from a Dockerfile, so its layers do not show where each file came from"
        if extra := [name for name in image.layer_names if name not in order]:
            return f"it has a layer {extra[0]}, for which the matrix has nothing"
        stages = {stage.name: stage for stage in self.recipe.stages}
        own = list(filter(self._is_users, self.environment.layers))
        found = {
            layer.name: _merged(
                evidence.layer(index) for index, name in enumerate(image.layer_names) if name == layer.name
            )
            for layer in own
        }
        # Most images are of an earlier state of the project, which shows without pulling or running anything.
        for layer in (layer for layer in own if layer.name in stages):
            held = {file.content for file in found[layer.name].values()}
            for path, sha256 in _copied(layer, stages[layer.name]):
                if sha256 not in held:
                    return f"its {path} is not what the folder has now"
        for layer in own:
            below = sum(order.index(name) < order.index(layer.name) for name in image.layer_names)
            if layer.name not in self._made:
                stage = stages.get(layer.name)
                self._made[layer.name] = self._make(stage, image, evidence, below) if stage else {}
            if differing := self._first_difference(layer, found[layer.name]):
                return f"its {differing} is not what the layer {layer.name} makes now"
        return None

    def _is_users(self, layer: Layer) -> bool:
        """Return whether a layer may hold anything that the locked files do not decide."""
        if layer.files or layer.projects or layer.commands:
            return True
        settings = layer.settings
        # A component may have lost its script since. The lock would then have been written again.
        may_have_changed = not self.locked.is_before_0_3
        is_more_than_packages = settings.script or settings.compile or settings.prune or settings.strip
        return is_own_component(layer) and bool(is_more_than_packages or may_have_changed)

    def _make(self, stage: Stage, image: Image, evidence: Evidence, below: int) -> dict[str, FileState]:
        emulation.require(self.engine, self.recipe.platform)
        whole = evidence.in_engine()
        say(f"{self.recipe.image}: comparing {stage.name} with that of another release's image")
        layers = tuple(
            replace(one, steps=tuple(step for step in one.steps if not isinstance(step, Bytecode)))
            for one in stage.layers
        )
        recipe = replace(self.recipe, stages=(replace(stage, layers=layers, interpreter=None),))
        tag = f"{LAYER_REPOSITORY}:below-{secrets.token_hex(8)}"
        try:
            tag_lower_layers(self.engine, whole, image.layers[:below], recipe.platform, tag)
            stack = self.builder().stack_on(recipe, tag, digest(*image.layers[:below]))
        finally:
            self.engine.untag(tag)
        return _merged(layer_states(layer) for layer in stack.layers)

    def _first_difference(self, layer: Layer, found: Mapping[str, FileState]) -> str | None:
        made = self._made[layer.name]
        has_packages = self.locked.packages(layer.name)
        own = tuple(self._own_files(layer)) if found.keys() - made.keys() else ()
        for path in sorted(made.keys() | found.keys()):
            # Earlier releases copied envbuild's own files, such as the matrix, and more empty folders.
            is_copied_folder = (
                bool(layer.files or layer.projects) and found.get(path, _DELETED).content == "folder"
            )
            if (path not in made and (is_copied_folder or f"{path}/".startswith(own))) or _RECORDS.fullmatch(
                path
            ):
                continue
            # 0.1.0 left the text of packages' entry points to their installers.
            if has_packages and path.startswith(f"/{PREFIX}/bin/") and path in made and path in found:
                continue
            if made.get(path) != found.get(path):
                return path
        return None

    def _own_files(self, layer: Layer) -> Iterator[str]:
        """Yield where envbuild's own files in the project would be in the image, each with a final slash."""
        files = FileCollector(self.environment)
        projects = {f"/opt/src/{one.name}": one.folder for one in layer.projects}
        for where, entry in (*files.entries(layer.files), *files.entries(projects, projects=True)):
            if entry.verdict.code == "own":
                yield f"/{where}/"


def _copied(layer: Layer, stage: Stage) -> Iterator[tuple[str, str]]:
    """Yield the path in the image and the hash of files that a stage is sure to take over as they are."""
    editable = {f"sources/{one.name}/source.tar": one.name for one in layer.projects if one.editable}
    for step in (step for one in stage.layers for step in one.steps):
        if isinstance(step, Copy):
            yield from ((f"/{file.path}", file.sha256) for file in step.files if file.sha256)
        for source in step.inputs if isinstance(step, Run) else ():
            if isinstance(source, TarInput) and (name := editable.get(source.path)):
                files = (file for copy in source.steps if isinstance(copy, Copy) for file in copy.files)
                for file in (file for file in files if file.sha256 and file.path.endswith(".py")):
                    yield f"/opt/src/{name}/{file.path.partition('/')[2]}", file.sha256


def _merged(layers: Iterable[Mapping[str, FileState]]) -> dict[str, FileState]:
    """Return what some layers change together."""
    files: dict[str, FileState] = {}
    for layer in layers:
        for path, file in layer.items():
            folder, name = posixpath.split(path)
            if not name.startswith(WHITEOUT):
                files[path] = file
            elif not name.startswith(WHITEOUT * 2):
                gone = posixpath.join(folder, name.removeprefix(WHITEOUT))
                if not files.pop(gone, None):
                    files[gone] = _DELETED
    return files
