"""The manual agrees with the code and with itself."""

import re
from pathlib import Path

import pytest

from docs import options_page

ROOT = Path(__file__).parents[1]


def test_the_options_page_is_current():
    assert options_page.PAGE.read_text(encoding="utf-8") == options_page.page(), (
        "run python -m docs.options_page"
    )


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
