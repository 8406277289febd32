"""Translate an image's config into the files and documents from which Apptainer reads the same settings."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from envbuild.image.flat import FlatImage
from envbuild.paths import WORK
from envbuild.store.tree import FOLDER, Tree, in_memory

_VARIABLES = "/.singularity.d/env/10-docker2singularity.sh"
# Apptainer sets these itself, or its shell does.
_RESERVED = ("HOME", "PWD", "OPTIND", "UID", "GID")
# Apptainer applies --env only after it has read a script of this name, and --nv mounts the driver in libs.
_BASE = ".singularity.d/env/99-base.sh"
_BASE_SCRIPT = 'export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/.singularity.d/libs"\n'
_MOUNTED_FOLDERS = (".singularity.d/libs", "dev", "home", "proc", "root", "sys", "tmp", "var/tmp", WORK)
_MOUNTED_FILES = ("etc/hosts", "etc/resolv.conf")


def added_files(image: FlatImage) -> list[Tree]:
    """Return the trees to put on top of the image: mount points, and the settings in /.singularity.d."""
    settings = image.settings
    folders = (path.strip("/") for path in (*_MOUNTED_FOLDERS, settings.get("WorkingDir", "")))
    scripts = {
        _VARIABLES.lstrip("/"): _variables(settings),
        _BASE: _BASE_SCRIPT,
        ".singularity.d/runscript": _runscript(settings),
    }
    files = {path: in_memory(text.encode(), 0o755) for path, text in scripts.items()}
    files[".singularity.d/labels.json"] = in_memory(_json(settings.get("Labels", {})))
    files |= dict.fromkeys(_MOUNTED_FILES, in_memory(b""))
    return [Tree({path: FOLDER for path in folders if path}), Tree(files, replaces=True)]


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
