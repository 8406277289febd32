"""What users of envbuild 0.1.0 have."""

import json
import shutil
from pathlib import Path

from tests.support import interface

DATA = Path(__file__).parent.parent / "data/release-0.1.0"
IMAGES = json.loads((DATA / "images.json").read_bytes())
INTERFACE = json.loads((DATA / "interface.json").read_bytes())


def copy_project(folder):
    shutil.copytree(DATA / "project", folder, dirs_exist_ok=True)


def parsed(command, done):
    """A command's JSON, which must have every field that it had in 0.1.0."""
    document = json.loads(done.stdout)
    assert not set(INTERFACE["json"][command]) - interface.fields(document)
    return document


def assert_usable_by_name(user, engine, name):
    """An earlier release's image of GNU hello runs, is checked and is listed, with no matrix."""
    try:
        assert user("run", name, "--", "hello").stdout == "Hello, world!\n"
        checks = json.loads(user("test", name, "--json").stdout)[0]["checks"]
        assert [check["name"] for check in checks if check["status"] != "passed"] == ["others"]
        assert "pkg:deb/debian/hello@" in user("sbom", name).stdout
    finally:
        engine.untag(name)
