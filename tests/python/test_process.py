"""The package among threads, signals and forks. Each test has an interpreter of its own."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import EXAMPLE


def run(folder, program):
    header = f"import os, sys, regraft\nexample = {str(EXAMPLE)!r}\n"
    command = [sys.executable, "-c", header + program]
    return subprocess.run(
        command, cwd=folder, check=True, stdout=subprocess.PIPE, timeout=120
    ).stdout


def test_path_to_path_imports_nothing_heavy(tmp_path):
    program = """
regraft.optimize(example, "out.onnx")
print({"numpy", "onnx", "onnxruntime", "google.protobuf"} & sys.modules.keys())
"""
    assert run(tmp_path, program) == b"set()\n"


def test_another_thread_runs_during_a_call_and_can_interrupt_it(tmp_path):
    program = """
import signal, threading, traceback
signal.signal(signal.SIGINT, signal.default_int_handler)
endless = regraft.Rules("rule endless: Relu(x) => Relu(Sin(x));")
threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    regraft.optimize(example, "out.onnx", rules=endless, max_rewrites=10**12)
except KeyboardInterrupt:
    print("interrupted", os.listdir())
"""
    assert run(tmp_path, program) == b"interrupted []\n"


def test_a_forked_child_can_use_threads(tmp_path):
    program = """
regraft.optimize(example, "parent.onnx", threads=3, region_size=1)
if os.fork() == 0:
    regraft.optimize(example, "child.onnx", threads=3, region_size=1)
    os._exit(0)
print(os.wait()[1], regraft.equal("parent.onnx", "child.onnx"))
"""
    assert run(tmp_path, program) == b"0 True\n"


def test_numbers_do_not_follow_the_locale(tmp_path):
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "comma"]
    if not shutil.which("localedef") or subprocess.run(command, check=False).returncode != 0:
        pytest.skip("needs the sources of the locales")
    text = "g (float[1] x) => (float[1] y) <float[1] w = {1.25}> { y = Add(x, w) }"
    (tmp_path / "in.onnxtxt").write_text(f'<ir_version: 10, opset_import: ["" : 18]> {text}')
    program = """if True:
        import locale, regraft
        locale.setlocale(locale.LC_ALL, "comma")
        rules = regraft.Rules("rule half once: Add(x, w) => Mul(root, 0.5);")
        regraft.optimize("in.onnxtxt", "out.onnxtxt", rules=rules, no_builtin=True)
        assert locale.str(1.5) == "1,5"
    """
    environment = {**os.environ, "LOCPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
    written = (tmp_path / "out.onnxtxt").read_text()
    assert "{1.25}" in written
    assert "{0.5}" in written
