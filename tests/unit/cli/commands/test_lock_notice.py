from envbuild import open_matrix
from tests.conftest import Cli


def test_a_fresh_lock_without_security_updates_gets_a_notice_and_is_left_alone(stack, tmp_path):
    stack.lock("environments: {a: }")
    before = stack.lock_text()
    assert "security updates" in Cli(stack.folder)("lock", "--check").stderr
    assert stack.lock_text() == before
    assert "security updates" not in Cli(tmp_path)("lock", "--check").stderr


def test_each_environment_that_shares_a_base_gets_the_notice_and_it_is_printed_once(stack, capsys):
    stack.matrix.write_text("environments: {a: , b: }", encoding="utf-8")
    with open_matrix(stack.matrix) as matrix:
        matrix.lock()
    assert [one.environment for one in matrix.warnings if one.code == "no-security-updates"] == ["a", "b"]
    assert capsys.readouterr().err.count("security updates") == 1
