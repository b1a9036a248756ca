"""`meson install`, and a C program built against what it installs."""

import json
import os
import re
import shlex
import subprocess

import pytest

from harness import BUILD, EXAMPLE, ROOT


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The root under which the build is installed."""
    options = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    if any(each["name"] == "b_sanitize" and "address" in each["value"] for each in options):
        pytest.skip("a plain program cannot link a sanitized library")
    root = tmp_path_factory.mktemp("installed")
    output("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    return root


@pytest.mark.parametrize(("name", "table"), [("libregraft.so", "-D"), ("libregraft.a", "-g")])
def test_the_library_exports_what_the_headers_declare_and_no_more(installed, name, table):
    headers = "".join(path.read_text() for path in installed.rglob("*.h"))
    declared = set(re.findall(r"^REGRAFT_API [^(]*?(\w+)\(", headers, re.M))
    listing = output("nm", table, "--defined-only", next(installed.rglob(name)))
    assert set(re.findall(r"^\w+ \w (\S+)$", listing, re.M)) == declared


@pytest.mark.parametrize("static", [False, True])
def test_the_example_builds_with_pkg_config(installed, tmp_path, static):
    libraries = next(installed.rglob("libregraft.so")).parent
    environment = {
        **os.environ,
        "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
        "PKG_CONFIG_SYSROOT_DIR": str(installed),
        "LD_LIBRARY_PATH": "" if static else str(libraries),
    }
    query = ["pkg-config", "--cflags", "--libs", "regraft"] + ["--static"] * static
    flags = output(*query, env=environment)
    flags = flags.replace("-lregraft", "-l:libregraft.a") if static else flags
    program = tmp_path / "optimize"
    output("cc", "-Wall", ROOT / "examples" / "optimize.c", *shlex.split(flags), "-o", program)
    assert output(program, EXAMPLE, tmp_path / "out.onnx", env=environment) == "11 nodes became 3\n"


def test_the_header_is_also_cpp(installed):
    output("c++", "-fsyntax-only", "-xc++", next(installed.rglob("regraft.h")))


def test_the_command_is_installed(installed):
    assert output(next(installed.rglob("bin/regraft")), "--version").startswith("regraft ")
