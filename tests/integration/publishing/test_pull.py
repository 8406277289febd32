"""What `pull` downloads, what it refuses, and what it does with no engine."""

import gzip
import json
import os
import random
import secrets
from contextlib import ExitStack, closing

import pytest

from envbuild.base.cancellation import Cancellation
from envbuild.base.compression import zstd
from envbuild.base.platforms import LINUX_AMD64
from envbuild.build.base_images import BaseImages, _content_hash
from envbuild.engine.client import Engine
from envbuild.image.archive import digest_of
from envbuild.image.lookup import inspect_image
from envbuild.lock.model import BaseImage
from envbuild.net.http import Http
from envbuild.net.settings import Settings
from envbuild.registry.client import Registries
from envbuild.store import layout, tarstream
from envbuild.store.blobs import Store
from tests.conftest import Cli
from tests.integration.test_engines import DOCKERS, inner_docker
from tests.support import tools
from tests.support.registry import OCI_TYPES, Relay, engine_push

MATRIX = "environments: {a: {env: {RELEASE: '%s'}}}"
PUSH = ("push", "--allow-unchecked")
HIDE_SOCKETS = """
    import os.path

    exists = os.path.exists
    os.path.exists = lambda path: not str(path).endswith("docker.sock") and exists(path)
"""


@pytest.fixture
def relay(user, registry):
    """The user's registry. `asked` has the digest and the range of each request for a blob."""
    with Relay(registry) as made:
        made.asked, made.instead = [], {}

        def answer(method, path, headers):
            if method == "GET" and "/blobs/" in path:
                made.asked.append((digest := path.rpartition("/")[2], headers.get("Range")))
                return made.instead[digest](headers) if digest in made.instead else None
            return None

        made.answer = answer
        user.variables["ENVBUILD_REGISTRY"] = made.address
        user.matrix(MATRIX % 1)
        yield made


@pytest.fixture
def login_node(user, relay, tmp_path_factory):
    """The same project, with an empty store, on a machine that has neither Docker nor Podman."""
    folder = tmp_path_factory.mktemp("login-node")
    Cli(folder).write(HIDE_SOCKETS, "sitecustomize.py")
    made = Cli(user.folder)
    made.store = folder / "store"
    named = ("DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "ENVBUILD_ENGINE")
    made.variables = {name: value for name, value in user.variables.items() if name not in named}
    made.variables |= {"ENVBUILD_CACHE": str(made.store), "PYTHONPATH": str(folder), "PATH": str(folder)}
    return made


def with_store_of(user, login_node, engine):
    if engine.kind == "embedded":
        pytest.skip("another store would bring another engine")
    made = Cli(user.folder)
    made.variables = user.variables | {"ENVBUILD_CACHE": str(login_node.store)}
    return made


def layer(size=100):
    return tarstream.data(secrets.token_hex(8), random.randbytes(size)) + tarstream.END


def publish(registry, name, tag, tars, blobs=None):
    """Publish an image of these layers for the environment `a`. Return its ID, and its blobs' digests."""
    config = {
        "os": "linux",
        "architecture": "amd64",
        "config": {"Labels": {"envbuild.environment": "a"}},
        "rootfs": {"type": "layers", "diff_ids": list(map(digest_of, tars))},
    }
    blobs = blobs or [gzip.compress(tar, 1, mtime=0) for tar in tars]
    kinds = [OCI_TYPES[2].replace("gzip", "gzip" if blob[0] == 0x1F else "zstd") for blob in blobs]
    manifest = {
        "schemaVersion": 2,
        "mediaType": OCI_TYPES[0],
        "config": registry._upload(name, OCI_TYPES[1], json.dumps(config).encode()),
        "layers": [registry._upload(name, kind, blob) for kind, blob in zip(kinds, blobs, strict=True)],
    }
    registry.add_manifest(name, tag, manifest)
    return manifest["config"]["digest"], list(map(digest_of, blobs))


def downloaded(relay, blobs):
    """Return those of the blobs that were asked for since the last call."""
    asked = {digest for digest, _ in relay.asked}
    relay.asked.clear()
    return [blob for blob in blobs if blob in asked]


def stored(store):
    return {f"sha256:{path.name}" for path in (store / layout.PULLED).glob("*/*") if len(path.name) == 64}


@pytest.mark.heavy
@pytest.mark.guard
def test_with_no_engine_the_store_keeps_the_image_for_export_and_for_a_later_run(
    user, relay, login_node, engine
):
    image = user.json("build", "--no-test", "--no-pull")["a"]
    user(*PUSH)
    engine.api.remove_image(image["image"])
    assert "envbuild pull a" in login_node("export", "--format", "oci", status=2).stderr

    (pulled,) = json.loads(login_node("pull", "--json").stdout)
    assert pulled["id"] == image["id"] and "pulled-to-store" in [one["code"] for one in pulled["warnings"]]
    (copy,) = json.loads(login_node(*PUSH, "--registry", f"{relay.address}/copy", "--json").stdout)
    assert (copy["id"], copy["size"]) == (pulled["id"], pulled["size"])
    relay.cut = lambda _method, _path: True
    login_node("export", "--format", "oci", "-o", "a.tar", "--offline")
    manifest = json.loads(tools.run("skopeo", "inspect", "--raw", f"oci-archive:{user.folder}/a.tar"))
    assert manifest["config"]["digest"] == image["id"]
    assert not (login_node.store / layout.ENGINE).exists()

    done = with_store_of(user, login_node, engine)("run", "--offline", "a", "--", "printenv", "RELEASE")
    assert done.stdout == "1\n" and inspect_image(engine, image["image"]).id == image["id"]

    # `build` shows none of the publisher's checks, so it does not ask for them.
    engine.api.remove_image(image["image"])
    paths = []
    relay.cut = lambda _method, path: paths.append(path)
    assert user.json("build", "--no-test")["a"]["id"] == image["id"]
    assert paths and not [path for path in paths if "/referrers/" in path]


def test_an_embedded_engine_that_never_ran_or_cannot_start_is_no_engine(user, relay, login_node, registry):
    identity, _ = publish(registry, user.name, "v1", [layer()])
    assert "embedded" not in login_node("clean").stderr
    login_node("pull", "--tag", "v1")
    # Without its programs it cannot start offline, as it cannot on a machine that forbids user namespaces.
    (login_node.store / layout.ENGINE / "storage").mkdir(parents=True)
    login_node("export", "--format", "docker", "-o", "a.tar", "--offline")
    assert identity.partition(":")[2].encode() in (user.folder / "a.tar").read_bytes()


def test_a_blob_that_holds_another_layer_is_refused_and_nothing_is_kept(user, relay, registry, engine):
    tars = [layer(), layer()]
    identity, _ = publish(registry, user.name, "v1", tars, [gzip.compress(tars[0]), gzip.compress(layer())])
    assert "does not hold the layer" in user("pull", "--tag", "v1", status=1).stderr
    assert not engine.image(identity) and not engine.image(f"{user.name}:a")


def test_a_base_comes_from_the_next_mirror_if_one_has_only_its_manifest(
    user, relay, registry, engine, tmp_path, monkeypatch
):
    tars, path = [layer()], f"library/{user.name}"
    _, (blob,) = publish(registry, path, "1", tars)
    relay.instead[blob] = lambda _: (403, {}, b"")
    digest = registry._request("GET", path, "manifests/1").headers["Docker-Content-Digest"]
    content = _content_hash([digest_of(tars[0])], [])
    base = BaseImage(f"{user.name}:1", digest, content, 1, "", "", (), (), ())
    monkeypatch.setenv("DOCKER_CONFIG", user.variables["DOCKER_CONFIG"])
    # If both mirrors failed, Docker Hub itself would be asked. This proxy lets nothing through.
    http, store = Http(Settings(proxy=f"http://{relay.address}"), Cancellation()), Store(tmp_path / "store")
    with Relay(registry) as second, closing(Registries(http, store, None)) as registries:
        mirrors = {"Mirrors": [f"http://{relay.address}/", f"http://{second.address}/"]}
        monkeypatch.setitem(engine.info, "RegistryConfig", mirrors)
        tag = BaseImages(engine, store, lambda: registries).stable_tag(base, LINUX_AMD64)
    layers = inspect_image(engine, tag).layers
    engine.untag(tag)
    assert layers == (digest_of(tars[0]),) and downloaded(relay, [blob])


@pytest.mark.heavy
@pytest.mark.guard
def test_a_pull_resumes_and_takes_only_what_the_engine_lacks(user, relay, login_node, registry, engine):
    user = with_store_of(user, login_node, engine)
    name = json.loads(user("list", "--json").stdout)[0]["image"].partition(":")[0]
    tars = [layer(), layer(3_000_000), layer()]
    blobs = [zstd.compress(tars[0]), gzip.compress(tars[1][:999]) + gzip.compress(tars[1][999:], 1)]
    first, digests = publish(registry, name, "v1.2", tars[:2], blobs)

    relay.instead[digests[1]] = lambda _: (200, {}, bytes(len(blobs[1])))
    assert "does not match its digest" in user("pull", "--tag", "v1.2", status=3).stderr
    whole = {"Content-Length": len(blobs[1])}
    relay.instead[digests[1]] = lambda asked: (
        (403, {}, b"") if asked["Range"] else (200, whole, blobs[1][:2_000_000])
    )
    user("pull", "--tag", "v1.2", status=3)
    assert not engine.image(first)
    relay.instead.clear()
    relay.asked.clear()
    assert json.loads(user("pull", "--tag", "v1.2", "--json").stdout)[0]["id"] == first
    assert [one for one in relay.asked if one[0] in digests] == [(digests[1], "bytes=2000000-")]
    assert not list((login_node.store / layout.PULLED).glob("*/*"))

    # This tag looks like the end of an immutable one.
    second, digests = publish(registry, name, "f" * 16, tars, [*blobs, gzip.compress(tars[2])])
    relay.asked.clear()
    assert json.loads(user("pull", "--tag", "f" * 16, "--json").stdout)[0]["id"] == second
    assert downloaded(relay, digests) == digests[2:]
    engine.untag(first)


@pytest.mark.heavy
def test_an_image_with_another_lock_is_refused_before_its_packages_are_downloaded(
    user, relay, login_node, registry
):
    user("build", "--no-test", "--no-pull")
    tag = user.json(*PUSH)["a"]["tags"][1].rpartition(":")[2]
    manifest, config = registry.manifest(user.name, tag), registry.config(user.name, tag)
    top = tarstream.data("usr/share/envbuild/lock.json", b"{}") + tarstream.END
    config["rootfs"]["diff_ids"][-1] = digest_of(top)
    text = json.dumps(config, sort_keys=True, separators=(",", ":")).encode()
    manifest["config"] = registry._upload(user.name, manifest["config"]["mediaType"], text)
    manifest["layers"][-1] = registry._upload(
        user.name, manifest["layers"][-1]["mediaType"], gzip.compress(top)
    )
    registry.add_manifest(user.name, tag, manifest)

    relay.asked.clear()
    assert "lock.json lists other files" in login_node("pull", status=1).stderr
    digests = [one["digest"] for one in manifest["layers"]]
    assert downloaded(relay, digests) == digests[-1:] and not stored(login_node.store)


@pytest.mark.heavy
def test_the_store_keeps_one_image_for_a_name_and_clean_frees_it(user, relay, login_node, registry):
    tars = [layer(), layer(), layer()]
    _, old = publish(registry, user.name, "v1", tars[:2])
    _, new = publish(registry, user.name, "v2", [tars[0], tars[2], tars[0]])
    login_node("pull", "--tag", "v1")
    assert stored(login_node.store) == set(downloaded(relay, old)) == set(old)
    login_node("pull", "--tag", "v2")
    assert downloaded(relay, new) == [new[1]] and stored(login_node.store) == set(new)

    (blob,) = login_node.store.glob(f"{layout.PULLED}/*/{new[1].partition(':')[2]}")
    blob.write_bytes(b"damaged")
    export = ("export", "--format", "docker", "-o", "a.tar")
    assert "Pull it again" in login_node(*export, status=3).stderr
    login_node("pull", "--tag", "v2")
    assert downloaded(relay, new) == [new[1]]
    assert "you chose it with `pull --tag`" in login_node(*export).stderr

    login_node("clean")
    assert stored(login_node.store) == set(new)
    assert "pulled images" in login_node("clean", "--downloads").stdout
    assert not stored(login_node.store)


@pytest.mark.heavy
@pytest.mark.parametrize("builder", ["direct", "dockerfile"])
def test_a_login_node_exports_the_same_sif_as_the_publisher(user, relay, login_node, engine, builder):
    image = user.json("build", "--no-test", "--no-pull", "--builder", builder)["a"]
    user(*PUSH, "--compression", "zstd")
    user("export", "--format", "apptainer", "-o", "built.sif")
    login_node("pull")
    login_node("export", "--format", "slurm", "-o", "job")
    (sif,) = (user.folder / "job").glob("*.sif")
    assert sif.read_bytes() == (user.folder / "built.sif").read_bytes()

    engine.api.remove_image(image["image"])
    login_node("export", "--format", "docker", "-o", "a.tar")
    assert engine.load([(user.folder / "a.tar").read_bytes()]) is None
    assert inspect_image(engine, image["image"]).id == image["id"]

    engine.api.remove_image(image["image"])
    relay.cut = lambda _method, _path: True
    done = with_store_of(user, login_node, engine)("build", "--offline", "--no-test", "--json")
    assert json.loads(done.stdout)[0]["id"] == image["id"]

    user.matrix(MATRIX % 2)
    assert "as they are now" in login_node("export", "--format", "oci", status=2).stderr


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["26 containerd", "embedded"])
def test_other_engines_keep_the_id_and_are_sent_only_what_they_lack(user, relay, registry, engine, name):
    with ExitStack() as cleanup:
        inner = Cli(user.folder, ENVBUILD_ENGINE="embedded")
        inner.variables.pop("DOCKER_HOST", None)
        if name != "embedded":
            inner, _ = cleanup.enter_context(inner_docker(user, engine, name))
        inner.variables |= {key: user.variables[key] for key in ("ENVBUILD_REGISTRY", "DOCKER_CONFIG")}
        # Each of these is large enough to be loaded by itself.
        for one in ("one", "two"):
            (user.folder / one).write_bytes(os.urandom(21_000_000))
        for release in (1, 2):
            user.matrix(f"environments: {{a: {{files: [one, two], env: {{RELEASE: '{release}'}}}}}}")
            image = user.json("build", "--no-test", "--no-pull")["a"]
            user(*PUSH, "--compression", "zstd")
            digests = [one["digest"] for one in registry.manifest(user.name, "a")["layers"]]
            relay.asked.clear()
            assert json.loads(inner("pull", "--json").stdout)[0]["id"] == image["id"]
            assert release == 1 or downloaded(relay, digests) == digests[-1:]
            inner("test", "--check", "versions")
        # The engine can give back every layer, including those that the second pull left out.
        inner("diff", image["image"], image["image"])


@pytest.mark.heavy
def test_a_base_with_a_short_name_comes_from_the_engines_mirror(user, relay, registry, engine, monkeypatch):
    word = secrets.token_hex(4)
    user.matrix(f"environments: {{a: {{run: echo {word} >/word}}}}")
    user("build", "--no-test", "--no-pull")
    engine_push(engine, f"{user.name}:a", f"{registry.address}/library/{user.name}", "22.04")
    release, settings = DOCKERS["26 containerd"]
    monkeypatch.setitem(
        DOCKERS, "26", (release, settings | {"registry-mirrors": [f"http://{relay.address}"]})
    )
    with inner_docker(user, engine, "26") as (inner, api):
        inner.variables["DOCKER_CONFIG"] = user.variables["DOCKER_CONFIG"]
        # If the mirror failed, Docker Hub itself would be asked. This proxy lets nothing through.
        inner.variables |= {"https_proxy": f"http://{relay.address}", "no_proxy": "127.0.0.1"}
        user.matrix(f"base: {user.name}:22.04\nenvironments: {{b: {{run: grep {word} /word}}}}")
        inner("build", "--no-test")
        base = json.loads((user.folder / "envbuild.lock").read_bytes())["environments"]["b"]["base"]
        manifest = registry._request("GET", f"library/{user.name}", "manifests/22.04")
        assert base["digest"] == manifest.headers["Docker-Content-Digest"]

        relay.asked.clear()
        inner("build", "--no-test", "--no-cache", "--offline")
        Engine(api).tag(f"{user.name}:b", local := f"{relay.address}/never-pushed:1")
        for name in (f"{user.name}:b", f"envbuild-layer:from-{base['content'][:32]}"):
            Engine(api).untag(name)
        assert "--offline" in inner("build", "--no-test", "--offline", status=3).stderr
        assert not relay.asked

        # This store gives a digest to an image that is in no registry, too.
        user.matrix(f"base: {{image: '{local}'}}\nenvironments: {{b: {{}}}}")
        assert f"Using the engine's {local}" in inner("lock", "--upgrade").stderr
