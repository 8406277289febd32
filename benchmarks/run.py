"""envbuild beside hand-written Dockerfiles, interleaved in one run. Needs Linux, docker and dpkg-deb."""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.cases import FLOOR, MAMBA, PIXI
from benchmarks.measure import Results, Row
from benchmarks.publishing import DOCKER, PROJECTS, PublishingBench
from envbuild.workspace import open_workspace

_PARTS = ("builds", "unchanged", "sizes", "memory", "scale")
_PUBLISHING = "publishing"


def rows(other_images: Sequence[str]) -> Iterator[Row]:
    def against(case: str, who: str) -> Row:
        return Row(case, (case, who))

    for name in ("cpu", "gpu-cuda101"):
        for who in (MAMBA, PIXI, FLOOR):
            yield against(f"Cold {name}, s", who)
        yield Row(f"Empty engine, {name}, s", (f"Cold {name}, s", MAMBA))
    yield against("Add a pip package, s", MAMBA)
    yield against("Nothing changed, s", "import docker")
    yield against("Disk left by cpu, MB", "the image")
    for name in ("cpu", "gpu-cuda101", "gpu-cuda111"):
        yield Row(f"Memory for {name}, MB")
    for case in ("Size of cpu, MB", "Size of gpu-cuda101, MB", "Three images together, MB"):
        yield against(case, MAMBA)
    for case in ("LeNet epoch, s", "import mindspore, s"):
        yield from (against(case, who) for who in (MAMBA, *other_images))
    for name in ("cpu", "gpu-cuda101"):
        for case in ("First push", "First push with zstd"):
            yield from (
                Row(f"{case}, {name}, {unit}", (f"First push, {name}, {unit}", DOCKER))
                for unit in ("s", "MB")
            )
        yield from (against(f"Edit {kind}, build and push, {name}, s", DOCKER) for kind in PROJECTS)
        yield against(f"Pull, {name}, s", DOCKER)
        yield from (
            Row(f"Memory to {verb}, {name}, MB") for verb in ("push with gzip", "push with zstd", "pull")
        )
    for verb in ("list", "render"):
        yield from (against(f"{verb} on 1,000 environments, {unit}", "on 100") for unit in ("s", "MB"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-rounds", type=int, default=3)
    parser.add_argument("--gpu-rounds", type=int, default=3)
    parser.add_argument("--only", choices=(*_PARTS, _PUBLISHING), action="append")
    parser.add_argument(
        "--image",
        action="append",
        default=[],
        help="Time MindSpore in this image too, such as an older `cpu`.",
    )
    options = parser.parse_args()
    parts = options.only or (*_PARTS, _PUBLISHING)
    with (
        tempfile.TemporaryDirectory(prefix="envbuild-bench-") as scratch,
        open_workspace(Path("mindspore")) as workspace,
    ):
        driver = workspace.engine.api.info()["Driver"]
        bench = PublishingBench(workspace, Path(scratch), Results(), options.image)
        try:
            for name, rounds in (("cpu", options.cpu_rounds), ("gpu-cuda101", options.gpu_rounds)):
                if rounds and "builds" in parts:
                    bench.builds(name, rounds)
                if rounds and _PUBLISHING in parts:
                    bench.publishing(name, rounds)
            for part in _PARTS[1:]:
                if part in parts:
                    getattr(bench, part)()
        finally:
            print(f"Storage driver: {driver}\n", *bench.results.table(rows(options.image)), sep="\n")
            bench.close()


if __name__ == "__main__":
    main()
