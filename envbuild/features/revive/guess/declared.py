"""Choose a project's dependency files, and correct the entries in them that cannot work as they stand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from envbuild.base.diagnostics import collecting
from envbuild.base.parsing.text import file_named, located
from envbuild.base.platforms import LINUX_AMD64
from envbuild.errors import InputError, Place
from envbuild.features.revive.draft import Draft
from envbuild.features.revive.guess.survey import Survey, is_auxiliary, is_general
from envbuild.features.revive.rules import exactly
from envbuild.features.revive.tables import is_among, is_public_build, is_well_known, provides, tables
from envbuild.matrix.tools import toolchain
from envbuild.project.code.codebase import Codebase
from envbuild.project.code.model import Need
from envbuild.project.code.standard import pythons_with
from envbuild.project.conda_file import FileDependencies
from envbuild.project.dependency_files import read_dependency_file
from envbuild.sources.conda.spec import CondaRequirement
from envbuild.sources.pypi.spec import PipRequirement, parse_pip

# `pip freeze` gives a package that conda installed the folder in which it was built.
_CONDA_BUILD = re.compile(r"_\d+/work(/|$)")


@dataclass
class DependencyFile:
    """One of the project's dependency files, as far as it can be read."""

    name: str
    key: str
    """The matrix key to list it under."""
    content: FileDependencies
    is_lock: bool = False

    @property
    def python(self) -> str:
        """The Pythons that it is for, as a PEP 440 specifier. It is empty if the file does not say."""
        lines = (line for line, _ in self.content.packages if line.name == toolchain().interpreter)
        return self.content.python or next((as_pip(line).specifier for line in lines), "")

    @property
    def packages(self) -> set[str]:
        conda = (line.name for line, _ in self.content.packages)
        return {*conda, *(one.line.display_name for one in self.content.pip.requirements)}


def read_files(matrix: Path, found: Survey) -> list[DependencyFile]:
    """Read every candidate. Planning reports the problems and warnings of those that are chosen."""
    files = []
    for name in found.dependency_files:
        is_conda = name in found.conda_files
        try:
            with collecting():
                content = read_dependency_file(
                    located(name, Place(str(matrix), 1)), [], LINUX_AMD64, conda=is_conda
                )
        except InputError:
            content = FileDependencies(uses_conda=is_conda)
        key = "conda_file" if content.uses_conda else "requirements"
        files.append(DependencyFile(name, key, content, name in found.lock_files))
    return files


def choose_files(
    files: Sequence[DependencyFile], code: Codebase, named: Sequence[str], is_project: bool
) -> list[DependencyFile]:
    """Return the files that describe the project's main environment.

    `named` are the files that its instructions install. A project may have a conda file and a requirements
    file, and then its README usually says to install one after the other.
    """
    main = [one for one in files if not is_auxiliary(one.name)]
    if not (main or is_project):
        main = list(files)
    main = [one for one in main if is_general(one.name)] or _best_folder(main, code)
    if locks := [one for one in main if one.is_lock]:
        return locks[:1]
    named = [PurePosixPath(name).name for name in named]
    main.sort(key=lambda one: PurePosixPath(one.name).name not in named)
    if binder := [one for one in main if one.name.startswith(("binder/", ".binder/"))]:
        main = binder
    firsts = (next((one for one in main if one.key == key), None) for key in ("conda_file", "requirements"))
    return [one for one in firsts if one]


def _best_folder(files: Sequence[DependencyFile], code: Codebase) -> list[DependencyFile]:
    """Return the files of the subfolder whose own file provides the most of what the code imports."""
    required = {use.top: use.name for use in code.third_party if use.need is Need.REQUIRED}

    def covered(file: DependencyFile) -> tuple[int, int]:
        count = sum(any(provides(package, name) for package in file.packages) for name in required.values())
        return count, -file.name.count("/")

    best = max(files, key=covered, default=None)
    return [
        one for one in files if best and PurePosixPath(one.name).parent == PurePosixPath(best.name).parent
    ]


def as_pip(line: CondaRequirement) -> PipRequirement:
    """Return the pip requirement that asks for the same as a conda spec."""
    name = tables().pypi_name(line.name)
    bounds = exactly(line.version) if line.version else line.bounds
    try:
        return parse_pip(name + bounds)
    except InputError:
        return PipRequirement(name)


@dataclass
class Declared:
    """The packages that a draft asks for so far, by name, with the Python that their files name."""

    pip: dict[str, PipRequirement] = field(default_factory=dict)
    conda: dict[str, CondaRequirement] = field(default_factory=dict)
    python: tuple[str, str] | None = None
    """A version that a requirements file lists as if it were a package, and where."""
    file_sets_python: bool = False

    def provider(self, name: str) -> str | None:
        """Return the declared package that provides a dotted name, if any does."""
        return next((package for package in (*self.pip, *self.conda) if provides(package, name)), None)

    def require(self, draft: Draft, line: PipRequirement, why: str) -> Draft:
        self.pip[line.display_name] = line
        return draft.require("pip", str(line), why)

    def take(self, draft: Draft, file: DependencyFile, root: Path) -> Draft:
        """Add a file's entries, and return the draft with the corrections that they need."""
        content, known = file.content, tables()
        self.file_sets_python |= bool(file.python) and (file.is_lock or content.uses_conda)
        foreign = [line.name for line, _ in content.packages if is_among(line.name, known.foreign_packages)]
        self.conda |= {line.name: line for line, _ in content.packages if line.name not in foreign}
        if foreign and any(line.build for line, _ in content.packages):
            draft = draft.set(["conda_pins"], "versions", f"The builds in {file.name} are another system's.")
        draft = draft.add("skip", foreign, f"{file.name} lists these for macOS or Windows.")
        for one in content.pip.requirements:
            line, where = one.line, _relative(one.written.place, root)
            is_gone = (
                line.name and line.path and not file_named(located(line.path, one.written.place)).exists()
            )
            if is_gone and (_CONDA_BUILD.search(line.path) or is_well_known(line.name)):
                draft = self.require(
                    draft, PipRequirement(line.name), f"{where} has a path on its author's machine."
                )
            elif "+" in line.specifier and not (content.pip.options or one.index) and is_public_build(line):
                draft = self.require(
                    draft, public(line), f"{where} asks for a build that PyPI does not have."
                )
            else:
                draft = self.take_requirement(draft, line, where)
        for text, problem in content.pip.refused:
            if found := re.fullmatch(r"([A-Za-z][\w.-]*)\s*[=:\s]\s*v?(\d+(?:\.\w+)*)", text, re.ASCII):
                spec, where = CondaRequirement(found[1], f"={found[2]}"), _relative(problem.place, root)
                meant = replace(as_pip(spec), name=canonicalize_name(spec.name))
                draft = self.take_requirement(
                    draft.add("skip", [meant.name], f"{where} is not in pip's form."), meant, where
                )
                if meant.name in self.pip:
                    draft = self.require(draft, meant, f"This is what {where} means.")
        return draft

    def take_requirement(self, draft: Draft, line: PipRequirement, where: str) -> Draft:
        """Add a requirement that the draft gets from a file, and return the draft with its correction."""
        name, known = line.display_name, tables()
        if name == toolchain().interpreter:
            if version := re.fullmatch(r"[=~]=(\d[\d.]*\d)(\.\*)?", line.specifier):
                self.python = version[1], where
            return draft.add("skip", [name], f"{where} lists the interpreter as a package.")
        if is_among(name, known.foreign_packages) and not line.marker:
            return draft.add("skip", [name], f"{where} lists it, but it is for macOS or Windows.")
        if {(2, 7), (3, 11)} <= {*pythons_with(name)} and not line.is_direct:
            return draft.add("skip", [name], f"{where} lists it, but it is part of Python.")
        if is_among(name, known.not_from_pip):
            return draft.add(
                "skip", [name], f"{where} lists it, but it came with its author's system, not from pip."
            )
        if (other := known.meant_by(name)) != name and not line.is_direct:
            draft = draft.add("skip", [name], f"{where} lists {other} by another name.")
            # A placeholder's own version says nothing of the real package's.
            bounds = "" if re.match(r"==0\.0\b", line.specifier) else line.specifier
            translated = replace(line, name=other, specifier=bounds)
            return (
                draft if other in self.pip else self.require(draft, translated, f"{where} calls it {name}.")
            )
        self.pip[name] = line
        return draft if line.marker else draft.unlist("pip", name)


def public(line: PipRequirement) -> PipRequirement:
    """Return a requirement without the local label of its version, such as +cu113."""
    return replace(
        line, specifier=re.sub(r"=(==[^+,]*)\+[^,]*|\+[^,]*", lambda found: found[1] or "", line.specifier)
    )


def _relative(place: Place, root: Path) -> str:
    path = Path(place.file)
    return f"{(path.relative_to(root) if path.is_relative_to(root) else path).as_posix()}:{place.line}"
