"""PyTorch, CuPy, JAX and Numba. Slow work comes first on each stream, so that a missing wait gives stale pixels."""

import functools
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import glshare
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import machine
import reference
from reference import HEIGHT, SIZE, WIDTH, assert_rounded, noise, picture, texels_of

# About 10 ms.
CYCLES = 20_000_000
# A kernel's first launch can wait for the whole GPU, which would hide a missing wait.
ROUNDS = range(1, 4)
KERNELS = """
extern "C" __global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}
extern "C" __global__ void stamp(unsigned long long surface) {
    unsigned x = threadIdx.x, y = blockIdx.x;
    asm volatile("sust.b.2d.b32.zero [%0, {%1, %2}], {%3};" :: "l"(surface), "r"(4 * x), "r"(y), "r"(x + 1000 * y));
}
"""


@functools.cache
def kernel(cupy, name):
    return cupy.RawKernel(KERNELS, name)


def of_torch(torch):
    stream = torch.cuda.Stream()
    return SimpleNamespace(
        stream=stream,
        on_stream=lambda: torch.cuda.stream(stream),
        upload=lambda values: torch.from_numpy(values).cuda(),
        fetch=lambda array: array.cpu().numpy(),
        clone=lambda array: array.clone(),
        assign=lambda array, values: array.copy_(values),
        spin=lambda: torch.cuda._sleep(CYCLES),
        address=lambda array: array.data_ptr(),
        from_dlpack=torch.from_dlpack,
        float32=torch.float32,
    )


def of_cupy(cupy):
    def assign(array, values):
        array.data.copy_from_device_async(values.data, values.nbytes)
        return array

    stream = cupy.cuda.Stream(non_blocking=True)
    return SimpleNamespace(
        stream=stream,
        on_stream=lambda: stream,
        upload=cupy.asarray,
        fetch=lambda array: array.get(),
        clone=lambda array: assign(cupy.empty_like(array), array),
        assign=assign,
        spin=lambda: kernel(cupy, "spin")((1,), (1,), (np.int64(CYCLES),)),
        address=lambda array: array.data.ptr,
        from_dlpack=cupy.from_dlpack,
        float32=cupy.float32,
    )


@pytest.fixture(params=["torch", "cupy"])
def library(request, cuda):
    """The same operations in either library, a stream that is not the default, and pictures that are on the GPU."""
    found = {"torch": of_torch, "cupy": of_cupy}[request.param](request.getfixturevalue(request.param))
    found.pictures = [found.upload(picture(seed)) for seed in range(8)]
    machine.cu("cuCtxSynchronize")
    yield found
    machine.cu("cuCtxSynchronize")


def slowly(library, seed):
    """An array that holds picture 0 until slow work on the current stream is over."""
    array = library.clone(library.pictures[0])
    library.spin()
    return library.assign(array, library.pictures[seed])


def test_write_follows_the_current_stream_and_the_array_may_go_at_once(cuda, library):
    texture = cuda.texture(SIZE)
    for seed in ROUNDS:
        with library.on_stream():
            array = slowly(library, seed)
            address = library.address(array)
            texture.write(array)
            del array
            junk = [library.clone(library.pictures[0]) for _ in range(32)]
        assert_array_equal(texels_of(texture), picture(seed))
        assert address in map(library.address, junk), "the memory was not reused, so this shows nothing"
        del junk


def test_read_takes_its_place_on_the_current_stream(cuda, library):
    texture = cuda.texture(SIZE)
    for seed in ROUNDS:
        texture.upload(picture(seed))
        with library.on_stream():
            later = library.clone(texture.read(slowly(library, 7)))
            assert_array_equal(library.fetch(later), picture(seed))


def test_a_copy_on_another_stream_waits_for_the_arrays_own(cuda, library):
    texture = cuda.texture(SIZE)
    for seed in ROUNDS:
        array = slowly(library, seed)
        texture.write(array, stream=library.stream)
        library.assign(array, library.pictures[0])
        assert_array_equal(texels_of(texture), picture(seed))


def test_a_tensor_is_the_mapped_memory_and_gl_waits_for_its_stream(cuda, library, buffer_of, gl):
    buffer = buffer_of(cuda, picture(0).tobytes())
    for seed in ROUNDS:
        with library.on_stream():
            with buffer.map(shape=(HEIGHT, WIDTH, 4)) as view:
                tensor = library.from_dlpack(view)
                assert library.address(tensor) == view.int_ptr
                before = library.clone(tensor)
                library.spin()
                library.assign(tensor, library.pictures[seed])
            assert gl.contents(buffer.gl_name, buffer.nbytes) == picture(seed).tobytes()
            assert_array_equal(library.fetch(before), picture(seed - 1))


def test_gl_waits_for_a_tensor_that_was_taken_on_another_stream(cuda, library, buffer_of, gl):
    buffer = buffer_of(cuda, picture(0).tobytes())
    for seed in ROUNDS:
        with buffer.map(shape=(HEIGHT, WIDTH, 4)) as view, library.on_stream():
            tensor = library.from_dlpack(view)
            library.spin()
            library.assign(tensor, library.pictures[seed])
        assert gl.contents(buffer.gl_name, buffer.nbytes) == picture(seed).tobytes()


def test_a_view_has_the_librarys_own_type_and_can_be_written_to_a_texture(cuda, library, buffer_of):
    planes, texture = noise((3, HEIGHT, WIDTH), np.float32), cuda.texture(SIZE)
    with buffer_of(cuda, planes.tobytes()).map("r", dtype=library.float32, shape=(3, -1, WIDTH)) as view:
        tensor = library.from_dlpack(view)
        assert_array_equal(library.fetch(tensor), planes, strict=True)
        texture.write(tensor)
    assert_rounded(texels_of(texture), reference.written(np.moveaxis(planes, 0, -1), "rgba8"))


@pytest.mark.parametrize("same_stream", [True, False])
def test_a_thread_feeds_a_ring_from_its_current_stream(cuda, library, gl, same_stream):
    sender, receiver = cuda.ring_to_gl(SIZE, depth=2, stream=library.stream if same_stream else None)

    def produce():
        with sender, library.on_stream():
            for seed in range(1, 6):
                array = slowly(library, seed)
                sender.write(array, seed, timeout=20)
                library.assign(array, library.pictures[0])

    with ThreadPoolExecutor(1) as pool, receiver:
        producer = pool.submit(produce)
        frames = [(seed, gl.texels(receiver.gl_name, *SIZE)) for seed in receiver]
    producer.result()
    assert frames == [(seed, picture(seed).tobytes()) for seed in range(1, 6)]


def test_a_ring_is_read_on_the_current_stream(cuda, library, gl):
    with library.on_stream():
        sender, receiver = cuda.ring_from_gl(SIZE)
        with sender, receiver:
            for seed in ROUNDS:
                with sender.draw(timeout=20) as name:
                    gl.set_texels(name, picture(seed))
                assert receiver.advance(20)
                assert_array_equal(library.fetch(receiver.read(slowly(library, 7))), picture(seed))


def test_a_tensor_that_requires_grad_is_shown_but_never_overwritten(cuda, torch):
    texture, values = cuda.texture(SIZE, "r32f"), noise((HEIGHT, WIDTH), np.float32)
    leaf = torch.from_numpy(values).cuda().requires_grad_()
    doubled = leaf * 2
    texture.write(doubled)
    assert texture.download() == (values * 2).tobytes()
    with pytest.raises(ValueError, match="grad"):
        texture.read(leaf)
    assert doubled.requires_grad
    assert_array_equal(leaf.detach().cpu().numpy(), values)


@pytest.mark.parametrize("pinned", [False, True])
def test_a_tensor_on_the_cpu_is_copied_too(cuda, torch, pinned):
    texture, out = cuda.texture(SIZE), torch.zeros((4, HEIGHT, WIDTH), dtype=torch.uint8, pin_memory=pinned)
    tensor = torch.from_numpy(picture())
    texture.write(tensor.pin_memory() if pinned else tensor)
    assert_array_equal(texels_of(texture), picture())
    assert_array_equal(texture.read(out).permute(1, 2, 0).numpy(), picture())


def test_a_librarys_device_names_a_gpu(gl, torch, cupy):
    tensor = torch.zeros(1, device="cuda")
    assert glshare.Cuda(tensor.device).index == glshare.Cuda(cupy.zeros(1).device).index == tensor.get_device()
    assert glshare.Headless(tensor.device).renderer == gl.context.renderer


def test_arrays_on_the_gpu_are_uploaded_and_reads_make_their_own(cuda, library):
    buffer, texture = cuda.buffer(picture().nbytes), cuda.texture(SIZE)
    module = sys.modules[type(library.pictures[0]).__module__.partition(".")[0]]
    buffer.upload(library.pictures[1])
    texture.upload(library.pictures[2])
    assert_array_equal(library.fetch(buffer.read(module, shape=(HEIGHT, WIDTH, 4))), picture(1))
    assert_array_equal(library.fetch(texture.read(module)), picture(2))
    buffer.write(library.pictures[3].swapaxes(0, 1))
    assert buffer.download() == picture(3).swapaxes(0, 1).tobytes()


def test_one_hand_off_takes_tensors_of_both_libraries_on_their_own_streams(cuda, torch, cupy):
    libraries, textures = [of_torch(torch), of_cupy(cupy)], [cuda.texture(SIZE), cuda.texture(SIZE)]
    for library in libraries:
        library.pictures = [library.upload(picture(seed)) for seed in range(4)]
    machine.cu("cuCtxSynchronize")
    for seed in ROUNDS:
        with libraries[0].on_stream(), libraries[1].on_stream():
            cuda.write(zip(textures, [slowly(library, seed) for library in libraries], strict=True))
        assert [texture.download() for texture in textures] == [picture(seed).tobytes()] * 2


def test_a_tensor_that_changes_between_calls_is_looked_at_afresh(cuda, torch):
    texture, tensor = cuda.texture((4, 4), "r32f"), torch.arange(16.0, device="cuda").reshape(4, 4)
    for change in (lambda: None, lambda: tensor.add_(1), tensor.t_, lambda: tensor.set_(tensor * 2), lambda: None):
        change()
        texture.write(tensor)
        assert texture.download() == tensor.cpu().numpy().tobytes()
    texture.write(tensor, flip=True)
    assert texture.download() == tensor.flip(0).cpu().numpy().tobytes()
    versions = [texture.read(tensor)._version for _ in range(3)]
    assert versions == sorted(set(versions))
    with pytest.raises(ValueError, match="grad"):
        texture.read(tensor.requires_grad_())
    texture.write(tensor)
    texture.resize((5, 5))
    with pytest.raises(ValueError, match="expected a shape"):
        texture.write(tensor)


def test_cupy_writes_a_view_through_the_array_interface(cuda, cupy):
    buffer = cuda.buffer(32)
    for stream in (cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)):
        with stream, buffer.map(dtype="int32", shape=4, offset=8) as view:
            kernel(cupy, "spin")((1,), (1,), (np.int64(CYCLES),))
            cupy.asarray(view)[:] += 3
    assert np.frombuffer(buffer.download(), np.int32).tolist() == [0, 0, 6, 6, 6, 6, 0, 0]


def test_a_ping_pong_runs_a_librarys_own_operations(cuda, library):
    frames = cuda.ping_pong(buffers=[((5,), "float32")], burst=4)
    frames.write(library.upload(np.arange(5, dtype=np.float32)))
    with library.on_stream():
        for _ in range(6):
            frames.advance(lambda last, new: library.assign(library.from_dlpack(new), library.from_dlpack(last) * 2))
    assert frames.read(np).tolist() == [0, 64, 128, 192, 256]


def test_writing_host_memory_leaves_other_work_running(cuda, torch):
    texture, done = cuda.texture(SIZE), torch.cuda.Event()
    texture.write(picture(0))
    torch.cuda._sleep(40 * CYCLES)
    done.record()
    texture.write(picture(1))
    assert not done.query()
    assert_array_equal(texels_of(texture), picture(1))
    done.synchronize()


def test_a_cupy_kernel_writes_a_textures_surface(cuda, cupy):
    texture = cuda.texture(SIZE, "r32ui")
    with cupy.cuda.Stream(non_blocking=True), texture.map("w") as view:
        kernel(cupy, "stamp")((HEIGHT,), (WIDTH,), (np.uint64(view.surface),))
    y, x = np.indices((HEIGHT, WIDTH), np.uint32)
    assert texture.download() == (x + 1000 * y).tobytes()


@pytest.fixture
def real_cuda(cuda):
    if machine.on_test_driver():
        pytest.skip("it needs a GPU")
    return cuda


def test_a_jax_array_is_written(real_cuda):
    jax, texture = pytest.importorskip("jax"), real_cuda.texture(SIZE)
    if jax.default_backend() != "gpu":
        pytest.skip("JAX finds no GPU")
    texture.write(jax.device_put(picture()))
    assert_array_equal(texels_of(texture), picture())


def test_a_point_cloud_from_jax_grows_its_buffer(real_cuda):
    jax, buffer = pytest.importorskip("jax"), real_cuda.buffer(12)
    if jax.default_backend() != "gpu":
        pytest.skip("JAX finds no GPU")
    for number in (1, 7, 300):
        points = jax.device_put(noise((number, 3), np.float32))
        buffer.write(points, grow=True)
        assert buffer.download()[: points.nbytes] == np.asarray(points).tobytes()
    assert glshare.Cuda(points.device).index == real_cuda.index


def test_a_numba_array_is_written_and_read(real_cuda):
    numba_cuda, texture = pytest.importorskip("numba.cuda", exc_type=ImportError), real_cuda.texture(SIZE)
    if not numba_cuda.is_available():
        pytest.skip("Numba finds no GPU")
    texture.write(numba_cuda.to_device(picture(1), stream=numba_cuda.stream()))
    assert_array_equal(texels_of(texture), picture(1))
    assert_array_equal(texture.read(numba_cuda.to_device(picture(0))).copy_to_host(), picture(1))
    with real_cuda.buffer(picture().nbytes) as buffer:
        with buffer.map(shape=picture().shape) as view:
            numba_cuda.as_cuda_array(view).copy_to_device(picture(2))
        assert buffer.download() == picture(2).tobytes()
