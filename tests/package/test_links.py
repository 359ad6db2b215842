import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub makes them from headings."""
    tokens = tokens_of(page)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links_of(page):
    inline = (child for token in tokens_of(page) for child in token.children or ())
    links = (urlsplit(address) for each in inline if (address := each.attrGet("href") or each.attrGet("src")))
    return [link for link in links if not link.scheme]


def target_of(page, link):
    return (page.parent / unquote(link.path)).resolve() if link.path else page


def resolves(page, link):
    target = target_of(page, link)
    return target.exists() and (not link.fragment or unquote(link.fragment) in anchors_of(target))


def test_every_relative_link_leads_to_a_file_and_its_heading():
    links = [(page, link) for page in PAGES for link in relative_links_of(page)]
    assert links
    assert [f"{page.name}: {link.geturl()}" for page, link in links if not resolves(page, link)] == []


def test_the_readme_lists_every_page_of_the_manual():
    listed = {target_of(ROOT / "README.md", link) for link in relative_links_of(ROOT / "README.md")}
    assert [page.name for page in ROOT.glob("docs/*.md") if page.resolve() not in listed] == []
