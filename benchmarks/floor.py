"""The floor: only downloading and unpacking an environment's files, on all cores, with no engine."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from envbuild.lock.model import Locked
from envbuild.net.settings import load_settings
from envbuild.sources.connections import open_connections
from envbuild.store.artifact import Artifact
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher


def download_and_unpack(locked: Locked, micromamba: Path, folder: Path) -> None:
    with open_connections(load_settings(), Store(folder)) as connections:
        _unpack_all(locked, connections.fetcher, micromamba, folder)


def _unpack_all(locked: Locked, fetcher: Fetcher, micromamba: Path, folder: Path) -> None:
    files = [
        file for name in ("debian", "conda", "pypi") for file in locked.section(name).installed().values()
    ]
    files.sort(key=lambda file: -(file.size or 0))
    fetcher.start(files)

    def unpack(file: Artifact) -> None:
        archive, into = folder / file.filename, folder / f"unpacked-{file.sha256}"
        archive.hardlink_to(fetcher.path(file))
        into.mkdir()
        command: list[str | Path]
        if file.kind == "deb":
            command = ["dpkg-deb", "--extract", archive, into]
        elif file.kind == "conda":
            command = [micromamba, "package", "extract", archive, into]
        else:
            module = "zipfile" if file.filename.endswith((".whl", ".zip")) else "tarfile"
            command = [sys.executable, "-m", module, "-e", archive, into]
        subprocess.run(command, check=True, capture_output=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(unpack, files))
