"""How the libraries check reads the output of its scan."""

from envbuild.check import libraries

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
