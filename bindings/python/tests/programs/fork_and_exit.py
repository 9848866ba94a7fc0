"""A child collects everything. Then the parent exits with objects alive, mapped, escaped, in cycles and waited on."""

import gc
import os
import sys
import threading
import warnings

import glshare

import machine
from reference import SIZE, picture


def send_for_ever(sender, started):
    try:
        while True:
            sender.write(picture())
            started.set()
    except glshare.Disconnected:
        pass


context = glshare.Headless()
device = machine.open_device(sys.argv[1])
texture, buffer, (sender, receiver) = device.texture(SIZE), device.buffer(64), device.ring_to_gl(SIZE)
texture.write(picture(1))
sender.write(picture(2))

warnings.simplefilter("ignore", DeprecationWarning)
child = os.fork()
if child == 0:
    del context, device, texture, buffer, sender, receiver
    gc.collect()
    # The drivers' own exit handlers are not fit to run in a child.
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
assert texture.read(picture(0)).tobytes() == picture(1).tobytes()
assert receiver.advance(20)
assert machine.Gl(context).texels(receiver.gl_name, *SIZE) == picture(2).tobytes()
print("the parent goes on")

texture.cycle = [texture, device.texture(SIZE), context]
mapping = buffer.map()
view = mapping.__enter__()
escaped = view.int_ptr if isinstance(device, glshare.OpenCl) else view.__dlpack__(stream=-1)
_idle_sender, idle_receiver = device.ring_from_gl(SIZE)
threading.Thread(target=lambda: list(idle_receiver), daemon=True).start()
started = threading.Event()
threading.Thread(target=send_for_ever, args=(sender, started), daemon=True).start()
assert started.wait(20)
