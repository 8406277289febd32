"""conda's pip, setuptools and wheel are solved around the user's conda packages."""

import pytest

from tests.support.indexes import Channel


@pytest.fixture
def channel(stack, server):
    """Takes the place of the usual channel, and has no wheel yet."""
    made = Channel(server, "/conda")
    for name, version in (("python", "3.8.5"), ("pip", "1"), ("setuptools", "1")):
        made.add(name, version, year=2017)
    return made


def test_a_tool_may_be_newer_than_as_of(stack, channel):
    for version, year in (("1", 2019), ("2", 2024)):
        channel.add("wheel", version, year=year)
    matrix = "as_of: {conda: 2018-08-01}\nenvironments: {a: {components: {python: 3.8}}}"
    assert stack.versions(matrix, "conda")["wheel"] == "1"


def test_a_tool_never_holds_a_package_back(stack, channel, capsys):
    channel.add("wheel", "1", "zlib <2")
    for version in ("1", "2"):
        channel.add("zlib", version)
    versions = stack.versions("environments: {a: {components: {python: 3.8}, conda: [zlib]}}", "conda")
    assert versions == {"python": "3.8.5", "pip": "1", "setuptools": "1", "zlib": "2"}
    assert "Leaving out conda's wheel" in capsys.readouterr().err


def test_as_of_never_refuses_python_or_its_libraries(stack, channel):
    channel.add("wheel", "1", year=2017)
    channel.add("python", "3.7.1", "libffi >=2", year=2019)
    for name, version, year in (("libffi", "2", 2019), ("libffi", "3", 2024), ("hdf5", "1", 2016)):
        channel.add(name, version, year=year)
    channel.add("hdf5", "2", year=2018)
    matrix = "as_of: {conda: 2016-12-01}\nenvironments: {a: {components: {python: 3.7}, conda: [hdf5]}}"
    assert stack.versions(matrix, "conda").items() >= {"python": "3.7.1", "libffi": "2", "hdf5": "1"}.items()
