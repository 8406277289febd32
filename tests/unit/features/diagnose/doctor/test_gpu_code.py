import shutil
import struct
import subprocess
import sys

import lz4.block
import pytest

from envbuild.base import paths
from envbuild.base.compression import zstd
from envbuild.features.diagnose.doctor.gpu_code import read_scan

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("perl"), reason="it runs in Linux images"
)

PTX, MACHINE = 1, 2
LZ4, ZSTD, ONE_ARCHITECTURE, ONE_FAMILY = 0x2000, 0x8000, 0x100000, 0x200000
LARGE = bytes(9000)
KERNEL = {PTX: b".target sm_75\n.visible .entry k()\n{\nret;\n}\n", MACHINE: b"\x7fELF\0.text.k\0"}
EMPTY = {PTX: b".target sm_75\n", MACHINE: b"\x7fELF\0.symtab\0".ljust(2256, b"\0")}


def module(kind, target, content, flags=0, stored=None):
    if flags & LZ4:
        stored = stored or lz4.block.compress(content, store_size=False)
    if flags & ZSTD:
        stored = stored or zstd.compress(content)
    sizes = (len(stored), len(content)) if stored else (0, 0)
    payload = (stored or content) + bytes(-len(stored or content) % 8)
    return (
        struct.pack("<H2xIQI8xI8xQ8xQ", kind, 64, len(payload), sizes[0], target, flags, sizes[1]) + payload
    )


def fat_binary(*modules):
    body = b"".join(modules)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def elf_with(section):
    names = b"\0.nv_fatbin\0".ljust(64, b"\0")
    header = struct.pack("<6s34xQ10xHHH", b"\x7fELF\x02\x01", 128 + len(section), 64, 2, 0)
    table = struct.pack("<I20xQQ24x", 0, 64, 64) + struct.pack("<I20xQQ24x", 1, 128, len(section))
    return (header + names + section + table).ljust(10_000, b"\0")


def scan(folder, files, optional=()):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    done = subprocess.run(["perl", paths.SCRIPTS / "gpu-code.pl", folder], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    found = read_scan(done.stdout.splitlines(), optional)
    return {path.removeprefix(f"{folder}/"): targets for path, targets in found.items()}


def test_the_scan_reads_fat_binaries_and_passes_over_optional_and_damaged_files(tmp_path):
    code = fat_binary(module(MACHINE, 53, LARGE), module(PTX, 53, LARGE, LZ4)) + bytes(24)
    code += fat_binary(module(MACHINE, 30, EMPTY[MACHINE]), module(MACHINE, 53, EMPTY[MACHINE]))
    whole = elf_with(code + fat_binary(module(MACHINE, 75, LARGE)))
    files = {"liba.so": whole, "libopt.so.1": whole, "libcut.so": whole[:9000], "libtext.so": b"x" * 9000}
    assert scan(tmp_path, files, ["libopt*"]) == {"liba.so": ("compute_53", "sm_53", "sm_75")}


@pytest.mark.parametrize("flags", [0, LZ4, ZSTD])
@pytest.mark.parametrize(("kind", "target"), [(PTX, "compute_75"), (MACHINE, "sm_75")])
def test_a_small_module_counts_only_if_it_has_a_kernel(tmp_path, kind, target, flags):
    empty, kernel = module(kind, 75, EMPTY[kind], flags), module(kind, 75, KERNEL[kind], flags)
    files = {"libempty.so": elf_with(fat_binary(empty)), "libsmall.so": elf_with(fat_binary(empty, kernel))}
    assert scan(tmp_path, files) == {"libsmall.so": (target,)}


@pytest.mark.parametrize("flags", [LZ4, ZSTD])
def test_a_module_that_does_not_decompress_is_passed_over(tmp_path, flags):
    damaged = module(PTX, 80, KERNEL[PTX], flags, stored=b"\xff.entry")
    files = {"liba.so": elf_with(fat_binary(damaged, module(PTX, 75, KERNEL[PTX], flags)))}
    assert scan(tmp_path, files) == {"liba.so": ("compute_75",)}


def test_code_for_one_architecture_or_family_keeps_its_suffix(tmp_path):
    code = fat_binary(
        module(MACHINE, 90, LARGE, ONE_ARCHITECTURE), module(PTX, 100, LARGE, ONE_FAMILY | ZSTD)
    )
    assert scan(tmp_path, {"liba.so": elf_with(code)}) == {"liba.so": ("compute_100f", "sm_90a")}
