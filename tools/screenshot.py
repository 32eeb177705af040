"""Takes the README's picture again: `python -m tools.screenshot`."""

import tempfile
from pathlib import Path

from tests.support import LENDING, ROOT, command
from tests.support.browser import chromium, opened

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        command("report", LENDING, "-o", report := Path(folder) / "report.html")
        with opened(browser, report, 1180, 796) as page:
            page.screenshot(path=ROOT / "docs" / "report.png")
