"""Read the pages of a Python package index that has the simple API."""

import datetime
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import pypi_simple
from packaging.utils import canonicalize_name
from pydantic import TypeAdapter
from pypi_simple import DistributionPackage, Link
from requests import Response

from envbuild.net import transport
from envbuild.net.http import Http
from envbuild.net.retry import Unavailable
from envbuild.net.urls import with_login_of

_NOT_AN_INDEX = "its answer is not a package index's"
_TIME = TypeAdapter(datetime.datetime)


def project_files(http: Http, index: str, project: str, wanted: str = "") -> list[DistributionPackage]:
    """Return the files that an index lists for a project.

    If `wanted` is a file name, other files may be left out, because parsing all of a large project's files
    takes half a second.
    """
    name = canonicalize_name(project)
    if folder := transport.path_of(index):
        if not folder.exists():
            raise Unavailable("there is no such folder")
        return [file for file in flat_files(http, (folder / name).as_uri()) if is_of(file, name)]
    response = http.read(f"{index}/{name}/", pypi_simple.ACCEPT_JSON_PREFERRED)
    kind = response.headers.get("Content-Type", "text/html")
    try:
        if "+json" in kind:
            page = response.json()
            page["files"] = [file for file in page["files"] if wanted in ("", file["filename"])]
            files = pypi_simple.ProjectPage.from_json_data(page, response.url).packages
        elif "html" in kind:
            links = pypi_simple.RepositoryPage.from_html(response.content, response.url).links
            files = [_file_of(link, name) for link in links]
            _refuse_login_page(f"{index}/{name}", response, files)
        else:
            raise Unavailable(_NOT_AN_INDEX)
    except (ValueError, LookupError, TypeError, pypi_simple.UnsupportedRepoVersionError) as error:
        raise Unavailable(_NOT_AN_INDEX) from error
    return _completed(index, files)


def project_names(http: Http, index: str) -> list[str]:
    """Return the projects on an index's front page. Many an index has no such page."""
    with suppress(Unavailable, ValueError, pypi_simple.UnsupportedRepoVersionError):
        page = pypi_simple.IndexPage.from_response(http.read(f"{index}/", pypi_simple.ACCEPT_JSON_PREFERRED))
        return [canonicalize_name(name.strip().strip("/")) for name in page.projects]
    return []


def flat_files(http: Http, address: str) -> list[DistributionPackage]:
    """Return every package file that one page links to, or that one folder holds."""
    response = None
    if not (path := transport.path_of(address)):
        response = http.read(address, "text/html")
        links = pypi_simple.RepositoryPage.from_html(response.content, response.url).links
    elif path.is_file():
        links = pypi_simple.RepositoryPage.from_html(path.read_bytes(), address).links
    elif path.is_dir():
        links = [Link(file.name, file.as_uri(), {}) for file in sorted(path.iterdir())]
    else:
        raise Unavailable("there is no such folder", 404)
    for link in links:
        # On such pages a link's text can be anything.
        link.text = unquote(urlsplit(link.url).path).rpartition("/")[2]
    files = [_file_of(link) for link in links]
    if response:
        _refuse_login_page(address, response, files)
    return _completed(address, files)


def _file_of(link: Link, project: str | None = None) -> DistributionPackage:
    """Return the file behind a link, with the upload time that some indexes add, such as PyTorch's."""
    file = DistributionPackage.from_link(link, project)
    if written := link.get_str_attrib("data-upload-time"):
        with suppress(ValueError):
            file.upload_time = _TIME.validate_python(written.strip())
    return file


def _refuse_login_page(address: str, response: Response, files: list[DistributionPackage]) -> None:
    """Raise Unavailable for an empty page that has a form, or is another page than was asked for.

    A server may turn a stranger away in this way, with status 200.
    """
    asked, got = (urlsplit(url).path.rstrip("/").rpartition("/")[2] for url in (address, response.url))
    is_elsewhere = canonicalize_name(unquote(asked)) != canonicalize_name(unquote(got))
    if not any(file.package_type for file in files) and (
        is_elsewhere or b"<form" in response.content.lower()
    ):
        raise Unavailable(f"{_NOT_AN_INDEX}, and may be a page for logging in")


def is_of(file: DistributionPackage, project: str) -> bool:
    return canonicalize_name(file.project or "") == project


def _completed(root: str, files: list[DistributionPackage]) -> list[DistributionPackage]:
    """Return the files with the index's credentials in their URLs, and with a zone in each time."""
    # A page on the web must not make us read this machine's files.
    files = [file for file in files if transport.path_of(root) or not transport.path_of(file.url)]
    for file in files:
        file.url = with_login_of(root, file.url)
        if file.upload_time and not file.upload_time.tzinfo:
            file.upload_time = file.upload_time.replace(tzinfo=datetime.timezone.utc)
    return files
