"""Times hand-offs of many objects, and a ping-pong, against what can be written by hand.

Every value of every frame is checked by the side that receives it, with a kernel or a compute shader. Time is wall time
a frame with both sides drained. It needs an NVIDIA GPU, PyTorch, CuPy, NumPy and cuda-bindings.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import addressof, byref, c_float, c_uint, c_void_p
from types import SimpleNamespace
from typing import Any

import cupy
import glshare
import numpy as np
import torch
from cuda.bindings import driver

from harness import (
    ALL_BARRIER_BITS,
    RGBA,
    RGBA8,
    SHADER_STORAGE_BUFFER,
    TEXTURE_2D,
    UNSIGNED_BYTE,
    Gl,
    GlCounts,
    Goal,
    Job,
    cuda,
    measure_all,
    start,
)

R32F, R32I, R32UI, DEPTH32F_STENCIL8, RED_INTEGER, UNSIGNED_INT = 0x822E, 0x8235, 0x8236, 0x8CAD, 0x8D94, 0x1405
READ_ONLY, DEPTH_COMPONENT, FLOAT, SCISSOR_TEST = 0x88B8, 0x1902, 0x1406, 0x0C11
FRAMEBUFFER, RENDERBUFFER, COLOR_ATTACHMENT0, DEPTH_STENCIL_ATTACHMENT = 0x8D40, 0x8D41, 0x8CE0, 0x821A
COLOR_AND_DEPTH_BITS = 0x4100
REGISTER_READ_ONLY, REGISTER_WRITE_DISCARD, REGISTER_SURFACE = 1, 2, 4
# Pictures are used in turn, so a stale one never looks right.
PICTURES = 3
BY_HAND = "cuda-bindings, one map for all"
COUNTS = "layout(std430, binding = 0) buffer Counts { uint wrong; uint checked; };"


class Machine:
    def __init__(self) -> None:
        self.gl, self.device = Gl(), glshare.Cuda()
        torch.cuda.set_device(self.device.index)
        cupy.cuda.Device(self.device.index).use()
        self.gpu, self.stream = torch.device("cuda", self.device.index), driver.CUstream(0)
        self.counts, self.wrong = GlCounts(self.gl), torch.zeros((), dtype=torch.int64, device=self.gpu)

    def drain(self) -> None:
        torch.cuda.synchronize()
        self.gl.Finish()

    def checked_by_gl(self, baseline: Any, with_glshare: Any, route: str) -> Job:
        return Job(baseline, with_glshare, self.counts.reset, self.counts.check, self.drain, route)

    def checked_by_cuda(self, baseline: Any, with_glshare: Any, route: str) -> Job:
        def check(_frames: int) -> None:
            if self.wrong.item() or self.gl.GetError():
                raise RuntimeError(f"{self.wrong.item()} wrong values, or a GL error")

        return Job(baseline, with_glshare, self.wrong.zero_, check, self.drain, route)

    @contextmanager
    def registered(self, names: list[int], flags: int, *, images: bool) -> Iterator[SimpleNamespace]:
        """GL objects that are registered by hand, and the two calls that map and unmap them all."""
        register = driver.cuGraphicsGLRegisterImage if images else driver.cuGraphicsGLRegisterBuffer
        resources = [cuda(register(name, *[TEXTURE_2D] * images, flags)) for name in names]
        # cuda-bindings takes a list of resources only as the address of an array.
        handles = (c_void_p * len(names))(*map(int, resources))
        batch = len(names), addressof(handles)
        yield SimpleNamespace(
            each=resources,
            map=lambda: cuda(driver.cuGraphicsMapResources(*batch, self.stream)),
            unmap=lambda: cuda(driver.cuGraphicsUnmapResources(*batch, self.stream)),
        )
        for resource in resources:
            driver.cuGraphicsUnregisterResource(resource)


@contextmanager
def vertex_buffers(machine: Machine, number: int = 5, floats: int = 3 << 16) -> Iterator[Job]:
    """PyTorch fills each buffer with one kernel, and GL checks them all."""
    gl, ramp = machine.gl, torch.arange(floats, dtype=torch.float32, device=machine.gpu)
    program = gl.new_program(f"""#version 430
        layout(local_size_x = 256) in;
        layout(location = 0) uniform uint picture;
        {COUNTS}
        layout(std430, binding = 1) buffer Values {{ float values[]; }} buffers[{number}];
        void main() {{
            uint at = gl_GlobalInvocationID.x;
            for (uint index = 0u; index < {number}u; index++)
                if (buffers[index].values[at] != float(at + {PICTURES}u * index + picture)) atomicAdd(wrong, 1u);
            if (at == 0u) atomicAdd(checked, 1u);
        }}""")
    own, names = ([gl.new_buffer(4 * floats) for _ in range(number)] for _ in range(2))
    buffers = [machine.device.register_buffer(name) for name in names]
    maps = [buffer.map("w", dtype="float32") for buffer in buffers]

    def check(names: list[int], frame: int) -> None:
        gl.UseProgram(program)
        for index, name in enumerate(names):
            gl.BindBufferBase(SHADER_STORAGE_BUFFER, 1 + index, name)
        gl.Uniform1ui(0, frame % PICTURES)
        gl.DispatchCompute(floats // 256, 1, 1)

    @functools.cache
    def tensor_at(address: int) -> torch.Tensor:
        interface = {"shape": (floats,), "typestr": "<f4", "data": (address, False), "version": 2}
        return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=machine.gpu)

    def by_hand(frame: int) -> None:
        resources.map()
        for index, resource in enumerate(resources.each):
            _, address, _ = driver.cuGraphicsResourceGetMappedPointer(resource)
            torch.add(ramp, PICTURES * index + frame % PICTURES, out=tensor_at(int(address)))
        resources.unmap()
        check(own, frame)

    def with_glshare(frame: int) -> None:
        with machine.device.map(*maps) as views:
            for index, view in enumerate(views):
                torch.add(ramp, PICTURES * index + frame % PICTURES, out=torch.from_dlpack(view))
        check(names, frame)

    with machine.registered(own, REGISTER_WRITE_DISCARD, images=False) as resources:
        yield machine.checked_by_gl(by_hand, with_glshare, buffers[0].route)


@contextmanager
def cameras(machine: Machine, number: int, size: tuple[int, int]) -> Iterator[Job]:
    """A shader stamps each camera's colour, depth and ids. They go to one batch of tensors, which PyTorch checks."""
    gl, (width, height), formats = machine.gl, size, (RGBA8, R32F, R32I)
    program = gl.new_program("""#version 430
        layout(local_size_x = 32, local_size_y = 8) in;
        layout(location = 0) uniform uint first;
        layout(binding = 0, rgba8) writeonly uniform image2D colour;
        layout(binding = 1, r32f) writeonly uniform image2D depth;
        layout(binding = 2, r32i) writeonly uniform iimage2D ids;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID.xy);
            uint stamp = first + uint(at.x + 1024 * at.y);
            imageStore(colour, at, unpackUnorm4x8(stamp));
            imageStore(depth, at, vec4(stamp));
            imageStore(ids, at, ivec4(stamp));
        }""")
    own, names = ([gl.new_texture(size, each) for _ in range(number) for each in formats] for _ in range(2))
    places = torch.arange(width) + 1024 * torch.arange(height)[:, None] + 1000 * torch.arange(number)[:, None, None]
    stamps = [(places + picture).int().to(machine.gpu) for picture in range(PICTURES)]
    expected = [torch.stack([each, each.float().view(torch.int32), each], 1) for each in stamps]
    seen = torch.empty_like(expected[0])
    outs = [out for it in seen for out in (it[0, ..., None].view(torch.uint8), it[1].view(torch.float32), it[2])]
    targets = {machine.device.register_texture(name): out for name, out in zip(names, outs, strict=True)}

    copies = [driver.CUDA_MEMCPY2D() for _ in outs]
    for copy, out in zip(copies, outs, strict=True):
        copy.srcMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_ARRAY
        copy.dstMemoryType, copy.dstDevice = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE, out.data_ptr()
        copy.dstPitch, copy.WidthInBytes, copy.Height = 4 * width, 4 * width, height

    def render(names: list[int], frame: int) -> None:
        gl.UseProgram(program)
        for camera in range(number):
            gl.BindImageTextures(0, 3, (c_uint * 3)(*names[3 * camera : 3 * camera + 3]))
            gl.Uniform1ui(0, 1000 * camera + frame % PICTURES)
            gl.DispatchCompute(width // 32, height // 8, 1)
        gl.MemoryBarrier(ALL_BARRIER_BITS)

    def by_hand(frame: int) -> None:
        render(own, frame)
        resources.map()
        for copy, resource in zip(copies, resources.each, strict=True):
            copy.srcArray = cuda(driver.cuGraphicsSubResourceGetMappedArray(resource, 0, 0))
            cuda(driver.cuMemcpy2DAsync(copy, machine.stream))
        resources.unmap()
        machine.wrong += (seen != expected[frame % PICTURES]).sum()

    def with_glshare(frame: int) -> None:
        render(names, frame)
        machine.device.read(targets)
        machine.wrong += (seen != expected[frame % PICTURES]).sum()

    with machine.registered(own, REGISTER_READ_ONLY, images=True) as resources:
        yield machine.checked_by_cuda(by_hand, with_glshare, next(iter(targets)).route)


@contextmanager
def colour_and_depth(machine: Machine, side: int) -> Iterator[Job]:
    """GL clears two bands of a framebuffer whose depth is a real depth buffer, and PyTorch checks both attachments."""
    gl, attachments = machine.gl, []
    gl.CreateFramebuffers(1, byref(framebuffer := c_uint()))
    for internal_format, point in ((RGBA8, COLOR_ATTACHMENT0), (DEPTH32F_STENCIL8, DEPTH_STENCIL_ATTACHMENT)):
        gl.CreateRenderbuffers(1, byref(name := c_uint()))
        gl.NamedRenderbufferStorage(name, internal_format, side, side)
        gl.NamedFramebufferRenderbuffer(framebuffer, point, RENDERBUFFER, name)
        attachments.append(machine.device.register_texture(name, "renderbuffer"))
    gl.BindFramebuffer(FRAMEBUFFER, framebuffer)
    bands = (torch.arange(side, device=machine.gpu) < side // 4).int()[:, None].expand(side, side)
    values = [1 + picture + 8 * bands for picture in range(PICTURES)]
    expected = [torch.stack([each * 0x01010101, (each / 16).view(torch.int32)]) for each in values]
    seen, pixels = torch.empty_like(expected[0]), np.empty((2, side, side), np.int32)
    targets = dict(zip(attachments, (seen[0, ..., None].view(torch.uint8), seen[1].view(torch.float32)), strict=True))

    def render(frame: int) -> None:
        gl.Enable(SCISSOR_TEST)
        for rows, value in ((side, 1 + frame % PICTURES), (side // 4, 9 + frame % PICTURES)):
            gl.Scissor(0, 0, side, rows)
            gl.ClearColor(*[c_float(value / 255)] * 4)
            gl.ClearDepthf(c_float(value / 16))
            gl.Clear(COLOR_AND_DEPTH_BITS)
        gl.Disable(SCISSOR_TEST)

    def by_hand(frame: int) -> None:
        render(frame)
        gl.ReadPixels(0, 0, side, side, RGBA, UNSIGNED_BYTE, c_void_p(pixels[0].ctypes.data))
        gl.ReadPixels(0, 0, side, side, DEPTH_COMPONENT, FLOAT, c_void_p(pixels[1].ctypes.data))
        seen.copy_(torch.from_numpy(pixels))
        machine.wrong += (seen != expected[frame % PICTURES]).sum()

    def with_glshare(frame: int) -> None:
        render(frame)
        machine.device.read(targets)
        machine.wrong += (seen != expected[frame % PICTURES]).sum()

    yield machine.checked_by_cuda(by_hand, with_glshare, attachments[0].route)


ADD_ONE = """
extern "C" __global__ void add_one(unsigned long long last, unsigned long long next) {
    unsigned x = 4 * (blockIdx.x * blockDim.x + threadIdx.x), y = blockIdx.y * blockDim.y + threadIdx.y, value;
    asm volatile("suld.b.2d.b32.zero {%0}, [%1, {%2, %3}];" : "=r"(value) : "l"(last), "r"(x), "r"(y));
    asm volatile("sust.b.2d.b32.zero [%0, {%1, %2}], {%3};" :: "l"(next), "r"(x), "r"(y), "r"(value + 1));
}"""


@contextmanager
def ping_pong(machine: Machine, width: int = 1920, height: int = 1080) -> Iterator[Job]:
    """A CuPy kernel adds 1 to each texel of the last frame, and GL checks the new one."""
    gl, kernel = machine.gl, cupy.RawKernel(ADD_ONE, "add_one")
    program = gl.new_program(f"""#version 430
        layout(local_size_x = 32, local_size_y = 8) in;
        layout(location = 0) uniform uint steps;
        layout(binding = 0, r32ui) readonly uniform uimage2D frame;
        {COUNTS}
        void main() {{
            uvec2 at = gl_GlobalInvocationID.xy;
            if (imageLoad(frame, ivec2(at)).r != at.x + {width}u * at.y + steps) atomicAdd(wrong, 1u);
            if (at == uvec2(0)) atomicAdd(checked, 1u);
        }}""")
    first = np.arange(width * height, dtype=np.uint32).reshape(height, width)
    own = [gl.new_texture((width, height), R32UI) for _ in range(2)]
    gl.TextureSubImage2D(own[0], 0, 0, 0, width, height, RED_INTEGER, UNSIGNED_INT, c_void_p(first.ctypes.data))
    frames = machine.device.ping_pong((width, height), "r32ui")
    frames.write(first)

    def launch(last: int, new: int) -> None:
        kernel((width // 32, height // 8), (32, 8), (np.uint64(last), np.uint64(new)))

    def check(name: int, frame: int) -> None:
        gl.UseProgram(program)
        gl.BindImageTexture(0, name, 0, 0, 0, READ_ONLY, R32UI)
        gl.Uniform1ui(0, frame + 1)
        gl.DispatchCompute(width // 32, height // 8, 1)
        gl.Flush()

    @functools.cache
    def surface_of(array: int) -> int:
        desc = driver.CUDA_RESOURCE_DESC()
        desc.resType, desc.res.array.hArray = driver.CUresourcetype.CU_RESOURCE_TYPE_ARRAY, driver.CUarray(array)
        return int(cuda(driver.cuSurfObjectCreate(desc)))

    def by_hand(frame: int) -> None:
        resources.map()
        arrays = [int(cuda(driver.cuGraphicsSubResourceGetMappedArray(each, 0, 0))) for each in resources.each]
        launch(surface_of(arrays[frame % 2]), surface_of(arrays[1 - frame % 2]))
        resources.unmap()
        check(own[1 - frame % 2], frame)

    def with_glshare(frame: int) -> None:
        frames.advance(lambda last, new: launch(last.surface, new.surface))
        check(frames.gl_name, frame)

    with frames, machine.registered(own, REGISTER_SURFACE, images=True) as resources:
        yield machine.checked_by_gl(by_hand, with_glshare, frames.route)


def main() -> None:
    results, machine, read_pixels = start(__doc__), Machine(), "glReadPixels and an upload"
    goals = [
        Goal("5 vertex buffers", BY_HAND, 1 / 1.1, lambda: vertex_buffers(machine)),
        Goal("1 camera with 3 targets, 640x480", BY_HAND, 1 / 1.1, lambda: cameras(machine, 1, (640, 480))),
        # The host's calls set the pace here. Their time wanders, so the runs are longer.
        Goal(
            "16 cameras with 3 targets, 128x128",
            BY_HAND,
            1,
            lambda: cameras(machine, 16, (128, 128)),
            seconds_a_run=0.5,
        ),
        Goal("colour and depth, 256x256", read_pixels, 1, lambda: colour_and_depth(machine, 256)),
        Goal("colour and depth, 1024x1024", read_pixels, 2, lambda: colour_and_depth(machine, 1024)),
        Goal("a ping-pong with a CuPy kernel, 1920x1080", BY_HAND, 2.5, lambda: ping_pong(machine)),
    ]
    measure_all(goals, results)


if __name__ == "__main__":
    main()
