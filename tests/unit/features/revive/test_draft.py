"""An edited draft goes back into the user's file with only its own changes."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.features.revive.draft import Draft
from envbuild.matrix.editing import MatrixText
from envbuild.matrix.load import load_matrix

LINES = [
    "# 第一 first",
    "environments:",
    "»main:  # 环境 second",
    "»»components:",
    "»»»python: 3.8  # 版本 third",
    "»»pip: [a, b==1]  # 依赖 fourth",
    "»»conda:",
    "»»»- c==1  # 保留 fifth",
    "»other:",
    "»»env: {A: 'x # y'}",
]
EDITS = [
    lambda draft: draft.python("3.7", "Why."),
    lambda draft: draft.require("pip", "b==2", "Why."),
    lambda draft: draft.require("conda", "c==2", "Why."),
    lambda draft: draft.add("apt", ["jq"], "Why."),
    lambda draft: draft.unset(["components", "python"]),
    lambda draft: draft.channel("pytorch", "conda-forge", "Why."),
    lambda draft: draft.with_failures(["Something."]),
]


@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gbk", "shift_jis"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["  ", "    ", "\t"]),
    st.booleans(),
    st.lists(st.sampled_from(EDITS), max_size=4),
)
def test_encoding_line_ends_and_comments_survive_any_edits(encoding, ending, indent, is_ended, edits):
    data = (ending.join(LINES).replace("»", indent) + ending * is_ended).encode(encoding, "ignore")
    path = Path("envbuild.yaml")
    draft = Draft(MatrixText(path, data))
    plain = Draft(MatrixText(path, "\n".join(LINES).replace("»", "  ").encode()))
    for edit in edits:
        draft, plain = edit(draft), edit(plain)
    result = draft.matrix.data
    assert edits or result == data
    old, new = (one.decode(encoding).split(ending) for one in (data, result))
    assert not {*"".join(new)} & {*"\r\n"} and {*old[:3], *old[-3:]} - {*new} <= {old[-3], ""}
    for comment in (line[line.index("#") :] for line in old[:8] if "#" in line):
        assert any(line.endswith(comment) for line in new)
    assert load_matrix(path, plain.text).spec == load_matrix(path, draft.text).spec


@pytest.mark.parametrize("written", ["[pytorch, defaults]  # why", "  # why\n- pytorch\n- defaults"])
def test_a_channel_is_replaced_where_the_channels_are_a_list(written):
    path = Path("envbuild.yaml")
    draft = Draft(MatrixText(path, f"channels: {written}\nenvironments:\n  main:\n".encode()))
    text = draft.channel("pytorch", "conda-forge", "It is gone.").text
    assert list(load_matrix(path, text).spec.channels.items()) == [
        ("pytorch", "conda-forge"),
        ("defaults", None),
    ]
    assert "# why" in text and "# It is gone." in text
