"""Opens the report in frames of a desktop's and a phone's width, in headless Chromium."""

import json
import os
import re
import shutil
import subprocess
from html import escape, unescape

import pytest

from dal.report import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
MEASURE = """
onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    const drawn = query => all(query).filter(e => e.getBoundingClientRect().width > 2).length;
    const selected = drawn(".selected use");
    page.getElementById("show-selected").click();
    return {
      title: page.title,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      foreign: all("script, img").length,
      fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
      sections: drawn("section"),
      charts: drawn(".chart"),
      selected: [selected, drawn(".selected use")],
    };
  });
  document.body.textContent = JSON.stringify(found);
};
"""


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
@pytest.mark.parametrize("name", ["grown", "measured"])
def test_the_page_in_a_browser(name, request, tmp_path):
    study = request.getfixturevalue(name)
    write_report(study, tmp_path / "report.html")
    page = escape((tmp_path / "report.html").read_text(encoding="utf-8"))
    frames = "".join(f'<iframe width={width} srcdoc="{page}"></iframe>' for width in (1280, 360))
    harness = tmp_path / "frames.html"
    harness.write_text(f"<meta charset=utf-8><script>{MEASURE}</script>{frames}", encoding="utf-8")
    # Chromium does not start as root with its sandbox.
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, "--headless", *OFFLINE, *as_root, f"--user-data-dir={tmp_path / 'user'}"]
    shown = subprocess.run(
        [*command, "--dump-dom", harness.as_uri()], capture_output=True, check=True, timeout=120
    )
    found = json.loads(unescape(re.search("<body>(.*)</body>", shown.stdout.decode(), re.S)[1]))
    expected = {
        "title": "<b>study · dal report",
        "overflow": 0,
        "foreign": 0,
        "fetched": 0,
        "sections": 5,
        "charts": 2,
        "selected": [study.status()["pending"], 0],
    }
    assert found == [expected, expected]
