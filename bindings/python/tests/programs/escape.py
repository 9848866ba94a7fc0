"""Keeps tensors past their blocks, gets rid of all else, and reads them: on the GPU by a copy, which cannot fault.

Its arguments are the libraries that take the tensors, and the devices.
"""

import gc
import importlib
import logging
import sys

import glshare
import numpy as np

import machine
from arrays import from_gpu, tensor_in

BYTES, OURS, OTHERS = 1 << 20, 0x11, 0x77


def take(library, view):
    """A function that keeps a tensor, and reads it."""
    if library == "numpy":
        return np.from_dlpack(view).copy
    if library == "capsule":
        capsule = view.__dlpack__(stream=-1)
        return lambda: from_gpu(tensor_in(capsule).data, np.empty(BYTES, np.uint8))
    tensor = importlib.import_module(library).from_dlpack(view)
    return (lambda: tensor.cpu().numpy()) if library == "torch" else tensor.get


def escape(libraries, device_name, origin):
    device = machine.open_device(device_name)
    name = gl.new_buffer(bytes(BYTES))
    buffer = device.buffer(BYTES) if origin == "made" else device.register_buffer(name)
    print(f"{device_name}: a {origin} buffer is {buffer.route}, zero_copy={buffer.zero_copy}", end=": ", flush=True)
    buffer.upload(bytes([OURS]) * BYTES)
    with buffer.map() as view:
        readers = [take(library, view) for library in libraries]
        assert all((read() == OURS).all() for read in readers)
    buffer.close()
    gl.delete("Buffer", name)
    del buffer, view, device
    gc.collect()

    # If its memory had been freed, these would be likely to get it.
    others = [gl.new_buffer(bytes([OTHERS]) * BYTES) for _ in range(4)]
    gl("glFinish")
    for library, read in zip(libraries, readers, strict=True):
        assert not (read() == OTHERS).any(), f"{library}'s tensor is in another buffer's memory"
    for other in others:
        gl.delete("Buffer", other)
    print("survived")


logging.basicConfig(stream=sys.stdout, format="(%(message)s)")
gl = machine.Gl(glshare.Headless())
for device_name in sys.argv[2:]:
    for origin in ("made", "registered"):
        try:
            escape(sys.argv[1].split(","), device_name, origin)
        except glshare.Error as error:
            if machine.CANNOT_LEND not in str(error):
                raise
            print(f"{device_name}: a {origin} buffer is refused: {error}")
assert machine.take_violations() == ""
