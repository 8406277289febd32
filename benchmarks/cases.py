"""What is measured. envbuild builds the shipped environments under a name of the benchmark's own."""

import io
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.floor import download_and_unpack
from benchmarks.measure import US, Results
from benchmarks.peers import PEER_LABEL, Peer
from envbuild.base import paths
from envbuild.base.parsing.text import file_named
from envbuild.check.files import input_tar, programs, read_tar
from envbuild.engine.container import container
from envbuild.sources.model import Group
from envbuild.store import tarstream
from envbuild.workspace import Workspace

MAMBA, PIXI, FLOOR = "micromamba", "pixi", "the floor"
TOGETHER = ("cpu", "cpu-ucx", "gpu-cuda101")
NAME = "envbuild-bench"
# Pure wheels from before the environments' as_of date; a different one each round, so that none is cached.
_SMALL_PACKAGES = ("toml==0.10.2", "appdirs==1.4.4", "colorama==0.4.4", "docopt-ng==0.7.2", "mccabe==0.6.1")


@dataclass
class Bench:
    workspace: Workspace
    scratch: Path
    results: Results
    other_images: Sequence[str] = ()
    """More images of `cpu` to time MindSpore in."""

    def __post_init__(self) -> None:
        self._engine = self.workspace.engine
        self._project = self.scratch / "project"
        self._project.mkdir()
        self._store = self.scratch / "store"
        self._others_cache = {record["ID"] for record in self._build_cache()}
        self._peers: dict[tuple[str, str], Peer] = {}
        self._write_matrix()

    def close(self) -> None:
        self._remove_our_images()
        for peer in self._peers.values():
            self._engine.untag(peer.tag)
            self._engine.untag(peer.base)
        self._free_build_cache()

    def _write_matrix(self, pip: Sequence[str] = ()) -> None:
        environments = {"debian": {}, "cpu": {"pip": pip}}
        matrix = {"name": NAME, "extends": paths.default_matrix().stem, "environments": environments}
        (self._project / "envbuild.yaml").write_text(json.dumps(matrix))
        if not pip:
            shutil.copy(self.workspace.lock_path, self._project / "envbuild.lock")

    def _envbuild(self, *arguments: str, folder: Path | None = None) -> float:
        return self.results.envbuild(*arguments, folder=folder or self._project, cache=self._store)

    def _build(self, name: str) -> float:
        return self._envbuild("build", name, "--no-test")

    def _build_cache(self) -> list[dict[str, Any]]:
        return self._engine.api.df().get("BuildCache") or []

    def _free_build_cache(self) -> None:
        """And the peers' images that a later round has replaced."""
        for image in self._engine.api.images(filters={"label": PEER_LABEL, "dangling": True}):
            self._engine.untag(image["Id"])
        ours = [one["ID"] for one in self._build_cache() if one["ID"] not in self._others_cache]
        # The filter is a regular expression. A record goes only after its children, hence two passes.
        filters: Any = {"id": "|".join(ours)}
        if ours:
            for _ in range(2):
                self._engine.api.prune_builds(filters=filters, all=True)

    def _remove_our_images(self) -> None:
        for image in self._engine.api.images():
            if (image["Labels"] or {}).get("org.opencontainers.image.title", "").startswith(f"{NAME}:"):
                self._engine.api.remove_image(image["Id"], force=True)

    def _peer(self, tool: str, name: str) -> Peer:
        if (tool, name) not in self._peers:
            self._build("debian")
            peer = Peer(tool, self.workspace, self.workspace.plan.environments[name], self.scratch)
            self._peers[tool, name] = peer
            peer.prepare(f"{NAME}:debian")
        return self._peers[tool, name]

    def _refuse_a_warm_engine(self) -> None:
        api = self._engine.api
        lowest = api.inspect_image(f"{NAME}:debian")["RootFS"]["Layers"][0]
        self._remove_our_images()
        for image in api.images(all=True):
            if lowest in api.inspect_image(image["Id"])["RootFS"].get("Layers", ()):
                raise SystemExit(
                    f"No build would be cold: {image['RepoTags'] or image['Id']} holds envbuild's layers. "
                    "Run `envbuild clean --all`, or set DOCKER_HOST to another engine."
                )

    def _disk_used(self) -> int:
        usage = self._engine.api.df()
        kept = [path for path in self._store.rglob("*") if path.parent.name != "sha256" and path.is_file()]
        return int(
            usage["LayersSize"]
            + sum(record["Size"] for record in usage.get("BuildCache") or ())
            + sum(volume["UsageData"]["Size"] for volume in usage.get("Volumes") or ())
            + sum(one.get("SizeRw", 0) for one in usage.get("Containers") or ())
            + sum(path.stat().st_size for path in kept)
        )

    def builds(self, name: str, rounds: int) -> None:
        timed, cold = self.results.timed, f"Cold {name}, s"
        peers = [self._peer(tool, name) for tool in (MAMBA, PIXI)]
        self._build("debian")
        self._refuse_a_warm_engine()
        for number in range(rounds):
            self._remove_our_images()
            self._free_build_cache()
            shutil.rmtree(self._store)
            before = self._disk_used()
            with timed(cold, US):
                megabytes = self._build(name)
            self.results.add(f"Memory for {name}, MB", US, megabytes)
            self.results.add(f"Disk left by {name}, MB", US, (self._disk_used() - before) / 1e6)
            self.results.add(f"Disk left by {name}, MB", "the image", self._megabytes(f"{NAME}:{name}"))
            for peer in peers:
                with timed(cold, peer.tool):
                    peer.build(cold=True)
            with tempfile.TemporaryDirectory(dir=self.scratch) as folder, timed(cold, FLOOR):
                locked = self.workspace.lock[name]
                download_and_unpack(locked, self.scratch / MAMBA, Path(folder))
            self._remove_our_images()
            with timed(f"Empty engine, {name}, s", US):
                self._build(name)
            if name == "cpu":
                self._use(peers[0])
                self._add_package(peers[0], _SMALL_PACKAGES[number % len(_SMALL_PACKAGES)])

    def _megabytes(self, image: str) -> float:
        return float(self._engine.api.inspect_image(image)["Size"] / 1e6)

    def _add_package(self, peer: Peer, package: str) -> None:
        self._write_matrix([package])
        with self.results.timed("Add a pip package, s", US):
            self._build("cpu")
        with self.results.timed("Add a pip package, s", MAMBA):
            peer.build(cold=False, extra=package)
        self._write_matrix()

    def _use(self, peer: Peer) -> None:
        lenet = next(check for check in peer.environment.checks if check.name == "lenet")
        data = self.workspace.lock["cpu"].inputs[Group.check("lenet", "data")].file
        files = [*programs({Path(name).name: file_named(name).read_bytes() for name in lenet.files})]
        files += read_tar(
            input_tar(
                self.workspace.store,
                self.workspace.fetcher,
                data,
                lenet.inputs["data"],
                "envbuild/inputs/data",
            )
        )
        importing = "import time; t = time.perf_counter(); import mindspore; print(time.perf_counter() - t)"
        script = f'for i in $(seq 10); do python -c "{importing}"; done; {lenet.run}'
        images = {US: f"{NAME}:cpu", MAMBA: peer.tag} | {image: image for image in self.other_images}
        for who, image in images.items():
            output = io.BytesIO()
            with container(self._engine, image, ["sh", "-ec", script]) as box:
                box.put([*files, tarstream.END])
                if box.run(600, output):
                    raise SystemExit(output.getvalue().decode())
            lines = output.getvalue().decode().splitlines()
            for line in lines[1:10]:  # The first only warms the disk cache.
                self.results.add("import mindspore, s", who, float(line))
            metrics = next(
                json.loads(line.partition(":")[2]) for line in lines if line.startswith("envbuild-")
            )
            self.results.add("LeNet epoch, s", who, metrics["epoch_seconds"])

    def unchanged(self) -> None:
        self._build("cpu")
        for _ in range(15):
            with self.results.timed("Nothing changed, s", US):
                self._build("cpu")
            with self.results.timed("Nothing changed, s", "import docker"):
                subprocess.run([sys.executable, "-c", "import docker"], check=True)

    def sizes(self) -> None:
        api = self._engine.api
        unique: dict[str, int] = {}
        theirs = 0.0
        for name in TOGETHER:
            peer, image = self._peer(MAMBA, name), f"{NAME}:{name}"
            self._build(name)
            if not self._engine.image(peer.tag) or name == "cpu":
                peer.build(cold=False)
            self.results.add(f"Size of {name}, MB", US, self._megabytes(image))
            self.results.add(f"Size of {name}, MB", MAMBA, self._megabytes(peer.tag))
            theirs += self._megabytes(peer.tag)
            layers = api.inspect_image(image)["RootFS"]["Layers"]
            unique |= zip(layers, (step["Size"] for step in reversed(api.history(image))), strict=True)
        self.results.add("Three images together, MB", US, sum(unique.values()) / 1e6)
        self.results.add("Three images together, MB", MAMBA, theirs)

    def memory(self) -> None:
        shutil.rmtree(self._store, ignore_errors=True)
        self.results.add("Memory for gpu-cuda111, MB", US, self._build("gpu-cuda111"))

    def scale(self) -> None:
        for count in (100, 1000):
            folder = self.scratch / f"many-{count}"
            folder.mkdir()
            own = {
                "as_of": "2020-11-20",
                "components": {"python": "3.7.5", "gmp": "6.1.2", "mindspore": "1.0.0"},
            }
            many = {f"e{number}": own | {"env": {"N": str(number)}} for number in range(count)}
            (folder / "envbuild.yaml").write_text(json.dumps({"name": "many", "environments": many}))
            shutil.copy(self.workspace.lock_path, folder / "envbuild.lock")
            self._envbuild("lock", folder=folder)
            for command in ("list", "render"):
                who = US if count == 1000 else "on 100"
                with self.results.timed(f"{command} on 1,000 environments, s", who):
                    megabytes = self._envbuild(command, folder=folder)
                self.results.add(f"{command} on 1,000 environments, MB", who, megabytes)
