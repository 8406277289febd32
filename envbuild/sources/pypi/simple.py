"""Read the pages of a Python package index that has the simple API."""

from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from envbuild.net import transport
from envbuild.net.http import Http, Unavailable
from envbuild.net.urls import with_login_of

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage


def project_files(http: Http, index: str, project: str, wanted: str = "") -> "list[DistributionPackage]":
    """Return the files that an index lists for a project.

    If `wanted` is a file name, other files may be left out, because parsing all of a large project's files
    takes half a second.
    """
    import pypi_simple

    name = canonicalize_name(project)
    if folder := transport.path_of(index):
        return [file for file in flat_files(http, (folder / name).as_uri()) if is_of(file, name)]
    response = http.read(f"{index}/{name}/", pypi_simple.ACCEPT_JSON_PREFERRED)
    try:
        if wanted and "+json" in response.headers.get("Content-Type", ""):
            page = response.json()
            page["files"] = [file for file in page["files"] if file["filename"] == wanted]
            return _with_logins(index, pypi_simple.ProjectPage.from_json_data(page, response.url).packages)
        return _with_logins(index, pypi_simple.ProjectPage.from_response(response, name).packages)
    except (ValueError, LookupError, TypeError, pypi_simple.UnsupportedRepoVersionError) as error:
        raise Unavailable("its answer is not a package index's") from error


def flat_files(http: Http, address: str) -> "list[DistributionPackage]":
    """Return every package file that one page links to, or that one folder holds."""
    import pypi_simple

    if not (path := transport.path_of(address)):
        response = http.read(address, "text/html")
        links = pypi_simple.RepositoryPage.from_html(response.content, response.url).links
    elif path.is_file():
        links = pypi_simple.RepositoryPage.from_html(path.read_bytes(), address).links
    elif path.is_dir():
        links = [pypi_simple.Link(file.name, file.as_uri(), {}) for file in sorted(path.iterdir())]
    else:
        raise Unavailable("there is no such folder", 404)
    for link in links:
        # On such pages a link's text can be anything.
        link.text = unquote(urlsplit(link.url).path).rpartition("/")[2]
    return _with_logins(address, [pypi_simple.DistributionPackage.from_link(link) for link in links])


def is_of(file: "DistributionPackage", project: str) -> bool:
    return canonicalize_name(file.project or "") == project


def _with_logins(root: str, files: "list[DistributionPackage]") -> "list[DistributionPackage]":
    """Return the files with the index's credentials added to their URLs, where those apply."""
    # A page on the web must not make us read this machine's files.
    files = [file for file in files if transport.path_of(root) or not transport.path_of(file.url)]
    for file in files:
        file.url = with_login_of(root, file.url)
    return files
