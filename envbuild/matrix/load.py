"""Find a matrix and read it, with the components that it can use."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from envbuild import paths
from envbuild.errors import InputError, Problem, suggest
from envbuild.matrix.component import Component
from envbuild.matrix.document import read_document
from envbuild.matrix.schema import MatrixFile
from envbuild.matrix.validate import validate, validate_strictly

LOCAL_MATRIX = Path("envbuild.yaml")


class Catalogue(Mapping[str, Component]):
    """Components by name, each read on first use. A later folder's file hides an earlier one's."""

    def __init__(self, *folders: Path) -> None:
        self._files = {file.stem: file for folder in folders for file in sorted(folder.glob("*.yaml"))}
        self._read: dict[str, Component] = {}

    def __getitem__(self, name: str) -> Component:
        if name not in self._read:
            file = self._files[name]
            problems: list[Problem] = []
            self._read[name] = validate_strictly(
                Component, read_document(file, problems), str(file), problems
            )
        return self._read[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


@dataclass(frozen=True)
class Matrix:
    path: Path
    name: str
    spec: MatrixFile
    components: Catalogue
    problems: tuple[Problem, ...]
    """Found while reading. Planning raises them, together with its own."""


@dataclass(frozen=True)
class Location:
    path: Path
    shipped: bool
    """Part of envbuild itself, so its lock is never written."""


def find_matrix(chosen: Path | None) -> Location:
    if chosen is None:
        if LOCAL_MATRIX.exists():
            return Location(LOCAL_MATRIX, shipped=False)
        return Location(paths.default_matrix(), shipped=True)
    if chosen.is_file():
        return Location(chosen, shipped=chosen.resolve().is_relative_to(paths.PACKAGE))
    shipped = {file.stem: file for file in paths.MATRICES.glob("*.yaml")}
    if (name := str(chosen).removesuffix(".yaml")) in shipped:
        return Location(shipped[name], shipped=True)
    beside = [str(file) for file in chosen.parent.glob("*.y*ml")]
    raise InputError(f"there is no matrix file {chosen}", suggest(str(chosen), [*beside, *shipped]))


def load_matrix(path: Path) -> Matrix:
    problems: list[Problem] = []
    spec = validate(MatrixFile, read_document(path, problems), str(path), problems)
    components = Catalogue(paths.MATRICES / "components", path.parent / "components")
    return Matrix(path, spec.name or image_name_for(path), spec, components, tuple(problems))


def image_name_for(path: Path) -> str:
    """The file's name, or for an envbuild.yaml its folder's, cut down to what an image name may hold."""
    label = path.absolute().parent.name if path.name == LOCAL_MATRIX.name else path.stem
    return "-".join(re.findall("[a-z0-9]+", label.lower())) or "envbuild"
