"""A bundle of 0.1.0 is built from the steps that its matrix would give."""

import io
import json
import tarfile
from dataclasses import replace

import pytest

from envbuild.errors import InputError
from envbuild.lock import file as lock_file
from envbuild.lock.model import BaseImage
from envbuild.publish.bundle.reader import open_bundle
from envbuild.sources.steps import Copy, Run, TarInput, unpack_steps
from tests.support import release
from tests.support.packages import sha256, tar


class Bundle:
    """The released bundle, which a test may add to as 0.1.0 would have."""

    def __init__(self, folder):
        self._path = folder / "app.bundle"
        with tarfile.open(release.DATA / "bundle-without-packages.tar.xz") as small:
            self._members = {info.name: small.extractfile(info).read() for info in small}
        self.manifest = json.loads(self._members["bundle.json"])
        self.app = self.manifest["environments"]["app"]
        self.locked = lock_file.loads(self._members["matrix/envbuild.lock"], "")["app"]

    def store(self, content):
        self._members[f"store/{sha256(content)}"] = content
        return sha256(content)

    def stage(self, name):
        return next(one for one in self.app["stages"] if one["name"] == name)

    def add(self, path, content, mode=0o644):
        entry = {"path": path, "mode": mode, "form": "file", "files": [self.store(content)]}
        self.stage(path.partition("/")[0])["entries"].append(entry)

    def recipe(self):
        self._path.write_bytes(tar(self._members | {"bundle.json": json.dumps(self.manifest).encode()}))
        with open_bundle(self._path, offline=True) as workspace:
            return workspace.recipe(workspace.plan.environments["app"])


@pytest.fixture
def bundle(cli, tmp_path):
    return Bundle(tmp_path)


def steps_of(recipe, stage):
    (found,) = (one for one in recipe.stages if one.name == stage)
    return [step for layer in found.layers for step in layer.steps]


def copied(recipe, stage):
    """Return the content or the target of each file that a stage's steps are given."""
    copies = (one for step in steps_of(recipe, stage) for one in unpack_steps(step) if isinstance(one, Copy))
    files = {}
    for file in (file for copy in copies for file in copy.files):
        with open(recipe.contents[file.sha256]) if file.sha256 else io.StringIO(file.target) as content:
            files[file.path] = content.read()
    return files


def test_each_layer_has_its_files_scripts_and_settings(bundle):
    recipe = bundle.recipe()
    assert [stage.name for stage in recipe.stages] == [stage["name"] for stage in bundle.app["stages"]]
    assert recipe.variables.items() >= bundle.app["variables"].items()
    assert recipe.labels == bundle.app["labels"]
    greeter = copied(recipe, "greeter")
    assert "/usr/local/bin/greet" in greeter["component/script"]
    assert greeter["prune"] == "/usr/local/share/greeter/scratch\n"
    assert "VERSION=1.2" in greeter["variables"] and "AUDIENCE" not in greeter["variables"]
    assert "strip" in copied(recipe, "python") and "strip" not in greeter
    assert copied(recipe, "extra-pip")["sources/order"] == "easydict\n"
    assert copied(recipe, "extra-files") == {"opt/project/notes/readme.txt": "A file of the project's.\n"}
    assert copied(recipe, "extra-run")["commands/00000"] == 'greet "$AUDIENCE" >greeting\n'


def test_every_file_is_kept_with_its_mode_whatever_would_be_left_out_today(bundle):
    bundle.add("extra-files/tree/opt/project/.gitignore", b"*")
    bundle.add("extra-files/tree/opt/project/.env", b"TOKEN=1")
    bundle.add("extra-files/tree/usr/bin/tool", b"true", 0o755)
    bundle.add("extra-files/links", b"opt/project/latest\0notes/readme.txt\0")
    recipe = bundle.recipe()
    files = copied(recipe, "extra-files")
    assert (files["opt/project/.env"], files["opt/project/latest"]) == ("TOKEN=1", "notes/readme.txt")
    (copy,) = steps_of(recipe, "extra-files")
    assert [file.path for file in copy.files if file.mode == 0o755] == ["usr/bin/tool"]


def test_a_local_project_is_built_after_the_locked_sources(bundle):
    bundle.add("extra-pip/sources/order", b"easydict\nown\n")
    bundle.add("extra-pip/sources/own/tree/source/setup.py", b"setup()")
    for name, content in {"links": b"", "editable": b"", "version": b"0"}.items():
        bundle.add(f"extra-pip/sources/own/{name}", content)
    recipe = bundle.recipe()
    files = copied(recipe, "extra-pip")
    assert (files["sources/order"], files["source/setup.py"]) == ("easydict\nown\n", "setup()")
    assert (files["sources/own/editable"], files["sources/own/version"]) == ("", "0")
    (build,) = (step for step in steps_of(recipe, "extra-pip") if isinstance(step, Run))
    assert [one.path for one in build.inputs if isinstance(one, TarInput)] == ["sources/own/source.tar"]


def test_a_component_is_compiled_with_its_own_variables(bundle):
    bundle.add("greeter/component/compile", b"make install")
    bundle.stage("greeter")["text"] += '\nENV FLAGS="-D\\"\\$x\\\\\\""'
    files = copied(bundle.recipe(), "greeter")
    assert files["component/compile"] == "make install"
    assert 'FLAGS=-D"$x\\"\n' in files["variables"]


def test_the_search_path_of_a_base_image_keeps_its_order(bundle):
    system = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    variables = (f"PATH=/first:{system}:/last",)
    base = BaseImage("base:1", "", "0" * 64, 1, "debian bookworm", "2.36", variables, (), ())
    lock = lock_file.dumps({"app": replace(bundle.locked, base=base)})
    bundle.manifest["lock"] = bundle.store(lock.encode())
    path = bundle.app["variables"]["PATH"] = f"/opt/conda/bin:/first:{system}:/last"
    assert bundle.recipe().variables["PATH"] == path


@pytest.mark.parametrize(
    ("path", "content"), [("extra-files/tree/../../x", b""), ("extra-files/links", b"half\0")]
)
def test_a_context_that_envbuild_did_not_write_is_refused(bundle, path, content):
    bundle.add(path, content)
    with pytest.raises(InputError):
        bundle.recipe()


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"after": ["unknown"]}, "not an earlier check"),
        ({"inputs": {"more": {"conda": "jq"}}}, "lacks the input 'more'"),
    ],
)
def test_a_check_that_needs_what_the_bundle_lacks_is_refused(bundle, settings, said):
    bundle.app["checks"][-1]["settings"] |= settings
    with pytest.raises(InputError, match=said):
        bundle.recipe()
