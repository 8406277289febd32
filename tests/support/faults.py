"""Faults that a test can cause in a child process."""

import sys

import pytest

posix = pytest.mark.skipif(sys.platform == "win32", reason="it uses POSIX signals and limits")


def disk_full_at(size):
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
