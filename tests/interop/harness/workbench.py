"""The Workbench in a real browser."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from playwright.sync_api import Browser, Locator, Page, Route, expect, sync_playwright

from harness.server import Server

expect.set_options(timeout=60_000)


@contextmanager
def start_browser() -> Iterator[Browser]:
    program = shutil.which(os.environ.get("ROWMARK_BROWSER", "chromium"))
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@dataclass(frozen=True)
class Workbench:
    page: Page

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def paste(self, sql: str) -> None:
        self.go("SQL")
        self.page.get_by_role("textbox", name="SQL").click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(sql)

    def run(self, sql: str) -> None:
        self.paste(sql)
        with self.page.expect_response(lambda response: "/jobs" in response.url):
            self.page.keyboard.press("ControlOrMeta+Enter")
        expect(self.page.locator(".results")).to_be_visible()

    def go(self, *links: str) -> None:
        for name in links:
            self.page.get_by_role("link", name=name, exact=True).click()

    def rows(self, table: str) -> Locator:
        return self.page.get_by_role("table", name=table).locator("tbody > tr")

    def cells(self, table: str) -> Locator:
        return self.rows(table).locator("td")


@contextmanager
def open_workbench(browser: Browser, server: Server) -> Iterator[Workbench]:
    """Fails if the page has an error, or asks any other server for anything."""
    origin = f"http://{server.address}/"
    faults: list[object] = []

    def refuse(route: Route) -> None:
        faults.append(route.request.url)
        route.abort()

    with browser.new_context(viewport={"width": 1360, "height": 860}) as context:
        context.route(lambda url: not url.startswith(origin), refuse)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"{origin}#token={server.token}")
        yield Workbench(page)
    assert not faults
