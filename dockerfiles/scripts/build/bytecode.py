"""Compile batches of Python files, and print the paths that were written. Runs on the image's Python 3.

Its arguments are the list, the folder that the sources are under, and the folder to write under. In the
list each path ends with a zero, and each batch with one more.
"""

import gc
import importlib.util
import marshal
import os
import sys

EPOCH = 946684800
CHECKED_HASH = 3


def compiled(source: bytes, path: str) -> bytes:
    code = compile(source, path, "exec", dont_inherit=True)
    if hasattr(importlib.util, "source_hash"):
        header = CHECKED_HASH.to_bytes(4, "little") + importlib.util.source_hash(source)
    else:
        # Before 3.7 bytecode can only record a time, so it gets the one that its source has in the image.
        header = EPOCH.to_bytes(4, "little") + len(source).to_bytes(4, "little")
    return importlib.util.MAGIC_NUMBER + header + marshal.dumps(code)


def compile_batch(batch: bytes, sources: str, results: str) -> None:
    for path in map(os.fsdecode, filter(None, batch.split(b"\0"))):
        with open(sources + path, "rb") as file:
            source = file.read()
        try:
            content = compiled(source, path)
        except Exception:
            # Packages ship templates and Python 2 files that are never imported.
            continue
        target = importlib.util.cache_from_source(path)
        os.makedirs(os.path.dirname(results + target), exist_ok=True)
        # Written aside, since the old file may be a hard link.
        with open(results + target + ".new", "wb") as out:
            out.write(content)
        os.replace(results + target + ".new", results + target)
        os.write(1, os.fsencode(target) + b"\0")


def wait() -> None:
    if os.wait()[1]:
        sys.exit("error: Python stopped while it was compiling bytecode")


def main(listing: str, sources: str, results: str) -> None:
    with open(listing, "rb") as file:
        batches = file.read().split(b"\0\0")
    gc.disable()
    running = 0
    for batch in batches:
        if running == len(os.sched_getaffinity(0)):
            wait()
            running -= 1
        # What an interpreter compiled before can change its output, so each batch gets a copy of this one.
        if not os.fork():
            compile_batch(batch, sources, results)
            os._exit(0)
        running += 1
    for _ in range(running):
        wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
