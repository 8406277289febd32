"""Lock the files of a Hugging Face repository by its commit and by each file's SHA-256."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urljoin

from huggingface_hub import RepoFile
from huggingface_hub.utils import filter_repo_objects  # type: ignore[attr-defined]

from envbuild.base.diagnostics import notice
from envbuild.base.hashing import hash_of
from envbuild.base.progress import human_size, say
from envbuild.base.threads import ThreadPool
from envbuild.errors import HostError, InputError, suggest
from envbuild.net.health import origin_of
from envbuild.net.http import DownloadFailed, Http, first_of
from envbuild.net.retry import Unavailable
from envbuild.sources.huggingface import DATASETS, HUGGING_FACE, refuse_if_offline
from envbuild.sources.model import DataRequest
from envbuild.sources.protocol import Connections
from envbuild.store.artifact import Artifact, is_relative_path

MAX_FILES = 10_000
_PARALLEL_DOWNLOADS = 8
_WEIGHTS = {".safetensors", ".bin", ".h5", ".msgpack", ".ot", ".onnx", ".gguf", ".pt", ".pth", ".tflite"}
_REFUSALS = (401, 403, 404)


def resolve(
    request: DataRequest, name: str, earlier: Sequence[Artifact], connections: Connections
) -> tuple[Artifact, ...]:
    """Return the files that the request selects, at the commit of the `earlier` ones if there are any.

    The Hub lists the SHA-256 of large files, which are not downloaded. The others have to be.
    """
    listing = _list_repository(request.spec, earlier[0].version if earlier else request.revision, connections)
    chosen = _select(listing.files, request)
    known = {file.path: file.sha256 for file in earlier}

    def lock(entry: RepoFile) -> Artifact:
        file = Artifact(
            kind=HUGGING_FACE.file_kind,
            name=name,
            version=listing.commit,
            repository=HUGGING_FACE.name,
            path=f"{request.spec}/resolve/{listing.commit}/{entry.path}",
            sha256="0" * 64,
            size=entry.size,
            license=listing.license,
        )
        # A hash that the user may not see is listed as asterisks.
        listed = entry.lfs.sha256 if entry.lfs and re.fullmatch("[0-9a-f]{64}", entry.lfs.sha256) else None
        if not (sha256 := listed or known.get(file.path)):
            sha256 = connections.fetcher.pin_file(file, lambda path: _verify(path, entry, request.spec))
        return file.model_copy(update={"sha256": sha256})

    pool = ThreadPool(_PARALLEL_DOWNLOADS)
    try:
        files = tuple(pool.map(lock, chosen))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    _report(name, request, listing.commit, chosen)
    return files


def _select(entries: Sequence[RepoFile], request: DataRequest) -> list[RepoFile]:
    paths = [entry.path for entry in entries]
    for pattern in request.include:
        if not any(filter_repo_objects(paths, allow_patterns=pattern)):
            raise InputError(f"no file of {request.spec} matches '{pattern}'", suggest(pattern, paths))
    wanted = set(
        filter_repo_objects(
            paths, allow_patterns=list(request.include) or None, ignore_patterns=list(request.exclude)
        )
    )
    if not wanted:
        raise InputError(f"no file of {request.spec} is left to take", "Check 'include' and 'exclude'.")
    if len(wanted) > MAX_FILES:
        cause = f"{request.spec} has {len(wanted):,} files, which is over the limit of {MAX_FILES:,}"
        raise InputError(cause, "Choose some with 'include' or 'exclude'.")
    for path in sorted(wanted):
        if not is_relative_path(path):
            raise InputError(f"{request.spec} has the unusable path {path!r}", "Leave it out with 'exclude'.")
    return [entry for entry in entries if entry.path in wanted]


def _verify(path: Path, entry: RepoFile, repository: str) -> None:
    """Raise HostError unless a download has the listed size and, if git itself holds it, git's hash."""
    as_git = hash_of(path, "sha1", b"blob %d\0" % entry.size)
    is_hashed = not entry.lfs and entry.blob_id.strip("0")
    if path.stat().st_size != entry.size or (is_hashed and as_git != entry.blob_id):
        cause = f"the server sent a {entry.path} that is not the one which it lists for {repository}"
        raise HostError(cause, "Try again, or use another mirror.")


def _report(name: str, request: DataRequest, commit: str, chosen: Sequence[RepoFile]) -> None:
    size = human_size(sum(entry.size for entry in chosen))
    count = "1 file" if len(chosen) == 1 else f"{len(chosen)} files"
    say(f"{name}: {request.spec} at {commit[:12]}, {count} ({size})")
    formats = sorted(_WEIGHTS.intersection(PurePosixPath(entry.path).suffix for entry in chosen if entry.lfs))
    if len(formats) > 1 and not (request.include or request.exclude or request.spec.startswith(DATASETS)):
        advice = "Choose with 'include' or 'exclude' to get less."
        notice("several-weight-formats", f"{request.spec} has weights as {', '.join(formats)}. {advice}")


@dataclass(frozen=True)
class _Listing:
    """One commit of a repository."""

    commit: str
    license: str | None
    files: list[RepoFile]


def _list_repository(repository: str, revision: str | None, connections: Connections) -> _Listing:
    """Return a revision from the first endpoint that has it. Raise InputError if they all refuse it."""
    what = f"{repository} at {revision}" if revision else repository

    def attempt(endpoint: str) -> _Listing:
        refuse_if_offline()
        try:
            return _list(connections.http, endpoint, repository, revision)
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


def _list(http: Http, endpoint: str, repository: str, revision: str | None) -> _Listing:
    login = HUGGING_FACE.login(endpoint)
    path = repository if repository.startswith(DATASETS) else f"models/{repository}"
    api = f"{endpoint}/api/{path}"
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
    return _Listing(commit, licence, files)
