"""Arrays as they come: every element type, batches, BGR, an automatic range, video frames and mip levels."""

import logging

import glshare
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from arrays import twin
from reference import HEIGHT, SIZE, WIDTH, noise, picture, texels_of

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


def test_every_integer_type_reaches_an_integer_texture_exactly(pair):
    texture = pair.device.texture((3, 1), "r32i")
    for dtype in INTEGERS:
        limits = np.iinfo(dtype)
        values = np.array([[max(limits.min, -16777217), 1, min(limits.max, 16777217)]], dtype)
        out = twin(pair.kind, np.zeros_like(values))
        texture.write(twin(pair.kind, values).array)
        assert np.frombuffer(texture.download(), np.int32).tolist() == values[0].tolist()
        texture.read(out.array)
        assert_array_equal(out.fetch(), values)


def test_doubles_and_masks_become_texels(pair):
    texture = pair.device.texture((3, 1), "r8")
    for values, expected in [(np.float64([[0.2, -1, 1]]), [51, 0, 255]), (np.bool_([[1, 0, 1]]), [255, 0, 255])]:
        texture.write(twin(pair.kind, values).array)
        assert list(texture.download()) == expected


def test_leading_ones_are_ignored(host):
    texture = host.texture(SIZE)
    for seed, (arrange, layout) in enumerate(
        [
            (lambda image: image[None], None),
            (lambda image: image[None], "nhwc"),
            (lambda image: image.transpose(2, 0, 1)[None], None),
            (lambda image: image.transpose(2, 0, 1)[None, None], "nchw"),
        ]
    ):
        texture.write(arrange(picture(seed)), layout=layout)
        assert_array_equal(texels_of(texture), picture(seed))
    assert_array_equal(texture.read(layout="nchw"), picture(3).transpose(2, 0, 1)[None], strict=True)


def test_a_batch_fills_an_array_texture(pair):
    texture, batch = pair.device.texture((*SIZE, 5), target="2d_array"), noise((5, 4, HEIGHT, WIDTH))
    texture.write(twin(pair.kind, batch).array)
    assert_array_equal(texels_of(texture), batch.transpose(0, 2, 3, 1))
    assert_array_equal(texture.read(np, layout="nchw"), batch, strict=True)
    assert_array_equal(texture.read(np, layout="nhwc"), texels_of(texture), strict=True)


def test_a_shape_with_two_readings_keeps_the_old_one_and_warns_once(host, caplog):
    texture, values = host.texture((*SIZE, 3), target="2d_array"), noise((3, 3, HEIGHT, WIDTH))
    with caplog.at_level(logging.WARNING, "glshare"):
        texture.write(values, layout="nchw")
        assert_array_equal(texels_of(texture)[..., :3], values.transpose(0, 2, 3, 1))
        assert not caplog.messages
        for dtype in (np.uint8, np.uint16):
            texture.write(values.astype(dtype), value_range=(0, 255))
    assert_array_equal(texels_of(texture)[..., :3], values.transpose(1, 2, 3, 0))
    assert len(caplog.messages) == 1
    assert "pass `layout`" in caplog.text


def test_bgr_swaps_red_and_blue_and_keeps_alpha(device):
    texture = device.texture(SIZE)
    texture.write(picture(), order="bgr")
    assert_array_equal(texels_of(texture), picture()[..., [2, 1, 0, 3]])
    assert_array_equal(texture.read(np.empty((HEIGHT, WIDTH, 3), np.uint8), order="bgr"), picture()[..., :3])


def test_an_automatic_range_spans_the_finite_values(pair):
    texture = pair.device.texture((5, 1), "r8")
    texture.write(twin(pair.kind, np.float32([[-30, -10, 70, np.inf, np.nan]])).array, value_range="auto")
    assert list(texture.download()) == [0, 51, 255, 255, 0]
    with pytest.raises(ValueError, match="only for writing"):
        texture.read(np, value_range="auto")


def test_a_read_makes_an_array_of_the_textures_own_kind(host):
    colour, depth = host.texture(SIZE), host.texture(SIZE, "r16f")
    colour.write(picture())
    assert_array_equal(colour.read(), picture(), strict=True)
    np.testing.assert_allclose(colour.read(dtype="float32", layout="chw"), picture().transpose(2, 0, 1) / 255, 1e-6)
    assert_array_equal(depth.read(), np.zeros((HEIGHT, WIDTH), np.float16), strict=True)
    with pytest.raises(TypeError, match="logging cannot make an array"):
        colour.read(logging)


@pytest.mark.parametrize(("side", "name"), [(4, "rgba8"), (2, "rg8")])
def test_an_array_that_a_read_makes_has_its_channels_last_even_if_its_shape_fits_both_ways(host, side, name):
    texels = np.arange(side**3, dtype=np.uint8).reshape(side, side, side)
    texture, frames = host.texture((side, side), name), host.ping_pong((side, side), name)
    texture.upload(texels)
    frames.write(texels, layout="hwc")
    sender, receiver = host.ring_from_gl((side, side), name)
    with sender.draw() as drawn, host.register_texture(drawn) as slot:
        slot.upload(texels)
    assert receiver.advance()
    for found in (texture.read(), host.read([texture])[0], frames.read(), receiver.read()):
        assert_array_equal(found, texels)


def test_mip_levels_follow_the_write(device_with_mipmaps, gl):
    device = device_with_mipmaps
    texture, values = device.texture((4, 4), mipmaps=True), np.zeros((4, 4), np.uint8)
    for grey in (200, 40):
        values[:, ::2] = grey
        texture.write(values, mipmaps=True)
        assert list(gl.texels(texture.gl_name, 1, 1, level=2)) == [grey // 2] * 3 + [255]
    plain = device.texture((4, 4))
    with pytest.raises(ValueError, match="one mip level"):
        plain.write(values, mipmaps=True)
    assert not texels_of(plain).any()


# A frame of 6x4 texels, and its colours in BT.601 with the full range, as JPEG defines them.
LUMA, (U, V) = noise((4, 6), seed=1), noise((2, 2, 3), seed=2)
_U, _V = (plane.repeat(2, 0).repeat(2, 1) - 128.0 for plane in (U, V))
COLOURS = np.stack([LUMA + 1.402 * _V, LUMA - 0.344136 * _U - 0.714136 * _V, LUMA + 1.772 * _U], -1).clip(0, 255)
NV12 = np.vstack([LUMA, np.stack([U, V], -1).reshape(2, 6)])
VIDEO = [
    ("nv12", [NV12]),
    ("nv12", [NV12.ravel()]),
    ("nv12", [LUMA, np.stack([U, V], -1)]),
    ("nv21", [LUMA, np.stack([V, U], -1).reshape(2, 6)]),
    ("i420", [LUMA, U, V]),
    ("i420", [np.concatenate([LUMA.ravel(), U.ravel(), V.ravel()]).reshape(6, 6)]),
    ("yuyv", [np.stack([LUMA, NV12[4:].repeat(2, 0)], -1)]),
    ("p010", [NV12.astype(np.uint16) << 8]),
]


def test_video_frames_become_rgb(pair):
    texture = pair.device.texture((6, 4))
    for name, planes in VIDEO:
        arrays = [twin(pair.kind, plane).array for plane in planes]
        texture.upload(bytes(96))
        texture.write_yuv(arrays if len(arrays) > 1 else arrays[0], name, matrix="bt601", full_range=True, flip=True)
        # Four times an 8-bit sample is 0.3% short of its 10-bit equal.
        np.testing.assert_allclose(texels_of(texture)[::-1, :, :3], COLOURS, atol=1.5 if name == "p010" else 0.51)

    padded = np.pad(NV12, [(0, 0), (1, 3)])
    texture.write_yuv(twin(pair.kind, padded[:, 1:7], padded).array, matrix="bt601", full_range=True)
    np.testing.assert_allclose(texels_of(texture)[..., :3], COLOURS, atol=0.51)


def test_a_video_frame_that_does_not_fit_is_refused(host):
    texture = host.texture((6, 4))
    for arguments, exception, words in [
        ([LUMA], ValueError, r"\(4, 6\), \(2, 6\).*not \(4, 6\)"),
        ([NV12.T], ValueError, "no gaps"),
        ([[LUMA, U]], ValueError, r"\(2, 3\)"),
        ([NV12, "p010"], TypeError, "uint16"),
        ([NV12, "yv12"], ValueError, "nv12, nv21"),
    ]:
        with pytest.raises(exception, match=words):
            texture.write_yuv(*arguments)
    assert not texels_of(texture).any()


def test_a_headless_context_is_made_on_the_gpu_that_is_named(named_device, gl):
    cuda = named_device("cuda-auto")
    with pytest.raises(ValueError, match="no GPU 99"):
        glshare.Headless(99)
    assert glshare.Headless(f"cuda:{cuda.index}").renderer == gl.context.renderer
