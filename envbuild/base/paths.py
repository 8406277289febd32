"""The locations of envbuild's packaged data, cache, state and settings file."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the data inside the package; a checkout keeps it beside the package.
_SHIPPED = PACKAGE if (PACKAGE / "matrices").is_dir() else PACKAGE.parent

WORK = "/work"
"""Where `run` mounts the current folder in a container."""
DATA = "/opt/data"
"""Where a container has the models and data sets of `data`, each in a folder of its name."""
MARKER_FILE = ".envbuild"
MATRICES = _SHIPPED / "matrices"
DOCKERFILES = _SHIPPED / "dockerfiles"
SCRIPTS = DOCKERFILES / "scripts"


def is_shipped(file: str | Path) -> bool:
    """Return whether a file is part of envbuild, by whatever path it is named.

    A link to a shipped file does not count: the paths in it would start from the link's folder.
    """
    folder = _real_path(os.path.join(os.getcwd(), os.path.dirname(file)))
    return any(folder.is_relative_to(one) for one in (PACKAGE, MATRICES, DOCKERFILES))


@cache
def _real_path(folder: str) -> Path:
    return Path(os.path.realpath(folder))


def default_matrix() -> Path:
    return MATRICES / (MATRICES / "DEFAULT").read_text(encoding="utf-8").strip()


def cache_folder() -> Path:
    chosen = os.environ.get("ENVBUILD_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("envbuild")


def make_cache_folder(folder: Path) -> Path:
    """Create a folder in the cache if it is missing, and return it.

    A new folder gets a marker file, by which `envbuild clean` tells it from any folders of the user's.
    """
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        (folder / MARKER_FILE).touch()
    return folder


def state_folder() -> Path:
    """Return the folder of what envbuild remembers for the user. Unlike the cache, it is not disposable."""
    chosen = os.environ.get("ENVBUILD_STATE")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_state_path("envbuild")


def config_file() -> Path:
    chosen = os.environ.get("ENVBUILD_CONFIG")
    return Path(chosen).expanduser() if chosen else platformdirs.user_config_path("envbuild") / "config.yaml"


def config_is_named() -> bool:
    """Return whether ENVBUILD_CONFIG sets the path of the settings file."""
    return bool(os.environ.get("ENVBUILD_CONFIG"))
