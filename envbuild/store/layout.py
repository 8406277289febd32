"""What each folder of the store holds, and what it would cost to lose it.

`clean` and the size limit both go by this table. A folder that it lacks, such as another
release's, counts as a record, and is freed only by `clean --all`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from envbuild.base.paths import MARKER_FILE, make_cache_folder

FILES = "sha256"
"""Downloads and other files, by their hashes."""
ADDED = "added"
"""An empty file for each of FILES that the user added by hand."""
DERIVED = "derived"
"""A pointer to each of FILES that envbuild made from others."""
PARTIAL = "partial"
"""Unfinished downloads, by their hashes, and temporary folders."""
SEEN = "seen"
"""Which file an address has given, where the lock does not say so."""
PULLED = "pulled"
"""Images that were pulled with no engine to take them, and the layers of pulls that are not finished."""
TREES = "trees"
"""The results of build steps."""
DATA_FOLDERS = "data"
"""Models and data sets, laid out under their files' names."""
FILE_HASHES = "file-hashes"
"""The hashes of the user's own files."""
LOGS = "logs"
"""The output of build steps and checks."""
INDEXES = "indexes"
"""Copies of repositories' indexes."""
TOOLS = "tools"
"""Programs that are installed to run on the host."""
PROGRAMS = "programs"
"""Checks' programs that are taken from bundles and from published images' descriptions."""
PUBLISHED = "published"
"""What each published image's name stood for when it was last used, with its lock and its description."""
RECOGNISED = "recognised"
"""Whether an image that was made elsewhere is that of a recipe."""
KNOWN_BLOBS = "known-blobs"
"""Which blob holds each layer that was pushed or pulled, and uploads that are not finished."""
CHECKED = "checked"
"""The results of checks, by image."""
CHOSEN = "chosen"
"""The image that the user has chosen for a name."""
PROJECTS = "projects"
"""The recent images of each matrix."""
EDITABLE = "editable"
"""How each image's editable projects were built."""
HOOKS = "hooks"
"""Files that `run` mounts. A line that `run --print` printed names them, and may be in a script."""
ENGINE = "engine"
"""The embedded engine, with its images."""
LOCKS = "locks"
"""File locks and leases. They are never freed, since another envbuild may be about to hold one."""


class Worth(IntEnum):
    """How much the user must ask for before something is deleted."""

    REMADE = 0
    """It is made again when it is needed. `clean` frees it."""
    DOWNLOADED = 1
    """Its source may be gone. `clean --downloads` frees it."""
    KEPT = 2
    """It is a result, or it came from the user. `clean --all` frees it."""


@dataclass(frozen=True)
class Kind:
    """Things that are reported and freed together."""

    title: str
    worth: Worth
    folders: tuple[str, ...] = ()


STEP_RESULTS = Kind("results of build steps", Worth.REMADE, (TREES, FILE_HASHES, DERIVED))
WORKING_FILES = Kind(
    "logs, indexes and unpacked tools",
    Worth.REMADE,
    (LOGS, INDEXES, TOOLS, PROGRAMS, RECOGNISED, KNOWN_BLOBS),
)
DOWNLOADS = Kind("downloads", Worth.DOWNLOADED, (FILES, PARTIAL, SEEN, DATA_FOLDERS, PUBLISHED))
PULLED_IMAGES = Kind("pulled images", Worth.DOWNLOADED, (PULLED,))
ADDED_FILES = Kind("files added with `fetch --add`", Worth.KEPT, (ADDED,))
RECORDS = Kind("check results and other records", Worth.KEPT, (CHECKED, CHOSEN, PROJECTS, EDITABLE, HOOKS))
EMBEDDED_ENGINE = Kind("the embedded engine", Worth.KEPT, (ENGINE,))
KINDS = (STEP_RESULTS, WORKING_FILES, DOWNLOADS, PULLED_IMAGES, ADDED_FILES, RECORDS, EMBEDDED_ENGINE)


def own_folders(root: Path) -> Iterator[tuple[Kind, Path]]:
    """Yield the folders that envbuild made in the store. ENVBUILD_CACHE may hold the user's own as well."""
    for marker in sorted(root.glob(f"*/{MARKER_FILE}")):
        if (name := marker.parent.name) != LOCKS:
            yield next((kind for kind in KINDS if name in kind.folders), RECORDS), marker.parent


def entries(folder: Path) -> list[Path]:
    """Return what a folder of the store holds, without its marker and the temporary folders in it."""
    return sorted(path for path in folder.glob("*") if not path.name.startswith(MARKER_FILE))


def log_path(root: Path, image: str, step: str) -> Path:
    """Return the path of the log for one step of an image, and create its folder."""
    folder = make_cache_folder(root / LOGS) / re.sub(r"[^\w.-]", "_", image)
    folder.mkdir(parents=True, exist_ok=True)
    return folder / (re.sub(r"[^\w.-]", "_", step) + ".log")
