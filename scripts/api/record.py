"""Writes the public API to api/, an item a line, or checks that api/ has it.

Either way, it fails if the code lacks an item of the release that api/released/ records.
"""

import argparse
import difflib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import c_api
import python_api
import released
import rust_api

ROOT = Path(__file__).resolve().parents[2]
HEADING = "# Made by `make api`. After a release, a line that goes or changes is a break."


def usage(program: Path, *words: str) -> Iterator[str]:
    """A command's arguments and flags, and those of the commands under it."""
    text = subprocess.run([program, *words, "-h"], check=True, capture_output=True, text=True).stdout
    section = ""
    for line in text.splitlines():
        if line.startswith("Usage: "):
            yield line.removeprefix("Usage: ")
        elif not line.startswith(" "):
            section = line
        elif section == "Options:" and (flag := re.match(r" {2,6}(-\S+(?: \S+)*)", line)):
            yield " ".join(["glshare", *words, flag[1]])
        elif section == "Commands:" and (command := re.match(r"  (?!help )(\S+)", line)):
            yield from usage(program, *words, command[1])


def variables() -> Iterator[str]:
    for folder in ("src", "bindings/shim/src", "bindings/python/src"):
        for file in (ROOT / folder).rglob("*.rs"):
            yield from re.findall(r'\b(?:var|var_os|variable)\("(GLSHARE_\w+)"', file.read_text())


def differs(file: Path, lines: list[str]) -> bool:
    """Prints the difference, if there is one."""
    recorded = file.read_text().splitlines() if file.exists() else []
    diff = difflib.unified_diff(recorded, lines, f"api/{file.name}", "the code", n=0, lineterm="")
    for line in diff:
        if not line.startswith("@@"):
            print(line)
    return recorded != lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if api/ differs")
    parser.add_argument("rustdoc_json", type=Path)
    parser.add_argument("program", type=Path, help="a built glshare")
    arguments = parser.parse_args()
    records = {
        "rust.txt": rust_api.items(arguments.rustdoc_json),
        "c.txt": c_api.c_items(ROOT / "bindings/c/include/glshare.h"),
        "cpp.txt": c_api.cpp_items(ROOT / "bindings/c/include/glshare.hpp"),
        "python.txt": python_api.items(ROOT / "bindings/python/glshare"),
        "program.txt": iter([*usage(arguments.program), *variables()]),
    }
    stale = broken = False
    for name, items in records.items():
        file, lines = ROOT / "api" / name, [HEADING, *sorted(set(items))]
        if arguments.check:
            stale |= differs(file, lines)
        else:
            file.write_text("\n".join(lines) + "\n")
        for line in released.lost((ROOT / "api/released" / name).read_text().splitlines(), lines):
            print(f"api/released/{name} has this, and the code does not: {line}")
            broken = True
        print(f"api/{name}: the code has {len(lines) - 1} items")
    if broken:
        sys.exit("A released item is gone or has changed, which breaks the programs that use it.")
    if stale:
        sys.exit(
            "The public API differs from its record. A line with - is gone or changed, which breaks those who use it; "
            "one with + is new. If that is meant, run `make api` and commit api/."
        )


if __name__ == "__main__":
    main()
