"""envbuild beside hand-written Dockerfiles, interleaved in one run. Needs Linux, Docker and dpkg-deb."""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.cases import FLOOR, MAMBA, PIXI, Bench
from benchmarks.measure import Results, Target
from envbuild.workspace import open_workspace

_PARTS = ("builds", "unchanged", "sizes", "memory", "scale")


def targets(driver: str, other_images: Sequence[str]) -> Iterator[Target]:
    def against(case: str, who: str, most: float | None) -> Target:
        return Target(case, (case, who), most)

    # Where writing files is cheap for the engine, there is less to gain by doing it on the host.
    cold = (0.7, None, 2.5) if driver == "overlay2" else (0.5, 1, None)
    for name in ("cpu", "gpu-cuda101"):
        for who, most in zip((MAMBA, PIXI, FLOOR), cold, strict=True):
            yield against(f"Cold {name}, s", who, most)
        yield Target(f"Empty engine, {name}, s", (f"Cold {name}, s", MAMBA), 0.2)
    yield against("Add a pip package, s", MAMBA, 0.15)
    yield Target("Nothing changed, s", None, 0.5)
    yield against("Nothing changed, s", "import docker", None)
    yield against("Disk left by cpu, MB", "the image", 2.5)
    for name in ("cpu", "gpu-cuda101", "gpu-cuda111"):
        yield Target(f"Memory for {name}, MB", None, 500)
    yield against("Size of cpu, MB", MAMBA, 0.6)
    yield against("Size of gpu-cuda101, MB", MAMBA, 0.85)
    yield against("Three images together, MB", MAMBA, 0.7)
    for case in ("LeNet epoch, s", "import mindspore, s"):
        yield from (against(case, who, 1) for who in (MAMBA, *other_images))
    for verb in ("list", "render"):
        yield from (against(f"{verb} on 1,000 environments, {unit}", "on 100", 10) for unit in ("s", "MB"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-rounds", type=int, default=3)
    parser.add_argument("--gpu-rounds", type=int, default=3)
    parser.add_argument("--only", choices=_PARTS, action="append")
    parser.add_argument(
        "--image",
        action="append",
        default=[],
        help="Time MindSpore in this image too, such as an older `cpu`.",
    )
    options = parser.parse_args()
    parts = options.only or _PARTS
    with (
        tempfile.TemporaryDirectory(prefix="envbuild-bench-") as scratch,
        open_workspace(Path("mindspore")) as workspace,
    ):
        driver = workspace.engine.api.info()["Driver"]
        bench = Bench(workspace, Path(scratch), Results(), options.image)
        try:
            for name, rounds in (("cpu", options.cpu_rounds), ("gpu-cuda101", options.gpu_rounds)):
                if rounds and "builds" in parts:
                    bench.builds(name, rounds)
            for part in _PARTS[1:]:
                if part in parts:
                    getattr(bench, part)()
        finally:
            print(
                f"Storage driver: {driver}\n", *bench.results.table(targets(driver, options.image)), sep="\n"
            )
            bench.close()


if __name__ == "__main__":
    main()
