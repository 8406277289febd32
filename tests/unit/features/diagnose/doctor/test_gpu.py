import pytest

from envbuild.features.diagnose.doctor.gpu import execution_mode


@pytest.mark.parametrize(
    ("capability", "targets", "how"),
    [
        ("7.5", "sm_70", "native"),
        ("7.0", "sm_75 compute_75", None),
        ("8.6", "sm_70 sm_75", None),
        ("8.6", "sm_53 compute_53", "compiled"),
        ("5.0", "sm_53 compute_53", None),
        ("12.0", "sm_100 sm_120", "native"),
        ("9.0", "sm_90a compute_90a", "native"),
        ("10.0", "sm_90a compute_90a", None),
        ("10.3", "sm_100a compute_90", "compiled"),
        ("10.3", "sm_100f", "native"),
        ("10.3", "compute_100f", "compiled"),
        ("10.0", "sm_103f", None),
        ("12.0", "sm_100f compute_100f", None),
    ],
)
def test_which_code_a_card_runs(capability, targets, how):
    assert execution_mode(capability, targets.split()) == how
