"""What one layer's build stage is given, and the steps that it runs."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from envbuild.lock.model import Locked, build_group
from envbuild.lock.questions import DPKG_TOOLS, TOOLS
from envbuild.matrix.platform import platform
from envbuild.matrix.text import file_named
from envbuild.plan.model import Environment, Layer
from envbuild.render.conda import conda_entries, needed_first
from envbuild.render.files import file_entries
from envbuild.render.model import Entry, Taken
from envbuild.render.templates import own_file, read_script
from envbuild.store.artifact import Artifact


@dataclass
class Work:
    """Paths are relative to the folder that the stage mounts at /envbuild."""

    steps: list[str] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    runs_foreign_code: bool = False

    def add(self, *entries: Entry) -> None:
        self.entries |= {entry.path: entry for entry in entries}

    def add_scripts(self, *names: str) -> None:
        self.add(*(Entry(name, own_file(f"scripts/{name}")) for name in ("common.sh", *names)))

    def add_files(self, folder: str, files: Iterable[Artifact]) -> None:
        self.add(*(Entry(f"{folder}/{file.filename}", file) for file in files))

    def add_debs(self, folder: str, debs: Iterable[Artifact], locked: Locked) -> None:
        self.add_files(folder, debs)
        for name in DPKG_TOOLS:
            self.add_tool(name, locked)

    def add_tool(self, name: str, locked: Locked) -> None:
        (pattern,) = platform().tools[name].take
        self.add(Entry(f"tools/{name}", Taken(locked.input(TOOLS, name), pattern), 0o755))

    def run(self, script: str, *arguments: str) -> None:
        self.add_scripts(script)
        self.steps.append(" ".join((script, *arguments)))

    def run_own(self, role: str, written: str) -> None:
        self.add(Entry(f"component/{role}", read_script(file_named(written))))
        self.run("run-script.sh", role)
        self.runs_foreign_code = True

    def under(self, folder: str) -> tuple[Entry, ...]:
        return tuple(
            Entry(f"{folder}/{path}", one.content, one.mode) for path, one in sorted(self.entries.items())
        )


def layer_work(layer: Layer, locked: Locked, environment: Environment) -> Work | None:
    """None if lower layers already hold all that this one asked for."""
    work = Work()
    work.run("begin.sh")
    sources = _install_packages(work, layer, locked)
    traits = layer.traits
    if layer.files:
        work.add(*file_entries("", layer.files, environment))
        work.run("copy-files.sh")
    if sources or traits.compile or layer.projects or layer.commands:
        _build_from_source(work, layer, locked, sources, environment)
    if traits.script:
        work.run_own("script", traits.script)
    if len(work.steps) == 1:
        return None
    if traits.prune:
        work.add(Entry("prune", "".join(f"{pattern}\n" for pattern in traits.prune).encode()))
    if traits.strip:
        work.add_scripts("strip.pl")
    work.add_scripts("bytecode.py")
    work.run("collect.sh")
    work.run("export.sh")
    return work


def _install_packages(work: Work, layer: Layer, locked: Locked) -> list[Artifact]:
    """Returns the source-only packages, which are still to be built."""
    if debs := locked.group("debian", layer.name):
        work.add_debs("debs", debs, locked)
        work.run("install-debs.sh", "debs")
    if conda := locked.group("conda", layer.name):
        work.add(*conda_entries(conda, layer.traits.prune))
        work.add_tool("micromamba", locked)
        work.run("install-conda.sh")
    python = locked.group("pypi", layer.name)
    wheels = [file for file in python if file.filename.endswith(".whl")]
    sources = [file for file in python if file not in wheels]
    for name, wanted in layer.traits.inputs.items():
        if wanted.install:
            wheels.append(locked.input(layer.name, name))
        else:
            work.add_files(f"inputs/{name}", [locked.input(layer.name, name)])
    if wheels or sources or layer.projects:
        work.add_tool("uv", locked)
    if wheels:
        work.add_files("wheels", wheels)
        work.run("install-wheels.sh", "/envbuild/wheels")
    return sources


def _build_from_source(
    work: Work, layer: Layer, locked: Locked, sources: list[Artifact], environment: Environment
) -> None:
    # Compilers go in between two collections, so that they are in neither.
    if compilers := locked.group("debian", build_group(layer.name)):
        work.run("collect.sh")
        work.add_debs("build-debs", compilers, locked)
        work.run("install-debs.sh", "build-debs")
    if layer.traits.compile:
        work.run_own("compile", layer.traits.compile)
    if names := _add_sources(work, layer, locked, sources, environment):
        work.run("build-wheels.sh")
    if compilers:
        work.run("begin.sh")
    if layer.traits.compile or "editable.py" in work.entries:
        work.run("install-staged.sh")
    if names:
        work.run("install-wheels.sh", "/tmp/envbuild/wheels")
        work.run("check-built.sh")
    if layer.commands:
        # As files, so that no character of a command means anything to the Dockerfile.
        work.add(*(Entry(f"commands/{n:05}", f"{text}\n".encode()) for n, text in enumerate(layer.commands)))
        work.run("run-commands.sh")
    work.runs_foreign_code = True


def _add_sources(
    work: Work, layer: Layer, locked: Locked, sources: list[Artifact], environment: Environment
) -> list[str]:
    """Returns their names, in the order of their builds."""

    def describe(name: str, subdirectory: str | None, editable: bool, version: str | None) -> None:
        work.add_files(f"sources/{name}/requires", locked.group("pypi", build_group(layer.name, name)))
        work.add(Entry(f"sources/{name}/subdirectory", (subdirectory or "").encode()))
        if version:
            work.add(Entry(f"sources/{name}/version", version.encode()))
        if editable:
            work.add(Entry(f"sources/{name}/editable", b""))
            work.add_scripts("editable.py")

    for file in sources:
        work.add_files(f"sources/{file.name}/archive", [file])
        describe(file.name, file.subdirectory, file.editable, file.given_version)
    for project in layer.projects:
        work.add(*file_entries(f"sources/{project.name}/", {"source": project.folder}, environment))
        work.add_scripts("copy-files.sh")
        describe(project.name, None, project.editable, "0" if project.version_from_git else None)
    names = [*(file.name for file in needed_first(sources)), *(project.name for project in layer.projects)]
    if names:
        work.add(Entry("sources/order", "".join(f"{name}\n" for name in names).encode()))
    return names
