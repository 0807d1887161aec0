"""The site, in a real browser."""

import functools
import http.server
import os
import shutil
import threading
from urllib.parse import unquote, urldefrag

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from tools import site

BROWSER, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
needs_browser = pytest.mark.skipif(
    not (BROWSER and DRIVER) and not os.environ.get("CI"), reason="needs chromium and chromedriver"
)
INSPECT = r"""
const prose = document.querySelector("article").cloneNode(true);
prose.querySelectorAll("pre, code, mjx-container").forEach(node => node.remove());
const all = selector => [...document.querySelectorAll(selector)];
return {
  tex: prose.textContent.match(/\\[a-z(\[]+|\$/g) || all("[data-mjx-error]").map(x => "error"),
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  images: all("article img").filter(x => !x.naturalWidth || !x.alt.includes(" ")).map(x => x.src),
  requests: performance.getEntriesByType("resource").map(x => [x.name, x.responseStatus]),
  links: all("a[href]").map(x => x.href),
  ids: all("[id]").map(x => x.id),
};
"""


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    built = tmp_path_factory.mktemp("built") / "site"
    site.build(built)
    return built


@pytest.fixture(scope="module")
def address(folder):
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


def test_lessons_fold_solutions_and_highlight_stan(folder):
    page = (folder / "notebooks/01_adstock.html").read_text("utf-8")
    assert (
        page.count("Show the solution") == 3 and "highlight-stan" in page and "_downloads/" in page
    )


@needs_browser
@pytest.mark.parametrize("width", [1280, 375])
def test_every_page_is_whole(folder, address, browser, width):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    pages = {}
    for path in [folder / "index.html", *folder.glob("[CN]*.html"), *folder.glob("[dn]*/*.html")]:
        name = path.relative_to(folder).as_posix()
        browser.get(address + name)
        browser.execute_async_script(
            "Promise.resolve(window.MathJax?.startup?.promise).then(() => arguments[0]())"
        )
        found = pages[name] = browser.execute_script(INSPECT)
        assert (name, found["tex"], found["overflow"], found["images"]) == (name, [], 0, [])
        failed = [
            x for x, status in found["requests"] if status >= 400 or not x.startswith(address)
        ]
        assert [x for x in failed if not x.endswith("favicon.ico")] == []
    for link in {
        link for found in pages.values() for link in found["links"] if link.startswith(address)
    }:
        target, anchor = urldefrag(unquote(link.removeprefix(address)))
        assert (folder / target).exists() and (not anchor or anchor in pages[target]["ids"]), link


@needs_browser
def test_search_finds_a_lesson(address, browser):
    browser.get(f"{address}search.html?q=Koyck")
    assert WebDriverWait(browser, 20).until(
        lambda x: x.find_elements("css selector", "ul.search a[href*='02_estimators']")
    )
