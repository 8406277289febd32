"""These tests use a real engine and the real package sources."""

import json
import os
import platform
import secrets
import shutil
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import docker.errors
import pytest

from envbuild.base import paths
from envbuild.engine.connect import connect
from envbuild.sources.connections import open_user_connections
from envbuild.store import layout, leases
from envbuild.store.blobs import Store
from tests.conftest import Cli

# testcontainers' reaper is an image that would have to be pulled.
os.environ["TESTCONTAINERS_RYUK_DISABLED"] = "true"
TITLE_LABEL = "org.opencontainers.image.title"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two queues, so that tests which share a registry or a cluster do not each start their own."""
    for item in items:
        if Path(__file__).parent in item.path.parents:
            is_apart = item.path.parent.name == "publishing" or item.path.name == "test_installers.py"
            item.add_marker(pytest.mark.xdist_group("publishing" if is_apart else "engine"))


def open_engine():
    with open_user_connections() as connections:
        return connect(connections.store, connections.fetcher)


@pytest.fixture(scope="session")
def fetcher():
    with open_user_connections() as connections:
        yield connections.fetcher


@pytest.fixture(scope="session")
def engine():
    connected = open_engine()
    if connected.kind != "docker":
        # testcontainers looks only for Docker, and envbuild must not then take Podman for it.
        os.environ |= {"DOCKER_HOST": f"unix://{connected.socket_path}", "ENVBUILD_ENGINE": connected.kind}
    yield connected
    connected.close()


@pytest.fixture(autouse=True)
def free_the_store(request):
    """After a heavy test, delete the downloads and trees that it added to the tests' store."""

    def files():
        return {file for name in (layout.FILES, layout.TREES) for file in layout.entries(store.root / name)}

    # The `fetcher` outlives the test, and remembers what it has downloaded.
    if not request.node.get_closest_marker("heavy") or "fetcher" in request.fixturenames:
        yield
        return
    store = Store(paths.cache_folder())
    before = files()
    yield
    with leases.deleting(store) as use:
        if not use.has_commands:
            for file in files() - before:
                file.unlink()


@pytest.fixture(scope="session")
def emulator():
    """Skip a test that runs linux/arm64 programs, unless this machine can."""
    if (
        platform.machine() not in ("aarch64", "arm64")
        and not Path("/proc/sys/fs/binfmt_misc/qemu-aarch64").exists()
    ):
        pytest.skip("no emulator for arm64 is registered; `envbuild doctor --platform linux/arm64` says how")


class Project(Cli):
    """A folder whose images have a name of their own. It shares the tests' store and layers, for speed."""

    def __init__(self, folder):
        super().__init__(folder)
        self.name = f"envbuild-test-{secrets.token_hex(4)}"
        # Sections that the shipped lock has already answered then need no resolving.
        shutil.copy(paths.default_matrix().with_suffix(".lock"), folder / "envbuild.lock")

    def matrix(self, text):
        path = self.write(text)
        path.write_text(f"name: {self.name}\n" + path.read_text(encoding="utf-8"), encoding="utf-8")

    def json(self, *arguments, status=0):
        """Environments by name, each with its checks by name."""
        outcomes = json.loads(self(*arguments, "--json", status=status).stdout)
        return {
            one["name"]: one | {"checks": {c["name"]: c for c in one.get("checks", ())}} for one in outcomes
        }


@contextmanager
def project_in(folder, engine):
    made = Project(folder)
    yield made
    for image in engine.api.images(name=made.name):
        for tag in image["RepoTags"] or ():
            if tag.removeprefix("localhost/").removeprefix("docker.io/library/").startswith(made.name):
                with suppress(docker.errors.APIError):
                    engine.api.remove_image(tag)
    # A build keeps the image that it replaced, with no tag.
    for image in engine.list_images(label=TITLE_LABEL):
        if image["Labels"][TITLE_LABEL].startswith(made.name):
            engine.untag(image["Id"])


@pytest.fixture
def project(tmp_path, engine):
    with project_in(tmp_path, engine) as made:
        yield made


@pytest.fixture(scope="session")
def cpu(tmp_path_factory, engine):
    """The shipped `cpu` image, built but not checked. Returns a Cli in an empty folder."""
    user = Cli(tmp_path_factory.mktemp("cpu"))
    user("build", "cpu", "--no-test")
    return user


def shell(image, script, **options):
    """Run a script in an image through testcontainers, and return its output."""
    from testcontainers.core.container import DockerContainer

    with closing(open_engine()) as engine:
        if engine.single_user:
            options.pop("user", None)
    with DockerContainer(image, command="sleep infinity", network_mode="none", **options) as box:
        status, output = box.exec(["bash", "-ec", script])
    assert status == 0, output.decode()
    return output.decode()
