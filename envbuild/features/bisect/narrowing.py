"""Find the smallest set of changes that turns a good lock bad, by delta debugging."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from envbuild.errors import InputError
from envbuild.features.bisect.days import Finding
from envbuild.features.bisect.locks import Package, changed
from envbuild.lock.model import Locked

Changes = frozenset[Package]


@dataclass(frozen=True)
class Cause:
    """The changes that turn the checks red, and the lock that has no others."""

    lock: Locked
    culprits: Changes
    required: Changes
    """The changes that the culprits require, and that are harmless without them."""


class Narrowing:
    """Tries locks between a good one and a bad one.

    `mix` takes a bad lock and some of its changes, and returns the good lock with those changes and the ones
    that they require. It raises InputError if there is no such lock.
    """

    def __init__(
        self, good: Locked, mix: Callable[[Locked, Changes], Locked], judge: Callable[[Locked], Finding]
    ) -> None:
        self._good = good
        self._mix = mix
        self._judge = judge
        self._harmless: set[Package] = set()
        self.unjudged: set[Changes] = set()
        """The sets of changes that could not be built or checked."""

    def cause(self, bad: Locked) -> Cause:
        """Return changes of `bad` that fail, and from which none can be dropped."""
        while smaller := self._smaller(bad):
            bad = smaller
        changes = changed(self._good, bad)
        required = frozenset(one for one in changes & self._harmless if self._is_required(bad, one))
        if required == changes:
            return Cause(bad, changes, frozenset())
        return Cause(bad, changes - required, required)

    def _smaller(self, bad: Locked) -> Locked | None:
        for part in self._parts(bad):
            if smaller := self.failing(bad, part):
                return smaller
        return None

    def failing(self, bad: Locked, taken: Changes) -> Locked | None:
        """Return the lock with only the `taken` changes of `bad`, if it has fewer than `bad` and fails."""
        if not (locked := self._mixed(bad, taken)):
            return None
        changes = changed(self._good, locked)
        if not 0 < len(changes) < len(changed(self._good, bad)):
            return None
        status = self._judge(locked).status
        if status == "good":
            self._harmless |= changes
        elif status == "skipped":
            self.unjudged.add(changes)
        return locked if status == "bad" else None

    def _mixed(self, bad: Locked, taken: Changes) -> Locked | None:
        try:
            return self._mix(bad, taken) if taken else None
        except InputError:
            return None

    def _is_required(self, bad: Locked, package: Package) -> bool:
        locked = self._mixed(bad, changed(self._good, bad) - {package})
        return locked is not None and package in changed(self._good, locked)

    def _parts(self, bad: Locked) -> Iterator[Changes]:
        """Yield the halves of the changes, then the quarters and what each leaves, and so on."""
        changes = sorted(changed(self._good, bad))
        total, count, seen = len(changes), 1, set()
        while count < total:
            count = min(count * 2, total)
            parts = [frozenset(changes[n * total // count : (n + 1) * total // count]) for n in range(count)]
            for part in (*parts, *(frozenset(changes) - part for part in parts)):
                if part not in seen:
                    seen.add(part)
                    yield part
