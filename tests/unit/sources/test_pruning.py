"""The host prunes packages, and step.pl prunes what a container makes. They must agree."""

import re
import shutil
import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from envbuild.render.scripts import own_script
from envbuild.sources.pruning import ALWAYS_PRUNED, pruner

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
    program = "my $IN = shift; my $SCRUBBED = qr/(?!)/;\n" + "\n".join(functions)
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
def test_the_host_and_the_container_prune_the_same_paths(tmp_path_factory, patterns):
    is_pruned = pruner(patterns)
    kept = kept_in_a_container(patterns, tmp_path_factory.mktemp("step"))
    assert kept == [path for path in PATHS if not is_pruned(path)]
