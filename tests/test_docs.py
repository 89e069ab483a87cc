"""The docs and the help agree with the program. Their Python examples run as doctests."""

import re
import shlex

import pytest

from benchmarks.processes import ROOT
from gpusbm.cli import main
from gpusbm.cli.commands import COMMANDS
from gpusbm.cli.models import MODEL_FLAGS
from gpusbm.cli.program import EXAMPLES, build_parser
from gpusbm.parameters import model_from
from gpusbm.studies.sites import sites_of

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXTS = [EXAMPLES, *(each.EXAMPLES for each in COMMANDS.values())]
TEXTS += [page.read_text("utf-8") for page in PAGES]
SHOWN = re.findall(r"^(?:\$ |  )?gpusbm (\w+(?: --.*)?)$", "\n".join(TEXTS), re.MULTILINE)


@pytest.mark.parametrize("command", sorted({each for each in SHOWN if "--help" not in each}))
def test_a_command_that_is_shown_parses_and_states_a_model(command):
    args = build_parser().parse_args(shlex.split(command, comments=True))
    if command.startswith("sweep"):
        skipped = []
        assert sites_of(None, {name: getattr(args, name) for name in MODEL_FLAGS}, skipped)
        assert skipped == []
    elif re.search("--(n|sizes) ", command) and "--rate" not in command:
        assert model_from(args).k >= 2


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_in_the_reference(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    reference = (ROOT / "docs" / "commands.md").read_text("utf-8")
    assert f"## {command}\n" in reference
    assert flags <= set(re.findall(r"--[a-z-]+", reference))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
