import os
from contextlib import ExitStack

import pytest
from support.proxy import Proxy

from benchmarks.browser import chromium, firefox, open_page


@pytest.fixture(scope="module")
def browser():
    with firefox(path) if (path := os.environ.get("FIREFOX")) else chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a page as a new visitor. An error in its scripts fails the test."""
    errors = []

    def opened(url, **options):
        page = pages.enter_context(open_page(browser, url, **options))
        page.on("pageerror", lambda error: errors.append(error))
        page.set_default_timeout(60_000)
        return page

    with ExitStack() as pages:
        yield opened
    assert not errors


@pytest.fixture
def page(visit, server):
    return visit(server.url)


@pytest.fixture
def proxy(server):
    with Proxy(server.page.server_port) as proxy:
        yield proxy
