"""Read from `file:` and HTTP addresses alike, so that a repository can be a local folder."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit
from urllib.request import url2pathname

from envbuild.net.http import Http, Login
from envbuild.net.retry import Unavailable


def path_of(address: str) -> Path | None:
    """Return the path of a `file:` address, or None for any other address."""
    return Path(url2pathname(urlsplit(address).path)) if address.startswith("file:") else None


def read(http: Http, address: str) -> bytes:
    if not (path := path_of(address)):
        return http.read(address).content
    with _open(path) as source:
        return source.read()


def download(
    http: Http,
    address: str,
    file: BinaryIO,
    report: Callable[[int], None],
    limit: int | None = None,
    login: Login | None = None,
) -> Mapping[str, str]:
    """Download or copy `address` into `file`. See `Http.download` for the arguments."""
    if not (path := path_of(address)):
        return http.download(address, file, report, limit, login)
    with _open(path) as source:
        file.truncate(file.seek(0))
        shutil.copyfileobj(source, file, 1 << 20)
    return {}


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise Unavailable(str(error.strerror), 404) from error
