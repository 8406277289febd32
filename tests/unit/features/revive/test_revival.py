"""Going on from a matrix that is there already."""

import pytest

from envbuild.errors import InputError
from envbuild.features.revive.revival import existing_draft
from envbuild.matrix.editing import MatrixText
from envbuild.project.code.codebase import read_codebase


def draft_of(stack, text):
    stack.write("main.py", "import torch.nn")
    return existing_draft(MatrixText(stack.matrix, text.encode()), read_codebase(stack.folder))


@pytest.mark.parametrize("settings", ["pip: [six]", "imports: true", "imports: {skip: [other]}"])
def test_the_check_is_extended_to_the_code(stack, settings):
    draft = draft_of(stack, f"environments:\n  mine: {{{settings}}}  # Kept.\n")
    assert (
        stack.plan(draft.text)["mine"].layers[0].settings.imports.code == (".",) and "# Kept." in draft.text
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{main: {imports: false}}", "limits the check"),
        ("{main: {imports: [six]}}", "limits the check"),
        ("{main: {imports: {skip: ['tor*']}}}", "limits the check"),
        ("{a: {}, b: {}}", "no environment 'main'"),
        ("{a: {pip: &both [six]}, main: {pip: *both}}", "aliases"),
    ],
)
def test_a_matrix_that_would_hide_a_fault_or_cannot_be_edited_is_refused(stack, text, cause):
    with pytest.raises(InputError, match=cause):
        draft_of(stack, f"environments: {text}")


def test_an_earlier_runs_failures_are_replaced_and_other_comments_stay(stack):
    draft = draft_of(stack, "environments:\n  # Still failing: old\n  # Mine.\n  main: {}\n")
    text = draft.with_failures(["new " * 60]).text
    assert "old" not in text and "# Mine." in text
    assert "new" not in draft_of(stack, text).with_failures([]).text
