"""Find a matrix and read it, with the components that it can use."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from envbuild import paths
from envbuild.errors import InputError, MatrixError, Problem, suggest
from envbuild.matrix.component import Component
from envbuild.matrix.schema import MAX_ENVIRONMENTS, MatrixFile, overlay, too_many
from envbuild.parsing.document import read_document
from envbuild.parsing.text import file_named, place_of
from envbuild.parsing.validate import read_strictly, validate

LOCAL_MATRIX = Path("envbuild.yaml")
MAX_EXTENDS = 16


class ComponentCatalogue(Mapping[str, Component]):
    """Components by name, each read on first use. A later folder's file hides an earlier one's."""

    def __init__(self, *folders: Path) -> None:
        self._files = {
            file.stem.lower(): file for folder in folders for file in sorted(folder.glob("*.y*ml"))
        }
        self._read: dict[str, Component] = {}

    def __getitem__(self, name: str) -> Component:
        if name not in self._read:
            self._read[name] = read_strictly(Component, self._files[name])
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


@dataclass(frozen=True)
class Matrix:
    path: Path
    name: str
    spec: MatrixFile
    components: ComponentCatalogue
    problems: tuple[Problem, ...]
    """Found while reading. Planning raises them, together with its own."""
    parents: tuple[Path, ...] = ()
    """The matrices that it extends, nearest first."""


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
    shipped = _shipped()
    if (name := str(chosen).removesuffix(".yaml")) in shipped:
        return Location(shipped[name], shipped=True)
    beside = [str(file) for file in chosen.parent.glob("*.y*ml")]
    raise InputError(f"there is no matrix file {chosen}", suggest(str(chosen), [*beside, *shipped]))


def load_matrix(path: Path) -> Matrix:
    problems: list[Problem] = []
    chain = {path: _read(path, problems)}
    while name := next(reversed(chain.values())).extends:
        parent = _parent(name, chain, problems)
        chain[parent] = _read(parent, problems)
    spec = reduce(_extended, reversed(chain.values()))
    folders = (file.parent / "components" for file in reversed(chain))
    components = ComponentCatalogue(paths.MATRICES / "components", *folders)
    return Matrix(path, spec.name or image_name_for(path), spec, components, tuple(problems), (*chain,)[1:])


def _read(path: Path, problems: list[Problem]) -> MatrixFile:
    document = read_document(path, problems)
    entries = document.get("environments") if isinstance(document, dict) else None
    if isinstance(entries, dict) and len(entries) > MAX_ENVIRONMENTS:
        raise too_many(list(entries)[MAX_ENVIRONMENTS])
    return validate(MatrixFile, document, str(path), problems)


def _shipped() -> dict[str, Path]:
    return {file.stem: file for file in paths.MATRICES.glob("*.yaml")}


def _parent(name: str, chain: Collection[Path], problems: list[Problem]) -> Path:
    seen, beside = {file.resolve() for file in chain}, file_named(name)
    # A mindspore.yaml of the user's can extend the shipped one.
    offers = [
        file for file in (beside, _shipped().get(name.removesuffix(".yaml"))) if file and file.is_file()
    ]
    parent = next((file for file in offers if file.resolve() not in seen), None)
    if parent and len(chain) < MAX_EXTENDS:
        return parent
    if parent:
        cause, way_out = f"'extends' is over the limit of {MAX_EXTENDS} levels", "Merge some of the files."
    elif offers:
        cause, way_out = f"{name} extends itself", "Remove this line."
    else:
        known = [*_shipped(), *(file.name for file in beside.parent.glob("*.y*ml"))]
        cause, way_out = f"there is no matrix {name} to extend", suggest(name, known)
    raise MatrixError([*problems, Problem(place_of(name), cause, way_out)])


def _extended(parent: MatrixFile, child: MatrixFile) -> MatrixFile:
    """The name and registry are not inherited, or a child would overwrite its parent's images."""
    environments = dict(parent.environments)
    for name, own in child.environments.items():
        inherited = environments.get(name)
        environments[name] = inherited.model_copy(update=overlay(inherited, own)) if inherited else own
    return parent.model_copy(
        update=overlay(parent, child)
        | {
            "name": child.name,
            "registry": child.registry,
            "defaults": parent.defaults.model_copy(update=overlay(parent.defaults, child.defaults)),
            "environments": environments,
        }
    )


def image_name_for(path: Path) -> str:
    """The file's name, or for an envbuild.yaml its folder's, cut down to what an image name may hold."""
    label = path.absolute().parent.name if path.name == LOCAL_MATRIX.name else path.stem
    return "-".join(re.findall("[a-z0-9]+", label.lower())) or "envbuild"
