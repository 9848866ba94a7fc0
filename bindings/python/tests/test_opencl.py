"""pyopencl, which is built without GL support."""

import gc

import glshare
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from machine import opencl_queue
from reference import HEIGHT, SIZE, WIDTH, noise, picture, texels_of

cl = pytest.importorskip("pyopencl")
cla = pytest.importorskip("pyopencl.array")


def holding(values):
    return cl.Buffer(opencl_queue().context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)


def fetch(memory, like, **where):
    found = np.empty_like(like)
    cl.enqueue_copy(opencl_queue(), found, memory, **where)
    return found


def test_a_bare_buffer_holds_the_textures_own_texels(opencl):
    texture, values = opencl.texture(SIZE, "r32f"), noise((HEIGHT, WIDTH), np.float32)
    texture.write(holding(values))
    assert texture.download() == values.tobytes()
    assert_array_equal(fetch(texture.read(holding(values * 0), flip=True), values), values[::-1])
    with pytest.raises(ValueError, match=rf"\({HEIGHT}, {WIDTH}, 1\) of float32"):
        texture.write(holding(values[1:]))


@pytest.mark.parametrize(("adopted", "named"), [(True, False), (False, False), (False, True)])
def test_write_comes_after_what_is_queued_for_the_array(opencl, once_the_gil_is_free, adopted, named):
    queue = opencl_queue() if adopted else cl.CommandQueue(opencl_queue().context)
    texture, array, fresh = opencl.texture(SIZE), cla.to_device(queue, picture(0)), holding(picture(1))
    gate = cl.UserEvent(queue.context)
    cl.enqueue_copy(queue, array.data, fresh, wait_for=[gate])
    with once_the_gil_is_free(lambda: gate.set_status(cl.command_execution_status.COMPLETE)):
        texture.write(array, stream=opencl_queue() if named else None)
    assert_array_equal(texels_of(texture), picture(1))


def test_the_device_keeps_the_queue_that_it_adopted(named_device):
    name = named_device("opencl-staged").name
    device = glshare.OpenCl(cl.CommandQueue(opencl_queue().context), route="staged")
    gc.collect()
    texture = device.texture(SIZE)
    texture.write(picture())
    assert device.name == name == opencl_queue().device.name
    assert_array_equal(texels_of(texture), picture())


def test_an_array_of_another_context_or_device_is_refused(opencl, host):
    elsewhere = cl.CommandQueue(cl.Context([opencl_queue().device]))
    texture, array = opencl.texture(SIZE), cla.to_device(elsewhere, picture())
    for foreign in (array, array.data):
        with pytest.raises((ValueError, glshare.Error), match="context"):
            texture.write(foreign)
    assert not texels_of(texture).any()
    with pytest.raises(ValueError, match=r"glshare\.OpenCl"):
        host.texture(SIZE).write(array)


def test_a_buffer_is_lent_by_from_int_ptr(opencl, buffer_of, gl):
    buffer = buffer_of(opencl, picture(0).tobytes())
    for seed in (1, 2):
        with buffer.map() as view:
            lent = cl.Buffer.from_int_ptr(view.int_ptr)
            assert (lent.context, lent.size) == (opencl_queue().context, buffer.nbytes)
            assert_array_equal(fetch(lent, picture()), picture(seed - 1))
            cl.enqueue_copy(opencl_queue(), lent, holding(picture(seed)))
            with pytest.raises(BufferError, match="from_int_ptr"):
                np.from_dlpack(view)
        assert gl.contents(buffer.gl_name, buffer.nbytes) == picture(seed).tobytes()


def test_a_kernel_writes_an_image_that_is_lent_by_from_int_ptr(opencl):
    source = """kernel void stamp(write_only image2d_t image) {
        int x = get_global_id(0), y = get_global_id(1);
        write_imagef(image, (int2)(x, y), (float4)(x, y, 3, 4) / 255);
    }"""
    texture, stamp = opencl.texture(SIZE), cl.Program(opencl_queue().context, source).build().stamp
    with texture.map("w") as view:
        image = cl.Image.from_int_ptr(view.int_ptr)
        assert image.shape == SIZE
        stamp(opencl_queue(), SIZE, None, image)
    assert texels_of(texture).tolist() == [[[x, y, 3, 4] for x in range(WIDTH)] for y in range(HEIGHT)]


def test_a_buffer_that_escapes_keeps_its_memory_until_it_goes(opencl, gl):
    values, other = noise(1 << 20), opencl.buffer(4)
    buffer = opencl.buffer(values.nbytes)
    name = buffer.gl_name
    buffer.upload(values)
    with buffer.map() as view:
        escaped = cl.Buffer.from_int_ptr(view.int_ptr)
    buffer.close()
    gc.collect()
    other.download()
    assert gl.has("Buffer", name)
    assert fetch(escaped, values).shape == values.shape
    del escaped
    opencl_queue().finish()
    other.download()
    assert not gl.has("Buffer", name)


def test_a_ring_warns_once_of_arrays_on_another_queue(opencl, caplog):
    sender, receiver = opencl.ring_to_gl(SIZE)
    other = cl.CommandQueue(opencl_queue().context)
    with sender, receiver:
        for queue, warnings in [(opencl_queue(), 0), (other, 1), (other, 1)]:
            sender.write(cla.to_device(queue, picture()))
            assert receiver.advance()
            assert caplog.text.count("on another stream") == warnings
