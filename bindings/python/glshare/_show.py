"""`show`: an array in a window.

Each window is a process of its own, which runs `_viewer`. So it stays responsive while the program is busy, it shares
no GL or X11 state with the program, and nothing that happens to it can stop the program.

Frames reach it through a ring between processes. Every call converts its array into the ring's open draft, so the last
picture is never lost. A thread publishes that draft whenever the viewer asks for a frame. So the ring is never full,
and the GPU switches to the viewer only as often as that draws.
"""

import atexit
import contextlib
import logging
import math
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from . import _glshare, _pictures, _processes, _streams
from ._arrays import Array, gpu_of, is_instance
from ._copies import Copies
from ._formats import Image, image_of
from ._layouts import Layout, Options, Order, ValueRange, options_of
from ._links import slices
from ._pictures import Pictures, read_shape
from ._streams import DeviceId
from ._torch import eager

# The viewer draws one frame, one is on its way, and one is the draft.
_DEPTH = 3
# How long a viewer may take to open its window, in seconds.
_LONGEST_START = 60
_START_VIEWER = "import sys; sys.path.insert(0, sys.argv[1]); from glshare._viewer import main; main(*sys.argv[2:])"

_windows: dict[str, "Window"] = {}
_windows_lock = threading.RLock()


class _Source(NamedTuple):
    """Where a window's arrays are."""

    device_id: DeviceId
    stream: int


class _Ring:
    """A ring to the viewer, whose textures may be larger than the pictures so that not every size needs a new one."""

    def __init__(self, control: socket.socket, number: int, source: _Source, room: Image, keep: object) -> None:
        self.number, self.source, self.room, self._keep = number, source, room, keep
        self.draft: int | None = None
        # What the draft shows, once it has been written.
        self.unpublished: Pictures | None = None
        self.is_wanted = True
        here, there = socket.socketpair()
        with here, there:
            here.setblocking(True)
            socket.send_fds(control, [b"%d" % number], [there.fileno()], socket.MSG_NOSIGNAL)
            there.close()
            plan = _glshare.Contents([room.desc], []), _DEPTH, False
            self.end = _glshare.connect(here.detach(), (*source.device_id, source.stream), plan)

    def suits(self, source: _Source, image: Image) -> bool:
        room, wanted = self.room.shape, image.shape
        if (source, image.target, image.format) != (self.source, self.room.target, self.room.format):
            return False
        return all(side <= has for side, has in zip(wanted, room, strict=True)) and not _is_wasteful(room, wanted)


class Window:
    """A window that `show` has opened."""

    def __init__(self, title: str, pictures: _pictures.Pictures) -> None:
        self._title, self._rings_made = title, 0
        self._ring: _Ring | None = None
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._control, self._viewer = _start_viewer(title, pictures)
        self._waker, self._woken = socket.socketpair()
        self._waker.setblocking(False)
        self._publisher = threading.Thread(target=self._publish_on_request, name="glshare-show", daemon=True)
        self._publisher.start()

    @property
    def is_open(self) -> bool:
        """Whether the window is still there. Once the user has closed it, `show` with its title does nothing."""
        return not self._closed.is_set()

    def wait(self, timeout: float | None = None) -> bool:
        """Waits until the user closes the window, and returns False if that has not happened in time."""
        return any(self._closed.wait(seconds) for seconds, _ in slices(timeout))

    def close(self) -> None:
        """Closes the window. The next `show` with its title opens a new one."""
        with _windows_lock:
            if _windows.get(self._title) is not self:
                return
            del _windows[self._title]
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        self._publisher.join()

    def __repr__(self) -> str:
        return f"<{'' if self.is_open else 'closed '}Window {self._title!r}>"

    def _write(self, source: _Source, image: Image, pictures: Pictures, job: Any, keep: object) -> None:
        # If the viewer has gone, the publisher is about to notice that too.
        with self._lock, contextlib.suppress(_glshare.Disconnected, ConnectionError):
            if not self.is_open:
                return
            ring = self._ring if self._ring and self._ring.suits(source, image) else self._new_ring(source, image, keep)
            for wait in slices(None):
                if ring.draft is not None:
                    break
                ring.draft = ring.end.begin(wait)
            ring.end.copy([job])
            ring.unpublished = pictures
            if ring.is_wanted:
                with contextlib.suppress(BlockingIOError):
                    self._waker.send(b"!")

    def _new_ring(self, source: _Source, image: Image, keep: object) -> _Ring:
        old, sides = self._ring, image.desc[2]
        if old is not None and old.room.target == image.target:
            sides = _room_for(sides, old.room.desc[2])
        self._rings_made += 1
        room = image_of((image.target, image.format, sides, 1))
        try:
            self._ring = _Ring(self._control, self._rings_made, source, room, keep)
        except _glshare.Disconnected as failure:
            # Either the viewer has just ended, or it has refused the ring.
            try:
                self._viewer.wait(0.5)
            except subprocess.TimeoutExpired:
                raise ValueError(f"the window cannot take pictures of this size: {failure}") from None
            raise
        if old is not None:
            old.end.close()
        return self._ring

    def _publish_on_request(self) -> None:
        """The publisher's thread. It ends, and frees everything, when either side has closed the window."""
        poll = select.poll()
        for channel in (self._control, self._woken):
            poll.register(channel, select.POLLIN)
        with contextlib.suppress(OSError):
            while True:
                ready, request = dict(poll.poll()), None
                if self._woken.fileno() in ready:
                    self._woken.recv(4096)
                if self._control.fileno() in ready and not (request := self._control.recv(64)):
                    break
                with self._lock:
                    if self._ring is not None:
                        self._ring.is_wanted |= request == b"%d" % self._ring.number
                        _publish_if_due(self._ring)
        with self._lock:
            self._closed.set()
            if self._ring is not None:
                self._ring.end.close()
            self._ring = None
        for channel in (self._control, self._waker, self._woken):
            channel.close()
        _end_viewer(self._viewer)


def _is_wasteful(room: Sequence[int], wanted: Sequence[int]) -> bool:
    """On a route that copies, the unused part of a texture is copied too. That matters only if it is large."""
    return math.prod(room) > max(4 * math.prod(wanted), 1 << 20)


def _room_for(wanted: list[int], had: list[int]) -> list[int]:
    """The size of a new ring's textures. A side that has grown a little is likely to grow again."""
    # Every GL 4 allows 2048 along each axis.
    room = [old if side <= old else max(side, min(old * 5 // 4, 2048)) for side, old in zip(wanted, had, strict=True)]
    return wanted if _is_wasteful(room, wanted) else room


def _publish_if_due(ring: _Ring) -> None:
    if ring.is_wanted and ring.draft is not None and ring.unpublished is not None:
        draft, pictures, ring.draft, ring.unpublished = ring.draft, ring.unpublished, None, None
        try:
            ring.end.end_draft(draft, _processes.pack(tuple(pictures)))
            ring.is_wanted = False
        except _glshare.Error as failure:
            # This happens if the stream is being captured, and then the next picture gets through.
            logging.getLogger("glshare").info("a picture was not shown: %s", failure)


def _start_viewer(title: str, pictures: Pictures) -> tuple[socket.socket, "subprocess.Popen[bytes]"]:
    _processes.need_linux("glshare.show")
    if not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET"))):
        raise _glshare.error(
            "Unsupported",
            "there is no display to show a window on, as neither DISPLAY nor WAYLAND_DISPLAY is set: "
            "run the program on a desktop, or through `ssh -X`",
        )
    control, its_control = socket.socketpair(type=socket.SOCK_SEQPACKET)
    arguments = [Path(__file__).parents[1], its_control.fileno(), title.replace("\0", ""), *pictures.extent()]
    with its_control, tempfile.TemporaryFile() as output, contextlib.ExitStack() as on_failure:
        on_failure.callback(control.close)
        try:
            # In a session of its own, the viewer does not get the terminal's Ctrl-C.
            viewer = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _START_VIEWER, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[its_control.fileno()],
                start_new_session=True,
            )
        except (OSError, TypeError) as failure:
            raise _glshare.error("Unsupported", f"the window's process cannot be started: {failure}") from None
        on_failure.callback(_end_viewer, viewer, 0)
        its_control.close()
        control.setblocking(True)
        if _processes.is_readable(control, _LONGEST_START) and control.recv(64):
            on_failure.pop_all()
            return control, viewer
        output.seek(0)
        said = " ".join(output.read()[-1000:].decode(errors="replace").split())
        raise _glshare.error("Unsupported", f"the window cannot be opened: {said or 'the display does not answer'}")


def _end_viewer(viewer: "subprocess.Popen[bytes]", seconds: float = 2) -> None:
    try:
        viewer.wait(seconds)
    except subprocess.TimeoutExpired:
        viewer.kill()
        viewer.wait()


def _stream_of(array: Any, device_id: DeviceId) -> Any:
    if device_id.api == "cuda" and is_instance(array, "torch", "Tensor"):
        return _streams.of_torch(device_id.native)
    return _streams.of_cupy(device_id.native) if is_instance(array, "cupy", "ndarray") else None


def _without_alpha(array: Array, layout: str) -> Array:
    """Leaves out the fourth channel, whose values must not count towards the range."""
    shape = list(array.shape)
    strides = array.strides or tuple(math.prod(shape[axis + 1 :]) * array.item_size for axis in range(len(shape)))
    shape[-1 if layout == "nhwc" else -3] = 3
    return array._replace(shape=tuple(shape), strides=strides)


def show(
    array: Any,
    *,
    title: str = "glshare",
    layout: Layout | None = None,
    value_range: ValueRange | None = None,
    order: Order = "rgb",
) -> Window:
    """Shows a picture, or a batch of them, in the window with this title. The first call opens that window.

    The array is any that `Texture.write` takes, of the shape (H, W), (H, W, C) or (C, H, W), with row 0 at the top. A
    batch has one more axis in front, and is shown as a grid. An axis counts as the channels if its length is 1, 3 or 4,
    and `layout` says which if both the first and the last could. One channel is shown with a colour map, and alpha is
    ignored.

    `value_range` gives the values at the two ends of the scale. By default they are 0 and 255 for uint8 in colour, and
    otherwise the array's least and greatest.

    The call queues one copy and returns, and the array may be changed at once. The window draws the newest picture and
    drops the others. In it, the wheel zooms, dragging pans, the right button resets the view, and Escape closes it.
    """
    return _show(array, str(title), options_of(layout, False, value_range, order))


@eager
def _show(array: Any, title: str, options: Options) -> Window:
    window = _windows.get(title)
    if window is not None and not window.is_open:
        return window
    if is_instance(array, "pyopencl.array", "Array"):
        array = array.get()
    gpu = gpu_of(array)
    device_id = DeviceId("host", 0) if gpu is None else DeviceId("cuda", gpu)
    stream = _stream_of(array, device_id)
    source = _Source(device_id, _streams.handle(device_id, stream))
    copies = Copies(device_id, source.stream, to_gl=True)
    found = copies.find(array)
    pictures, layout = read_shape(found.shape, options.layout)
    is_plain_colour = found.dtype == "uint8" and pictures.channels > 1
    value_range = options.value_range or (None if is_plain_colour else "auto")
    if value_range == "auto" and layout is not None and pictures.channels == 4:
        found = _without_alpha(found, layout)
    target, texture_format = "2d_array" if pictures.number > 1 else "2d", "rgba8" if pictures.channels > 1 else "r8"
    image = image_of((target, texture_format, [pictures.width, pictures.height, pictures.number], 1))
    job = copies.of_found(image, found, Options(layout, False, value_range, options.order))
    if window is None:
        with _windows_lock:
            window = _windows[title] = _windows.get(title) or Window(title, pictures)
    window._write(source, image, pictures, job, stream)
    return window


@atexit.register
def _close_all() -> None:
    for window in list(_windows.values()):
        window.close()


def _forget_all() -> None:
    """A forked child has none of its parent's windows."""
    global _windows_lock
    _windows_lock = threading.RLock()
    for window in _windows.values():
        window._control.close()
    _windows.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_all)
