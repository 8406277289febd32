from tests.conftest import Cli


def test_a_fresh_lock_without_security_updates_gets_a_notice_and_is_left_alone(stack, tmp_path):
    stack.lock("environments: {a: }")
    before = stack.lock_text()
    assert "security updates" in Cli(stack.folder)("lock", "--check").stderr
    assert stack.lock_text() == before
    assert "security updates" not in Cli(tmp_path)("lock", "--check").stderr
