"""The HTML page, in a real browser."""

import shutil

import pytest

from covshift.benchmark.report.document import ReportTable, Section
from covshift.benchmark.report.leaderboard.render import render_leaderboard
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

api = pytest.importorskip("playwright.sync_api")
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
    return made_up(methods, tasks=["a", "b", MARKUP], trials=2, title=MARKUP, figures=["boxplot"])


@pytest.fixture(scope="module")
def pages(run, real_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    verdict = Section("Verdict", [MARKUP, ReportTable.of("Shift", [MARKUP], [[MARKUP]])])
    (folder / "run.html").write_text(render(run, format="html", sections=[verdict]), "utf-8")
    render_leaderboard([real_run, run], folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture(scope="module")
def tab(browser):
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    page, requests, errors = context.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    return page, requests, errors


@pytest.fixture
def visit(tab, pages):
    """Opens a page offline, and fails the test if it errs or asks for any other file."""
    page, requests, errors = tab

    def open_page(name="run.html", width=1200):
        requests.clear()
        page.set_viewport_size({"width": width, "height": 740})
        page.goto((pages / name).as_uri())
        return settled(page)

    yield open_page
    assert not errors
    assert len({url.partition("?")[0] for url in requests if not url.startswith("data:")}) == 1


def settled(page):
    page.evaluate("pending")  # the page's promise that it has unpacked and sorted what it shows
    return page


def switch(page, rule):
    page.get_by_role("radio", name=rule).check()
    settled(page)


def scores(page):
    """The table of the made-up run's scores, on either page."""
    return page.locator("figure:visible", has=page.locator("th a")).first


def methods(page):
    return scores(page).locator("tbody td:first-child").all_inner_texts()


def dots(page):
    return scores(page).locator("xpath=..").locator(".plots svg").first.locator("title")


both_pages = pytest.mark.parametrize("name", ["run.html", "index.html"])


def test_columns_sort_by_number_with_empty_cells_last_and_controls_apart(visit):
    page = visit()
    worst = scores(page).get_by_role("button", name="Worst").first
    worst.click()
    assert methods(page) == ["nine", MARKUP, "ERM", "skips", "Constant"]
    worst.click()
    assert methods(page) == ["ERM", MARKUP, "nine", "skips", "Constant"]
    scores(page).get_by_role("button", name="Method").click()
    assert methods(page) == [MARKUP, "ERM", "nine", "skips", "Constant"]


@both_pages
def test_sentences_plots_and_folds_follow_the_rule_which_survives_a_reload_with_the_order(
    visit, name
):
    page = visit(name)
    page.locator("summary:visible", has_text="Chosen hyperparameters").click()
    settings = page.locator("details[open]:visible tbody tr").first
    scores(page).get_by_role("button", name="Worst").first.click()
    assert settings.inner_text().endswith("strength 10")
    assert "nine, e1: 9.000" in dots(page).all_text_contents()
    assert "the best is Constant" in page.locator("main").inner_text()

    switch(page, "default")
    assert settings.inner_text().endswith("strength 1")
    for _ in ("switched", "reloaded"):
        assert "default rule" in scores(page).inner_text()
        assert "nine, e1: 3.000" in dots(page).all_text_contents()
        assert "the best is Constant" not in page.locator("main").inner_text()
        assert methods(page) == ["ERM", "nine", MARKUP, "skips", "Constant"]
        page.reload()
        assert settled(page).get_by_role("radio", name="default").is_checked()


@both_pages
def test_the_button_copies_latex_that_compiles_also_from_a_fold(visit, run, name, pdflatex):
    page = visit(name)

    def copied(figure):
        figure.get_by_role("button", name="Copy LaTeX").click()
        figure.get_by_role("button", name="Copied").wait_for()
        return page.evaluate("navigator.clipboard.readText()")

    table = copied(scores(page))
    assert table == render(run, format="latex").strip()
    scores(page).get_by_role("link", name="b", exact=True).click()
    folded = copied(page.locator("details[open]:visible figure"))
    assert r"\label{tab:b-by-test-environment-linear-model-validation-rule}" in folded
    assert "paper.pdf" in pdflatex(table + folded)


def test_a_task_links_to_its_environments_which_open_below_the_bar(visit):
    page = visit("index.html", width=390)
    page.get_by_role("link", name="maize").click()
    for _ in ("clicked", "reloaded"):
        fold = page.locator("details[open]:visible")
        assert "maize by test environment" in fold.inner_text()
        bar = page.locator(".switch").bounding_box()
        assert bar["y"] + bar["height"] <= fold.bounding_box()["y"] < 740
        page.reload()
        settled(page)


def test_markup_in_names_stays_text_and_a_tap_names_a_dot(visit):
    page = visit()
    assert page.title() == page.locator("h1").inner_text() == MARKUP
    assert page.locator("section", has_text="Verdict").inner_text().count(MARKUP) == 3
    assert page.locator("img").count() == 0
    page.locator(".dots", has_text=f"{MARKUP}, e1: 20.00").first.dispatch_event("click")
    assert page.locator(".tip").inner_text() == f"{MARKUP}, e1: 20.00"


def test_plots_follow_the_theme(visit):
    page, inks = visit(), []
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        inks.append(page.evaluate("getComputedStyle(document.querySelector('text.ink')).fill"))
        assert inks[-1] == page.evaluate("getComputedStyle(document.body).color")
    assert inks[0] != inks[1]


_CUT_OFF = """() => {
  const faults = [];
  for (const text of shown("svg text")) {
    const [own, plot] = [text, text.ownerSVGElement].map((one) => one.getBoundingClientRect());
    const size = parseFloat(getComputedStyle(text).fontSize);
    const scale = plot.width / text.ownerSVGElement.viewBox.baseVal.width;
    if (own.left < plot.left - 1 || own.right > plot.right + 1) faults.push(text.textContent);
    if (size * scale < 10.9) faults.push(`small: ${text.textContent}`);
  }
  for (const frame of shown(".scroll")) {
    const scrolls = frame.scrollWidth > frame.clientWidth + 1;
    if (scrolls && getComputedStyle(frame, "::before").content === "none") faults.push("no hint");
    frame.scrollLeft = 1000;
    const name = frame.querySelector("td");
    if (name.getBoundingClientRect().left < 0) faults.push(`scrolled away: ${name.textContent}`);
  }
  const names = shown("td:first-child").filter((cell) => cell.scrollWidth > cell.clientWidth + 1);
  return [...faults, ...names.map((cell) => cell.textContent)];
}"""


@both_pages
def test_nothing_is_cut_off_on_a_phone(visit, name):
    page = visit(name, width=390)
    page.evaluate("all('details').forEach((fold) => (fold.open = true)), markScrolling()")
    assert page.locator(".wide").count() > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate(_CUT_OFF) == []
