"""The examples of the rule tutorial and the reference."""

import re
import shlex
import subprocess

from harness import REGRAFT, ROOT, regraft


def blocks(page):
    """The language, the file name and the text of each fenced block."""
    text = (ROOT / "docs" / page).read_text()
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_each_command_of_the_tutorial_prints_what_it_shows(tmp_path):
    commands = 0
    for language, name, text in blocks("rule-tutorial.md"):
        if language != "console":
            (tmp_path / name).write_text(text)
            continue
        for line, shown in re.findall(r"^\$ regraft (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
            command = [REGRAFT, *shlex.split(line)]
            done = subprocess.run(
                command, cwd=tmp_path, capture_output=True, text=True, check=False
            )
            expected = ".*".join(map(re.escape, shown.split("...")))
            assert re.fullmatch(expected, done.stdout + done.stderr, re.DOTALL), done
            commands += 1
    assert commands == 12


def test_each_rule_of_the_reference_holds(tmp_path):
    rules = "".join(text for language, _, text in blocks("rules.md") if language == "rules")
    (tmp_path / "reference.rules").write_text(rules)
    report = regraft("rules", "check", tmp_path / "reference.rules").stdout
    assert report.count(": holds on ") == len(re.findall(r"^rule ", rules, re.MULTILINE))
