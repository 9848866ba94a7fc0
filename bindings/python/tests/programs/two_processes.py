"""Passes ends of rings to a child. Its arguments are the device and multiprocessing's start method."""

import multiprocessing
import os
import signal
import sys

import glshare
import numpy as np

import machine
from arrays import twin
from reference import SIZE, picture

FRAMES, AMPLE = 6, 20


def train(sender, receiver, kind):
    """Sends frames, and then checks those that come back. It has no GL context."""
    for seed in range(FRAMES):
        sender.write([twin(kind, picture(seed)).array, np.int32([seed])], {"step": seed}, timeout=AMPLE)
    with receiver:
        seeds = [seed for seed in receiver if receiver.read(np).tobytes() == picture(seed).tobytes()]
    sender.write([picture(), np.int32([0])], seeds, timeout=AMPLE)
    # The parent kills this process once it has this frame, so that the ring is never closed in good order.
    sender.write([picture(), np.int32([0])], timeout=AMPLE)
    os.kill(os.getpid(), signal.SIGSTOP)


def main():
    device, method = sys.argv[1:]
    sender, receiver = glshare.process_ring_to_gl(SIZE, buffers=[4], depth=3, device=device)
    gl_sender, device_receiver = glshare.process_ring_from_gl(SIZE, depth=2, device=device)
    arguments = sender, device_receiver, "numpy" if device == "cpu" else "gpu_dlpack"
    child = multiprocessing.get_context(method).Process(target=train, args=arguments)
    child.start()
    try:
        gl = machine.Gl(glshare.Headless())
        for seed in range(FRAMES):
            assert receiver.advance(AMPLE)
            texture, buffer = receiver.gl_names
            found = receiver.payload, gl.texels(texture, *SIZE), gl.contents(buffer, 4)
            assert found == ({"step": seed}, picture(seed).tobytes(), np.int32(seed).tobytes())
        with gl_sender:
            for seed in range(FRAMES):
                with gl_sender.draw(seed, timeout=AMPLE) as name:
                    gl.set_texels(name, picture(seed))
        assert receiver.advance(AMPLE)
        assert receiver.payload == list(range(FRAMES))
        assert receiver.advance(AMPLE)
    finally:
        child.kill()
        child.join()
    assert list(receiver) == []
    assert gl.texels(receiver.gl_name, *SIZE) == picture().tobytes()
    print(receiver.route)


if __name__ == "__main__":
    main()
