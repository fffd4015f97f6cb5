import pytest


@pytest.fixture(scope="module")
def _tab(browser):
    """One page for all tests of a module, and what it has logged, raised or asked for."""
    page, events = browser.new_page(), []
    page.on("pageerror", events.append)
    page.on("console", lambda message: events.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or events.append(request.url))
    return page, events


@pytest.fixture
def visit(_tab, tmp_path):
    """Opens a page, and afterwards checks that it raised no error and asked for nothing."""
    page, events = _tab
    events.clear()

    def visit(text, width=1400, height=900):
        path = tmp_path / f"page{len(list(tmp_path.glob('page*.html')))}.html"
        path.write_text(text, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": height})
        page.goto(path.as_uri())
        return page

    yield visit
    page.emulate_media(color_scheme="light")
    assert events == []
