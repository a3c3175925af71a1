import pytest
from support.reports import CHROMIUM, chromium

from seatrial.report.html import render_html


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    pytest.importorskip("playwright")
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """Opens a run's report, or a file. The test fails if the page reports an error or asks for anything."""
    page, complaints = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))

    def open_page(run=None, path=tmp_path / "report.html"):
        if run:
            path.write_text(render_html(run), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not complaints
