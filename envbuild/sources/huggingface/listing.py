"""Ask the Hub for a repository's commit and for the files that it has there."""

import re
from dataclasses import dataclass
from urllib.parse import quote, urljoin

from huggingface_hub import RepoFile, is_offline_mode

from envbuild.errors import InputError
from envbuild.net.health import origin_of
from envbuild.net.http import DownloadFailed, Http, first_of
from envbuild.net.retry import Unavailable
from envbuild.sources.huggingface import DATASETS, HUGGING_FACE
from envbuild.sources.protocol import Connections

_REFUSALS = (401, 403, 404)


@dataclass(frozen=True)
class Listing:
    """One commit of a repository."""

    commit: str
    license: str | None
    files: list[RepoFile]


def list_repository(repository: str, revision: str | None, connections: Connections) -> Listing:
    """Return a revision from the first endpoint that has it. Raise InputError if they all refuse it."""
    http, what = connections.http, f"{repository}{f' at {revision}' if revision else ''}"

    def attempt(endpoint: str) -> Listing:
        if is_offline_mode():
            raise Unavailable("not asked, because HF_HUB_OFFLINE is set")
        try:
            return _list(http, endpoint, repository, revision)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Unavailable("its answer is not that of a Hugging Face Hub") from error

    try:
        return first_of(HUGGING_FACE.endpoints(connections.mirrors), attempt, what)
    except DownloadFailed as failed:
        if not all(error.status in _REFUSALS for error in failed.failures.values()):
            raise
        way_out = (
            "Check the name and the revision; a data set's name starts with datasets/. If it is private or "
            "gated, set HF_TOKEN or run `hf auth login`."
        )
        raise InputError(failed.cause, way_out) from failed


def _list(http: Http, endpoint: str, repository: str, revision: str | None) -> Listing:
    login = HUGGING_FACE.login(endpoint)
    api = f"{endpoint}/api/{repository if repository.startswith(DATASETS) else f'models/{repository}'}"
    url = f"{api}/revision/{quote(revision, safe='')}" if revision else api
    about = http.read(url, login=login).json()
    if not re.fullmatch("[0-9a-f]{40}", commit := about["sha"]):
        raise ValueError("there is no commit")
    tags = about.get("tags") or ()
    licence = next((tag.removeprefix("license:") for tag in tags if tag.startswith("license:")), None)
    files: list[RepoFile] = []
    url, read = f"{api}/tree/{commit}?recursive=true", set[str]()
    while url not in read:
        read.add(url)
        page = http.read(url, login=login if origin_of(url) == origin_of(endpoint) else None)
        files += [RepoFile(**entry) for entry in page.json() if entry["type"] == "file"]  # type: ignore[no-untyped-call]
        url = urljoin(url, page.links.get("next", {}).get("url", ""))
    return Listing(commit, licence, files)
