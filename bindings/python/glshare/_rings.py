"""The public classes for the ends of a ring: textures that one side fills while the other uses earlier ones."""

import contextlib
import datetime
import logging
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any, Self, TypeVar

from . import _arrays, _glshare
from ._arrays import Layout
from ._formats import Image, image_of
from ._names import gl_name_of, sides
from ._streams import DeviceId

_Out = TypeVar("_Out")
# In seconds. Longer timeouts are cut to this, because they would not fit in a timedelta or a lock's timeout.
_LONGEST_TIMEOUT = min(1e9, threading.TIMEOUT_MAX)
_NO_SLOT = "the ring had no free slot in time"
_OTHER_STREAM_WARNING = (
    "the host waits for each of this ring's copies, as the array is on another stream than the ring: "
    "pass the array's stream as `stream` when you make the ring"
)


def _seconds(timeout: float | None) -> float | None:
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"the timeout is {timeout}, and must be None or 0 or more seconds")
    return None if timeout is None else min(timeout, _LONGEST_TIMEOUT)


class _End:
    def __init__(self, end: _glshare.End, device_id: DeviceId, texture_format: str, stream: int, keep: object) -> None:
        self._end, self._device_id, self._format, self._stream = end, device_id, texture_format, stream
        self._payload: Any = None
        self._warned = False
        # Closing the end uses the stream in `keep`. If that were an attribute, it could be finalized first when this
        # object is collected in a cycle, so the finalizer holds it.
        weakref.finalize(self, lambda _keep: end.close(), keep).atexit = False

    @property
    def route(self) -> str:
        """The route that frames take. They are copied on every route except "external"."""
        return self._end.route

    def close(self) -> None:
        """Closes this end. After a sender closes, its receiver still gets the frames sent, and then `Disconnected`."""
        self._end.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take(self, timeout: float | None) -> bool:
        timeout = _seconds(timeout)
        taken = self._end.take(None if timeout is None else datetime.timedelta(seconds=timeout))
        if taken is not None:
            (self._payload,) = taken
        return taken is not None

    def _image(self) -> Image:
        return image_of(self._end.texture()[0])

    def _gl_name(self) -> int:
        return self._end.texture()[1] or 0

    def _copy(
        self, array: Any, to_image: bool, layout: Layout | None, flip: bool, value_range: tuple[float, float] | None
    ) -> None:
        image = self._image()
        found = _arrays.find(array, self._device_id, image, self._stream, writes=not to_image)
        if found.on_another_stream and not self._warned:
            self._warned = True
            logging.getLogger("glshare").warning(_OTHER_STREAM_WARNING)
        self._end.copy(_arrays.fit(found, image, to_image=to_image, layout=layout, flip=flip, value_range=value_range))


class _GlEnd(_End):
    def resize(self, size: tuple[int, int]) -> None:
        """Gives later frames this width and height. Those in flight keep theirs."""
        self._end.resize(("2d", self._format, sides(size, "2d")))


class _Sender(_End):
    @contextlib.contextmanager
    def _draft(self, payload: object, timeout: float | None) -> Iterator[None]:
        try:
            if not self._take(timeout):
                raise TimeoutError(_NO_SLOT)
        except KeyboardInterrupt:
            # Python may raise it just after the draft has begun.
            with contextlib.suppress(ValueError):
                self._end.end_draft(False, None)
            raise
        finished = False
        try:
            yield
            finished = True
        finally:
            self._end.end_draft(finished, payload)


class _Receiver(_End):
    def advance(self, timeout: float | None = None) -> bool:
        """Waits for a new frame, and releases the previous one. If none comes in time, returns False and keeps it.

        Raises `Disconnected` once the sender is closed and no frame is left. With a timeout, GL gets only frames whose
        work has completed. A FIFO is faster without a timeout, because it then leaves that wait to the GPU.
        """
        return self._take(timeout)

    def __iter__(self) -> Iterator[Any]:
        """Advances to each frame in turn, and gives its payload, until the sender is closed."""
        while True:
            try:
                self._take(None)
            except _glshare.Disconnected:
                return
            yield self._payload

    @property
    def payload(self) -> Any:
        """The object that was sent with the current frame, or None before the first frame."""
        return self._payload

    @property
    def size(self) -> tuple[int, ...]:
        """The frame's width and height."""
        return self._image().shape[::-1]


class DeviceSender(_Sender):
    """Sends arrays to GL. It needs no GL context, and any thread can use it."""

    def __init__(self, end: _glshare.End, device_id: DeviceId, texture_format: str, stream: int, keep: object) -> None:
        super().__init__(end, device_id, texture_format, stream, keep)
        # The lock is re-entrant, so that a finalizer or a signal handler that writes in the middle of a write gets an
        # error and not a deadlock.
        self._write_lock = threading.RLock()

    def write(
        self,
        array: Any,
        payload: object = None,
        *,
        layout: Layout | None = None,
        flip: bool = False,
        value_range: tuple[float, float] | None = None,
        timeout: float | None = None,
    ) -> None:
        """Waits for a free slot, and sends the array in it. `payload` is any object for the receiver.

        The array and the options are as for `Texture.write`. Raises TimeoutError if no slot is free in time, and
        `Disconnected` once the receiver is closed. If the ring has been resized, ValueError says what size is expected
        now.
        """
        timeout, start = _seconds(timeout), time.monotonic()
        try:
            if not self._write_lock.acquire(timeout=-1 if timeout is None else timeout):
                raise TimeoutError(_NO_SLOT)
            with self._draft(payload, None if timeout is None else max(timeout - (time.monotonic() - start), 0)):
                self._copy(array, True, layout, flip, value_range)
        finally:
            # After Ctrl-C there is no telling whether the lock was taken, so the release is simply tried.
            with contextlib.suppress(RuntimeError):
                self._write_lock.release()


class GlReceiver(_Receiver, _GlEnd):
    """Holds one frame at a time for GL to draw. It stays on GL's thread."""

    @property
    def gl_name(self) -> int:
        """The GL name of the current frame's texture. It changes from frame to frame."""
        return self._gl_name()

    def copy_to(self, texture: Any) -> None:
        """Has GL copy the frame into a texture of your own, of the same size and format, which keeps its name."""
        self._end.copy_to_gl(gl_name_of(texture))


class GlSender(_Sender, _GlEnd):
    """Sends what GL renders to the device. It stays on GL's thread."""

    @contextlib.contextmanager
    def draw(self, payload: object = None, *, timeout: float | None = None) -> Iterator[int]:
        """Waits for a free slot, and yields its texture's GL name. Render all of it: the end of the block sends it.

        Raises TimeoutError if no slot is free in time, and `Disconnected` once the receiver is closed. If the block
        raises, the frame is discarded.
        """
        with self._draft(payload, timeout):
            yield self._gl_name()


class DeviceReceiver(_Receiver):
    """Holds one of GL's frames at a time. It needs no GL context, and any thread can use it, one at a time."""

    def read(
        self,
        out: _Out,
        *,
        layout: Layout | None = None,
        flip: bool = False,
        value_range: tuple[float, float] | None = None,
    ) -> _Out:
        """Converts the current frame into `out`, as `Texture.read` does, and returns `out`."""
        self._copy(out, False, layout, flip, value_range)
        return out
