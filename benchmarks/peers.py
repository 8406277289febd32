"""The hand-written builds to measure against: the same packages, with each tool's best settings."""

import gzip
import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import rattler

from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.spec import conda_build
from envbuild.sources.debian import DEBIAN
from envbuild.sources.model import FileRequest
from envbuild.store import archives, tarstream
from envbuild.workspace import Workspace

PEER_LABEL = "envbuild.benchmark"
_CERTIFICATES = "ENV SSL_CERT_FILE=/ca.pem PIP_CERT=/ca.pem MAMBA_SSL_VERIFY=/ca.pem\nCOPY ca.pem /ca.pem\n"
_APT = "RUN apt-get update && apt-get install -y --no-install-recommends {} && rm -rf /var/lib/apt/lists/*\n"
_MICROMAMBA = """
COPY conda.txt /
RUN micromamba create -y -q -p /opt/conda -f /conda.txt && micromamba clean -afy
ENV PATH=/opt/conda/bin:$PATH LD_LIBRARY_PATH=/opt/conda/lib
COPY requirements.txt /
RUN pip install -q --no-cache-dir --no-deps -r /requirements.txt
"""
_PIXI = """
COPY pixi.toml pixi.lock /app/
RUN pixi install -q --frozen --manifest-path /app/pixi.toml && rm -rf /root/.cache
ENV PATH=/app/.pixi/envs/default/bin:$PATH LD_LIBRARY_PATH=/app/.pixi/envs/default/lib
"""


def build_with_buildkit(
    engine: Engine, dockerfile: str, files: list[bytes], tag: str, *, no_cache: bool = False
) -> None:
    context = [*files, tarstream.data("Dockerfile", dockerfile.encode()), tarstream.END]
    options = {"version": "2", "t": tag, "networkmode": "host", "nocache": str(int(no_cache))}
    for message in engine.messages("build", options, context):
        if "error" in message:
            raise SystemExit(f"{tag}: {message['error']}")


@dataclass
class Peer:
    tool: str
    workspace: Workspace
    environment: Environment
    scratch: Path

    @property
    def tag(self) -> str:
        return f"envbuild-bench-{self.tool}:{self.environment.name}"

    @property
    def base(self) -> str:
        return f"envbuild-bench-{self.tool}:base"

    @property
    def _locked(self) -> Locked:
        return self.workspace.lock[self.environment.name]

    def prepare(self, debian: str) -> None:
        """Untimed: what the user would pull (the image `debian` with the tool on it), and their lock file."""
        engine, fetcher = self.workspace.engine, self.workspace.fetcher
        self._archive = self.scratch / f"{self.tool}-base.tar.gz"
        if not self._archive.exists():
            package = CONDA.resolver(self.workspace.connections, refresh=False).resolve_file(
                FileRequest(CONDA.name, self.tool), self.tool
            )
            program = self.scratch / self.tool
            take = {f"bin/{self.tool}": "."}
            for _, _, content in archives.matching_members(fetcher.path(package), package.filename, take):
                program.write_bytes(content.read())
            program.chmod(0o755)
            with container(engine, debian, ["true"]) as box, gzip.open(self._archive, "wb", 6) as out:
                box.put(
                    [tarstream.data(f"usr/local/bin/{self.tool}", program.read_bytes(), 0o755), tarstream.END]
                )
                out.writelines(engine.api.export(box.name))
        self.load_base()
        self._pixi_lock = self._lock_pixi() if self.tool == "pixi" else b""

    def load_base(self) -> None:
        """With one new file in front, so that the engine cannot find that it has the layer already."""
        repository, tag = self.base.split(":")
        self.workspace.engine.untag(self.base)
        novelty = gzip.compress(tarstream.data("novelty", secrets.token_bytes(8)))
        self.workspace.engine.api.import_image_from_data(
            novelty + self._archive.read_bytes(), repository, tag
        )

    def build(self, *, cold: bool, extra: str = "") -> None:
        if cold:
            self.load_base()
        layers = self.environment.layers[1:]
        apt = " ".join(package for layer in layers for package in layer.settings.specs(DEBIAN))
        steps = (_APT.format(apt) if apt else "") + (_PIXI if self.tool == "pixi" else _MICROMAMBA)
        # What a person would have had to find out for the image to work at all.
        variables = self.environment.variables
        steps += "".join(f"ENV {name}={variables[name]}\n" for name in variables if name.startswith("DNNL"))
        self._run(steps, self.tag, cold, extra)

    def _run(self, steps: str, tag: str, no_cache: bool, extra: str = "") -> None:
        dockerfile = f"FROM {self.base}\nENV PATH=/usr/local/bin:/usr/sbin:/usr/bin\n{_CERTIFICATES}{steps}"
        dockerfile += f"LABEL {PEER_LABEL}=1\n"
        context = [tarstream.data(name, text.encode()) for name, text in self._files(extra)]
        build_with_buildkit(self.workspace.engine, dockerfile, context, tag, no_cache=no_cache)

    def _files(self, extra: str) -> Iterator[tuple[str, str]]:
        conda = self._locked.section("conda").installed().values()
        pip = self._locked.section("pypi").installed().values()
        channel = rattler.Channel("conda-forge").base_url
        yield "ca.pem", Path(str(self.workspace.connections.http.ca_bundle)).read_text()
        yield "conda.txt", "@EXPLICIT\n" + "".join(f"{channel}{file.path}\n" for file in conda)
        yield "requirements.txt", "".join(f"{file.name}=={file.version}\n" for file in pip) + extra
        lines = [
            "[workspace]",
            'channels = ["conda-forge"]',
            'platforms = ["linux-64"]',
            "conda-pypi-map = {}",
        ]
        lines += ["[system-requirements]", 'cuda = "10.1"', "[dependencies]"]
        lines += [
            f'"{file.name}" = {{version = "=={file.version}", build = "{conda_build(file)}"}}'
            for file in conda
        ]
        lines += [
            "[pypi-dependencies]",
            *(f'"{file.name}" = {json.dumps("==" + file.version)}' for file in pip),
        ]
        yield "pixi.toml", "\n".join(lines)
        yield "pixi.lock", getattr(self, "_pixi_lock", b"").decode()

    def _lock_pixi(self) -> bytes:
        engine = self.workspace.engine
        self._run("COPY pixi.toml /app/\nRUN pixi lock --manifest-path /app/pixi.toml\n", self.tag, False)
        saved = self.scratch / "pixi-lock.tar"
        with container(engine, self.tag, ["true"]) as box:
            saved.write_bytes(b"".join(box.get("/app/pixi.lock")))
        engine.untag(self.tag)
        return next(content.read() for _, content in archives.members(saved, saved.name) if content)
