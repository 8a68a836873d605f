"""Headless Chromium, and what the tests of the generated pages share."""

import os
import shutil
from contextlib import contextmanager

import pytest
from support import read_lines, rkre, write_lines

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1280,900",
]


@contextmanager
def chromium(profile):
    """A WebDriver. Skips the test where Chromium is not installed."""
    webdriver = pytest.importorskip("selenium.webdriver")
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    driver = shutil.which("chromedriver")
    if not browser or not driver:
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    # Chromium refuses to start as root with its sandbox.
    for flag in [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    session = webdriver.Chrome(service=webdriver.chrome.service.Service(driver), options=options)
    try:
        yield session
    finally:
        session.quit()


BROKEN_LINKS = """
return [...document.links].map((link) => link.getAttribute("href"))
    .filter((href) => !/^#.*=/.test(href))
    .filter((href) => !href.startsWith("#") || !document.getElementById(href.slice(1)))
"""
NEXT_FRAME = "requestAnimationFrame(() => setTimeout(arguments[0]))"


class Page:
    """A page in the browser, by CSS selectors."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, path, anchor=""):
        self.driver.get("about:blank")
        self.driver.get(path.as_uri() + anchor)
        self.settle()

    def settle(self):
        self.driver.execute_async_script(NEXT_FRAME)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        """Of the elements that are displayed, in the order in which they appear."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((e) => e.checkVisibility())
            .sort((a, b) => a.getBoundingClientRect().top - b.getBoundingClientRect().top)
            .map((e) => e.innerText.replace(/\\s+/g, " ").trim())"""
        return self.driver.execute_script(script, selector)

    def click(self, selector, text=""):
        next(e for e in self.all(selector) if e.is_displayed() and text in e.text).click()
        self.settle()

    def type(self, selector, text):
        box = self.all(selector)[0]
        self.driver.execute_script("arguments[0].value = arguments[1]", box, text[:-1])
        box.send_keys(text[-1])
        self.settle()

    def is_in_view(self, selector):
        script = """const box = document.querySelector(arguments[0]).getBoundingClientRect();
            return box.height > 0 && box.top > -2 && box.top < innerHeight"""
        return self.driver.execute_script(script, selector)


def synth(path, m, k, n, *options):
    rkre("synth", "--dtype", "fp16", "-m", m, "-k", k, "-n", n, *options, "-o", path)
    return path


def report(tmp_path, *operands):
    rkre("report", *operands, "-o", tmp_path / "report.html")
    return tmp_path / "report.html"


def change_word(path, offset, change):
    """Rewrites that register in the capture's last task."""
    lines = read_lines(path)
    task = [line for line in lines if line.get("event") == "task"][-1]
    words = [int(word, 16) for word in task["words"].split()]
    for i, word in enumerate(words):
        if word & 0xFFFF == offset:
            words[i] = word & ~(0xFFFFFFFF << 16) | change(word >> 16 & 0xFFFFFFFF) << 16
    task["words"] = " ".join(f"{word:016x}" for word in words)
    return write_lines(path, lines)
