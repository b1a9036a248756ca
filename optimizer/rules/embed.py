#!/usr/bin/env python3
"""Writes the C file that holds the text of each topic and profile: embed.py OUTPUT FILE..."""

import sys
from pathlib import Path

HERE = Path(__file__).parent
HELPER_FOLDERS = (".", "../passes")


def main(output: Path, topics: list[Path]) -> None:
    declarations = []
    topic_rows: list[str] = []
    profile_rows: list[str] = []
    seen: set[str] = set()
    for path in topics:
        name, text = path.stem, path.read_bytes()
        characters = ",".join(map(str, text))
        array = f"{path.parent.name}_{name}_text"
        declarations.append(f"static const char {array}[] = {{{characters},0}};")
        # A topic of several files is a folder, and the first of them brings the helpers.
        topic = name if path.parent.name in ("rules", "profiles") else path.parent.name
        helpers = "NULL"
        if topic not in seen and any((HERE / at / f"{topic}.c").exists() for at in HELPER_FOLDERS):
            helpers = f"{topic}_helpers"
            declarations.append(f"extern const Helper {helpers}[];")
        seen.add(topic)
        rows = profile_rows if path.parent.name == "profiles" else topic_rows
        rows.append(f'{{"{topic}", {{"{path.name}", {{{array}, {len(text)}}}}}, {helpers}}},')
    include = '#include "optimizer/rules/topics.h"'
    lines = [include, *declarations, "const Topic builtin_topics[] = {", *topic_rows, "{0}};"]
    lines += ["const Topic shipped_profiles[] = {", *profile_rows, "{0}};\n"]
    output.write_text("\n".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
