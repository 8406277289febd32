"""Recognise an image that another release built from the same matrix, lock and files.

Its key is a hash that only that release can compute, so it is judged by what it records. Its config and the
lock inside it say which packages it has, but not which files were copied or which commands ran. So each stage
that the user wrote is made again on the image's own lower layers, and their files are compared.
"""

import posixpath
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from envbuild.base import atomic, logs
from envbuild.base.hashing import digest
from envbuild.base.progress import say
from envbuild.build.reconfigure import tag_lower_layers
from envbuild.engine import emulation
from envbuild.engine.client import Engine
from envbuild.errors import EnvbuildError
from envbuild.image.config import LAYER_REPOSITORY
from envbuild.image.contents import FileState, layer_states
from envbuild.image.evidence import Evidence, why_record_differs
from envbuild.image.lookup import Image
from envbuild.image.tar import OPAQUE, WHITEOUT
from envbuild.lock.model import Locked
from envbuild.migrate.locks import without_gained_layers
from envbuild.plan.model import Environment, Layer
from envbuild.render.files import FileCollector
from envbuild.render.model import Recipe, Stage
from envbuild.render.recipe import FORMAT_LABEL, declared_variables, is_own_component, render
from envbuild.sources.steps import Bytecode, Copy, Run, TarInput
from envbuild.store.blobs import Store
from envbuild.store.layout import FILE_HASHES, RECOGNISED
from envbuild.store.tree import PREFIX

if TYPE_CHECKING:
    from envbuild.build.builder import Builder

# What each release and each installer records in its own way.
_RECORDS = re.compile(
    r".*/__pycache__(/.*)?|.*\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json)"
    rf"|/{PREFIX}/conda-meta/.*|/var/lib/dpkg/.*"
)
_REQUIRE_CUDA = "NVIDIA_REQUIRE_CUDA"
_NEWER_DRIVER = re.compile(r"driver>=(510\.39\.01|520\.61\.05)$")
_DELETED = FileState("deleted", "", "", 0)


@dataclass
class Comparison:
    """Compares other releases' images with one environment."""

    store: Store
    builder: Callable[[], "Builder"]
    engine: Callable[[], Engine]
    environment: Environment
    locked: Locked
    recipe: Recipe
    _made: dict[str, dict[str, FileState]] = field(default_factory=dict)
    """The files of each stage that was made again. They hold for every image that has this lock."""
    _failure: str = ""

    def why_differs(self, image: Image, evidence: Evidence) -> str | None:
        """Return the image's first difference, or None if it has none. The store keeps the verdict."""
        verdict = self.store.folder(RECOGNISED) / digest(image.id, self.recipe.key)
        if verdict.exists():
            return verdict.read_text(encoding="utf-8") or None
        why = _why_record_differs(image, evidence, self.environment, self.locked, self.recipe)
        if why and self.locked.inputs != self.locked.stored.inputs:
            # The release that wrote the lock built the image without what the migration has added.
            earlier = without_gained_layers(self.environment, self.locked)
            recipe = render(earlier, self.locked, self.store.root / FILE_HASHES)
            why = _why_record_differs(image, evidence, earlier, self.locked.stored, recipe)
        if not why and not self._failure:
            try:
                why = self._why_stages_differ(image, evidence)
            except EnvbuildError as error:
                # It would fail again for each further image, and perhaps only after pulling it.
                self._failure = error.cause.splitlines()[0]
        if not why and self._failure:
            return f"its files cannot be compared with those that the matrix gives now: {self._failure}"
        why = logs.printable(why or "")
        atomic.write_text(verdict, why)
        return why or None

    def _why_stages_differ(self, image: Image, evidence: Evidence) -> str | None:
        if image.method == "dockerfile":
            return "it was built from a Dockerfile, so its layers do not show where each file came from"
        order = ["from", *(layer.name for layer in self.environment.layers), "image"]
        if extra := [name for name in image.layer_names if name not in order]:
            return f"it has a layer {extra[0]}, for which the matrix has nothing"
        stages = {stage.name: stage for stage in self.recipe.stages}
        own = [layer for layer in self.environment.layers if _is_users(layer)]
        found = {layer.name: _files_of_stage(layer.name, image, evidence) for layer in own}
        # Most images are of an earlier state of the project, which shows without pulling or running anything.
        for layer in own:
            held = {file.content for file in found[layer.name].values()}
            for path, sha256 in _copied(layer, stages.get(layer.name)):
                if sha256 not in held:
                    return f"its {path} is not what the folder has now"
        for layer in own:
            below = sum(order.index(name) < order.index(layer.name) for name in image.layer_names)
            if layer.name not in self._made:
                stage = stages.get(layer.name)
                self._made[layer.name] = self._make(stage, image, evidence, below) if stage else {}
            differing = dict(self._differences(layer, found[layer.name], image))
            if differing and all(file.content == "folder" for file in differing.values()):
                # Only one of the two may list a folder that it leaves as the lower layers have it.
                lower = _merged(map(evidence.layer, range(below)))
                in_both = self._made[layer.name].keys() & found[layer.name].keys()
                differing = {
                    path: file
                    for path, file in differing.items()
                    if path in in_both or file != lower.get(path)
                }
            if differing:
                return f"its {min(differing)} is not what the layer {layer.name} makes now"
        return None

    def _make(self, stage: Stage, image: Image, evidence: Evidence, below: int) -> dict[str, FileState]:
        emulation.require(self.engine(), self.recipe.platform)
        whole = evidence.in_engine()
        say(f"{self.recipe.image}: comparing {stage.name} with that of another release's image")
        layers = tuple(
            replace(one, steps=tuple(step for step in one.steps if not isinstance(step, Bytecode)))
            for one in stage.layers
        )
        recipe = replace(self.recipe, stages=(replace(stage, layers=layers, interpreter=None),))
        tag = f"{LAYER_REPOSITORY}:below-{secrets.token_hex(8)}"
        try:
            tag_lower_layers(self.engine(), whole, image.layers[:below], recipe.platform, tag)
            stack = self.builder().stack_on(recipe, tag, digest(*image.layers[:below]))
        finally:
            self.engine().untag(tag)
        return _merged(layer_states(layer) for layer in stack.layers)

    def _differences(
        self, layer: Layer, found: Mapping[str, FileState], image: Image
    ) -> Iterator[tuple[str, FileState]]:
        """Yield each path that differs, with its state today, or else with that in the image."""
        made = self._made[layer.name]
        # 0.1.0 left the text of packages' entry points to their installers. A script may write there too.
        has_script = layer.settings.script or layer.settings.compile
        has_entry_points = self.locked.packages(layer.name) and not has_script
        own = tuple(self._own_files(layer)) if found.keys() - made.keys() else ()
        for path in sorted(made.keys() | found.keys()):
            if _RECORDS.fullmatch(path):
                continue
            file = made.get(path) or found[path]
            is_copied_folder = bool(layer.files or layer.projects) and file.content == "folder"
            # Earlier releases copied envbuild's own files, such as the matrix, and more empty folders.
            if path not in made and (is_copied_folder or f"{path}/".startswith(own)):
                continue
            # 0.1.0, whose images name no format, copied no empty folder.
            if path not in found and is_copied_folder and FORMAT_LABEL not in image.labels:
                continue
            if has_entry_points and path.startswith(f"/{PREFIX}/bin/") and path in made and path in found:
                continue
            if made.get(path) != found.get(path):
                yield path, file

    def _own_files(self, layer: Layer) -> Iterator[str]:
        """Yield where envbuild's own files in the project would be in the image, each with a final slash."""
        files = FileCollector(self.environment)
        projects = {f"/opt/src/{one.name}": one.folder for one in layer.projects}
        for where, entry in (*files.entries(layer.files), *files.entries(projects, projects=True)):
            if entry.verdict.code == "own":
                yield f"/{where}/"


def _why_record_differs(
    image: Image, evidence: Evidence, environment: Environment, locked: Locked, recipe: Recipe
) -> str | None:
    """Do as `why_record_differs`, without the additions to the config that earlier releases did not make."""
    # Before 0.3.0, nothing stood in front of a command that is a shell script.
    if (command := image.startup.command) and command == environment.startup.command:
        recipe = replace(recipe, startup=replace(recipe.startup, command=command))
    # 0.1.0 activated nothing, and asked for newer drivers than CUDA 11.6 to 11.8 need.
    declared = dict(declared_variables(environment, locked))
    required = image.variables.get(_REQUIRE_CUDA, "")
    if _NEWER_DRIVER.sub("driver>=450.80.02", required) == declared.get(_REQUIRE_CUDA):
        declared[_REQUIRE_CUDA] = required
    if image.variables == declared:
        recipe = replace(recipe, variables=declared)
    return why_record_differs(image, evidence, environment, locked, recipe)


def _is_users(layer: Layer) -> bool:
    """Return whether a layer may hold anything that the locked files do not decide.

    A component of the user's always may, since it may have had a script when the image was built.
    """
    return bool(layer.files or layer.projects or layer.commands) or is_own_component(layer)


def _files_of_stage(name: str, image: Image, evidence: Evidence) -> dict[str, FileState]:
    return _merged(evidence.layer(index) for index, one in enumerate(image.layer_names) if one == name)


def _copied(layer: Layer, stage: Stage | None) -> Iterator[tuple[str, str]]:
    """Yield the path in the image and the hash of files that a stage is sure to take over as they are."""
    if not stage:
        return
    editable = {f"sources/{one.name}/source.tar": one.name for one in layer.projects if one.editable}
    for step in (step for one in stage.layers for step in one.steps):
        if isinstance(step, Copy):
            yield from ((f"/{file.path}", file.sha256) for file in step.files if file.sha256)
        elif isinstance(step, Run):
            for source in step.inputs:
                if isinstance(source, TarInput) and source.path in editable:
                    yield from _modules(source, editable[source.path])


def _modules(source: TarInput, project: str) -> Iterator[tuple[str, str]]:
    for file in (file for copy in source.steps if isinstance(copy, Copy) for file in copy.files):
        if file.sha256 and file.path.endswith(".py"):
            yield f"/opt/src/{project}/{file.path.partition('/')[2]}", file.sha256


def _merged(layers: Iterable[Mapping[str, FileState]]) -> dict[str, FileState]:
    """Return what some layers change together."""
    files: dict[str, FileState] = {}
    for layer in layers:
        for path, file in layer.items():
            folder, name = posixpath.split(path)
            if not name.startswith(WHITEOUT):
                files[path] = file
            elif name != OPAQUE:
                gone = posixpath.join(folder, name.removeprefix(WHITEOUT))
                if not files.pop(gone, None):
                    files[gone] = _DELETED
    return files
