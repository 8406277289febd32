"""Convert the manifest of a bundle that an earlier release wrote.

Format 1 (0.1.0) holds Dockerfile stages in place of steps. Each stage's build context has all that the user
gave to that layer, so the layers are read back from it and rendered again, with the bundle's own lock.
Format 2 as 0.2.0 wrote it needs no change, but comes without a checksum.
"""

import io
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from envbuild.lock import file as lock_file
from envbuild.lock.model import Locked
from envbuild.matrix.component import LayerSettings
from envbuild.matrix.input import Input
from envbuild.matrix.schema import Base
from envbuild.plan.layers import SYSTEM_PATH
from envbuild.plan.model import Environment, Layer
from envbuild.render.files import FileCollector
from envbuild.render.model import Recipe
from envbuild.render.recipe import render
from envbuild.sources.model import Group
from envbuild.sources.pypi.project import LocalProject
from envbuild.sources.steps import CopiedFile
from envbuild.store.blobs import Store

Stored = Callable[[str], Path]
"""A function that returns the path of the bundle's file with a given SHA-256."""


def predates_checksums(made_by: str) -> bool:
    """Return whether a release wrote its bundles without a checksum of the manifest."""
    return made_by in ("0.1.0", "0.2.0")


def upgrade(manifest: dict[str, Any], store: Store, stored: Stored) -> dict[str, Any]:
    """Return a manifest in today's format, and put the scripts that its steps need into the store.

    Raises ValueError, LookupError or TypeError if the manifest is not one that envbuild wrote.
    """
    if manifest["version"] != 1:
        return manifest
    lock = lock_file.loads(stored(manifest["lock"]).read_bytes(), "the bundle's lock")
    environments = {}
    for name, fields in dict(manifest["environments"]).items():
        saved = _SavedEnvironment.model_validate(fields)
        recipe = _recipe(name, saved, lock[name], stored)
        for content in recipe.contents.values():
            if isinstance(content, bytes):
                store.write(partial(shutil.copyfileobj, io.BytesIO(content)))
        # The labels stay as they are, and name no layer format. So the image is judged by what it holds when
        # the user's matrix, which gives another key, is copied beside the bundle.
        environments[name] = {**fields, "steps": recipe.stages, "variables": recipe.variables}
    return {**manifest, "version": 2, "layer_format": "1", "environments": environments}


class _SavedEntry(BaseModel):
    path: str
    mode: int
    files: list[str] = Field(min_length=1)
    """The SHA-256 of its content, or of each locked file that it is made from."""


class _SavedStage(BaseModel):
    name: str
    text: str
    entries: list[_SavedEntry]


class _SavedLayer(BaseModel):
    name: str
    version: str | None
    traits: dict[str, Any]
    """The settings that the checks need."""


class _SavedEnvironment(BaseModel):
    image: str
    stages: list[_SavedStage] = Field(min_length=1)
    layers: list[_SavedLayer] = Field(min_length=1)
    variables: dict[str, str]


class _Context:
    """The files of an environment's build context. Each stage has a folder there, with its layer's name."""

    def __init__(self, saved: _SavedEnvironment, stored: Stored) -> None:
        self._entries = {entry.path: entry for stage in saved.stages for entry in stage.entries}
        self._stored = stored

    def __contains__(self, path: str) -> bool:
        return path in self._entries

    def file(self, path: str) -> Path:
        return self._stored(self._entries[path].files[0])

    def text(self, path: str) -> str:
        """Return a file's text, which is empty if there is no such file."""
        return os.fsdecode(self.file(path).read_bytes()) if path in self else ""

    def below(self, folder: str) -> list[_SavedEntry]:
        return [entry for path, entry in sorted(self._entries.items()) if path.startswith(f"{folder}/")]


class _BundledFiles(FileCollector):
    """Takes the user's files from a build context. They were chosen when the bundle was made."""

    def __init__(self, environment: Environment, context: _Context) -> None:
        super().__init__(environment)
        self._context = context

    def copies(self, copies: Mapping[str, Path], *, projects: bool = False) -> Iterator[CopiedFile]:
        """Yield the files under `tree/` in each folder, and the links that its file `links` lists."""
        for folder in (path.as_posix() for path in copies.values()):
            for entry in self._context.below(f"{folder}/tree"):
                source, sha256 = self._context.file(entry.path), entry.files[0]
                self.contents[sha256] = str(source)
                path = entry.path.removeprefix(f"{folder}/tree/")
                yield CopiedFile(path, entry.mode, sha256, source.stat().st_size)
            words = self._context.text(f"{folder}/links").split("\0")[:-1]
            for path, target in zip(words[::2], words[1::2], strict=True):
                yield CopiedFile(path, 0o777, target=target)


def _recipe(name: str, saved: _SavedEnvironment, locked: Locked, stored: Stored) -> Recipe:
    context = _Context(saved, stored)
    # A layer that had nothing to install has no stage.
    texts = {stage.name: stage.text for stage in saved.stages}
    layers = tuple(_layer(one, texts.get(one.name, ""), context, locked) for one in saved.layers)
    environment = Environment(name, saved.image, Base(), None, layers, _own(saved.variables, locked), ())
    return render(environment, locked, files=_BundledFiles(environment, context))


def _layer(saved: _SavedLayer, dockerfile: str, context: _Context, locked: Locked) -> Layer:
    name = saved.name
    scripts = {
        role: str(context.file(f"{name}/component/{role}").absolute())
        for role in ("compile", "script")
        if f"{name}/component/{role}" in context
    }
    inputs = {
        group.name: Input.model_construct(install=f"{name}/wheels/{one.file.filename}" in context)
        for group, one in locked.inputs.items()
        if group == Group.input(name, group.name)
    }
    variables = _variables_in(dockerfile)
    # `render` gives each component its own version.
    variables.pop("VERSION", None)
    settings = {
        **scripts,
        "inputs": inputs,
        "env": _own(variables, locked),
        "prune": tuple(context.text(f"{name}/prune").splitlines()),
        "strip": f"{name}/strip.pl" in context,
        # 0.1.0 installed with micromamba, which goes on when a link script fails.
        "optional_link_scripts": ("*",),
    }
    return Layer(
        name,
        name,
        "",
        LayerSettings.model_validate(saved.traits).model_copy(update=settings),
        saved.version,
        projects=tuple(_projects(f"{name}/sources", context)),
        files={"/": Path(name)} if f"{name}/links" in context else {},
        commands=tuple(
            context.text(one.path).removesuffix("\n") for one in context.below(f"{name}/commands")
        ),
    )


def _projects(sources: str, context: _Context) -> Iterator[LocalProject]:
    """Yield the user's own projects among what a layer builds. The other sources are in the lock."""
    for name in context.text(f"{sources}/order").splitlines():
        folder = f"{sources}/{name}"
        if f"{folder}/links" in context:
            editable, has_version = f"{folder}/editable" in context, f"{folder}/version" in context
            yield LocalProject(name, Path(folder), editable, (), version_from_git=has_version)


def _variables_in(dockerfile: str) -> dict[str, str]:
    found = re.findall(r'^ENV (\w+)="(.*)"$', dockerfile, re.MULTILINE)
    return {name: re.sub(r"\\(.)", r"\1", value) for name, value in found}


def _own(variables: Mapping[str, str], locked: Locked) -> dict[str, str]:
    """Return saved variables in a form to which `render` can add a base image's again, with no change.

    It moves every folder of PATH but the system's to the front. So those that come after are left to it.
    """
    if not locked.base or "PATH" not in variables:
        return dict(variables)
    system = SYSTEM_PATH.split(":")
    front = takewhile(lambda folder: folder not in system, variables["PATH"].split(":"))
    return {**variables, "PATH": ":".join([*front, *system])}
