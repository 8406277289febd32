"""push and pull beside the docker command, with Debian's docker-registry on loopback."""

import json
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.cases import NAME, Bench
from benchmarks.measure import US
from benchmarks.peers import PEER_LABEL, build_with_buildkit
from envbuild.engine.container import container
from envbuild.store import layout, tarstream

DOCKER = "docker"
PROJECTS: dict[str, tuple[dict[str, object], str]] = {
    "an installed project": ({"pip": ["./app"]}, "RUN pip install --no-deps --no-build-isolation /app\n"),
    "copied files": ({"files": {"app": "/app"}}, ""),
}
"""How an image gets the project: in a matrix, and in a Dockerfile after COPY."""
_SETUP = "from setuptools import setup\nsetup(name='app', version='1', packages=['app'])\n"


def _docker(*arguments: str) -> None:
    subprocess.run(["docker", *arguments], check=True, stdout=subprocess.DEVNULL)


class PublishingBench(Bench):
    def publishing(self, name: str, rounds: int) -> None:
        self._install_registry()
        self._build("debian")
        self._refuse_a_warm_engine()
        for _ in range(rounds):
            self._build(name)
            with self._registry() as registry:
                self._first_push(name, registry, "First push with zstd", "zstd")
            with self._registry() as theirs, self._registry() as ours:
                self._first_push(name, ours, "First push", "gzip")
                published = f"{theirs.address}/{NAME}:{name}"
                _docker("tag", f"{NAME}:{name}", published)
                with self.results.timed(f"First push, {name}, s", DOCKER):
                    _docker("push", published)
                self.results.add(f"First push, {name}, MB", DOCKER, theirs.megabytes)
                for kind in PROJECTS:
                    self._edit(name, kind, ours.address, published)
                self._pull(name, ours.address, published)

    def _install_registry(self) -> None:
        folder = self.scratch / "registry"
        folder.mkdir(exist_ok=True)
        matrix = {"name": NAME, "environments": {"registry": {"apt": ["docker-registry"]}}}
        (folder / "envbuild.yaml").write_text(json.dumps(matrix))
        self._envbuild("build", "--no-test", folder=folder)
        with container(self._engine, f"{NAME}:registry", ["true"]) as box:
            (folder / "program").write_bytes(box.read("/usr/bin/docker-registry") or b"")
        (folder / "program").chmod(0o755)

    def _registry(self) -> "closing[Registry]":
        return closing(Registry(self.scratch / "registry/program"))

    def _push(self, name: str, address: str, *options: str, folder: Path | None = None) -> float:
        return self._envbuild(
            "push", name, "--allow-unchecked", "--registry", address, *options, folder=folder
        )

    def _first_push(self, name: str, registry: "Registry", case: str, compression: str) -> None:
        # What an earlier push left: the digests of the blobs, and the SBOM.
        for folder in (layout.KNOWN_BLOBS, layout.DERIVED):
            shutil.rmtree(self._store / folder, ignore_errors=True)
        with self.results.timed(f"{case}, {name}, s", US):
            megabytes = self._push(name, registry.address, "--compression", compression)
        self.results.add(f"{case}, {name}, MB", US, registry.megabytes)
        self.results.add(f"Memory to push with {compression}, {name}, MB", US, megabytes)

    def _edit(self, name: str, kind: str, address: str, base: str) -> None:
        keys, step = PROJECTS[kind]
        folder, case = Path(tempfile.mkdtemp(dir=self.scratch)), f"Edit {kind}, build and push, {name}, s"
        entry = {"extends": f"mindspore:{name}", **keys}
        (folder / "envbuild.yaml").write_text(json.dumps({"name": NAME, "environments": {"app": entry}}))
        shutil.copy(self._project / "envbuild.lock", folder)
        (folder / "app/app").mkdir(parents=True)
        tag = f"{base}-app"
        dockerfile = f"FROM {base}\nLABEL {PEER_LABEL}=1\nCOPY app /app\n{step}"
        for is_timed in (False, True, True):
            files = {"app/setup.py": _SETUP, "app/app/__init__.py": f"EDIT = '{secrets.token_hex(8)}'\n"}
            for path, text in files.items():
                (folder / path).write_text(text)
            with self.results.timed(case if is_timed else "Warming up", US):
                self._envbuild("build", "app", "--no-test", folder=folder)
                self._push("app", address, folder=folder)
            context = [tarstream.data(path, text.encode()) for path, text in files.items()]
            with self.results.timed(case if is_timed else "Warming up", DOCKER):
                build_with_buildkit(self._engine, dockerfile, context, tag)
                _docker("push", tag)

    def _pull(self, name: str, address: str, published: str) -> None:
        self._empty_engine()
        with self.results.timed(f"Pull, {name}, s", DOCKER):
            _docker("pull", published)
        self._empty_engine()
        store = self.scratch / "store-of-a-colleague"
        with self.results.timed(f"Pull, {name}, s", US):
            megabytes = self.results.envbuild(
                "pull", name, "--registry", address, folder=self._project, cache=store
            )
        self.results.add(f"Memory to pull, {name}, MB", US, megabytes)
        shutil.rmtree(store)
        self._empty_engine()

    def _empty_engine(self) -> None:
        self._remove_our_images()
        self._free_build_cache()


class Registry:
    """An empty registry on a port of its own, so that no client remembers it."""

    def __init__(self, program: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=program.parent))
        with socket.create_server(("127.0.0.1", 0)) as unused:
            place = unused.getsockname()
        self.address = f"127.0.0.1:{place[1]}"
        storage = {"filesystem": {"rootdirectory": str(self._folder)}}
        config = {"version": "0.1", "storage": storage, "http": {"addr": self.address}}
        (self._folder / "config").write_text(json.dumps(config))
        quiet = subprocess.DEVNULL
        self._process = subprocess.Popen(
            [program, "serve", self._folder / "config"], stdout=quiet, stderr=quiet
        )
        while self._process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(place):
                    return
            time.sleep(0.05)
        raise SystemExit("The registry did not start.")

    @property
    def megabytes(self) -> float:
        """All that it stores, with envbuild's attachments."""
        return sum(path.stat().st_size for path in self._folder.rglob("data")) / 1e6

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self._folder)
