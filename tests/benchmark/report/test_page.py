"""The HTML page, in a real browser."""

import shutil

import pytest

from covshift.benchmark.report.document import ReportTable, Section
from covshift.benchmark.report.leaderboard import render_leaderboard
from covshift.benchmark.report.output import render

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "</textarea><img src=x onerror=alert(1)><b>"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")


@pytest.fixture(scope="module")
def run(made_up):
    def fit(tuned, default):
        return lambda task, seed, trial: {
            "test_scores": [1.0, tuned if trial else default],
            "validation": -trial,
        }

    methods = {
        "erm": fit(1000.0, 2.0),
        "skips": lambda *_: {"outcome": "skipped", "reason": MARKUP},
        "nine": fit(9.0, 3.0),
        MARKUP: fit(20.0, 4.0),
        "constant": fit(5.0, 5.0),
    }
    return made_up(methods, tasks=["a", "b", MARKUP], trials=2, title=MARKUP)


@pytest.fixture(scope="module")
def pages(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    verdict = Section("Verdict", [MARKUP, ReportTable.of("Shift", [MARKUP], [[MARKUP]])])
    (folder / "run.html").write_text(render(run, format="html", sections=[verdict]), "utf-8")
    render_leaderboard([run], folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser, pages):
    """Opens a page offline, and fails the test if it errs or asks for any other file."""
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    page, requests, errors = context.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    def open_page(name="run.html"):
        page.goto((pages / name).as_uri())
        return page

    yield open_page
    context.close()
    assert not errors
    assert len([url for url in requests if not url.startswith("data:")]) == 1


def scores(page):
    return page.locator("[data-rule]:visible figure").first


def methods(page):
    return scores(page).locator("tbody td:first-child").all_inner_texts()


def test_columns_sort_by_number_with_empty_cells_last_and_controls_apart(visit):
    page = visit()
    worst = scores(page).get_by_role("button", name="Worst").first
    worst.click()
    assert methods(page) == ["nine", MARKUP, "erm", "skips", "constant"]
    worst.click()
    assert methods(page) == ["erm", MARKUP, "nine", "skips", "constant"]
    scores(page).get_by_role("button", name="Method").click()
    assert methods(page) == [MARKUP, "erm", "nine", "skips", "constant"]


def test_the_switch_changes_the_scores_and_the_chosen_hyperparameters(visit):
    page = visit()
    page.locator("summary:visible", has_text="Chosen hyperparameters").click()
    settings = page.locator("details[open]:visible tbody tr").first
    assert "1,000.0" in scores(page).inner_text()
    assert settings.inner_text().endswith("strength 10")
    page.get_by_role("radio", name="default").check()
    assert "default rule" in scores(page).inner_text()
    assert "1,000.0" not in scores(page).inner_text()
    assert settings.inner_text().endswith("strength 1")


def test_the_button_copies_the_latex_table(visit, run):
    page = visit()
    scores(page).get_by_role("button", name="Copy LaTeX").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == render(run, format="latex").strip()


def test_markup_in_names_stays_text_and_the_plot_is_embedded(visit):
    page = visit()
    assert page.title() == page.locator("h1").inner_text() == MARKUP
    assert page.locator("section", has_text="Verdict").inner_text().count(MARKUP) == 3
    assert page.locator("img").evaluate_all("all => all.map(i => i.naturalWidth > 0)") == [True]


def test_the_switch_reorders_the_leaderboard(visit):
    page = visit("index.html")
    assert methods(page)[0] == "constant (control)"
    page.get_by_role("radio", name="default").check()
    assert methods(page)[0] == "erm"


@pytest.mark.parametrize("name", ["run.html", "index.html"])
def test_the_page_fits_a_phone(visit, name):
    page = visit(name)
    page.set_viewport_size({"width": 360, "height": 740})
    page.locator("details").evaluate_all("all => all.forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
