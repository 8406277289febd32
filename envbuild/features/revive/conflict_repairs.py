"""Propose edits for packages that cannot be installed together, the smallest departure first."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from envbuild.base.logs import shorten
from envbuild.base.versions import major_minor
from envbuild.errors import InputError
from envbuild.features.revive.draft import Draft
from envbuild.features.revive.entries import Entry, entries, holding_versions, without
from envbuild.features.revive.guess.declared import public
from envbuild.features.revive.lock_repairs import unavailable
from envbuild.features.revive.packages import Packages
from envbuild.features.revive.rules import pinned_version
from envbuild.features.revive.tables import is_among, is_public_build, is_vetted, tables
from envbuild.lock.conflicts.clash import Clash, Kind, find_clash
from envbuild.lock.conflicts.remedies import Remedy, RemedySearch
from envbuild.lock.conflicts.report import deleted_releases
from envbuild.lock.conflicts.trials import Failure, Trials
from envbuild.lock.model import Locked
from envbuild.plan.edits import Editor, name_in
from envbuild.plan.model import Origin
from envbuild.project.knowledge import knowledge
from envbuild.sources.conda import CONDA
from envbuild.sources.conflict import OutOfTime
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.spec import parse_pip


class ConflictRepairs:
    """The edits for one conflict. `fixed` may name a package, or Python, whose entry must not change."""

    def __init__(
        self,
        draft: Draft,
        failure: Failure,
        trials: Trials,
        packages: Packages,
        fixed: str,
        python_is_stated: bool,
    ) -> None:
        assert failure.environment.origin
        self._draft, self._failure, self._packages, self._fixed = draft, failure, packages, fixed
        self._python_is_stated = python_is_stated
        self._origin: Origin = failure.environment.origin
        self._trials = trials

    def repairs(self) -> Iterator[Draft]:
        yield from self._without_runtime_pins()
        clash = find_clash(self._failure, self._trials)
        key = self._failure.source.matrix_key
        demands = (one for one in clash.demands if one.kind is Kind.SPEC and not one.component)
        own = [Entry(key, one.spec) for one in demands if one.name != self._fixed]
        why = _describe(clash)
        for entry in own:
            if key == "pip" and "+" in (line := parse_pip(entry.spec)).specifier and is_public_build(line):
                yield self._draft.require(
                    key, str(public(line)), f"{why} No index that answers has that build."
                )
            if self._packages.is_extra(self._draft, entry):
                yield without(self._draft, entry, f"{why} Only some runs import it.")
        with suppress(OutOfTime):
            yield from self._later_date(clash, why)
            for search in self._searches(clash):
                yield from filter(None, (self._applied(remedy, why) for remedy in search()))
        # A trial of one version is not worth the loss of another package.
        if not self._fixed:
            for entry in sorted(own, key=lambda one: self._packages.is_required(one.name)):
                yield unavailable(self._draft, self._failure.environment, entry, why, self._packages)

    def _without_runtime_pins(self) -> Iterator[Draft]:
        if self._failure.source is not CONDA:
            return
        pinned = (
            one for one in entries(self._failure.environment) if one.key == "conda" and one.spec != one.name
        )
        runtime = (one.name for one in pinned if is_among(one.name, tables().conda_runtime))
        if names := [name for name in runtime if name not in self._draft.values("conda")]:
            why = "conda's packages conflict. These pins are another channel's, and Python brings its own."
            yield self._draft.add("skip", names, why)

    def _later_date(self, clash: Clash, why: str) -> Iterator[Draft]:
        """Move the date to a package that came out after it, and hold the other packages where they were."""
        source, as_of, draft = clash.failure.source, self._origin.as_of, self._draft
        lines = (one for one in clash.demands if one.kind is not Kind.INSTALLED)
        late = {one.spec: day for one in lines if (day := clash.conflict.availability(one.spec).first_day)}
        names = {name_in(source.matrix_key, spec) for spec in late}
        if not late or self._fixed or not all(map(self._is_trusted, names)):
            return
        editor, day = Editor(clash.failure.environment, self._origin), max(late.values())
        own = [one for one in entries(clash.failure.environment) if one.key == source.matrix_key]
        with suppress(InputError):
            rest = editor.edited(editor.without(source, one.spec) for one in own if one.spec in late)
            if source is PYPI and isinstance(locked := self._trials.lock(rest), Locked):
                draft = holding_versions(draft, clash.failure.environment, locked, names)
        pypi, conda = (day, as_of.conda) if source is PYPI else (as_of.pypi, day)
        yield draft.dated(pypi, conda, f"{why} This is the first day on which it can be had.")

    def _searches(self, clash: Clash) -> Iterator[Callable[[], Iterable[Remedy]]]:
        code = self._packages.code
        search = RemedySearch(
            clash, self._origin, self._trials, lambda version: code.accepts(major_minor(version))
        )
        lines = [one for one in clash.demands if one.kind is not Kind.INSTALLED]
        found = {one.name: clash.conflict.availability(one.spec) for one in lines}
        # Exact pins contradict each other on every Python.
        depends_on_python = any(one.needs_other_python for one in found.values()) or (
            clash.failure.source is PYPI and any(not pinned_version(parse_pip(one.spec)) for one in lines)
        )
        comes_first = depends_on_python and not self._python_is_stated
        if comes_first and not self._fixed:
            yield search.components
        yield from (search.levels, search.builds, search.one_version, search.this_clash, search.conda_copies)
        if not (comes_first or self._fixed) and (depends_on_python or clash.failure.source is CONDA):
            yield search.components

    def _is_trusted(self, package: str) -> bool:
        """Return whether the date may move for a package that came out after it.

        If it is not well known, the code cannot have meant it: someone took the name later. And where the
        makers deleted old releases, those that are left are years too new.
        """
        use = self._packages.use_of(package)
        is_inferred = package in self._draft.values("pip") and use and not is_vetted(use.name)
        return not is_inferred and package not in knowledge().archives

    def _applied(self, remedy: Remedy, why: str) -> Draft | None:
        """Return the draft with a remedy's edits, or None if they change something that is fixed."""
        draft = self._draft
        for edit in remedy.edits:
            if edit.is_of_list and edit.new and name_in(edit.keys[0], edit.new) == self._fixed:
                return None
            is_version = edit.is_of_list or edit.keys[0] == "components"
            draft = draft.apply(edit, f"{why} This is the nearest version that fits." if is_version else why)
        return draft


def _premise(reason: str) -> str:
    """Return the fact that a solver's explanation starts from, without its steps and its conclusion."""
    return re.split(r" and you require|, we can conclude", reason.removeprefix("Because "))[0]


def _describe(clash: Clash) -> str:
    specs = sorted({str(one.spec) for one in clash.demands})
    if len(specs) == 1:
        verb, detail = "cannot be installed", clash.conflict.availability(specs[0]).text
        if archive := knowledge().archives.get(clash.demands[0].name):
            detail = f"{deleted_releases(clash.demands[0].name, archive)} {detail}"
    else:
        verb, detail = "cannot be installed together", _premise(clash.conflict.reason)
    detail = shorten(" ".join(detail.split()).rstrip("."), 300)
    return f"{' and '.join(specs[:6])} {verb}: {detail.removesuffix('.')}."
