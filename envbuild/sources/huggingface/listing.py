"""Ask the Hub for a repository's commit and for the files that it has there."""

import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx2
from huggingface_hub import HfApi, RepoFile, errors, is_offline_mode, set_client_factory
from requests.utils import get_environ_proxies, get_netrc_auth, select_proxy

from envbuild.errors import InputError
from envbuild.net.http import DownloadFailed, Http, Unavailable, default_ca_bundle, first_of
from envbuild.sources.huggingface import DATASETS, HUGGING_FACE
from envbuild.sources.protocol import Connections

_TIMEOUT_SECONDS = 60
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
        if http.offline or is_offline_mode():
            raise Unavailable("not asked, because of " + ("--offline" if http.offline else "HF_HUB_OFFLINE"))
        login = HUGGING_FACE.login(endpoint)
        token = login and login.authorization
        set_client_factory(_client_factory(http, endpoint, None if token else get_netrc_auth(endpoint)))
        api = HfApi(endpoint, token=None if token else False, library_name="envbuild")
        try:
            return _list(api, repository, revision)
        except errors.HfHubHTTPError as error:
            status = error.response.status_code
            raise Unavailable(f"HTTP {status}, {error.server_message or 'with no reason'}", status) from error
        except httpx2.HTTPError as error:
            raise Unavailable(str(error) or type(error).__name__) from error
        except (ValueError, LookupError, TypeError) as error:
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


def _list(api: HfApi, repository: str, revision: str | None) -> Listing:
    kind, name = "dataset" if repository.startswith(DATASETS) else "model", repository.removeprefix(DATASETS)
    about = api.repo_info(name, revision=revision, repo_type=kind, timeout=_TIMEOUT_SECONDS)
    if not about.sha or not re.fullmatch("[0-9a-f]{40}", about.sha):
        raise ValueError("there is no commit")
    tags = getattr(about, "tags", None) or ()
    licence = next((tag.removeprefix("license:") for tag in tags if tag.startswith("license:")), None)
    entries = api.list_repo_tree(name, recursive=True, revision=about.sha, repo_type=kind)
    return Listing(about.sha, licence, [entry for entry in entries if isinstance(entry, RepoFile)])


def _client_factory(http: Http, endpoint: str, auth: tuple[str, str] | None) -> Callable[[], httpx2.Client]:
    """Return what gives huggingface_hub the proxy and the certificates that envbuild's own client has."""
    bundle = http.ca_bundle or default_ca_bundle()
    cafile, capath = (None, bundle) if Path(bundle).is_dir() else (bundle, None)
    proxy = http.proxy_for(endpoint) or select_proxy(endpoint, get_environ_proxies(endpoint))
    if proxy and proxy.startswith("socks"):
        raise Unavailable("envbuild cannot use a SOCKS proxy; give it an HTTP one")
    return partial(
        httpx2.Client,
        verify=ssl.create_default_context(cafile=cafile, capath=capath),
        proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}",
        trust_env=False,
        auth=auth,
        follow_redirects=True,
        timeout=_TIMEOUT_SECONDS,
    )
