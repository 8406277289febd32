"""Tell a program's output from the files of the local project whose folder it was written in."""

import posixpath
import subprocess
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from envbuild.parsing.text import read_text
from envbuild.project.build_inputs import BuildFiles, is_build_file
from envbuild.project.run_record import appeared_in_runs

_CODE_SUFFIXES = (".py", ".pyi", ".sh")
_OUTPUT_SUFFIXES = (".ckpt", ".log")
_OUTPUT_FOLDERS = {"runs", "outputs", "checkpoints", "logs", "lightning_logs", "mlruns", "wandb"}
# Experiment trackers and builds put copies of the code in these.
_FOLDERS_OF_COPIES = {*_OUTPUT_FOLDERS, "build"}


def find_output(folder: Path, listed: Mapping[str, bool]) -> set[str]:
    """Return the paths that are output. `listed` says of each path in the folder whether it is a folder.

    docs/running.md has the rule. In doubt, a file is the project's.
    """
    appeared = appeared_in_runs(folder, listed)
    files = [name for name, is_folder in listed.items() if not is_folder]
    packages = {posixpath.dirname(name) for name in files if name.endswith("/__init__.py")}
    code_folders = {posixpath.dirname(name) for name in files if name.endswith(".py")}
    build_files = BuildFiles(folder)

    def is_under(name: str, folders: Collection[str]) -> bool:
        """Return whether the path is under a folder that has one of these names and is not Python's."""
        for parent in reversed(list(_parents(name))):
            if parent in packages:
                break
            if posixpath.basename(parent) in folders:
                return True
        return False

    def has_usual_name(name: str) -> bool:
        in_package = not packages.isdisjoint(_parents(name))
        return is_under(name, _OUTPUT_FOLDERS) or (name.endswith(_OUTPUT_SUFFIXES) and not in_package)

    def looks_like_output(name: str) -> bool:
        if name.endswith(_CODE_SUFFIXES) or is_build_file(name) or name.endswith("ignore"):
            return name in appeared and is_under(name, _FOLDERS_OF_COPIES)
        if name not in appeared and not has_usual_name(name):
            return False
        return is_under(name, _FOLDERS_OF_COPIES) or not (
            build_files.is_input(name)
            or (not code_folders.isdisjoint(_parents(name)) and build_files.declares(name))
        )

    output = set(filter(looks_like_output, files))
    output |= {name for name in listed.keys() - files if name in appeared or has_usual_name(f"{name}/")}
    if not output:
        return output
    if (tracked := _tracked(folder)) is None:
        output &= appeared
    output -= (tracked or set()) | _asked_for(folder, output)
    # A folder goes with its content, unless it was there before a run wrote into it.
    output |= {parent for name in output - appeared for parent in _parents(name)}
    return output - {parent for name in listed.keys() - output for parent in _parents(name)}


def summary(output: Collection[str]) -> list[str]:
    """Return the topmost of the paths, in order."""
    return sorted(name for name in output if posixpath.dirname(name) not in output)


def _parents(name: str) -> Iterator[str]:
    """Yield the folders above a relative path, innermost first."""
    while name := name.rpartition("/")[0]:
        yield name


def _tracked(folder: Path) -> set[str] | None:
    """Return the files that git tracks, or None if there is a repository but git cannot read it."""
    if not any((parent / ".git").exists() for parent in (folder, *folder.parents)):
        return set()
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--recurse-submodules"]
    with suppress(OSError, subprocess.CalledProcessError):
        listing = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
        return set(listing.decode(errors="surrogateescape").split("\0"))
    return None


def _asked_for(folder: Path, names: Collection[str]) -> set[str]:
    """Return the names that a `!` line of the project's .dockerignore matches."""
    if not (path := folder / ".dockerignore").is_file():
        return set()
    from pathspec import GitIgnoreSpec

    wanted = (line[1:] for line in read_text(path).splitlines() if line.startswith("!"))
    return set(GitIgnoreSpec.from_lines(wanted).match_files(names))
