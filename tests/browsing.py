"""What the tests of pages share."""

MARKUP = [
    "</script><script>window.ran=1</script>",
    "<!--<script>",
    "<img src=x onerror='window.ran=1'>",
    "{{ 7*7 }} &lt;",
]


def names(page):
    return page.locator(".opener").all_text_contents()


def assert_no_gaps(page):
    text = page.inner_html("main")
    assert not any(word in text for word in ("NaN", "undefined", "Infinity", ">null<"))


def open_all(page):
    page.evaluate("document.querySelectorAll('.opener').forEach((each) => each.click())")
    assert page.locator(".detail").count() == len(names(page))
    assert_no_gaps(page)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
