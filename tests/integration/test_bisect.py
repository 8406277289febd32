"""`bisect`, with packages from loopback indexes and the real engine."""

import datetime
import json
import re
import signal
import subprocess
import sys

import pytest

from envbuild.base import paths
from envbuild.base.hashing import digest
from envbuild.features.bisect.days import Finding
from envbuild.features.bisect.locks import DatedLocks, changed, mix, packages
from envbuild.features.bisect.narrowing import Narrowing
from envbuild.features.bisect.search import PackageChange
from envbuild.workspace import open_workspace
from tests.support.indexes import Channel, Index, sdist, wheel

BEFORE, BREAKS = "2021-01-01", "2021-06-15"
RANGE = ("--good", "2021-02-01", "--bad", "2022-02-01")
WORKS = "[{name: works, run: python -c 'import acme_a'}]"


@pytest.fixture
def index(server):
    return Index(server, "/simple")


def matrix(project, index, pip="[acme-a]", checks=WORKS):
    project.matrix(f"""
        indexes: {{corp: {{url: "{index.url}", packages: "acme-*"}}}}
        environments:
          a:
            components: {{python: 3.7.5}}
            pip: {pip}
            checks: {checks}
    """)


def versions(changes):
    return [(one["name"], one["good"], one["bad"]) for one in changes]


def assert_nothing_is_left(engine, said):
    (repository,) = set(re.findall(r"envbuild-bisect-[0-9a-f]{8}", said))
    assert not engine.list_images(label=f"org.opencontainers.image.title={repository}:a")
    for number in range(1, said.count(": building") + 1):
        scratch = digest(str(paths.cache_folder()), f"{repository}:{number}")[:16]
        assert not engine.list_images(reference=f"envbuild-layer:{scratch}*")


def test_the_day_and_the_release_are_found_and_nothing_of_the_users_changes(project, index, engine):
    for name, code in (("acme-a", "raise OSError('broken')"), ("acme-b", "")):
        index.add(wheel(name, "1"), BEFORE)
        index.add(wheel(name, "2", code=code), BREAKS)
    matrix(project, index, "[acme-a, acme-b]")
    files = {path: path.read_bytes() for path in project.folder.iterdir()}
    done = project("bisect", "a", *RANGE, "--check", "works", "--json")
    found = json.loads(done.stdout)
    assert (found["last_good"], found["first_bad"]) == ("2021-06-14", BREAKS)
    assert versions(found["culprits"]) == [("acme-a", "1", "2")]
    assert (found["reason"], found["others_fail"]) == ("check works failed: OSError: broken", False)
    assert found["builds"] == 4 and set(re.findall(r": check (\w+) \w+ \(", done.stderr)) == {"works"}
    assert {path: path.read_bytes() for path in project.folder.iterdir()} == files
    assert not engine.image(f"{project.name}:a")
    assert_nothing_is_left(engine, done.stderr)


@pytest.mark.parametrize(
    ("old", "new", "fails", "culprits", "required"),
    [
        pytest.param("a b c d", "a b c d", "b2 d2", "b:1:2 d:1:2", "", marks=pytest.mark.heavy),
        ("a b", "a>b>=2 b", "a2", "a:1:2", "b:1:2"),
        ("a b", "a>b>=2 b", "b2", "b:1:2", ""),
        ("a>b==1 b c", "a>b==2 b c", "b2", "a:1:2 b:1:2", ""),
        ("a", "a>x x", "x2", "x:None:2", ""),
        ("a", "a>x x", "a2", "a:1:2", "x:None:2"),
        ("a>x x", "a", "a2", "a:1:2", ""),
        pytest.param("a>x x b", "a b", "-x1", "a:1:2 x:1:None", "", marks=pytest.mark.heavy),
    ],
)
def test_only_versions_that_go_together_are_tried(project, index, old, new, fails, culprits, required):
    """`a>b==1` is a release of a that requires b==1. Only packages ask for x, and -x1 is its absence."""
    for version, day, releases in (("1", BEFORE, old), ("2", BREAKS, new)):
        for name, _, needs in (release.partition(">") for release in releases.split()):
            index.add(wheel(f"acme-{name}", version, *[f"acme-{needs}"] * bool(needs)), day)
    matrix(project, index, [f"acme-{one[0]}" for one in old.split() if one != "x"])

    def judge(locked):
        present = {
            key.name[5:] + file.version for key, file in packages(locked).items() if "acme" in key.name
        }
        is_bad = all((one.lstrip("-") in present) != one.startswith("-") for one in fails.split())
        return Finding("bad" if is_bad else "good")

    with open_workspace(project.folder / "envbuild.yaml", locked=True) as workspace:
        locks, days = DatedLocks(workspace, workspace.plan.environments["a"]), (BEFORE, BREAKS)
        good, bad = (locks.lock(datetime.date.fromisoformat(day)) for day in days)
        environment = locks.environment(datetime.date.fromisoformat(BREAKS))
        narrowing = Narrowing(
            good, lambda red, taken: mix(environment, good, red, taken, locks.resolvers), judge
        )
        cause = narrowing.cause(bad)
    assert changed(good, cause.lock) == cause.culprits | cause.required
    for changes, expected in ((cause.culprits, culprits), (cause.required, required)):
        described = (PackageChange.of(one, good, cause.lock) for one in sorted(changes))
        assert [f"{one.name[5:]}:{one.good}:{one.bad}" for one in described] == expected.split()


@pytest.mark.heavy
def test_days_that_cannot_be_locked_built_or_checked_are_skipped(project, index, engine):
    index.add(wheel("acme-a", "1"), BEFORE)
    index.add(wheel("acme-a", "2", "acme-undated"), "2021-04-01")
    index.add(wheel("acme-undated", "1"))
    index.add(sdist("acme_a", "3", "raise OSError('no build')"), "2021-05-01")
    index.add(wheel("acme-a", "4", code="exit(77)"), "2021-06-01")
    index.add(wheel("acme-a", "5", code="exit(1)"), BREAKS)
    matrix(project, index)
    done = project("bisect", *RANGE, "--check", "works", "--json")
    found = json.loads(done.stdout)
    assert (found["last_good"], found["first_bad"]) == ("2021-03-31", BREAKS)
    assert versions(found["culprits"]) == [("acme-a", "1", "5")]
    assert [(one["first"], one["last"], one["reason"].partition(":")[0]) for one in found["skipped"]] == [
        ("2021-04-01", "2021-04-30", "it cannot be locked"),
        ("2021-05-01", "2021-05-31", "it cannot be built"),
        ("2021-06-01", "2021-06-14", "check works was skipped"),
    ]
    assert_nothing_is_left(engine, done.stderr)


@pytest.mark.heavy
def test_every_check_counts_and_a_second_culprit_is_mentioned(project, index):
    for name in ("acme-a", "acme-b"):
        index.add(wheel(name, "1"), BEFORE)
        index.add(wheel(name, "2", code="raise OSError"), BREAKS)
    matrix(project, index, "[acme-a, acme-b]", "[{name: gpu, run: exit 77}]")
    said = project("bisect", *RANGE).stdout
    assert (
        f"First bad day: {BREAKS}\nCulprit:\n  acme-a 1 -> 2 (pypi)\nWith no other change, check imports"
        in said
    )
    assert "other changes fail too" in said and "skipped them: gpu" in said


@pytest.mark.heavy
def test_both_ends_are_verified(project, index):
    index.add(wheel("acme-a", "1"), BEFORE)
    index.add(wheel("acme-a", "2", code="exit(1)"), BREAKS)
    matrix(project, index, checks=WORKS[:-1] + ", {name: gpu, run: exit 77}]")
    for good, bad, check, expected in (
        ("2021-07-01", "2021-08-01", "works", "the good day, 2021-07-01, fails: check works failed"),
        ("2021-02-01", "2021-03-01", "works", "the bad day, 2021-03-01, passes\nIt has the same lock"),
        ("2020-02-01", "2021-08-01", "works", "cannot be judged: it cannot be locked"),
        ("2021-02-01", "2021-08-01", "gpu", "cannot be judged: check gpu was skipped"),
    ):
        done = project("bisect", "--good", good, "--bad", bad, "--check", check, "--json", status=1)
        assert expected in done.stderr and not done.stdout


@pytest.mark.heavy
def test_a_build_requirement_can_be_the_culprit(project, index):
    for name in ("acme-a", "acme-tool"):
        for version, day in (("1", BEFORE), ("2", BREAKS)):
            index.add(wheel(name, version, code=f"NUMBER = {version}"), day)
    project.write('[build-system]\nrequires = ["setuptools", "wheel", "acme-tool"]', "pyproject.toml")
    setup = """
        import acme_tool, setuptools
        open("made.py", "w").write(f"assert {acme_tool.NUMBER} == 1")
        setuptools.setup(name="made", version="1", py_modules=["made"])
    """
    project.write(setup, "setup.py")
    matrix(project, index, "[acme-a, .]", "[{name: works, run: python -c 'import made'}]")
    said = project("bisect", "--good", "2021-06-14", "--bad", BREAKS, "--check", "works").stdout
    assert "Culprit:\n  acme-tool 1 -> 2 (pypi, for building made)\n" in said


@pytest.mark.heavy
def test_condas_date_moves_if_the_matrix_has_none(project, server):
    channel = Channel(server, "/lab")
    server.files["/lab/noarch/repodata.json"] = b'{"packages": {}}'
    for name in ("acme-a", "acme-b"):
        channel.add(name, "1", year=2019)
        channel.add(name, "2", year=2021)
    project.matrix(f"""
        channels: {{lab: "{channel.url}"}}
        environments:
          a:
            conda: [acme-a, acme-b]
            checks: [{{name: works, run: ls /opt/conda/conda-meta/acme-b-1-*}}]
    """)
    done = project("bisect", "--good", "2021-06-28", "--bad", "2021-07-06", "--check", "works", "--json")
    found = json.loads(done.stdout)
    assert found["first_bad"] == "2021-07-01" and versions(found["culprits"]) == [("acme-b", "1", "2")]


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals")
@pytest.mark.parametrize("seconds", [0.5, 1.5, 3, 6])
def test_an_interruption_leaves_no_image(project, index, engine, seconds):
    index.add(wheel("acme-a", "1"), BEFORE)
    index.add(wheel("acme-a", "2", code=f"import time; time.sleep(200)  # {project.name}"), BREAKS)
    matrix(project, index)
    with project.start("bisect", *RANGE, "--check", "works") as running:
        said = ""
        while said.count(": building") < 2:
            said += (line := running.stderr.readline())
            assert line, said
        with pytest.raises(subprocess.TimeoutExpired):
            running.wait(seconds)
        running.send_signal(signal.SIGINT)
        assert running.wait() == 130
    assert_nothing_is_left(engine, said)


@pytest.mark.heavy
def test_mindspore_1_0_breaks_with_protobuf_4(project):
    """4.21.0 came two days earlier, but it is yanked. The mindspore component would limit protobuf."""
    project.matrix("""
        environments:
          paper:
            components: {python: 3.7.5, gmp: 6.1.2}
            pip: [mindspore==1.0.0]
            checks: [{name: loads, run: python -c "import mindspore"}]
    """)
    days = ("--good", "2020-11-20", "--bad", "2023-01-01")
    found = json.loads(project("bisect", "paper", *days, "--check", "loads", "--json").stdout)
    assert (found["last_good"], found["first_bad"]) == ("2022-05-26", "2022-05-27")
    assert versions(found["culprits"]) == [("protobuf", "3.20.1", "4.21.1")]
    assert found["builds"] <= 10
