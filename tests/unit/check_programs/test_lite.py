import sys
from pathlib import Path

import cross_compile
import lite_device
import lite_eval
import lite_files
import lite_runtime
import lite_train
import pytest
from report import Failed, Skipped

FALLING = "".join(f"loss {2.3 - step / 100}\n" for step in range(lite_train.STEPS))


@pytest.fixture
def image(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """The folders of an image with the release archives and the NDK, and of the checks before."""
    for target in (lite_runtime.HOST, lite_runtime.ANDROID):
        (tmp_path / target / "runtime/lib").mkdir(parents=True)
        (tmp_path / target / "runtime/lib/libmindspore-lite-train.so").touch()
    monkeypatch.setenv("MINDSPORE_LITE", str(tmp_path))
    monkeypatch.setenv("ANDROID_NDK", str(tmp_path / "ndk"))
    monkeypatch.setattr(sys, "argv", ["check", "--models", str(tmp_path), "--programs", str(tmp_path)])
    return tmp_path


def test_a_falling_loss_passes(capsys: pytest.CaptureFixture[str]) -> None:
    lite_train.judge(FALLING, "x86-64")
    assert "from 2.205 to 0.405" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("loss 2.3\n" * lite_train.STEPS, "must fall by 30%"),
        ("loss 0\n" * lite_train.STEPS, "must fall"),
        ("loss nan\n" * lite_train.STEPS, "not a finite number"),
        ('library "libc++_shared.so" not found', "after 0 of 200 steps: library"),
    ],
)
def test_training_that_does_not_learn_fails(output: str, words: str) -> None:
    with pytest.raises(Failed, match=words):
        lite_train.judge(output, "x86-64")


def test_a_runtime_that_cannot_train_is_skipped(image: Path) -> None:
    (image / "linux-x64/runtime/lib/libmindspore-lite-train.so").unlink()
    with pytest.raises(Skipped, match="no training runtime"):
        lite_train.main()


def test_other_predictions_than_mindspores_fail(image: Path, command) -> None:
    (image / lite_files.PREDICTIONS).write_text("7\n" * 316 + "1\n" * 4)
    command("train_lenet", "seq 320 | sed 's/.*/prediction 7/'").rename(image / "linux-x64/train_lenet")
    with pytest.raises(Failed, match=r"98\.8% on linux-x64"):
        lite_eval.main()


def test_a_compiler_for_the_wrong_machine_fails(image: Path, command, monkeypatch) -> None:
    (image / "x86.elf").write_bytes(b"\x7fELF" + bytes(14) + b"\x3e\x00")
    script = f'while [ "$1" != -o ]; do shift; done; cp "{image}/x86.elf" "$2"'
    (lite_runtime.ndk_toolchain() / "bin").mkdir(parents=True)
    (lite_runtime.ndk_toolchain() / "bin/clang++").symlink_to(command("g++", script))
    monkeypatch.chdir(image)
    with pytest.raises(Failed, match="android-aarch64/train_lenet was built for x86-64, not aarch64"):
        cross_compile.main()


@pytest.mark.parametrize(
    ("listing", "words"),
    [
        ("", "no phone is attached"),
        (r"P1\tunauthorized", "P1 has not allowed USB debugging"),
        (r"P1\tdevice", "P1 cannot run 64-bit Arm programs"),
    ],
)
def test_no_usable_phone_is_a_skip(command, listing: str, words: str) -> None:
    command("adb", f"[ $1 = devices ] && printf 'List of devices attached\\n{listing}\\n' || echo armeabi")
    with pytest.raises(Skipped, match=words):
        lite_device.choose_phone(0)


@pytest.mark.parametrize("crashes", [False, True])
def test_the_phone_gets_the_cxx_runtime_and_is_left_clean(image: Path, command, crashes: bool) -> None:
    (image / "losses").write_text(FALLING)
    training = "echo Segmentation fault >&2; exit 139" if crashes else f'cat "{image}/losses"'
    command(
        "adb",
        f"""echo "$*" >>"{image}/calls"
        case "$*" in
            devices) printf 'P1\\tdevice\\n' ;;
            *getprop*) echo arm64-v8a,armeabi-v7a ;;
            *' train '*) {training} ;;
        esac""",
    )
    if crashes:
        with pytest.raises(Failed, match="Segmentation fault"):
            lite_device.main()
    else:
        lite_device.main()
    *_, push, _, removal = (image / "calls").read_text().splitlines()
    assert "libc++_shared.so" in push
    assert "android-aarch64/runtime/lib/libmindspore-lite-train.so" in push
    assert removal == f"-s P1 shell rm -r {push.split()[-1]}"
