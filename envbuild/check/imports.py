"""The `imports` check: the packages that were asked for and the names that the code uses can be imported."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from envbuild.base.logs import shorten
from envbuild.check.code_uses import NO_CODE, CodeUses
from envbuild.check.libraries import DRIVER, optional
from envbuild.check.result import Verdict
from envbuild.lock.model import Locked
from envbuild.matrix.tools import toolchain
from envbuild.plan.extras import PROJECT_FOLDER
from envbuild.plan.model import Environment, Layer
from envbuild.project.code.model import Need, Use
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.spec import package_name
from envbuild.sources.debian import DEBIAN
from envbuild.sources.model import Group
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.spec import parse_pip
from envbuild.store.tree import PREFIX

NAME = "imports"
PROGRAM = "import-modules.py"
HELPER = "try-imports.py"
UNTRIED = "untried"
_STANDARD = "the standard library"
_SHOWN = 4
# An import that fails for want of what a check's container never has says nothing about the image.
_NEEDS = {
    "a display": r"\bDISPLAY\b|DisplayNameError|DisplayConnectionError|NoSuchDisplay|X connection",
    "the network": r"name resolution|Name or service not known|Network is unreachable",
    "a GPU": r"(?i)no CUDA.capable device|no NVIDIA driver|NVML Shared Library Not Found|cuInit failed",
    "the user's settings": r"ImproperlyConfigured|AppRegistryNotReady|Could not find kaggle\.json",
    "another operating system": r"(?i)only (works|supported|available|runs) on (windows|macos)|'windll'|"
    r"No module named '?(winreg|_winreg|_winapi|msvcrt)\b|'(WinDLL|WINFUNCTYPE)'",
}


def is_on(environment: Environment, locked: Locked | None) -> bool:
    """Return whether the environment has this check. A check of the user's with the same name replaces it.

    Without a lock, only a Python that is a component is known.
    """
    is_replaced = any(check.name == NAME for check in environment.checks)
    if is_replaced or not environment.layers[0].settings.imports.enabled:
        return False
    if locked:
        return bool(requests(environment, locked))
    return toolchain().interpreter in environment.components


def requests(environment: Environment, locked: Locked, code: CodeUses = NO_CODE) -> dict[str, dict[str, Any]]:
    """Return what to ask the program to import, for the path of each of the image's interpreters."""
    every = environment.layers
    # An environment's own `only` replaces everything. A component's replaces only its own packages.
    narrowed = bool(every[0].settings.imports.only)
    enabled = [layer for layer in (every[:1] if narrowed else every) if layer.settings.imports.enabled]
    modules = [module for layer in enabled for module in layer.settings.imports.only]
    whole = [layer for layer in enabled if not layer.settings.imports.only]
    asked: dict[str, dict[str, Any]] = {}
    for python, packages in _packages_by_python(whole, locked).items():
        is_first = not asked
        asked[python] = {
            "packages": packages,
            "modules": modules if is_first else [],
            "standard": not narrowed,
            "skip": [pattern for layer in every for pattern in layer.settings.imports.skip],
            "optional": optional(environment),
            "host_libraries": [pattern for layer in every for pattern in layer.settings.host_libraries],
            "projects": [project.name for layer in every for project in layer.projects],
            "folders": [PROJECT_FOLDER, *(path for layer in every for path in layer.files)],
        }
        if is_first and code.groups:
            asked[python]["code"] = code.request()
    return asked


def _packages_by_python(layers: Sequence[Layer], locked: Locked) -> dict[str, list[str]]:
    packages = {}
    base_has_python = locked.base and locked.base.conda_version("python")
    if base_has_python or "python" in locked.section(CONDA.name).installed():
        packages[f"/{PREFIX}/bin/python"] = [name for layer in layers for name in _asked_for(layer, locked)]
    if "python3" in locked.section(DEBIAN.name).installed():
        specs = (spec for layer in layers for spec in _specs(locked, DEBIAN.name, layer))
        packages["/usr/bin/python3"] = [one.partition("=")[0] for one in specs if one.startswith("python3-")]
    return packages


def _specs(locked: Locked, source: str, layer: Layer) -> Sequence[str]:
    return locked.section(source).request.specs.get(Group.installed(layer.name), ())


def _asked_for(layer: Layer, locked: Locked) -> Iterator[str]:
    """Yield the names of a layer's conda and pip packages, without their dependencies."""
    if layer.name == toolchain().interpreter:
        return
    yield from map(package_name, _specs(locked, CONDA.name, layer))
    files = locked.group(PYPI, Group.installed(layer.name))
    for line in map(parse_pip, _specs(locked, PYPI.name, layer)):
        if line.name:
            yield line.name
        else:  # A bare address has its name only in the lock.
            yield from (file.name for file in files if file.url or file.commit)
    for group, one in locked.inputs.items():
        if group.owner == layer.name and one.file.filename.endswith(".whl"):
            yield one.file.filename.partition("-")[0]
    yield from (project.name for project in layer.projects)


@dataclass(frozen=True)
class Failure:
    """A module or a name that the image did not provide."""

    name: str
    errors: Sequence[str]
    """The exception, and then its causes."""
    package: str = ""
    """The package that was being tried, unless it is the code that uses the name."""
    use: Use | None = None
    through: Sequence[str] = ()
    """The top-level modules in the traceback, from the outermost to the one that raised the exception."""
    line: str = ""
    """The line that raised it."""
    is_attribute: bool = False
    """Whether the module was imported, and lacks only this name."""
    excuse: str | None = None
    """Why it does not fail the check."""

    def __str__(self) -> str:
        if self.use:
            return f"{self.use.where} needs {self.name}: {shorten(self.errors[0], 300)}"
        owner = f" ({self.package})" if self.package not in ("", self.name) else ""
        return f"import {self.name}{owner}: {shorten(self.errors[0], 300)}"


@dataclass(frozen=True)
class Report:
    """What the check's program found."""

    failures: Sequence[Failure]
    modules: int
    """How many modules of packages and of the standard library were imported."""
    owners: Mapping[str, str]
    """The package of each installed module. It is empty if nothing failed."""


def read_report(lines: Iterable[str], asked: Sequence[Mapping[str, Any]], code: CodeUses) -> Report | None:
    """Read the output of the program, which ran once for each request. None means that it is not whole."""
    rows = [json.loads(line.partition("\t")[2]) for line in lines if line.startswith("result\t")]
    results = [row for row in rows if "failures" in row]
    totals = [row for row in rows if "expected" in row]
    if len(totals) != len(asked) or sum(row["expected"] for row in totals) != len(results):
        return None
    failures = []
    for result in results:
        for found in result["failures"]:
            failure = _read_failure(result, found, code)
            excuse = _excuse(failure, asked[0], code, is_main_module=result.get("main", True))
            failures.append(replace(failure, excuse=excuse))
    imported = sum("module" in row and not row["failures"] for row in results)
    failures.sort(key=lambda one: (one.name, not one.use))
    return Report(failures, imported + sum(row.get("standard", 0) for row in rows), totals[0]["owners"])


def _read_failure(result: Mapping[str, Any], found: Mapping[str, Any], code: CodeUses) -> Failure:
    details = {key: found[key] for key in ("through", "line", "is_attribute") if key in found}
    if "code" in result:
        use = code.groups[result["code"]][found["index"]]
        name = use.name if found.get("is_attribute") else use.module
    else:
        use, name = None, result["module"]
    return Failure(name, found["errors"], result.get("package", ""), use, **details)


def _excuse(
    failure: Failure, request: Mapping[str, Any], code: CodeUses, *, is_main_module: bool
) -> str | None:
    """Return why a failure says nothing about the image, or None if it counts."""
    errors = "\n".join(failure.errors)
    may_be_missing = [*DRIVER, *request["host_libraries"]]
    if failure.package == _STANDARD:
        may_be_missing += request["optional"]
    for library in re.findall(r"([\w.+-]+): cannot open shared object file", errors):
        if any(fnmatchcase(library, pattern) for pattern in may_be_missing):
            return f"it needs {library}"
    for need, pattern in _NEEDS.items():
        if re.search(pattern, errors):
            return f"it needs {need}"
    if not is_main_module:
        return (
            f"{shorten(failure.errors[0])}. Your code does not import this side module of {failure.package}"
        )
    if failure.use and not code.requires(failure.name):
        return f"{shorten(failure.errors[0])}. Only some runs need it ({failure.use.where})"
    return None


def judge(lines: Iterable[str], asked: Sequence[Mapping[str, Any]], code: CodeUses = NO_CODE) -> Verdict:
    """Return the verdict for the output of the program, which was run once for each request in `asked`."""
    if not (report := read_report(lines, asked, code)):
        return Verdict("failed", "Python could not run the check's program")
    failed = {"python": code.wrong_python} if code.wrong_python else {}
    for one in report.failures:
        if not one.excuse:
            failed.setdefault(one.name, str(one))
    untried = {one.name: one.excuse for one in report.failures if one.name not in failed}
    metrics: dict[str, Any] = {"modules": report.modules}
    if untried:
        metrics[UNTRIED] = untried
    if code.groups:
        metrics["names"] = sum(use.need is Need.REQUIRED for group in code.groups for use in group)
    if failed:
        metrics["failed"] = list(failed)
    return Verdict.of_problems(list(failed.values()), _SHOWN, metrics)
