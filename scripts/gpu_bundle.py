#!/usr/bin/env python3
"""Put the tests, examples, benchmarks and binaries in one folder, for a GPU machine without Rust.

The layout is cargo's: from a test's own folder, examples are in ../examples and binaries in the folder above.
What `make install` would install is in prefix/, and the Python package with what uses it in python/.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
PACKAGES = ["glshare", "glshare-benches", "glshare-c", "glshare-examples", "glshare-shim"]
BUILD = ["build", "--release", *(f"--package={name}" for name in PACKAGES), "--all-targets", "--all-features"]

# These keep their places, since the tests find the examples and the manual from their own.
PYTHON_FOLDERS = ["bindings/python/tests", "bindings/python/examples", "bindings/python/benches"]
PYTHON_MANUAL = "docs/python.md"


def place(kind: str, name: str, *, is_test: bool) -> Path:
    """Where an executable goes in the bundle."""
    if kind == "example":
        return Path("examples", name)
    if kind == "bench":
        return Path("benches", name)
    if kind == "test":
        return Path("tests", name)
    return Path("tests", f"{name}-{kind}") if is_test else Path(name)


def build() -> Iterator[tuple[Path, Path]]:
    """Build everything at once, and give each executable with its place."""
    command = [os.environ.get("CARGO", "cargo"), *BUILD, "--message-format", "json-render-diagnostics"]
    messages = subprocess.run(command, cwd=SCRIPTS.parent, stdout=subprocess.PIPE, text=True, check=True).stdout
    for message in map(json.loads, messages.splitlines()):
        # The C library's unit tests need the source tree.
        if (executable := message.get("executable")) and "cdylib" not in message["target"]["kind"]:
            target = message["target"]
            yield Path(executable), place(target["kind"][0], target["name"], is_test=message["profile"]["test"])


def install(built: Path, prefix: Path) -> None:
    """Install what cargo has put in `built`, without the symbols that linking does not need."""
    subprocess.run([SCRIPTS / "install", built, prefix], check=True)
    binaries = [*prefix.glob("bin/*"), *prefix.rglob("lib*.so*"), *prefix.rglob("lib*.a")]
    subprocess.run(["strip", "--strip-unneeded", *(path for path in binaries if not path.is_symlink())], check=True)


def add_python(wheel: Path, folder: Path) -> None:
    for source in PYTHON_FOLDERS:
        shutil.copytree(SCRIPTS.parent / source, folder / source, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / PYTHON_MANUAL).parent.mkdir()
    shutil.copy(SCRIPTS.parent / PYTHON_MANUAL, folder / PYTHON_MANUAL)
    shutil.copy(wheel, folder)


def add_programs(executables: list[tuple[Path, Path]], folder: Path) -> None:
    for executable, name in executables:
        (folder / name).parent.mkdir(exist_ok=True)
        subprocess.run(["strip", "-o", folder / name, executable], check=True)
    install(next(executable.parent for executable, name in executables if name == Path("glshare")), folder / "prefix")


def bundle(folder: Path, wheel: Path, *, python_only: bool) -> None:
    executables = [] if python_only else sorted(build())
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    shutil.copy(SCRIPTS / "gpu-bundle-run", folder / "run")
    add_python(wheel, folder / "python")
    if not python_only:
        add_programs(executables, folder)
    size = sum(path.lstat().st_size for path in folder.rglob("*"))
    start = "./run python" if python_only else "./run"
    print(f"{folder}: {size / 2**20:.1f} MiB. Copy it to the GPU machine and start {start}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the bundle goes; an earlier bundle there is replaced")
    parser.add_argument("wheel", type=Path, help="the Python package, from `make wheel`")
    parser.add_argument("--python-only", action="store_true", help="leave out the Rust and C programs")
    options = parser.parse_args()
    folder: Path = options.folder
    if not options.wheel.is_file():
        parser.error(f"there is no wheel at {options.wheel}")
    if folder.exists() and any(folder.iterdir()) and not (folder / "run").is_file():
        parser.error(f"{folder} holds something other than a bundle")
    try:
        bundle(folder, options.wheel, python_only=options.python_only)
    except subprocess.CalledProcessError as error:
        print(f"{error.cmd[0]} failed with status {error.returncode}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
