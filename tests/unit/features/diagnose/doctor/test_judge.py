"""Verdicts from facts, against the shipped matrix."""

from dataclasses import replace

import pytest

from envbuild.base import paths
from envbuild.base.platforms import LINUX_AMD64, LINUX_ARM64
from envbuild.engine.host.android import Android
from envbuild.engine.host.hardware import Hardware
from envbuild.engine.host.nvidia import Card, Nvidia
from envbuild.engine.info import EngineFacts
from envbuild.features.diagnose.doctor.facts import DiskFacts, Facts, ImageFacts, RepositoryFacts, SystemFacts
from envbuild.features.diagnose.doctor.judge import judge
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan

GB = 10**9
PLAN = make_plan(load_matrix(paths.default_matrix()))
DOCKER = EngineFacts("Docker", "20.10.24+dfsg1")
HEALTHY = Facts(
    engine=DOCKER,
    store_disk=DiskFacts("/store", 99 * GB, 1),
    engine_disk=DiskFacts("/engine", 99 * GB, 2),
    image=ImageFacts(inputs_size=GB, download_size=GB),
)
MX940, TI1050, TI2080 = Card("GeForce 940MX", "5.0"), Card("GTX 1050 Ti", "6.1"), Card("RTX 2080 Ti", "7.5")
RTX3090, RTX4090, H100 = Card("RTX 3090", "8.6"), Card("RTX 4090", "8.9"), Card("H100", "9.0")


def gpu(driver, *cards, toolkit="hook"):
    return Hardware(Nvidia(driver, cards), toolkit)


def said(status, name="gpu-cuda101", **facts):
    verdicts = judge(replace(HEALTHY, **facts), PLAN, PLAN.environments.get(name))
    return "\n".join(
        f"{one.subject}: {one.finding} {one.way_out}" for one in verdicts if one.status == status
    )


def test_a_940mx_is_too_old_for_mindspore():
    failure = said("failed", hardware=gpu("440.33.01", MX940))
    assert "too old for MindSpore 1.0.1, which has code for 5.3 or later" in failure
    assert "CPU" in failure


@pytest.mark.parametrize("hardware", [gpu("465.12", TI1050), Hardware()])
def test_a_1050_ti_needs_a_newer_wsl2_kernel_even_if_the_old_one_hides_it(hardware):
    failure = said("failed", hardware=hardware, system=SystemFacts(kernel="4.19.104-microsoft-standard"))
    assert "4.19.121 or later" in failure
    assert "wsl --update" in failure
    assert not said(
        "failed", hardware=hardware, system=SystemFacts(kernel="5.15.90.1-microsoft-standard-WSL2")
    )


def test_wsl_is_seen_from_windows_and_wsl_1_is_named():
    desktop = replace(DOCKER, in_desktop=True, kernel="4.19.104-microsoft-standard")
    assert "too old" in said("failed", system=SystemFacts("Windows", "AMD64", "10"), engine=desktop)
    assert "WSL 1" in said("failed", system=SystemFacts(kernel="4.4.0-19041-Microsoft"))
    assert not said("failed", system=SystemFacts(kernel="4.15.0-generic"))


def test_a_2080_ti_needs_more_than_driver_410():
    assert "CUDA 10.1 needs 418.39 or later" in said("failed", hardware=gpu("410.104", TI2080))
    assert not said("failed", hardware=gpu("440.33.01", TI2080))
    assert "or use gpu-cuda101" in said("failed", "gpu-cuda111", hardware=gpu("440.33.01", TI2080))


def test_an_rtx_3090_is_pointed_to_cuda_11():
    failure = said("failed", hardware=gpu("470.57.02", RTX3090))
    assert "too new for CUDA 10.1" in failure
    assert "Use gpu-cuda111 or gpu-cuda116." in failure
    assert not said("failed", "gpu-cuda111", hardware=gpu("470.57.02", RTX3090))
    assert "suits gpu-cuda111" in said("ok", None, hardware=gpu("470.57.02", RTX3090))


def test_a_later_card_of_the_same_major_version_fits_and_the_next_does_not():
    assert not said("failed", "gpu-cuda111", hardware=gpu("550.54", RTX4090))
    assert "newer CUDA" in said("failed", "gpu-cuda111", hardware=gpu("550.54", H100))


def test_one_usable_card_is_enough():
    assert not said("failed", hardware=gpu("440.33", MX940, TI2080))
    assert "--gpus device=N" in said("warning", hardware=gpu("440.33", MX940, TI2080))


def test_no_gpu_is_a_warning_and_only_where_one_is_used():
    assert not said("failed")
    assert "no NVIDIA GPU" in said("warning")
    assert not said("warning", "cpu")
    assert "restart" in said("warning", hardware=Hardware(Nvidia(trouble="Driver/library version mismatch")))


def test_a_missing_toolkit_gets_its_engines_own_remedy():
    bare = gpu("440.33", TI2080, toolkit=None)
    assert "restart Docker" in said("failed", hardware=bare)
    assert "cdi generate" in said("failed", hardware=bare, engine=EngineFacts("Podman", "5.8"))


def test_the_real_code_overrules_a_declared_range():
    image = ImageFacts(
        built=True, gpu_code={"/lib/liba.so": ("sm_70",), "/lib/libb.so": ("sm_53", "compute_53")}
    )
    assert "in liba.so; the first has sm_70" in said("failed", hardware=gpu("440.33", TI1050), image=image)
    assert "compiles libb.so" in said("ok", hardware=gpu("440.33", TI2080), image=image)


def test_engines():
    assert "Start it." in said("failed", engine=None, engine_trouble=("none answers", "Start it."))
    assert "20.10 or later" in said("failed", engine=replace(DOCKER, version="18.09.7"))
    assert "Switch to Linux" in said("failed", engine=replace(DOCKER, system="windows"))
    assert "--nodes" in said("warning", engine=EngineFacts("Podman", "5.8", single_user=True))


def test_other_processors_need_emulation():
    arm = replace(DOCKER, architecture="aarch64")
    assert "Rosetta" in said("warning", system=SystemFacts("Darwin", "arm64"), engine=arm)
    assert "qemu-user-static" in said("failed", system=SystemFacts("Linux", "aarch64", "", False), engine=arm)
    assert not said("failed", system=SystemFacts("Linux", "aarch64", "", True), engine=arm)


def test_what_the_engine_answered_decides_over_the_kernels_list():
    def verdict(runs, platform, **facts):
        found = judge(replace(HEALTHY, platforms={str(platform): runs}, **facts), PLAN, None, platform)
        return next(one for one in found if one.subject == "processor")

    assert verdict(True, LINUX_ARM64).status == "warning"
    refused = verdict(False, LINUX_ARM64)
    assert refused.status == "failed"
    assert "qemu-user-static" in refused.way_out
    assert "--install arm64" in refused.way_out
    arm = {
        "engine": replace(DOCKER, architecture="aarch64"),
        "system": SystemFacts("Linux", "aarch64", "", False),
    }
    assert verdict(True, LINUX_AMD64, **arm).status == "warning"
    assert verdict(True, LINUX_ARM64, **arm).status == "ok"


def test_disks():
    assert "/engine" in said("failed", engine_disk=DiskFacts("/engine", GB, 2))
    assert "/engine" in said("warning", engine_disk=DiskFacts("/engine", 3 * GB, 2))
    assert "ENVBUILD_CACHE" in said("failed", store_disk=DiskFacts("/store", GB // 2, 1))
    shared = DiskFacts("/one", 5 * GB // 2, 1)
    assert "/one" in said("failed", store_disk=shared, engine_disk=shared)
    assert not said(
        "failed", engine_disk=DiskFacts("/engine", GB, 2), image=ImageFacts(built=True, inputs_size=GB)
    )
    assert "may not write" in said("failed", store_writable=False)


def test_a_dead_source_fails_only_if_its_files_are_needed():
    assert "mirror" in said("failed", sources=(RepositoryFacts("pypi", "timed out", 3),))
    assert not said("failed", sources=(RepositoryFacts("pypi", "timed out", 0),))
    assert not said("failed", None, sources=(RepositoryFacts("pypi", "timed out", 3),))


def test_infiniband():
    assert "TCP" in said("warning", "cpu-ucx")
    present = Hardware(devices={"/dev/infiniband": 0}, hard_limits={"memlock": 65536})
    assert "InfiniBand" in said("ok", "cpu-ucx", hardware=present)
    assert "limited to 65536" in said(
        "warning", "cpu-ucx", hardware=present, engine=replace(DOCKER, rootless=True)
    )


def test_phones():
    assert "no Android device" in said("warning", "lite")
    phones = Hardware(android=Android(5037, {"R58": "device", "X1": "unauthorized"}))
    assert "R58" in said("ok", "lite", hardware=phones)
    assert "allow USB debugging" in said("warning", "lite", hardware=phones)
