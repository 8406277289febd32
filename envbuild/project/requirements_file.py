"""Read a requirements.txt as pip does, with the files that it includes."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from envbuild.errors import InputError, MatrixError, Problem, suggest
from envbuild.net.urls import is_remote, strip_credentials
from envbuild.parsing.text import Text, file_named, located, place_of, read_text
from envbuild.sources.pypi.spec import PipRequirement, logical_lines, parse_pip, uncommented

MAX_INCLUDE_DEPTH = 32
MAX_REQUIREMENTS = 10_000
MAX_LINE = 65_536

_SHORT = {"-r": "--requirement", "-c": "--constraint", "-i": "--index-url", "-f": "--find-links"}
_WITH_VALUE = {*_SHORT.values(), "--extra-index-url", "--no-binary", "--only-binary", "--hash"}
# These steer how pip itself runs, and change nothing about which files are meant.
_IDLE_WITH_VALUE = {"--trusted-host", "--use-feature", "--use-deprecated", "--timeout", "--default-timeout"}
_IDLE = {"--require-hashes", "--prefer-binary", "--no-cache-dir", "--no-build-isolation", "--upgrade", "-U"}
_FLAGS = {"--pre", "--no-index"}
_BUILD_OPTIONS = {"--global-option", "--install-option", "--config-settings", "-C", "--no-deps"}


@dataclass(frozen=True)
class RequirementLine:
    line: PipRequirement
    written: Text
    hashes: tuple[str, ...] = ()


@dataclass
class Requirements:
    requirements: list[RequirementLine] = field(default_factory=list)
    constraints: list[RequirementLine] = field(default_factory=list)
    options: list[tuple[str, Text]] = field(default_factory=list)
    """Long names, each with its value."""
    refused: list[tuple[str, Problem]] = field(default_factory=list)
    """Lines that cannot be used, each with its text: they are no fault once `skip` names them."""


def read_requirements(name: Text, problems: list[Problem]) -> Requirements:
    """`name` is relative to the file in which it is written."""
    reader = _Reader(problems)
    reader.include(name, constraining=False)
    return reader.result


def parse_requirements(lines: Iterable[str], problems: list[Problem]) -> Requirements:
    """For the items of a YAML list, which know their places."""
    reader = _Reader(problems)
    reader.read((located(uncommented(line), place_of(line)) for line in lines), constraining=False)
    return reader.result


class _Reader:
    def __init__(self, problems: list[Problem]) -> None:
        self.result = Requirements()
        self._problems = problems
        self._open: list[Path] = []
        self._done: set[tuple[Path, bool]] = set()
        self._lines = 0

    def include(self, name: Text, *, constraining: bool) -> None:
        # conda's documentation long had people write `-r file:requirements.txt`.
        path = file_named(located(re.sub("^file:(//)?", "", name), name.place))
        if is_remote(name):
            cause = f"{strip_credentials(name)} is on the web, where it can change"
            self._refuse(name, cause, "Save it beside this file, and name the copy.")
        elif not path.is_file():
            way_out = suggest(path.name, (file.name for file in path.parent.glob("*.txt")))
            self._refuse(name, f"there is no file {path}", f"Paths are relative to this file. {way_out}")
        elif path.resolve() in self._open:
            self._refuse(name, f"{path} includes itself", "Remove this line.")
        elif len(self._open) >= MAX_INCLUDE_DEPTH:
            self._refuse(name, f"includes are over the limit of {MAX_INCLUDE_DEPTH} levels", "Flatten them.")
        elif (path.resolve(), constraining) not in self._done:
            self._done.add((path.resolve(), constraining))
            self._open.append(path.resolve())
            lines = list(self._counted(logical_lines(read_text(path), str(path))))
            self.read(lines, constraining=constraining)
            self._open.pop()

    def _counted(self, lines: Iterable[Text]) -> Iterator[Text]:
        for line in lines:
            self._lines += 1
            if self._lines > MAX_REQUIREMENTS:
                cause = f"the requirements are over the limit of {MAX_REQUIREMENTS:,} lines"
                raise MatrixError([Problem(line.place, cause, "Check that this is the right file.")])
            yield line

    def read(self, lines: Iterable[Text], *, constraining: bool) -> None:
        for line in filter(None, lines):
            try:
                self._line(line, constraining)
            except MatrixError:
                raise
            except InputError as error:
                self.result.refused.append((line, Problem(line.place, error.cause, error.way_out)))

    def _line(self, line: Text, constraining: bool) -> None:
        if len(line) > MAX_LINE:
            raise InputError(
                f"this line is over the limit of {MAX_LINE:,} characters", "Is it the right file?"
            )
        if not line.isprintable():
            raise InputError("there is a control character here", "Remove it, and save the file as UTF-8.")
        start = re.match(r"(-e|--editable)[\s=]*|", line).end()  # type: ignore[union-attr]
        first_option = re.compile(r"(?:^|\s)--?[A-Za-z]").search(line, start)
        cut = first_option.start() if first_option else len(line)
        wanted = parse_pip(line[:cut]) if cut else None
        hashes = []
        for option, value in _options(line[cut:], wanted):
            if option == "--hash":
                hashes.append(value.lower())
            elif option in ("--requirement", "--constraint"):
                nested = constraining or option == "--constraint"
                self.include(located(value, line.place), constraining=nested)
            else:
                self.result.options.append((option, located(value, line.place)))
        sums = [found[1] for one in hashes if (found := re.fullmatch("sha256:([0-9a-f]{64})", one))]
        if hashes and not (wanted and sums):
            cause = "this --hash " + ("is not a SHA-256" if wanted else "belongs to no requirement")
            raise InputError(cause, "Write --hash=sha256:HEX, and end the line before it with a backslash.")
        if wanted:
            requirement = RequirementLine(wanted, located(line[:cut].strip(), line.place), tuple(sums))
            (self.result.constraints if constraining else self.result.requirements).append(requirement)

    def _refuse(self, where: Text, cause: str, way_out: str) -> None:
        self._problems.append(Problem(where.place, cause, way_out))


def _options(text: str, wanted: PipRequirement | None) -> Iterator[tuple[str, str]]:
    try:
        # A backslash here is Windows' separator, not an escape.
        words = iter(shlex.split(text.replace("\\", "/")))
    except ValueError as error:
        raise InputError("a quote is not closed here", "Close it.") from error
    for word in words:
        option, _, value = word.partition("=")
        if word[:2] in _SHORT:
            option, value = _SHORT[word[:2]], word[2:].removeprefix("=")
        if option in _BUILD_OPTIONS:
            raise InputError(
                f"{wanted.known_as if wanted else 'the file'} has {option}, which cannot be locked",
                "Remove it. A source build reads its settings from the variables under 'env'.",
            )
        if option in _WITH_VALUE | _IDLE_WITH_VALUE and not (value := value or next(words, "")):
            raise InputError(f"{option} has no value", "Write one after it.")
        if option in _WITH_VALUE | _FLAGS:
            yield option, value
        elif option not in _IDLE | _IDLE_WITH_VALUE:
            shown = strip_credentials(word).partition("=")[0]
            raise InputError(f"unknown option {shown}", suggest(shown, _WITH_VALUE | _FLAGS))
