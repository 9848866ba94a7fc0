"""Rings, with the device's end on another thread."""

import gc
import itertools
import signal
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_size_t

import glshare
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import reference
from arrays import twin
from reference import HEIGHT, SIZE, WIDTH, assert_rounded, noise, picture

FRAMES = 20
# Seconds, for a wait that should be short.
AMPLE = 20


def test_a_fifo_gives_gl_every_frame_of_a_thread_in_order(pair, gl):
    sender, receiver = pair.device.ring_to_gl(SIZE, depth=3)

    def produce():
        with sender:
            for seed in range(FRAMES):
                sender.write(twin(pair.kind, picture(seed)).array, {"seed": seed}, flip=True, timeout=AMPLE)

    with ThreadPoolExecutor(1) as pool, receiver:
        assert receiver.route == pair.name.split("-")[1]
        producer = pool.submit(produce)
        frames = [(payload, gl.texels(receiver.gl_name, *SIZE)) for payload in receiver]
    producer.result()
    assert frames == [({"seed": seed}, picture(seed)[::-1].tobytes()) for seed in range(FRAMES)]


def test_a_fifo_gives_a_thread_every_frame_of_gls_in_order(pair, gl):
    sender, receiver = pair.device.ring_from_gl(SIZE, depth=3)

    def consume():
        out, frames = twin(pair.kind, np.zeros((3, HEIGHT, WIDTH), np.float32)), []
        with receiver:
            for seed in receiver:
                receiver.read(out.array, value_range=(-1, 1))
                frames.append((seed, out.fetch()))
        return frames

    with ThreadPoolExecutor(1) as pool, sender:
        consumer = pool.submit(consume)
        for seed in range(FRAMES):
            with sender.draw(seed, timeout=AMPLE) as name:
                gl.set_texels(name, picture(seed))
    assert [seed for seed, _ in consumer.result()] == list(range(FRAMES))
    for seed, planes in consumer.result():
        assert_rounded(np.moveaxis(planes, 0, -1), reference.read(picture(seed), np.float32, 3, value_range=(-1, 1)))


def test_latest_never_waits_for_gl_and_ends_on_the_newest_frame(device, gl):
    sender, receiver = device.ring_to_gl(SIZE, depth=3, latest=True)
    with ThreadPoolExecutor(1) as pool, sender:
        pool.submit(lambda: [sender.write(picture(seed), seed, timeout=AMPLE) for seed in range(FRAMES)]).result()
    frames = [(seed, gl.texels(receiver.gl_name, *SIZE)) for seed in receiver]
    assert len(frames) <= 3
    assert frames[-1] == (FRAMES - 1, picture(FRAMES - 1).tobytes())


def test_latest_gives_a_thread_whole_frames_that_only_get_newer(device, gl):
    sender, receiver = device.ring_from_gl(SIZE, depth=3, latest=True)
    with ThreadPoolExecutor(1) as pool, sender:
        consumer = pool.submit(lambda: [(seed, receiver.read(picture())) for seed in receiver])
        for seed in range(FRAMES):
            with sender.draw(seed, timeout=AMPLE) as name:
                gl.set_texels(name, picture(seed))
    seeds = [seed for seed, _ in consumer.result()]
    assert seeds == sorted({*seeds, FRAMES - 1})
    for seed, found in consumer.result():
        assert_array_equal(found, picture(seed))


def test_two_threads_share_a_sender(device, gl):
    sender, receiver = device.ring_to_gl(SIZE)
    with ThreadPoolExecutor(2) as pool, receiver:
        sends = [pool.submit(sender.write, picture(seed), seed, timeout=AMPLE) for seed in range(FRAMES)]
        frames = [(receiver.payload, gl.texels(receiver.gl_name, *SIZE)) for _ in sends if receiver.advance(AMPLE)]
    assert [send.result() for send in sends] == [None] * FRAMES
    assert sorted(frames) == [(seed, picture(seed).tobytes()) for seed in range(FRAMES)]


def test_a_timeout_leaves_the_last_frame_and_loses_none(device, gl):
    sender, receiver = device.ring_to_gl(SIZE, depth=2)
    assert not receiver.advance(0)
    assert receiver.payload is None
    sender.write(picture(0), 0)
    sender.write(picture(1), 1)
    with pytest.raises(TimeoutError):
        sender.write(picture(2), 2, timeout=0.001)
    assert [receiver.advance(AMPLE) and receiver.payload for _ in range(2)] == [0, 1]
    assert not receiver.advance(0.001)
    assert (receiver.payload, gl.texels(receiver.gl_name, *SIZE)) == (1, picture(1).tobytes())
    with pytest.raises(ValueError, match="timeout"):
        receiver.advance(-1)


def test_a_resize_is_for_later_frames(device, gl):
    (sender, receiver), larger = device.ring_to_gl(SIZE), (20, 9)
    sender.write(picture(0), "before")
    receiver.resize(larger)
    with pytest.raises(ValueError, match=r"\(9, 20\)"):
        sender.write(picture(1), "refused")
    sender.write(picture(2, larger), "after")
    sender.close()
    frames = [(payload, receiver.size, gl.texels(receiver.gl_name, *receiver.size)) for payload in receiver]
    assert frames == [("before", SIZE, picture(0).tobytes()), ("after", larger, picture(2, larger).tobytes())]


def test_the_devices_end_resizes_from_its_own_thread(device, gl):
    (sender, receiver), sizes = device.ring_to_gl(SIZE), [SIZE, (20, 9), (20, 9), (3, 30)]

    def produce():
        with sender:
            for seed, size in enumerate(sizes):
                sender.resize(size)
                sender.write(picture(seed, size), timeout=AMPLE)

    with ThreadPoolExecutor(1) as pool, receiver:
        producer = pool.submit(produce)
        frames = [(receiver.size, gl.texels(receiver.gl_name, *receiver.size)) for _ in receiver]
    producer.result()
    assert frames == [(size, picture(seed, size).tobytes()) for seed, size in enumerate(sizes)]


def test_a_receiving_device_chooses_the_size_that_gl_draws(device, gl):
    sender, receiver = device.ring_from_gl(SIZE)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(receiver.resize, (20, 9)).result()
    with sender.draw() as name:
        gl.set_texels(name, picture(1, sender.size))
    assert receiver.advance(AMPLE)
    assert_array_equal(receiver.read(np), picture(1, (20, 9)))


def test_a_size_that_gl_refuses_is_reported_to_the_end_that_asked(host):
    sender, receiver = host.ring_to_gl(SIZE)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(sender.resize, (1 << 20, 1)).result()
        with pytest.raises(TimeoutError):
            pool.submit(sender.write, picture(), timeout=0.01).result()
    assert not receiver.advance(0)
    with pytest.raises(ValueError, match="limit"):
        sender.write(picture())
    sender.write(picture())
    assert receiver.advance(AMPLE)
    assert receiver.size == SIZE


def test_a_frame_holds_several_textures_and_buffers(pair, gl):
    contents = {"size": [SIZE, (5, 2)], "format": ["rgba8", "r32ui"], "buffers": [((4, 3), "float32")]}
    values = [picture(1), noise((2, 5), np.uint16).astype(np.uint32), noise((4, 3), np.float32)]
    to_gl, in_gl = pair.device.ring_to_gl(**contents)
    to_gl.write([twin(pair.kind, each).array for each in values], value_range=(0, 255))
    assert in_gl.advance(AMPLE)
    assert gl.texels(in_gl.gl_name, *SIZE) == values[0].tobytes()
    assert gl.contents(in_gl.gl_names[2], 48) == values[2].tobytes()

    from_gl, on_device = pair.device.ring_from_gl(**contents)
    with from_gl.draw() as (colour, ids, points):
        in_gl.copy_to(colour)
        in_gl.copy_to(ids, 1)
        gl("glCopyNamedBufferSubData", in_gl.gl_names[2], points, c_size_t(0), c_size_t(0), c_size_t(48))
    assert on_device.advance(AMPLE)
    for found, expected in zip(on_device.read(np), values, strict=True):
        assert_array_equal(found, expected, strict=True)
    with pytest.raises(ValueError, match="list of 3 arrays"):
        to_gl.write(values[0])


def test_a_drawing_that_raises_is_never_seen(device, gl):
    sender, receiver = device.ring_from_gl(SIZE)
    with pytest.raises(ZeroDivisionError), sender.draw("spoilt"):
        raise ZeroDivisionError
    sender.resize((20, 9))
    with sender, sender.draw("whole") as name:
        gl.set_texels(name, picture(1, (20, 9)))
    assert [(payload, receiver.size) for payload in receiver] == [("whole", (20, 9))]
    assert_array_equal(receiver.read(picture(0, (20, 9))), picture(1, (20, 9)))


def test_a_frame_is_copied_to_a_texture_that_keeps_its_name(device):
    (sender, receiver), texture = device.ring_to_gl(SIZE), device.texture(SIZE)
    sender.write(picture())
    assert receiver.advance(AMPLE)
    receiver.copy_to(texture)
    assert texture.download() == picture().tobytes()


@pytest.mark.parametrize("how", ["closed", "collected"])
def test_a_receiver_gets_what_was_sent_and_then_disconnected(device, gl, how):
    sender, receiver = device.ring_to_gl(SIZE)
    sender.write(picture())
    if how == "closed":
        sender.close()
    else:
        del sender
    assert receiver.advance(AMPLE)
    with pytest.raises(glshare.Disconnected):
        receiver.advance(AMPLE)
    assert gl.texels(receiver.gl_name, *SIZE) == picture().tobytes()


def test_closing_the_receiver_ends_a_senders_wait(device):
    sender, receiver = device.ring_to_gl(SIZE, depth=2)
    with ThreadPoolExecutor(1) as pool, receiver:
        producer = pool.submit(lambda: [sender.write(picture(), timeout=AMPLE) for _ in itertools.count()])
        assert receiver.advance(AMPLE)
    assert isinstance(producer.exception(), glshare.Disconnected)


def test_a_wait_lets_other_threads_run(device, once_the_gil_is_free):
    sender, receiver = device.ring_to_gl(SIZE)
    with once_the_gil_is_free(lambda: sender.write(picture(), "sent")):
        assert receiver.advance(AMPLE)
    assert receiver.payload == "sent"


def test_ctrl_c_ends_a_wait_and_the_ring_goes_on(device, once_the_gil_is_free):
    sender, receiver = device.ring_to_gl(SIZE)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), once_the_gil_is_free(lambda: signal.raise_signal(signal.SIGINT)):
            receiver.advance()
    finally:
        signal.signal(signal.SIGINT, handler)
    sender.write(picture(), "sent")
    assert receiver.advance(AMPLE)
    assert receiver.payload == "sent"


@pytest.mark.parametrize("latest", [False, True])
def test_payloads_are_the_very_objects_and_are_let_go(host, latest):
    sender, receiver = host.ring_to_gl(SIZE, latest=latest)
    payloads = [{seed} for seed in range(3)]
    watched = [weakref.ref(payload) for payload in payloads]
    while payloads:
        sender.write(picture(), payloads.pop())
    assert receiver.advance(AMPLE)
    assert receiver.payload is watched[0 if latest else 2]()
    sender.close()
    receiver.close()
    del sender, receiver
    gc.collect()
    assert [payload() for payload in watched] == [None] * 3
