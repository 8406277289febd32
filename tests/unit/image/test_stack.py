import pytest

from envbuild.errors import BuildError
from envbuild.image.stack import Stack
from envbuild.store.tree import DELETED, FOLDER, Entry, Tree, in_memory, link

TEXT = in_memory(b"text")
LOWER = Stack().with_layer(
    "base", [Tree({"usr/bin/tac": TEXT, "bin": link("usr/bin"), "tmp": Entry("folder", 0o1777)})]
)


def laid(entries, **settings):
    return LOWER.with_layer("upper", [Tree(entries, **settings)])


def test_a_file_goes_through_a_link_to_a_folder_and_the_link_stays():
    stack = laid({"bin": FOLDER, "bin/new": TEXT})
    assert stack.layers[1].entries.keys() == {"usr", "usr/bin", "usr/bin/new"}
    assert stack.files["bin"] == link("usr/bin")


def test_a_lower_folder_keeps_its_mode():
    assert laid({"tmp": FOLDER, "tmp/new": TEXT}).layers[1].entries["tmp"].mode == 0o1777


def test_what_changes_nothing_adds_no_layer():
    assert laid({"usr/bin/tac": TEXT}) is LOWER
    assert laid({"usr/bin/tac": in_memory(b"TEXT")}).key != LOWER.key


def test_a_step_may_delete_a_folder_or_put_a_file_in_its_place():
    assert laid({"usr/bin": DELETED}, replaces=True).files.keys() == {"usr", "bin", "tmp"}
    assert laid({"usr": TEXT}, replaces=True).files.keys() == {"usr", "bin", "tmp"}


def test_setuid_goes_and_the_prefix_is_readable_by_all():
    files = laid({"usr/su": in_memory(b"", 0o4755), "opt/conda/own": in_memory(b"", 0o700)}).files
    assert (files["usr/su"].mode, files["opt/conda/own"].mode) == (0o755, 0o755)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"usr": TEXT}, "/usr is a folder already"),
        ({"bin/tac/x": TEXT}, "/usr/bin/tac is a file already"),
        ({"loop": link("loop"), "loop/x": TEXT}, "/loop is a link already"),
        ({"usr/.wh.bin": TEXT}, "means a deletion"),
    ],
)
def test_what_cannot_be_laid_is_refused(entries, cause):
    with pytest.raises(BuildError, match=cause):
        laid(entries)
