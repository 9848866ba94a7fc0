"""Objects work on any thread that has their context, and can be dropped on any."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import glshare
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from failures import kind_of_error
from reference import SIZE, picture, texels_of


def on_another_thread(work, *arguments):
    with ThreadPoolExecutor(1) as other:
        return other.submit(work, *arguments).result()


def test_a_thread_without_the_context_is_told_so_and_can_still_ask(device):
    texture, (_sender, receiver), frames = device.texture(SIZE), device.ring_to_gl(SIZE), device.ping_pong(SIZE)
    calls = [(texture.write, picture()), (texture.download,), (receiver.advance, 0), (frames.advance, print)]
    calls += [(device.texture, SIZE), (device.ring_to_gl, SIZE), (texture.map().__enter__,), (texture.read, np)]
    assert [on_another_thread(kind_of_error, *call) for call in calls] == ["WrongThread"] * len(calls)
    assert on_another_thread(kind_of_error, glshare.Host) == "NoContext"
    assert on_another_thread(lambda: (texture.gl_name, frames.gl_name)) == (texture.gl_name, frames.gl_name)
    assert not texels_of(texture).any()


def test_the_thread_is_blamed_only_if_it_did_not_make_the_object(host, context):
    texture = host.texture(SIZE)

    def write_in_another_context():
        _other = glshare.Headless()
        return kind_of_error(texture.write, picture())

    assert on_another_thread(write_in_another_context) == "WrongThread"
    context.make_not_current()
    kind = kind_of_error(texture.write, picture())
    context.make_current()
    assert kind == "NoContext"


def test_objects_follow_their_context_to_another_thread_and_back(device, context, gl):
    texture, buffer, (sender, receiver) = device.texture(SIZE), device.buffer(8), device.ring_to_gl(SIZE)
    sender.write(picture(2))

    def use():
        context.make_current()
        texture.write(picture(1))
        buffer.write(np.arange(8, dtype=np.uint8))
        assert receiver.advance(20)
        made_there = device.texture(SIZE)
        made_there.write(picture(3))
        context.make_not_current()
        return made_there

    context.make_not_current()
    made_there = on_another_thread(use)
    context.make_current()
    assert_array_equal(texture.read(np), picture(1))
    assert buffer.download() == bytes(range(8))
    assert gl.texels(receiver.gl_name, *SIZE) == picture(2).tobytes()
    assert_array_equal(texels_of(made_there), picture(3))


def test_a_context_that_is_current_elsewhere_says_how_to_get_it(gl):
    with pytest.raises(glshare.Error, match="make_not_current"):
        on_another_thread(gl.context.make_current)


def test_what_outlives_its_thread_and_its_context_gives_its_memory_back(gl):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    def job():
        context, texture = glshare.Headless(), glshare.Host().texture((2048, 1024))
        texture.write(np.ones((1024, 2048), np.uint8))
        return context, texture

    def run_jobs(number):
        for _ in range(number):
            watched = weakref.ref(on_another_thread(job)[1])
            gc.collect()
            assert watched() is None
        return resident()

    # Each job that leaked would keep at least its texture's 8 MiB and as much for staging.
    before = run_jobs(2)
    assert run_jobs(8) - before < 48 << 20
