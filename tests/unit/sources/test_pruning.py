"""The host prunes packages, and step.pl prunes what a container makes. They must agree."""

import io
import re
import shutil
import subprocess
import tarfile

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from envbuild.render.scripts import own_script
from envbuild.sources.pruning import ALWAYS_PRUNED, PruningWriter, pruner
from envbuild.sources.steps import Pruning
from envbuild.store import archives
from tests.support.unpacking import new_writer

PATHS = [
    "/opt",
    "/opt/a",
    "/opt/a/b.py",
    "/opt/a/ab",
    "/opt/a/ab/a.b",
    "/opt/b",
    "/opt/b/__pycache__",
    "/opt/b/a",
]
PIECES = st.sampled_from(["/a", "/b", "/", "a", ".", "*", "*", "?", "[ab]", "[!a]", "[a-b]", ".py"])
PATTERNS = st.builds(
    lambda start, pieces: start + "".join(pieces),
    st.sampled_from(["/opt", "*", "!/opt", "!*"]),
    st.lists(PIECES, max_size=3),
)


def kept_in_a_container(patterns, folder):
    (folder / "prune").write_text("".join(f"{pattern}\n" for pattern in (*patterns, ALWAYS_PRUNED)))
    script = own_script("build/step.pl").decode()
    functions = re.findall(
        r"(?ms)^sub (?:lines_of|any_of|without_unwanted) \{.*?^\}$|^sub parent [^\n]*", script
    )
    program = "my $IN = shift; my %option; my $SCRUBBED = qr/(?!)/;\n" + "\n".join(functions)
    program += """\nprint "$_\\n" for without_unwanted("$IN/empty", {}, {map { $_ => 'f' } @ARGV}, @ARGV);"""
    return subprocess.run(
        ["perl", "-e", program, folder, *PATHS], capture_output=True, check=True, text=True
    ).stdout.split()


def test_a_folder_goes_with_its_content_unless_it_is_spared():
    is_pruned = pruner(["/opt/*", "!/opt/b*"])
    assert [path for path in PATHS if not is_pruned(path)] == [
        "/opt",
        "/opt/b",
        "/opt/b/__pycache__",
        "/opt/b/a",
    ]
    assert [path for path in PATHS if pruner([])(path)] == ["/opt/b/__pycache__"]


@pytest.mark.skipif(not shutil.which("perl"), reason="it needs Perl")
@given(patterns=st.lists(PATTERNS, max_size=3))
@example(patterns=["/opt/a", "!*.py"])
@example(patterns=["*", "!/opt"])
def test_the_host_and_the_container_prune_the_same_paths(tmp_path_factory, patterns):
    is_pruned = pruner(patterns)
    kept = kept_in_a_container(patterns, tmp_path_factory.mktemp("step"))
    assert kept == [path for path in PATHS if not is_pruned(path)]


def test_a_hard_link_keeps_its_content_when_the_file_that_holds_it_is_pruned(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        first, link = tarfile.TarInfo("opt/gone"), tarfile.TarInfo("opt/kept")
        first.size, link.type, link.linkname = 4, tarfile.LNKTYPE, first.name
        archive.addfile(first, io.BytesIO(b"data"))
        archive.addfile(link)
    writer = new_writer()
    entries = PruningWriter(Pruning(("/opt/gone",)), writer).unpack(
        lambda: archives.members(tmp_path / "a.tar", "a.tar"), lambda info, _content: info.name
    )
    assert {name: b"".join(writer.read(entry)) for name, entry in entries.items()} == {"opt/kept": b"data"}
