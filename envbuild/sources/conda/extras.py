"""Follow conda packages' dependencies, with those of the extras that are asked for (CEP 44)."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from envbuild.sources.conda.spec import package_name

_EXTRAS = re.compile(r"""[\[,]\s*extras\s*=\s*(\[[^\]]*\]|"[^"]*"|'[^']*'|[^\],]*)""")
_CONDITION = re.compile(r"""when\s*=\s*("[^"]*"|'[^']*')""")


class Package(Protocol):
    """A channel's record, or a locked file."""

    @property
    def depends(self) -> Sequence[str]: ...

    @property
    def extra_depends(self) -> Mapping[str, Sequence[str]] | Sequence[tuple[str, Sequence[str]]]: ...


def targets(specs: Iterable[str]) -> Iterator[str]:
    """Yield the name of each spec's package, and NAME[EXTRA] for each extra that it asks for."""
    for spec in specs:
        yield (name := package_name(spec))
        if found := _EXTRAS.search(_CONDITION.sub("", spec)):
            yield from (f"{name}[{extra}]" for extra in re.findall(r"[\w.+-]+", found[1]))


def dependencies(packages: Mapping[str, Package], target: str) -> Iterable[str]:
    """Return the targets that one of the `targets` needs. An extra that the package lacks needs none."""
    name, _, extra = target.removesuffix("]").partition("[")
    if name not in packages:
        return ()
    package = packages[name]
    return targets(dict(package.extra_depends).get(extra, ()) if extra else package.depends)
