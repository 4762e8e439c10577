"""The manual's examples run, its links lead somewhere, and the messages that it quotes exist."""

import ast
import re
import shlex
from pathlib import Path

import pytest

from tracersep.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
}
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# The tutorials' examples need Slicer, so each module's own tests run them.
WITH_EXAMPLES = sorted(name for name, text in PAGES.items() if EXAMPLE.search(text) and "tutorial" not in name)


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in EXAMPLE.findall(PAGES[page]):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            command, *arguments = shlex.split(line)
            assert (command, main(arguments)) == ("tracersep", 0), line


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    broken = []
    for name, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
            target = (ROOT / name).parent / file if file else ROOT / name
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((name, file, anchor))
    assert not broken


def test_troubleshooting_quotes_real_messages():
    nodes = (node for file in ROOT.glob("tracersep/**/*.py") for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    strings = "\n".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    quoted = re.findall(r'^### "(.*)"', PAGES["docs/troubleshooting.md"], re.MULTILINE)
    assert quoted
    assert [message for message in quoted if message not in strings] == []
