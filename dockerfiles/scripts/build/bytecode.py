"""Compile batches of Python files. Runs on the image's Python 3.

    bytecode.py files LIST ROOT         compiles files under ROOT where they are, and prints what it wrote
    bytecode.py tar LIST TAR RESULT     compiles members of TAR into the tar RESULT, which is quicker

In LIST each item ends with a zero, and each batch with one more. An item is a path; for a tar, after its
content's offset and size.
"""

import gc
import importlib.util
import io
import marshal
import os
import sys

EPOCH = 946684800
CHECKED_HASH = 3


def compiled(source: bytes, path: str) -> bytes:
    """Empty if it cannot be compiled: packages ship templates and Python 2 that are never imported."""
    try:
        code = compile(source, path, "exec", dont_inherit=True)
    except Exception:
        return b""
    if hasattr(importlib.util, "source_hash"):
        header = CHECKED_HASH.to_bytes(4, "little") + importlib.util.source_hash(source)
    else:
        # Before 3.7 bytecode can only record a time, so it gets the one that its source has in the image.
        header = EPOCH.to_bytes(4, "little") + len(source).to_bytes(4, "little")
    return importlib.util.MAGIC_NUMBER + header + marshal.dumps(code)


def compile_file(path: str, root: str) -> None:
    with open(root + path, "rb") as file:
        content = compiled(file.read(), path)
    if content:
        target = importlib.util.cache_from_source(path)
        os.makedirs(os.path.dirname(root + target), exist_ok=True)
        # Written aside, since the old file may be a hard link.
        with open(root + target + ".new", "wb") as out:
            out.write(content)
        os.replace(root + target + ".new", root + target)
        os.write(1, os.fsencode(target) + b"\0")


def compile_member(item: str, tar: str, result: str) -> None:
    offset, size, path = item.split(" ", 2)
    with open(tar, "rb") as file:
        file.seek(int(offset))
        content = compiled(file.read(int(size)), path)
    if content:
        name = os.fsencode(importlib.util.cache_from_source(path))
        # One write to the end of a file is never mixed with another process's.
        with open(result + ".spool", "ab", buffering=0) as spool:
            record = b"%d %d\n%s%s" % (len(name), len(content), name, content)
            if spool.write(record) != len(record):
                sys.exit("error: no space left on device")


def pack(result: str) -> None:
    # Only now, since what the interpreter has imported shows in the bytecode.
    import tarfile

    with open(result + ".spool", "a+b") as spool, tarfile.open(result, "w", format=tarfile.GNU_FORMAT) as tar:
        spool.seek(0)
        for sizes in iter(spool.readline, b""):
            name, content = (spool.read(int(size)) for size in sizes.split())
            info = tarfile.TarInfo("." + os.fsdecode(name))
            info.size, info.mtime = len(content), EPOCH
            tar.addfile(info, io.BytesIO(content))
    os.remove(result + ".spool")


def wait() -> None:
    if os.wait()[1]:
        sys.exit("error: Python stopped while it was compiling bytecode")


def main(mode: str, listing: str, *places: str) -> None:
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
            for item in map(os.fsdecode, filter(None, batch.split(b"\0"))):
                if mode == "tar":
                    compile_member(item, *places)
                else:
                    compile_file(item, *places)
            os._exit(0)
        running += 1
    for _ in range(running):
        wait()
    if mode == "tar":
        pack(places[1])


if __name__ == "__main__":
    main(*sys.argv[1:])
