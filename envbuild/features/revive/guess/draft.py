"""The edits that `init` and `revive` make to one environment of a matrix."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from envbuild.matrix.editing import MatrixText, Value, as_yaml
from envbuild.matrix.tools import toolchain
from envbuild.net.urls import is_remote, repository_name
from envbuild.project.knowledge import Remedy
from envbuild.project.public_sources import Source
from envbuild.sources.conda.spec import package_name
from envbuild.sources.pypi.spec import parse_pip

MAIN = "main"


def name_in(key: str, spec: str) -> str:
    """Return the name of the package that an entry under `pip`, `conda` or `apt` asks for."""
    return parse_pip(spec).display_name if key == "pip" else package_name(spec)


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
        return re.sub(r"(?m)^ *#.*\n", "", self.text)

    def has_tried(self, key: str, name: str) -> bool:
        return (key, name) in self.tried

    def values(self, *keys: str) -> list[str]:
        return self.matrix.values(self._path(*keys))

    def keys(self, key: str) -> list[str]:
        return self.matrix.keys(self._path(key))

    def set(self, keys: Sequence[str], value: Value, why: str) -> "Draft":
        """Set one of the environment's keys, or a key inside one."""
        said = f"{'.'.join(keys)}: {as_yaml(value)}"
        return self._with(self.matrix.set(self._path(*keys), value, why), said, why)

    def add(self, key: str, values: Sequence[str], why: str) -> "Draft":
        """Add to one of the environment's lists whatever it lacks. A dot separates nested keys."""
        keys = key.split(".")
        if not (new := [one for one in dict.fromkeys(values) if one not in self.values(*keys)]):
            return self
        draft = self._with(self.matrix.add(self._path(*keys), new, why), f"{key}: {', '.join(new)}", why)
        return replace(draft, tried=self.tried | {(key, name_in(key, one)) for one in new})

    def remove(self, key: str, value: str) -> "Draft":
        return replace(self, matrix=self.matrix.remove(self._path(key), value.__eq__))

    def unset(self, keys: Sequence[str]) -> "Draft":
        return replace(self, matrix=self.matrix.unset(self._path(*keys)))

    def require(self, key: str, spec: str, why: str) -> "Draft":
        """Ask for a package, in place of any entry that the matrix or a dependency file has for it."""
        return (
            self if spec in self.values(key) else self.unlist(key, name_in(key, spec)).add(key, [spec], why)
        )

    def unlist(self, key: str, name: str) -> "Draft":
        """Take a package out of one of the environment's own lists."""

        def matches(spec: str) -> bool:
            return canonicalize_name(name_in(key, spec)) == canonicalize_name(name)

        return replace(self, matrix=self.matrix.remove(self._path(key), matches))

    def python(self, version: str, why: str) -> "Draft":
        return self.set(("components", toolchain().interpreter), version, why)

    def dated(self, pypi: datetime.date | None, conda: datetime.date | None, why: str) -> "Draft":
        is_own = self.matrix.has(self._path("as_of")) or len(self.matrix.keys(["environments"])) > 1
        path = self._path("as_of") if is_own else ("as_of",)
        days = {source: str(day) for source, day in (("pypi", pypi), ("conda", conda)) if day}
        return self._with(self.matrix.set(path, days, why), f"as_of: {as_yaml(days)}", why)

    def channel(self, name: str, other: str, why: str) -> "Draft":
        return self._with(self.matrix.set(("channels", name), other, why), f"channels.{name}: {other}", why)

    def source(self, source: Source, why: str) -> "Draft":
        """Add an index or a channel to the matrix, under a name that its address decides."""
        is_address = is_remote(source.address)
        name = repository_name(source.kind, source.address) if is_address else source.address
        path = ("channels" if source.kind == "channel" else "indexes", name)
        value = {"url": source.address, "flat": "true"} if source.kind == "links" else source.address
        if self.matrix.has(path):
            return self
        return self._with(self.matrix.set(path, value, why), f"{'.'.join(path)}: {as_yaml(value)}", why)

    def withholding(self, package: str) -> "Draft":
        return replace(self, withheld=self.withheld | {canonicalize_name(package)})

    def note(self, text: str) -> "Draft":
        """Record a decision that has no line of its own, above the environment."""
        if text in self.decisions:
            return self
        return replace(self, matrix=self.matrix.note(self._path(), text), decisions=(*self.decisions, text))

    def with_failures(self, texts: Sequence[str]) -> "Draft":
        """Return the draft with a comment for each thing that still fails, in place of an earlier run's."""
        return replace(self, matrix=self.matrix.with_notes(self._path(), "Still failing: ", texts))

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

    def _path(self, *keys: str) -> tuple[str, ...]:
        return ("environments", self.environment, *keys)

    def _with(self, matrix: MatrixText, what: str, why: str) -> "Draft":
        return replace(self, matrix=matrix, decisions=(*self.decisions, f"{what}  # {why}" if why else what))
