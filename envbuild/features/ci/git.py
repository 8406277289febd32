"""The git repository that a matrix is in."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from envbuild.base.git import NETWORK_PROTOCOLS, Git, GitFailed
from envbuild.errors import InputError


@dataclass(frozen=True)
class GitRepository:
    """A git working tree, read through the `git` command."""

    root: Path

    def commit(self, revision: str) -> str:
        """Return the hash of the commit that `revision` names."""
        arguments = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        try:
            return _git(self.root).text(*arguments).strip()
        except GitFailed:
            raise InputError(
                f"git knows no revision '{revision}' in {self.root}",
                "Correct it; or, in a shallow clone, fetch it first (`git fetch --unshallow`).",
            ) from None

    def default_branch(self) -> str:
        git = _git(self.root)
        with suppress(GitFailed):
            return (
                git.text("symbolic-ref", "--short", "refs/remotes/origin/HEAD")
                .strip()
                .removeprefix("origin/")
            )
        conventional = git.text("branch", "--format=%(refname:short)", "--list", "main", "master").split()
        return conventional[0] if conventional else "main"

    def differs(self, commit: str, paths: Sequence[Path]) -> bool:
        """Return whether a tracked file under any of the paths has changed since `commit`.

        Paths outside the repository are ignored.
        """
        inside = [str(path.relative_to(self.root)) for path in paths if path.is_relative_to(self.root)]
        return bool(inside and _git(self.root).output("diff", "--name-only", commit, "--", *inside))

    def check_out(self, commit: str, scratch: Path) -> Path:
        """Check `commit` out under `scratch`, and return its root. The repository itself is left alone."""
        # Keep the folder's name, since a matrix can take its name from its folder.
        tree = scratch.resolve() / "tree" / self.root.name
        # The copy gets an index of its own, since that decides which of its files are the project's.
        hashes = ["--object-format=sha256"] if len(commit) == 64 else []
        own_repository = _git(self.root, GIT_DIR=str(tree / ".git"))
        own_repository.output("init", "--quiet", "--template=", *hashes, str(tree))
        own_index = _git(self.root, GIT_INDEX_FILE=str(tree / ".git" / "index"), GIT_LFS_SKIP_SMUDGE="1")
        own_index.output("read-tree", commit)
        own_index.output("checkout-index", "--all", f"--prefix={tree.as_posix()}/")
        return tree


def repository_of(folder: Path) -> GitRepository:
    try:
        root = _git(folder).text("rev-parse", "--show-toplevel")
    except GitFailed as error:
        raise InputError(
            f"{folder.absolute()} is not in a git repository that can be read ({error.stderr})",
            "Commit the matrix and its lock to one, and name that matrix with -m.",
        ) from None
    return GitRepository(Path(root.rstrip("\n")).resolve())


def _git(folder: Path, **variables: str) -> Git:
    # A CI job's checkout may be a partial clone, which fetches an earlier commit's files when they are read.
    return Git(folder, user_settings=True, protocols=NETWORK_PROTOCOLS, variables=variables)
