"""Say why uv found no solution, and which versions of a package exist."""

import re
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envbuild.base.parsing.text import place_of
from envbuild.base.platforms import LINUX_AMD64
from envbuild.errors import InputError, MatrixError, Problem
from envbuild.sources.conflict import Availability, Conflict, nearest
from envbuild.sources.pypi.listing import Candidate, PackageFinder
from envbuild.sources.pypi.locate import DEFAULT_INDEX
from envbuild.sources.pypi.spec import parse_pip


def explain_failure(
    finder: PackageFinder,
    reason: str,
    specs: Sequence[str],
    listed: Set[str],
    absent: Collection[str],
    installed: Mapping[str, str],
) -> InputError:
    """Return the error for a failed resolution.

    `listed` are the projects whose pages were read, and `absent` those of which uv was shown no file.
    """
    target, problems = finder.target, []
    for spec in specs:
        line = parse_pip(spec)
        if line.name not in absent or not target.meets(line.marker):
            continue
        indexes = " or ".join(f"'{repository}'" for repository in finder.origins.of(line.name).indexes)
        where = "the package index" if indexes == f"'{DEFAULT_INDEX}'" else f"the index {indexes}"
        if not (candidates := finder.all_candidates(line.name)):
            cause, way_out = f"{where} has no project '{line.name}'", "Check its spelling."
            if note := _origin_note(finder, line.name):
                cause, way_out = f"{where} has no usable file of {line.name}", note
            problems.append(Problem(place_of(spec), cause, way_out))
        elif not any(finder.allows(line.name, candidate) for candidate in candidates):
            cause = f"{where} has no file of {line.name} that its --hash and --only-binary allow"
            way_out = "Correct or remove those options."
            if any(file.name == line.name for file in finder.options.listed):
                cause = f"{where} has no file of {line.name} with a hash that is listed here"
                way_out = (
                    f"Correct the hashes, or replace the entry: list {line.name} under the matrix's 'pip'."
                )
            problems.append(Problem(place_of(spec), cause, way_out))
    if problems:
        return MatrixError(problems)
    # uv takes an installed package's version for the only one that exists.
    for name, version in installed.items():
        pin = re.escape(f"{name}=={version}")
        reason = re.sub(rf"only {pin} is available", f"{name} {version} is installed", reason)
        reason = re.sub(
            rf"there is no version of ({re.escape(name)}[=<>!~]\S*)",
            rf"{name} {version} is installed",
            reason,
        )
    asked = {parse_pip(spec).name for spec in specs}
    for name in sorted(listed & {*re.findall(r"[a-z0-9][a-z0-9-]*", reason)} - asked):
        if note := _origin_note(finder, name):
            reason += f"\n{note}"
    dated = f" as of {target.as_of}" if target.as_of else ""
    heading = f"the pip packages cannot be resolved for Python {target.python}{dated}"
    return Conflict(heading, reason, partial(_availability, finder))


def _origin_note(finder: PackageFinder, name: str) -> str:
    """Return sentences that say why another index's versions of a project do not count, if any do not."""
    origin = finder.origins.of(name)
    if not origin.namesakes:
        return ""
    other = "PyPI" if origin.namesakes[0] == DEFAULT_INDEX else f"'{origin.namesakes[0]}'"
    note = f"The index '{origin.indexes[0]}' has its own {name}, so that of {other} is not used."
    if origin.namesakes[0] == DEFAULT_INDEX:
        return f"{note} If you trust it, write 'indexes: {{{DEFAULT_INDEX}: {{packages: [{name}]}}}}'."
    return f"{note} If you trust it, list {name} in that index's 'packages', under 'indexes'."


def _availability(finder: PackageFinder, spec: str) -> Availability:
    line, target = parse_pip(spec), finder.target
    if line.is_direct:
        return Availability("")
    bounds = SpecifierSet(line.specifier)
    candidates = [one for one in finder.all_candidates(line.name) if finder.allows(line.name, one)]
    usable = sorted({one.version for one in candidates if finder.is_installable(one)})
    matching = [one for one in candidates if bounds.contains(one.version, True)]
    wanted = re.search(r"\d+(\.\d+)*", line.specifier)
    usable = [one for one in usable if not one.is_prerelease] or usable
    listed = nearest(usable, Version(wanted[0]) if wanted else None)
    text = "For this Python" + ("" if target.platform == LINUX_AMD64 else f" on {target.platform}")
    text += f" as of {target.as_of}" if target.as_of else ""
    text += f", {line.name} has the versions {listed}." if listed else f", {line.name} has no version."
    text = f"{text} {_origin_note(finder, line.name)}".rstrip()
    found = Availability(text, [*map(str, usable)])
    if not matching:
        return replace(found, text=f"No release matches it. {text}", is_unreleased=True)
    suitable = [one for one in matching if finder.suits(one)]
    if not suitable:
        text = _other_pythons(matching, target.platform.machine) + text
        return replace(found, text=text, needs_other_python=True)
    if all(map(finder.too_new, suitable)):
        day = min(one.uploaded.date() for one in suitable if one.uploaded)
        return replace(found, text=f"It came out for this Python on {day}. {text}", first_day=day)
    return found


def _other_pythons(candidates: Sequence[Candidate], machine: str) -> str:
    """Return a sentence that says which Pythons the files are for, or nothing if they do not say."""
    pattern = rf"-cp(\d)(\d+)-(cp\w+)-[\w.]*linux[\w.]*{machine}\.whl"
    found = (re.search(pattern, one.file.filename) for one in candidates)
    if wheels := {(int(one[1]), int(one[2])): one[3] for one in found if one}:
        pythons = ", ".join(f"{major}.{minor} ({abi})" for (major, minor), abi in sorted(wheels.items()))
        return f"It has wheels for Python {pythons}. "
    oldest = min(candidates, key=lambda one: one.version)
    return f"{oldest.version} needs Python {bounds}. " if (bounds := oldest.file.requires_python) else ""
