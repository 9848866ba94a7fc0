"""What the programs for each GL library share. Their argument is the device."""

import logging
import sys

import numpy as np

import machine
from arrays import from_gpu


def open_device():
    logging.basicConfig(stream=sys.stdout)
    return machine.open_device(sys.argv[1])


def read_buffer(buffer):
    with buffer.map("r") as view:
        if sys.argv[1].startswith("cuda"):
            return from_gpu(view.int_ptr, np.empty(buffer.nbytes, np.uint8)).tobytes()
        return np.from_dlpack(view).tobytes()


def finish():
    assert machine.take_violations() == ""
    print("exact")
