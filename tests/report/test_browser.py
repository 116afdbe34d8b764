"""The report in a real browser, from a local file."""

import base64
import shutil

import pytest

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture(scope="module")
def address(report, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    report.save(folder)
    return (folder / "report.html").as_uri()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_is_whole_offline_inert_and_fits_the_window(browser, address, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(address)
    page.locator("summary").first.click()

    assert (requests, complaints) == ([address], [])
    assert page.locator("h2").all_inner_texts() == page.locator("nav a").all_inner_texts()
    assert page.locator("h2").first.inner_text() == "Verdict" and page.locator("h2").count() == 7
    assert page.locator(".bad").first.bounding_box()["y"] < 400
    assert page.locator("details table").first.is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4

    assert page.locator("script, b, i").count() == 0
    assert all(
        text in page.inner_text("body") for text in ["<script>alert(1)</script>", "<b>size</b>", "$y_$"]
    )
    assert b"&lt;script&gt;" in base64.b64decode(
        page.locator("img").last.get_attribute("src").partition(",")[2]
    )
