import threading

from envbuild.base.diagnostics import (
    about,
    collecting,
    notice,
    recording,
    recording_to,
    report,
    reported,
    silenced,
    warn,
)
from envbuild.base.progress import say
from envbuild.base.threads import ThreadPool


def messages(diagnostics):
    return [one.message for one in diagnostics]


def test_only_a_warning_is_marked_when_printed(capsys):
    warn("a", "look out")
    notice("b", "chose this")
    assert capsys.readouterr() == ("", "warning: look out\nchose this\n")


def test_a_login_is_hidden():
    with collecting() as found:
        warn("a", "https://me:secret@example.com/x is slow")
    assert "secret" not in found[0].message


def test_the_same_words_are_printed_once_but_kept_for_each_environment(capsys):
    with recording():
        for key in ("one", "two", "one"):
            with recording():
                warn("a", "look out", environment=key)
        assert [messages(reported(key)) for key in ("one", "two", "three")] == [
            ["look out"],
            ["look out"],
            [],
        ]
    assert capsys.readouterr().err == "warning: look out\n"


def test_an_inner_block_knows_what_was_reported_before_it():
    with recording():
        warn("a", "of all")
        with recording() as inner, about("one"):
            warn("a", "of all")
            warn("b", "of one")
            warn("c", "of two", environment="two")
            assert messages(reported("one")) == ["of all", "of one"]
    assert [one.environment for one in inner] == ["one", "one", "two"]


def test_earlier_diagnostics_are_returned_and_not_printed_again(capsys):
    with collecting() as earlier:
        warn("a", "look out")
    with recording(earlier):
        report(earlier[0])
        assert messages(reported("one")) == ["look out"]
    assert capsys.readouterr().err == ""


def test_nested_blocks_with_one_list_add_to_it_once():
    found = []
    with recording_to(found), recording_to(found):
        warn("a", "of one", environment="one")
        warn("b", "of all")
        assert messages(reported("one")) == messages(found) == ["of one", "of all"]


def test_collected_diagnostics_go_no_further(capsys):
    with recording() as outer, collecting() as found, recording():
        warn("a", "look out")
    assert (messages(found), outer, capsys.readouterr().err) == (["look out"], [], "")


def test_a_silenced_trial_is_neither_printed_nor_recorded(capsys):
    with recording() as found, silenced():
        warn("a", "look out")
        say("resolving")
    assert (found, capsys.readouterr().err) == ([], "")


def test_two_users_of_one_pool_each_hear_their_own():
    heard = {}
    both_listen = threading.Barrier(2)

    def user(name):
        with collecting() as found, about(name):
            both_listen.wait()
            list(pool.map(lambda message: warn("a", message), [f"for {name}"]))
            both_listen.wait()
        heard[name] = [(one.environment, one.message) for one in found]

    with ThreadPool(1) as pool, ThreadPool(2) as users:
        list(users.map(user, ["one", "two"]))
    assert heard == {"one": [("one", "for one")], "two": [("two", "for two")]}
