"""How the built-in checks and the comparison of images read their findings."""

from envbuild.check import libraries
from envbuild.image.contents import Contents, FileState, differences

SITE = "/opt/conda/lib/python3.11/site-packages"


def scan(*lines, excused=()):
    return libraries.judge([*lines, "done"], excused)


def test_a_library_that_another_wheel_brings_is_no_fault():
    torch = (f"elf\t{SITE}/torch/lib/libtorch.so", f"missing\t{SITE}/torch/lib/libtorch.so\tlibcudnn.so.8")
    assert scan(*torch, f"elf\t{SITE}/nvidia/cudnn/lib/libcudnn.so.8").status == "passed"
    assert scan(*torch, "elf\t/opt/elsewhere/libcudnn.so.8").metrics["missing"] == ["libcudnn.so.8"]


def test_libraries_are_excused_by_name_and_files_by_path():
    lines = ("elf\t/a/x.so", "missing\t/a/x.so\tlibcuda.so.1", "missing\t/b/y.so\tlibX11.so.6")
    assert scan(*lines, excused=["libcuda.so.1", "/b/*"]).status == "passed"
    assert scan(*lines, excused=["libcuda.so.1"]).metrics["missing"] == ["libX11.so.6"]


def test_a_scan_that_broke_off_does_not_pass():
    assert libraries.judge(["elf\t/bin/sh"], ()).status == "failed"


def test_the_fingerprint_covers_all_but_times_and_layers():
    def image(content="c", mode="644", owner="0:0", time=1, layer="a", path="/x", variable="A=1"):
        return Contents({path: FileState(content, mode, owner, time, layer)}, {"Env": [variable]})

    assert image().fingerprint == image(time=2, layer="b").fingerprint
    others = [
        image(content="d"),
        image(mode="755"),
        image(owner="1:0"),
        image(path="/y"),
        image(variable="A=2"),
    ]
    assert len({one.fingerprint for one in (image(), *others)}) == 6
    assert all(list(differences(image(), other)) for other in others)
