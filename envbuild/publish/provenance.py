"""Say what an image was built from, as SLSA provenance. It names no login, no local path and no time."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from envbuild import __version__
from envbuild.base.git import Git, GitFailed, GitMissing
from envbuild.base.hashing import sha256_of
from envbuild.base.logins import strip_logins
from envbuild.build.history import built_by
from envbuild.plan.model import Environment
from envbuild.workspace import Workspace
from envbuild.workspace.images import image_in_store

PREDICATE_TYPE = "https://slsa.dev/provenance/v1"
_SCP_LIKE = re.compile(r"(?:[^/]*@)?([\w.-]{2,}):/?(?!/)([^:@]+)")
_REMOTE = re.compile(r"(https?|ssh|git)://(?:[^/]*@)?([\w.-]+(?::\d+)?/[\w./~%+-]+)")


def provenance(workspace: Workspace, environment: Environment, image_id: str) -> dict[str, Any] | None:
    """Return the predicate for a current image, or None if nothing shows that it was built here."""
    if not (version := built_by(workspace.store, image_id)):
        with workspace.using_store():
            stored = image_in_store(workspace, environment)
        if not stored or stored.id != image_id:
            return None
        version = __version__
    matrix, lock = workspace.location.path, workspace.lock_path
    dependencies: list[dict[str, Any]] = [{"name": lock.name, "digest": {"sha256": sha256_of(lock)}}]
    copied = [one for one in workspace.recipe(environment).contents.values() if isinstance(one, str)]
    if source := git_source(matrix, lock, *copied, is_shipped=workspace.location.shipped):
        dependencies.append(source)
    if (base := workspace.lock[environment.key].base) and base.digest:
        algorithm, _, value = base.digest.partition(":")
        dependencies.append({"name": base.pinned, "digest": {algorithm: value}})
    return {
        "buildDefinition": {
            "buildType": "urn:envbuild:build:v1",
            "externalParameters": {
                "matrix": matrix.name,
                "environment": environment.name,
                "platform": str(environment.platform),
            },
            "resolvedDependencies": dependencies,
        },
        "runDetails": {"builder": {"id": "urn:envbuild:builder", "version": {"envbuild": version}}},
    }


def git_source(matrix: Path, *inputs: Path | str, is_shipped: bool = False) -> dict[str, Any] | None:
    """Describe the commit that is checked out around the matrix, if there is one.

    It counts as dirty if it lacks one of the image's `inputs`, even a file that git ignores.
    """
    git = Git(matrix.parent, user_settings=True, variables={"GIT_OPTIONAL_LOCKS": "0"})
    try:
        root, folder, commit = git.text("rev-parse", "--show-toplevel", "--show-prefix", "HEAD").splitlines()
        git = replace(git, folder=Path(root))
        listed = git.text("ls-files", "--recurse-submodules", "-z").split("\0")
        tracked = {os.path.normpath(f"{root}/{name}") for name in listed}
        # An installed envbuild may lie in anyone's repository, such as in its .venv.
        if is_shipped and os.path.realpath(matrix) not in tracked:
            return None
        is_dirty = not tracked.issuperset(map(os.path.realpath, (matrix, *inputs))) or _has_changes(git)
    except (GitFailed, GitMissing, ValueError):
        return None
    source = {
        "name": "source",
        "digest": {"gitCommit": commit},
        "annotations": {"dirty": is_dirty, "matrix": folder + matrix.name},
    }
    with suppress(GitFailed):
        if address := public_address(git.text("config", "remote.origin.url").strip()):
            source["uri"] = f"git+{address}"
    return source


def _has_changes(git: Git) -> bool:
    # An unpacked archive brings settings of its own, and its filters are programs that `status` would start.
    own = git.text("config", "--local", "--includes", "--name-only", "--list").splitlines()
    unfiltered = replace(git, settings={key: "" for key in own if key.startswith("filter.")})
    if unfiltered.output("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"):
        return True
    entries = git.text("ls-files", "--stage", "-z").split("\0")
    submodules = (git.folder / one.partition("\t")[2] for one in entries if one.startswith("160000 "))
    return any(_has_changes(replace(git, folder=one)) for one in submodules if (one / ".git").exists())


def public_address(remote: str) -> str | None:
    """Return a git remote as a URL with no login, or None if it is a local path or of no known form."""
    if "://" not in remote and (found := _SCP_LIKE.fullmatch(remote)):
        remote = f"ssh://{found[1]}/{found[2]}"
    found = _REMOTE.fullmatch(strip_logins(remote).partition("?")[0])
    return f"{found[1]}://{found[2]}" if found else None
