"""The NDK's and Lite 1.3's install steps, on small stand-ins with the layout of the real archives."""

import secrets
import shutil
import subprocess
import sys

import pytest

from tests.integration.conftest import shell
from tests.support.components import serve_instead, tar_of, zip_of

NDK = "android-ndk-r20b-linux-x86_64.zip"
TOOLCHAIN = "toolchains/llvm/prebuilt/linux-x86_64"
VERSION_HEADER = "".join(
    f"const int ms_version_{part} = {number};\n"
    for part, number in (("major", 1), ("minor", 3), ("revision", 0))
)


def ndk(note="", clang="#!/bin/sh\necho stand-in clang\n"):
    top = "android-ndk-r20b"
    files = {
        f"{top}/source.properties": "Pkg.Desc = Android NDK\nPkg.Revision = 20.1.5948944\n",
        f"{top}/NOTICE": note,
        f"{top}/{TOOLCHAIN}/bin/clang": clang,
        f"{top}/{TOOLCHAIN}/sysroot/usr/lib/aarch64-linux-android/libc++_shared.so": "",
    }
    return zip_of(files, links=[(f"{top}/{TOOLCHAIN}/bin/clang++", "clang")])


def clang_that_needs_ncurses(folder):
    """A program that is linked as old NDKs' clang is."""
    compile_c = ["cc", "-x", "c", "-"]
    stub = [*compile_c, "-shared", "-Wl,-soname,libncurses.so.5", "-o", "stub.so"]
    subprocess.run(stub, input=b"int tigetnum() { return 0; }", cwd=folder, check=True)
    source = b'int tigetnum(), puts(); int main() { tigetnum("colors"); puts("stand-in clang"); }'
    link = [*compile_c, "-x", "none", "stub.so", "-Wl,-rpath,$ORIGIN/../lib64", "-o", "clang"]
    subprocess.run(link, input=source, cwd=folder, check=True)
    return (folder / "clang").read_bytes()


def lite(target):
    files = {
        "runtime/include/version.h": VERSION_HEADER,
        "runtime/lib/libmindspore-lite.so": "",
        "runtime/lib/libmindspore-lite-train.so": "",
    }
    if target == "linux-x64":
        files["tools/converter/converter/converter_lite"] = '#!/bin/sh\necho "$LD_LIBRARY_PATH $*"\n'
        files["tools/converter/lib/libglog.so.0"] = ""
    return tar_of({f"mindspore-lite-1.3.0-{target}/{name}": text for name, text in files.items()})


def wheel():
    info = "mindspore-1.3.0.dist-info"
    return zip_of(
        {
            "mindspore/__init__.py": "import numpy\n__version__ = '1.3.0'\n",
            f"{info}/METADATA": "Metadata-Version: 2.1\nName: mindspore\nVersion: 1.3.0\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: cp37-cp37m-linux_x86_64\n",
            f"{info}/RECORD": "",
        }
    )


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="it compiles a stand-in clang")
def test_an_ndk_that_cannot_be_fetched_can_be_added_by_hand(project, server):
    # New bytes each time, so that no earlier run has left them in the store.
    archive = ndk(secrets.token_hex(), clang_that_needs_ncurses(project.folder))
    serve_instead(server, project.folder, "ndk", NDK, archive)
    server.files.clear()
    project.matrix("environments: {android: {components: {NDK: R20B}}}")
    refusal = project("build", "android", status=3)
    assert NDK in refusal.stderr
    assert "envbuild fetch --add FILE" in " ".join(refusal.stderr.split())

    (project.folder / "download.zip").write_bytes(archive)
    project("fetch", "--add", "download.zip")
    checks = project.json("build", "android")["android"]["checks"]
    assert checks["versions"]["metrics"]["ndk"] == "r20b"
    script = f"$ANDROID_NDK/{TOOLCHAIN}/bin/clang++; command -v unzip || true"
    assert shell(f"{project.name}:android", script, user="4321") == "stand-in clang\n"


@pytest.mark.heavy
def test_the_image_has_what_prepare_and_run_needs(project, server):
    serve_instead(server, project.folder, "ndk", NDK, ndk())
    serve_instead(server, project.folder, "mindspore", "mindspore-1.3.0-cp37-cp37m-linux_x86_64.whl", wheel())
    for target in ("linux-x64", "android-aarch64"):
        serve_instead(
            server, project.folder, "mindspore-lite", f"mindspore-lite-1.3.0-{target}.tar.gz", lite(target)
        )
    project.matrix("environments: {phone: {as_of: 2021-08-01, components: {mindspore-lite: 1.3.0}}}")
    project("build", "phone", "--no-test")

    checks = project.json("test", "phone", "--check", "versions", "--check", "libraries")["phone"]["checks"]
    reported = checks["versions"]["metrics"]
    assert [reported[name] for name in ("mindspore", "mindspore-lite", "ndk")] == ["1.3.0", "1.3.0", "r20b"]
    output = shell(
        f"{project.name}:phone",
        f"""
        make --version; g++ --version; adb version
        test -r $ANDROID_NDK/{TOOLCHAIN}/sysroot/usr/lib/aarch64-linux-android/libc++_shared.so
        test -r $MINDSPORE_LITE/android-aarch64/runtime/lib/libmindspore-lite-train.so
        tar -tf $MINDSPORE_LITE/archives/mindspore-lite-1.3.0-android-aarch64.tar.gz
        LD_LIBRARY_PATH=./ converter_lite --trainModel=true
        """,
        user="4321",
    )
    assert output.endswith("/opt/mindspore-lite/linux-x64/tools/converter/lib --trainModel=true\n")
