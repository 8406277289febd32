"""Whatever is written to a lock is read back as the same values, and written again as the same text."""

import datetime
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.base import paths
from envbuild.errors import InputError
from envbuild.lock import file as lock_file
from envbuild.lock.model import BaseImage, Locked, LockedInput
from envbuild.sources.conda.request import CondaRequest, PipPreferences
from envbuild.sources.debian.request import BaseSystem, DebianRepository, DebianRequest
from envbuild.sources.model import FileRequest, Group, Role, Section
from envbuild.sources.pypi.request import PipOptions, PypiRequest
from envbuild.sources.registry import PACKAGE_SOURCES
from envbuild.store.artifact import Artifact
from tests.support import release


def tuples(items, **sizes):
    return st.lists(items, max_size=3, **sizes).map(tuple)


# These names are also words of the format.
NAMES = st.sampled_from(["base", "python", "extra-pip", "build", "builder", "tools", "checks", "a.component"])
WORDS = st.text("abc019-_.*", min_size=1, max_size=5)
TEXTS = (
    st.text('ab1 <>=,:;"é\\/|', min_size=1, max_size=8)
    .map(str.strip)
    .filter(lambda text: text and "|" not in text)
)
HASHES = st.binary(min_size=32, max_size=32).map(bytes.hex)
DAYS = st.none() | st.dates(datetime.date(2010, 1, 1), datetime.date(2030, 1, 1))
PAIRS = tuples(st.tuples(WORDS, WORDS))
SPECS = st.dictionaries(
    st.builds(Group.installed, NAMES) | st.builds(Group.build, NAMES) | st.builds(Group.build, NAMES, NAMES),
    tuples(TEXTS),
    min_size=1,
    max_size=3,
)
REPOSITORIES = st.lists(
    st.builds(
        DebianRepository, WORDS, st.just("") | WORDS, tuples(WORDS), st.just("") | WORDS, tuples(WORDS)
    ),
    max_size=2,
    unique_by=lambda one: one.name,
).map(lambda found: tuple(sorted(found, key=lambda one: one.name)))
REQUESTS = {
    "debian": st.builds(
        DebianRequest,
        specs=SPECS,
        release=st.just("") | WORDS,
        security=st.booleans(),
        image=st.none() | st.builds(BaseSystem, st.just("") | TEXTS, HASHES),
        repositories=REPOSITORIES,
    ),
    "conda": st.builds(
        CondaRequest,
        specs=SPECS,
        virtual=st.dictionaries(st.sampled_from(["__glibc", "__cuda"]), WORDS),
        channels=st.just(("conda-forge",)) | tuples(WORDS, min_size=1),
        replaced_channels=tuples(WORDS),
        as_of=DAYS,
        installed=tuples(WORDS),
        pip=st.builds(PipPreferences, tuples(WORDS), tuples(WORDS), tuples(WORDS)),
    ),
    "pypi": st.builds(
        PypiRequest,
        specs=SPECS,
        python=WORDS,
        glibc=WORDS,
        installed=PAIRS,
        as_of=DAYS,
        options=st.builds(
            PipOptions,
            index=st.just(("pypi",)) | tuples(WORDS),
            routes=PAIRS,
            hashes=PAIRS,
            constraints=tuples(TEXTS),
            prereleases=st.booleans(),
            **dict.fromkeys(("extra_indexes", "flat", "undated", "no_binary", "only_binary"), tuples(WORDS)),
        ),
    ),
}
FILE_REQUESTS = st.builds(
    FileRequest,
    st.sampled_from(["debian", "conda", "pypi", "url"]),
    TEXTS,
    st.none() | HASHES,
    st.none() | st.integers(0, 10**12),
    st.none() | WORDS,
    st.none() | WORDS,
)
INPUT_GROUPS = (
    st.builds(Group.input, NAMES, NAMES) | st.builds(Group.tool, NAMES) | st.builds(Group.check, NAMES, NAMES)
)
BASES = st.builds(BaseImage, WORDS, WORDS, HASHES, st.integers(1, 9), TEXTS, WORDS, *[tuples(TEXTS)] * 3)


@st.composite
def entries(draw):
    numbers = iter(range(1000))

    def file(kind):
        number = next(numbers)
        return Artifact(
            kind=kind,
            name=f"p{number}",
            version=draw(WORDS),
            repository=draw(st.sampled_from(["pypi", "conda-forge", "corp"])),
            path=f"pool/p{number:03}",
            sha256=f"{number:064}",
            size=draw(st.none() | st.integers(0, 10**10)),
            depends=draw(tuples(TEXTS)),
            editable=draw(st.booleans()),
        )

    sections = {}
    for source in PACKAGE_SOURCES:
        if request := draw(st.none() | REQUESTS[source.name]):
            groups = {
                group: tuple(file(source.file_kind) for _ in specs) for group, specs in request.specs.items()
            }
            sections[source.name] = Section(request, groups)
    requests = draw(st.dictionaries(INPUT_GROUPS, FILE_REQUESTS, max_size=3))
    inputs = {group: LockedInput(request, file("url")) for group, request in requests.items()}
    return Locked(sections, draw(HASHES), draw(WORDS), draw(st.none() | BASES), inputs)


@given(entries())
def test_a_lock_survives_being_written_and_read(locked):
    text = lock_file.dumps({"a": locked})
    read = lock_file.loads(text, "lock")
    assert read == {"a": locked}
    # The order of the layers is part of a request, and equal dictionaries may differ in it.
    assert [list(one.request.specs) for one in read["a"].sections.values()] == [
        list(one.request.specs) for one in locked.sections.values()
    ]
    assert lock_file.dumps(read) == text


def test_a_lock_of_the_first_release_is_written_back_unchanged():
    text = (release.DATA / "project/envbuild.lock").read_text(encoding="utf-8")
    assert lock_file.dumps(lock_file.loads(text, "lock")) == text


def test_each_file_has_its_role():
    lock = lock_file.read_lock(lock_file.lock_path(paths.default_matrix()))
    roles = {(file.name, group.role) for group, file in lock["cpu"].entries()}
    expected = {
        ("mindspore", Role.INSTALLED),
        ("setuptools", Role.BUILD),
        ("uv", Role.TOOL),
        ("dataset-fashion-mnist", Role.CHECK),
    }
    assert expected <= roles and ("uv", Role.INSTALLED) not in roles
    assert Role.INPUT in {group.role for group, _ in lock["lite"].entries()}


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document["environments"]["app"]["debian"]["given"].update(novelty="1"),
        lambda document: document["environments"]["app"]["inputs"]["wanted"]["tools/faked"].append(
            "novelty: 1"
        ),
        lambda document: next(iter(document["files"].values())).update(kind="novelty"),
    ],
)
def test_what_only_a_later_envbuild_knows_is_not_dropped_in_silence(change):
    document = json.loads((release.DATA / "project/envbuild.lock").read_bytes())
    change(document)
    with pytest.raises(InputError, match=r"(?s)novelty.*Upgrade envbuild"):
        lock_file.loads(json.dumps(document), "lock")
