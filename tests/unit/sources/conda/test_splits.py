"""An old package is not paired with the library that was later split off from it."""

import pytest

from tests.support.indexes import Channel


@pytest.mark.parametrize(
    ("more", "expected"),
    [("", ("2", "2")), ("sqlite", ("2", "2")), ("sqlite=1", ("1", "3")), ("libsqlite=3", ("1", "3"))],
)
def test_the_pair_comes_from_after_the_split_unless_a_line_forbids_it(stack, server, more, expected):
    channel = Channel(server, "/conda")
    channel.add("app", "1", "libsqlite", "tool")
    channel.add("tool", "1", "sqlite")
    channel.add("sqlite", "1")
    channel.add("sqlite", "2", "libsqlite 2")
    for version in ("2", "3"):
        channel.add("libsqlite", version)
    versions = stack.versions(f"environments: {{a: {{conda: [app, {more}]}}}}", "conda")
    assert (versions["sqlite"], versions["libsqlite"]) == expected
