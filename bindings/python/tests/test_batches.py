"""`Device.map`, `Device.write` and `Device.read`: any number of objects in one hand-off."""

import glshare
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import machine
from arrays import twin
from reference import HEIGHT, SIZE, WIDTH, noise, picture

IDS = np.full((HEIGHT, WIDTH), 16777217, np.int32)
VALUES = [picture(1), noise((HEIGHT, WIDTH), np.float32), IDS, noise((40,))]


def objects_of(device):
    return [*(device.texture(SIZE, name) for name in ("rgba8", "r32f", "r32i")), device.buffer(40)]


def test_textures_and_buffers_are_written_and_read_together(pair):
    objects, outs = objects_of(pair.device), [twin(pair.kind, np.zeros_like(each)) for each in VALUES]
    pair.device.write({shared: twin(pair.kind, each).array for shared, each in zip(objects, VALUES, strict=True)})
    assert [shared.download() for shared in objects] == [each.tobytes() for each in VALUES]
    returned = pair.device.read(zip(objects, [out.array for out in outs], strict=True), flip=True)
    assert all(found is out.array for found, out in zip(returned, outs, strict=True))
    for out, expected in zip(outs, [each[::-1] for each in VALUES[:3]] + VALUES[3:], strict=True):
        assert_array_equal(out.fetch(), expected)


def test_a_read_of_many_makes_their_arrays_and_a_range_spares_integers(host):
    objects = objects_of(host)
    host.write(zip(objects, VALUES, strict=True))
    colour, depth, ids, data = host.read(objects, value_range=(255, 0))
    assert_array_equal(colour, 255 - VALUES[0], strict=True)
    np.testing.assert_allclose(depth, 255 - 255 * VALUES[1], atol=1e-4)
    assert_array_equal(ids, IDS, strict=True)
    assert_array_equal(data, VALUES[3], strict=True)


def test_each_call_is_one_round_trip(named_device):
    cuda = named_device("cuda-registered")
    if not machine.on_test_driver():
        pytest.skip("only the test driver counts calls")
    textures = [cuda.texture(SIZE) for _ in range(20)]
    before = machine.calls("cuGraphicsMapResources")
    cuda.write({texture: twin("gpu_dlpack", picture(seed)).array for seed, texture in enumerate(textures)})
    together = cuda.read(dict.fromkeys(textures, np))
    with cuda.map(*textures, mode="r"):
        one_by_one = [texture.read(np) for texture in textures]
    assert machine.calls("cuGraphicsMapResources") - before == 3
    assert_array_equal(together, [picture(seed) for seed in range(20)])
    assert_array_equal(one_by_one, together)


def test_each_object_of_a_map_can_have_options_of_its_own(host):
    source, target, texture = host.buffer(16), host.buffer(16), host.texture((2, 2), "r8")
    source.write(np.float32([1, 2, 3, 4]))
    with host.map(source.map("r", dtype="float32"), target.map("w", dtype="int32", shape=(2, 2)), texture) as views:
        floats, wholes, texels = map(np.asarray, views)
        assert not floats.flags.writeable
        texels[..., 0] = wholes[:] = floats.reshape(2, 2)
    assert (target.read(dtype="int32").tolist(), list(texture.download())) == ([1, 2, 3, 4], [1, 2, 3, 4])


def test_a_map_can_be_kept_for_every_frame_until_a_resize(host):
    buffer = host.buffer(8)
    kept = buffer.map(dtype="int32")
    for _ in range(3):
        with host.map(kept) as (view,):
            np.asarray(view)[:] += 2
    assert buffer.read(dtype="int32").tolist() == [6, 6]
    buffer.resize(4)
    with pytest.raises(ValueError, match="resized since"), host.map(kept):
        pass


def test_one_bad_array_or_object_changes_nothing(host):
    good, bad = host.texture(SIZE), host.texture(SIZE)
    with pytest.raises(ValueError, match="expected a shape"):
        host.write({good: picture(), bad: picture(size=(2, 2))})
    with pytest.raises(ValueError, match="twice"), host.map(good, bad, good):
        pass
    with bad.map(), pytest.raises(glshare.Error, match="mapped"), host.map(good, bad):
        pass
    assert good.download() == bytes(good.nbytes)


def test_an_object_of_another_device_is_refused(cuda, named_device):
    own, foreign = cuda.texture(SIZE), named_device("host-staged").texture(SIZE)
    for objects in ([own, foreign], [foreign]):
        with pytest.raises(ValueError, match="another device"):
            cuda.write(dict.fromkeys(objects, picture()))
        with pytest.raises(ValueError, match="another device"), cuda.map(*objects):
            pass
    assert own.download() == foreign.download() == bytes(own.nbytes)
