"""Collect what a repository's instructions ask for, and add it to a draft where its files say nothing."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from envbuild.errors import InputError
from envbuild.features.revive.draft import Draft
from envbuild.features.revive.guess.declared import Declared, as_pip, public
from envbuild.features.revive.guess.instructions.dockerfile import read_dockerfile
from envbuild.features.revive.guess.instructions.model import Kind, Statement
from envbuild.features.revive.guess.instructions.readme import read_readme
from envbuild.features.revive.guess.instructions.shell import read_shell
from envbuild.features.revive.guess.survey import Survey, text_or_empty
from envbuild.features.revive.tables import (
    distribution_of,
    is_among,
    is_known_package,
    is_public_build,
    is_well_known,
    provides,
    tables,
)
from envbuild.net.urls import is_remote
from envbuild.project.code.codebase import Codebase
from envbuild.project.code.notebook import read_notebook
from envbuild.project.knowledge import knowledge
from envbuild.sources.conda.spec import parse_conda
from envbuild.sources.pypi.spec import logical_lines, parse_pip


@dataclass
class Follower:
    """Follows the statements of one repository."""

    declared: Declared
    code: Codebase
    own_names: Collection[str]
    """The names under which the project itself is published."""
    readmes: Collection[str]
    has_list: bool
    """Whether the project lists its packages in a file. A README's then count only if they are imported."""
    used: list[str] = field(default_factory=list)
    """The files that had a part in the draft."""
    unread: list[str] = field(default_factory=list)

    def follow(self, draft: Draft, statements: Sequence[Statement]) -> Draft:
        values = {one.value for one in statements}
        for one in statements:
            # Instructions often offer a GPU build and a plain one, and only the plain one runs everywhere.
            if "-gpu" in one.value and one.value.replace("-gpu", "") in values:
                continue
            try:
                edited = self._statement(draft, one)
            except InputError as error:
                reason = f", since {error.cause}" if error.cause else ""
                self.unread.append(f"{one.value} ({one.where}){reason}")
            else:
                if edited is not draft:
                    self.used.append(one.file)
                draft = edited
        return draft

    def _statement(self, draft: Draft, one: Statement) -> Draft:
        """Return the draft with a statement's effect, or raise InputError with the reason to pass over it."""
        name, _, value = one.value.partition("=")
        if one.kind is Kind.UNREAD:
            raise InputError("")
        if one.kind is Kind.APT:
            if is_among(one.value, tables().apt_replaced):
                raise InputError("")
            return draft.add("apt", [one.value], f"{one.where} installs it.")
        if one.kind is Kind.COMPONENT:
            return draft.set(["components", name], value, f"From {one.where}.")
        if one.kind is Kind.VARIABLE:
            return draft.set(["env", name], value, f"From {one.where}.")
        if one.kind is Kind.COMMAND:
            return draft.set(["command"], one.value, f"From {one.where}.")
        if one.keys == ("expose",):
            return draft.add("expose", [one.value], f"From {one.where}.")
        if one.kind is Kind.SETTING:
            return draft.set(one.keys, one.value, f"From {one.where}.")
        if one.kind in (Kind.PIP, Kind.CONDA):
            return self._package(draft, one)
        return _with_sources(draft, one) if one.kind in (Kind.FILE, Kind.SOURCE) else draft

    def _package(self, draft: Draft, statement: Statement) -> Draft:
        declared, known = self.declared, tables()
        conda = parse_conda(statement.value) if statement.kind is Kind.CONDA else None
        line = as_pip(conda) if conda else parse_pip(statement.value)
        if (
            conda
            and is_well_known(conda.name)
            and not any(is_remote(one.address) for one in statement.sources)
        ):
            statement = replace(statement, sources=())  # It is someone's build of a public package.
        if not statement.sources and is_public_build(line):
            line = public(line)
        if not (line.is_direct or conda):
            line = replace(line, name=known.meant_by(line.name))
        name = line.display_name
        imported = [use.name for use in self.code.third_party if provides(name, use.name)]
        if is_among(name, known.installers) or name in self.own_names:
            return draft
        # Whichever file lists the package, PyPI's or conda-forge's of that name may be another project.
        draft = _with_sources(draft, statement)
        if name in declared.conda:
            return draft
        if is_among(name, (*known.not_from_pip, *known.foreign_packages)):
            raise InputError("it is part of another system, or wheels bring their own")
        old = declared.pip.get(name)
        is_exact = line.specifier or line.is_direct
        if old and (old.specifier or old.is_direct or not is_exact):
            return draft
        if not old and (other := next(filter(None, map(declared.provider, imported)), None)):
            raise InputError(f"{other} provides the same module")
        if statement.file in self.readmes and self.has_list and not imported and not old:
            raise InputError("the code does not import it")
        is_known = imported or old or line.is_direct or statement.sources or is_known_package(name)
        if statement.file in self.readmes and not is_known:
            raise InputError("the code does not import it, and no table knows it")
        why = f"{statement.where} installs {statement.value}."
        if conda and (
            statement.sources or not (imported or knowledge().is_well_known(name) or name != conda.name)
        ):
            declared.conda[conda.name] = conda
            return draft.require("conda", str(conda), why)
        return declared.require(draft, line, why)


def _with_sources(draft: Draft, statement: Statement) -> Draft:
    for source in statement.sources:
        draft = draft.source(
            source.kind,
            source.address,
            f"{statement.where} installs from it. Write any login as ${{VARIABLES}}.",
        )
    return draft


def read_instructions(root: Path, found: Survey, code: Codebase) -> Iterator[Statement]:
    """Yield the statements of all of a repository's instructions, the most trusted first."""
    for name in found.python_files:
        if version := re.search(r"(?<![\d.])[23]\.\d+", text_or_empty(root / name)):
            yield Statement(Kind.PYTHON, f"=={version[0]}.*", name)
    for name in found.apt_files:
        for line in logical_lines(text_or_empty(root / name), name):
            yield from read_shell(f"apt-get install {line}", str(line.place))
    for name in found.dockerfiles[:1]:
        yield from read_dockerfile(text_or_empty(root / name), name)
    for name in found.scripts:
        for line in logical_lines(text_or_empty(root / name), name):
            yield from read_shell(line, str(line.place))
    titles: dict[str, str] = {}
    for use in code.third_party:
        if use.is_import:
            package = distribution_of(use.name) or canonicalize_name(use.top)
            others = (old for old, new in tables().pypi_names.items() if new == package)
            titles |= dict.fromkeys((package, use.top.lower(), *others), package)
    for name in found.readmes:
        yield from read_readme(text_or_empty(root / name), name, titles)
    for name in (name for name in code.files if name.endswith(".ipynb")):
        notebook = read_notebook(root / name)
        if notebook.is_python_2 and all(one.endswith(".ipynb") for one in code.files):
            yield Statement(Kind.PYTHON, "==2.7.*", name)
        for cell, command in notebook.commands:
            # A notebook installs what its hosted runtime lacks, so its apt lines are left out with the rest.
            statements = read_shell(command, f"{name}, cell {cell}")
            yield from (one for one in statements if one.kind is Kind.PIP)
