"""A colleague with no checkout runs, tests and lists a published image by its name."""

import json

import pytest

from envbuild.base import paths
from envbuild.base.platforms import LINUX_AMD64, PLATFORMS, host_platform
from envbuild.image.config import canonical_config
from envbuild.publish.attachments import DESCRIPTION, attached
from envbuild.registry.manifests import describe, index_of
from envbuild.registry.referrers import Referrers
from envbuild.workspace import open_workspace
from tests.conftest import Cli
from tests.integration.conftest import project_in
from tests.integration.test_engines import unprivileged_user
from tests.integration.test_services import SMALL
from tests.support import tools
from tests.support.packages import sha256
from tests.support.registry import Relay
from tests.support.server import Server

pytestmark = pytest.mark.heavy

MATRIX = """
    environments:
      app:
        env: {AUDIENCE: %s}
        command: echo "hello $AUDIENCE" && cat /opt/data/rows/rows.csv
        apt: [libjq1]
        run: [rm /usr/lib/*/libonig.so*]
        optional_libraries: [libonig*]
        data: {rows: {url: "%s/rows.csv"}}
        host: {volumes: [./sets:/sets]}
        checks:
          - {name: rows, run: grep -x 1 /opt/data/rows/rows.csv}
          - name: input
            run: grep -x 2 /envbuild/inputs/more/more.csv
            inputs: {more: {url: "%s/more.csv"}}
          - {name: suite, run: test -e envbuild.yaml || test -e own.sh, project: true}
          - {name: script, run: bash /envbuild/checks/own.sh, files: [own.sh]}
          - {name: later, run: "true", after: [script]}
"""


@pytest.fixture(scope="module")
def files():
    with Server() as server:
        server.files |= {"/rows.csv": b"1\n", "/more.csv": b"2\n"}
        yield server


def publish(publisher, files, registry, audience):
    publisher.matrix(MATRIX % (audience, files.url, files.url))
    publisher("build", "--no-pull")
    return publisher.json("push", "--registry", f"{registry.address}/colleagues")["app"]


@pytest.fixture(scope="module")
def publisher(tmp_path_factory, engine):
    with project_in(tmp_path_factory.mktemp("publisher"), engine) as made:
        made.write("true", "own.sh")
        yield made


@pytest.fixture(scope="module")
def pushed(publisher, files, registry):
    return publish(publisher, files, registry, "world")


@pytest.fixture
def colleague(stranger, engine):
    """With an empty store, in a folder whose matrix is broken."""
    stranger.write("environments: [")
    yield stranger
    for tag in {tag for image in engine.list_images() for tag in image["RepoTags"] or ()}:
        if tag.startswith("127.0.0.1:") and "/colleagues/envbuild-test-" in tag:
            engine.untag(tag)


def verdicts(user, *arguments, status=0):
    (outcome,) = json.loads(user("test", *arguments, "--json", status=status).stdout)
    return {check["name"]: (check["status"], check["reason"]) for check in outcome["checks"]}


@pytest.mark.guard
def test_a_name_is_enough_to_run_test_and_list_an_image(colleague, publisher, pushed, registry, engine):
    engine.untag(pushed["image"])
    with Relay(registry) as relay:
        name, asked = f"{relay.address}/colleagues/{publisher.name}:app", []
        relay.refuse = lambda _, path: asked.append(path)
        no_engine = Cli(
            colleague.folder, **colleague.variables | {"DOCKER_HOST": f"unix://{colleague.folder}/none"}
        )
        assert no_engine("sbom", name).stdout == publisher("sbom").stdout
        largest = max(
            registry.manifest(f"colleagues/{publisher.name}", "app")["layers"], key=lambda one: one["size"]
        )
        assert asked and not any(largest["digest"] in path for path in asked)

        done = colleague("run", name)
        assert done.stdout == "hello world\n1\n" and "-v FOLDER:/sets" in done.stderr
        found = verdicts(colleague, name.replace(":app", f"@{pushed['digest']}"))
    files = "needs files from the project, which are not published"
    assert found == {
        **dict.fromkeys(["versions", "libraries", "rows", "input"], ("passed", None)),
        **dict.fromkeys(["suite", "script"], ("skipped", f"it {files}")),
        "later": ("skipped", f"it needs script, which {files}"),
    }
    assert colleague("run", "--offline", name, "--", "sh", "-c", "exit 7", status=7)
    done = colleague("run", name)
    assert done.stdout == "hello world\n1\n" and "when it was last used here" in done.stderr
    assert [path.name for path in colleague.folder.iterdir()] == ["envbuild.yaml"]


def test_a_service_on_a_base_image_is_used_with_a_login(colleague, user, private_registry, engine):
    where, login = private_registry.address, private_registry.docker_config(private_registry.login[1])
    user.matrix("environments: {base: {run: echo below >/word}}")
    user("build", "--no-test")
    entry = {"base": f"{user.name}:base", **SMALL}
    user.write(json.dumps({"name": user.name, "environments": {"a": entry}}), "own.yaml")
    user("build", "-m", "own.yaml")
    user.write(login, "docker/config.json")
    user("push", "-m", "own.yaml", "--registry", f"{where}/colleagues")
    engine.untag(f"{user.name}:a")

    name = f"{where}/colleagues/{user.name}:a"
    assert f"docker login {where}" in colleague("run", name, status=3).stderr
    colleague.variables["DOCKER_CONFIG"] = user.variables["DOCKER_CONFIG"]
    assert colleague("run", name, "cat", "/word").stdout == "below\n"
    assert verdicts(colleague, name) == dict.fromkeys(["versions", "libraries", "asks"], ("passed", None))
    assert colleague("sbom", name).stdout == user("sbom", "-m", "own.yaml").stdout


def test_a_name_is_enough_on_the_embedded_engine(publisher, pushed, registry):
    name = f"{registry.address}/colleagues/{publisher.name}:app"
    with unprivileged_user() as (user, nobody):
        assert user("run", name, **nobody).stdout == "hello world\n1\n"
        assert "passed" in user("test", name, "--check", "input", **nobody).stdout


def test_a_tag_that_has_moved_is_followed(colleague, user, files, registry):
    name = f"{registry.address}/colleagues/{user.name}:app"
    user.write("true", "own.sh")
    assert "Run once without --offline" in colleague("run", "--offline", name, status=3).stderr
    for audience in ("one", "two"):
        publish(user, files, registry, audience)
        assert colleague("run", name).stdout.startswith(f"hello {audience}\n")
    assert "Did you mean 'app'?" in colleague("run", name + "s", status=3).stderr
    assert "only for linux/amd64" in colleague("run", name, "--platform", "arm64", status=3).stderr


@pytest.fixture
def copy(publisher, pushed, registry, request):
    """The name of a copy of the image that has no attachments."""
    name = f"{registry.address}/colleagues/{publisher.name}-{sha256(request.node.name.encode())[:8]}:app"
    source = f"docker://{registry.address}/colleagues/{publisher.name}:app"
    tools.run(
        "skopeo",
        "--insecure-policy",
        "copy",
        "--src-tls-verify=false",
        "--dest-tls-verify=false",
        source,
        f"docker://{name}",
    )
    return name


def test_an_image_without_a_description_has_what_its_lock_gives(colleague, copy, publisher):
    assert colleague("run", copy, "--", "printenv", "AUDIENCE").stdout == "world\n"
    found = verdicts(colleague, copy)
    assert found.pop("versions") == ("passed", None) and "libonig" in found["libraries"][1]
    assert list(found) == ["libraries", "others"]
    assert all(status == "skipped" and "not known" in why for status, why in found.values())
    done = colleague("sbom", copy)
    assert "made from the lock" in done.stderr

    def packages(text):
        listed = json.loads(text)["components"]
        return {
            (one["name"], one["version"], str(one["hashes"])) for one in listed if one["type"] == "library"
        }

    assert packages(done.stdout) == packages(publisher("sbom").stdout) != set()


def test_a_platform_is_chosen_from_an_index(colleague, publisher, copy, registry):
    repository = copy.partition("/")[2].removesuffix(":app")
    manifest, config = registry.manifest(repository, "app"), registry.config(repository, "app")
    images = {}
    with open_workspace(paths.default_matrix()) as workspace:
        target = workspace.repository(copy.removesuffix(":app"), push=True)
        for platform in PLATFORMS.values():
            # The same layers do for both, since only this machine's image is run.
            config["config"]["Labels"]["envbuild.inputs"] = platform.architecture
            text = canonical_config(config["config"], config["rootfs"]["diff_ids"], platform)
            pointer = target.put_blob(manifest["config"]["mediaType"], text)
            text = json.dumps(manifest | {"config": pointer.as_json()}).encode()
            images[platform] = describe(manifest["mediaType"], text)
            target.put(images[platform].digest, manifest["mediaType"], text)
        target.put("app", *index_of(images))
    for platform in PLATFORMS.values():
        document = json.loads(colleague("sbom", copy, "--platform", platform).stdout)
        assert document["metadata"]["component"]["properties"][0]["value"] == platform.architecture
    (pulled,) = json.loads(colleague("pull", copy, "--json").stdout)
    assert pulled["platform"] == str(host_platform())
    assert colleague("run", "--offline", copy, "--", "printenv", "AUDIENCE").stdout == "world\n"


def redescribe(publisher, copy, change):
    """Attach to the copy what `change` makes of the original's description."""
    repository, _, _ = copy.rpartition(":")
    with open_workspace(paths.default_matrix()) as workspace:
        original = workspace.repository(repository.rpartition("-")[0])
        subject = original.image("app", LINUX_AMD64).descriptor
        text = change(attached(original, subject, DESCRIPTION).decode())
        Referrers(workspace.repository(repository, push=True), subject).attach({DESCRIPTION: text.encode()})


def test_what_a_description_asks_of_this_machine_needs_trust(colleague, publisher, copy, files):
    def asking(text):
        statement = json.loads(text.replace("/more.csv", "/more.csv?key=${TEAM_KEY}"))
        statement["predicate"]["host"]["ports"] = ["18765:8000"]
        statement["predicate"]["layers"][0]["traits"]["host"] = {"cap_add": ["IPC_LOCK"]}
        return json.dumps(statement)

    redescribe(publisher, copy, asking)
    colleague.variables["TEAM_KEY"] = "k"
    files.requests.clear()
    for command in ("run", "test"):
        said = colleague(command, copy, status=2).stderr
        assert "capability IPC_LOCK" in said and "port 18765:8000" in said and "variable TEAM_KEY" in said
    assert not files.requests
    colleague(*said.split("`")[1].split()[1:])
    assert verdicts(colleague, copy, "--check", "rows") == {"rows": ("passed", None)}
    colleague("trust", "--image", copy, "--revoke")
    colleague("run", copy, status=2)


def test_what_is_not_envbuilds_or_is_damaged_gets_a_clear_error(colleague, publisher, copy, registry):
    registry.add_image("other", "1", "amd64", {})
    for command in ("run", "test", "sbom"):
        assert (
            "envbuild did not build it" in colleague(command, f"{registry.address}/other:1", status=2).stderr
        )
    for change, said in (
        (lambda text: text[:100], "Invalid JSON"),
        (lambda text: text.replace(r"\"path\": \"http:", r"\"path\": \"file:"), "from this machine"),
        (lambda text: text + " " * 2**24, "over the limit of 16 MiB"),
    ):
        redescribe(publisher, copy, change)
        assert said in colleague("test", copy, status=1).stderr
