"""The steps of one component, in the order in which its installers would work."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from envbuild.errors import InputError
from envbuild.lock.model import Locked, build_group
from envbuild.lock.requests import DPKG_TOOLS, TOOLS
from envbuild.matrix.tools import platform
from envbuild.parsing.text import file_named
from envbuild.plan import layers
from envbuild.plan import model as plan
from envbuild.render import final_files, scripts
from envbuild.render.files import Files
from envbuild.render.model import (
    Archive,
    Bytecode,
    Conda,
    Copy,
    Deb,
    DebSet,
    Download,
    File,
    Input,
    Layer,
    LinkScripts,
    Package,
    Python,
    Run,
    Stage,
    Step,
    Trim,
    Unpack,
    Wheel,
)
from envbuild.store.artifact import Artifact
from envbuild.store.tree import PREFIX

_PLAIN = {"PATH": layers.SYSTEM_PATH}


def needed_first(packages: Iterable[Artifact]) -> Iterator[Artifact]:
    """In an order that lets each one's install script count on its dependencies."""
    waiting = {file.name: file for file in sorted(packages, key=lambda file: file.name)}

    def visit(name: str) -> Iterator[Artifact]:
        if file := waiting.pop(name, None):
            for spec in file.depends:
                yield from visit(re.split(r"[ =<>!~\[]", spec)[0])
            yield file

    for name in list(waiting):
        yield from visit(name)


@dataclass
class Stager:
    """Makes an environment's stages from the bottom up, and remembers what the lower ones installed."""

    locked: Locked
    files: Files
    python: Python | None
    large: Collection[str]
    """The hashes of the packages and files that get a layer of their own."""
    _debs: tuple[Deb, ...] = field(default=(), init=False)
    _dpkg_may_differ: bool = field(default=False, init=False)
    _has_interpreter: bool = field(default=False, init=False)

    def base(self, layer: plan.Layer) -> Stage:
        debs = self.locked.group("debian", layer.name)
        own = final_files.own_files(self.files, from_scratch=not self.locked.base)
        if image := self.locked.base:
            # What its packages have diverted, and what its dpkg leaves out, is known only inside it.
            self._dpkg_may_differ = True
            self._has_interpreter = bool(image.conda_version("python"))
            adopt = self.run("adopting the image", ["adopt-base.sh"], [], Trim())
            found = (Layer((own,)), Layer((adopt,)), *self._debian(debs, Trim()))
            return Stage(layer.name, layer.summary, found, 0 if self._has_interpreter else None)
        self._debs = tuple(Deb(file, Trim()) for file in sorted(debs, key=lambda file: file.filename))
        together = DebSet(self._debs, (), "host")
        examples = [Download("apt-sources", one, "*/examples/*sources*") for one in debs if one.name == "apt"]
        inputs: list[Input] = [together, *examples, *self._tools(*DPKG_TOOLS)]
        inputs.append(Copy(scripts.script_files(self.files, ["install-debs.sh"])))
        configure = self.run("configuring Debian", ["configure-base.sh"], inputs, Trim())
        # base-passwd's preinst would write the same, but Podman makes up its own if these are missing.
        accounts = [
            Download(f"etc/{name}", one, f"usr/share/base-passwd/{name}.master", 0o644)
            for one in debs
            if one.name == "base-passwd"
            for name in ("passwd", "group")
        ]
        unpacked = Layer((own, *accounts, *self._debs), together)
        return Stage(layer.name, layer.summary, (unpacked, Layer((configure,))))

    def stage(self, layer: plan.Layer, copied: Sequence[File], variables: Mapping[str, str]) -> Stage:
        """`copied` is the layer's own files, and `variables` what its own commands see."""
        locked, traits = self.locked, layer.traits
        trim = Trim(traits.prune, traits.strip)
        found = list(self._debian(locked.group("debian", layer.name), trim))
        debs = [step for one in found for step in one.steps if isinstance(step, Deb)]
        self._debs += tuple(debs)

        conda = [Conda(file, trim, self.python) for file in needed_first(locked.group("conda", layer.name))]
        found += self._conda_layers(conda)
        interpreter = len(found) if any(one.file.name == "python" for one in conda) else None
        self._has_interpreter |= interpreter is not None
        if conda:
            inputs = [LinkScripts(tuple(conda)), *_pruned(conda)]
            found.append(Layer((self.run("running link scripts", ["link-scripts.sh"], inputs, trim),)))

        wheels = self._wheels(layer, trim)
        own = [Copy((file,)) for file in copied if file.sha256 in self.large]
        own += [Copy(rest)] if (rest := tuple(one for one in copied if one.sha256 not in self.large)) else []
        found += [*self._split(wheels), *(Layer((copy,)) for copy in own)]

        generated: list[Step] = []
        in_prefix = (copy for copy in own if any(file.path.startswith(f"{PREFIX}/") for file in copy.files))
        sources: tuple[Unpack, ...] = (*conda, *wheels, *in_prefix)
        if self._has_interpreter and sources:
            compiling = self.run("compiling bytecode", ["bytecode.sh"], [], None, result="output")
            generated.append(Bytecode(sources, compiling))
        built, commands = self._own_code(layer, trim, variables, _pruned([*debs, *conda, *wheels]))
        generated += built
        found += [Layer(tuple(generated))] if generated else []
        found += [Layer((one,)) for one in commands]
        version = f" {locked.version_of(layer)}" if layer.version else ""
        return Stage(layer.name, f"{layer.title}{version}. {layer.summary}", tuple(found), interpreter)

    def run(
        self,
        title: str,
        names: Sequence[str],
        inputs: Iterable[Input],
        trim: Trim | None,
        variables: Mapping[str, str] = _PLAIN,
        **settings: Any,
    ) -> Run:
        return Run(
            title, tuple(names), (scripts.runner(self.files, names, variables, trim), *inputs), **settings
        )

    def _tools(self, *names: str) -> Iterator[Download]:
        for name in names:
            (pattern,) = platform().tools[name].take
            yield Download(f"tools/{name}", self.locked.input(TOOLS, name), pattern)

    def _split(self, packages: Sequence[Package]) -> Iterator[Layer]:
        """Large packages come first, so that adding a small one does not send them to the engine again."""
        yield from (Layer((one,)) for one in packages if one.file.sha256 in self.large)
        if rest := tuple(one for one in packages if one.file.sha256 not in self.large):
            yield Layer(rest)

    def _debian(self, files: Iterable[Artifact], trim: Trim) -> Iterator[Layer]:
        if not (debs := tuple(Deb(file, trim) for file in sorted(files, key=lambda file: file.filename))):
            return
        together = DebSet(debs, (), "dpkg")
        if not self._dpkg_may_differ:
            together = DebSet(debs, self._debs, "either", len(self.locked.group("debian", layers.BASE)))
        inputs: list[Input] = [together, *self._tools(*DPKG_TOOLS)]
        if not self._dpkg_may_differ:
            yield from (replace(layer, debs=together) for layer in self._split(debs))
            inputs += _pruned(debs)
        yield Layer((self.run("configuring Debian packages", ["install-debs.sh"], inputs, trim),))

    def _conda_layers(self, packages: Sequence[Conda]) -> list[Layer]:
        found = list(self._split(packages))
        small = 0
        order = []
        for package in packages:
            if package.file.sha256 not in self.large:
                small += 1
            elif small:
                order.append((small, package))
        return [*found[:-1], replace(found[-1], yields_to=tuple(order))] if order else found

    def _wheels(self, layer: plan.Layer, trim: Trim) -> list[Wheel]:
        files = [file for file in self.locked.group("pypi", layer.name) if file.filename.endswith(".whl")]
        files += [
            self.locked.input(layer.name, name) for name, one in layer.traits.inputs.items() if one.install
        ]
        if not files:
            return []
        if not self.python:
            raise InputError(
                f"{layer.name} installs a wheel, but there is no Python", "Have it require 'python'."
            )
        return [Wheel(file, trim, self.python) for file in sorted(files, key=lambda file: file.filename)]

    def _own_code(
        self, layer: plan.Layer, trim: Trim, variables: Mapping[str, str], pruned: Sequence[Input]
    ) -> tuple[list[Run], list[Run]]:
        """The step that builds from source, and those that change the image in place."""
        traits = layer.traits
        given: list[Input] = [*pruned]
        for name in (name for name, wanted in traits.inputs.items() if not wanted.install):
            file = self.locked.input(layer.name, name)
            given.append(Download(f"inputs/{name}/{file.filename}", file))
        own = {role: read for role in ("compile", "script") if (read := self._component_file(layer, role))}
        sources = list(self._sources(layer))
        compilers = self.locked.group("debian", build_group(layer.name))
        tools = tuple(self._debian(compilers, Trim())) if sources or traits.compile or layer.commands else ()

        def step(title: str, names: list[str], inputs: list[Input], result: str = "changes") -> Run:
            return self.run(title, names, [*given, *inputs], trim, variables, tools=tools, result=result)

        built, commands = [], []
        if names := ["run-script.sh=compile"] * ("compile" in own) + ["build-wheels.sh"] * bool(sources):
            inputs = [own["compile"], *sources] if "compile" in own else sources
            built.append(step("building from source", names, inputs, "output"))
        if layer.commands:
            # As files, so that no character of a command means anything to a Dockerfile.
            texts = (
                self.files.text(f"commands/{n:05}", f"{text}\n") for n, text in enumerate(layer.commands)
            )
            commands.append(step("running commands", ["run-commands.sh"], [Copy(tuple(texts))]))
        if "script" in own:
            commands.append(step("running its script", ["run-script.sh=script"], [own["script"]]))
        return built, commands

    def _component_file(self, layer: plan.Layer, role: str) -> Copy | None:
        if not (name := getattr(layer.traits, role)):
            return None
        text = scripts.read_script(file_named(name))
        # It may divert a file, or change what dpkg leaves out. Then dpkg must unpack the packages above it.
        self._dpkg_may_differ |= role == "script" and bool(re.search(rb"dpkg|apt-get", text))
        return Copy((self.files.text(f"component/{role}", text),))

    def _sources(self, layer: plan.Layer) -> Iterator[Input]:
        """What build-wheels.sh reads: a folder for each source, and the order of their builds."""
        details: dict[str, dict[str, str | None]] = {}
        archives = (
            file for file in self.locked.group("pypi", layer.name) if not file.filename.endswith(".whl")
        )
        for file in needed_first(archives):
            yield Download(f"sources/{file.name}/archive/{file.filename}", file)
            details[file.name] = _details(file.subdirectory, file.given_version, file.editable)
        for project in layer.projects:
            copy = Copy(tuple(self.files.copies({"source": project.folder})))
            yield Archive(f"sources/{project.name}/source.tar", (copy,))
            details[project.name] = _details(
                None, "0" if project.version_from_git else None, project.editable
            )
        if not details:
            return
        texts = [self.files.text("sources/order", "".join(f"{name}\n" for name in details))]
        for name, told in details.items():
            texts += [
                self.files.text(f"sources/{name}/{key}", text)
                for key, text in told.items()
                if text is not None
            ]
            for file in self.locked.group("pypi", build_group(layer.name, name)):
                yield Download(f"sources/{name}/requires/{file.filename}", file)
        yield Copy((*texts, *scripts.script_files(self.files, ["editable.py"])))
        yield from self._tools("uv")


def _details(subdirectory: str | None, version: str | None, editable: bool) -> dict[str, str | None]:
    return {
        "subdirectory": subdirectory or "",
        "version": version or None,
        "editable": "" if editable else None,
    }


def _pruned(packages: Iterable[Package]) -> list[Input]:
    """Scripts may use the files that their layer prunes. Only bzip2 is too slow to be read again for that."""
    steps: tuple[Unpack, ...] = tuple(
        replace(one, trim=replace(one.trim, inverted=True))
        for one in packages
        if one.trim.prune and not one.file.filename.endswith(".tar.bz2")
    )
    return [Archive("pruned.tar", steps)] if steps else []
