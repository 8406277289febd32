"""envbuild beside hand-written Dockerfiles, interleaved in one run. Needs Linux, Docker and dpkg-deb."""

import argparse
import io
import json
import secrets
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.floor import download_and_unpack
from benchmarks.measure import Results
from benchmarks.peers import Peer
from envbuild import paths
from envbuild.build.builder import Builder
from envbuild.check import sandbox
from envbuild.clean.engine import prune_records
from envbuild.engine.container import container
from envbuild.matrix.text import file_named
from envbuild.plan.model import Environment
from envbuild.render import context
from envbuild.store import tarstream
from envbuild.workspace import Workspace, open_workspace

US, MAMBA = "envbuild", "micromamba"
TOGETHER = ("cpu", "cpu-ucx", "gpu-cuda101")
# Pure wheels from before the environments' as_of date; a different one each round, so that none is cached.
SMALL_PACKAGES = ("toml==0.10.2", "appdirs==1.4.4", "colorama==0.4.4", "docopt-ng==0.7.2", "mccabe==0.6.1")


@dataclass
class Bench:
    workspace: Workspace
    scratch: Path
    results: Results

    def __post_init__(self) -> None:
        self.empty = self.scratch / "empty"
        self.empty.mkdir()
        self.cache = self.scratch / "cache"
        self._others = {record["ID"] for record in self._build_cache()}

    def _build_cache(self) -> list[dict[str, Any]]:
        return self.workspace.engine.api.df().get("BuildCache") or []

    def free_build_cache(self) -> None:
        """A round of the GPU image leaves some 20 GB there."""
        prune_records(
            self.workspace.engine, [one for one in self._build_cache() if one["ID"] not in self._others]
        )

    def envbuild(self, *arguments: str, folder: Path | None = None) -> float:
        return self.results.envbuild(*arguments, folder=folder or self.empty, cache=self.cache)

    def peer(self, tool: str, environment: Environment) -> Peer:
        Builder(self.workspace.engine, self.workspace.fetcher).build(self.workspace.recipe(environment))
        peer = Peer(tool, self.workspace, environment, self.scratch)
        peer.prepare()
        return peer

    def builds(self, environment: Environment, rounds: int) -> None:
        name, timed = environment.name, self.results.timed
        peers = [self.peer(tool, environment) for tool in (MAMBA, "pixi")]
        for number in range(rounds):
            shutil.rmtree(self.cache, ignore_errors=True)
            self.free_build_cache()
            with timed(f"Cold {name}, s", US):
                self.envbuild("build", name, "--no-test", "--no-cache")
            for peer in peers:
                with timed(f"Cold {name}, s", peer.tool):
                    peer.build(cold=True)
            with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
                micromamba = self._micromamba(environment)
                with timed(f"Cold {name}, s", "the floor"):
                    download_and_unpack(
                        self.workspace.lock[name], self.workspace.fetcher, micromamba, Path(folder)
                    )
            with timed(f"Full store {name}, s", US):
                self.envbuild("build", name, "--no-test", "--no-cache")
            if name == "cpu":
                self._use(environment, peers[0])
                self._add_package(peers[0], SMALL_PACKAGES[number % len(SMALL_PACKAGES)])

    def _micromamba(self, environment: Environment) -> Path:
        entries = (entry for stage in self.workspace.recipe(environment).stages for entry in stage.entries)
        tool = next(entry for entry in entries if entry.path.endswith("tools/micromamba"))
        path = self.scratch / "micromamba"
        shutil.copyfile(str(context.content_of(tool, self.workspace.fetcher)), path)
        path.chmod(0o755)
        return path

    def _add_package(self, peer: Peer, package: str) -> None:
        folder = self.scratch / "project"
        folder.mkdir(exist_ok=True)
        name = f"envbuild-bench-{secrets.token_hex(3)}"
        for pip in ([], [package]):
            matrix = {
                "name": name,
                "extends": paths.default_matrix().stem,
                "environments": {"cpu": {"pip": pip}},
            }
            (folder / "envbuild.yaml").write_text(json.dumps(matrix))
            if not pip:
                self.envbuild("lock", "cpu", folder=folder)
        before = {
            tag for image in self.workspace.engine.api.images("envbuild-layer") for tag in image["RepoTags"]
        }
        with self.results.timed("Add a pip package, s", US):
            self.envbuild("build", "cpu", "--no-test", folder=folder)
        with self.results.timed("Add a pip package, s", MAMBA):
            peer.build(cold=False, extra=package)
        after = {
            tag for image in self.workspace.engine.api.images("envbuild-layer") for tag in image["RepoTags"]
        }
        for tag in (f"{name}:cpu", *(after - before)):
            self.workspace.engine.untag(tag)

    def _use(self, environment: Environment, peer: Peer) -> None:
        lenet = next(check for check in environment.checks if check.name == "lenet")
        data = self.workspace.lock["cpu"].input("checks/lenet", "data")
        files = [*sandbox.programs({Path(name).name: file_named(name).read_bytes() for name in lenet.files})]
        files += sandbox.saved(
            sandbox.input_tar(self.workspace.fetcher, data, lenet.inputs["data"], "envbuild/inputs/data")
        )
        importing = "import time; t = time.perf_counter(); import mindspore; print(time.perf_counter() - t)"
        script = f'for i in $(seq 10); do python -c "{importing}"; done; {lenet.run}'
        for who, image in ((US, environment.image), (MAMBA, peer.tag)):
            output = io.BytesIO()
            with container(self.workspace.engine, image, ["sh", "-ec", script]) as box:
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
        self.envbuild("build", "cpu", "--no-test")
        for _ in range(15):
            with self.results.timed("Nothing changed, s", US):
                self.envbuild("build", "cpu", "--no-test")
            with self.results.timed("Nothing changed, s", "import docker"):
                subprocess.run([sys.executable, "-c", "import docker"], check=True)

    def sizes(self) -> None:
        api = self.workspace.engine.api
        unique: dict[str, int] = {}
        theirs = 0
        for environment in self.workspace.plan.select(TOGETHER):
            peer = self.peer(MAMBA, environment)
            if not self.workspace.engine.image(peer.tag) or environment.name == "cpu":
                peer.build(cold=False)
            for who, image in ((US, environment.image), (MAMBA, peer.tag)):
                self.results.add(
                    f"Size of {environment.name}, MB", who, api.inspect_image(image)["Size"] / 1e6
                )
            theirs += api.inspect_image(peer.tag)["Size"]
            layers = api.inspect_image(environment.image)["RootFS"]["Layers"]
            unique |= zip(
                layers, (step["Size"] for step in reversed(api.history(environment.image))), strict=True
            )
        self.results.add("Three images together, MB", US, sum(unique.values()) / 1e6)
        self.results.add("Three images together, MB", MAMBA, theirs / 1e6)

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
            self.envbuild("lock", folder=folder)
            for command in ("list", "render"):
                who = US if count == 1000 else "on 100"
                with self.results.timed(f"{command} on 1,000 environments, s", who):
                    megabytes = self.envbuild(command, folder=folder)
                self.results.add(f"{command} on 1,000 environments, MB", who, megabytes)


def targets() -> list[tuple[tuple[str, str], tuple[str, str], float]]:
    rows = []
    for name in ("cpu", "gpu-cuda101"):
        cold = f"Cold {name}, s"
        rows += [
            ((cold, US), (cold, who), most) for who, most in ((MAMBA, 0.7), ("pixi", 1), ("the floor", 2))
        ]
        rows.append(((f"Full store {name}, s", US), (cold, MAMBA), 0.5))
    cases = [
        ("Add a pip package, s", MAMBA, 0.25),
        ("Nothing changed, s", "import docker", 2),
        ("Size of cpu, MB", MAMBA, 0.6),
        ("Size of gpu-cuda101, MB", MAMBA, 0.85),
        ("Three images together, MB", MAMBA, 0.7),
        ("LeNet epoch, s", MAMBA, 1),
        ("import mindspore, s", MAMBA, 1),
    ]
    cases += [
        (f"{verb} on 1,000 environments, {unit}", "on 100", 10)
        for verb in ("list", "render")
        for unit in ("s", "MB")
    ]
    return rows + [((case, US), (case, who), most) for case, who, most in cases]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-rounds", type=int, default=3)
    parser.add_argument("--gpu-rounds", type=int, default=3)
    parser.add_argument("--only", choices=("builds", "unchanged", "sizes", "scale"), action="append")
    options = parser.parse_args()
    parts = options.only or ("builds", "unchanged", "sizes", "scale")
    with (
        tempfile.TemporaryDirectory(prefix="envbuild-bench-") as scratch,
        open_workspace(Path("mindspore")) as workspace,
    ):
        bench = Bench(workspace, Path(scratch), Results())
        try:
            for name, rounds in (("cpu", options.cpu_rounds), ("gpu-cuda101", options.gpu_rounds)):
                if rounds and "builds" in parts:
                    bench.builds(workspace.plan.environments[name], rounds)
            for part in ("unchanged", "sizes", "scale"):
                if part in parts:
                    getattr(bench, part)()
        finally:
            for tool in (MAMBA, "pixi"):
                for tag in (*TOGETHER, "base"):
                    workspace.engine.untag(f"envbuild-bench-{tool}:{tag}")
            bench.free_build_cache()
            print(*bench.results.table(targets()), sep="\n")
    print(f"\nenvbuild's own peak memory in any case: {bench.results.peak_megabytes:.0f} MB")


if __name__ == "__main__":
    main()
