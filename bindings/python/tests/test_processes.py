"""Rings between processes."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import glshare
import pytest

import machine
from reference import SIZE, picture


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_frames_go_both_ways_on_the_cpu_and_a_death_ends_the_ring(run, method):
    assert run("two_processes", "cpu", method) == "staged\n"


@pytest.mark.usefixtures("_between_processes")
def test_frames_go_both_ways_on_cuda(named_device, run):
    named_device("cuda-staged")
    in_place = "external" in machine.ROUTES and not machine.on_test_driver()
    assert run("two_processes", "cuda", "spawn") == ("external\n" if in_place else "staged\n")


def test_neither_end_is_held_up_before_the_other_has_begun(gl):
    sender, receiver = glshare.process_ring_to_gl(SIZE, device="cpu")
    assert not receiver.advance(0)
    with pytest.raises(TimeoutError):
        sender.write(picture(1), timeout=0.01)
    assert not receiver.advance(0.05)
    sender.write(picture(2), timeout=20)
    assert receiver.advance(20)
    assert gl.texels(receiver.gl_name, *SIZE) == picture(2).tobytes()

    for payload, exception, words in [(bytes(300), ValueError, "room for 256"), (lambda: 0, TypeError, "pickled")]:
        with pytest.raises(exception, match=words):
            sender.write(picture(), payload)
    with pytest.raises(glshare.Error, match="make a new one"):
        sender.resize((2, 2))
    with pytest.raises(TypeError, match="before its first use"):
        pickle.dumps(sender)


def test_an_end_that_is_closed_before_its_first_frame_ends_the_other(gl):
    sender, receiver = glshare.process_ring_to_gl(SIZE, device="cpu")
    sender.close()
    assert list(receiver) == []
    sender, receiver = glshare.process_ring_to_gl(SIZE, device="cpu")
    with ThreadPoolExecutor(1) as pool, receiver:
        writing = pool.submit(sender.write, picture(), timeout=20)
    assert isinstance(writing.exception(), glshare.Disconnected)


def test_an_ordinary_rings_end_says_how_to_get_one_that_travels(host):
    with pytest.raises(TypeError, match="process_ring_to_gl"):
        pickle.dumps(host.ring_to_gl(SIZE)[0])
