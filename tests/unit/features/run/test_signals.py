"""The container's first process, run on this machine with real shells and programs."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from envbuild.base import paths

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("perl"), reason="it needs Perl and /proc"
)

TRAIN = """
import pathlib, signal, sys, time

def save(number, _frame):
    print("saving", flush=True)
    time.sleep(0.2)
    with open("checkpoint", "a") as file:
        file.write(signal.Signals(number).name)
    print("saved", flush=True)
    sys.exit(int(sys.argv[1]))

for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
    signal.signal(number, save)
print("up", flush=True)
time.sleep(20)
"""
BASH = ("/bin/bash", "-eo", "pipefail", "-c")
INIT = ("perl", str(paths.SCRIPTS / "init.pl"))


@pytest.fixture
def stop(tmp_path):
    """Start a command, signal it once it is up, and return its status and the rest of its output."""
    (tmp_path / "train").write_text(f"#!{sys.executable}{TRAIN}")
    (tmp_path / "train").chmod(0o755)
    (tmp_path / "job.sh").write_text("trap 'touch tidied' EXIT\n./train 0\ntouch next\n")

    def stop(command, number, send=os.kill):
        with subprocess.Popen(
            command,
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A test run that was started with `&` or nohup ignores some of these.
            preexec_fn=lambda: [signal.signal(one, signal.SIG_DFL) for one in (1, 2, 3)] and None,
        ) as process:
            assert process.stdout.readline() == "up\n"
            send(process.pid, number)
            status = process.wait(60)
            # Whatever is not saved by now is lost with the container.
            checkpoint = tmp_path / "checkpoint"
            saved = checkpoint.read_text() if checkpoint.exists() else None
            return status, saved, process.stdout.read()

    return stop


@pytest.mark.parametrize(
    ("script", "number"),
    [
        *(("./train 0 && touch next", number) for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)),
        ("cd .; ./train 0; touch next", signal.SIGTERM),
        ("./train 0 2>&1 | tee log\ntouch next", signal.SIGTERM),
        ("./train 0 | tee log | cat; touch next", signal.SIGINT),
        ("yes | ./train 0 && touch next", signal.SIGTERM),
        ('./train 0 | while read -r line; do echo "$line"; done; touch next', signal.SIGTERM),
        ("(./train 0 && touch next) | cat", signal.SIGTERM),
        ("for seed in 1 2; do ./train 0; touch next; done", signal.SIGINT),
        ("f() { ./train 0; touch next; }; f", signal.SIGTERM),
        ("./train 0 & wait; touch next", signal.SIGTERM),
        ("sh -c './train 0; touch next'; touch next", signal.SIGTERM),
    ],
)
def test_the_running_program_saves_and_the_script_ends(stop, tmp_path, script, number):
    assert stop([*INIT, *BASH, script], number) == (128 + number, number.name, "saving\nsaved\n")
    assert not (tmp_path / "next").exists()


@pytest.mark.parametrize("script", ["./train 7 && touch next", "./train 7 || touch next", "./train 7 | cat"])
def test_a_program_that_fails_gives_its_own_status(stop, tmp_path, script):
    assert stop([*INIT, *BASH, script], signal.SIGTERM)[:2] == (7, "SIGTERM")
    assert not (tmp_path / "next").exists()


def test_a_single_program_keeps_its_status(stop):
    assert stop([*INIT, *BASH, "./train 0"], signal.SIGTERM)[:2] == (0, "SIGTERM")


def test_a_script_tidies_up_after_its_program_has_saved(stop, tmp_path):
    assert stop([*INIT, *BASH, "bash job.sh && touch next"], signal.SIGTERM)[:2] == (143, "SIGTERM")
    assert (tmp_path / "tidied").stat().st_mtime > (tmp_path / "checkpoint").stat().st_mtime - 0.01
    assert not (tmp_path / "next").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_programs_without_a_handler_end(stop, tmp_path, number):
    assert stop([*INIT, *BASH, "echo up; yes | sleep 100; touch next"], number)[0] == 128 + number
    assert not (tmp_path / "next").exists()


def test_a_scripts_own_trap_decides_about_its_background_jobs(stop):
    job = "sh -c 'echo up; until [ -e stop ]; do sleep 0.05; done; echo finished'"
    script = f"trap 'touch stop; wait; exit 5' TERM; env perl -e 'system @ARGV' {job} & wait"
    assert stop([*INIT, *BASH, script], signal.SIGTERM) == (5, None, "finished\n")


def test_usr1_reaches_the_program_and_does_not_stop_the_script(stop):
    script = "trap : EXIT; ./train 0 | cat && echo next"
    assert stop([*INIT, *BASH, script], signal.SIGUSR1) == (0, "SIGUSR1", "saving\nsaved\nnext\n")


@pytest.mark.parametrize(
    ("own", "number", "status"), [(0, signal.SIGTERM, 143), (7, signal.SIGTERM, 7), (7, signal.SIGUSR1, 7)]
)
def test_a_script_waits_when_all_of_its_processes_are_signalled(stop, tmp_path, own, number, status):
    from envbuild.matrix.command import outlasting_signals

    command = outlasting_signals([*BASH, f"./train {own} && touch next"])
    assert stop(command, number, os.killpg)[:2] == (status, number.name)
    assert not (tmp_path / "next").exists()
