"""Times a 1920x1080 CHW float32 PyTorch tensor on its way into an RGBA8 texture, against what can be written by hand.

Each pixel holds its position and its frame's number, and a GL compute shader checks every pixel of every frame. Time is
wall time a frame with both sides drained, the median of 7 runs, with the contenders taking turns. Everything is on
PyTorch's default stream. It needs an NVIDIA GPU, PyTorch and NumPy, and for the baselines cuda-bindings and cuda.core.
"""

import functools
import json
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from ctypes import c_ssize_t, c_void_p
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import glshare
import torch

from harness import DYNAMIC_COPY, RGBA, TEXTURE_2D, UNSIGNED_BYTE, Gl, GlCounts, cuda, start

WIDTH, HEIGHT, RUNS, SECONDS_A_RUN, DEPTH = 1920, 1080, 7, 0.15, 4
# Frames are made beforehand and used in turn. There are more than a ring holds, so a stale slot never looks right.
PICTURES = 13
PER_COLUMN, PER_ROW, PER_PICTURE = 0x010003, 0x020193, 0x3779B1

PIXEL_UNPACK_BUFFER = 0x88EC

CHECK = f"""#version 430
layout(local_size_x = 32, local_size_y = 8) in;
layout(location = 0) uniform uint picture;
layout(binding = 0) uniform sampler2D texels;
layout(std430, binding = 0) buffer Counts {{ uint wrong; uint checked; }};
void main() {{
    uvec2 at = gl_GlobalInvocationID.xy;
    if (at.x >= {WIDTH}u || at.y >= {HEIGHT}u) return;
    uint stamp = (at.x * {PER_COLUMN}u + at.y * {PER_ROW}u + picture * {PER_PICTURE}u) | 0xff000000u;
    if (packUnorm4x8(texelFetch(texels, ivec2(at), 0)) != stamp) atomicAdd(wrong, 1u);
    if (at == uvec2(0)) atomicAdd(checked, 1u);
}}"""

# Sends these frames, and queues a check of each.
Loop = Callable[[range], None]


class Bench:
    """What every contender shares: the frames, their check, and the baselines' conversion."""

    def __init__(self) -> None:
        self.gl = gl = Gl()
        self.device = glshare.Cuda()
        torch.cuda.set_device(self.device.index)
        self.gpu = torch.device("cuda", self.device.index)
        self.pictures = [self.stamped(number).to(self.gpu) for number in range(PICTURES)]
        self.scaled = torch.empty((3, HEIGHT, WIDTH), dtype=torch.float32, device=self.gpu)
        self.scaled_hwc = self.scaled.permute(1, 2, 0)
        # On the CPU it becomes a kernel argument. On the GPU it would be broadcast, by a slower kernel.
        self.half = torch.tensor(0.5)
        self.rgba = torch.full((HEIGHT, WIDTH, 4), 255, dtype=torch.uint8, device=self.gpu)
        self.rgb = self.rgba[..., :3]

        self.counts, self.program = GlCounts(gl), gl.new_program(CHECK)

    def new_texture(self) -> int:
        return self.gl.new_texture((WIDTH, HEIGHT))

    def upload(self, texture: int, address: int) -> None:
        self.gl.TextureSubImage2D(texture, 0, 0, 0, WIDTH, HEIGHT, RGBA, UNSIGNED_BYTE, c_void_p(address))

    @staticmethod
    def stamped(number: int) -> torch.Tensor:
        stamps = torch.arange(WIDTH) * PER_COLUMN + torch.arange(HEIGHT)[:, None] * PER_ROW + number * PER_PICTURE
        return torch.stack([((stamps >> shift) & 255).float() / 255 for shift in (0, 8, 16)])

    def tensor(self, frame: int) -> torch.Tensor:
        return self.pictures[frame % PICTURES]

    def convert(self, frame: int, rgb: torch.Tensor) -> None:
        """Two kernels, as PyTorch's arithmetic cannot turn floats into bytes. Unlike `write`, it does not clamp."""
        torch.add(self.half, self.tensor(frame), alpha=255, out=self.scaled)
        rgb.copy_(self.scaled_hwc)

    def check(self, texture: int, frame: int) -> None:
        self.gl.BindTextureUnit(0, texture)
        self.gl.Uniform1ui(0, frame % PICTURES)
        self.gl.DispatchCompute(-(-WIDTH // 32), -(-HEIGHT // 8), 1)

    def drain(self) -> None:
        torch.cuda.synchronize()
        self.gl.Finish()

    def time(self, loop: Loop, frames: range) -> float:
        """Seconds a frame. It raises unless each frame was checked and exact."""
        self.gl.UseProgram(self.program)
        self.counts.reset()
        self.drain()
        began = time.perf_counter()
        loop(frames)
        self.drain()
        seconds = time.perf_counter() - began
        self.counts.check(len(frames))
        return seconds / len(frames)


def frame_by_frame(bench: Bench, texture: int, send: Callable[[int], None]) -> Loop:
    def loop(frames: range) -> None:
        for frame in frames:
            send(frame)
            bench.check(texture, frame)

    return loop


@contextmanager
def copy_to_array(bench: Bench, *, convert_first: bool) -> Iterator[tuple[Loop, str]]:
    """cuda.core's users write this too, since `GraphicsResource.map` is for buffers only."""
    from cuda.bindings import driver

    texture, stream = bench.new_texture(), driver.CUstream(torch.cuda.current_stream().cuda_stream)
    discard = driver.CUgraphicsRegisterFlags.CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD
    resource = cuda(driver.cuGraphicsGLRegisterImage(texture, TEXTURE_2D, int(discard)))
    copy = driver.CUDA_MEMCPY2D()
    copy.srcMemoryType, copy.srcDevice = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE, bench.rgba.data_ptr()
    copy.dstMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_ARRAY
    copy.srcPitch, copy.WidthInBytes, copy.Height = 4 * WIDTH, 4 * WIDTH, HEIGHT

    def send(frame: int) -> None:
        if convert_first:
            bench.convert(frame, bench.rgb)
        cuda(driver.cuGraphicsMapResources(1, resource, stream))
        if not convert_first:
            bench.convert(frame, bench.rgb)
        copy.dstArray = cuda(driver.cuGraphicsSubResourceGetMappedArray(resource, 0, 0))
        cuda(driver.cuMemcpy2DAsync(copy, stream))
        cuda(driver.cuGraphicsUnmapResources(1, resource, stream))

    yield frame_by_frame(bench, texture, send), ""
    driver.cuGraphicsUnregisterResource(resource)


@contextmanager
def pixel_buffer(bench: Bench) -> Iterator[tuple[Loop, str]]:
    from cuda.core import Device, GraphicsResource

    gl, device = bench.gl, Device(bench.device.index)
    device.set_current()
    texture, buffer, stream = bench.new_texture(), gl.new_buffer(), device.default_stream
    # Alpha is written once, here.
    gl.NamedBufferData(buffer, c_ssize_t(4 * WIDTH * HEIGHT), b"\xff" * (4 * WIDTH * HEIGHT), DYNAMIC_COPY)

    @functools.lru_cache(maxsize=1)
    def rgb_at(address: int) -> torch.Tensor:
        interface = {"shape": (HEIGHT, WIDTH, 4), "typestr": "|u1", "data": (address, False), "version": 2}
        return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=bench.gpu)[..., :3]

    def send(frame: int) -> None:
        with resource.map(stream=stream) as mapped:
            bench.convert(frame, rgb_at(int(mapped.handle)))
        gl.BindBuffer(PIXEL_UNPACK_BUFFER, buffer)
        bench.upload(texture, 0)
        gl.BindBuffer(PIXEL_UNPACK_BUFFER, 0)

    resource = GraphicsResource.from_gl_buffer(buffer)
    yield frame_by_frame(bench, texture, send), ""
    resource.close()


@contextmanager
def through_the_cpu(bench: Bench) -> Iterator[tuple[Loop, str]]:
    texture = bench.new_texture()

    def send(frame: int) -> None:
        bench.convert(frame, bench.rgb)
        pixels = bench.rgba.cpu().numpy()
        bench.upload(texture, pixels.ctypes.data)

    yield frame_by_frame(bench, texture, send), ""


@contextmanager
def write(bench: Bench) -> Iterator[tuple[Loop, str]]:
    with bench.device.register_texture(bench.new_texture()) as texture:
        yield frame_by_frame(bench, texture.gl_name, lambda frame: texture.write(bench.tensor(frame))), texture.route


@contextmanager
def ring(bench: Bench, *, threaded: bool) -> Iterator[tuple[Loop, str]]:
    sender, receiver = bench.device.ring_to_gl((WIDTH, HEIGHT), depth=DEPTH)

    def receive(frame: int) -> None:
        receiver.advance()
        bench.check(receiver.gl_name, frame)

    def send_all(frames: range) -> None:
        try:
            torch.cuda.set_device(bench.gpu)
            for frame in frames:
                sender.write(bench.tensor(frame))
        except BaseException:
            # Otherwise the receiver would wait for ever.
            sender.close()
            raise

    def on_two_threads(frames: range) -> None:
        sending = thread.submit(send_all, frames)
        try:
            for frame in frames:
                receive(frame)
        except glshare.Disconnected:
            pass  # The sender's error, raised below, says why.
        sending.result()

    def on_one_thread(frames: range) -> None:
        for frame in frames:
            sender.write(bench.tensor(frame))
            receive(frame)

    with ThreadPoolExecutor(1) as thread, sender, receiver:
        yield on_two_threads if threaded else on_one_thread, sender.route


@dataclass
class Contender:
    group: str
    name: str
    prepare: Callable[[Bench], Any]
    loop: Loop | None = None
    route: str = ""
    frames_a_run: int = 4
    next_frame: int = 0
    micros: list[float] = field(default_factory=list)
    failure: str | None = None

    @contextmanager
    def or_drop_out(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            print(f"{self.name} drops out:\n{traceback.format_exc()}", file=sys.stderr)
            self.loop, self.failure = None, f"{type(error).__name__}: {error}"

    def run(self, bench: Bench, loop: Loop) -> float:
        first, self.next_frame = self.next_frame, self.next_frame + self.frames_a_run
        return bench.time(loop, range(first, self.next_frame))


def all_contenders() -> list[Contender]:
    given = functools.partial
    return [
        Contender(
            "interop", "cuda-bindings: convert, map, copy to the array", given(copy_to_array, convert_first=True)
        ),
        Contender(
            "interop", "cuda-bindings: map, convert, copy to the array", given(copy_to_array, convert_first=False)
        ),
        Contender("interop", "cuda.core: convert into a mapped pixel buffer", pixel_buffer),
        Contender("cpu", "convert, .cpu().numpy(), upload", through_the_cpu),
        Contender("write", "texture.write", write),
        Contender("ring", f"ring of depth {DEPTH}, the sender on a thread", given(ring, threaded=True)),
        Contender("ring", f"ring of depth {DEPTH}, on one thread", given(ring, threaded=False)),
    ]


# Each of a group, against the fastest of another, and the least speed that is wanted.
GOALS = [("write", "interop", 1.0), ("ring", "interop", 2.5), ("write", "cpu", 8.0)]


def measure(bench: Bench, contenders: list[Contender]) -> None:
    with ExitStack() as prepared:
        for each in contenders:
            with each.or_drop_out():
                each.loop, each.route = prepared.enter_context(each.prepare(bench))
                # The first run pays for what is done once, and the next two find a run's length.
                each.run(bench, each.loop)
                for _ in range(2):
                    each.frames_a_run = max(4, round(SECONDS_A_RUN / each.run(bench, each.loop)))
        for _ in range(RUNS):
            for each in contenders:
                if each.loop is not None:
                    with each.or_drop_out():
                        each.micros.append(1e6 * each.run(bench, each.loop))


def report(contenders: list[Contender]) -> dict[str, Any]:
    median = {each.name: statistics.median(each.micros) for each in contenders if not each.failure}
    rows, goals = [], []
    for each in contenders:
        if each.failure:
            print(f"{each.name:48} FAILED: {each.failure}")
        else:
            spread = f"{min(each.micros):.1f} to {max(each.micros):.1f}, {each.frames_a_run} frames a run"
            print(f"{each.name:48}{median[each.name]:9.1f} us a frame ({spread}) {each.route}")
        facts = {key: getattr(each, key) for key in ("name", "route", "frames_a_run", "micros", "failure")}
        rows.append({**facts, "median": median.get(each.name)})

    def finished(group: str) -> list[str]:
        return [each.name for each in contenders if each.group == group and not each.failure]

    for group, baselines, goal in GOALS:
        best = min(finished(baselines), key=median.__getitem__, default=None)
        print(f"\nAgainst {best or f'the {baselines} baselines: none ran'}")
        for name in finished(group) if best else []:
            speed = median[best] / median[name]
            print(f"  {name:46}{speed:9.2f}x, goal {goal:g}x: {'met' if speed >= goal else 'MISSED'}")
            goals.append({"name": name, "baseline": best, "speed": speed, "goal": goal, "met": speed >= goal})
    return {"contenders": rows, "goals": goals}


def main() -> None:
    results_file = start(__doc__)
    bench, contenders = Bench(), all_contenders()
    machine = f"{bench.device!r}, PyTorch {torch.__version__}"
    print(machine)
    measure(bench, contenders)
    results = report(contenders)
    if results_file:
        results_file.write_text(json.dumps({"machine": machine, **results}, indent=2) + "\n")
    sys.exit(any(each.failure for each in contenders))


if __name__ == "__main__":
    main()
