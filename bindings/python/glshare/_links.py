"""What joins one end of a ring to the other, and how an end waits. `_processes` has the link between two processes."""

import threading
import time
from collections.abc import Iterator
from typing import Any

from . import _glshare
from ._frames import Frame
from ._streams import DeviceId, OpenDevice

# A wait is cut into slices of this many seconds, so that it notices Ctrl-C, a `close` or a request for another size.
SLICE = 0.02


def slices(timeout: float | None) -> Iterator[tuple[float, bool]]:
    """The slices of a wait, each with whether the wait has a deadline. There is at least one."""
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"the timeout is {timeout}, and must be None or 0 or more seconds")
    if timeout is None:
        while True:
            yield SLICE, False
    end = time.monotonic() + min(timeout, 1e9)
    yield min(timeout, SLICE), True
    while (left := end - time.monotonic()) > 0:
        yield min(left, SLICE), True


class Link:
    """One end's side of a ring. `stream` is valid once `ready` has given the extension's end."""

    device_id: DeviceId
    queue: Any = None
    stream: int
    end: _glshare.End | None = None

    def ready(self, seconds: float) -> _glshare.End | None:
        """The extension's end, once it can begin or take a frame. That may take longer than `seconds`."""
        raise NotImplementedError

    def next_frame(self) -> tuple[Frame, _glshare.Contents]:
        """What the sender's next frame holds."""
        raise NotImplementedError

    def pack(self, frame: Frame, payload: object) -> object:
        raise NotImplementedError

    def unpack(self, packed: Any) -> tuple[Frame, Any]:
        raise NotImplementedError

    def resize(self, size: Any, buffers: Any) -> None:
        raise NotImplementedError

    def claim(self) -> None:
        """Notes that this process is the one that uses the end."""

    def close(self) -> None:
        raise NotImplementedError


class Sizing:
    """The size of a ring's frames, which both of its ends share.

    Only GL can make new frames. So the device's end leaves a request here, which GL's end carries out in its next call.
    """

    def __init__(self, frame: Frame, gl_end: _glshare.End) -> None:
        self.current = frame, frame.contents()
        self.wanted: Frame | None = None
        # Why GL's end could not carry out the last request, until the device's end has been told.
        self.failure: Exception | None = None
        self._gl_end: _glshare.End | None = gl_end
        self._lock = threading.RLock()

    def request(self, size: Any, buffers: Any) -> None:
        with self._lock:
            frame = (self.wanted or self.current[0]).resized(size, buffers)
            if self._gl_end is not None and (self.wanted is not None or frame != self.current[0]):
                self.wanted = frame

    def carry_out(self) -> None:
        """Needs GL's context. If Ctrl-C stops this, the request stays, and the next call completes it."""
        with self._lock:
            if self.wanted is not None and self._gl_end is not None:
                try:
                    self._gl_end.resize(contents := self.wanted.contents())
                    self.current = self.wanted, contents
                except (ValueError, _glshare.Error) as failure:
                    self.failure = failure
            self.wanted = None

    def raise_failure(self) -> None:
        failure, self.failure = self.failure, None
        if failure is not None:
            raise failure

    def forget_gl_end(self) -> None:
        self._gl_end = self.wanted = None


class LocalLink(Link):
    """The link between two ends in one process."""

    end: _glshare.End

    def __init__(self, end: _glshare.End, sizing: Sizing, device: OpenDevice, stream: tuple[Any, int]) -> None:
        self.end, self._sizing, self._device = end, sizing, device
        self.device_id, self.queue = device.id, device.queue
        self._stream_object, self.stream = stream

    def ready(self, seconds: float) -> _glshare.End | None:
        sizing, end = self._sizing, self.end
        if sizing.wanted is not None:
            if self._device.native.is_current():
                sizing.carry_out()
            elif end.is_sender and not end.is_gl:
                time.sleep(min(seconds, 0.001))
                end.check_open()
                return None
        if not end.is_gl:
            sizing.raise_failure()
        return end

    def next_frame(self) -> tuple[Frame, _glshare.Contents]:
        return self._sizing.current

    def pack(self, frame: Frame, payload: object) -> object:
        return frame, payload

    def unpack(self, packed: Any) -> tuple[Frame, Any]:
        frame, payload = packed
        return frame, payload

    def resize(self, size: Any, buffers: Any) -> None:
        self.end.check_open()
        self._sizing.request(size, buffers)
        if self.end.is_gl or self._device.native.is_current():
            self._sizing.carry_out()
            self._sizing.raise_failure()

    def close(self) -> None:
        if self.end.is_gl:
            self._sizing.forget_gl_end()
        self.end.close()

    def __reduce__(self) -> Any:
        raise TypeError("this ring stays in its process: make one with glshare.process_ring_to_gl to pass an end on")
