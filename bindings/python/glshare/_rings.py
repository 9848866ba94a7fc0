"""The public classes for the ends of a ring: frames that one side fills while the other uses earlier ones."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from . import _glshare, _links
from ._copies import Copies, Out, StreamWarning
from ._frames import Buffers, Frame, Sizes
from ._layouts import Layout, Options, Order, ValueRange, options_of
from ._links import slices
from ._names import count, gl_name_of
from ._torch import eager

if TYPE_CHECKING:
    from typing import Self

_NO_SLOT = "the ring had no free slot in time"


class _End:
    def __init__(self, link: _links.Link) -> None:
        self._link, self._stream_warning = link, StreamWarning()
        # Closing the end uses the link's stream. If only this object held the link, the stream could be finalized first
        # when this object is collected in a cycle, so the finalizer holds it too.
        weakref.finalize(self, link.close).atexit = False

    def _connected(self) -> _glshare.End:
        if self._link.end is None:
            raise ValueError("this end has not met the other process yet: send or receive a frame first")
        return self._link.end

    @property
    def route(self) -> str:
        """The route that frames take. They are copied on every route except "external"."""
        return self._connected().route

    def resize(self, size: Sizes | None = None, *, buffers: Buffers | None = None) -> None:
        """Gives later frames' textures, or their buffers, these sizes. Frames in flight keep theirs.

        GL makes the new frames. If its context is not current on this thread, GL's end does that in its next `advance`
        or `draw`, and a `write` waits until then.
        """
        self._link.resize(size, buffers)

    def close(self) -> None:
        """Closes this end. After a sender closes, its receiver still gets the frames sent, and then `Disconnected`."""
        self._link.close()

    def __enter__(self) -> Self:
        self._link.claim()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        return type(self), (self._link,)


class _Receiver(_End):
    def advance(self, timeout: float | None = None) -> bool:
        """Waits for a new frame, and releases the previous one. If none comes in time, returns False and keeps it.

        Raises `Disconnected` once the sender is closed and no frame is left. With a timeout, GL gets only frames whose
        work has completed. A FIFO is faster without a timeout, because it then leaves that wait to the GPU.
        """
        return self._advance(timeout)

    @eager
    def _advance(self, timeout: float | None) -> bool:
        for wait in slices(timeout):
            end = self._link.ready(wait[0])
            if end is not None and end.advance(wait):
                return True
        return False

    def __iter__(self) -> Iterator[Any]:
        """Advances to each frame in turn, and gives its payload, until the sender is closed."""
        while True:
            try:
                self._advance(None)
            except _glshare.Disconnected:
                return
            yield self.payload

    def _received(self) -> tuple[Frame, Any] | None:
        packed = None if self._link.end is None else self._link.end.payload()
        return None if packed is None else self._link.unpack(packed)

    def _frame(self) -> Frame:
        if (received := self._received()) is None:
            raise ValueError("the receiver has no frame yet: advance it first")
        return received[0]

    @property
    def payload(self) -> Any:
        """The object that was sent with the current frame, or None before the first frame."""
        return (self._received() or (None, None))[1]

    @property
    def size(self) -> tuple[int, ...]:
        """The width and height of the current frame's first texture."""
        return self._frame().size


class DeviceSender(_End):
    """Sends arrays to GL. It needs no GL context, and any number of threads can use it."""

    @property
    def size(self) -> tuple[int, ...]:
        """The width and height of the next frame's first texture."""
        return self._link.next_frame()[0].size

    def write(
        self,
        array: Any,
        payload: object = None,
        *,
        layout: Layout | None = None,
        flip: bool = False,
        value_range: ValueRange | None = None,
        order: Order = "rgb",
        timeout: float | None = None,
    ) -> None:
        """Waits for a free slot, and sends the array in it. `payload` is any object for the receiver.

        If a frame has several objects, pass a list with an array for each: the textures, and then the buffers. The
        arrays and the options are as for `Device.write`. Raises TimeoutError if no slot is free in time, and
        `Disconnected` once the receiver is closed. If the ring has been resized, ValueError says what size is expected
        now.
        """
        self._write(array, payload, options_of(layout, flip, value_range, order), timeout)

    @eager
    def _write(self, arrays: Any, payload: object, options: Options, timeout: float | None) -> None:
        link = self._link
        for wait in slices(timeout):
            if (end := link.ready(wait[0])) is None:
                continue
            (frame, contents), copies = link.next_frame(), Copies(link.device_id, link.stream, to_gl=True)
            jobs = frame.jobs(copies, arrays, options)
            self._stream_warning.check(copies)
            # One call takes a slot, fills it and sends it, so Ctrl-C cannot leave a frame half made.
            if end.send(contents, jobs, link.pack(frame, payload), wait):
                return
        raise TimeoutError(_NO_SLOT)


class GlReceiver(_Receiver):
    """Holds one frame at a time for GL to draw. It needs GL's context to be current."""

    @property
    def gl_name(self) -> int:
        """The GL name of the current frame's first object. It changes from frame to frame."""
        return self._connected().gl_names()[0]

    @property
    def gl_names(self) -> tuple[int, ...]:
        """The GL names of all the current frame's objects: the textures, and then the buffers."""
        return tuple(self._connected().gl_names())

    def copy_to(self, texture: Any, index: int = 0) -> None:
        """Has GL copy the frame's texture `index` into one of the same size and format, which keeps its name.

        That is a `Texture`, or anything that `Device.register_texture` takes.
        """
        self._connected().copy_to_gl(count(index, "the index"), gl_name_of(texture, "texture"))


class GlSender(_End):
    """Sends what GL renders to the device. It needs GL's context to be current."""

    # The frame that is being drawn.
    _drawn: Frame | None = None

    @property
    def size(self) -> tuple[int, ...]:
        """The width and height of the first texture, in the frame that is being drawn or else in the next."""
        return (self._drawn or self._link.next_frame()[0]).size

    @contextlib.contextmanager
    def draw(self, payload: object = None, *, timeout: float | None = None) -> Iterator[Any]:
        """Waits for a free slot, and yields its texture's GL name. Render all of it: the end of the block sends it.

        If a frame has several objects, this yields a tuple of names: the textures', and then the buffers'.

        Raises TimeoutError if no slot is free in time, and `Disconnected` once the receiver is closed. If the block
        raises, the frame is discarded.
        """
        # If Ctrl-C leaves a draft open, the next `begin` discards it.
        for wait in slices(timeout):
            end = self._link.ready(wait[0])
            if end is not None and (draft := end.begin(wait)) is not None:
                break
        else:
            raise TimeoutError(_NO_SLOT)
        packed = None
        try:
            self._drawn = frame = self._link.next_frame()[0]
            yield frame.one_or_all(end.gl_names())
            packed = self._link.pack(frame, payload)
        finally:
            self._drawn = None
            end.end_draft(draft, packed)


class DeviceReceiver(_Receiver):
    """Holds one of GL's frames at a time. It needs no GL context, and any thread can use it, one at a time."""

    def read(
        self,
        out: Out | list[Any] | ModuleType | None = None,
        *,
        layout: Layout | None = None,
        flip: bool = False,
        value_range: tuple[float, float] | None = None,
        order: Order = "rgb",
    ) -> Out:
        """Converts the current frame into `out`, as `Texture.read` does, and returns `out`.

        If a frame has several objects, `out` is a list with an array for each, and the result a tuple.
        """
        return cast(Out, self._read(out, options_of(layout, flip, value_range, order)))

    @eager
    def _read(self, out: Any, options: Options) -> Any:
        link, frame = self._link, self._frame()
        copies = Copies(link.device_id, link.stream, to_gl=False)
        arrays = frame.destinations(copies, out, options.layout, link.queue)
        jobs = frame.jobs(copies, arrays, options)
        self._stream_warning.check(copies)
        self._connected().copy(jobs)
        copies.finish()
        return arrays
