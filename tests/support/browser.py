"""Opens a report in the system's Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.engines import MissingEngine


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        raise MissingEngine("install the chromium package")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def opened(browser, path, width=1280, height=800):
    """The page. It must log nothing, open no dialog, and ask for nothing but itself."""
    events = []
    with browser.new_page(viewport={"width": width, "height": height}) as page:
        page.on("request", lambda request: events.append(request.url))
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(str(event)))
        page.goto(path.as_uri(), wait_until="networkidle")
        # On a busy machine, the network can be idle before a long page has been parsed.
        page.wait_for_load_state("load")
        yield page
    assert events == [path.as_uri()]


def cells(page, section, name):
    """The text of the first row that is headed by the name."""
    heading = page.get_by_text(name, exact=True)
    return page.locator(f"{section} tr", has=heading).first.locator("td").all_inner_texts()


def panel(page, section, caption):
    return page.locator(f"section.{section} figure", has_text=caption).first
