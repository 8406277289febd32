"""Translate an image's config into the files and documents from which Apptainer reads the same settings."""

import json
import posixpath
import re
import shlex
from collections.abc import Mapping
from typing import Any

from envbuild.base.paths import WORK
from envbuild.image.flat import FlatImage
from envbuild.store.tree import FOLDER, PREFIX, Entry, Tree, in_memory, link

_VARIABLES = "/.singularity.d/env/10-docker2singularity.sh"
# Apptainer sets these itself, or its shell does.
_RESERVED = ("HOME", "PWD", "OPTIND", "UID", "GID")
# Apptainer applies --env only after it has read a script of this name, and --nv mounts the driver in libs.
_BASE = ".singularity.d/env/99-base.sh"
_HOST_LIBRARIES = "/.singularity.d/libs"
# With the driver, --nv brings the host's copies of these, which may need a newer glibc than the image has.
# Apptainer 1.5 puts the image's own first only if the image sets no LD_LIBRARY_PATH, and 1.4 never does.
_VENDOR_NEUTRAL = re.compile(
    rf"(?:(?:usr/)?lib/[^/]+-linux-gnu|usr/(?:local/)?lib|{PREFIX}/lib)/"
    r"lib(?:GL|GLX|EGL|GLdispatch|GLESv1_CM|GLESv2|OpenGL|OpenCL)\.so(?:\.\d+)?"
)
_OWN_LIBRARIES = ".singularity.d/own-libs"
_MOUNTED_FOLDERS = (".singularity.d/libs", "dev", "home", "proc", "root", "sys", "tmp", "var/tmp", WORK)
_MOUNTED_FILES = ("etc/hosts", "etc/resolv.conf")


def added_files(image: FlatImage) -> list[Tree]:
    """Return the trees to put on top of the image: mount points, and the settings in /.singularity.d."""
    settings = image.settings
    folders = (path.strip("/") for path in (*_MOUNTED_FOLDERS, settings.get("WorkingDir", "")))
    own = _own_libraries(image.stack.files)
    searched = f"/{_OWN_LIBRARIES}:{_HOST_LIBRARIES}" if own else _HOST_LIBRARIES
    scripts = {
        _VARIABLES.lstrip("/"): _variables(settings),
        _BASE: f'export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{searched}"\n',
        ".singularity.d/runscript": _runscript(settings),
    }
    files = {path: in_memory(text.encode(), 0o755) for path, text in scripts.items()}
    files[".singularity.d/labels.json"] = in_memory(_json(settings.get("Labels", {})))
    files |= dict.fromkeys(_MOUNTED_FILES, in_memory(b""))
    return [Tree({path: FOLDER for path in folders if path}), Tree(files | own, replaces=True)]


def _own_libraries(files: Mapping[str, Entry]) -> dict[str, Entry]:
    """Return links to the image's vendor-neutral libraries. As for the loader, the system's hide conda's."""
    found = [path for path in files if ".so" in path and _VENDOR_NEUTRAL.fullmatch(path)]
    found.sort(key=lambda path: (not path.startswith(PREFIX), path))
    return {f"{_OWN_LIBRARIES}/{posixpath.basename(path)}": link(f"/{path}") for path in found}


def documents(image: FlatImage) -> dict[str, bytes]:
    """Return the JSON documents for the SIF's header. `apptainer inspect` then needs to mount nothing."""
    attributes = {
        "environment": {_VARIABLES: _variables(image.settings)},
        "labels": image.settings.get("Labels", {}),
        "runscript": _runscript(image.settings),
    }
    return {
        "inspect-metadata.json": _json({"data": {"attributes": attributes}, "type": "container"}),
        "oci-config.json": _json(image.settings),
    }


def _variables(settings: Mapping[str, Any]) -> str:
    pairs = (entry.partition("=")[::2] for entry in settings.get("Env", ()))
    return "".join(
        f"export {name}={shlex.quote(value)}\n"
        for name, value in pairs
        if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name not in _RESERVED
    )


def _runscript(settings: Mapping[str, Any]) -> str:
    """Return what `apptainer run` starts. As with Docker, arguments replace Cmd and are not expanded."""
    command = shlex.join(settings.get("Cmd", ()))
    entrypoint = "".join(f"{shlex.quote(word)} " for word in settings.get("Entrypoint", ()))
    return f'#!/bin/sh\n[ $# -gt 0 ] || set -- {command}\nexec {entrypoint}"$@"\n'


def _json(document: object) -> bytes:
    return json.dumps(document, sort_keys=True).encode()
