"""What the benchmarks share: GL through ctypes, contenders that take turns, and the table of goals."""

import argparse
import ctypes
import faulthandler
import json
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from ctypes import byref, c_char_p, c_int, c_ssize_t, c_uint
from pathlib import Path
from typing import Any, NamedTuple

import glshare
import torch

RUNS, SECONDS_A_RUN = 7, 0.08

TEXTURE_2D, RGBA, RGBA8, UNSIGNED_BYTE, DYNAMIC_COPY = 0x0DE1, 0x1908, 0x8058, 0x1401, 0x88EA
MIN_FILTER, MAG_FILTER, NEAREST = 0x2801, 0x2800, 0x2600
COMPUTE_SHADER, LINK_STATUS, SHADER_STORAGE_BUFFER, ALL_BARRIER_BITS = 0x91B9, 0x8B82, 0x90D2, c_uint(0xFFFFFFFF)


class Gl:
    """GL 4.5 through ctypes: `gl.Finish()` is glFinish. A plain integer is passed as a C int."""

    def __init__(self) -> None:
        self.context = glshare.Headless()

    def __getattr__(self, name: str) -> Any:
        function = ctypes.cast(self.context.proc_address(f"gl{name}"), ctypes.CFUNCTYPE(c_uint))
        function.argtypes = None
        setattr(self, name, function)
        return function

    def new_buffer(self, nbytes: int = 0) -> int:
        self.CreateBuffers(1, byref(name := c_uint()))
        self.NamedBufferData(name, c_ssize_t(nbytes), None, DYNAMIC_COPY)
        return name.value

    def new_texture(self, size: tuple[int, int], internal_format: int = RGBA8) -> int:
        self.CreateTextures(TEXTURE_2D, 1, byref(name := c_uint()))
        self.TextureStorage2D(name, 1, internal_format, *size)
        # With GL's default filters, a texture of integers is incomplete.
        for parameter in (MIN_FILTER, MAG_FILTER):
            self.TextureParameteri(name, parameter, NEAREST)
        return name.value

    def new_program(self, compute_shader: str) -> int:
        program = self.CreateShaderProgramv(COMPUTE_SHADER, 1, byref(c_char_p(compute_shader.encode())))
        self.GetProgramiv(program, LINK_STATUS, byref(linked := c_int()))
        if not linked.value:
            self.GetProgramInfoLog(program, 2048, None, log := ctypes.create_string_buffer(2048))
            raise RuntimeError(f"a shader does not compile: {log.value.decode()}")
        return program


class GlCounts:
    """The two numbers that a shader counts in the storage buffer at binding 0: wrong values, and frames checked."""

    def __init__(self, gl: Gl) -> None:
        self.gl, self.name = gl, gl.new_buffer()

    def reset(self) -> None:
        # NVIDIA does not read a buffer back afresh while it stays bound with the same storage.
        self.gl.NamedBufferData(self.name, c_ssize_t(8), (c_uint * 2)(), DYNAMIC_COPY)
        self.gl.BindBufferBase(SHADER_STORAGE_BUFFER, 0, self.name)

    def check(self, frames: int) -> None:
        gl, counts = self.gl, (c_uint * 2)()
        gl.MemoryBarrier(ALL_BARRIER_BITS)
        gl.BindBufferBase(SHADER_STORAGE_BUFFER, 0, 0)
        gl.GetNamedBufferSubData(self.name, c_ssize_t(0), c_ssize_t(8), counts)
        (wrong, checked), error = counts, gl.GetError()
        if wrong or error or checked != frames:
            raise RuntimeError(f"{wrong} wrong values, {checked} checks of {frames} frames, GL error {error:#x}")


def cuda(outcome: tuple[Any, ...]) -> Any:
    """The result of a call to cuda-bindings."""
    if int(outcome[0]):
        raise RuntimeError(f"CUDA gave {outcome[0]!r}")
    return outcome[-1]


class Job(NamedTuple):
    """One piece of work, done by hand and with glshare. Each does the frame whose number it is given."""

    baseline: Callable[[int], object]
    with_glshare: Callable[[int], object]
    # These come before and after each run. `check` raises unless all of that many frames were right.
    reset: Callable[[], object]
    check: Callable[[int], object]
    # This waits until GL and the GPU are idle.
    drain: Callable[[], object]
    route: str = ""


class Goal(NamedTuple):
    name: str
    baseline: str
    # The least speed that is wanted, as the baseline's time over glshare's.
    speed: float
    prepare: Callable[[], AbstractContextManager[Job]]
    seconds_a_run: float = SECONDS_A_RUN


def _measure(job: Job, seconds_a_run: float) -> list[list[float]]:
    """The microseconds a frame in each run, of the baseline and of glshare. The two take turns."""
    steps, done = [job.baseline, job.with_glshare], [0, 0]

    def run(side: int, frames: int) -> float:
        job.reset()
        job.drain()
        start = time.perf_counter()
        for frame in range(done[side], done[side] + frames):
            steps[side](frame)
        job.drain()
        seconds, done[side] = time.perf_counter() - start, done[side] + frames
        job.check(frames)
        return seconds / frames

    # The first run pays for what is done once, and the second finds a run's length.
    lengths = [max(8, round(seconds_a_run / [run(side, 24), run(side, 24)][1])) for side in (0, 1)]
    runs = [[1e6 * run(side, lengths[side]) for side in (0, 1)] for _ in range(RUNS)]
    return [list(side) for side in zip(*runs, strict=True)]


def _report(goal: Goal) -> dict[str, Any]:
    try:
        with goal.prepare() as job:
            micros = _measure(job, goal.seconds_a_run)
    except Exception as error:
        print(f"{goal.name} FAILED:\n{traceback.format_exc()}")
        return {"name": goal.name, "failure": f"{type(error).__name__}: {error}"}
    medians = [statistics.median(side) for side in micros]
    speed = medians[0] / medians[1]
    print(f"{goal.name}: {speed:.3f}x, goal {goal.speed:.3g}x: {'met' if speed >= goal.speed else 'MISSED'}")
    for name, side, median in zip((goal.baseline, f"glshare {job.route}"), micros, medians, strict=True):
        print(f"    {name:44}{median:9.1f} us a frame ({min(side):.1f} to {max(side):.1f})")
    return {"name": goal.name, "speed": speed, "goal": goal.speed, "micros": micros, "route": job.route}


def start(description: str | None) -> Path | None:
    """Reads the command line, and gives the file for the results."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results there too")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("nothing was measured: PyTorch finds no CUDA GPU")
    # A driver that never answers ends the run with every thread's stack.
    faulthandler.dump_traceback_later(120, exit=True)
    sys.stdout.reconfigure(line_buffering=True)
    return options.json


def measure_all(goals: Iterable[Goal], results: Path | None) -> None:
    """Measures each goal, and exits with 1 if any could not be measured or gave a wrong value."""
    machine = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
    print(machine)
    rows = [_report(goal) for goal in goals]
    if results:
        results.write_text(json.dumps({"machine": machine, "goals": rows}, indent=2) + "\n")
    sys.exit(any("failure" in row for row in rows))
