"""Asking the engine whether it can run another platform's programs."""

import pytest

from envbuild.base.platforms import LINUX_AMD64, LINUX_ARM64
from envbuild.engine import emulation
from envbuild.errors import HostError


@pytest.fixture
def foreign(engine):
    emulation.can_run.cache_clear()
    yield LINUX_ARM64 if emulation.is_native(engine, LINUX_AMD64) else LINUX_AMD64
    emulation.can_run.cache_clear()
    assert not engine.list_images(reference="envbuild-probe")


def test_a_processor_with_no_emulator_is_refused_with_the_way_out(engine, foreign, monkeypatch):
    monkeypatch.setitem(emulation._EXIT, foreign, (0x7777, b""))
    with pytest.raises(HostError, match=f"has no emulator for {foreign}\n.*qemu-user-static"):
        emulation.require(engine, foreign)


def test_a_program_that_the_kernel_starts_counts_as_emulated(engine, foreign, monkeypatch):
    (native,) = emulation._EXIT.keys() - {foreign}
    monkeypatch.setitem(emulation._EXIT, foreign, emulation._EXIT[native])
    assert emulation.can_run(engine, foreign)
