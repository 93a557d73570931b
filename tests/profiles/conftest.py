import shlex

import pytest

from tests.support.runtimes import installed
from tests.support.workloads import OFFLINE


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    from playwright.sync_api import sync_playwright

    launcher = tmp_path_factory.mktemp("browser") / "chromium"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*OFFLINE, installed("chromium")])} "$@"\n')
    launcher.chmod(0o755)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=launcher) as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    """A tab. A script error, a refused resource or a request to any host fails the test."""
    faults = []
    with browser.new_page(viewport={"width": 1040, "height": 600}) as tab:
        tab.set_default_timeout(60_000)
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        tab.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
        yield tab
    assert faults == []
