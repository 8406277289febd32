"""List what the `imports` check looks for on behalf of an environment's own code."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from envbuild.base.parsing.text import file_named, place_of
from envbuild.base.versions import major_minor
from envbuild.errors import MatrixError, Problem
from envbuild.lock.model import Locked
from envbuild.matrix.check import Imports
from envbuild.plan.model import Environment
from envbuild.project.code.model import Need, Use
from envbuild.sources.conda import CONDA

if TYPE_CHECKING:
    from envbuild.project.code.codebase import Codebase


@dataclass(frozen=True)
class CodeUses:
    """The imports and attributes to try."""

    groups: Sequence[Sequence[Use]] = ()
    """The uses that share an interpreter. Imports come first, since they may add the attributes."""
    wrong_python: str = ""
    """Why the image's Python cannot parse the code, if it cannot."""

    def request(self) -> list[list[tuple[str, tuple[str, ...]]]]:
        return [[(use.module, use.attributes) for use in group] for group in self.groups]

    def requires(self, name: str) -> bool:
        """Return whether every run needs a name, or something inside it."""
        required = (use for group in self.groups for use in group if use.need is Need.REQUIRED)
        return any(f"{use.name}.".startswith(f"{name}.") for use in required)


NO_CODE = CodeUses()


def code_uses(environment: Environment, locked: Locked) -> CodeUses:
    """Read the code that the environment's `imports` names."""
    settings = environment.layers[0].settings.imports
    names = (name for layer in environment.layers for name in layer.settings.imports.names)
    uses = [_named(name) for name in names]
    if not (uses or settings.code):
        return NO_CODE
    from envbuild.project.code.standard import pythons_with

    file, wrong_python = locked.section(CONDA.name).installed().get("python"), ""
    for code in codebases(settings):
        uses += code.uses
        if file and (obstacle := code.obstacle(major_minor(file.version))):
            wrong_python = f"{obstacle}, which Python {file.version} cannot parse"
    groups: dict[str, list[Use]] = defaultdict(list)
    for use in sorted(uses, key=lambda use: (not use.is_import, use.module, use.attributes, use.need)):
        is_standard = bool(pythons_with(use.top))
        # What code takes from the standard library under a condition is often meant for the other Python.
        if use.need <= (Need.REQUIRED if is_standard else Need.CONDITIONAL) and not is_skipped(use, settings):
            groups["" if is_standard else use.top].append(use)
    return CodeUses(list(groups.values()), wrong_python)


def is_skipped(use: Use, settings: Imports) -> bool:
    return any(fnmatchcase(f"{use.name}.", f"{pattern}.*") for pattern in settings.skip)


def codebases(settings: Imports) -> Iterator["Codebase"]:
    """Yield the code under `code`. Paths inside the matrix's folder are read as parts of one project."""
    from envbuild.project.code.codebase import read_codebase

    folders: dict[Path, list[str]] = defaultdict(list)
    for name in settings.code:
        path, root = Path(os.path.abspath(file_named(name))), Path(place_of(name).file).parent.absolute()
        if not path.exists():
            way_out = "Paths are relative to the matrix."
            raise MatrixError([Problem(place_of(name), f"there is no file {file_named(name)}", way_out)])
        if not path.is_relative_to(root):
            root = path if path.is_dir() else path.parent
        folders[root].append(path.relative_to(root).as_posix())
    return (read_codebase(root, names) for root, names in folders.items())


def without_code(settings: Imports) -> Imports:
    """Return the settings with the names that the code requires in place of the code, for a bundle."""
    if not settings.code:
        return settings
    required = (use.name for code in codebases(settings) for use in code.uses if use.need is Need.REQUIRED)
    return settings.model_copy(update={"code": (), "names": (*settings.names, *sorted(set(required)))})


def _named(name: str) -> Use:
    top, *attributes = name.split(".")
    return Use(top, tuple(attributes), Need.REQUIRED, "the matrix")
