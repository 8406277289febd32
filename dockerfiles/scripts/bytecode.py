"""Compile the given files under /out. Runs on the image's Python, which may be as old as 3.6."""

import os
import py_compile
import sys
from contextlib import suppress


def compile_file(path: str) -> None:
    real_path = path[len("/out") :]
    if hasattr(py_compile, "PycInvalidationMode"):
        mode = py_compile.PycInvalidationMode.CHECKED_HASH
        py_compile.compile(path, dfile=real_path, doraise=True, invalidation_mode=mode)
    else:
        # Before 3.7 bytecode can only record a time, so give the source the one that it will have.
        epoch = int(os.environ["SOURCE_DATE_EPOCH"])
        os.utime(path, (epoch, epoch))
        py_compile.compile(path, dfile=real_path, doraise=True)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        # Packages ship templates and Python 2 files that are never imported.
        with suppress(py_compile.PyCompileError):
            compile_file(argument)
