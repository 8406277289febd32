"""The `versions` check: the versions that the running image reports match the lock."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from packaging.utils import canonicalize_version

from envbuild.check import overwrites
from envbuild.check.result import Verdict
from envbuild.lock.model import Locked
from envbuild.plan import version_ranges
from envbuild.plan.model import Environment
from envbuild.render.scripts import read_script
from envbuild.sources.registry import PACKAGE_SOURCES

PROGRAM = "versions.sh"
_SHOWN = 6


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
    for fields in rows:
        if len(fields) == 3:
            kind, name, version = fields
            found[kind][name] = version.strip()
    problems = ["the packages' records could not be read"] if ["overwrites", "unknown"] in rows else []
    for layer in environment.layers:
        if layer.settings.reports:
            expected, reported = str(locked.version_of(layer)), found["component"].get(layer.name)
            if not reported:
                problems.append(f"{layer.name} does not report its version")
            elif not _agrees(reported, expected):
                problems.append(f"{layer.name} reports {reported}, the lock has {expected}")
    count = 0
    for source in PACKAGE_SOURCES:
        section = source.name
        present = {source.normalise(name): version for name, version in found[section].items()}
        for name, file in locked.section(section).installed().items():
            count += 1
            installed_version = present.get(name)
            if installed_version is None:
                problems.append(f"{section} package {name} is not installed")
            # A package from git or a folder may be locked with no version.
            elif file.version and canonicalize_version(installed_version) != canonicalize_version(
                file.version
            ):
                problems.append(
                    f"{section} package {name} is {installed_version}, the lock has {file.version}"
                )
    metrics: dict[str, Any] = {**found["component"], "packages": count}
    if overwritten := overwrites.found_in(rows):
        metrics[overwrites.METRIC] = overwritten
    if not problems:
        return Verdict("passed", None, metrics)
    more = f"; and {len(problems) - _SHOWN} more" if len(problems) > _SHOWN else ""
    return Verdict("failed", "; ".join(problems[:_SHOWN]) + more, metrics)


def _agrees(reported: str, locked: str) -> bool:
    """Return whether a reported version matches the locked one.

    Suffixes are ignored, since packagers add them (7.6.5 comes as 7.6.5.32) and so do builds (1.9.0+cpu).
    """
    reported, locked = reported.partition("+")[0], locked.rpartition(":")[2].partition("+")[0]
    return reported == locked or ("." in reported and version_ranges.within(locked, [reported]))
