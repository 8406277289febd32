"""Where envbuild's own data, cache and settings are."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the data inside the package; a checkout keeps it beside the package.
_DATA = PACKAGE if (PACKAGE / "matrices").is_dir() else PACKAGE.parent

OWN_MARK = ".envbuild"
MATRICES = _DATA / "matrices"
DOCKERFILES = _DATA / "dockerfiles"
SCRIPTS = DOCKERFILES / "scripts"


def default_matrix() -> Path:
    return MATRICES / (MATRICES / "DEFAULT").read_text(encoding="utf-8").strip()


def cache_folder() -> Path:
    chosen = os.environ.get("ENVBUILD_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("envbuild")


def own_folder(folder: Path) -> Path:
    """Make a folder of the cache. `clean` knows ours by the mark, whatever the user keeps beside them."""
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        (folder / OWN_MARK).touch()
    return folder


def config_file() -> Path:
    chosen = os.environ.get("ENVBUILD_CONFIG")
    return Path(chosen).expanduser() if chosen else platformdirs.user_config_path("envbuild") / "config.yaml"


def config_is_named() -> bool:
    return bool(os.environ.get("ENVBUILD_CONFIG"))
