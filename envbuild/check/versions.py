"""The `versions` check: the versions that the running image reports match the lock.

It also finds the files that one package wrote over another's. Real stacks have many that do no harm, so none
fails the check. `imports` finds the harm.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from packaging.utils import canonicalize_version

from envbuild.check.result import Verdict
from envbuild.lock.model import Locked
from envbuild.plan import version_ranges
from envbuild.plan.model import Environment
from envbuild.render.scripts import read_script
from envbuild.sources.protocol import PackageSource
from envbuild.sources.registry import PACKAGE_SOURCES

PROGRAM = "versions.sh"
OVERWRITES_PROGRAM = "overwrites.pl"
OVERWRITTEN = "overwritten"
_SHOWN = 6
_SHOWN_PATHS = 3
_MAX_PATHS = 20


def probes(environment: Environment) -> dict[str, bytes]:
    """Return the scripts that ask the image for its packages and for its components' versions."""
    scripts = {f"{source.name}.packages": read_script(source.list_script) for source in PACKAGE_SOURCES}
    return scripts | {
        f"{layer.name}.reports": layer.settings.reports.encode()
        for layer in environment.layers
        if layer.settings.reports
    }


def judge(lines: Iterable[str], environment: Environment, locked: Locked) -> Verdict:
    """Return the verdict from comparing the probes' output with the lock."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    rows = [line.rstrip("\n").split("\t") for line in lines]
    for row in rows:
        if len(row) == 3:
            kind, name, version = row
            found[kind][name] = version.strip()
    problems = ["the packages' records could not be read"] if ["overwrites", "unknown"] in rows else []
    problems += _component_problems(found["component"], environment, locked)
    for source in PACKAGE_SOURCES:
        problems += _package_problems(found[source.name], source, locked)
    count = sum(len(locked.section(source.name).installed()) for source in PACKAGE_SOURCES)
    metrics: dict[str, Any] = {**found["component"], "packages": count}
    if overwritten := overwrites(rows):
        metrics[OVERWRITTEN] = overwritten
    return Verdict.of_problems(problems, _SHOWN, metrics)


def _component_problems(found: Mapping[str, str], environment: Environment, locked: Locked) -> Iterator[str]:
    for layer in environment.layers:
        if layer.settings.reports:
            expected, reported = str(locked.version_of(layer)), found.get(layer.name)
            if not reported:
                yield f"{layer.name} does not report its version"
            elif not _agrees(reported, expected):
                yield f"{layer.name} reports {reported}, the lock has {expected}"


def _package_problems(found: Mapping[str, str], source: PackageSource, locked: Locked) -> Iterator[str]:
    present = {source.normalise(name): version for name, version in found.items()}
    for name, file in locked.section(source.name).installed().items():
        if name not in present:
            yield f"{source.name} package {name} is not installed"
        # A package from git or a folder may be locked with no version.
        elif file.version and canonicalize_version(present[name]) != canonicalize_version(file.version):
            yield f"{source.name} package {name} is {present[name]}, the lock has {file.version}"


def _agrees(reported: str, locked: str) -> bool:
    """Return whether a reported version matches the locked one.

    Suffixes are ignored, since packagers add them (7.6.5 comes as 7.6.5.32) and so do builds (1.9.0+cpu).
    """
    reported, locked = reported.partition("+")[0], locked.rpartition(":")[2].partition("+")[0]
    return reported == locked or ("." in reported and version_ranges.within(locked, [reported]))


def overwrites(rows: Iterable[list[str]]) -> list[dict[str, Any]]:
    """Return an entry for each pair of packages of which one wrote over the other's files."""
    paths: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in rows:
        match row:
            case ["overwritten", path, loser, winner]:
                paths[loser, winner].append(path)
    entries: list[dict[str, Any]] = []
    for (loser, winner), own in paths.items():
        own.sort(key=_libraries_first)
        entries.append({"package": loser, "by": winner, "count": len(own), "paths": own[:_MAX_PATHS]})
    return sorted(entries, key=lambda entry: _libraries_first(entry["paths"][0]))


def describe_overwrite(entry: Mapping[str, Any]) -> str:
    more = f" and {entry['count'] - _SHOWN_PATHS} more" if entry["count"] > _SHOWN_PATHS else ""
    return f"{entry['by']} overwrote {', '.join(entry['paths'][:_SHOWN_PATHS])}{more} of {entry['package']}"


def _libraries_first(path: str) -> tuple[bool, str]:
    return ".so" not in path, path
