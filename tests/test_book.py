"""The site that `make book` builds, as a browser shows it on a phone and on a laptop."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parent.parent
PHONE, LAPTOP = ({"width": width, "height": 800} for width in (390, 1280))
SIDEWAYS_PX = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
CUT_OFF_TABLES = """[...document.querySelectorAll("article table")]
    .filter(table => table.scrollWidth > table.parentElement.clientWidth + 1).length"""


def build(source, out):
    options = ["-q", "-W", "--keep-going", "-c", ROOT / "docs", "-d", out / "doctrees"]
    command = [sys.executable, "-m", "sphinx", *options, source, out / "html"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    out = tmp_path_factory.mktemp("book")
    done = build(ROOT, out)
    assert done.returncode == 0, done.stderr
    return out / "html"


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no Chromium is on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page(offline=True)


def test_the_book_names_no_folder_of_its_builder(book):
    for path in book.rglob("*.html"):
        text = path.read_text()
        assert f"{ROOT}/" not in text and f"{Path.home()}/" not in text, path.name


def test_a_notebook_with_an_error_in_its_outputs_fails_the_build(tmp_path):
    error = nbformat.v4.new_output("error", ename="ZeroDivisionError", evalue="", traceback=[])
    cells = [
        nbformat.v4.new_markdown_cell("# Broken"),
        nbformat.v4.new_code_cell("1 / 0", execution_count=1, outputs=[error]),
    ]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    for folder in ("docs", "notebooks"):
        (tmp_path / folder).mkdir()
    nbformat.write(notebook, tmp_path / "notebooks/broken.ipynb")
    (tmp_path / "docs/index.md").write_text("# Book\n```{toctree}\n../notebooks/broken\n```\n")
    done = build(tmp_path, tmp_path / "out")
    assert done.returncode == 1
    (complaint,) = done.stderr.splitlines()
    assert "broken.ipynb" in complaint and "cell In [1] ends in ZeroDivisionError" in complaint


@pytest.mark.parametrize("screen", [PHONE, LAPTOP], ids=["phone", "laptop"])
def test_the_menu_opens_and_leads_to_a_chapter(page, book, screen):
    page.set_viewport_size(screen)
    page.goto((book / "docs/index.html").as_uri())
    button = page.locator(".primary-toggle:visible")
    chapter = page.locator(".bd-sidebar-primary a[href$='02_load_coupling.html']")
    if screen is LAPTOP:  # there it starts open
        button.click()
    expect(chapter).to_be_hidden()
    button.click()
    chapter.click()
    expect(page).to_have_url((book / "notebooks/02_load_coupling.html").as_uri())


def test_no_page_scrolls_sideways_and_a_laptop_shows_whole_tables(page, book):
    pages = [book / "README.html", book / "CHANGELOG.html", *book.glob("[!_]*/*.html")]
    assert len(pages) > len(list(ROOT.glob("notebooks/*.ipynb")))
    faults = []
    for path in pages:
        page.goto(path.as_uri())
        page.evaluate("window.MathJax?.startup?.promise")
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        for screen in (PHONE, LAPTOP):
            page.set_viewport_size(screen)
            if page.evaluate(SIDEWAYS_PX) > 0:
                faults.append(f"{path.relative_to(book)} scrolls sideways at {screen['width']} px")
        if page.evaluate(CUT_OFF_TABLES):
            faults.append(f"{path.relative_to(book)} has a table cut off on a laptop")
    assert faults == []


def test_a_click_opens_a_figure_at_full_size(page, book):
    page.set_viewport_size(PHONE)
    page.goto((book / "notebooks/00_start_here.html").as_uri())
    figure = page.locator(".cell_output img").first
    source = figure.evaluate("image => image.src")
    figure.click()
    expect(page).to_have_url(source)
