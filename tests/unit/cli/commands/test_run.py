def test_shell_takes_the_options_of_run(cli):
    assert "is not a port" in cli("shell", "cpu", "-p", "web", status=2).stderr


def test_the_commands_own_options_are_never_taken_for_ours(cli):
    error = cli("run", "-e", "A=1", "cpuu", "python", "-m", "pip", "-v", "x", status=2).stderr
    assert "Did you mean 'cpu'" in error
