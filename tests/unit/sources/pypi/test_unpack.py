"""What real wheels seldom have. tests/integration/test_installers.py holds the rest against pip."""

import base64
import csv
import hashlib
import posixpath

import pytest

from envbuild.errors import InputError
from envbuild.sources.pypi.install import WheelStep
from envbuild.sources.steps import Interpreter, Pruning
from tests.support.components import zip_of
from tests.support.unpacking import artifact, unpacked

SITE = "opt/conda/lib/python3.7/site-packages"
ABOUT = {
    "Sam_ple-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    "Sam_ple-1.dist-info/METADATA": "Name: Sam-ple\nVersion: 1\n",
    "Sam_ple-1.dist-info/RECORD": "",
}


def files_of(folder, content, prune=()):
    file, path = artifact(folder, "pypi", "sam_ple-1-py3-none-any.whl", content)
    return unpacked(WheelStep(file, Pruning(prune), Interpreter("3.7")), path)[0]


def test_every_data_folder_has_its_place_and_the_record_lists_exactly_what_is_there(tmp_path):
    members = {
        f"Sam_ple-1.data/{name}/{name}": "#!python\nx" for name in ("scripts", "headers", "data", "platlib")
    }
    members |= {"a/b,c.py": "", "a/tests/d.py": "", "a/__pycache__/b.pyc": ""}
    members["Sam_ple-1.dist-info/entry_points.txt"] = (
        "[console_scripts]\ntool = a.b:C.main [extra]\n[other]\nx = 5%"
    )
    files = files_of(tmp_path, zip_of(members | ABOUT), ("*/tests",))
    assert {path for path in files if ".dist-info" not in path} == {
        *("opt/conda/bin/scripts", "opt/conda/bin/tool", "opt/conda/include/python3.7m/Sam-ple/headers"),
        *("opt/conda/data", f"{SITE}/platlib", f"{SITE}/a/b,c.py"),
    }
    assert (files["opt/conda/bin/scripts"], files["opt/conda/data"]) == (
        b"#!/opt/conda/bin/python\nx",
        b"#!python\nx",
    )
    assert b"from a.b import C\n" in files["opt/conda/bin/tool"]
    rows = csv.reader(files[f"{SITE}/Sam_ple-1.dist-info/RECORD"].decode().splitlines())
    recorded = {posixpath.normpath(f"{SITE}/{name}"): digest for name, digest, _ in rows}
    assert recorded.keys() == files.keys()
    for path, digest in recorded.items():
        expected = "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(files[path]).digest()).decode().rstrip(
            "="
        )
        assert digest == ("" if path.endswith("/RECORD") else expected)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("pip pip3 pip3.10", "pip pip3 pip3.7"),
        ("easy_install easy_install-3.8 other", "easy_install easy_install-3.7 other"),
        ("pip2pi pip3", "pip2pi pip3"),
    ],
)
def test_the_scripts_of_pip_and_setuptools_are_named_after_the_images_python(tmp_path, declared, expected):
    scripts = "".join(f"{name} = a:main\n" for name in declared.split())
    entry_points = {"Sam_ple-1.dist-info/entry_points.txt": f"[console_scripts]\n{scripts}[other]\npip = b:c"}
    files = files_of(tmp_path, zip_of(entry_points | ABOUT))
    assert sorted(posixpath.basename(path) for path in files if "/bin/" in path) == expected.split()


@pytest.mark.parametrize(
    "text",
    [
        "[console_scripts]\ntool = a:first\ntool = a:main",
        "[console_scripts]\ntool = a:first\n[other]\n[console_scripts]\ntool = a:main",
        "[plugins]\nx = a:b\nx = a:c\n[console_scripts]\ntool = a:main",
        "[DEFAULT]\nx = a:b\n[console_scripts]\ntool = a:main",
        "stray = a:b\r\n  [console_scripts]\r\n# x = a:b\r\n    tool=a:main\r\n      \r\n",
    ],
)
def test_entry_points_are_read_as_pip_reads_them(tmp_path, text):
    files = files_of(tmp_path, zip_of({"Sam_ple-1.dist-info/entry_points.txt": text} | ABOUT))
    assert [path for path in files if "/bin/" in path] == ["opt/conda/bin/tool"]
    assert b"from a import main\n" in files["opt/conda/bin/tool"]
    assert files[f"{SITE}/Sam_ple-1.dist-info/entry_points.txt"] == text.encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zip_of({"a.py": ""}), "0 .dist-info folders"),
        (zip_of(ABOUT | {"../a.py": ""}), "leads outside"),
        (zip_of(ABOUT | {"Sam_ple-1.data/elsewhere/a": ""}), "not a valid wheel"),
        (zip_of(ABOUT | {"Sam_ple-1.dist-info/entry_points.txt": "[console_scripts]\nx = a"}), "entry point"),
        (zip_of(ABOUT)[:-30], "not a readable archive"),
    ],
    ids=range(5),
)
def test_a_bad_wheel_is_refused_by_name(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"sam_ple-1.*{cause}"):
        files_of(tmp_path, content)
