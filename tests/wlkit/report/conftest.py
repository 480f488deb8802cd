import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or pytest.skip("Chromium is not installed")
    )
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )


@pytest.fixture
def open_report(browser, tmp_path):
    """Yield a function that opens a result or its HTML, expecting no error, dialog or request."""
    page, unexpected_events = browser.new_page(viewport={"width": 380, "height": 800}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: unexpected_events.append(message))
    page.on(
        "request",
        lambda request: (
            request.url.endswith("report.html") or unexpected_events.append(request.url)
        ),
    )

    def open_report(result):
        if isinstance(result, str):
            (tmp_path / "report.html").write_text(result, encoding="utf-8")
        else:
            result.save(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert not unexpected_events
