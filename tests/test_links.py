"""The manual's relative links lead to files and headings that exist."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "config/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MARKDOWN = MarkdownIt().enable("table")


def anchors(page):
    """As GitHub makes them: without punctuation, and numbered where a heading repeats."""
    seen = Counter()
    for opening, heading in pairwise(MARKDOWN.parse(page.read_text())):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def broken_links(page):
    # In the rendered page, Markdown's links and those written as HTML look alike.
    for link in re.findall(r'<\w+ [^>]*?(?:href|src)="(.*?)"', MARKDOWN.render(page.read_text())):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        if url.scheme or url.netloc:
            continue
        has_headings = url.fragment and target.suffix == ".md"
        if not target.exists() or (has_headings and unquote(url.fragment) not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_resolves(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# The `run`, again\n# Twice\n# Twice\n```\n# Code\n```\n")
    (page := tmp_path / "page.md").write_text(
        "# Top\n[a](#top) [b](other.md#the-run-again) [c](other.md#twice-1) `[d](quoted.md)`\n"
        '[e](https://example.org/x) [f](gone.md) [g](other.md#code) [h](#end) <img src="gone.png">'
    )
    assert list(broken_links(page)) == ["gone.md", "other.md#code", "#end", "gone.png"]
