"""Make the stage of each planned layer, with its steps in the order in which installers would work."""

import re
from collections.abc import Mapping, Sequence

from envbuild.base.parsing.text import file_named
from envbuild.lock.model import Locked
from envbuild.plan.model import Layer
from envbuild.render.model import Stage
from envbuild.render.scripts import read_script
from envbuild.render.step_factory import RecipeSteps
from envbuild.sources.debian import DEBIAN
from envbuild.sources.debian.install import bootstrap
from envbuild.sources.model import BASE_GROUP, Group
from envbuild.sources.protocol import Installation, InstallContext
from envbuild.sources.pruning import pruned_files_input
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.install import build_script, sdist_build_inputs
from envbuild.sources.registry import PACKAGE_SOURCES
from envbuild.sources.steps import (
    Bytecode,
    CopiedFile,
    Copy,
    Download,
    Interpreter,
    LayerSteps,
    PackageStep,
    Pruning,
    Run,
    RunInput,
    Step,
    Unpack,
)
from envbuild.store.tree import PREFIX


class StageBuilder:
    """Makes an environment's stages from the bottom up, and remembers what the lower ones installed."""

    def __init__(
        self,
        locked: Locked,
        steps: RecipeSteps,
        python: Interpreter | None,
        optional_link_scripts: Sequence[str],
    ) -> None:
        self._locked = locked
        self._steps = steps
        self._python = python
        self._optional_link_scripts = tuple(optional_link_scripts)
        self._base: tuple[PackageStep, ...] = ()
        self._below: tuple[PackageStep, ...] = ()
        # A base image's dpkg diversions and path exclusions are known only inside that image.
        self._system_is_known = not locked.base
        self._has_interpreter = bool(locked.base and locked.base.conda_version("python"))

    def base(self, layer: Layer) -> Stage:
        """Return the lowest stage, which bootstraps Debian or adapts a base image."""
        debs = self._locked.group(DEBIAN, BASE_GROUP)
        # This file sorts last, so conda's libraries only fill gaps, and never replace one of the system's.
        own = (self._steps.text("etc/ld.so.conf.d/zz-conda.conf", f"/{PREFIX}/lib\n"),)
        if not self._locked.base:
            system = bootstrap(debs, own, self._steps)
            self._base = tuple(system.packages)
            return Stage(layer.name, layer.summary, tuple(system.layers))
        adopt = self._steps.run("adopting the image", ["adopt-base.sh"], [], Pruning())
        upgrades = DEBIAN.install(debs, self._context(layer, Pruning()))
        layers = (LayerSteps((Copy(own),)), LayerSteps((adopt,)), *upgrades.layers)
        return Stage(layer.name, layer.summary, layers, 0 if self._has_interpreter else None)

    def stage(self, layer: Layer, copied: Sequence[CopiedFile], variables: Mapping[str, str]) -> Stage:
        """Return the stage of a layer above the base.

        `copied` lists the files that the layer copies in, and `variables` is the environment of its commands.
        """
        steps, pruning = self._steps, Pruning(layer.settings.prune, layer.settings.strip)
        installed = self._install_packages(layer, pruning)
        own = [Copy((file,)) for file in copied if steps.is_large(file)]
        own += [Copy(rest)] if (rest := tuple(file for file in copied if not steps.is_large(file))) else []
        layers = [*installed.layers, *(LayerSteps((copy,)) for copy in own)]

        generated: list[Step] = []
        to_compile: list[Unpack] = [one for one in installed.packages if one.has_python_files]
        to_compile += [copy for copy in own if any(file.path.startswith(f"{PREFIX}/") for file in copy.files)]
        if self._has_interpreter and to_compile:
            compiling = steps.run("compiling bytecode", ["bytecode.sh"], [], None, result="output")
            generated.append(Bytecode(tuple(to_compile), compiling))
        built, commands = self._custom_steps(
            layer, pruning, variables, pruned_files_input(installed.packages)
        )
        generated += built
        layers += [LayerSteps(tuple(generated))] if generated else []
        layers += [LayerSteps((one,)) for one in commands]
        version = f" {self._locked.version_of(layer)}" if layer.version else ""
        return Stage(
            layer.name, f"{layer.title}{version}. {layer.summary}", tuple(layers), installed.interpreter
        )

    def _context(self, layer: Layer, pruning: Pruning) -> InstallContext:
        wheels = (
            self._locked.input(layer.name, name) for name, one in layer.settings.inputs.items() if one.install
        )
        return InstallContext(
            layer.name,
            pruning,
            self._steps,
            self._python,
            self._base,
            self._below,
            self._system_is_known,
            tuple(wheels),
            self._optional_link_scripts,
        )

    def _install_packages(self, layer: Layer, pruning: Pruning) -> Installation:
        layers: list[LayerSteps] = []
        packages: list[PackageStep] = []
        interpreter = None
        for source in PACKAGE_SOURCES:
            part = source.install(
                self._locked.group(source, Group.installed(layer.name)), self._context(layer, pruning)
            )
            if part.interpreter is not None:
                interpreter, self._has_interpreter = len(layers) + part.interpreter, True
            layers += part.layers
            packages += part.packages
            self._below += tuple(part.packages)
        return Installation(layers, packages, interpreter)

    def _custom_steps(
        self, layer: Layer, pruning: Pruning, variables: Mapping[str, str], pruned: Sequence[RunInput]
    ) -> tuple[list[Run], list[Run]]:
        """Return the step that builds from source, and the steps that change the image in place."""
        locked, settings, steps = self._locked, layer.settings, self._steps
        common_inputs: list[RunInput] = [*pruned]
        for name in (name for name, wanted in settings.inputs.items() if not wanted.install):
            file = locked.input(layer.name, name)
            common_inputs.append(Download(f"inputs/{name}/{file.filename}", file))
        own = {role: read for role in ("compile", "script") if (read := self._component_file(layer, role))}
        sources = list(sdist_build_inputs(locked.section(PYPI.name), layer.name, layer.projects, steps))
        common_inputs += [steps.activation()] if sources or layer.commands else []
        compilers = (
            locked.group(DEBIAN, Group.build(layer.name))
            if sources or settings.compile or layer.commands
            else ()
        )
        tools = tuple(DEBIAN.install(compilers, self._context(layer, Pruning())).layers)

        def step(title: str, names: list[str], inputs: list[RunInput], result: str = "changes") -> Run:
            if self._python and self._python.version == "2.7":
                names = [*names, "old-python/drop-bytecode.sh"]
            return steps.run(
                title, names, [*common_inputs, *inputs], pruning, variables, tools=tools, result=result
            )

        built, commands = [], []
        wheels = [build_script(locked.section(PYPI.name))] if sources else []
        if names := ["run-script.sh=compile"] * ("compile" in own) + wheels:
            inputs = [own["compile"], *sources] if "compile" in own else sources
            built.append(step("building from source", names, inputs, "output"))
        if layer.commands:
            # Commands are passed as files, so that none of their characters needs escaping in a Dockerfile.
            texts = (steps.text(f"commands/{n:05}", f"{text}\n") for n, text in enumerate(layer.commands))
            script = "run-commands.sh=compiling" if compilers else "run-commands.sh"
            commands.append(step("running commands", [script], [Copy(tuple(texts))]))
        if "script" in own:
            commands.append(step("running its script", ["run-script.sh=script"], [own["script"]]))
        return built, commands

    def _component_file(self, layer: Layer, role: str) -> Copy | None:
        """Return the input that holds the component's `compile` or `script` file, if it has one."""
        if not (name := getattr(layer.settings, role)):
            return None
        text = read_script(file_named(name))
        # The script may add a dpkg diversion or path exclusion. dpkg itself must then unpack the packages of
        # the layers above.
        if role == "script" and re.search(rb"dpkg|apt-get", text):
            self._system_is_known = False
        return Copy((self._steps.text(f"component/{role}", text),))
