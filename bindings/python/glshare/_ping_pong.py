"""The public class for a ping-pong: frames in rotation, each of which the device computes from the one before."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from . import _glshare, _streams
from ._copies import Copies, Out
from ._frames import Buffers, Frame, Sizes
from ._layouts import Layout, Options, Order, ValueRange, options_of
from ._names import sides
from ._torch import eager
from ._views import View, end_views, wanted_by

if TYPE_CHECKING:
    from typing import Self


class PingPong:
    """Frames in rotation. GL draws the newest, the front, and a step computes the next from it.

    Make one with `Device.ping_pong`. Where a frame has several objects, each value here is a tuple with one for each:
    the textures, and then the buffers.
    """

    def __init__(self, device: _streams.OpenDevice, frame: Frame, settings: tuple[int, int | None, int]) -> None:
        self._rotation: _glshare.PingPong | None = device.native.ping_pong(frame.contents(), settings)
        self._device, self._frame, self._settings = device, frame, settings

    def _live(self) -> _glshare.PingPong:
        if (rotation := self._rotation) is None:
            raise ValueError("the ping-pong has been closed")
        return rotation

    @property
    def gl_name(self) -> int:
        """The GL name of the front's first object, which GL may read but not write. It changes from frame to frame."""
        return self._live().gl_names()[0]

    @property
    def gl_names(self) -> tuple[int, ...]:
        """The GL names of all the front's objects."""
        return tuple(self._live().gl_names())

    @property
    def size(self) -> tuple[int, ...]:
        """The width and height of the first texture."""
        return self._frame.size

    @property
    def route(self) -> str:
        """How frames reach the device: "registered", "external" or "staged"."""
        return self._live().route

    def advance(self, step: Callable[..., object], *others: Any, stream: Any = None) -> None:
        """Makes the next frame the front. `step(last, next)` gets two views, and must write all of `next`.

        To save round trips, one call may compute a burst of frames, and the next few then call `step` not at all.
        `others` are mapped in the same hand-off, as by `Device.map`, and their views are further arguments of `step`.
        `stream` defaults as for `Buffer.map`. What `step` returns is ignored. If it raises, the front stays as it was.
        """
        self._advance(step, others, stream)

    @eager
    def _advance(self, step: Callable[..., object], others: tuple[Any, ...], stream: Any) -> None:
        rotation, device_id, parts = self._live(), self._device.id, self._frame.parts
        wanted = wanted_by(others, "rw", stream)
        stream, handle = _streams.resolve(device_id, stream)
        objects = [each.live_on(self._device) for each in wanted]

        def one_step() -> None:
            sides = [
                [View(rotation.lend(index, is_next), device_id, part, handle) for index, part in enumerate(parts)]
                for is_next in (False, True)
            ]
            more = [View(it.lend(), device_id, each.part, handle) for it, each in zip(objects, wanted, strict=True)]
            try:
                step(*map(self._frame.one_or_all, sides), *more)
            finally:
                end_views([*sides[0], *sides[1], *more])

        rotation.advance(one_step, objects, [each.mode for each in wanted], handle)

    def write(
        self,
        array: Any,
        *,
        layout: Layout | None = None,
        flip: bool = False,
        value_range: ValueRange | None = None,
        order: Order = "rgb",
        stream: Any = None,
    ) -> None:
        """Writes the front, as `Texture.write` and `Buffer.write` do. Frames that were computed ahead are dropped."""
        self._copy(array, options_of(layout, flip, value_range, order), True, stream)

    def read(
        self,
        out: Out | list[Any] | ModuleType | None = None,
        *,
        layout: Layout | None = None,
        flip: bool = False,
        value_range: tuple[float, float] | None = None,
        order: Order = "rgb",
        stream: Any = None,
    ) -> Out:
        """Reads the front, as `Texture.read` and `Buffer.read` do."""
        return cast(Out, self._copy(out, options_of(layout, flip, value_range, order), False, stream))

    @eager
    def _copy(self, arrays: Any, options: Options, to_gl: bool, stream: Any) -> Any:
        device_id, _, queue = self._device
        copies = Copies(device_id, None if stream is None else _streams.handle(device_id, stream), to_gl=to_gl)
        arrays = arrays if to_gl else self._frame.destinations(copies, arrays, options.layout, queue)
        self._live().copy(self._frame.jobs(copies, arrays, options), to_gl, copies.choose_stream())
        copies.finish()
        return arrays

    def fit(self, size: Sequence[int], *, keep: bool = True) -> bool:
        """Gives every texture a window's size, and returns whether that changed anything. Call it in every frame.

        It does nothing for the same size, or for a minimised window's size of 0. The front's buffers keep their
        contents. Its pictures are stretched to the new size, or zeroed if `keep` is false.
        """
        width, height, _ = sides(size, "2d")
        has_changed = self._live().fit(width, height, keep)
        if has_changed:
            self._frame = self._frame.resized((width, height), None)
        return has_changed

    def resize(self, size: Sizes | None = None, *, buffers: Buffers | None = None) -> None:
        """Replaces the frames with zeroed ones of these sizes, unless they have them already."""
        frame = self._frame.resized(size, buffers)
        self._live().check_between_steps()
        if frame != self._frame:
            self._rotation, self._frame = self._device.native.ping_pong(frame.contents(), self._settings), frame

    def close(self) -> None:
        """Deletes the frames now, without waiting for collection."""
        self._rotation = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
