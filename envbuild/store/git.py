"""One commit of a git repository, with its submodules, as a tar that is the same on every machine."""

import datetime
import os
import posixpath
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from envbuild.errors import HostError
from envbuild.net.http import Http, Unavailable
from envbuild.net.urls import has_credentials, strip_credentials, with_login_of
from envbuild.store import tarstream
from envbuild.store.blobs import Store

_ROOT = "source"
_MAX_SUBMODULE_DEPTH = 8
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
_ABSENT = re.compile("couldn't find remote ref|not our ref|has no commit")


def archive(
    store: Store, http: Http, url: str, ref: str, before: datetime.datetime | None = None
) -> tuple[str, str]:
    """Put what `ref` (empty for the default branch) names into the store. Returns its commit and hash."""
    if not shutil.which("git"):
        raise HostError(
            f"{strip_credentials(url)} is a git repository, and there is no git here", "Install git."
        )
    with tempfile.TemporaryDirectory(dir=store.folder("partial"), ignore_cleanup_errors=True) as scratch:
        repository = _Repository(scratch, http, url)
        commit = repository.fetch(ref)
        if before and repository.is_branch(ref):
            commit = repository.as_it_was(ref, commit, before)
        members = repository.members(commit, _ROOT, 0)
        return commit, store.write(lambda file: file.writelines(_closed(members)))


def _closed(members: Iterator[bytes]) -> Iterator[bytes]:
    yield from members
    yield tarstream.END


class _Repository:
    def __init__(self, parent: str, http: Http, url: str) -> None:
        self._folder = tempfile.mkdtemp(dir=parent)
        self._http = http
        self._url = url
        settings = {"core.protectNTFS": "false", "gc.auto": "0", "maintenance.auto": "false"}
        if has_credentials(url):
            # In the environment, not the command line, where other users could read a password.
            settings[f"url.{url}.insteadOf"] = strip_credentials(url)
        if http.proxy:
            settings["http.proxy"] = http.proxy
        if http.ca_bundle:
            settings["http.sslCAInfo"] = http.ca_bundle
        # A git hook that runs envbuild would point git at the user's own repository.
        own = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
        self._variables = {name: value for name, value in os.environ.items() if name not in own}
        start = int(self._variables.get("GIT_CONFIG_COUNT", 0))
        for number, (key, value) in enumerate(settings.items(), start):
            self._variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        self._variables |= {
            "GIT_CONFIG_COUNT": str(start + len(settings)),
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ALLOW_PROTOCOL": "file" if http.offline else "file:git:http:https:ssh",
            "LC_ALL": "C",
        }
        self._git("init", "--quiet", "--bare", "--template=")

    def fetch(self, ref: str) -> str:
        try:
            self._git(*_FETCH, "--depth=1", "--", strip_credentials(self._url), ref or "HEAD")
            ref = "FETCH_HEAD"
        except Unavailable as why:
            # A short commit, or one that the server will not give alone, is found in the whole history.
            if not (re.fullmatch("[0-9a-f]{4,64}", ref) or "shallow" in str(why)):
                raise
            everything = ("+HEAD:refs/default", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            self._git(*_FETCH, "--", strip_credentials(self._url), *everything)
        try:
            return self._git("rev-parse", "--verify", f"{ref or 'default'}^{{commit}}").decode().strip()
        except Unavailable:
            raise Unavailable(f"it has no commit {ref}", 404) from None

    def is_branch(self, fetched: str) -> bool:
        note = Path(self._folder, "FETCH_HEAD").read_bytes()
        return not fetched or f"\tbranch '{fetched.removeprefix('refs/heads/')}' of ".encode() in note

    def as_it_was(self, branch: str, tip: str, moment: datetime.datetime) -> str:
        last = ("rev-list", "-1", "--first-parent", f"--min-age={int(moment.timestamp())}", tip)
        if not self._git(*last) and Path(self._folder, "shallow").exists():
            self._git(*_FETCH, "--unshallow", "--", strip_credentials(self._url), branch or "HEAD")
        if commit := self._git(*last).decode().strip():
            return commit
        raise Unavailable(f"it has no commit as of {moment.date()}; name one after an @", 404)

    def members(self, commit: str, root: str, depth: int) -> Iterator[bytes]:
        """Read from the objects, since `git archive` obeys attributes and differs between versions."""
        listing = self._git("ls-tree", "-r", "-z", commit).decode(errors="surrogateescape").split("\0")[:-1]
        with subprocess.Popen(
            ["git", "--git-dir=.", "cat-file", "--batch"],
            cwd=self._folder,
            env=self._variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as reader:
            ask, answer = cast(IO[bytes], reader.stdin), cast(IO[bytes], reader.stdout)
            for about, _, path in (entry.partition("\t") for entry in listing):
                mode, kind, name = about.split()
                if kind == "commit":
                    yield from self._submodule(commit, path, name, root, depth)
                    continue
                ask.write(f"{name}\n".encode())
                ask.flush()
                size = int(answer.readline().split()[2])
                if mode != "120000":
                    yield from tarstream.stream(f"{root}/{path}", size, answer, int(mode[-3:], 8) | 0o644)
                elif _stays_inside(f"{root}/{path}", target := answer.read(size).decode(errors="replace")):
                    yield tarstream.link(f"{root}/{path}", target)
                answer.read(1)

    def _submodule(self, commit: str, path: str, wanted: str, root: str, depth: int) -> Iterator[bytes]:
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
        inner = _Repository(self._folder, self._http, url)
        try:
            inner.fetch(wanted)
        except Unavailable as why:
            raise Unavailable(f"its submodule {path}: {why}") from None
        yield from inner.members(wanted, f"{root}/{path}", depth + 1)

    def _git(self, *arguments: str) -> bytes:
        done = subprocess.run(
            ["git", "--git-dir=.", *arguments],
            cwd=self._folder,
            env=self._variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            lines = strip_credentials(done.stderr.decode(errors="replace")).strip().splitlines() or [
                "git failed"
            ]
            reason = next((line for line in lines if line.startswith("fatal: ")), lines[-1])
            raise Unavailable(reason.removeprefix("fatal: "), 404 if _ABSENT.search(reason) else None)
        return done.stdout


def _stays_inside(link: str, target: str) -> bool:
    """A link out of the repository, such as one to its author's data, would lead nowhere."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(link), target)).startswith(f"{_ROOT}/")
