#!/usr/bin/env python3
"""Compile each .cu file under ptx/ to the PTX file beside it.

The PTX is checked in, so that building glshare needs no CUDA toolkit. One pinned NVRTC release gives the same bytes on
every machine; pip installs it under target/ on first use.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KERNELS = ROOT / "ptx"
NVRTC_VERSION = "11.8.89"
NVRTC_HOME = ROOT / "target" / f"nvrtc-{NVRTC_VERSION}"
# Without fused multiply-add, a kernel rounds as the same code does on the CPU.
OPTIONS = ["--gpu-architecture=compute_52", "--std=c++17", "--fmad=false", f"--include-path={KERNELS}"]


class CompileError(Exception):
    """NVRTC refused a source file."""


def install_nvrtc() -> None:
    """Install through a scratch directory, so that an interrupted download is not taken for a whole one."""
    NVRTC_HOME.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=NVRTC_HOME.parent) as scratch:
        staged = Path(scratch) / "nvrtc"
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--disable-pip-version-check"]
        subprocess.run([*pip, "--target", str(staged), f"nvidia-cuda-nvrtc-cu11=={NVRTC_VERSION}"], check=True)
        staged.rename(NVRTC_HOME)


def load_nvrtc() -> ctypes.CDLL:
    if not NVRTC_HOME.exists():
        install_nvrtc()
    libraries = NVRTC_HOME / "nvidia" / "cuda_nvrtc" / "lib"
    # NVRTC opens its built-ins by bare name, which finds them only if they are already loaded.
    ctypes.CDLL(str(libraries / "libnvrtc-builtins.so.11.8"))
    return ctypes.CDLL(str(libraries / "libnvrtc.so.11.2"))


def read_output(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> bytes:
    size = ctypes.c_size_t()
    failed = nvrtc[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    if failed or nvrtc[f"nvrtcGet{what}"](program, text):
        raise CompileError(f"nvrtcGet{what} failed")
    return text.value


def compile_kernel(nvrtc: ctypes.CDLL, source: Path) -> bytes:
    program = ctypes.c_void_p()
    if nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None):
        raise CompileError(f"{source.name}: nvrtcCreateProgram failed")
    try:
        options = (ctypes.c_char_p * len(OPTIONS))(*(option.encode() for option in OPTIONS))
        failed = nvrtc.nvrtcCompileProgram(program, len(OPTIONS), options)
        sys.stderr.write(read_output(nvrtc, program, "ProgramLog").decode())
        if failed:
            raise CompileError(f"{source.name} does not compile")
        ptx = read_output(nvrtc, program, "PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    if str(KERNELS).encode() in ptx:
        raise CompileError(f"{source.name}: the PTX holds an absolute path; avoid __FILE__ and assert in headers")
    return ptx


def update(nvrtc: ctypes.CDLL, source: Path, *, check: bool) -> str | None:
    """Bring one PTX file up to date, or only compare it. Returns what is wrong with it."""
    try:
        ptx = compile_kernel(nvrtc, source)
    except CompileError as error:
        return str(error)
    output = source.with_suffix(".ptx")
    if output.exists() and output.read_bytes() == ptx:
        return None
    if check:
        return f"{output.name} is {'stale' if output.exists() else 'missing'}: run scripts/build_ptx.py"
    output.write_bytes(ptx)
    print(f"wrote {output.relative_to(ROOT)}")
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail on stale, missing or orphaned PTX")
    check: bool = parser.parse_args().check

    nvrtc = load_nvrtc()
    problems = [problem for source in sorted(KERNELS.rglob("*.cu")) if (problem := update(nvrtc, source, check=check))]
    problems += [
        f"{output.name} has no source: delete it"
        for output in sorted(KERNELS.rglob("*.ptx"))
        if not output.with_suffix(".cu").exists()
    ]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
