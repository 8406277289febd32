"""The edits that `init` and `revive` make to one environment of a matrix."""

import datetime
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from envbuild.features.revive.tables import Remedy
from envbuild.matrix.editing import KeyPath, MatrixText, as_yaml
from envbuild.matrix.tools import toolchain
from envbuild.net.urls import is_remote, repository_name
from envbuild.plan.edits import Edit, name_in

MAIN = "main"
_FAILING = "Still failing: "


@dataclass(frozen=True)
class Draft:
    """A matrix that is being worked out. Each edit returns a new draft, with its reason as a comment."""

    matrix: MatrixText
    environment: str = MAIN
    decisions: tuple[str, ...] = ()
    """Each edit so far, in words."""
    tried: frozenset[tuple[str, str]] = frozenset()
    """The key and the name of each package that an edit has added or taken out."""
    withheld: frozenset[str] = frozenset()
    """The packages that are left out and may be private, so that nothing of their names may be locked."""

    @property
    def text(self) -> str:
        return self.matrix.text

    @property
    def content(self) -> str:
        """The text without its comment lines. Drafts with equal content give the same image."""
        return re.sub(r"(?m)^[^\S\n]*#.*\n", "", self.text)

    def has_tried(self, key: str, name: str) -> bool:
        return (key, name) in self.tried

    def values(self, *keys: str) -> list[str]:
        return self.matrix.values(self._path(*keys))

    def keys(self, key: str) -> list[str]:
        return self.matrix.keys(self._path(key))

    def set(self, keys: Sequence[str], value: str, why: str) -> "Draft":
        """Set one of the environment's keys, or a key inside one."""
        return self._set(self._path(*keys), value, why)

    def add(self, key: str, values: Sequence[str], why: str) -> "Draft":
        """Add to one of the environment's lists whatever it lacks. A dot separates nested keys."""
        keys = key.split(".")
        if not (new := [one for one in dict.fromkeys(values) if one not in self.values(*keys)]):
            return self
        matrix, path = self.matrix, self._path(*keys)
        for value in new:
            matrix = matrix.append(path, value).note(path, why if value == new[0] else "", index=-1)
        draft = self._with(matrix, f"{key}: {', '.join(new)}", why)
        return replace(draft, tried=self.tried | {(key, name_in(key, one)) for one in new})

    def apply(self, edit: Edit, why: str) -> "Draft":
        """Make an edit that sets a key or asks for a package, as the remedy of a conflict does."""
        assert edit.new
        if edit.is_of_list:
            return self.require(edit.keys[0], edit.new, why)
        return self.set(edit.keys, edit.new, why)

    def remove(self, key: str, value: str) -> "Draft":
        return self._without(key, lambda spec: spec == value)

    def unset(self, keys: Sequence[str]) -> "Draft":
        return replace(self, matrix=self.matrix.unset(self._path(*keys)))

    def require(self, key: str, spec: str, why: str) -> "Draft":
        """Ask for a package, in place of any entry that the matrix or a dependency file has for it."""
        if spec in self.values(key):
            return self
        return self.unlist(key, name_in(key, spec)).add(key, [spec], why)

    def unlist(self, key: str, name: str) -> "Draft":
        """Take a package out of one of the environment's own lists."""
        wanted = canonicalize_name(name)
        return self._without(key, lambda spec: canonicalize_name(name_in(key, spec)) == wanted)

    def python(self, version: str, why: str) -> "Draft":
        return self.set(("components", toolchain().interpreter), version, why)

    def checking_code(self) -> "Draft":
        why = "The check `imports` looks for all that this code requires."
        return self.set(("imports", "code"), ".", why)

    def dated(self, pypi: datetime.date | None, conda: datetime.date | None, why: str) -> "Draft":
        is_own = self.matrix.has(self._path("as_of")) or len(self.matrix.keys(("environments",))) > 1
        path = self._path("as_of") if is_own else ("as_of",)
        days = {source: str(day) for source, day in (("pypi", pypi), ("conda", conda)) if day}
        return self._set(path, days, why)

    def channel(self, name: str, other: str, why: str) -> "Draft":
        draft = replace(self, matrix=self.matrix.as_mapping(("channels",)))
        return draft._set(("channels", name), other, why)

    def source(self, kind: str, address: str, why: str) -> "Draft":
        """Add an index or a channel to the matrix, under a name that its address decides."""
        name = repository_name(kind, address) if is_remote(address) else address
        path = ("channels" if kind == "channel" else "indexes", name)
        value = {"url": address, "flat": "true"} if kind == "links" else address
        return self if self.matrix.has(path) else self._set(path, value, why)

    def withholding(self, package: str) -> "Draft":
        return replace(self, withheld=self.withheld | {canonicalize_name(package)})

    def note(self, text: str) -> "Draft":
        """Record a decision that has no line of its own, above the environment."""
        if text in self.decisions:
            return self
        return replace(self, matrix=self.matrix.note(self._path(), text), decisions=(*self.decisions, text))

    def with_failures(self, texts: Sequence[str]) -> "Draft":
        """Return the draft with a comment for each thing that still fails, in place of an earlier run's."""
        matrix = self.matrix.without_notes(_FAILING)
        for text in texts:
            matrix = matrix.note(self._path(), _FAILING + text, wrap=False)
        return replace(self, matrix=matrix)

    def with_remedy(self, remedy: Remedy, why: str, **groups: str) -> "Draft":
        """Add what a rule or a symptom lists, except its `limit`. `groups` fills in components' versions."""
        draft = self
        for key in ("apt", "conda", "build_apt", "optional_libraries"):
            draft = draft.add(key, getattr(remedy, key), why)
        for key in ("components", "env"):
            for name, value in getattr(remedy, key).items():
                if not draft.matrix.has(self._path(key, name)):
                    draft = draft.set((key, name), value.format(**groups), why)
        return draft

    def _path(self, *keys: str) -> KeyPath:
        return ("environments", self.environment, *keys)

    def _set(self, path: KeyPath, value: str | Mapping[str, str], why: str) -> "Draft":
        keys = path[2:] if path[0] == "environments" else path
        matrix = self.matrix.set(path, value).note(path, why)
        return self._with(matrix, f"{'.'.join(keys)}: {as_yaml(value)}", why)

    def _without(self, key: str, matches: Callable[[str], bool]) -> "Draft":
        """Take items out of a list. Their comments stay, as the record of what was tried."""
        matrix, path = self.matrix, self._path(key)
        for index, spec in reversed(list(enumerate(self.values(key)))):
            if matches(spec):
                matrix = matrix.remove(path, index, keys_to_keep=len(path))
        return replace(self, matrix=matrix)

    def _with(self, matrix: MatrixText, what: str, why: str) -> "Draft":
        return replace(self, matrix=matrix, decisions=(*self.decisions, f"{what}  # {why}" if why else what))
