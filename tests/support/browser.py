from contextlib import contextmanager

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium(binary):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=binary, args=QUIET)
