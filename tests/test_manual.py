"""Runs the commands that the manual shows, and follows its links."""

import os
import re
import subprocess
import sys

import pytest
from support import BUILD, ROOT, RUNTIME, SHARED

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """Blocks marked `sh` or `python` run here. Those marked `console` need more, or are output."""
    found = re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [
        text if kind == "sh" else f"{sys.executable} <<'END'\n{text}END\n" for kind, text in found
    ]


# `bash -e` lets a command fail unnoticed after `!`, before `&&` and inside a pipe.
PRELUDE = """
set -o pipefail
head() { command head "$@" && cat > /dev/null; }
finds() { local status=0; "$@" || status=$?; [ $status = 1 ]; }
"""


def script(lines):
    """In which `! COMMAND` must exit with 1, for findings, and every other command with 0."""
    assert "|| true" not in lines, "write `! COMMAND`, which is checked"
    lines = re.sub(r"^! ", "finds ", lines, flags=re.M)
    return PRELUDE + re.sub(r"^((?:rkre|mkdir|cd|cp) .*) && ", r"\1 || exit; ", lines, flags=re.M)


@pytest.mark.parametrize(
    "line", ["! true", "! sh -c 'kill -SEGV $$'", "! rkre lint absent", "false | cat", "cd no && :"]
)
def test_a_wrong_command_fails_its_page(line):
    assert subprocess.run(["bash", "-ec", script(line + "\ntrue")], capture_output=True).returncode


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda page: page.name)
def test_the_commands_of_a_page_succeed(page, tmp_path):
    runnable = [block for block in blocks(page) if RUNTIME or "RKNN_RUNTIME" not in block]
    if not runnable:
        pytest.skip("RKNN_RUNTIME is not set")
    for name in set(re.findall(r"[\w-]+\.rknn", "".join(runnable))):
        models = list(SHARED.glob(f"networks/*/{name}"))
        if not models:
            pytest.skip(f"{name} is not in ../shared/data")
        (tmp_path / name).symlink_to(models[0])
    # As in a checkout, for pages that name our own captures.
    (tmp_path / "captures").symlink_to(ROOT / "captures")
    environment = {
        "PATH": f"{BUILD}:{os.environ['PATH']}",
        "RKRE_SOURCE": str(ROOT),
        "PYTHONPATH": str(BUILD / "python"),
    }
    done = subprocess.run(
        ["bash", "-exc", script("".join(runnable))],
        cwd=tmp_path,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(name, anchor):
        target = page.parent / (name or page.name)
        if not anchor or not target.exists():
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
        return anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]

    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(*link)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
