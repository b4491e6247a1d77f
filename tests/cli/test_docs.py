"""The commands that the docs and the examples show exist, with those flags."""

import functools
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*.yaml"))]


@pytest.fixture(scope="module")
def mistakes_in(ablate):
    @functools.cache
    def help_of(*command):
        return ablate(*command, "--help").stdout

    def check(text):
        for line in re.findall(r"(?:^#? *|`|&& |bin/)ablate ([a-z][^`\n#&]*)", text.replace("\\\n", ""), re.MULTILINE):
            command = []
            for word in line.split():
                if "SUBCOMMANDS" not in help_of(*command) or not re.fullmatch("[a-z-]+", word) or word[0] == "-":
                    break
                if not re.search(rf"^  {word}\b", help_of(*command).partition("SUBCOMMANDS")[2], re.MULTILINE):
                    yield word
                    break
                command.append(word)
            # What follows a job's script is the script's own.
            flags = re.findall(r"(?<![\w-])--[a-z][a-z-]*", line.partition(".py ")[0])
            yield from (flag for flag in flags if not re.search(rf"{flag}(?![\w-])", help_of(*command)))

    return lambda text: list(check(text))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_commands_exist(mistakes_in, page):
    assert mistakes_in(page.read_text()) == []


def test_a_wrong_command_would_be_found(mistakes_in):
    assert mistakes_in("ablate tpu make\nOr `ablate run study.yaml --out here --fast`.") == ["make", "--fast"]
