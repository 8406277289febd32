import shutil
import struct
import subprocess
import sys

import pytest

from envbuild import paths
from envbuild.diagnose.doctor.gpu_code import read_scan


def fat_binary(*entries):
    body = b"".join(
        struct.pack("<H2xIQ12xI32x", kind, 64, size, target) + bytes(size) for kind, target, size in entries
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def elf_with(section):
    names = b"\0.nv_fatbin\0".ljust(64, b"\0")
    header = struct.pack("<6s34xQ10xHHH", b"\x7fELF\x02\x01", 128 + len(section), 64, 2, 0)
    table = struct.pack("<I20xQQ24x", 0, 64, 64) + struct.pack("<I20xQQ24x", 1, 128, len(section))
    return (header + names + section + table).ljust(10_000, b"\0")


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("perl"), reason="it runs in Linux images")
def test_the_scan_reads_fat_binaries_and_passes_over_empty_modules_and_damage(tmp_path):
    code = fat_binary((2, 53, 4096), (1, 53, 2048)) + bytes(24) + fat_binary((2, 30, 616))
    whole = elf_with(code + fat_binary((2, 75, 4096)))
    files = {"liba.so": whole, "libopt.so.1": whole, "libcut.so": whole[:9000], "libtext.so": b"x" * 9000}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    done = subprocess.run(["perl", paths.SCRIPTS / "gpu-code.pl", tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    found = read_scan(done.stdout.splitlines(), optional=["libopt*"])
    assert found == {str(tmp_path / "liba.so"): ("compute_53", "sm_53", "sm_75")}
