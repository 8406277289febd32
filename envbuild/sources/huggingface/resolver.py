"""Lock the files of a Hugging Face repository by its commit and by each file's SHA-256."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from huggingface_hub import RepoFile
from huggingface_hub.utils import filter_repo_objects  # type: ignore[attr-defined]

from envbuild.base.progress import human_size, say
from envbuild.base.threads import ThreadPool
from envbuild.errors import HostError, InputError, suggest
from envbuild.sources.huggingface import DATASETS, HUGGING_FACE
from envbuild.sources.huggingface.listing import list_repository
from envbuild.sources.model import DataRequest
from envbuild.sources.protocol import Connections
from envbuild.store.artifact import Artifact, is_relative_path
from envbuild.store.tree import read_chunks

MAX_FILES = 10_000
_PARALLEL_DOWNLOADS = 8
_WEIGHTS = {".safetensors", ".bin", ".h5", ".msgpack", ".ot", ".onnx", ".gguf", ".pt", ".pth", ".tflite"}


def resolve(
    request: DataRequest, name: str, earlier: Sequence[Artifact], connections: Connections
) -> tuple[Artifact, ...]:
    """Return the files that the request selects, at the commit of the `earlier` ones if there are any.

    The Hub lists the SHA-256 of large files, which are not downloaded. The others have to be.
    """
    listing = list_repository(request.spec, earlier[0].version if earlier else request.revision, connections)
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
    for path in sorted(path for path in wanted if not is_relative_path(path)):
        raise InputError(f"{request.spec} has the unusable path {path!r}", "Leave it out with 'exclude'.")
    return [entry for entry in entries if entry.path in wanted]


def _verify(path: Path, entry: RepoFile, repository: str) -> None:
    """Raise HostError unless a download has the listed size and, if git itself holds it, git's hash."""
    as_git = hashlib.sha1(b"blob %d\0" % entry.size, usedforsecurity=False)
    with path.open("rb") as file:
        for chunk in read_chunks(file):
            as_git.update(chunk)
    is_hashed = not entry.lfs and entry.blob_id.strip("0")
    if path.stat().st_size != entry.size or (is_hashed and as_git.hexdigest() != entry.blob_id):
        cause = f"the server sent a {entry.path} that is not the one which it lists for {repository}"
        raise HostError(cause, "Try again, or use another mirror.")


def _report(name: str, request: DataRequest, commit: str, chosen: Sequence[RepoFile]) -> None:
    size = human_size(sum(entry.size for entry in chosen))
    say(f"{name}: {request.spec} at {commit[:12]}, {len(chosen)} file{'s' * (len(chosen) > 1)} ({size})")
    formats = sorted(_WEIGHTS.intersection(PurePosixPath(entry.path).suffix for entry in chosen if entry.lfs))
    if len(formats) > 1 and not (request.include or request.exclude or request.spec.startswith(DATASETS)):
        say(f"    It has weights as {', '.join(formats)}. Choose with 'include' or 'exclude' to get less.")
