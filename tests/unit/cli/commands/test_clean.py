"""`clean`, on a store of its own. A loopback server stands in for the engine."""

import json
import os
import time
from pathlib import Path

import pytest

from envbuild.net.settings import Settings
from envbuild.sources.connections import open_connections
from envbuild.store.blobs import Store
from envbuild.store.limit import in_use

OURS = {"envbuild.container": "1"}


@pytest.fixture
def engine(cli, server):
    """Sets what the engine lists."""

    def lists(containers=(), networks=(), images=()):
        answers = {"containers/json": containers, "networks": networks, "images/json": images}
        answers |= {"system/df": {}, "info": {}, "version": {"ApiVersion": "1.41"}}
        server.files = {f"/v1.41/{path}": json.dumps(answer).encode() for path, answer in answers.items()}
        server.files["/version"] = server.files["/v1.41/version"]

    cli.variables.pop("DOCKER_CONTEXT", None)
    cli.variables |= {"DOCKER_HOST": server.url.replace("http", "tcp"), "ENVBUILD_ENGINE": "docker"}
    cli.variables["no_proxy"] = "127.0.0.1"
    lists()
    return lists


@pytest.fixture
def store(cli, engine):
    return Store(Path(cli.variables["ENVBUILD_CACHE"]))


@pytest.fixture
def stored(store, cli):
    """Returns the names of the things that the store still has."""

    def put(folder, name):
        (path := store.folder(folder) / name).parent.mkdir(exist_ok=True)
        path.write_bytes(b"x")
        return path

    things = {
        "download": store.path(store.write(lambda file: file.write(b"download"))),
        "added": store.path(store.add(cli.write("added", "file"))),
        "repacked": store.derive("key", lambda file: file.write(b"repacked")),
        "part": put("partial", "a" * 64),
        "tree": put("trees", "old"),
        "used tree": put("trees", "new"),
        "log": put("logs", "a/build.log"),
        "another release's": put("outputs", "a/appeared.json"),
        "verdict": put("checked", "a/verdict.json"),
        "data": store.folder("data") / "abc/rows.csv",
        "the user's": store.root / "indexes/mine.txt",
    }
    for name in ("data", "the user's"):
        things[name].parent.mkdir()
    os.link(things["download"], things["data"])
    things["the user's"].touch()
    for path in (things["tree"], store.root / "derived/key"):
        os.utime(path, (0, 0))
    return lambda: {name for name, path in things.items() if path.exists()}


def container(number, state="exited", name=None, **fields):
    name = name or f"envbuild-{number:012x}"
    return {"Id": str(number), "Names": [f"/{name}"], "State": state, "Labels": OURS, "Created": 0, **fields}


def test_each_option_frees_more_and_downloads_go_only_on_request(cli, stored):
    everything = stored()
    assert "would be freed" in cli("clean", "--all", "--dry-run").stdout
    assert stored() == everything
    said = cli("clean").stdout
    assert stored() == {"download", "part", "data", "added", "verdict", "another release's", "the user's"}
    assert "kept (--downloads frees it)" in said
    cli("clean", "--downloads")
    assert stored() == {"added", "verdict", "another release's", "the user's"}
    cli("clean", "--all")
    assert stored() == {"the user's"}


@pytest.mark.parametrize("prefix", ["", "/host_mnt"])
def test_data_that_any_container_mounts_stays(cli, store, stored, engine, prefix):
    mounts = [{"Source": f"{prefix}{store.root}/data/abc"}]
    engine([container(1, "running", "from-a-printed-line", Labels={}, Mounts=mounts)])
    cli("clean", "--all")
    assert stored() == {"data", "download", "the user's"}


def test_a_running_build_keeps_what_it_uses_and_its_images(cli, store, stored, engine, server):
    engine(images=[{"Id": "i", "RepoTags": ["envbuild-layer:a"], "Labels": {"envbuild.layer": "partial"}}])
    everything = stored()
    with in_use(store, 10**9):
        (store.root / "trees/new").touch()
        said = cli("clean", "--all").stdout
    assert (everything - stored(), server.deleted) == ({"tree", "repacked"}, [])
    assert "kept (in use)" in said
    cli("clean")
    assert server.deleted == ["/v1.41/images/envbuild-layer:a"]


def test_any_running_command_keeps_all_but_the_results_of_steps(cli, store, stored):
    everything = stored()
    with open_connections(Settings(), store):
        cli("clean", "--all")
    assert everything - stored() == {"tree", "used tree", "repacked"}


def test_only_what_an_ended_envbuild_left_is_removed_from_the_engine(cli, store, engine, server):
    def leased(name):
        return {"Labels": OURS | {"envbuild.lease": name}}

    def on(network):
        return {"NetworkSettings": {"Networks": {network: {}}}}

    def image(name, **fields):
        return {"Id": name, "Labels": {"envbuild.layer": "partial"}, **fields}

    (store.folder("locks") / "alive").mkdir()
    users = [container(1, name="mine", ImageID="started"), container(2, name="envbuild-mine", **on("theirs"))]
    left = [container(3, **on("killed")), container(4, **leased("long-gone"))]
    networks = [{"Name": "killed"}, {"Name": "theirs"}, {"Name": "new", **leased("alive")}]
    images = [image("ours"), image("started"), image("committed", ParentId="ours"), image("built", Created=9)]
    engine([*users, *left], networks, images)
    cli("clean", "--all")
    gone = {"containers/3", "containers/4", "networks/killed", "images/ours"}
    assert {path.removeprefix("/v1.41/") for path in server.deleted} == gone
    server.deleted.clear()
    of_another_store = container(6, "created", Created=time.time(), **leased("unknown"))
    engine([container(5, **leased("alive")), of_another_store, container(7, "paused")], [], images)
    cli("clean", "--all")
    assert not server.deleted


def test_buildkit_s_cache_is_left_alone_and_named_if_it_has_a_step_of_ours(cli, engine, server):
    def caches(*descriptions):
        records = [{"ID": "x", "Size": 2_000_000, "Description": one} for one in descriptions]
        server.files["/v1.41/system/df"] = json.dumps({"BuildCache": records}).encode()

    caches("copy /context /", "mount / from exec /bin/sh -c make")
    assert "prune" not in cli("clean", "--all").stderr
    caches("copy /context /", "mount / from exec /bin/sh -c /usr/bin/perl /envbuild/step.pl a")
    assert "holds 4 MB" in (said := cli("clean", "--all").stderr) and "`docker builder prune`" in said


def test_an_engine_that_is_too_busy_to_list_its_build_cache_does_not_stop_the_rest(cli, stored, server):
    refusal = b'{"message": "a disk usage operation is already running"}'
    server.tricks["/v1.41/system/df"] = [lambda request: request.reply(500, refusal)]
    cli("clean", "--all")
    assert stored() == {"the user's"} and not server.tricks["/v1.41/system/df"]
