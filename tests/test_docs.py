"""The manual's examples, snippets, links and reference."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples_run(script, capsys):
    runpy.run_path(script, run_name="__main__")
    assert float(re.search(r"accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) > 90


PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
SNIPPET = re.compile(r"```python\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page", sorted(page for page in PAGES if SNIPPET.search(page.read_text("utf-8"))), ids=str
)
def test_snippets_run(page):
    namespace = {}
    exec("\n".join(SNIPPET.findall(page.read_text("utf-8"))), namespace)
    assert len(namespace) > 1


@pytest.mark.native
def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, (page.name, target, anchor)


@pytest.mark.native
def test_the_reference_is_current():
    page = runpy.run_path(ROOT / "docs" / "reference.py")["page"]()
    assert (ROOT / "docs" / "api.md").read_text("utf-8") == page, "run make docs"
