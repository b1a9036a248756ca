#!/usr/bin/env python3
"""Writes the C file that holds the check as a Python zip application: embed.py OUTPUT FILE..."""

import io
import sys
import zipfile
from pathlib import Path

# Any Python can parse this. The statuses are those that python.c knows.
MAIN = """import sys
if sys.version_info < (3, 11):
    sys.exit(4)
from regraft._checking.command import main
sys.exit(main())
"""


def main(output: Path, sources: list[Path]) -> None:
    members = {"__main__.py": MAIN, "regraft/__init__.py": ""}
    for path in sources:
        folder = "regraft/_checking" if path.parent.name == "_checking" else "regraft"
        members[f"{folder}/{path.name}"] = path.read_text()
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    output.write_text(
        '#include "cli/python.h"\n'
        f"const unsigned char python_program[] = {{{','.join(map(str, data.getvalue()))}}};\n"
        "const size_t python_program_size = sizeof python_program;\n"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
