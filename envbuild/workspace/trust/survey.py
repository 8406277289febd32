"""List everything that a matrix, with its components, dependency files and lock, asks of this machine."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from envbuild.base.logins import quote_logins
from envbuild.base.parsing.text import file_named, is_shipped_text, located, place_of
from envbuild.errors import InputError
from envbuild.lock.environment import why_stale
from envbuild.lock.model import Locked
from envbuild.matrix.check import Check
from envbuild.matrix.component import LayerSettings
from envbuild.net import transport
from envbuild.net.settings import Settings
from envbuild.plan.extras import split_pattern
from envbuild.plan.model import Environment, FilePattern, Layer, Plan
from envbuild.project.files.contents import Contents
from envbuild.project.files.listing import ProjectFiles
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.spec import parse_conda
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.spec import ARCHIVES, parse_pip
from envbuild.store.artifact import Artifact
from envbuild.workspace.trust import access
from envbuild.workspace.trust.access import Access, Folder

_PACKAGE_FILES = (*ARCHIVES, ".conda", ".deb", "repodata.json", "Packages")


class Survey:
    """Lists what one plan asks for. Shipped matrices and components, and the user's settings, are trusted."""

    def __init__(self, matrix: Path, plan: Plan, settings: Settings) -> None:
        self._folder = Folder(matrix)
        self._matrix = matrix
        self._plan = plan
        self._settings = settings
        # Environments share the settings of their layers.
        layers = (layer for environment in plan.by_key.values() for layer in environment.layers)
        self._layers = {id(layer.settings): layer for layer in layers}.values()

    @cached_property
    def _own_layers(self) -> list[Layer]:
        return [one for one in self._layers if not _is_shipped(one)]

    def of_bundle(self) -> Iterator[Access]:
        """Yield the devices and privileges, which are all that a bundle's plan can ask for.

        Nothing shows that its layers are the shipped components that they are named after. So that those
        still need no trust on most machines, a device counts only if this machine has it.
        """
        from envbuild.engine.host.hardware import find_hardware
        from envbuild.plan.host_flags import hardware_query

        hosts = [layer.settings.host for layer in self._layers]
        found = find_hardware(hardware_query(hosts, gpus=False), None)
        has_android = bool(found.android.server_port or found.android.usb_nodes)
        for host in hosts:
            devices = tuple(one for one in host.devices if one.path in found.devices)
            present = host.model_copy(update={"devices": devices, "adb": host.adb and has_android})
            yield from access.privileges(present)

    def of_published(self, downloads: Iterable[Artifact]) -> Iterator[Access]:
        """Yield what a published image asks for. `downloads` are the files that its containers are given."""
        yield from self.of_bundle()
        for environment in self._plan.by_key.values():
            yield from self._of_environment(environment)
        for file in downloads:
            if file.direct_url:
                yield from self.of_address(file.direct_url)

    def of_matrix(self, read: Iterable[Path], lock: Mapping[str, Locked]) -> Iterator[Access]:
        """Yield everything but the registry. `read` has the files that the plan was made from."""
        environments = self._plan.by_key.values()
        # What is read of a local project is part of reading its folder.
        projects = {one.folder.resolve() for layer in self._layers for one in layer.projects}
        other_files = (file for file in read if projects.isdisjoint(file.resolve().parents))
        yield from own_files(self._matrix, other_files)
        for layer in self._own_layers:
            yield from self._of_layer(layer)
        checks = {id(check): check for one in environments for check in one.checks}
        for check in checks.values():
            if not is_shipped_text(check.name):
                yield from self._of_check(check)
        for environment in environments:
            yield from self._of_environment(environment)
        for image in dict.fromkeys(one.base.image for one in environments if one.base.image):
            yield from access.base_image_login(image)
        for address in self._plan.addresses.values():
            if not is_shipped_text(address):
                yield from self.of_address(address)
                yield from self._of_local_repository(address)
        for environment in environments:
            if environment.key in lock:
                yield from self._of_lock(environment, lock[environment.key])
        for layer in self._own_layers:
            yield from access.privileges(layer.settings.host)

    def of_address(self, address: str) -> Iterator[Access]:
        for one in self._folder.address(address):
            if one != access.netrc_login(address) or not self._is_users_choice(address):
                yield one

    def _is_users_choice(self, address: str) -> bool:
        mirrors = (mirror for some in self._settings.mirrors.values() for mirror in some)
        return (
            access.server_of(address) in map(access.server_of, mirrors) or address in self._shipped_addresses
        )

    @cached_property
    def _shipped_addresses(self) -> set[str]:
        return {url for one in self._layers if _is_shipped(one) for url in _addresses(one.settings)}

    def _of_layer(self, layer: Layer) -> Iterator[Access]:
        settings = layer.settings
        for where, path in layer.files.items():
            if pattern := layer.patterns.get(where):
                yield from self._of_match(path, pattern)
            else:
                yield from self._folder.read(path)
        for project in layer.projects:
            yield from self._folder.project(project.folder, editable=project.editable)
        for name in filter(None, (settings.script, settings.compile, *settings.imports.code)):
            yield from self._folder.read(file_named(name), place_of(name))
        yield from self._of_packages(_addresses(settings))

    def _of_packages(self, addresses: Iterable[str]) -> Iterator[Access]:
        for address in addresses:
            yield from self.of_address(address)
            # Only a git repository has such an address here, and its submodules may be any local folders.
            repository = transport.path_of(address)
            if repository and not self._folder.outside(repository):
                yield Access(f"read the submodules of {repository}, wherever they are", place_of(address))

    def _of_match(self, path: Path, pattern: FilePattern) -> Iterator[Access]:
        start, name = pattern.folder.resolve(), path.relative_to(pattern.folder).as_posix()
        if os.path.realpath(path) == str(start / name):
            # The pattern stands for its matches, so that one more file does not make the list grow.
            if self._folder.outside(path):
                yield Access(
                    f"read {start.joinpath(*split_pattern(pattern.text)[1])}", place_of(pattern.text)
                )
        elif asked := list(self._folder.read(path)):
            # A link that is ignored is not followed.
            is_link = os.path.realpath(path.parent) == str((start / name).parent)
            files = ProjectFiles(str(self._folder.path))
            if not is_link or any(one.verdict.is_in for one in files.matched(str(start), {name}, Contents())):
                yield from asked

    def _of_check(self, check: Check) -> Iterator[Access]:
        for name in check.files:
            yield from self._folder.read(file_named(name), place_of(name))
        for one in check.inputs.values():
            for spec in one.specs().values():
                if address := _address_in(spec):
                    yield from self.of_address(address)

    def _of_environment(self, environment: Environment) -> Iterator[Access]:
        yield from self._of_packages(filter(None, map(_address_in, environment.repositories.pip.overrides)))
        for volume in environment.host.volumes:
            yield from self._folder.mount(volume)
        for port in environment.host.ports:
            yield from access.open_port(port)
        if environment.origin:
            for parent in environment.origin.matrix.parents:
                lock = parent.with_suffix(".lock")
                if lock.is_symlink():
                    yield from self._folder.read(lock)

    def _of_local_repository(self, address: str) -> Iterator[Access]:
        """Yield what a folder or a page of packages in the matrix's folder leads to."""
        path = transport.path_of(address)
        if not path or self._folder.outside(path):
            return
        for file in (*path.glob("*"), *path.glob("*/*")):
            if file.name.endswith(_PACKAGE_FILES):
                yield from self._folder.read(file)
        if path.is_file() and not path.name.endswith(_PACKAGE_FILES):
            from pypi_simple import RepositoryPage

            for link in RepositoryPage.from_html(path.read_bytes(), address).links:
                yield from self.of_address(link.url)

    def _of_lock(self, environment: Environment, locked: Locked) -> list[Access]:
        files = locked.files()
        addresses = [file.direct_url for file in files if file.direct_url]
        addresses += filter(None, map(_channel_address, dict.fromkeys(file.repository for file in files)))
        asked = [one for address in addresses for one in self.of_address(address)]
        # An entry that is out of date is resolved again, from the plan's addresses.
        return [] if asked and why_stale(environment, locked) else asked


def own_files(matrix: Path, read: Iterable[Path]) -> Iterator[Access]:
    """Yield the matrix and its lock if they are links that lead outside, and the files read from there."""
    folder = Folder(matrix)
    yield from folder.write(matrix)
    yield from folder.write(matrix.with_suffix(".lock"))
    for file in read:
        if file != matrix:
            yield from folder.read(file)


def of_registry(written: str | None) -> Iterator[Access]:
    if written:
        host = re.sub("^https?://", "", written.strip().lower()).partition("/")[0]
        yield from access.registry_login(host, place_of(written))


def of_typed(matrix: Path, pip: Iterable[str], conda: Iterable[str]) -> Iterator[Access]:
    """Yield what packages on the command line themselves name. Their paths start from the current folder."""
    folder = Folder(matrix)
    for line in map(parse_pip, pip):
        if line.path:
            yield from folder.project(Path(line.path, line.subdirectory), editable=line.editable)
        elif line.url:
            yield from folder.address(line.url)
    for channel in (parse_conda(quote_logins(spec)).channel for spec in conda):
        if address := _channel_address(channel):
            yield from folder.address(address)


def _is_shipped(layer: Layer) -> bool:
    """Return whether a layer is that of a shipped component."""
    return layer.version is not None and is_shipped_text(layer.title)


def _addresses(settings: LayerSettings) -> Iterator[str]:
    """Yield the addresses of a layer's single files, and those that its packages are given by."""
    inputs = [*settings.inputs.values(), *settings.stand_ins.values()]
    inputs += (one for check in settings.checks for one in check.inputs.values())
    specs = [spec for one in inputs for spec in one.specs().values()]
    for spec in (*specs, *settings.specs(PYPI), *settings.specs(CONDA)):
        if address := _address_in(spec):
            yield address


def _address_in(spec: str) -> str | None:
    """Return the address in a file's URL, a conda spec or a pip requirement, if it has one."""
    if re.fullmatch(r"https?://\S+", spec) and "::" not in spec.rpartition("/")[2]:
        return spec
    with suppress(InputError):
        if "::" in spec and "@" not in spec:
            return _channel_address(parse_conda(spec).channel)
        if re.search(r"://|git\+|\$\{", spec) and (url := parse_pip(spec).url):
            return located(url, place_of(spec))
    return None


def _channel_address(name: str) -> str | None:
    """Return the address that a repository's name stands for. conda takes a URL or a path for a name."""
    if "://" in name:
        return name
    return Path(name).expanduser().absolute().as_uri() if name.startswith(("/", ".", "~/")) else None
