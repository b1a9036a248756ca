"""What all commands share: help, mistakes, terminals, signals and write errors."""

import functools
import os
import pty
import re
import shlex
import signal
import subprocess

import onnx
import pytest

from harness import REGRAFT, ROOT, parse, regraft


def commands():
    listing = regraft("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def test_every_command_has_help_with_examples_that_use_real_options():
    assert {"optimize", "convert", "equal", "hash", "batch", "info", "print"} <= set(commands())
    for command in commands():
        text = regraft(command, "--help").stdout
        assert text == regraft("help", command).stdout
        options, examples = text.split("Examples:")
        assert "regraft " in examples
        assert set(re.findall(r" (--[a-z-]+)", examples)) <= set(re.findall("--[a-z-]+", options))


def test_the_manual_names_every_option():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for command in commands():
        for option in re.findall(r"^  (--[a-z-]+)", regraft(command, "--help").stdout, re.M):
            assert option in manual, f"{command} {option}"


def test_version():
    assert re.fullmatch(r"regraft \d+\.\d+\.\d+\n", regraft("--version").stdout)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Usage: regraft"),
        ("optimise a.onnx b.onnx", "did you mean 'optimize'?"),
        ("frobnicate", "unknown command 'frobnicate'"),
        ("--threads 2 info a.onnx", "'info' must come before"),
        ("optimize a.onnx", "too few arguments"),
        ("optimize a.onnx b.onnx c.onnx", "unexpected argument 'c.onnx'"),
        ("convert a.onnx b.onnx c.onnx", "unexpected argument 'c.onnx'"),
        ("a.onnx b.onnx --thraeds 2", "did you mean '--threads'?"),
        ("a.onnx b.onnx -x", "unknown option '-x'"),
        ("a.onnx b.onnx --threads", "--threads needs a value"),
        ("a.onnx b.onnx --exact=yes", "--exact takes no value"),
        ("a.onnx b.onnx --threads 0", "not '0'"),
        ("a.onnx b.onnx --threads -2", "not '-2'"),
        ("a.onnx b.onnx --region-size 5x", "not '5x'"),
        ("a.onnx b.onnx --max-growth lots", "not 'lots'"),
        ("a.onnx b.onnx --external-data --no-external-data", "contradict"),
        ("a.onnx b.onnx --inspect", "--inspect is not supported"),
        ("a.onnx b.onnx --skip-optimizations eliminate_deadend", "eliminate_deadend"),
        ("a.onnx b.onnx --report a.onnx", "would replace a.onnx"),
        ("a.onnx b.onnx --report absent/r.json", "cannot write the report"),
        ("a.onnx b.onnx", "a.onnx"),
        ("batch a.onnx", "needs --out"),
    ],
)
def test_a_mistake_is_named_on_stderr(tmp_path, line, message):
    done = regraft(*shlex.split(line), status=2, cwd=tmp_path)
    assert message in done.stderr
    assert done.stdout == ""
    assert list(tmp_path.iterdir()) == []


def test_a_path_cannot_drive_the_terminal(tmp_path):
    done = regraft("info", os.fsdecode(b"\x1b[2J\xff.onnx"), status=2, cwd=tmp_path)
    assert r"\x1b[2J\xff.onnx" in done.stderr


@pytest.mark.parametrize("command", ["info", "print", "hash"])
def test_a_full_stdout_is_an_error(small, command):
    with open("/dev/full", "w") as full:
        done = subprocess.run([REGRAFT, command, small], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr.count(b"cannot write") == 1


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(small, no_color, coloured):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([REGRAFT, small, small], stdout=theirs, env=environment, check=True)
    os.close(theirs)
    assert (b"\x1b[" in os.read(ours, 4096)) == coloured
    os.close(ours)


def test_long_work_shows_its_progress_on_a_terminal(small):
    rules = small.with_name("endless.rules")
    rules.write_text("rule endless: Relu(x) => Relu(Sin(x));")
    ours, theirs = pty.openpty()
    command = [REGRAFT, small, small, "--rules", rules, "--max-rewrites", str(10**12)]
    with subprocess.Popen(command, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(theirs)
        drawn = os.read(ours, 4096)
        process.terminate()
    os.close(ours)
    assert re.match(rb"\r[a-z]+( +\[[# ]+\] +\d+%|\.\.\.)", drawn)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_and_leaves_nothing(tmp_path, number):
    chain = "".join(f"v{at + 1} = Transpose<perm = [0]>(v{at})\n" for at in range(20000))
    onnx.save(parse(f"g (float[2] v0) => (float[2] v20000) {{ {chain} }}"), tmp_path / "in.onnx")
    command = [REGRAFT, "in.onnx", "out.onnx", "--trace"]
    heed = functools.partial(signal.signal, number, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=heed
    ) as process:
        process.stderr.readline()  # the rest of the trace overfills the pipe, so the command waits
        process.send_signal(number)
        assert b"cancelled" in process.stderr.read()
    assert process.returncode == -number
    assert os.listdir(tmp_path) == ["in.onnx"]


def test_hash_goes_on_after_a_bad_file(small):
    packed = small.with_suffix(".msgpack")
    regraft("convert", small, packed)
    done = regraft("hash", small, "absent.onnx", packed, status=2)
    digest = done.stdout.split()[0]
    assert done.stdout == f"{digest}  {small}\n{digest}  {packed}\n"
    assert "absent.onnx" in done.stderr


def test_equal_answers_with_its_status(small):
    other = small.with_name("other.onnx")
    regraft(small, other)
    assert regraft("equal", small, small).stdout == "equal\n"
    assert "features" in regraft("equal", small, other, status=1).stdout


def test_print_gives_text_that_onnx_reads(small):
    assert parse(regraft("print", small).stdout).graph.node == onnx.load(small).graph.node
