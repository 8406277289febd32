import hashlib
import json
import shutil
import subprocess

import pytest

from envbuild.base import paths
from envbuild.check import versions
from tests.support.wheels import installed_files

pytestmark = pytest.mark.skipif(not shutil.which("sha256sum"), reason="the scan is for a Linux image")
SITE = "lib/python3.11/site-packages"


def test_only_different_bytes_at_one_path_are_reported_with_the_package_that_won(tmp_path):
    def write(files, folder=""):
        for name, text in files.items():
            (tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / name).write_text(text)

    def conda(name, files):
        rows = [
            {"_path": path, "sha256": hashlib.sha256(text.encode()).hexdigest()}
            for path, text in files.items()
        ]
        write({**files, f"conda-meta/{name}-h0.json": json.dumps({"paths_data": {"paths": rows}}, indent=1)})

    conda(
        "libz-2",
        {"lib/libz.so.1": "new", "{{a}}/same": "x", "a.txt": "1", "bin/tool": "conda's", "a.pyc": "1"},
    )
    conda("a-z-1", {"lib/libz.so.1": "old", "{{a}}/same": "x", "a.txt": "2", "a.pyc": "2"})
    conda(
        "six-1.0", {f"{SITE}/{path}": text for path, text in installed_files("six", {"six.py": "6"}).items()}
    )
    write(installed_files("z", {"tests/__init__.py": "z", "six.py": "6", "../../../bin/tool": "pip's"}), SITE)
    write(installed_files("b", {"tests/__init__.py": "b"}), SITE)
    (tmp_path / "lib/python3.1").symlink_to("python3.11")

    output = subprocess.check_output(
        ["perl", paths.SCRIPTS / versions.OVERWRITES_PROGRAM, tmp_path], text=True
    )
    found = versions.overwrites(line.replace(f"{tmp_path}/", "").split("\t") for line in output.splitlines())
    assert list(map(versions.describe_overwrite, found)) == [
        "a-z 1 overwrote lib/libz.so.1, a.txt of libz 2",
        "z 1.0 overwrote bin/tool of libz 2",
        f"b 1.0 overwrote {SITE}/tests/__init__.py of z 1.0",
    ]
