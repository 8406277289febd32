"""Add to a draft what a repository's instructions ask for, where its dependency files say nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from envbuild.errors import InputError
from envbuild.features.revive.guess.declared import Declared, as_pip, public
from envbuild.features.revive.guess.draft import Draft
from envbuild.features.revive.guess.instructions.model import Kind, Statement
from envbuild.features.revive.tables import (
    is_among,
    is_known_package,
    is_public_build,
    is_well_known,
    provides,
    tables,
)
from envbuild.net.urls import is_remote
from envbuild.project.code.codebase import Codebase
from envbuild.project.knowledge import knowledge
from envbuild.sources.conda.spec import parse_conda
from envbuild.sources.pypi.spec import parse_pip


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
                self.unread.append(f"{one.value} ({one.where}){error.cause and ', since '}{error.cause}")
            else:
                self.used += [one.file] * (edited is not draft)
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
        if one.kind in (Kind.COMPONENT, Kind.VARIABLE):
            return draft.set(
                ["env" if one.kind is Kind.VARIABLE else "components", name], value, f"From {one.where}."
            )
        if one.kind is Kind.COMMAND:
            return draft.set(["command"], one.value, f"From {one.where}.")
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
        line = (
            line if line.is_direct else replace(line, name=line.name if conda else known.meant_by(line.name))
        )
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
        if (old := declared.pip.get(name)) and (
            old.specifier or old.is_direct or not (line.specifier or line.is_direct)
        ):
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
