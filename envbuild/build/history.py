"""Which images each matrix has had under a tag. Two matrices with one name share their tags."""

import json
import os
from contextlib import suppress
from pathlib import Path

from envbuild import atomic
from envbuild.hashing import digest
from envbuild.image.config import Image
from envbuild.workspace import Workspace

PROJECTS = "projects"
# The one before the newest stays, so that undoing an edit sends nothing to the engine.
_KEPT = 2


def read(workspace: Workspace, tag: str) -> dict[str, list[str]]:
    """By the path of each matrix, the engine's IDs of its images, the newest first."""
    with suppress(OSError, ValueError):
        return dict(json.loads((workspace.store.root / PROJECTS / digest(tag)).read_bytes()))
    return {}


def matrix_of(workspace: Workspace) -> str:
    return os.path.realpath(workspace.location.path)


def note(workspace: Workspace, tag: str, image: Image) -> None:
    """Record the image as this matrix's, and remove those of its older ones that nothing names."""
    matrix = matrix_of(workspace)
    if read(workspace, tag).get(matrix, [])[:1] == [image.engine_id]:
        return
    with workspace.store.exclusive(digest(PROJECTS, tag)):
        known = {path: images for path, images in read(workspace, tag).items() if Path(path).exists()}
        own = list(dict.fromkeys([image.engine_id, *known.get(matrix, [])]))
        known[matrix] = own[:_KEPT]
        atomic.write_text(workspace.store.folder(PROJECTS) / digest(tag), json.dumps(known))
    for old in set(own).difference(*known.values()):
        if (details := workspace.engine.image(old)) and not details.get("RepoTags"):
            workspace.engine.untag(old)
