"""What an image's description tells of its publisher, and what a reader refuses to take from it."""

import json
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envbuild.base import paths
from envbuild.check.digests import check_digests
from envbuild.check.selection import check_names
from envbuild.errors import InputError
from envbuild.lock import file as lock_file
from envbuild.publish import description
from envbuild.publish.description import Description
from envbuild.render.recipe import lock_in_image
from envbuild.store.blobs import Store
from envbuild.workspace import open_workspace
from tests.support import release_0_2

OWN = f"""
extends: mindspore
environments:
  cpu:
    host:
      volumes: [./private-sets:/sets:ro, models:/models]
      ports: [8888]
      gpus: device=GPU-0a1b,3
    data:
      rows: {{url: "https://data.example/rows.csv", sha256: {"a" * 64}}}
    command: python -m http.server
    expose: [8000]
    checks:
      - {{name: talks, run: "true", service: true}}
      - {{name: suite, run: pytest tests/test_merger.py, project: true}}
      - {{name: script, run: bash /envbuild/checks/own.sh, files: [own.sh]}}
      - {{name: later, run: "true", after: [lenet, script]}}
      - {{name: last, run: "true", after: [later]}}
      - {{name: database, run: PGPASSWORD=hunter22 psql}}
      - name: signed
        run: "true"
        inputs: {{set: {{url: "https://data.example/set?key=s3cret", sha256: {"b" * 64}}}}}
      - name: public
        run: test -s /envbuild/inputs/set/set.csv
        inputs: {{set: {{url: "https://data.example/set.csv", sha256: {"c" * 64}}}}}
"""


class Published:
    """An environment, with the two things that `push` publishes of it."""

    def __init__(self, workspace, name):
        self.environment = workspace.plan.environments[name]
        self.locked = workspace.lock[self.environment.key]
        self.text = json.dumps(description.describe(self.environment, self.locked))
        (self.in_image,) = lock_file.loads(lock_in_image(self.environment, self.locked), "it").values()

    def load(self, folder, text=None):
        saved = Description.model_validate_json(text or self.text)
        environment, locked = description.load_description("a", saved, self.in_image, Store(folder))
        return environment, locked, description.why_skipped(environment, saved.withheld)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("publisher")
    (folder / "envbuild.yaml").write_text(OWN)
    (folder / "own.sh").write_text("echo trade secret")
    shutil.copy(paths.default_matrix().with_suffix(".lock"), folder / "envbuild.lock")
    with open_workspace(folder / "envbuild.yaml") as workspace:
        workspace.ensure_locked(workspace.plan.select(["cpu"]))
        return Published(workspace, "cpu")


@pytest.mark.parametrize("name", ["cpu", "gpu-cuda101", "lite-ndk-r20b"])
def test_a_shipped_environment_keeps_every_check_as_it_is(name, tmp_path):
    with open_workspace(paths.default_matrix()) as workspace:
        published = Published(workspace, name)
    environment, locked, skipped = published.load(tmp_path)
    without_inputs = replace(published.in_image, inputs={})
    saved = Description.model_validate_json(published.text)
    older = description.load_description(name, saved, without_inputs, Store(tmp_path))
    assert list(description.downloads(*older)) == list(description.downloads(environment, locked))
    assert not skipped and str(paths.MATRICES) not in published.text
    digests = check_digests(replace(environment, name=name), locked)
    assert digests == check_digests(published.environment, published.locked)
    assert environment.host_needs == published.environment.host_needs


def test_nothing_private_is_published(own):
    folder = own.environment.origin.matrix.path.parent
    for word in (
        str(folder),
        "private-sets",
        "trade secret",
        "own.sh",
        "merger",
        "hunter22",
        "s3cret",
        "GPU-0a1b",
    ):
        assert word not in own.text


def test_what_is_withheld_is_skipped_with_its_reason(own, tmp_path):
    environment, locked, skipped = own.load(tmp_path)
    files = "needs files from the project, which are not published"
    assert skipped == {
        "suite": f"it {files}",
        "script": f"it {files}",
        "later": f"it needs script, which {files}",
        "last": f"it needs later, which needs script, which {files}",
        "database": "it has a password in its command, which is not published",
        "signed": "it needs an input from a private address, which is not published",
    }
    assert check_names(environment, locked) == check_names(own.environment, own.locked)
    assert {file.filename for file in description.downloads(environment, locked)} >= {"rows.csv", "set.csv"}
    assert [check.name for check in environment.checks if check.service] == ["talks"]
    host = environment.host
    assert ([one.short for one in host.volumes], host.ports, host.gpus) == (
        ["models:/models"],
        ("8888:8888",),
        2,
    )


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("https://data.example/set.csv", "file:///srv/set.csv", "address"),
        (
            r"\"path\": \"https://data.example/set.csv",
            r"\"path\": \"file:///srv/set.csv",
            "from this machine",
        ),
        (r"\"path\": \"https://data.example/rows.csv", r"\"path\": \"local:0/rows.csv", "from this machine"),
        (r"\"source\": \"debian\"", r"\"source\": \"/srv\"", "from this machine"),
        (r"\"path\": \"pool/", r"\"path\": \"../pool/", "from this machine"),
        ('"models"', '"/srv"', "pattern"),
        ('"report.py"', '"../report.py"', "not a file's name"),
        ('"name": "python"', '"name": "../python"', "cannot have"),
        ('"reports":', '"script":', "cannot have"),
        ('"traits": {', '"traits": {"imports": {"code": ["/srv"]}, ', "code on this machine"),
        ('"name": "last"', '"name": "versions"', "same name"),
        ('"name": "last"', '"name": "../last"', "not a check name"),
        ('"name": "public"', '"name": "other"', "lacks the input"),
        ('"data": {"rows"', '"data": {"../rows"', "rows"),
        ('"data": []', '"data": ["gone"]', "gone"),
        ('"8888:8888"', '"everything"', "not a port"),
    ],
)
def test_a_description_that_envbuild_could_not_have_written_is_refused(own, tmp_path, old, new, said):
    assert old in own.text
    with pytest.raises((ValueError, LookupError), match=said):
        own.load(tmp_path / "store", own.text.replace(old, new))
    assert [path.name for path in tmp_path.iterdir()] in ([], ["store"])


def test_a_model_cannot_be_laid_out_beside_the_store(tmp_path):
    with open_workspace(release_0_2.DATA / "project/envbuild.yaml", locked=True) as workspace:
        published = Published(workspace, "app")
    _, locked, _ = published.load(tmp_path)
    entry = locked.data["tiny"]
    commit = entry.files[0].version
    moved = [
        file.model_copy(update={"version": "../../..", "path": file.path.replace(commit, "../../..")})
        for file in entry.files
    ]
    lock = lock_file.dumps({"app": replace(locked, data={"tiny": replace(entry, files=moved)})})
    with pytest.raises(InputError, match="relative paths"):
        published.load(tmp_path, json.dumps(json.loads(published.text) | {"lock": lock}))


def places(value):
    """Yield each container in a JSON document, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@settings(max_examples=60)
@given(st.integers(0), st.sampled_from([None, "", "../x", -1, [], [[]], {}, {"a": {}}, "\0"]))
def test_damage_anywhere_gives_an_error_that_the_reader_explains(own, tmp_path_factory, index, value):
    document = json.loads(own.text)
    found = list(places(document))
    container, key = found[index % len(found)]
    container[key] = value
    try:
        environment, locked, _ = own.load(tmp_path_factory.getbasetemp() / "damaged", json.dumps(document))
    except (ValueError, LookupError, InputError):
        return
    assert "versions" in check_digests(environment, locked)


def test_a_lock_alone_tells_of_the_gpu_and_the_stand_in_for_its_driver(tmp_path):
    with open_workspace(paths.default_matrix()) as workspace:
        both = {name: Published(workspace, name) for name in ("cpu", "gpu-cuda101")}
    for name, published in both.items():
        saved = description.description_of_lock(name, published.in_image, published.environment.variables)
        environment, locked, skipped = published.load(tmp_path, saved.model_dump_json())
        assert check_names(environment, locked) == ["versions", "libraries", "imports", *skipped]
        assert any(host.gpu for host in environment.host_needs) == (name != "cpu")
        assert len(list(description.downloads(environment, locked))) == (name != "cpu")
