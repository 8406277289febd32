"""A damaged lock is refused with the cause, and repairing what a merge did keeps its versions."""

import json
import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envbuild.base import paths
from envbuild.errors import HostError, InputError
from envbuild.lock import file as lock_file
from envbuild.lock.file import DamagedLockError
from envbuild.workspace import open_workspace
from tests.support import release
from tests.support.indexes import git, wheel

RELEASED = (release.DATA / "project/envbuild.lock").read_text(encoding="utf-8")
SHIPPED = paths.default_matrix().with_suffix(".lock").read_text(encoding="utf-8")
MATRIX = "environments: {a: {components: {python: 3.8}, conda: [hdf5], pip: [top]}}"


def without(start, *, from_table=False):
    """Takes a file out of the first list that has it, and perhaps out of the lock altogether."""

    def damage(text):
        document = json.loads(text)
        parts = (part for entry in document["environments"].values() for part in entry.values())
        lists = [keys for part in parts if isinstance(part, dict) for keys in part.get("files", {}).values()]
        key = next(key for keys in lists for key in keys if key.startswith(start))
        for keys in [keys for keys in lists if key in keys][: None if from_table else 1]:
            keys.remove(key)
        if from_table:
            del document["files"][key]
        return json.dumps(document, indent=1)

    return damage


def edited(pattern, replacement):
    return lambda text: re.sub(pattern, replacement, text, count=1)


def conflict(ours, theirs):
    return f"<<<<<<< HEAD\n{ours}=======\n{theirs}>>>>>>> other\n"


MERGED = [
    (without("under-"), r"a\.pypi do not match their checksum"),
    (without("zlib-", from_table=True), r"a\.conda do not match their checksum"),
    (edited(r'(?m)^ +"hdf5-.*,\n', r"\g<0>\g<0>"), r"a\.conda do not match their checksum"),
    (edited('"pypi": {', '"pipy": {'), "pypi is missing"),
    (edited(r'(?m)^  "hdf5-.*\n', ""), "lists 'hdf5-.*', which is not under 'files'"),
    (edited(r'(?m)^ +"bash_.*,\n', conflict(r"\g<0>", "")), r"line \d+ has the conflict marker"),
]


def test_damage_that_a_merge_can_cause_is_named(outdated):
    for damage, cause in MERGED:
        with pytest.raises(DamagedLockError, match=f"(?s){cause}.*`envbuild lock` on its matrix to repair"):
            lock_file.loads(damage(outdated), "lock")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (edited('"version": 1', '"version": "1"'), "its version should be the number 1"),
        (edited(r'"base": \[[^]]*]', '"base": "apt"'), "debian.wanted.base is wrong"),
        (edited('"release": "bookworm"', '"release": 12'), "given.release is wrong"),
        (edited(r'"size": \d+', '"size": []'), r"\.size is wrong"),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda _: "", "it is empty"),
        (lambda _: "[]", "the lock should be an object"),
    ],
)
def test_other_damage_is_named_and_the_file_is_left_as_it_is(stack, damage, cause):
    stack.write("envbuild.yaml", "environments: {a: }")
    with pytest.raises(DamagedLockError, match=f"(?s){cause}.*Restore it from version control"):
        repair(stack, text := damage(RELEASED))
    assert stack.lock_text() == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_lock_is_the_same_however_it_was_saved(stack, outdated, encoding):
    def saved(text):
        return text.replace("\n", "\r\n").encode(encoding)

    assert lock_file.loads(saved(outdated), "lock") == lock_file.loads(outdated, "lock")
    assert repair(stack, saved(edited(r'(?m)^ +"zlib-.*\n', conflict("", r"\g<0>"))(outdated))) == outdated


def test_an_entry_can_be_deleted_to_have_it_locked_afresh():
    document = json.loads(SHIPPED)
    del document["environments"]["cpu"]
    assert "cpu" not in lock_file.loads(json.dumps(document), "lock")


@settings(max_examples=40)
@given(st.integers(0, len(RELEASED) - 2), st.integers(1, 400), st.sampled_from(["", "null", '"', "{", "7,"]))
def test_any_damage_is_an_error_with_a_way_out(start, length, put):
    try:
        assert lock_file.loads(RELEASED[:start] + put + RELEASED[start + length :], "lock")
    except InputError as error:
        assert error.way_out


def offer(stack, version):
    stack.conda.add("hdf5", version, "zlib")
    stack.conda.add("zlib", version)
    stack.pypi.add(wheel("top", version, "under"))
    stack.pypi.add(wheel("under", version))


@pytest.fixture
def outdated(stack, tmp_path, monkeypatch):
    """The text of a lock of whose packages there are newer versions by now."""
    offer(stack, "1")
    stack.lock(MATRIX)
    offer(stack, "2")
    monkeypatch.setenv("ENVBUILD_CACHE", str(tmp_path / "later"))
    return stack.lock_text()


def repair(stack, text):
    stack.write("envbuild.lock", text if isinstance(text, bytes) else text.encode())
    with open_workspace(stack.matrix) as workspace:
        assert workspace.lock_updater.repair()
    return stack.lock_text()


def test_repairing_restores_the_lock(stack, outdated):
    for damage in (
        without("under-"),
        without("zlib-"),
        edited(r'(?m)^ +"zlib-.*\n', conflict("", r"\g<0>")),
        edited(r'(?s)\n  "hdf5-.*?\n', "\n"),
        edited(r'(?s),\n  "zlib-.*?"size".*?}', ""),
    ):
        assert repair(stack, damage(outdated)) == outdated


def test_an_entry_that_is_json_on_neither_side_keeps_its_versions(stack, outdated):
    # The second environment has the Debian packages and the tools, which cannot be resolved here.
    stack.write("envbuild.yaml", MATRIX.replace("{a:", "{b: {pip: [top], components: {python: 3.8}}, a:"))
    with open_workspace(stack.matrix) as workspace:
        workspace.update_lock(())
    sound = stack.lock_text()
    assert repair(stack, edited(r'(?m)^ +"pypi": {\n', conflict("", ""))(sound)) == sound


def test_a_file_that_the_other_branch_took_out_of_the_table_is_found_in_git(stack, server):
    def commit(*names):
        entries = {name: {"data": {"rows": {"url": f"{server.url}/rows.csv"}}} for name in names}
        stack.write("envbuild.yaml", json.dumps({"environments": {"m": {}, **entries}}))
        with open_workspace(stack.matrix) as workspace:
            workspace.update_lock(())
        git(stack.folder, "add", "envbuild.lock")
        git(stack.folder, "commit", "--allow-empty", "-m", "Lock")
        return stack.lock_text()

    server.files["/rows.csv"] = b"one"
    git(stack.folder, "init")
    commit("a")
    git(stack.folder, "branch", "other")
    commit()
    git(stack.folder, "checkout", "other")
    expected = json.loads(commit("a", "z"))["environments"]["z"]
    git(stack.folder, "merge", "--no-edit", "-")
    assert "not under 'files'" in stack.refusal("environments: {a: }")
    server.files["/rows.csv"] = b"two"
    shutil.rmtree(paths.cache_folder())
    assert json.loads(commit("z"))["environments"]["z"] == expected


def test_a_wheel_that_is_gone_without_a_trace_is_resolved_again(stack, outdated):
    repair(stack, without("under-", from_table=True)(outdated))
    assert stack.versions() == {"top": "1", "under": "2"}


@pytest.mark.parametrize("style", [[], ["--diff3"]])
def test_what_git_makes_of_two_branches_keeps_the_files_of_both(stack, tmp_path, monkeypatch, server, style):
    def branch(name, text, environments):
        stack.write("envbuild.lock", text.encode())
        stack.write("envbuild.yaml", f"environments: {{{environments}}}")
        with open_workspace(stack.matrix) as workspace:
            workspace.update_lock(())
            files = {(key, file.sha256) for key, one in workspace.lock.items() for file in one.files()}
        return stack.write(name, stack.lock_text().encode()), files

    offer(stack, "1")
    stack.conda.add("jq", "1")
    server.files["/rows.csv"] = b"one"
    python, data = "components: {python: 3.8}", f"data: {{rows: {{url: '{server.url}/rows.csv'}}}}"
    base, _ = branch("base", stack.lock_text(), f"a: {{{python}, pip: [under]}}")
    ours, our_files = branch(
        "ours", base.read_text(), f"a: {{{python}, conda: [hdf5], pip: [under]}}, b: {{conda: [jq]}}"
    )
    theirs, their_files = branch(
        "theirs", base.read_text(), f"a: {{{python}, conda: [jq], pip: [top], {data}}}, c: {{conda: [hdf5]}}"
    )
    offer(stack, "2")
    stack.conda.add("jq", "2")
    server.files["/rows.csv"] = b"two"
    monkeypatch.setenv("ENVBUILD_CACHE", str(tmp_path / "later"))
    merged = subprocess.run(["git", "merge-file", "-p", *style, ours, base, theirs], capture_output=True)
    assert b"<<<<<<<" in merged.stdout
    both = f"a: {{{python}, conda: [hdf5, jq], pip: [top], {data}}}, b: {{conda: [jq]}}, c: {{conda: [hdf5]}}"
    assert branch("merged", merged.stdout.decode(), both)[1] == our_files | their_files


def test_a_merge_keeps_the_versions_of_both_sides(stack, tmp_path, monkeypatch):
    offer(stack, "1")
    seed, sides = stack.lock_text(), []
    for name in ("hdf5", "jq"):
        stack.conda.add("jq", "1")
        stack.write("envbuild.lock", seed.encode())
        stack.lock(f"environments: {{a: {{conda: [{name}]}}}}")
        sides.append(stack.lock_text())
    offer(stack, "2")
    stack.conda.add("jq", "2")
    monkeypatch.setenv("ENVBUILD_CACHE", str(tmp_path / "later"))
    stack.write("envbuild.yaml", "environments: {a: {conda: [hdf5, jq]}}")
    repair(stack, conflict(*sides))
    assert stack.versions(section="conda") == {"hdf5": "1", "zlib": "1", "jq": "1"}


def test_a_lock_that_cannot_be_repaired_is_left_as_it_is(stack, outdated):
    # No Debian archive can be reached here.
    with pytest.raises(HostError):
        repair(stack, text := without("bash_")(outdated))
    assert stack.lock_text() == text


@pytest.mark.parametrize(
    "text",
    [
        '{"environments": [], "version": 2}',
        '{"version": "2"}',
        '{\n "version": 2,\n "environments": {',
        conflict(RELEASED, RELEASED.replace('"version": 1', '"version": 2', 1)),
    ],
    ids=["whole", "string", "cut short", "one side of a merge"],
)
def test_a_newer_format_is_never_repaired(stack, text):
    stack.write("envbuild.yaml", "environments: {a: }")
    with pytest.raises(InputError, match=r"(?s)format 2.*Upgrade"):
        repair(stack, text)
    assert stack.lock_text() == text
