"""Fills the corpora with the models and rules in the tests, examples and docs."""

import ast
import contextlib
import hashlib
import re
import subprocess

import onnx

from harness import BUILD, REGRAFT, ROOT, parse

CORPUS = BUILD / "corpus"
STATEMENT = re.compile(r"^\s*(?:rule|op|composite|target|let|pattern) [^;]*;", re.MULTILINE)


def add(parser, content):
    path = CORPUS / parser / f"{hashlib.sha1(content).hexdigest()}.{parser}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def add_model(model):
    source = add("onnx", model.SerializeToString())
    add("onnxtxt", onnx.printer.to_text(model).encode())
    native = CORPUS / "msgpack" / source.with_suffix(".msgpack").name
    subprocess.run([REGRAFT, "convert", source, native], check=False)


def texts():
    for path in ROOT.glob("tests/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
    for pattern in (
        "examples/*.onnxtxt",
        "examples/*.rules",
        "optimizer/rules/*.rules",
        "docs/*.md",
    ):
        yield from (path.read_text() for path in ROOT.glob(pattern))


def write_dictionaries():
    schemas = onnx.defs.get_all_schemas_with_history()
    words = {word for schema in schemas for word in [schema.name, *schema.attributes]}
    words |= {str(number) for number in (-1, 2**31, 2**62, 2**63 - 1, -(2**63))}
    for parser in ("onnx", "onnxtxt", "msgpack", "rules"):
        (CORPUS / f"{parser}.dict").write_text("".join(f'"{word}"\n' for word in sorted(words)))


def main():
    for path in [*ROOT.glob("tests/io/data/*"), *ROOT.glob("tests/fuzz/findings/*")]:
        add(path.suffix[1:], path.read_bytes())
    for text in set(texts()):
        for statement in STATEMENT.findall(text):
            add("rules", statement.encode(errors="replace"))
        if "=>" in text:
            with contextlib.suppress(onnx.parser.ParseError, ValueError, TypeError):
                add_model(parse(text))
    write_dictionaries()


if __name__ == "__main__":
    main()
