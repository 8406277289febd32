import pytest

from envbuild.diagnose.doctor.gpu import execution_mode


@pytest.mark.parametrize(
    ("capability", "targets", "how"),
    [
        ("7.5", "sm_70", "native"),
        ("7.0", "sm_75 compute_75", None),
        ("8.6", "sm_70 sm_75", None),
        ("8.6", "sm_53 compute_53", "compiled"),
        ("5.0", "sm_53 compute_53", None),
        ("12.0", "sm_100 sm_120", "native"),
    ],
)
def test_which_code_a_card_runs(capability, targets, how):
    assert execution_mode(capability, targets.split()) == how
