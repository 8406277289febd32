"""Reads the project's Markdown pages."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Section:
    """A heading, and everything up to the next one."""

    title: str
    level: int
    tokens: tuple[Token, ...]

    def inline(self, *types):
        return [child for token in self.tokens for child in token.children or () if child.type in types]

    def links(self):
        """The targets of its links and pictures."""
        return [
            unquote(one.attrs.get("href") or one.attrs["src"]) for one in self.inline("link_open", "image")
        ]

    def code_blocks(self):
        """Each block's language and its lines, without comments."""
        return [
            (token.info, [re.sub(r"(^|\s+)#.*", "", line) for line in token.content.splitlines()])
            for token in self.tokens
            if token.type == "fence"
        ]


def sections_of(page):
    tokens = MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))
    starts = [index for index, token in enumerate(tokens) if token.type == "heading_open"]
    return [
        Section(
            title="".join(child.content for child in tokens[start + 1].children),
            level=len(tokens[start].markup),
            tokens=tuple(tokens[start:end]),
        )
        for start, end in pairwise([*starts, len(tokens)])
    ]


def anchors_of(page):
    """The anchor that GitHub gives each heading, in order."""
    anchors, seen = [], Counter()
    for section in sections_of(page):
        slug = re.sub(r"[^\w -]", "", section.title.lower()).replace(" ", "-")
        anchors.append(f"{slug}-{seen[slug]}" if seen[slug] else slug)
        seen[slug] += 1
    return anchors
