"""What users of envbuild 0.1.0 have still works: its lock, its bundle, its store and its published image."""

import io
import json
import shutil
import tarfile
from dataclasses import replace

import pytest

from envbuild import pipeline
from envbuild.base import paths
from envbuild.base.platforms import LINUX_AMD64
from envbuild.check.runner import CheckOptions
from envbuild.image import archive
from envbuild.image.config import LAYER_LABEL, LAYER_REPOSITORY, LAYERS_LABEL, canonical_config
from envbuild.image.contents import Contents, FileState, differences, read_contents
from envbuild.image.lookup import inspect_image
from envbuild.image.saved import read_saved
from envbuild.lock.file import read_lock
from envbuild.publish.pull import pull
from envbuild.store import tarstream
from envbuild.workspace import open_workspace
from tests.conftest import Cli
from tests.support import installers, release
from tests.support.registry import engine_push

IMAGE = "envbuild-released:app"
OLD = release.IMAGES["app"]

KEPT = "envbuild-released:old"
ACTIVATION = ["Env", "/etc/environment", "/etc/profile.d/envbuild.sh"]

with tarfile.open(release.DATA / "image-without-packages.tar.xz") as saved:
    PARTS = {info.name: saved.extractfile(info).read() for info in saved}
SETTINGS = json.loads(PARTS["config.json"])["config"]


def load(engine, tag, config, layers):
    names = archive.layer_names(len(layers))
    assert not engine.load([*map(tarstream.data, names, layers), archive.docker_ending(config, [tag], names)])
    return inspect_image(engine, tag)


def changes_since_0_1(engine):
    """Return what differs between the image that 0.1.0 built and today's, but for installers' records."""
    files = {path: FileState(*row, 0) for path, row in json.loads(PARTS["files.json"]).items()}
    then = Contents(files, {key: SETTINGS[key] for key in ("Env", "Cmd")})
    now = read_contents(engine, inspect_image(engine, IMAGE))
    short = {
        path: file if file.content.startswith("->") else replace(file, content=file.content[:8])
        for path, file in now.files.items()
    }
    launchers = ["/opt/conda/bin/pip", "/opt/conda/bin/pip3", "/opt/conda/bin/wheel"]
    found = installers.unexplained(differences(then, Contents(short, now.run)), launchers)
    return [path for path, _ in found]


@pytest.fixture(scope="module")
def user(tmp_path_factory, engine):
    made = Cli(tmp_path_factory.mktemp("released"))
    release.copy_project(made.folder)
    # An earlier run of these tests has left its verdicts.
    shutil.rmtree(paths.cache_folder() / "recognised", ignore_errors=True)
    yield made
    for tag in (IMAGE, KEPT):
        engine.untag(tag)


@pytest.fixture(scope="module")
def from_bundle(user, fetcher):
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
    return user("build", "--bundle", "app.bundle", "--offline", "--json")


@pytest.fixture(scope="module")
def old(from_bundle, engine):
    """The image of 0.1.0. Its layers of packages come from today's."""
    built = inspect_image(engine, IMAGE)
    with engine.save(built.engine_id) as stream, read_saved(io.BytesIO(stream.read())) as saved:
        today = list(zip(built.layer_names, (saved.open(one).read() for one in saved.layers()), strict=True))
    layers = []
    for name in SETTINGS["Labels"][LAYERS_LABEL].split():
        own = PARTS.get(f"{name}.tar")
        layers += [(name, own)] if own else [layer for layer in today if layer[0] == name]
    names, tars = zip(*layers, strict=True)
    settings = SETTINGS | {"Labels": SETTINGS["Labels"] | {LAYERS_LABEL: " ".join(names)}}
    return load(
        engine, KEPT, canonical_config(settings, list(map(archive.digest_of, tars)), LINUX_AMD64), tars
    )


@pytest.mark.heavy
@pytest.mark.guard
def test_its_bundle_builds_offline_to_the_same_files_and_goes_with_its_project(user, from_bundle, engine):
    (outcome,) = release.parsed("build", from_bundle)
    assert [check["status"] for check in outcome["checks"]] == ["passed"] * 4
    assert "was made by envbuild 0.1.0" in from_bundle.stderr and "ID will differ" in from_bundle.stderr
    assert changes_since_0_1(engine) == ACTIVATION
    (tested,) = release.parsed("test", user("test", "--offline", "--json"))
    assert (tested["id"], tested["stale"]) == (outcome["id"], False)


def test_its_lock_builds_unchanged_to_the_same_files_but_for_installers_records(user, old, engine):
    """dpkg, micromamba and uv unpacked the old image, so this also holds the base against dpkg."""
    lock = (user.folder / "envbuild.lock").read_bytes()
    done = user("build", "--locked", "--json")
    (outcome,) = release.parsed("build", done)
    assert [check["status"] for check in outcome["checks"]] == ["passed"] * 4
    assert "has changed" not in done.stderr and outcome["id"] != old.id
    user("build", "--no-test")
    assert (user.folder / "envbuild.lock").read_bytes() == lock
    assert changes_since_0_1(engine) == ACTIVATION
    release.parsed("diff images", user("diff", old.reference, "app", "--json", status=1))


def test_its_published_image_is_pulled_checked_run_and_pushed_on(user, old, engine, registry):
    for tag in OLD["tags"]:
        engine_push(engine, old.reference, f"{registry.address}/envbuild-released", tag)
    engine.untag(IMAGE)
    (pulled,) = release.parsed("pull", user("pull", "--registry", registry.address, "--json"))
    assert pulled["id"] == old.id

    done = user("test", "--json")
    assert release.parsed("test", done)[0]["id"] == old.id and "was not built from" not in done.stderr
    done = user("run", "app", "--", "hello")
    assert (done.stdout, "building" in done.stderr) == ("Hello, world!\n", False)
    done = user("build", "--no-test", "--registry", registry.address, "--json")
    assert json.loads(done.stdout)[0]["id"] == old.id


@pytest.mark.heavy
def test_its_published_image_is_used_by_its_name(old, engine, registry, tmp_path):
    name = f"{registry.address}/by-name/envbuild-released"
    engine_push(engine, old.reference, name, "app")
    release.assert_usable_by_name(Cli(tmp_path), engine, f"{name}:app")


def test_its_image_is_found_though_its_layers_list_other_folders(old, engine, registry, tmp_path):
    """One layer repeats a folder of the base, and the project has an empty one, which 0.1.0 did not copy."""
    with engine.save(old.engine_id) as stream, read_saved(io.BytesIO(stream.read())) as saved:
        tars = [saved.open(one).read() for one in saved.layers()]
    greeter = old.layer_names.index("greeter")
    tars[greeter] = tarstream.folder("usr/share/locale") + tars[greeter]
    config = canonical_config(old.settings, list(map(archive.digest_of, tars)), LINUX_AMD64)
    other, where = load(engine, IMAGE, config, tars), f"{registry.address}/folders"
    engine_push(engine, IMAGE, f"{where}/envbuild-released", OLD["tags"][1])
    release.copy_project(tmp_path)
    (tmp_path / "notes/empty").mkdir()
    (pulled,) = release.parsed("pull", Cli(tmp_path)("pull", "--registry", where, "--json"))
    assert pulled["id"] == other.id


def test_its_image_is_pulled_but_not_used_by_build_once_a_component_has_gained_a_layer(
    old, engine, registry, tmp_path, monkeypatch
):
    shipped = shutil.copytree(paths.MATRICES, tmp_path / "shipped")
    monkeypatch.setattr(paths, "MATRICES", shipped)
    headers = "{pip: nvidia-cuda-runtime-cu11==11.7.99, tag: py3-none-manylinux1_x86_64}"
    (shipped / "components/helper.yaml").write_text(
        f"{{title: H, summary: H, inputs: {{headers: {headers}}}, script: helper.sh,"
        " checks: [{name: helped, run: test -e /opt/helped}]}"
    )
    (shipped / "components/helper.sh").write_text("touch /opt/helped")
    with (shipped / "components/python.yaml").open("a") as file:
        file.write("requires: {helper: '*'}\n")
    engine_push(engine, KEPT, f"{registry.address}/envbuild-released", OLD["tags"][1])
    release.copy_project(tmp_path / "project")
    with open_workspace(tmp_path / "project/envbuild.yaml", locked=True) as workspace:
        app = workspace.plan.environments["app"]
        assert pull(workspace, app, registry.address).id == old.id
        (outcome,) = pipeline.build(
            workspace, [app], CheckOptions(only=("helped",)), registry=registry.address
        )
    assert outcome.ok and outcome.id != old.id


@pytest.mark.parametrize(
    ("name", "before", "after", "said"),
    [
        ("envbuild.yaml", '"$AUDIENCE" >', "moon >", "its /opt/project/greeting is not"),
        ("components/greeter.sh", "{kept,", "{other,", "its /usr/local/share/greeter/kept is not"),
        ("envbuild.yaml", ">greeting", ">greeting && mkdir /opt/new", "its /opt/new is not"),
        ("components/greeter.yaml", "script: greeter.sh", "", "is not what the layer greeter makes"),
    ],
    ids=["run step", "script", "new folder", "no script"],
)
def test_its_image_is_not_taken_for_a_project_that_has_changed(
    old, engine, registry, tmp_path, name, before, after, said
):
    engine_push(engine, KEPT, f"{registry.address}/envbuild-released", OLD["tags"][1])
    release.copy_project(tmp_path)
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(before, after))
    assert said in Cli(tmp_path)("pull", "--registry", registry.address, status=3).stderr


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


def test_clean_finds_what_it_left_in_the_engine(user, engine):
    """It only looks, since this is the user's engine. test_engines.py lets it free an engine of its own."""
    tag, layer = f"{LAYER_REPOSITORY}:greeter-{'0' * 32}", PARTS["greeter.tar"]
    settings = {"Labels": {LAYER_LABEL: "greeter", LAYERS_LABEL: "greeter"}}
    load(engine, tag, canonical_config(settings, [archive.digest_of(layer)], LINUX_AMD64), [layer])
    try:
        assert "layer images" in user("clean", "--dry-run").stdout
    finally:
        engine.untag(tag)
