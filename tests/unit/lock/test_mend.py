"""A damaged lock is refused with the cause, and mending it keeps its versions."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envbuild.base import paths
from envbuild.errors import HostError, InputError
from envbuild.lock import file as lock_file
from envbuild.lock.file import DamagedLockError
from envbuild.lock.salvage import salvage
from envbuild.workspace import open_workspace
from tests.support import release
from tests.support.indexes import wheel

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


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (without("bash_"), "lacks bash, which every Debian system needs"),
        (without("libc6_", from_table=True), r"lacks libc6 .*, which \S+ needs"),
        (without("mawk_"), "lacks mawk, which is asked for"),
        (without("libffi-", from_table=True), "lacks libffi .*, which python needs"),
        (without("mindspore-1"), "lacks mindspore.*, which is asked for"),
        (edited(r'(?m)^( +"bash_.*,\n)', r"\1\1"), "lists bash twice"),
        (edited(r'(?m)^  "bash_.*\n', ""), "lists 'bash_.*', which is not under 'files'"),
        (edited(r'(?m)^ +"bash_.*,\n', conflict(r"\g<0>", "")), r"line \d+ has the conflict marker"),
        (edited('"version": 1', '"version": "1"'), 'its version is "1", which should be the number 1'),
        (edited(r'"base": \[[^]]*]', '"base": "apt"'), "debian.wanted.base should be a list"),
        (edited('"release": "bookworm"', '"release": 12'), "given.release should be a string"),
        (edited(r'"size": \d+', '"size": []'), r"\.size is wrong"),
        (edited('"debian": {', '"debain": {'), "debian is missing"),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda _: "", "it is empty"),
        (lambda _: "[]", "the lock should be an object"),
    ],
)
def test_damage_to_a_lock_without_checksums_is_named(damage, cause):
    with pytest.raises(DamagedLockError, match=f"(?s){cause}.*envbuild lock"):
        lock_file.loads_sound(damage(SHIPPED), "lock")


def test_a_sound_lock_is_not_called_damaged():
    assert lock_file.loads_sound(RELEASED.replace("\n", "\r\n").encode("utf-8-sig"), "lock", ["app"])
    # Deleting an entry is a way to have it locked afresh.
    document = json.loads(SHIPPED)
    for name in (entries := document["environments"]):
        rest = {other: entry for other, entry in entries.items() if other != name}
        assert lock_file.loads_sound(json.dumps(document | {"environments": rest}), "lock", entries)


@settings(max_examples=40)
@given(st.integers(0, len(RELEASED) - 2), st.integers(1, 400), st.sampled_from(["", "null", '"', "{", "7,"]))
def test_any_damage_is_reported_and_can_be_salvaged(start, length, put):
    text = RELEASED[:start] + put + RELEASED[start + length :]
    try:
        assert lock_file.loads_sound(text, "lock")
    except DamagedLockError:
        assert len(salvage(text, "lock").table) > len(json.loads(RELEASED)["files"]) - 6
    except InputError as error:
        assert error.way_out == "Upgrade envbuild."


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


def mend(stack, text):
    stack.write("envbuild.lock", text.encode())
    with open_workspace(stack.matrix) as workspace:
        assert workspace.lock_updater.mend()
    return stack.lock_text()


def test_mending_restores_the_lock(stack, outdated):
    for damage in (
        without("under-"),
        without("zlib-"),
        edited(r'(?m)^ +"under-.*\n', ""),
        edited(r'(?m)^ +"zlib-.*\n', conflict("", r"\g<0>")),
        edited(r'(?s)\n  "hdf5-.*?\n', "\n"),
        edited(r'(?s),\n  "zlib-.*?"size".*?}', ""),
        edited('"version": 1', '"version": "1"'),
        edited('"glibc": "2.36"', '"glibc": 2.36'),
    ):
        assert mend(stack, damage(outdated)) == outdated


def test_a_wheel_that_is_gone_without_a_trace_is_noticed(stack, outdated):
    text = without("under-", from_table=True)(outdated)
    with pytest.raises(DamagedLockError, match=r"a\.pypi do not match their checksum"):
        lock_file.loads_sound(text, "lock")
    mend(stack, text)
    assert stack.versions() == {"top": "1", "under": "2"}


def test_a_wheel_is_put_back_into_a_lock_without_checksums(stack, outdated):
    older = re.sub(r',\n +"checksums": {[^}]*}', "", outdated)
    assert mend(stack, without("under-")(older)) == older != outdated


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
    mend(stack, conflict(*sides))
    assert stack.versions(section="conda") == {"hdf5": "1", "zlib": "1", "jq": "1"}


def test_a_lock_that_cannot_be_mended_is_left_as_it_is(stack, outdated):
    # No Debian archive can be reached here.
    with pytest.raises(HostError):
        mend(stack, text := without("bash_")(outdated))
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
def test_a_newer_format_is_never_mended(stack, text):
    stack.write("envbuild.yaml", "environments: {a: }")
    with pytest.raises(InputError, match=r"(?s)format 2.*Upgrade"):
        mend(stack, text)
    assert stack.lock_text() == text
