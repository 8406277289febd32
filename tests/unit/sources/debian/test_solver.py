import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.base.parsing.text import located
from envbuild.base.platforms import LINUX_AMD64
from envbuild.errors import InputError, Place
from envbuild.lock.encoding import group_name, package_group
from envbuild.sources.debian.package_list import PackageList
from envbuild.sources.debian.solver import DebianSolver
from tests.support.packages import stanza


def listing(*stanzas):
    return PackageList("".join(stanzas).encode(), "debian", None)


def solve(packages, preferred=(), **wanted):
    specs = {package_group(group.replace("_", "/")): specs for group, specs in wanted.items()}
    groups = DebianSolver([packages], LINUX_AMD64, preferred).solve(specs, packages.essential())
    return {
        group_name(group): [f"{file.name}={file.version}" for file in files]
        for group, files in groups.items()
    }


def test_versioned_dependencies_use_debians_order():
    packages = listing(
        stanza("app", Depends="lib (<< 1:0), lib (>= 2.0~rc1)"),
        *(stanza("lib", version) for version in ("1:1", "2.0", "1.9")),
    )
    assert solve(packages, base=["app"]) == {"base": ["app=1", "lib=2.0"]}


def test_an_alternative_that_is_needed_anyway_wins():
    packages = listing(stanza("app", Depends="big | small, small:any"), stanza("big"), stanza("small"))
    assert solve(packages, base=["app"]) == {"base": ["app=1", "small=1"]}


def test_an_alternative_that_cannot_be_installed_is_passed_over():
    packages = listing(
        stanza("app", Depends="broken | hostile | good"),
        stanza("broken", Depends="absent"),
        stanza("hostile", Conflicts="app"),
        stanza("good"),
    )
    assert solve(packages, base=["app"]) == {"base": ["app=1", "good=1"]}


def test_only_a_versioned_provider_meets_a_versioned_need():
    packages = listing(
        stanza("app", Depends="api (>= 2)"), stanza("aa", Provides="api"), stanza("zz", Provides="api (= 3)")
    )
    assert solve(packages, base=["app"]) == {"base": ["app=1", "zz=1"]}


def test_each_package_is_in_the_lowest_layer_and_builds_give_later_layers_nothing():
    packages = listing(
        stanza("libc", Essential="yes"),
        stanza("gcc", Depends="libc, libgomp"),
        stanza("libgomp"),
        stanza("app", Depends="libc, libgomp"),
    )
    assert solve(packages, base=[], one_build=["gcc"], two=["app"]) == {
        "base": ["libc=1"],
        "one/build": ["gcc=1", "libgomp=1"],
        "two": ["app=1", "libgomp=1"],
    }


def test_a_locked_version_stays_until_something_needs_it_gone():
    locked = listing(stanza("libc", "1")).named("libc")
    today = listing(stanza("libc", "2"), stanza("git", Depends="libc"), stanza("dev", Depends="libc (= 2)"))
    assert solve(today, locked, base=["libc"], top=["git"])["base"] == ["libc=1"]
    assert solve(today, locked, base=["libc"], top=["dev"])["base"] == ["libc=2"]


def test_refusals_name_the_packages():
    packages = listing(stanza("exim", Provides="mta", Conflicts="mta"), stanza("postfix", Provides="mta"))
    with pytest.raises(InputError, match="postfix, which conflicts with exim"):
        solve(packages, base=["exim", "postfix"])
    with pytest.raises(InputError, match="Did you mean 'postfix'"):
        solve(packages, base=["postfx"])


def test_a_conflict_names_the_lines_that_cause_it_and_no_others():
    packages = listing(
        stanza("old", Depends="lib (<< 2)"),
        stanza("new", "3", Depends="lib (>= 2)"),
        *(stanza("lib", version) for version in "12"),
        stanza("git"),
    )
    lines = [located(spec, Place("m.yaml", line)) for line, spec in enumerate(["old", "git", "new"], 1)]
    with pytest.raises(InputError) as raised:
        solve(packages, base=[], top=lines)
    assert raised.value.cause.splitlines()[1:] == [
        "These lines clash:",
        "  m.yaml:1: old (available: 1)",
        "  m.yaml:3: new (available: 3)",
    ]


NAMES = ["aa", "bb", "cc", "dd", "ee"]
relations = st.tuples(st.sampled_from(NAMES), st.sampled_from([None, 1, 2]))
rules = st.tuples(
    st.lists(st.lists(relations, min_size=1, max_size=2), max_size=2), st.lists(relations, max_size=1)
)


@given(st.fixed_dictionaries({(name, version): rules for name in NAMES for version in (1, 2)}))
def test_any_answer_meets_every_need_and_has_no_conflict(archive):
    def text(name, version):
        return name + (f" (= {version})" if version else "")

    packages = listing(
        *(
            stanza(
                name,
                str(version),
                Depends=", ".join(" | ".join(text(*one) for one in need) for need in needs),
                Conflicts=", ".join(text(*one) for one in conflicts),
            )
            for (name, version), (needs, conflicts) in archive.items()
        )
    )
    try:
        chosen = dict(one.split("=") for one in solve(packages, base=["aa"])["base"])
    except InputError:
        assert all(archive["aa", version][0] for version in (1, 2))
        return

    def holds(name, version):
        return name in chosen and version in (None, int(chosen[name]))

    assert "aa" in chosen
    for name, version in chosen.items():
        needs, conflicts = archive[name, int(version)]
        assert all(any(holds(*one) for one in need) for need in needs)
        assert not any(holds(*one) for one in conflicts if one[0] != name)
