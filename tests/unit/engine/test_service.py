"""Starting Podman's service, with a script in Podman's place."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from envbuild.engine import service
from envbuild.errors import HostError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux runs a service")

LISTENS = f"""#!{sys.executable}
import socket, sys, time
listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[-1].removeprefix("unix://"))
listener.listen()
time.sleep(600)
"""


@pytest.fixture
def folder():
    """A folder whose path is short enough for a socket."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def service_of(script, folder):
    (folder / "podman").write_text(script)
    (folder / "podman").chmod(0o755)
    return service.Service(str(folder / "podman"), os.environ, folder, scratch=folder / "tmp")


@pytest.mark.parametrize(
    ("restricted", "complaint", "advice"),
    [
        ("1", "mount overlay: permission denied", "sudo apt install podman"),
        ("0", "failed to reexec: Permission denied", "allow unprivileged user namespaces"),
        ("0", "the database is locked", "docs/engines.md"),
    ],
)
def test_forbidden_user_namespaces_get_their_way_out(folder, monkeypatch, restricted, complaint, advice):
    (folder / "setting").write_text(f"{restricted}\n")
    monkeypatch.setattr(service, "_APPARMOR_RESTRICTION", folder / "setting")
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    with pytest.raises(HostError) as caught, service_of(f"#!/bin/sh\necho {complaint}", folder).running():
        pass
    assert complaint in caught.value.cause
    assert advice in caught.value.way_out


def test_a_killed_services_files_are_removed_and_not_a_live_ones(folder):
    podman, upload = service_of(LISTENS, folder), folder / "tmp/upload"
    upload.mkdir(parents=True)
    with podman.running():
        assert not upload.exists()
        upload.mkdir()
        with podman.running():
            assert upload.exists()
    assert not (folder / "api.sock").exists()
