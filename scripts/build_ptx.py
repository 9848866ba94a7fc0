#!/usr/bin/env python3
"""Compile each .cu file under ptx/ to the PTX file beside it, and assemble that for the oldest GPU that is supported.

The PTX is checked in, so that building glshare needs no CUDA toolkit. One pinned release of NVRTC and ptxas gives the
same bytes on every machine; pip installs both under target/ on first use.
"""

import argparse
import ctypes
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KERNELS = ROOT / "ptx"
CUDA_VERSION = "11.8.89"
CUDA_HOME = ROOT / "target" / f"cuda-{CUDA_VERSION}"
# Drivers since 410 (CUDA 10.0) load this version of PTX, on GPUs since this one.
OLDEST_ISA = "6.3"
OLDEST_GPU = "35"
# Without fused multiply-add, a kernel rounds as the same code does on the CPU.
OPTIONS = [f"--gpu-architecture=compute_{OLDEST_GPU}", "--std=c++17", "--fmad=false", f"--include-path={KERNELS}"]


class CompileError(Exception):
    """NVRTC refused a source file, or ptxas its PTX."""


def install_tools() -> None:
    """Install through a scratch directory, so that an interrupted download is not taken for a whole one."""
    CUDA_HOME.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CUDA_HOME.parent) as scratch:
        staged = Path(scratch) / "cuda"
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--disable-pip-version-check"]
        packages = [f"nvidia-cuda-{tool}-cu11=={CUDA_VERSION}" for tool in ("nvrtc", "nvcc")]
        subprocess.run([*pip, "--target", str(staged), *packages], check=True)
        staged.rename(CUDA_HOME)


def load_nvrtc() -> ctypes.CDLL:
    if not CUDA_HOME.exists():
        install_tools()
    libraries = CUDA_HOME / "nvidia" / "cuda_nvrtc" / "lib"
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
        log = read_output(nvrtc, program, "ProgramLog").decode().splitlines(keepends=True)
        # NVRTC has no option that stops it from calling the oldest GPU deprecated.
        sys.stderr.writelines(line for line in log if "architectures are deprecated" not in line)
        if failed:
            raise CompileError(f"{source.name} does not compile")
        ptx = read_output(nvrtc, program, "PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    if str(KERNELS).encode() in ptx:
        raise CompileError(f"{source.name}: the PTX holds an absolute path; avoid __FILE__ and assert in headers")
    # NVRTC always names its own version of PTX. `assemble` proves that nothing newer than the oldest is used.
    return re.sub(rb"(?m)^\.version .*$", f".version {OLDEST_ISA}".encode(), ptx, count=1)


def assemble(source: Path, ptx: bytes) -> None:
    """ptxas refuses an instruction that the PTX's own version or target lacks, as an old driver would."""
    ptxas = CUDA_HOME / "nvidia" / "cuda_nvcc" / "bin" / "ptxas"
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / source.with_suffix(".ptx").name
        file.write_bytes(ptx)
        command = [str(ptxas), f"--gpu-name=sm_{OLDEST_GPU}", f"--output-file={file.with_suffix('.cubin')}", str(file)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise CompileError(f"{file.name} is not PTX {OLDEST_ISA} for sm_{OLDEST_GPU}:\n{result.stderr}")


def update(nvrtc: ctypes.CDLL, source: Path, *, check: bool) -> str | None:
    """Bring one PTX file up to date, or only compare it. Returns what is wrong with it."""
    try:
        ptx = compile_kernel(nvrtc, source)
        assemble(source, ptx)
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
