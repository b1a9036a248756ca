#!/usr/bin/env python3
"""Writes the C file that holds the text of each topic and profile: embed.py OUTPUT FILE..."""

import sys
from pathlib import Path


def main(output: Path, topics: list[Path]) -> None:
    declarations, topic_rows, profile_rows = [], [], []
    for path in topics:
        name, text = path.stem, path.read_bytes()
        characters = ",".join(map(str, text))
        declarations.append(f"static const char {name}_text[] = {{{characters},0}};")
        helpers = "NULL"
        if any((path.parent / folder / f"{name}.c").exists() for folder in (".", "../passes")):
            helpers = f"{name}_helpers"
            declarations.append(f"extern const Helper {helpers}[];")
        rows = profile_rows if path.parent.name == "profiles" else topic_rows
        rows.append(f'{{"{name}", {{"{path.name}", {{{name}_text, {len(text)}}}}}, {helpers}}},')
    include = '#include "optimizer/rules/topics.h"'
    lines = [include, *declarations, "const Topic builtin_topics[] = {", *topic_rows, "{0}};"]
    lines += ["const Topic shipped_profiles[] = {", *profile_rows, "{0}};\n"]
    output.write_text("\n".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
