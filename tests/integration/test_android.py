"""The NDK's and Lite 1.3's install steps, on small stand-ins with the layout of the real archives."""

import re
import secrets
import shutil
import subprocess
import sys

import pytest
import yaml

from envbuild.base import paths
from tests.integration.conftest import shell
from tests.support.components import serve_instead, tar_of, zip_of

NDK = "android-ndk-r20b-linux-x86_64.zip"
TOOLCHAIN = "toolchains/llvm/prebuilt/linux-x86_64"
VERSION_HEADER = "".join(
    f"const int ms_version_{part} = {number};\n"
    for part, number in (("major", 1), ("minor", 3), ("revision", 0))
)


def ndk(note="", clang="#!/bin/sh\necho stand-in clang\n", top="android-ndk-r20b", without=None):
    files = {
        f"{top}/source.properties": "Pkg.Desc = Android NDK\nPkg.Revision = 20.1.5948944\n",
        f"{top}/NOTICE": note,
        f"{top}/{TOOLCHAIN}/bin/clang": clang,
        f"{top}/{TOOLCHAIN}/sysroot/usr/lib/aarch64-linux-android/libc++_shared.so": "",
    }
    files = {name: text for name, text in files.items() if not (without and without in name)}
    return zip_of(files, links=[(f"{top}/{TOOLCHAIN}/bin/clang++", "clang")])


def clang_that_needs_ncurses(folder, library="libncurses.so.5"):
    """A program that is linked as old NDKs' clang is."""
    compile_c = ["cc", "-x", "c", "-"]
    stub = [*compile_c, "-shared", f"-Wl,-soname,{library}", "-o", "stub.so"]
    subprocess.run(stub, input=b"int tigetnum() { return 0; }", cwd=folder, check=True)
    source = b'int tigetnum(), puts(); int main() { tigetnum("colors"); puts("stand-in clang"); }'
    link = [*compile_c, "-x", "none", "stub.so", "-o", "clang"]
    subprocess.run(link, input=source, cwd=folder, check=True)
    return (folder / "clang").read_bytes()


def lite(target, without=None):
    files = {
        "runtime/include/version.h": VERSION_HEADER,
        "runtime/lib/libmindspore-lite.so": "",
        "runtime/lib/libmindspore-lite-train.so": "",
    }
    if target == "linux-x64":
        files["tools/converter/converter/converter_lite"] = '#!/bin/sh\necho "$LD_LIBRARY_PATH $*"\n'
        files["tools/converter/lib/libglog.so.0"] = ""
    files = {name: text for name, text in files.items() if not (without and without in name)}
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


@pytest.mark.heavy
def test_a_build_shows_what_the_archive_lacks(project, server):
    serve_instead(server, project.folder, "ndk", NDK, ndk(top="ndk"))
    project.matrix("environments: {android: {components: {ndk: r20b}}}")
    said = " ".join(project("build", "android", status=1).stderr.split())
    assert f"expected one folder android-ndk-* at the top of {NDK}, which has ndk" in said


def broken_ndks(folder):
    for archive, words in [
        (b"<html>Sign in</html>", "ndk.zip to be a zip archive"),
        (ndk(without="bin/clang"), r"bin/clang\+\+ in ndk.zip, but .*/bin has clang\+\+$"),
        (
            zip_of({"android-ndk-r20b/toolchains/gcc/a": ""}),
            r"clang\+\+ in ndk.zip, but .*toolchains has gcc$",
        ),
        (ndk(clang=clang_that_needs_ncurses(folder, "libold.so.4")), "to print its version, .* libold.so.4"),
    ]:
        yield "ndk-unpack.sh", {"archive/ndk.zip": archive}, words


def broken_lites():
    x64, arm = "linux-x64", "android-aarch64"
    for target, archive, words in [
        (x64, b"<html>Sign in</html>", "linux-x64.tar.gz to be a tar archive"),
        (
            arm,
            tar_of({"runtime/a": "", "tools/a": ""}),
            "one folder at the top of .*, which has runtime tools$",
        ),
        (
            x64,
            lite(x64, "runtime/"),
            "runtime/lib/libmindspore-lite.so in linux-x64.tar.gz, but .* has tools$",
        ),
        (x64, lite(x64, "-train"), "lite-train.so in linux-x64.tar.gz, but .*lib has libmindspore-lite.so$"),
        (
            arm,
            lite(arm, "-train"),
            "lite-train.so in android-aarch64.tar.gz, but .* has libmindspore-lite.so$",
        ),
        (
            arm,
            lite(arm, "lite.so"),
            "lite.so in android-aarch64.tar.gz, but .* has libmindspore-lite-train.so$",
        ),
        (x64, lite(x64, "converter_lite"), "converter/converter_lite in .*, but .*tools/converter has lib$"),
        (x64, lite(x64, "libglog"), "tools/converter/lib in .*, but .*tools/converter has converter$"),
    ]:
        archives = {x64: lite(x64), arm: lite(arm), target: archive}
        yield "lite-archives.sh", {f"{name}/{name}.tar.gz": data for name, data in archives.items()}, words


def broken_versions():
    include = "linux-x64/runtime/include"
    yield "ndk.reports", {"NOTICE": b""}, "source.properties, but the folder has NOTICE"
    yield "ndk.reports", {"source.properties": b"Pkg.Desc = NDK"}, "Pkg.Revision .* with 'Pkg.Desc = NDK'"
    yield "lite.reports", {f"{include}/model.h": b""}, "version.h, but the folder has model.h"
    yield "lite.reports", {f"{include}/version.h": b"int version;"}, "ms_version_major, .* in .*version.h"


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="it compiles a stand-in clang")
def test_each_step_names_what_it_expected_and_what_it_found(project):
    components = paths.MATRICES / "components"
    read = {
        name: yaml.safe_load((components / f"{name}.yaml").read_bytes()) for name in ("ndk", "mindspore-lite")
    }
    scripts = {name: (components / name).read_text() for name in ("ndk-unpack.sh", "lite-archives.sh")}
    scripts["ndk.reports"] = read["ndk"]["reports"]
    scripts["lite.reports"] = read["mindspore-lite"]["versions"][0]["reports"]
    cases = [*broken_ndks(project.folder), *broken_lites(), *broken_versions()]
    for number, (script, files, _) in enumerate(cases):
        project.write(scripts[script], f"cases/{number:02}/script")
        for name, content in files.items():
            project.write("", f"cases/{number:02}/in/{name}").write_bytes(content)
    project.matrix("environments: {a: {apt: [unzip], files: [{cases: /cases}]}}")
    project("build", "a", "--no-test")
    said = shell(
        f"{project.name}:a",
        """
        for case in /cases/*; do
            cd "$(mktemp -d)"
            export INPUTS=$case/in ANDROID_NDK=$case/in MINDSPORE_LITE=$case/in DESTDIR=$PWD.staged
            bash -euo pipefail $case/script >../output 2>&1 && echo -n "0 " || echo -n "1 "
            tail -1 ../output
        done
        """,
    )
    for line, (script, _, words) in zip(said.splitlines(), cases, strict=True):
        # What `reports` prints goes into the reason of the `versions` check, but only if it succeeds.
        start = r"0 nothing \(" if script.endswith(".reports") else "1 error: "
        assert re.match(f"{start}expected .*{words}", line)
