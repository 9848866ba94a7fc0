"""Ctrl-C at any line of the package leaves everything usable."""

import contextlib
import itertools
import linecache
import sys
from pathlib import Path

import glshare
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from reference import SIZE, picture

PACKAGE = str(Path(glshare.__file__).parent)
# Python reports and drops an interrupt that lands in a generator while that is being collected.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def interrupted_everywhere(work):
    """Runs `work` again and again, with a KeyboardInterrupt one line later each time, and yields after each run."""
    for last_line in itertools.count():
        lines = itertools.count()

        def trace(frame, event, _, lines=lines, last_line=last_line):
            if not frame.f_code.co_filename.startswith((PACKAGE, contextlib.__file__)):
                return None
            # Python cannot deliver a signal between the end of a `with` block and a lock's release, though it traces a
            # line there.
            is_lock = event == "line" and "with self._lock" in linecache.getline(
                frame.f_code.co_filename, frame.f_lineno
            )
            if event in ("line", "call") and not is_lock and next(lines) == last_line:
                raise KeyboardInterrupt
            return trace

        earlier = sys.gettrace()
        sys.settrace(trace)
        try:
            work()
        except KeyboardInterrupt:
            pass
        else:
            if next(lines) <= last_line:
                assert last_line > 10
                return
        finally:
            sys.settrace(earlier)
        yield


def drain(receiver, read):
    """Every frame that has been sent is whole, and has its own payload."""
    while receiver.advance(0):
        assert read() == picture(receiver.payload, receiver.size).tobytes()


def test_a_ring_to_gl_goes_on(host, gl):
    sender, receiver = host.ring_to_gl(SIZE)

    def work():
        sender.write(picture(1), 1)
        receiver.advance(0)

    for _ in interrupted_everywhere(work):
        sender.write(picture(2), 2, timeout=0)
        drain(receiver, lambda: gl.texels(receiver.gl_name, *SIZE))
        assert receiver.payload == 2


def test_a_ring_from_gl_goes_on(host, gl):
    sender, receiver = host.ring_from_gl(SIZE)

    def draw(seed):
        with sender.draw(seed, timeout=0) as name:
            gl.set_texels(name, picture(seed))

    for _ in interrupted_everywhere(lambda: draw(1)):
        draw(2)
        drain(receiver, lambda: receiver.read(np).tobytes())
        assert receiver.payload == 2


def test_a_ring_that_was_being_resized_goes_on(host, gl):
    sender, receiver = host.ring_to_gl(SIZE)
    for _ in interrupted_everywhere(lambda: receiver.resize((4, 6))):
        sender.resize(SIZE)
        sender.write(picture(2), 2, timeout=0)
        assert receiver.advance(0)
        assert gl.texels(receiver.gl_name, *SIZE) == picture(2).tobytes()


def test_nothing_stays_mapped(host):
    buffer, texture = host.buffer(4), host.texture(SIZE)

    def work():
        with host.map(buffer, texture):
            pass

    for _ in interrupted_everywhere(work):
        assert (buffer.download(), texture.download()) == (bytes(4), bytes(texture.nbytes))


def test_a_ping_pong_counts_every_step_once_or_not_at_all(host):
    frames = host.ping_pong(buffers=[(2, "int32")])

    def step(last, new):
        np.asarray(new)[:] = np.asarray(last) + 1

    before = 0
    for _ in interrupted_everywhere(lambda: frames.advance(step)):
        frames.advance(step)
        found = frames.read(np)
        assert found[0] - before in (1, 2)
        assert_array_equal(found, [before := found[0]] * 2)
