"""What is left of a damaged section of a lock, and how its versions are kept when it is resolved again."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from envbuild.base.progress import say
from envbuild.errors import InputError
from envbuild.sources.model import Groups, Request, Role, Section
from envbuild.store.artifact import Artifact

# The names of conda packages, wheels and source distributions, each with the spec that pins it. Debian has
# one version of a package in each suite, so there is nothing to choose.
_PINS = (
    (r"([\w.+-]+)-([^-]+)-([^-]+)\.(?:conda|tar\.bz2)", r"\1=\2=\3", "conda"),
    (r"([\w.]+)-(\d[^-]*)-.+\.whl", r"\1==\2", "pypi"),
    (r"([\w.-]+)-(\d[\w.!+]*?)\.(?:tar\.\w+|tgz|zip)", r"\1==\2", "pypi"),
)


@dataclass(frozen=True)
class Remains:
    """The part of a section that could be read."""

    request: Request | None
    files: tuple[Artifact, ...]
    lost: tuple[str, ...] = ()
    """The names of the listed files whose lines in the table are gone."""

    def is_within(self, section: Section) -> bool:
        """Return whether a section has every one of these files."""
        names = {file.filename for file in section.files()}
        return names.issuperset(self.lost) and set(section.files()).issuperset(self.files)


def files_to_keep(
    remains: Sequence[Remains],
    source: str,
    request: Request,
    resolve: Callable[[Request, list[Artifact]], Groups],
) -> list[Artifact]:
    """Return the files to prefer for `request`. A lost one is looked up by the version in its name."""
    usable = [one for one in remains if one.request is None or request.keeps_versions_of(one.request)]
    files = [file for one in usable for file in one.files]
    pins: dict[str, str] = {}
    for pin in _pins(source, [name for one in usable for name in one.lost]):
        pins.setdefault(pin.partition("=")[0], pin)
    group = next((group for group in reversed([*request.specs]) if group.role is Role.INSTALLED), None)
    kept: list[str] = []
    found: Groups = {}
    # A pin that cannot be met is found by halving, so that it costs the others nothing.
    batches = [list(pins.values())] if pins else []
    while group and batches:
        batch = batches.pop()
        specs = {**request.specs, group: (*request.specs[group], *kept, *batch)}
        try:
            found = resolve(replace(request, specs=specs), files)
            kept += batch
        except InputError:
            if half := len(batch) // 2:
                batches += batch[half:], batch[:half]
            else:
                say(f"{batch[0]} cannot be kept")
    return [*(file for some in found.values() for file in some), *files]


def _pins(source: str, names: Sequence[str]) -> Iterator[str]:
    for name in names:
        for pattern, pin, kind in _PINS:
            if kind == source and (found := re.fullmatch(pattern, name)):
                yield found.expand(pin)
