"""`Texture.write` and `Texture.read`."""

import array
import ctypes
import math
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import reference
from arrays import DlpackOnly, tensor_in, twin
from reference import DTYPES, FORMATS, HEIGHT, SIZE, WIDTH, assert_rounded, noise, picture, texels_of


def as_image(values, layout):
    return {"hwc": values, "chw": np.moveaxis(values, 0, -1), "hw": values[..., None]}[layout]


def shape_for(layout, channels, sides=(HEIGHT, WIDTH)):
    return {"hwc": (*sides, channels), "chw": (channels, *sides), "hw": sides}[layout]


def test_bytes_arrive_exactly_in_a_texture_of_the_apps_own(pair, gl):
    name, out = gl.new_texture(*SIZE), twin(pair.kind, picture(0))
    with pair.device.register_texture(name) as texture:
        texture.write(twin(pair.kind, picture(1)).array)
        assert gl.texels(name, *SIZE) == picture(1).tobytes()
        gl.set_texels(name, picture(2))
        assert texture.read(out=out.array) is out.array
        assert_array_equal(out.fetch(), picture(2))
    assert gl.has("Texture", name)
    gl.delete("Texture", name)


def test_known_values_are_scaled_rounded_and_flipped(device):
    texture = device.texture((2, 2))
    planes = np.float32([[[-1, 1], [0, 9]], [[1, -1], [-9, np.nan]], [[-0.5, 0.5], [np.inf, -np.inf]]])
    texture.write(planes, layout="chw", flip=True, value_range=(-1, 1))
    assert list(texture.download()) == [128, 0, 255, 255, 255, 0, 0, 255, 0, 255, 64, 255, 255, 0, 191, 255]


@pytest.mark.parametrize("layout", ["hwc", "chw", "hw"])
def test_the_layout_is_told_from_the_shape(pair, layout):
    texture, values = pair.device.texture(SIZE), noise(shape_for(layout, 3), np.float32)
    texture.write(twin(pair.kind, values).array)
    texels = texels_of(texture)
    assert_rounded(texels, reference.written(as_image(values, layout), "rgba8"))

    out = twin(pair.kind, np.zeros_like(values))
    texture.read(out.array)
    found = as_image(out.fetch(), layout)
    assert_rounded(found, reference.read(texels, np.float32, found.shape[-1]))


def scattered(choose, shape, dtype, *, backwards, broadcast):
    """A base of noise, and a function that gives the same oddly strided view of it or of any array like it."""
    order = choose.sample(range(len(shape)), len(shape))
    repeated = [broadcast and choose.random() < 0.2 for _ in shape]
    lengths = [1 if repeated[axis] else shape[axis] for axis in order]
    steps, starts = [choose.choice([1, 1, 2, 3]) for _ in shape], [choose.choice([0, 0, 1, 3]) for _ in shape]
    ends = [start + length * step for start, length, step in zip(starts, lengths, steps, strict=True)]
    whole = [end + choose.choice([0, 0, 2]) for end in ends]
    directions = tuple(slice(None, None, choose.choice([1, -1]) if backwards else 1) for _ in shape)

    def view_of(base):
        view = base.reshape(whole)[tuple(map(slice, starts, ends, steps))][directions].transpose(np.argsort(order))
        strides = [0 if repeat else stride for repeat, stride in zip(repeated, view.strides, strict=True)]
        return np.lib.stride_tricks.as_strided(view, shape, strides)

    return noise(math.prod(whole), dtype, choose.getrandbits(32)), view_of


def cases(pair, *, broadcast):
    """Five for each format, the same on every run."""
    choose = random.Random(pair.kind)
    for texture_format, (_, most) in FORMATS.items():
        # OpenCL need not have images of two channels.
        if most == 2 and pair.name.startswith("opencl"):
            continue
        size = choose.choice([(1, 1), (3, 3), (4, 2), (33, 1), (1, 9), (13, 7), (37, 18)])
        with pair.device.texture(size, texture_format) as texture:
            for _ in range(5):
                layout, dtype = choose.choice(["hwc", "chw", "hwc", "chw", "hw"]), choose.choice(DTYPES)
                shape = shape_for(layout, choose.randint(1, most), size[::-1])
                base, view_of = scattered(choose, shape, dtype, backwards=pair.kind != "torch", broadcast=broadcast)
                ranges = [(16, 235), (255, 0)] if np.issubdtype(dtype, np.integer) else [(-1, 1), (1, 0), (0.25, 0.75)]
                options = {"flip": choose.random() < 0.5, "value_range": choose.choice([None, None, *ranges])}
                case = f"{texture}: {layout} {shape} of {base.dtype}, strides {view_of(base).strides}, {options}"
                yield texture, layout, base, view_of, options, case


def test_any_strides_type_flip_and_range_are_written_as_numpy_computes(pair):
    for texture, layout, base, view_of, options, case in cases(pair, broadcast=True):
        source = twin(pair.kind, view_of(base), base)
        texture.write(source.array, layout=None if layout == "hw" else layout, **options)
        expected = reference.written(as_image(view_of(base), layout), texture.format, **options)
        assert_rounded(texels_of(texture), expected, case)
        assert_array_equal(source.fetch(), base, case)


def test_any_strides_type_flip_and_range_are_read_and_the_gaps_are_left_alone(pair):
    for seed, (texture, layout, base, view_of, options, case) in enumerate(cases(pair, broadcast=False)):
        stored, channels = FORMATS[texture.format]
        texels, out = noise((*texture.size[::-1], channels), stored, seed), twin(pair.kind, view_of(base), base)
        texture.upload(texels)
        texture.read(out.array, layout=None if layout == "hw" else layout, **options)
        after = out.fetch()
        found = as_image(view_of(after), layout)
        assert_rounded(found, reference.read(texels, base.dtype, found.shape[-1], **options), case)
        view_of(after)[...] = view_of(base)
        assert_array_equal(after, base, f"a gap was written: {case}")


@pytest.mark.parametrize(("target", "size"), [("3d", (5, 7, 3)), ("2d_array", (5, 7, 3)), ("cube_map", (5, 5))])
def test_every_layer_is_copied_and_flipped_by_itself(pair, target, size):
    if target == "cube_map" and pair.name == "cuda-registered":
        pytest.skip("CUDA registers a cube map only face by face")
    texture = pair.device.texture(size, target=target)
    assert texture.size == (*size, 6)[:3]
    planes = noise((3, *texture.size[::-1]), np.float16)
    texture.write(twin(pair.kind, planes).array, flip=True)
    texels = texels_of(texture)
    assert_rounded(texels, reference.written(as_image(planes, "chw"), "rgba8", flip=True))

    out = twin(pair.kind, np.zeros_like(texels))
    texture.read(out.array)
    assert_array_equal(out.fetch(), texels)


def test_a_negative_stride_that_was_divided_as_unsigned_is_understood(host):
    class LikeCupy(DlpackOnly):
        def __dlpack__(self):
            capsule = self.view.__dlpack__()
            tensor_in(capsule).strides[0] = self.view.strides[0] % 2**64 // self.view.itemsize
            return capsule

    texture, values = host.texture(SIZE, "r32f"), noise((HEIGHT, WIDTH), np.float32)[::-1]
    texture.write(LikeCupy(values))
    assert texture.download() == values.tobytes()


def test_an_integer_texture_takes_whole_numbers_as_they_are(device):
    texture, values = device.texture(SIZE, "r32ui"), noise((HEIGHT, WIDTH), np.uint16)
    texture.write(values)
    assert texture.download() == values.astype(np.uint32).tobytes()
    assert_array_equal(texture.read(np.zeros(values.shape, np.float32)), values)


def test_the_standard_librarys_buffers_are_arrays_too(device):
    texture, data = device.texture(SIZE), picture().tobytes()
    texture.write(memoryview(data).cast("B", (HEIGHT, WIDTH, 4)))
    assert texture.download() == data
    assert bytes(texture.read((ctypes.c_uint8 * 4 * WIDTH * HEIGHT)())) == data

    floats = array.array("f", bytes(4 * WIDTH * HEIGHT))
    texture.read(memoryview(floats).cast("B").cast("f", (HEIGHT, WIDTH)), value_range=(0, 255))
    assert list(floats) == list(data[::4])


@pytest.mark.parametrize("method", ["write", "read"])
def test_a_copy_lets_other_threads_run(device, method, once_the_gil_is_free):
    copy, values, ran = getattr(device.texture((64, 64)), method), picture(size=(64, 64)), []
    copy(values)
    with once_the_gil_is_free(lambda: ran.append(True)):
        for _ in range(5000):
            copy(values)
            if ran:
                break
        assert ran
