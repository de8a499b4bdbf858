"""The Chromium on PATH, headless and kept from calling home."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@contextmanager
def chromium():
    path = shutil.which("chromium")
    assert path, "run tests/integration/install.sh first"
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=_FLAGS) as browser,
    ):
        yield browser
