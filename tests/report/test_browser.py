"""The report in a real browser, from a local file."""

import re
import shutil
import subprocess

import pytest

from tests.payments import week, with_ring

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]

FIGURE = re.compile(r"\d+\.\d{3}\b|[\d.]+%|\d+(?= (?:flipped|added|labels))")


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture(scope="module")
def address(report, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    report.save(folder)
    return (folder / "report.html").as_uri()


@pytest.fixture
def page(browser, address):
    page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
    page.goto(address)
    yield page
    page.close()


def figures(page, selector):
    texts = page.locator(selector).all_text_contents()
    return {word.strip(",.") for text in texts for word in text.split()}


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_is_whole_offline_inert_and_fits_the_window(browser, address, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(address)
    folded = page.locator("details + .scroll table").first
    assert not folded.is_visible()
    for summary in page.locator("summary").all():
        summary.click()

    assert (requests, complaints) == ([address], [])
    assert folded.is_visible()
    assert page.locator("h2").all_inner_texts() == page.locator("nav a").all_inner_texts()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("script, b, i, u, img").count() == 0
    text = page.inner_text("body")
    assert all(words in text for words in ["<script>alert(1)</script>", "<b>size</b>", "$y_$", "<u>0"])
    assert any("<script>" in words for words in page.locator("svg text").all_text_contents())
    page.close()


def test_the_first_screen_holds_the_answers_and_the_next_step(page, report):
    questions = page.locator(".answer h3").all_inner_texts()
    assert questions[:2] == ["Are my labels poisoned now?", "How easily could they be?"]
    assert page.locator(".answer pre").bounding_box()["y"] < 750
    assert report.result["date"] in page.inner_text("header")
    assert page.get_by_role("link", name="suspects.csv").get_attribute("href") == "./suspects.csv"


def test_every_figure_in_the_verdict_is_in_a_table_and_every_score_in_a_chart(page):
    verdict = " ".join(page.locator(".answer p").all_inner_texts())
    stated = set(FIGURE.findall(verdict))
    assert len(stated) > 8 and stated <= figures(page, "td")
    # The shares in brackets only restate a count, and the scan's own count is no score.
    measured = set(FIGURE.findall(re.sub(r"\([\d.]+%[^)]*\)|about \d+ labels", "", verdict)))
    assert len(measured) > 5 and measured <= figures(page, "svg text, .bars span, figcaption")


def test_the_judged_budget_shows_one_score_in_the_verdict_the_damage_and_the_defenses(page, report):
    score = f"{report.worst.query('budget == 48')['f1'].item():.3f}"
    damage, defenses = (
        page.locator("section", has=page.locator(f"h2:text-is('{name}')")) for name in ("Damage", "Defenses")
    )
    assert score in page.locator(".answer").nth(1).inner_text()
    assert (
        score in damage.locator("tr.marked").inner_text()
        and score in damage.locator("svg").first.text_content()
    )
    assert score in defenses.locator("tr", has_text="No defense").first.inner_text()


def test_the_dark_theme_reaches_the_charts(page):
    def brightness():
        colours = [
            page.locator(part).first.evaluate(f"part => getComputedStyle(part).{style}")
            for part, style in [("section", "backgroundColor"), ("svg path", "fill"), ("svg text", "fill")]
        ]
        return [sum(map(int, re.findall(r"\d+", colour))) > 400 for colour in colours]

    assert brightness() == [True, True, False]
    page.emulate_media(color_scheme="dark")
    assert brightness() == [False, False, True]


@pytest.mark.skipif(shutil.which("pdftotext") is None, reason="pdftotext is not installed")
def test_the_print_loses_no_column_and_no_folded_table(page):
    printed = subprocess.run(
        ["pdftotext", "-raw", "-", "-"], input=page.pdf(format="A4"), capture_output=True, check=True
    )
    text = "".join(printed.stdout.decode().split())
    rows = page.locator("tbody tr").evaluate_all("rows => rows.map(row => row.textContent)")
    assert len(rows) > 100 and "min_samples_leaf2" in text
    assert [row for row in rows if "".join(row.split()) not in text] == []


@pytest.mark.parametrize("width", [1280, 360])
def test_the_guards_page_leads_with_the_incident_and_shows_the_trend(browser, run_cli, tmp_path, width):
    for table, more in (week(0, 600), ["--start"]), (week(1), []), (with_ring(week(2)), []):
        table = table.drop(columns="truth").replace({"fine": "<script>alert(1)</script>", "new0": "<u>0"})
        table.to_csv("labels.csv", index=False)
        run_cli(
            "guard", "labels.csv", "--label", "y", "--reporter", "account", "--model", "sklearn-tree", *more
        )
    page, requests = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (tmp_path / "timberguard-guard/report.html").as_uri())

    assert requests == [address] and page.locator("script, u").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("h2").all_inner_texts() == ["This batch", "Incidents", "Reporters", "Trend"]
    assert (
        "A new incident" in page.inner_text(".headline")
        and page.locator(".headline").bounding_box()["y"] < 400
    )
    assert all(
        words in page.inner_text(".answer") for words in ["a ring", "Since batch", "<script>", "macro F1"]
    )
    assert "<u>0" in page.inner_text("body") and page.locator("figure svg").count() == 3
    assert page.get_by_role("link", name="review.csv").get_attribute("href") == "./review.csv"
    page.close()
