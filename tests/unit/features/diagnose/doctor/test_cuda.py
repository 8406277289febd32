"""Which CUDA a lock holds, and what it needs."""

from dataclasses import replace

import pytest

from envbuild.base import paths
from envbuild.engine.host.hardware import Hardware
from envbuild.engine.host.nvidia import Card
from envbuild.features.diagnose.doctor.judge import judge
from envbuild.lock import file as lock_file
from envbuild.lock.cuda import cuda_versions
from envbuild.matrix.load import load_matrix
from envbuild.plan.gpu_support import needs_of, versions_among
from envbuild.plan.planner import make_plan
from tests.unit.features.diagnose.doctor.test_judge import H100, HEALTHY, PLAN, gpu

MATRIX = paths.MATRICES / "pytorch.yaml"
TORCH = make_plan(load_matrix(MATRIX))
K80 = Card("Tesla K80", "3.7")


@pytest.mark.parametrize(
    ("source", "packages", "versions"),
    [
        ("pypi", "nvidia-cuda-runtime==13.0.96 nvidia-cudnn-cu13==9.19.0 nvidia-cufft==12.0.0", ("13.0",)),
        ("pypi", "nvidia-cuda-runtime-cu11==11.7.99 nvidia-cublas-cu11==11.10.3.66", ("11.7",)),
        ("pypi", "nvidia-nccl-cu12==2.21.5 cupy-cuda11x==13.0.0", ("11", "12")),
        ("pypi", "torch==1.13.1+cu117 cupy-cuda92==9.6.0", ("9.2", "11.7")),
        ("pypi", "nvidia-ml-py==13.580.82 torch==2.5.1+cpu cuda-version==12.0", ()),
        ("conda", "cuda-version==12.9 cudnn==9.1", ("12.9",)),
        ("conda", "cudatoolkit==10.2.89", ("10.2",)),
    ],
)
def test_packages_tell_their_cuda(source, packages, versions):
    assert versions_among((source, *one.split("==")) for one in packages.split()) == versions


def test_a_major_version_alone_has_the_widest_limits_of_its_releases():
    assert (needs_of("11").driver, needs_of("11").capability) == ("450.36.06", "3.5..9.0")
    assert needs_of("0.0") is None


@pytest.mark.parametrize(
    "version", ["9.2", "10.0", "10.1", "10.2", "11.0", "11.1", "11.7", "11.8", "12.0", "12.6", "12.8", "12.9"]
)
def test_the_cuda_component_declares_the_same_limits(tmp_path, version):
    (matrix := tmp_path / "envbuild.yaml").write_text(
        f"environments: {{a: {{components: {{cuda: '{version}'}}}}}}"
    )
    (declared,) = (one.gpu for one in make_plan(load_matrix(matrix)).environments["a"].host_needs if one.gpu)
    assert (declared.driver, declared.capability) == (needs_of(version).driver, needs_of(version).capability)


def findings(status, plan, name, **facts):
    verdicts = judge(replace(HEALTHY, **facts), plan, plan.environments[name])
    return " ".join(f"{one.finding} {one.way_out}" for one in verdicts if one.status == status)


def test_the_shipped_torch_is_judged_by_the_cuda_of_its_wheels():
    lock = lock_file.read_lock(lock_file.lock_path(MATRIX))
    cuda = {key: cuda_versions(locked) for key, locked in lock.items()}
    assert (cuda["torch25-gpu"], cuda["extension-cuda118"]) == (("12.4",), ("11.7", "11.8"))
    failed = findings("failed", TORCH, "torch25-gpu", hardware=gpu("470.57.02", K80), cuda=cuda)
    assert "CUDA 12.4 needs 525.60.13" in failed
    assert "Use extension-cuda112 or extension-cuda118." in failed
    assert not findings("failed", TORCH, "torch25-gpu", hardware=gpu("535.104.05", H100), cuda=cuda)


def test_what_cannot_be_known_is_not_approved():
    hardware = gpu("535.104.05", K80)
    assert "envbuild lock" in findings("warning", TORCH, "torch25-gpu", hardware=hardware, is_locked=False)
    assert "another machine" in findings("warning", TORCH, "torch25-gpu", hardware=Hardware(is_remote=True))


def test_an_environment_that_asks_for_no_gpu_does_not_fail_for_its_cuda():
    facts = {"hardware": gpu("535.104.05", K80), "cuda": {"cpu": ("13.0",)}}
    assert "could not use one" in findings("warning", PLAN, "cpu", **facts)
    assert not findings("failed", PLAN, "cpu", **facts)
