"""Export an environment in a chosen format."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from envbuild.base import scratch
from envbuild.base.diagnostics import warn
from envbuild.build.data import DataMounts, data_mounts
from envbuild.image.exporters import EngineExporter, Exporter, PulledExporter, StoreExporter
from envbuild.image.lookup import Image
from envbuild.image.sif.squashfs import install_mksquashfs
from envbuild.image.sif.writer import choose_writer
from envbuild.image.stack import StoredImage
from envbuild.lock.programs import lock_program
from envbuild.plan.model import Environment
from envbuild.publish import destinations
from envbuild.publish.policy import restricted_components, warn_of_mounted_data
from envbuild.publish.slurm.folder import refuse_to_overwrite, write_data, write_script
from envbuild.publish.slurm.job import plan_job
from envbuild.publish.slurm.mpi import Mpi, find_mpi
from envbuild.publish.slurm.resources import Resources
from envbuild.publish.slurm.script import render_script
from envbuild.workspace import Workspace
from envbuild.workspace.images import (
    accept_if_chosen,
    current_image,
    image_in_store,
    is_current,
    locked_recipe,
    not_in_store,
    own_image,
    pulled_image,
    was_pulled_by_tag,
    why_pulled_is_stale,
)
from envbuild.workspace.trust.gate import inside

_SUFFIXES = {"oci": ".oci.tar", "docker": ".tar", "apptainer": ".sif"}


def export(
    workspace: Workspace, environment: Environment, kind: str, given: str, resources: Resources
) -> list[Path]:
    """Export an environment's image in the format `kind`, and return the paths that were written.

    `given` is the file or folder to write to, as the user typed it. Only a Slurm job uses `resources`.
    """
    workspace.require_trust()
    stem = destinations.stem_of(environment.image)
    if kind == "slurm":
        return _export_job(workspace, environment, Path(given), stem, resources)
    path = destinations.writable(destinations.file_for(given, stem + _SUFFIXES[kind]), destinations.IMAGE)
    with _exporter(workspace, environment) as exporter:
        if kind == "apptainer":
            _write_sif(workspace, exporter, path)
        elif kind == "oci":
            exporter.write_oci(path)
        else:
            exporter.write_docker(path)
    warn_of_mounted_data(environment)
    return [path]


def _export_job(
    workspace: Workspace, environment: Environment, folder: Path, stem: str, resources: Resources
) -> list[Path]:
    image, data = inside(folder, f"{stem}.sif"), inside(folder, f"{stem}.data")
    refuse_to_overwrite(folder, data)
    destinations.writable(image, destinations.IMAGE)
    with _exporter(workspace, environment) as exporter:
        mounts = _data_mounts(workspace, environment)
        copied = write_data(data, mounts.folders)
        mpi = _write_sif(workspace, exporter, image)
    job = plan_job(environment, resources, image, data, mounts, mpi)
    return [image, *copied, *write_script(folder, render_script(job))]


def _data_mounts(workspace: Workspace, environment: Environment) -> DataMounts:
    if not environment.mounted_data:
        return DataMounts()
    # An image from `pull --tag` may be stale, but only a lock that is up to date says what the data is.
    locked_recipe(workspace, environment)
    return data_mounts(workspace.store, workspace.fetcher, environment, workspace.lock[environment.key])


def _write_sif(workspace: Workspace, exporter: Exporter, path: Path) -> Mpi | None:
    """Write an image as a SIF file, and return the MPI that it holds."""
    lock = partial(lock_program, workspace.connections)
    writer = choose_writer(partial(install_mksquashfs, workspace.store, workspace.fetcher, lock))
    with scratch.beside(path) as folder:
        written, flat = writer.write(exporter, folder)
        os.replace(written, path)
    return find_mpi(flat.stack.files)


@contextmanager
def _exporter(workspace: Workspace, environment: Environment) -> Iterator[Exporter]:
    """Yield an exporter of the current image, or of one that the user pulled with `--tag`.

    It reads from the store, or from the engine if the store lacks that image.
    """
    if restricted := restricted_components(environment):
        listed = ", ".join(restricted)
        warn("not-redistributable", f"{environment.image} holds {listed}, which may not be redistributed")
    with workspace.using_store(), pulled_image(workspace, environment, or_chosen=True) as pulled:
        if pulled:
            if why := why_pulled_is_stale(workspace, environment, pulled):
                accept_if_chosen(workspace, replace(pulled.image, reference=environment.image), why)
            yield PulledExporter(pulled, environment.image, environment.platform)
        else:
            yield _built_exporter(workspace, environment)


def _built_exporter(workspace: Workspace, environment: Environment) -> Exporter:
    engine, stored = workspace.engine_if_any, image_in_store(workspace, environment)
    image = own_image(workspace, environment) if engine else None
    if stored and not _is_preferred(workspace, environment, image, stored):
        return StoreExporter(stored, environment.image, environment.platform)
    if not engine:
        raise not_in_store(environment)
    return EngineExporter(engine, current_image(workspace, environment, or_chosen=True), environment.platform)


def _is_preferred(
    workspace: Workspace, environment: Environment, image: Image | None, stored: StoredImage
) -> bool:
    """Return whether the engine has another image than the store's, which the other commands would use."""
    if not image or image.id == stored.id:
        return False
    return was_pulled_by_tag(workspace, image) or is_current(workspace, environment, image)
