"""No command writes over a file of the user's, and a path that ends in a slash is a folder."""

import json
import os
import tarfile

import pytest

from envbuild.base.platforms import LINUX_AMD64
from envbuild.image.sif.header import Header
from tests.support import release
from tests.support.packages import tar

WRITERS = [
    "export --format docker -o",
    "export --format oci -o",
    "export --format apptainer -o",
    "export --format slurm -o",
    "export --format devcontainer -o",
    "bundle --offline -o",
    "render --offline --context",
    "test --junit",
    "test --report",
    "test --summary",
]


@pytest.fixture
def user(cli):
    release.copy_project(cli.folder)
    return cli


@pytest.mark.parametrize("command", WRITERS)
def test_the_matrix_is_not_written_over(user, command):
    before = (user.folder / "envbuild.yaml").read_bytes()
    said = user(*command.split(), "envbuild.yaml", status=2).stderr
    assert (user.folder / "envbuild.yaml").read_bytes() == before
    assert "envbuild.yaml is" in said


def test_render_replaces_its_own_dockerfile_and_no_other(user):
    path = user.write("FROM mine\n", "docker/app.Dockerfile")
    assert "is there already" in user("render", "-o", "docker", status=2).stderr
    assert path.read_text() == "FROM mine\n"
    path.unlink()
    user("render", "-o", "docker")
    rendered = path.read_text()
    path.write_text(rendered + "RUN outdated\n")
    user("render", "-o", "docker")
    assert path.read_text() == rendered


def test_only_an_image_as_envbuild_exported_it_may_be_replaced(tmp_path):
    from envbuild.errors import InputError
    from envbuild.image.config import CREATED
    from envbuild.publish.destinations import IMAGE, writable

    def saved(created):
        config = {
            "created": created,
            "rootfs": {"diff_ids": []},
            "config": {"Labels": {"envbuild.environment": ""}},
        }
        return tar({"blobs/layer": bytes(tarfile.RECORDSIZE), "blobs/config": json.dumps(config).encode()})

    header = Header(LINUX_AMD64, bytes(16), {"oci-config.json": b'{"envbuild.environment": "base"}'})
    sif = header.encode(header.size)
    partition = sif[4096 + 585 : 4096 + 2 * 585]
    with_overlay = sif[: 4096 + 2 * 585] + partition + sif[4096 + 3 * 585 :]
    path = tmp_path / "image"
    for content in (b"", saved(CREATED), sif):
        path.write_bytes(content)
        assert writable(path, IMAGE) == path
    for content in (b"text", tar({"thesis.tex": b"[1]"}), saved("2026-01-01T00:00:00Z"), with_overlay):
        path.write_bytes(content)
        with pytest.raises(InputError, match="is there already"):
            writable(path, IMAGE)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        writable(tmp_path / "pipe", IMAGE)


@pytest.mark.parametrize(
    ("command", "link"), [("render", "dockerfiles"), ("export --format devcontainer", ".devcontainer")]
)
def test_a_link_in_the_project_does_not_take_an_output_elsewhere(user, tmp_path, command, link):
    user.variables.pop("ENVBUILD_TRUST", None)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (user.folder / link).symlink_to(elsewhere)
    assert "through a link" in user(*command.split(), status=2).stderr
    assert not list(elsewhere.iterdir())
