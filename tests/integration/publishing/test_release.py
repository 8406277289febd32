"""What users of envbuild 0.1.0 have still works: its lock, its bundle, its store and its published image."""

import io
import json
import shutil
import tarfile
from contextlib import suppress

import docker.errors
import pytest

from envbuild.engine import remote as transfer
from envbuild.engine.reference import Reference
from envbuild.image.contents import differences, read_contents
from envbuild.image.lookup import inspect_image
from envbuild.lock.file import read_lock
from tests.conftest import Cli
from tests.integration.conftest import shell
from tests.support import installers, release

IMAGE = "envbuild-released:app"
OLD = release.IMAGES["app"]


@pytest.fixture(scope="module")
def user(tmp_path_factory, engine):
    made = Cli(tmp_path_factory.mktemp("released"))
    release.copy_project(made.folder)
    yield made
    for tag in (IMAGE, "envbuild-released:old"):
        with suppress(docker.errors.APIError):
            engine.api.remove_image(tag)


@pytest.fixture(scope="module")
def old(user, engine, fetcher):
    """The image of 0.1.0, from its bundle."""
    files = read_lock(user.folder / "envbuild.lock")["app"].files()
    fetcher.start(files)
    with (
        tarfile.open(release.DATA / "bundle-without-packages.tar.xz") as small,
        tarfile.open(user.folder / "app.bundle", "w", dereference=True) as whole,
    ):
        for info in small:
            whole.addfile(info, io.BytesIO(small.extractfile(info).read()))
        for file in files:
            whole.add(fetcher.path(file), f"store/{file.sha256}")
    (outcome,) = release.parsed("build", user("build", "--bundle", "app.bundle", "--offline", "--json"))
    assert [check["status"] for check in outcome["checks"]] == ["passed"] * 4
    engine.tag(IMAGE, "envbuild-released:old")
    return inspect_image(engine, "envbuild-released:old")


def test_its_bundle_builds_offline_to_the_files_that_it_built_before(old, engine):
    assert read_contents(engine, old).fingerprint == OLD["fingerprint"]


def test_its_lock_builds_unchanged_to_the_same_files_but_for_installers_records(user, old, engine):
    """dpkg, micromamba and uv unpacked the old image, so this also holds the base against dpkg."""
    lock = (user.folder / "envbuild.lock").read_bytes()
    done = user("build", "--locked", "--json")
    (outcome,) = release.parsed("build", done)
    assert [check["status"] for check in outcome["checks"]] == ["passed"] * 4
    assert "has changed" not in done.stderr and outcome["id"] != old.id
    user("build", "--no-test")
    assert (user.folder / "envbuild.lock").read_bytes() == lock
    found = differences(read_contents(engine, old), read_contents(engine, inspect_image(engine, IMAGE)))
    launchers = ["/opt/conda/bin/pip", "/opt/conda/bin/pip3", "/opt/conda/bin/wheel"]
    activation = ["Env", "/etc/environment", "/etc/profile.d/envbuild.sh"]
    assert [path for path, _ in installers.unexplained(found, launchers)] == activation
    listing = "dpkg-query -W; ls /opt/conda/conda-meta; pip list"
    assert shell(IMAGE, listing) == shell(old.reference, listing)
    release.parsed("diff images", user("diff", old.reference, "app", "--json", status=1))


def test_its_published_image_is_pulled_checked_run_and_pushed_on(user, old, engine, registry):
    for tag in OLD["tags"]:
        transfer.push(engine, old.reference, Reference(f"{registry.address}/envbuild-released", tag))
    engine.untag(IMAGE)
    (pulled,) = release.parsed("pull", user("pull", "--registry", registry.address, "--json"))
    assert pulled["id"] == old.id

    done = user("test", "--json")
    assert release.parsed("test", done)[0]["id"] == old.id and "was not built from" not in done.stderr
    done = user("run", "app", "--", "hello")
    assert (done.stdout, "building" in done.stderr) == ("Hello, world!\n", False)
    done = user("build", "--no-test", "--registry", registry.address, "--json")
    assert json.loads(done.stdout)[0]["id"] == old.id


def test_the_check_results_in_its_store_prove_its_image(user, old, engine, registry, tmp_path):
    if engine.kind == "embedded":
        pytest.skip("another store would bring another engine")
    engine.tag(old.reference, IMAGE)
    other = Cli(user.folder, ENVBUILD_CACHE=tmp_path)
    where = ("--registry", f"{registry.address}/again")
    assert "never ran" in other("push", *where, status=1).stderr
    # They are kept by the image's ID, which 0.1.0 left to the engine.
    results = release.DATA / "store/checked" / OLD["id"].removeprefix("sha256:")
    shutil.copytree(results, tmp_path / "checked" / old.id.removeprefix("sha256:"), dirs_exist_ok=True)
    (pushed,) = release.parsed("push", other("push", *where, "--json"))
    assert [tag.rpartition(":")[2] for tag in pushed["tags"]] == OLD["tags"]


def test_clean_finds_what_it_left_in_the_engine(user, old, engine):
    """It only looks, since this is the user's engine. test_engines.py lets it free an engine of its own."""
    said = user("clean", "--dry-run").stdout
    assert "layer images" in said
    assert engine.is_podman or "BuildKit's cache" in said
