"""Run a program under mpirun with a time limit, keeping each rank's output apart."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from report import Failed

_TAG = re.compile(r"\[\d+,(\d+)\]<(stdout|stderr)>:")
_MPIRUN = (-1, "mpirun")
_GRACE_SECONDS = 5


class Rank(NamedTuple):
    stdout: list[str]
    stderr: list[str]


def run(program: Path, ranks: int, options: Sequence[str], seconds: float) -> list[Rank]:
    """Return each rank's lines. A failure or a hang raises, saying how far each rank came."""
    command = ["mpirun", "-n", str(ranks), "--oversubscribe", "--tag-output", *options]
    command += [sys.executable, str(program)]
    print("+", *command, flush=True)
    status, output = _within(command, seconds)
    print(output, end="", flush=True)

    streams = split_streams(output)
    stdout = [streams.get((rank, "stdout"), []) for rank in range(ranks)]
    stderr = [streams.get((rank, "stderr"), []) for rank in range(ranks)]
    if status == 0:
        return [Rank(*pair) for pair in zip(stdout, stderr)]
    # A hung rank's step is on its stdout, and a dead rank's cause is on its stderr.
    shown = [err + out if status is None else out + err[-1:] for out, err in zip(stdout, stderr)]
    keep = 1 if status is None else 2
    progress = "; ".join(
        f"rank {rank}: {', then '.join(lines[-keep:]) or 'no output'}" for rank, lines in enumerate(shown)
    )
    said = next((f" ({line})" for line in streams.get(_MPIRUN, []) if line.strip("-")), "")
    if status is None:
        raise Failed(f"the job hung and was stopped after {seconds:g} s{said}. Last output: {progress}")
    raise Failed(f"mpirun exited with {status}{said}. Last output: {progress}")


def split_streams(output: str) -> dict[tuple[int, str], list[str]]:
    """Undo `--tag-output`. mpirun tags each write, so one line can hold pieces from several ranks."""
    texts: dict[tuple[int, str], str] = defaultdict(str)
    for line in output.splitlines(keepends=True):
        untagged, *pieces = _TAG.split(line)
        texts[_MPIRUN] += untagged
        for rank, stream, text in zip(pieces[::3], pieces[1::3], pieces[2::3]):
            texts[int(rank), stream] += text
    return {key: [line.strip() for line in text.splitlines() if line.strip()] for key, text in texts.items()}


def _within(command: Sequence[str], seconds: float) -> tuple[int | None, str]:
    # A file, not a pipe: a stuck ssh would hold a pipe open after mpirun is gone.
    with tempfile.TemporaryFile() as log:
        try:
            job = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        except FileNotFoundError as error:
            raise Failed("mpirun is not on PATH") from error
        status: int | None
        try:
            status = job.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
            _stop(job)
        log.seek(0)
        return status, log.read().decode(errors="replace")


def _stop(job: subprocess.Popen[bytes]) -> None:
    job.terminate()
    try:
        job.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        job.kill()
        job.wait()
