"""Run another program on behalf of a check, and turn its failure into a one-line reason."""

from __future__ import annotations

import subprocess
from pathlib import Path

from report import Failed


def output_of(*command: str | Path) -> str:
    """Return what the command printed on stdout."""
    words = [str(word) for word in command]
    print("+", *words, flush=True)
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    except OSError as error:
        raise Failed(f"cannot run {words[0]}: {error.strerror}") from error
    # Lite 1.3 logs the same harmless error at every training step.
    for line in dict.fromkeys(done.stderr.splitlines()):
        print(line, flush=True)
    if done.returncode != 0:
        print(done.stdout, end="", flush=True)
        lines = (done.stderr.strip() or done.stdout.strip() or "no output").splitlines()
        # A compiler ends with a count of errors. The first one is the cause.
        cause = next((line for line in lines if "error:" in line or "undefined" in line), lines[-1])
        raise Failed(f"{cause} (exit status {done.returncode})")
    return done.stdout
