"""Gather facts about the machine, without locking or building anything."""

import os
import platform
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from envbuild.base import paths
from envbuild.base.platforms import Platform
from envbuild.engine.emulation import can_run
from envbuild.engine.host.hardware import find_hardware
from envbuild.engine.info import EngineFacts, engine_facts
from envbuild.errors import HostError, as_envbuild_error
from envbuild.features.diagnose.doctor.facts import DiskFacts, Facts, ImageFacts, SystemFacts
from envbuild.features.diagnose.doctor.gpu_code import scan_image
from envbuild.features.diagnose.doctor.probe import probe_repositories
from envbuild.image.lookup import inspect_image
from envbuild.lock import file as lock_file
from envbuild.lock.cuda import cuda_versions
from envbuild.plan.host_flags import hardware_query
from envbuild.plan.model import Environment
from envbuild.sources.registry import PACKAGE_SOURCES
from envbuild.store.artifact import Artifact
from envbuild.workspace import Workspace
from envbuild.workspace.images import is_current

_BINFMT = Path("/proc/sys/fs/binfmt_misc")


def gather(workspace: Workspace, environment: Environment | None, platform_asked: Platform) -> Facts:
    """Return the facts that matter to an environment, or to all of the matrix's if none is given."""
    environments = [environment] if environment else list(workspace.plan.environments.values())
    engine, trouble = None, None
    try:
        engine = engine_facts(workspace.engine)
    except (HostError, OSError) as caught:
        error = as_envbuild_error(caught)
        trouble = (error.cause, error.way_out)
    locked = [workspace.lock[one.key] for one in environments if not workspace.why_stale(one)]
    files = list({file.sha256: file for one in locked for file in one.files()}.values())
    # Without an environment, the question is about the machine, and not about vendors' servers.
    probed = files if environment else [file for file in files if not file.direct_url]
    store = _nearest_existing(workspace.store.root)
    return Facts(
        system=_system(),
        engine=engine,
        engine_trouble=trouble,
        platforms={str(platform_asked): can_run(workspace.engine, platform_asked)} if engine else {},
        store_disk=_disk(workspace.store.root),
        store_writable=store.is_dir() and os.access(store, os.W_OK | os.X_OK),
        engine_disk=_engine_disk(engine) if engine else None,
        sources=probe_repositories(
            workspace.store,
            workspace.connections.mirrors,
            probed or _sample_files(environments),
            count=bool(probed),
        ),
        hardware=find_hardware(
            hardware_query([host for one in environments for host in one.host_needs], gpus=True), engine
        ),
        image=_image(workspace, environment, files, has_engine=bool(engine)) if environment else ImageFacts(),
        cuda={
            one.key: cuda_versions(workspace.lock.get(one.key))
            for one in workspace.plan.environments.values()
        },
        is_locked=len(locked) == len(environments),
    )


def _system() -> SystemFacts:
    emulates = None
    with suppress(OSError):
        handlers = [file.name for file in _BINFMT.iterdir()]
        emulates = any("x86_64" in name or "rosetta" in name.lower() for name in handlers)
    return SystemFacts(platform.system(), platform.machine(), platform.release(), emulates)


def _nearest_existing(path: Path) -> Path:
    """Return the path, or its nearest parent that exists.

    Most users cannot look inside the engine's folder, and the store may not exist yet.
    """
    return next((one for one in (path, *path.parents) if os.path.exists(one)), path)


def _disk(folder: Path) -> DiskFacts | None:
    existing = _nearest_existing(folder)
    try:
        return DiskFacts(str(folder), shutil.disk_usage(existing).free, existing.stat().st_dev)
    except OSError:
        return None


def _engine_disk(engine: EngineFacts) -> DiskFacts | None:
    is_elsewhere = engine.in_desktop or engine.remote or engine.kernel != platform.release()
    return None if is_elsewhere or not engine.folder else _disk(Path(engine.folder))


def _sample_files(environments: list[Environment]) -> list[Artifact]:
    """Return files of the shipped lock, with which to probe the repositories when there is no lock yet."""
    settings = [layer.settings for one in environments for layer in one.layers]
    source_names = [source.name for source in PACKAGE_SOURCES if any(one.specs(source) for one in settings)]
    shipped = next(iter(lock_file.read_lock(lock_file.lock_path(paths.default_matrix())).values()))
    return [file for section in source_names for file in shipped.section(section).files()]


def _image(
    workspace: Workspace, environment: Environment, files: list[Artifact], *, has_engine: bool
) -> ImageFacts:
    if not files:
        return ImageFacts()
    facts = ImageFacts(
        inputs_size=sum(file.size or 0 for file in files),
        download_size=sum(file.size or 0 for file in files if not workspace.store.path(file.sha256).exists()),
    )
    image = inspect_image(workspace.engine, environment.image) if has_engine else None
    if not image or not is_current(workspace, environment, image):
        return facts
    facts = replace(facts, built=True)
    if not any(host.gpu for host in environment.host_needs):
        return facts
    optional = [pattern for layer in environment.layers for pattern in layer.settings.optional_libraries]
    try:
        return replace(facts, gpu_code=scan_image(workspace.engine, image.engine_id, optional))
    except HostError as error:
        return replace(facts, scan_trouble=error.cause)
