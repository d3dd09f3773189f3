"""Checks that the manual's links, their headings and the paths that it names all exist."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def read_prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def list_anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def find_faults(page):
    prose = read_prose(page)
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            yield f"the link {link} leads nowhere"
    for path in re.findall(r"`((?:docs|include|lib|python|test|tools)/[\w./-]+)`", prose):
        if "NAME" not in path and "version-N" not in path and not (ROOT / path).exists():
            yield f"there is no {path}"


faults = [f"{page.relative_to(ROOT)}: {fault}" for page in PAGES for fault in find_faults(page)]
sys.exit("\n".join(faults) or None)
