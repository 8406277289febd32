"""What real packages seldom have. tests/integration/test_installers.py holds the rest against dpkg."""

import pytest

from envbuild.sources.debian import unpack as deb
from envbuild.sources.debian.install import DebStep
from envbuild.sources.steps import Pruning
from envbuild.store.tree import Tree
from tests.support import packages
from tests.support.unpacking import artifact, unpacked

CONTROL = {"./control": b"Package: sample\nArchitecture: amd64\nMulti-Arch: same\n", "./md5sums": b""}


def unpack(folder, files, scripts=None, compression="xz"):
    content = packages.deb(files, CONTROL | (scripts or {}), compression)
    file, path = artifact(folder, "deb", "sample_1_amd64.deb", content)
    found, writer = unpacked(DebStep(file, Pruning()), path)
    return found, Tree(writer.entries, writer.notes)


@pytest.mark.parametrize("compression", ["", "gz", "xz", "zst", "bz2"])
def test_files_go_under_usr_and_manuals_are_only_listed_with_any_compression(tmp_path, compression):
    files = {"./bin/a": b"a", "./usr/share/doc/sample/README": b"b", "./usr/share/doc/sample/copyright": b"c"}
    assert unpack(tmp_path, files, compression=compression)[0] == {
        "usr/bin/a": b"a",
        "usr/share/doc/sample/copyright": b"c",
        "var/lib/dpkg/info/sample:amd64.md5sums": b"",
        "var/lib/dpkg/info/sample:amd64.list": "".join(
            f"{name}\n" for name in ("/.", *(n[1:] for n in files))
        ).encode(),
    }


def test_dpkg_is_left_preinst_scripts_shared_paths_and_all_that_may_be_diverted(tmp_path):
    def tree(path, **scripts):
        return unpack(tmp_path, {path: b""}, scripts)[1]

    lower = [tree("./bin/shared")]
    own = {"plain": tree("./a"), "early": tree("./b", preinst=b"true"), "sharing": tree("./usr/bin/shared")}
    assert deb.left_to_dpkg(own, lower, 1) == {"early", "sharing"}
    diverting = tree("./c", postinst=b"dpkg-divert --add /a")
    assert deb.left_to_dpkg(own, [*lower, diverting], 1) == set(own)
