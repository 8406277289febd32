"""What users of envbuild 0.2.0 have still works: its bundle, its store and its published image."""

import gzip
import io
import json
import shutil
import tarfile

import pytest

from envbuild.base import paths
from envbuild.image import archive
from envbuild.image.lookup import inspect_image
from envbuild.lock.file import read_lock
from envbuild.store import tarstream
from tests.conftest import Cli
from tests.support import release_0_2 as release
from tests.support.registry import engine_push
from tests.support.release import assert_usable_by_name

NAME = "envbuild-released-2"
KEPT = f"{NAME}:as-published"


def bundle(user, fetcher, name):
    """Put the packages back into an environment's bundle, and return its path."""
    path = user.folder.parent / f"{name}.bundle"
    with (
        tarfile.open(release.DATA / f"{name}-bundle-without-packages.tar.xz") as small,
        tarfile.open(path, "w", dereference=True) as whole,
    ):
        for info in small:
            whole.addfile(info, io.BytesIO(small.extractfile(info).read()))
        files = read_lock(user.folder / "envbuild.lock")[name].files()
        files = [file for file in files if f"store/{file.sha256}" not in small.getnames()]
        fetcher.start(files)
        for file in files:
            whole.add(fetcher.path(file), f"store/{file.sha256}")
    return path


def restore(engine, name, built):
    """Load the image that 0.2.0 pushed as KEPT. Its layers of packages come from the image `built`."""
    with tarfile.open(release.DATA / "published-without-packages.tar.xz") as published:
        blobs = {info.name.replace("/", ":"): published.extractfile(info).read() for info in published}
    tags = release.IMAGES[name]["tags"]
    manifest = json.loads(blobs[tags[max(tags)]])
    config = json.loads(blobs[manifest["config"]["digest"]])
    with engine.save(built) as saved, tarfile.open(fileobj=io.BytesIO(saved.read())) as rebuilt:
        members = json.load(rebuilt.extractfile("manifest.json"))[0]["Layers"]
        layers = [
            gzip.decompress(blobs[one["digest"]])
            if one["digest"] in blobs
            else rebuilt.extractfile(member).read()
            for one, member in zip(manifest["layers"], members, strict=True)
        ]
    config["rootfs"]["diff_ids"] = list(map(archive.digest_of, layers))
    text = json.dumps(config, sort_keys=True, separators=(",", ":")).encode()
    names = archive.layer_names(len(layers))
    assert not engine.load([*map(tarstream.data, names, layers), archive.docker_ending(text, [KEPT], names)])
    return inspect_image(engine, KEPT)


def publish(engine, registry, name):
    """Push KEPT under its immutable tag, and move the environment's tag on to something else."""
    engine_push(engine, KEPT, f"{registry.address}/{NAME}", max(release.IMAGES[name]["tags"]))
    for tag in (name, f"{name}-{'0' * 16}"):
        registry.add_image(NAME, tag, "amd64", {"envbuild.inputs": "0" * 64, "envbuild.layers": "base"})
    engine.untag(f"{NAME}:{name}")


@pytest.fixture(scope="module")
def user(tmp_path_factory, engine):
    made = Cli(tmp_path_factory.mktemp("released") / "project")
    release.copy_project(made.folder)
    yield made
    for tag in (f"{NAME}:plain", f"{NAME}:app", KEPT):
        engine.untag(tag)


@pytest.fixture(scope="module")
def from_bundle(user, fetcher):
    return user("build", "--bundle", bundle(user, fetcher, "plain"), "--offline", "--json")


@pytest.fixture(scope="module")
def old(from_bundle, engine, registry):
    image = restore(engine, "plain", f"{NAME}:plain")
    publish(engine, registry, "plain")
    # An earlier run of these tests has left its verdicts.
    shutil.rmtree(paths.cache_folder() / "recognised", ignore_errors=True)
    return image


def test_its_bundle_builds_offline_and_says_that_the_id_will_differ(from_bundle):
    (outcome,) = release.parsed("build", from_bundle)
    assert {check["status"] for check in outcome["checks"]} == {"passed"}
    assert "was made by envbuild 0.2.0" in from_bundle.stderr and "ID will differ" in from_bundle.stderr


def test_its_published_image_is_found_after_the_tag_has_moved_on(user, old, registry):
    done = user("build", "plain", "--no-test", "--locked", "--registry", registry.address, "--json")
    assert json.loads(done.stdout)[0]["id"] == old.id
    (pulled,) = json.loads(user("pull", "plain", "--registry", registry.address, "--json").stdout)
    assert (pulled["id"], pulled["stale"]) == (old.id, False)
    done = user("run", "plain", "--", "cat", "/opt/project/greeting")
    assert (done.stdout, done.stderr) == ("greeter 1.2 greets world\n", "")
    user("export", "plain", "--format", "devcontainer", "--registry", registry.address)
    assert (
        json.loads((user.folder / ".devcontainer/devcontainer.json").read_bytes())["image"]
        == pulled["tags"][0]
    )


@pytest.mark.heavy
def test_its_published_image_is_used_by_its_name(old, engine, registry, tmp_path):
    tag = max(release.IMAGES["plain"]["tags"])
    assert_usable_by_name(Cli(tmp_path), engine, f"{registry.address}/{NAME}:{tag}")


@pytest.mark.parametrize(
    ("name", "before", "after", "said"),
    [
        ("envbuild.yaml", "AUDIENCE: world", "AUDIENCE: moon", "other variables"),
        ("envbuild.yaml", "command: cat greeting", "command: tac greeting", "another command"),
        ("envbuild.yaml", "    files: [notes]\n", "", "a layer extra-files"),
        ("envbuild.yaml", '"$AUDIENCE" >', "moon >", "its /opt/project/greeting is not"),
        ("notes/readme.txt", "\n", " more\n", "its /opt/project/notes/readme.txt is not"),
    ],
    ids=["variable", "command", "no files", "run step", "file"],
)
def test_its_image_is_not_taken_for_a_project_that_has_changed(
    old, registry, tmp_path, name, before, after, said
):
    release.copy_project(tmp_path)
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(before, after))
    refused = Cli(tmp_path)("pull", "plain", "--registry", registry.address, status=3).stderr
    assert said in refused and f"--tag {max(release.IMAGES['plain']['tags'])}`" in refused


def test_the_check_results_in_its_store_prove_its_image_which_enters_the_index(
    user, old, engine, registry, tmp_path
):
    if engine.kind == "embedded":
        pytest.skip("another store would bring another engine")
    engine.tag(KEPT, f"{NAME}:plain")
    release.copy_store(tmp_path)
    checked = tmp_path / "checked"
    (checked / release.IMAGES["plain"]["id"].removeprefix("sha256:")).rename(
        checked / old.id.removeprefix("sha256:")
    )
    done = Cli(user.folder, ENVBUILD_CACHE=tmp_path)(
        "push", "plain", "--registry", f"{registry.address}/again", "--json"
    )
    (pushed,) = json.loads(done.stdout)
    assert [tag.rpartition(":")[2] for tag in pushed["tags"]] == sorted(release.IMAGES["plain"]["tags"])
    assert registry.images(f"again/{NAME}", "plain") == {"amd64": old.id}


@pytest.mark.heavy
def test_its_image_of_an_editable_project_is_taken_until_the_code_changes(user, fetcher, engine, registry):
    user("build", "--bundle", bundle(user, fetcher, "app"), "--offline")
    image = restore(engine, "app", f"{NAME}:app")
    publish(engine, registry, "app")
    pull = ("pull", "app", "--registry", registry.address)
    assert json.loads(user(*pull, "--json").stdout)[0]["id"] == image.id
    user.write("WORD = 'changed'", "greetings/src/greetings/__init__.py")
    assert "greetings/__init__.py is not" in user(*pull, status=3).stderr
