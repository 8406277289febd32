"""Find out whether an engine can run a platform's programs, natively or through an emulator."""

import io
import secrets
import struct
from contextlib import suppress
from functools import cache

from envbuild.base.platforms import LINUX_AMD64, LINUX_ARM64, Platform, of_machine
from envbuild.engine.client import Engine, engine_errors
from envbuild.engine.container import container
from envbuild.errors import HostError
from envbuild.store import tarstream

# Each processor's number in ELF, and its machine code for exit(0).
_EXIT = {
    LINUX_AMD64: (62, bytes.fromhex("31ff b83c000000 0f05")),  # xor edi, edi; mov eax, 60; syscall
    LINUX_ARM64: (183, bytes.fromhex("000080d2 a80b80d2 010000d4")),  # mov x0, 0; mov x8, 93; svc 0
}
_ADDRESS = 0x400000
_HEADER_BYTES, _SEGMENT_BYTES = 64, 56
_SECONDS = 60


def is_native(engine: Engine, platform: Platform) -> bool:
    return of_machine(engine.architecture) == platform


def way_to_emulate(platform: Platform) -> str:
    """Return the sentences that say how to set an emulator up."""
    return (
        "Register qemu on the engine's machine: `sudo apt-get install qemu-user-static` on Debian or Ubuntu, "
        f"or `docker run --privileged --rm tonistiigi/binfmt --install {platform.architecture}` anywhere. "
        f"Or use a machine with {platform.title} processors."
    )


def require(engine: Engine, platform: Platform) -> None:
    """Raise HostError if the engine cannot run the platform's programs."""
    if not can_run(engine, platform):
        cause = f"the engine's machine is {engine.architecture}, and has no emulator for {platform}"
        raise HostError(cause, way_to_emulate(platform))


@cache
def can_run(engine: Engine, platform: Platform) -> bool:
    """Return False if the engine's kernel refuses to start a program for the platform.

    The only way to know is to try. The kernel's list of emulators cannot be seen if the engine is remote, or
    if envbuild is in a container. Any other failure is left for the real work to report.
    """
    if is_native(engine, platform):
        return True
    repository, tag, output = "envbuild-probe", secrets.token_hex(6), io.BytesIO()
    # The tag is in the file's name so that two probes never share an image.
    archive = tarstream.data(tag, exit_program(platform), 0o755) + tarstream.END
    try:
        with suppress(HostError), engine_errors():
            engine.api.import_image_from_data(archive, repository, tag)
            with container(engine, f"{repository}:{tag}", [f"/{tag}"]) as probe:
                try:
                    probe.run(_SECONDS, output)
                except HostError as error:
                    output.write(error.cause.encode())
    finally:
        engine.untag(f"{repository}:{tag}")
    # The second is what an emulator gives that the kernel looks for inside the container.
    return not any(text in output.getvalue().lower() for text in (b"exec format error", b"no such file"))


def exit_program(platform: Platform) -> bytes:
    """Return the smallest usual ELF program for a platform, which exits with status 0."""
    machine, code = _EXIT[platform]
    start = _HEADER_BYTES + _SEGMENT_BYTES
    size = start + len(code)
    fields = (2, machine, 1, _ADDRESS + start, _HEADER_BYTES, 0, 0, _HEADER_BYTES, _SEGMENT_BYTES, 1, 0, 0, 0)
    header = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\x02\x01\x01", *fields)
    segment = struct.pack("<IIQQQQQQ", 1, 5, 0, _ADDRESS, _ADDRESS, size, size, 0x10000)
    return header + segment + code
