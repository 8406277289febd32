"""Tell a local project's untracked source from the data and output that lie beside it."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from envbuild.project.build_inputs import BuildFiles
from envbuild.project.files import verdicts
from envbuild.project.files.contents import Contents
from envbuild.project.files.ignore_files import DockerIgnore
from envbuild.project.files.verdicts import Entry, Verdict

_SCRIPTS = (".py", ".pyi", ".sh")
_OTHER_CODE = (
    *(".pyw", ".bash", ".sbatch", ".slurm", ".bat", ".ps1", ".r", ".jl", ".m", ".lua", ".pl", ".rb", ".java"),
    *(".scala", ".js", ".jsx", ".ts", ".tsx", ".vue", ".css", ".cl", ".glsl", ".mk"),
)
# Data comes in these formats too, so they count only if they are small and outside the folders for data.
_SETTINGS_OR_DOCS = re.compile(
    r"(?i)(.*/)?("
    r"[^/]*\.(ya?ml|toml|cfg|ini|conf|gin|jsonnet|prototxt|lock|md|rst|ipynb|j2|jinja2?|sql|typed)"
    r"|\.[^/.]+|\.env\.[^/]*|[^/]*(dockerfile|containerfile)[^/]*|(pip|snake|just|proc)file|version(\.txt)?"
    r"|(readme|licen[cs]e|copying|notice|authors|contributors|change|history|news|citation)[^/.]*"
    r"(\.(txt|cff|\d+))?"
    r"|[^/]*(requirements?|constraints?)[^/]*\.txt|[^/]*(config|settings|schema|package)[^/]*\.json"
    r"|(conf|configs?|settings|templates|static|licenses)/.*"
    r")"
)
_MAX_SETTINGS_BYTES = 2**20
_DATA_FOLDERS = {"data", "dataset", "datasets"}
# Experiment trackers and builds fill these with copies of the code and of its settings.
_OUTPUT_FOLDERS = {
    *("runs", "outputs", "output", "results", "multirun", "checkpoints", "logs", "lightning_logs"),
    *("mlruns", "wandb", "build", "dist", "node_modules"),
}


class UntrackedFiles:
    """Judges the untracked files of one local project."""

    def __init__(self, folder: str, entries: Sequence[Entry], contents: Contents) -> None:
        self._contents = contents
        self._build_files = BuildFiles(Path(folder))
        modules = [one.name for one in entries if one.name.endswith(".py") and one.verdict.is_in]
        self._packages = {posixpath.dirname(name) for name in modules if name.endswith("/__init__.py")}
        # A package needs no __init__.py if it is under src, or if the build files have its name.
        tops = {found[0] for name in modules if (found := re.match(r"(?:src/)?[^/]+(?=/)", name))}
        self._packages |= {
            top
            for top in tops - _DATA_FOLDERS - _OUTPUT_FOLDERS - {"src"}
            if "/" in top or self._build_files.names_package(top)
        }
        ignore_file = Path(folder, ".dockerignore")
        rules = DockerIgnore.read(ignore_file).rules if ignore_file.is_file() else ()
        self._wanted = [rule for rule in rules if rule.is_exception]

    def judge(self, entry: Entry) -> Verdict:
        """Return the verdict on a file, a link or an empty folder."""
        name, parents = entry.name, _parents(entry.name)
        if any(rule.matches(path) for rule in self._wanted for path in (name, *parents)):
            return verdicts.WANTED
        # The folders above the outermost package. Those inside a package may have any name.
        outer = list(self._outside_packages(parents))
        is_script = name.endswith(_SCRIPTS)
        if output := next((one for one in outer if posixpath.basename(one) in _OUTPUT_FOLDERS), None):
            if is_script and output == parents[-1]:
                return verdicts.SOURCE
            return verdicts.DECLARED if self._build_files.declares(name) else verdicts.DATA
        if len(outer) < len(parents):
            return verdicts.IN_PACKAGE
        if self._build_files.declares(name):
            return verdicts.DECLARED
        if entry.kind == "folder" or any(posixpath.basename(one) in _DATA_FOLDERS for one in parents):
            return verdicts.SOURCE if is_script else verdicts.DATA
        is_code = is_script or name.lower().endswith(_OTHER_CODE) or self._build_files.is_input(name)
        return verdicts.SOURCE if is_code or self._is_other_source(entry) else verdicts.DATA

    def _outside_packages(self, parents: Sequence[str]) -> Iterator[str]:
        for parent in parents:
            if parent in self._packages:
                return
            yield parent

    def _is_other_source(self, entry: Entry) -> bool:
        if entry.kind == "link":
            target = posixpath.join(posixpath.dirname(entry.name), Path(entry.path).readlink().as_posix())
            leads_to_package = posixpath.normpath(target) in self._packages
            return leads_to_package or bool(_SETTINGS_OR_DOCS.fullmatch(entry.name))
        if _SETTINGS_OR_DOCS.fullmatch(entry.name):
            return (
                entry.name.endswith((".ipynb", ".lock")) or os.path.getsize(entry.path) <= _MAX_SETTINGS_BYTES
            )
        return "." not in posixpath.basename(entry.name) and self._contents.of(entry.path).is_script


def _parents(name: str) -> list[str]:
    """Return the folders above a relative path, outermost first."""
    return [name[: found.start()] for found in re.finditer("/", name)]
