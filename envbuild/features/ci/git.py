"""The git repository that a matrix is in."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from envbuild.errors import HostError, InputError


@dataclass(frozen=True)
class GitRepository:
    """A git working tree, read through the `git` command."""

    root: Path

    def commit(self, revision: str) -> str:
        """Return the hash of the commit that `revision` names."""
        found = _git(
            self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        )
        if found.returncode:
            raise InputError(
                f"git knows no revision '{revision}' in {self.root}",
                "Correct it; or, in a shallow clone, fetch it first (`git fetch --unshallow`).",
            )
        return found.stdout.strip()

    def default_branch(self) -> str:
        remote = _git(self.root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD").stdout.strip()
        conventional = _git(self.root, "branch", "--format=%(refname:short)", "--list", "main", "master")
        return remote.removeprefix("origin/") or (conventional.stdout.split() or ["main"])[0]

    def differs(self, commit: str, paths: Sequence[Path]) -> bool:
        """Return whether a tracked file under any of the paths has changed since `commit`.

        Paths outside the repository are ignored.
        """
        inside = [str(path.relative_to(self.root)) for path in paths if path.is_relative_to(self.root)]
        return bool(inside and self._output("diff", "--name-only", commit, "--", *inside))

    def check_out(self, commit: str, scratch: Path) -> Path:
        """Check `commit` out under `scratch`, and return its root. The repository itself is left alone."""
        # Keep the folder's name, since a matrix can take its name from its folder.
        tree = scratch.resolve() / "tree" / self.root.name
        # The copy gets an index of its own, since that decides which of its files are the project's.
        hashes = ["--object-format=sha256"] if len(commit) == 64 else []
        self._output("init", "--quiet", "--template=", *hashes, str(tree), GIT_DIR=str(tree / ".git"))
        isolated = {"GIT_INDEX_FILE": str(tree / ".git" / "index"), "GIT_LFS_SKIP_SMUDGE": "1"}
        self._output("read-tree", commit, **isolated)
        self._output("checkout-index", "--all", f"--prefix={tree.as_posix()}/", **isolated)
        return tree

    def _output(self, *arguments: str, **variables: str) -> str:
        done = _git(self.root, *arguments, **variables)
        if done.returncode:
            raise HostError(f"git {arguments[0]} failed: {done.stderr.strip()}", "Check the repository.")
        return done.stdout


def repository_of(folder: Path) -> GitRepository:
    found = _git(folder, "rev-parse", "--show-toplevel")
    if found.returncode:
        raise InputError(
            f"{folder.absolute()} is not in a git repository that can be read ({found.stderr.strip()})",
            "Commit the matrix and its lock to one, and name that matrix with -m.",
        )
    return GitRepository(Path(found.stdout.rstrip("\n")).resolve())


def _git(folder: Path, *arguments: str, **variables: str) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            [
                "git",
                "-c",
                "core.fsmonitor=false",
                "-c",
                "core.splitIndex=false",
                "-C",
                str(folder),
                *arguments,
            ],
            env=os.environ | variables,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )
    except FileNotFoundError as error:
        raise HostError("git is not installed", "Install it, and run the command again.") from error
