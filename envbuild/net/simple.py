"""Project pages of a Python package index."""

from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from envbuild.net.http import Http, Unavailable

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage


def project_files(http: Http, index: str, project: str) -> "list[DistributionPackage]":
    import pypi_simple

    name = canonicalize_name(project)
    response = http.read(f"{index}/{name}/", pypi_simple.ACCEPT_JSON_PREFERRED)
    try:
        return pypi_simple.ProjectPage.from_response(response, name).packages
    except (ValueError, pypi_simple.UnsupportedRepoVersionError) as error:
        raise Unavailable("its answer is not a package index's") from error
