"""Install a hash-locked Podman in envbuild's cache, for Linux machines that have no container engine."""

import json
import os
import platform
import shutil
import sys
from pathlib import Path

from envbuild.base import atomic
from envbuild.base.versions import major_minor
from envbuild.engine.service import Service, runtime_folder
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher
from envbuild.store.layout import ENGINE
from envbuild.store.programs import LockProgram, Program

PODMAN = Program(
    name="engine",
    title="the embedded engine",
    # Podman links SQLite without declaring it.
    specs=("podman=5.8", "libsqlite"),
    # Podman 5 no longer uses CNI, and nothing that we run uses the others.
    unused=(
        "cni",
        "cni-plugins",
        "jq",
        "oniguruma",
        "icu",
        "libstdcxx",
        "libstdcxx-ng",
        "libgomp",
        "_openmp_mutex",
    ),
    oldest_glibc="2.28",
    alternative="Docker or Podman",
)
_SHARED_FILE_SYSTEMS = ("nfs", "nfs4", "lustre", "gpfs", "beegfs", "cifs", "overlay")


def embedded_service(store: Store, fetcher: Fetcher, lock: LockProgram | None) -> Service:
    """Install and configure the embedded Podman if necessary, and return its service, not yet started."""
    home = store.folder(ENGINE)
    runtime = runtime_folder(str(home))
    with store.exclusive("engine"):
        prefix = PODMAN.install(fetcher, home, lock)
        _configure(home, prefix, runtime)
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("CONTAINER", "LD_"))
    }
    variables |= {
        "PATH": os.pathsep.join((str(prefix / "bin"), os.environ.get("PATH", ""), "/usr/sbin", "/sbin")),
        "HOME": str(home),
        # conmon rejects a path that its locale cannot encode.
        "LC_ALL": "C.UTF-8",
        "XDG_CACHE_HOME": str(home / ".cache"),
        "XDG_CONFIG_HOME": str(home / ".config"),
        "XDG_DATA_HOME": str(home / "data"),
        "XDG_RUNTIME_DIR": str(runtime),
        # Podman copies each build context here, and /tmp is often small.
        "TMPDIR": str(home / "tmp"),
        "CONTAINERS_CONF": str(home / "containers.conf"),
        "CONTAINERS_STORAGE_CONF": str(home / "storage.conf"),
        "CONTAINERS_REGISTRIES_CONF": str(home / "registries.conf"),
    }
    if not shutil.which("newuidmap"):
        # Podman fails if the user has subordinate IDs that it cannot map. This user name has none.
        variables["USER"] = "envbuild-single-user"
    pause_file = runtime / "libpod/tmp/pause.pid"
    return Service(str(prefix / "bin/podman"), variables, runtime, pause_file, scratch=home / "tmp")


def _configure(home: Path, prefix: Path, runtime: Path) -> None:
    assert sys.platform == "linux"
    import resource

    def text(value: object) -> str:
        return json.dumps(value, default=str, ensure_ascii=False)

    # Podman's defaults are above many machines' hard limits, which only root may raise.
    limits = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    hard = {name: resource.getrlimit(limit)[1] for name, limit in limits.items()}
    files = {
        "containers.conf": f"""
            [containers]
            default_ulimits = {text([f"{name}={value}:{value}" for name, value in hard.items()])}
            seccomp_profile = {text(prefix / "share/containers/seccomp.json")}
            cgroups = "no-conmon"
            log_driver = "k8s-file"
            default_sysctls = []
            keyring = false
            http_proxy = false
            [network]
            default_rootless_network_cmd = "slirp4netns"
            network_config_dir = {text(home / "networks")}
            [engine]
            runtime = "runc"
            cgroup_manager = "cgroupfs"
            events_logger = "file"
            lock_type = "file"
            # After an exec, conmon would otherwise stay for five minutes.
            exit_command_delay = 5
            tmp_dir = {text(runtime / "libpod/tmp")}
            image_copy_tmp_dir = {text(home / "tmp")}
            conmon_path = {text([prefix / "bin/conmon"])}
            helper_binaries_dir = {text([prefix / name for name in ("bin", "lib/podman", "libexec/podman")])}
            [engine.runtimes]
            runc = {text([prefix / "bin/runc"])}
        """,
        "storage.conf": f"""
            [storage]
            driver = {text(_storage_driver(home))}
            graphroot = {text(home / "storage")}
            rootless_storage_path = {text(home / "storage")}
            runroot = {text(runtime / "storage")}
        """,
        # Allow plain HTTP to a registry on this machine, as Docker does.
        "registries.conf": "".join(
            f'[[registry]]\nlocation = "{host}"\ninsecure = true\n' for host in ("localhost", "127.0.0.1")
        ),
        ".config/containers/policy.json": text({"default": [{"type": "insecureAcceptAnything"}]}),
    }
    for name, content in files.items():
        if not (home / name).exists() or (home / name).read_text(encoding="utf-8") != content:
            atomic.write_text(home / name, content)


def _storage_driver(home: Path) -> str:
    """Return the storage driver that is already in use, or else the best one for this machine.

    An unprivileged overlay needs Linux 5.13 and a local disk. vfs copies files, but works anywhere.
    """
    for driver in ("overlay", "vfs"):
        if (home / "storage" / f"{driver}-images").exists():
            return driver
    mounts = [line.split() for line in Path("/proc/mounts").read_text(errors="replace").splitlines()]
    containing_mounts = [
        (len(fields[1]), fields[2]) for fields in mounts if home.resolve().is_relative_to(fields[1])
    ]
    is_local = not containing_mounts or max(containing_mounts)[1] not in _SHARED_FILE_SYSTEMS
    return "overlay" if is_local and major_minor(platform.release()) >= (5, 13) else "vfs"
