"""Read all of a project's code, and tell its own modules from those that an environment must provide."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath

from envbuild.errors import InputError
from envbuild.project.code.model import PYTHON_2, Need, Script, Sign, Use
from envbuild.project.code.notebook import read_notebook
from envbuild.project.code.scanner import scan
from envbuild.project.code.standard import pythons_with
from envbuild.project.files.listing import ProjectFiles
from envbuild.project.knowledge import knowledge

MAX_FILES = 20_000
MAX_SCRIPT_BYTES = 4 * 2**20

_MANY_SCRIPTS = 5
_MANY_NAMES = 20
_EXAMPLES = "examples, side notebooks and others' code"
_TOOLING = re.compile(
    r"(?i)(.*/)?((unit_?)?tests?|testing|docs?|documentation|\.[^/]+|site-packages|node_modules)/.*"
    r"|(.*/)?(setup|conftest|noxfile|fabfile|versioneer|ez_setup)\.py|build/.*"
)
_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_tests?)\.py")
_TEST_TOOLS = ("pytest", "unittest", "nose", "absl.testing", "tensorflow.test")
_SIDE_FOLDER = re.compile(
    r"(?i)examples?|demos?|samples?|tutorials?|benchmarks?|third_?party|3rd_?party|vendor|externals?|"
    r"deprecated|legacy|old|archive"
)
_BUILT = re.compile(r"(\w+)(\.pyx|(\.[\w-]+)?\.(so|pyd)|\.proto|\.cpp|\.cu|\.f90)")


@dataclass(frozen=True)
class Codebase:
    """What the code in some folders needs from its environment."""

    root: Path
    uses: tuple[Use, ...]
    """What it takes from the standard library and from other packages, each with its strongest need."""
    files: tuple[str, ...]
    """The files that were read."""
    sign: Sign | None
    """The syntax that limits its Python the most."""
    old_builtin: str
    """Where it uses a name that Python 3 lacks, if it has no syntax of Python 3."""
    passed_over: Mapping[str, Sequence[str]]
    """The files whose imports are not required, by the reason."""
    async_argument: str
    """Where it passes an argument named async, if its syntax allows a Python before 3.7."""

    @cached_property
    def third_party(self) -> list[Use]:
        """The uses of other packages that the code is not written to do without, the required ones first."""
        found = (use for use in self.uses if use.need is not Need.OPTIONAL and not pythons_with(use.top))
        return sorted(found, key=lambda use: (use.need, not use.is_import))

    def is_in_example(self, use: Use) -> bool:
        return use.where.startswith(
            tuple(one for one in self.passed_over.get(_EXAMPLES, ()) if one.endswith(".py"))
        )

    def obstacle(self, python: tuple[int, ...]) -> str:
        """Return what keeps a version of Python from parsing the code, or nothing."""
        if self.async_argument and python >= (3, 7):
            return f"{self.async_argument} has an argument named async"
        if not self.sign:
            return ""
        fits = python[:2] == PYTHON_2 if self.sign.version == PYTHON_2 else python >= self.sign.version
        return "" if fits else str(self.sign)

    def accepts(self, python: tuple[int, ...]) -> bool:
        return not self.obstacle(python)


def project_files(root: Path) -> list[str]:
    """Return the relative path of each file in a project.

    One at the top counts even if it is ignored, as a lock or a .python-version often is.
    """
    entries = ProjectFiles(os.path.realpath(root), is_for_image=False).by_name()
    wanted = (one for one in entries if one.verdict.is_in or (one.verdict.rule and "/" not in one.name))
    return sorted(one.name for one in wanted if one.kind == "file" or os.path.isfile(one.path))


def own_names(root: Path) -> set[str]:
    """Return every name under which Python could find a part of a project, even one that is ignored."""
    real = Path(os.path.realpath(root))
    paths = [one.name for one in ProjectFiles(str(real), is_for_image=False).by_name()]
    if (root / ".gitmodules").is_file():
        paths += _submodules(root)
    names = {real.name}
    for path in map(PurePosixPath, paths):
        names.update(path.parent.parts)
        if path.suffix in (".py", "") or _BUILT.fullmatch(path.name):
            names.add(path.name.partition(".")[0])
    return names


def _submodules(root: Path) -> list[str]:
    """Return the folders of git's submodules. One that is not checked out is empty or absent."""
    text = (root / ".gitmodules").read_bytes().decode(errors="replace")
    return re.findall(r"(?m)^\s*path\s*=\s*(\S+)", text)


def read_codebase(root: Path, folders: Sequence[str] = (".",)) -> Codebase:
    """Read the Python files and notebooks in `folders`, which are paths under `root`.

    Tests, documentation and examples inside a folder do not count as its code, unless they are all it has.
    """
    names = project_files(root)
    code = [name for name in names if name.endswith((".py", ".ipynb"))]
    if len(code) > MAX_FILES:
        cause = f"{root} has over {MAX_FILES:,} Python files"
        raise InputError(cause, "List the folders that are not the project's own in .gitignore.")
    passed_over: dict[str, list[str]] = defaultdict(list)
    scripts = {}
    for name in code:
        try:
            status = (root / name).stat()
            scripts[name] = _script(root / name, name, status.st_mtime_ns, status.st_size)
        except (InputError, OSError) as error:
            passed_over[error.cause if isinstance(error, InputError) else "it cannot be read"].append(name)
    needs: dict[str, Need] = {}
    for folder in folders:
        for name, need in _file_needs(scripts, PurePosixPath(folder).as_posix()).items():
            needs[name] = min(need, needs.get(name, need))
    for name, need in needs.items():
        if need is not Need.REQUIRED:
            passed_over["tests and tools" if need is Need.OPTIONAL else _EXAMPLES].append(name)
    main = {name: scripts[name] for name, need in needs.items() if need is Need.REQUIRED}
    sign, strays = _dialect(main)
    for name in strays:
        needs[name] = Need.CONDITIONAL
        passed_over["written for another Python than the rest"].append(name)
    own = _OwnModules(names, scripts, root)
    uses = [
        replace(use, need=max(use.need, need))
        for name, need in needs.items()
        for use in scripts[name].uses
        if need is not Need.OPTIONAL and not own.has(use.top, name)
    ]
    old_builtin = "" if sign else next((one.old_builtin for one in main.values() if one.old_builtin), "")
    read = tuple(name for name, need in needs.items() if need is not Need.OPTIONAL)
    could_be_old = not sign or sign.version < (3, 7)
    keyword = next((one.async_argument for one in main.values() if one.async_argument and could_be_old), "")
    strongest = _strongest(_with_dead_code(uses, scripts.values()))
    return Codebase(root, strongest, read, sign, old_builtin, passed_over, keyword)


@lru_cache(MAX_FILES)
def _script(path: Path, name: str, _modified: int, size: int) -> Script:
    if name.endswith(".ipynb"):
        notebook = read_notebook(path)
        source = notebook.source.encode(errors="replace")
        return scan(source, lambda row: f"{name}, cell {notebook.cells[row]}")
    if size > MAX_SCRIPT_BYTES:
        raise InputError(f"it is over the limit of {MAX_SCRIPT_BYTES >> 20} MiB")
    return scan(b"\n".join(path.read_bytes().splitlines()), lambda row: f"{name}:{row + 1}")


def _file_needs(scripts: Mapping[str, Script], folder: str) -> dict[str, Need]:
    """Return how much a folder needs each of its files. Tests are optional, and examples conditional."""
    start = "" if folder == "." else folder + "/"
    inside = {name: name.removeprefix(start) for name in scripts if name.startswith(start) or name == folder}

    def is_tooling(name: str) -> bool:
        tests = _TEST_FILE.fullmatch(name) and any(
            use.name.startswith(_TEST_TOOLS) for use in scripts[name].uses
        )
        return name != folder and bool(tests or _TOOLING.fullmatch(inside[name]))

    def side_folders(name: str) -> set[str]:
        return {part for part in inside[name].split("/")[:-1] if _SIDE_FOLDER.fullmatch(part)}

    needs = {name: Need.OPTIONAL if is_tooling(name) else Need.REQUIRED for name in inside}
    main = [name for name in inside if needs[name] is Need.REQUIRED and not side_folders(name)]
    imported = {part for name in main for use in scripts[name].uses for part in use.module.split(".")}
    modules = {one for name in main for use in scripts[name].uses for one in (use.module, use.name)}
    if any(scripts[name].uses for name in main):
        for name in inside:
            if name != folder and side_folders(name) - imported:
                needs[name] = max(needs[name], Need.CONDITIONAL)
            elif needs[name] is Need.OPTIONAL and _module_name(inside[name]) in modules:
                needs[name] = Need.REQUIRED
    # Beside a body of scripts, notebooks mostly plot their results, and are kept up with less care.
    notebooks = [name for name in main if name.endswith(".ipynb") and name != folder]
    if len(main) - len(notebooks) >= max(_MANY_SCRIPTS, len(notebooks)):
        needs |= dict.fromkeys(notebooks, Need.CONDITIONAL)
    return needs


def _module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _dialect(scripts: Mapping[str, Script]) -> tuple[Sign | None, list[str]]:
    """Return the syntax that decides between Python 2 and 3, and the files that are in the other one."""
    signs = {name: script.sign for name, script in scripts.items() if script.sign}
    old = [name for name, sign in signs.items() if sign.version == PYTHON_2]
    new = [name for name in signs if name not in old]
    # Code for Python 2 may call print() too, so such a file counts for less.
    likely_new = sum(script.calls_print and not script.sign for script in scripts.values())
    if len(old) > len(new) + likely_new / 3:
        return signs[old[0]], new
    return max((signs[name] for name in new), key=lambda sign: sign.version, default=None), old


def _with_dead_code(uses: Sequence[Use], scripts: Iterable[Script]) -> Iterator[Use]:
    """Make an attribute conditional if only a function that nothing mentions reads it.

    Such functions keep typos that no release can satisfy. The rest of the code must use enough of the
    package to settle its version.
    """
    words = frozenset().union(*(script.words for script in scripts))
    live = {(use.top, use.name) for use in uses if not use.function or use.function in words}
    counts = Counter(top for top, _ in live)
    for use in uses:
        is_dead = (use.top, use.name) not in live and counts[use.top] >= _MANY_NAMES
        yield replace(use, need=max(use.need, Need.CONDITIONAL)) if is_dead else use


def _strongest(uses: Iterable[Use]) -> tuple[Use, ...]:
    """Return each use once, where it is needed the most."""
    first: dict[tuple[str, tuple[str, ...]], Use] = {}
    for use in uses:
        if knowledge().is_for_another_system(use.name):
            use = replace(use, need=Need.OPTIONAL)
        elif not use.is_import and pythons_with(use.top):
            # Its attributes vary by system, and code for both Pythons reads those of either.
            use = replace(use, need=max(use.need, Need.CONDITIONAL))
        key = use.module, use.attributes
        if key not in first or use.need < first[key].need:
            first[key] = use
    return tuple(first.values())


class _OwnModules:
    """Decides whether an import finds one of the project's own files.

    Scripts add folders to `sys.path`, so a module may be anywhere. But `import datasets` does not always
    mean a project's datasets.py. One that is not beside the importer counts if it has the names in use.
    """

    def __init__(self, names: Iterable[str], scripts: Mapping[str, Script], root: Path) -> None:
        self._files = set(names)
        self._members: dict[PurePosixPath, set[str]] = defaultdict(set)
        for name in self._files:
            path = PurePosixPath(name)
            if name in scripts and any(use.top == path.stem for use in scripts[name].uses):
                continue  # It wraps the package that it is named after.
            if name in scripts and path.suffix == ".py":
                module = path.parent if path.stem == "__init__" else path.with_suffix("")
                self._members[module] |= scripts[name].defined
            elif built := _BUILT.fullmatch(path.name):
                module = path.with_name(f"{built[1]}_pb2" if path.suffix == ".proto" else built[1])
                self._members[module].add("*")
            else:
                continue
            for inner in (module, *module.parents)[:-1]:
                self._members[inner.parent].add(inner.name)
        if ".gitmodules" in self._files:
            for folder in _submodules(root):
                self._members[PurePosixPath(folder)].add("*")
        used: dict[str, set[str]] = defaultdict(set)
        for use in (use for script in scripts.values() for use in script.uses):
            used[use.top].update(use.name.split(".")[1:2])
        self._own = {
            module.name
            for module, members in self._members.items()
            if module.name in used and self._fits(module.name, members, used[module.name])
        }

    @staticmethod
    def _fits(name: str, members: set[str], used: set[str]) -> bool:
        if "*" in members or not used:
            return not (knowledge().is_well_known(name) or pythons_with(name)) or bool(used & members)
        return 2 * len(used & members) >= len(used)

    def has(self, top: str, importer: str) -> bool:
        folder = PurePosixPath(importer).parent
        if PurePosixPath(importer).stem == top:
            return False
        # A script's folder comes first on the path, and the project's root is where scripts are started.
        starts = []
        if str(folder / "__init__.py") not in self._files:
            starts.append(folder)
        if not pythons_with(top):
            starts.append(PurePosixPath())
        files = (str(start / one) for start in starts for one in (f"{top}.py", f"{top}/__init__.py"))
        return top in self._own or not self._files.isdisjoint(files)
