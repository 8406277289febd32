"""Archive one git commit, with its submodules, as a tar that is identical on every machine."""

import datetime
import math
import posixpath
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from envbuild.base.git import NETWORK_PROTOCOLS, Git, GitFailed
from envbuild.base.progress import say
from envbuild.errors import HostError
from envbuild.net import retry
from envbuild.net.health import USELESS, Postponed, current_turn, origin_of
from envbuild.net.http import Http
from envbuild.net.retry import Unavailable
from envbuild.net.urls import has_credentials, redact, strip_credentials, with_login_of
from envbuild.store import tarstream
from envbuild.store.blobs import Store

_ROOT = "source"
_MAX_SUBMODULE_DEPTH = 8
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
_NOT_FOUND = re.compile("couldn't find remote ref|not our ref|has no commit")


def archive(
    store: Store, http: Http, url: str, ref: str, before: datetime.datetime | None = None
) -> tuple[str, str]:
    """Store the commit that `ref` names as a tar. Return the commit and the tar's SHA-256.

    An empty `ref` means the default branch. With `before`, a branch gives its last commit up to that time.
    """
    if not shutil.which("git"):
        raise HostError(
            f"{strip_credentials(url)} is a git repository, and there is no git here", "Install git."
        )
    with store.scratch() as scratch:
        repository = _Repository(scratch, http, url)
        commit = repository.fetch(ref)
        if before and repository.is_branch(ref):
            commit = repository.commit_as_of(ref, commit, before)
        members = repository.members(commit, _ROOT, 0)
        return commit, store.write(lambda file: file.writelines(_with_end_marker(members)))


def _header(name: str, mode: int, *, size: int = 0, target: str | None = None) -> bytes:
    """Return the header of a file, or of a link if it has a `target`.

    Locks hold the hashes of these archives. So tarfile writes their headers, and not tarstream, whose bytes
    differ for a name that is long or not ASCII.
    """
    info = tarfile.TarInfo(name)
    info.mode, info.size = mode, size
    if target is not None:
        info.type, info.linkname = tarfile.SYMTYPE, target
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8")


def _with_end_marker(members: Iterator[bytes]) -> Iterator[bytes]:
    yield from members
    yield tarstream.END


class _Repository:
    """A temporary bare repository that fetches from one URL."""

    def __init__(self, parent: Path, http: Http, url: str) -> None:
        self._folder = tempfile.mkdtemp(dir=parent)
        self._http = http
        self._url = url
        settings = {"core.protectNTFS": "false", "gc.auto": "0", "maintenance.auto": "false"}
        if has_credentials(url):
            settings[f"url.{url}.insteadOf"] = strip_credentials(url)
        if http.proxy:
            settings["http.proxy"] = http.proxy
        if http.ca_bundle:
            settings["http.sslCAInfo"] = http.ca_bundle
        turn = current_turn.get()
        self._may_leave = bool(turn and turn.minimum_speed)
        if self._may_leave:
            settings["http.lowSpeedLimit"] = str(USELESS)
            settings["http.lowSpeedTime"] = str(math.ceil(retry.WINDOW))
        self._command = Git(
            Path(self._folder),
            user_settings=True,
            protocols=["file"] if http.offline else NETWORK_PROTOCOLS,
            settings=settings,
            variables={"GIT_DIR": "."},
        )
        self._git("init", "--quiet", "--bare", "--template=")

    def fetch(self, ref: str) -> str:
        """Fetch a branch, tag or commit, and return its full commit hash."""
        try:
            self._git(*_FETCH, "--depth=1", "--", strip_credentials(self._url), ref or "HEAD")
            ref = "FETCH_HEAD"
        except Unavailable as error:
            # An abbreviated commit, or one that the server will not send alone, needs the full history.
            if not (re.fullmatch("[0-9a-f]{4,64}", ref) or "shallow" in str(error)):
                raise
            all_refs = ("+HEAD:refs/default", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            self._git(*_FETCH, "--", strip_credentials(self._url), *all_refs)
        try:
            return self._git("rev-parse", "--verify", f"{ref or 'default'}^{{commit}}").decode().strip()
        except Unavailable:
            raise Unavailable(f"it has no commit {ref}", 404) from None

    def is_branch(self, fetched: str) -> bool:
        """Return whether the ref that was just fetched is a branch."""
        fetch_head = Path(self._folder, "FETCH_HEAD").read_bytes()
        return not fetched or f"\tbranch '{fetched.removeprefix('refs/heads/')}' of ".encode() in fetch_head

    def commit_as_of(self, branch: str, tip: str, moment: datetime.datetime) -> str:
        """Return the branch's last first-parent commit up to `moment`."""
        last = ("rev-list", "-1", "--first-parent", f"--min-age={int(moment.timestamp())}", tip)
        if not self._git(*last) and Path(self._folder, "shallow").exists():
            self._git(*_FETCH, "--unshallow", "--", strip_credentials(self._url), branch or "HEAD")
        if commit := self._git(*last).decode().strip():
            return commit
        raise Unavailable(f"it has no commit as of {moment.date()}; name one after an @", 404)

    def members(self, commit: str, root: str, depth: int) -> Iterator[bytes]:
        """Yield the commit's files as tar entries under `root`.

        They are read from git's objects, because `git archive` obeys attributes and varies between versions.
        """
        listing = self._git("ls-tree", "-r", "-z", commit).decode(errors="surrogateescape").split("\0")[:-1]
        with self._command.start("cat-file", "--batch") as reader:
            to_git, from_git = cast(IO[bytes], reader.stdin), cast(IO[bytes], reader.stdout)
            for metadata, _, path in (entry.partition("\t") for entry in listing):
                mode, kind, name = metadata.split()
                if kind == "commit":
                    yield from self._submodule(commit, path, name, root, depth)
                    continue
                to_git.write(f"{name}\n".encode())
                to_git.flush()
                size = int(from_git.readline().split()[2])
                if mode != "120000":
                    yield _header(f"{root}/{path}", int(mode[-3:], 8) | 0o644, size=size)
                    yield from tarstream.body(path, size, from_git)
                elif _stays_inside(f"{root}/{path}", target := from_git.read(size).decode(errors="replace")):
                    yield _header(f"{root}/{path}", 0o777, target=target)
                from_git.read(1)

    def _submodule(
        self, commit: str, path: str, submodule_commit: str, root: str, depth: int
    ) -> Iterator[bytes]:
        try:
            listed = self._git("config", "-z", "--list", f"--blob={commit}:.gitmodules").decode().split("\0")
        except Unavailable:
            return
        settings = dict(entry.partition("\n")[::2] for entry in listed)
        key = next((key for key, value in settings.items() if key.endswith(".path") and value == path), "")
        if not (url := settings.get(key.removesuffix("path") + "url")):
            return
        if url.startswith(("./", "../")):
            server, folder = re.split(r"(?<![:/])(?=/)|(?<=://)(?=/)", self._url, maxsplit=1)
            url = server + posixpath.normpath(f"{folder}/{url}")
        is_local = not re.match(r"(https?|ssh|git)://|[\w.-]+@[\w.-]+:", url)
        if depth >= _MAX_SUBMODULE_DEPTH or (is_local and not self._url.startswith("file:")):
            raise Unavailable(f"its submodule {path} is nested too deep, or names a local folder")
        url = with_login_of(self._url, url.replace("git://github.com/", "https://github.com/"))
        submodule = _Repository(Path(self._folder), self._http, url)
        try:
            submodule.fetch(submodule_commit)
        except Unavailable as error:
            raise Unavailable(f"its submodule {path}: {error}") from None
        yield from submodule.members(submodule_commit, f"{root}/{path}", depth + 1)

    def _git(self, *arguments: str) -> bytes:
        try:
            return self._command.output(*arguments)
        except GitFailed as error:
            lines = redact(error.stderr).splitlines() or ["git failed"]
            if self._may_leave and any("Operation too slow" in line for line in lines):
                say(f"{origin_of(self._url)}: it is sending next to nothing; trying another address")
                raise Postponed(0) from None
            reason = next((line for line in lines if line.startswith("fatal: ")), lines[-1])
            status = 404 if _NOT_FOUND.search(reason) else None
            raise Unavailable(reason.removeprefix("fatal: "), status) from None


def _stays_inside(link: str, target: str) -> bool:
    """Return whether a link points inside the repository.

    Any other link, such as one to its author's data, would be broken.
    """
    return posixpath.normpath(posixpath.join(posixpath.dirname(link), target)).startswith(f"{_ROOT}/")
