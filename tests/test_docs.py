"""The docs' examples run as they are written."""

import re
import shlex
from pathlib import Path

import pytest

import tare

ROOT = Path(__file__).parents[1]


def blocks(language, *pages):
    return [
        block
        for page in pages
        for block in re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    ]


PAGES = [file.relative_to(ROOT) for file in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))]


@pytest.mark.parametrize("code", blocks("python", *PAGES), ids=lambda code: code.splitlines()[-1][:30])
def test_python_examples(code):
    exec(code, {})


@pytest.mark.slow
def test_commands_and_job_files(command, capsys):
    from tare.cli.main import tare as cli

    command("init")
    for block in blocks(
        "sh", *(f"docs/{page}.md" for page in ("scoring", "calibration", "evaluation", "probing", "training", "guise"))
    ):
        for line in block.splitlines():
            assert cli(shlex.split(line)[1:], standalone_mode=False) == 0
            assert "report.html" in capsys.readouterr().out
    for number, job in enumerate(blocks("yaml", *PAGES)):
        Path(f"job{number}.yaml").write_text(job)
        assert tare.run(f"job{number}.yaml").summary["failed"] == 0


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", (ROOT / page).read_text())
    assert [target for target in targets if not (ROOT / page.parent / target).exists()] == []
