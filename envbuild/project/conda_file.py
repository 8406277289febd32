"""Read an environment.yml, or the list that `conda list --export` or `--explicit` prints."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envbuild.base.logins import quote_logins
from envbuild.base.parsing.document import parse_document
from envbuild.base.parsing.fields import CONTROL_CHARACTER
from envbuild.base.parsing.text import Text, file_named, located, place_of, read_text, verbatim
from envbuild.base.platforms import LINUX_AMD64, LINUX_ARM64, Platform
from envbuild.errors import InputError, Place, Problem, suggest
from envbuild.project.requirements_file import Requirements, absent_file, parse_requirements
from envbuild.sources.conda.locate import CONDA_FORGE
from envbuild.sources.conda.spec import CondaRequirement, listed_package, parse_conda, subdir_of
from envbuild.sources.model import ListedFile
from envbuild.sources.pypi.spec import logical_lines

# The image has one prefix and no named environments, so `name` and `prefix` are ignored.
_KEYS = ("name", "prefix", "channels", "dependencies", "variables", "platforms", "category")
_SELECTORS = {
    LINUX_AMD64: {"linux", "unix", "linux64", "x86_64", "x86"},
    LINUX_ARM64: {"linux", "unix", "aarch64"},
}
# In a selector, arm64 means Apple's or Microsoft's system on such a processor.
_KNOWN_SELECTORS = {"win", "win32", "win64", "osx", "arm64", "ppc64le"}.union(*_SELECTORS.values())


@dataclass
class FileDependencies:
    """The parsed contents of a dependency file of any format. An environment.yml is the most general."""

    channels: list[Text] = field(default_factory=list)
    packages: list[tuple[CondaRequirement, Place]] = field(default_factory=list)
    constraints: list[tuple[CondaRequirement, Place]] = field(default_factory=list)
    """Bounds on conda packages, which do not install them."""
    pip: Requirements = field(default_factory=Requirements)
    variables: dict[str, str] = field(default_factory=dict)
    refused: list[tuple[str, Problem]] = field(default_factory=list)
    """Entries that cannot be used, each with its problem. It is reported unless `skip` names the entry."""
    foreign: list[tuple[str, Problem]] = field(default_factory=list)
    """Packages that are given as another platform's files. Only their names and versions can be used."""
    python: str = ""
    """The Pythons that the file is for, as a PEP 440 specifier. It is empty if the file does not say."""
    uses_conda: bool = False
    """Whether the file describes a conda environment, and not only pip's packages."""
    listed: dict[str, ListedFile] = field(default_factory=dict)
    """The exact file and hash of each conda package that has them, by name."""
    names: set[str] = field(default_factory=set)
    """The packages that the file has for any platform or group, which `skip` may therefore name."""


def read_conda_file(name: Text, problems: list[Problem], platform: Platform) -> FileDependencies:
    """Read a conda environment file. `name` is relative to the file in which it is written."""
    path, result = file_named(name), FileDependencies(uses_conda=True)
    if problem := absent_file(name, "*.y*ml"):
        problems.append(problem)
        return result
    text, file_start = read_text(path), Place(str(path), 1)
    if path.suffix.lower() == ".txt" or is_explicit(text):
        document = _from_list(text, path)
    else:
        document = parse_document(_for_platform(text, platform), str(path), problems)
    if not isinstance(document, dict) or "dependencies" not in document:
        keys = [key for key in document if key not in _KEYS] if isinstance(document, dict) else []
        place = place_of(keys[0]) if keys else file_start
        problems.append(Problem(place, "the file has no 'dependencies'", "List the packages under that key."))
        return result
    for key in document:
        if key not in _KEYS and (way_out := suggest(key, _KEYS)).startswith("Did"):
            problems.append(Problem(key.place, f"unknown key '{key}'", way_out))
    result.channels = _texts(document.get("channels"), "channels", file_start, problems)
    pip: list[Text] = []
    for item in _as_list(document["dependencies"]):
        if isinstance(item, dict) and list(item) == ["pip"]:
            pip += _texts(item["pip"], "pip", file_start, problems)
        else:
            for spec in _texts([item], "dependencies", file_start, problems):
                pip += _add_package(result, spec, platform)
    result.pip = parse_requirements(pip, problems)
    _add_variables(result, document.get("variables") or {}, file_start, problems)
    result.python = python_of(result.packages)
    return result


def is_explicit(text: str) -> bool:
    """Return whether a text is a list of conda packages by the addresses of their files."""
    return bool(re.search(r"(?m)^@EXPLICIT", text))


def _from_list(text: str, path: Path) -> Any:
    """Return the environment.yml that a list with one package on each line amounts to."""
    listed: list[Any] = [one for one in logical_lines(text, str(path)) if one != "@EXPLICIT"]
    if path.suffix.lower() == ".txt":
        return {"dependencies": listed}
    # conda-lock writes pip's packages as comments.
    comments = re.sub(r"(?m)^(?:# pip (.*)|.*)", lambda found: found[1] or "", text)
    listed.append({"pip": list(logical_lines(comments, str(path)))})
    return {"dependencies": listed, "channels": located(CONDA_FORGE, Place(str(path), 1))}


def python_of(packages: Iterable[tuple[CondaRequirement, Place]]) -> str:
    """Return the bounds of the `python` package as a PEP 440 specifier, if they have such a form."""
    for line, place in packages:
        if line.name != "python":
            continue
        bounds = re.sub(r"(?<=[\d*])[ =][\w*]+$", "", line.bounds.strip())
        if line.version:
            bounds = f"=={line.version}" + (".*" if line.version.count(".") < 2 else "")
        with suppress(InvalidSpecifier):
            return located(str(SpecifierSet(bounds)), place)
    return ""


def _for_platform(text: str, platform: Platform) -> str:
    """Blank the list items whose selector, such as `# [win]`, is for another system."""

    def keep(found: re.Match[str]) -> str:
        negated, system = bool(found[1]), found[2]
        return "" if system in _KNOWN_SELECTORS and (system in _SELECTORS[platform]) == negated else found[0]

    return re.sub(r"^[ ]*- [^#\n]*#[ ]*\[(not )?(\w+)\][ ]*$", keep, text, flags=re.MULTILINE)


def _as_list(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _texts(value: Any, key: str, file_start: Place, problems: list[Problem]) -> list[Text]:
    """Return the items of a YAML value that are text, and report the others as problems."""
    items = _as_list(value)
    for item in items:
        if not isinstance(item, Text):
            first = next(iter(item), None)
            place = first.place if isinstance(first, Text) else file_start
            way_out = "Write one entry a line, like '- numpy=1.19', with no colon after the name."
            problems.append(Problem(place, f"an entry under '{key}' is not text", way_out))
    return [item for item in items if isinstance(item, Text)]


def _add_package(result: FileDependencies, spec: Text, platform: Platform) -> list[Text]:
    """Add a conda spec to `result` and return an empty list.

    If `conda list` marked the package as installed by pip, return it as a pip requirement instead.
    """
    if found := re.fullmatch(r"([\w.-]+)=([^=]+)=pypi_0", spec):
        return [located(f"{found[1]}=={found[2]}", spec.place)]
    try:
        line = parse_conda(quote_logins(spec))
        result.packages.append((line, spec.place))
        if (subdir := subdir_of(spec)) not in ("", "noarch", platform.conda_subdir):
            cause = f"this is a package for {subdir}, and the image is for {platform.conda_subdir}"
            way_out = "Give each platform an environment with its own file, or write 'conda_pins: versions'."
            result.foreign.append((line.name, Problem(spec.place, cause, way_out)))
        if listed := listed_package(quote_logins(spec), spec.place):
            result.listed[line.name] = listed
    except InputError as error:
        result.refused.append((spec, Problem(spec.place, error.cause, error.way_out)))
    return []


def can_be_set(name: str, value: str) -> bool:
    """Return whether an image can have a variable with this name and value."""
    return name.isascii() and name.isidentifier() and not CONTROL_CHARACTER.search(value)


def _add_variables(
    result: FileDependencies, written: Any, file_start: Place, problems: list[Problem]
) -> None:
    way_out = "Write it as 'NAME: value', on one line."
    if not isinstance(written, dict):
        problems.append(Problem(file_start, "'variables' must be a mapping", way_out))
        return
    for name, value in written.items():
        value = "" if value is None else verbatim(value)
        if isinstance(value, str) and can_be_set(name, value):
            result.variables[name] = value
        else:
            problems.append(Problem(name.place, f"the variable {name!r} cannot be set", way_out))
