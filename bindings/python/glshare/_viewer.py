"""The process behind one of `show`'s windows: it takes frames from the program, and follows the mouse.

Its control socket brings the socket of each new ring, with the ring's number. The viewer sends that number back
whenever it wants another frame. It ends when the window or that socket is closed.
"""

import contextlib
import os
import pickle
import socket
import sys
import time

from . import _glshare
from ._painter import Painter
from ._pictures import Pictures
from ._processes import is_readable

# Each frame costs the program's GPU a switch to this process and back, so the rate has a limit. These are seconds.
_FRAME_TIME = 1 / 30
# How long the viewer sleeps between two looks for input and for a frame, while frames come and once they have stopped.
_BUSY_PAUSE, _IDLE_PAUSE = 0.004, 0.016
_ZOOM_PER_NOTCH, _MOST_ZOOM = 1.25, 4096


class Camera:
    """The part of the grid that the window shows. A zoom of 1 fits all of it."""

    def __init__(self) -> None:
        self._cursor, self._is_dragging = (0.0, 0.0), False
        self._reset()

    def _reset(self) -> None:
        # The point in the middle of the window, in fractions of the grid's width and height.
        self._centre, self._zoom = [0.5, 0.5], 1.0

    def placement(self, window: tuple[int, int], extent: tuple[int, int]) -> tuple[float, float, float]:
        """The grid's pixel at the window's top left corner, and the grid's pixels for each of the window's."""
        scale = max(extent[0] / window[0], extent[1] / window[1]) / self._zoom
        left, top = (self._centre[axis] * extent[axis] - scale * window[axis] / 2 for axis in (0, 1))
        return left, top, scale

    def follow(self, event: tuple[str, float, float], window: tuple[int, int], extent: tuple[int, int]) -> bool:
        """Follows one event, and returns whether the window must be drawn again."""
        (kind, x, y), scale = event, self.placement(window, extent)[2]
        if kind == "move":
            moved, self._cursor = [self._cursor[0] - x, self._cursor[1] - y], (x, y)
            if self._is_dragging:
                self._shift([scale * distance for distance in moved], extent)
            return self._is_dragging
        if kind == "wheel":
            zoom = min(max(self._zoom * _ZOOM_PER_NOTCH ** min(y, 50), 1), _MOST_ZOOM)
            # The point under the cursor stays where it is.
            change, self._zoom = scale * (1 - self._zoom / zoom), zoom
            self._shift([change * (self._cursor[axis] - window[axis] / 2) for axis in (0, 1)], extent)
        if kind == "reset" or (kind == "wheel" and self._zoom == 1):
            self._reset()
        if kind in ("press", "release"):
            self._is_dragging = kind == "press"
        return True

    def _shift(self, pixels: list[float], extent: tuple[int, int]) -> None:
        self._centre = [min(max(self._centre[axis] + pixels[axis] / extent[axis], 0), 1) for axis in (0, 1)]


class Feed:
    """The frames that come from the program. The last one stays on show until a newer ring has brought one."""

    def __init__(self, control: socket.socket) -> None:
        self._control, self._number = control, b""
        self._newest: _glshare.End | None = None
        self._next_request: float | None = None
        self._last_frame = self._last_request = 0.0
        self.shown: tuple[_glshare.End, Pictures] | None = None

    def listen(self) -> bool:
        """Sleeps for a moment, and accepts a new ring if one comes. Returns False once the program has let go."""
        is_busy = time.monotonic() < self._last_frame + 1
        if not is_readable(self._control, _BUSY_PAUSE if is_busy else _IDLE_PAUSE):
            return True
        number, fds, _, _ = socket.recv_fds(self._control, 64, 1)
        # If the handshake fails, the program is told why, and goes on with the ring that it had.
        with contextlib.suppress(ValueError, _glshare.Error):
            if fds:
                self._newest = _glshare.connect(fds[0], None, None)
                self._number, self._next_request, self._last_frame = number, None, time.monotonic()
        return bool(number)

    def advance(self) -> bool:
        """Asks for a frame when one is due, and returns whether one has come."""
        now = time.monotonic()
        if self._next_request is not None:
            if now >= self._next_request:
                self._next_request, self._last_request = None, now
                self._control.send(self._number, socket.MSG_NOSIGNAL)
            return False
        try:
            if self._newest is None or not self._newest.advance((0, True)):
                return False
        except _glshare.Disconnected:
            self._newest = None
            return False
        self.shown = self._newest, Pictures(*pickle.loads(self._newest.payload()))
        self._next_request, self._last_frame = self._last_request + _FRAME_TIME, now
        return True


def _run(control: socket.socket, window: _glshare.Window, painter: Painter) -> None:
    feed, camera, program = Feed(control), Camera(), os.getppid()
    drawn_sizes = [(0, 0)] * 2
    while feed.listen() and os.getppid() == program and (events := window.events()) is not None:
        size, changed = window.size, feed.advance()
        extent = feed.shown[1].extent() if feed.shown else size
        for event in events:
            changed |= camera.follow(event, size, extent)
        # A driver may give the back buffer its new size only at a swap, so each size is drawn twice.
        if changed or drawn_sizes != [size] * 2:
            drawn_sizes = [drawn_sizes[1], size]
            painter.clear(size)
            if feed.shown:
                painter.draw(feed.shown[0].gl_names()[0], feed.shown[1], size, camera.placement(size, extent))
            window.swap()


def main(control_fd: str, title: str, width: str, height: str) -> None:
    control = socket.socket(fileno=int(control_fd))
    control.setblocking(True)
    try:
        window = _glshare.Window(title, (int(width), int(height)))
        painter = Painter(window)
    except Exception as failure:
        # The program quotes this in its error.
        print(failure, file=sys.stderr, flush=True)
        os._exit(1)
    try:
        control.send(b"open")
        _run(control, window, painter)
    finally:
        # Nothing here outlives the process, and a display that has gone must not be spoken to again.
        os._exit(0)
