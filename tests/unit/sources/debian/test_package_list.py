"""Package lists that are odd, but that apt or dpkg would read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.base.platforms import LINUX_AMD64
from envbuild.errors import InputError
from envbuild.sources.debian.package_list import PackageList, usable_entries
from envbuild.sources.debian.solver import DebianSolver
from envbuild.sources.model import BASE_GROUP
from tests.support.packages import stanza


def entry(name, version="1", **fields):
    return stanza(name, version, Architecture="all", **fields)


def read(text):
    return PackageList(usable_entries(text.encode("latin-1"), LINUX_AMD64), "corp", None)


def solve(text):
    files = DebianSolver([read(text)], LINUX_AMD64).solve({BASE_GROUP: ["aa"]}, ())[BASE_GROUP]
    return {file.name: file.version for file in files}


@pytest.mark.parametrize(
    ("depends", "version"),
    [
        ("bb (> 3)", "3"),
        ("bb (< 2)", "2"),
        ("bb (2)", "2"),
        ("bb(<<2)", "1"),
        ("Bb ( <= 0:2 ),", "2"),
        ("bb\n\t(= 1)", "1"),
        ("bb:any (<< 3) | cc", "2"),
    ],
)
def test_relations_mean_what_they_do_to_dpkg(depends, version):
    assert solve(entry("aa", Depends=depends) + "".join(entry("bb", v) for v in "123"))["bb"] == version


@pytest.mark.parametrize("depends", ["bb (== 1)", "bb (=> 1)", "bb (>= 1_2)", "bb (>= x:1)", "bb (>="])
def test_a_malformed_dependency_is_named(depends):
    with pytest.raises(InputError) as refused:
        solve(entry("aa", Depends=depends) + entry("bb"))
    assert f"aa 1 needs {depends}" in refused.value.cause


@pytest.mark.parametrize("provides", ["vv(= 2)", "ww,\n vv (= 2)", "ww:i386, , VV (2),"])
def test_providers_are_found_however_they_are_written(provides):
    assert "bb" in solve(entry("aa", Depends="vv (>= 2)") + entry("bb", Provides=provides))


def test_an_obsolete_sign_in_a_conflict_includes_its_version():
    text = entry("aa", Depends="bb", Breaks="bb (> 2)") + entry("bb", "1") + entry("bb", "2")
    assert solve(text)["bb"] == "1"


@given(
    case=st.sampled_from([str, str.lower, str.upper]),
    before=st.sampled_from(["", " ", "\t", "  "]),
    after=st.sampled_from(["", " ", "\t"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    separator=st.sampled_from(["\n", " \n", "\n\t\n\n"]),
    order=st.permutations(range(9)),
)
def test_the_layout_does_not_change_what_is_read(case, before, after, newline, separator, order):
    more = {"Depends": "cc (>= 1)", "Maintainer": "Andr\xe9", "Description": "x\n Package: no\n ."}
    entries = [entry(name, **more) for name in ("aa", "bb")]

    def rewritten(text):
        fields = [line.split(": ", 1) for line in text.replace("\n ", "\0").strip().split("\n")]
        lines = (f"{case(fields[at][0])}:{before}{fields[at][1]}{after}\n" for at in order)
        return "".join(lines).replace("\0", "\n ")

    odd = separator.join(map(rewritten, entries)).replace("\n", newline)
    assert read(odd).all_packages() == PackageList("".join(entries).encode(), "corp", None).all_packages()


@given(*[st.text("b1:~-_ ()<>=|,[]\n", max_size=10)] * 3)
def test_nonsense_in_a_field_is_at_worst_a_clear_error(version, relation, size):
    text = entry("aa", Depends=f"bb, bb {relation}", Breaks=f"bb (< {version})")
    text += entry("bb", "2") + entry("bb", version, Provides=relation, Size=size)
    try:
        assert solve(text).keys() <= {"aa", "bb"}
    except InputError as error:
        assert "aa" in error.cause
