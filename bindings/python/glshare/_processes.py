"""Rings between two processes, whose ends `multiprocessing` can pass on.

An end holds only a socket until its first use. Then the two meet: the device's end sends its process id, GL's end
answers with its own in the next call that the program makes, and the extension's handshake follows. The device's end
does its part on a thread, so that GL's end never waits for a program that is busy elsewhere.
"""

import contextlib
import os
import pickle
import select
import socket
import struct
import sys
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _glshare, _streams
from ._frames import Buffers, Frame, Sizes, frame_of
from ._links import Link
from ._names import count, gpu_index
from ._rings import DeviceReceiver, DeviceSender, GlReceiver, GlSender
from ._streams import DeviceId

_PROCESS_ID = struct.Struct("=q")


class _Ring(NamedTuple):
    frame: Frame
    depth: int
    latest: bool
    to_gl: bool
    device_id: DeviceId


def need_linux(what: str) -> None:
    if sys.platform != "linux":
        raise _glshare.error("Unsupported", f"{what} needs Linux")


def pack(payload: object) -> bytes:
    """A payload as the bytes that a frame between processes has room for."""
    try:
        packed = pickle.dumps(payload)
    except Exception as refusal:
        raise TypeError(f"a payload for another process must be something that can be pickled: {refusal}") from None
    if len(packed) > _glshare.PAYLOAD_BYTES:
        raise ValueError(
            f"the payload takes {len(packed)} bytes when it is pickled, and a ring between processes has room for "
            f"{_glshare.PAYLOAD_BYTES}: send large data in one of the frame's buffers"
        )
    return packed


def is_readable(channel: socket.socket, seconds: float) -> bool:
    # `select.select` cannot take a descriptor above 1023, which a program with many data loaders soon has.
    poll = select.poll()
    poll.register(channel, select.POLLIN)
    return bool(poll.poll(1000 * seconds))


class _ProcessLink(Link):
    def __init__(self, channel: socket.socket, ring: _Ring, is_gl: bool) -> None:
        self._channel, self._ring, self._is_gl = channel, ring, is_gl
        self.device_id, self._contents = ring.device_id, ring.frame.contents()
        # The other end's socket, in the process that made the ring and in its forks.
        self.other_channel: socket.socket | None = None
        self._claimed_by: int | None = None
        self._meeting: threading.Thread | None = None
        self._failure: Exception | None = None
        self._is_closed = False
        self._lock = threading.RLock()

    def __reduce__(self) -> Any:
        if self._claimed_by is not None or self._is_closed:
            raise TypeError("this end of the ring has been used or closed: pass it on before its first use")
        return _ProcessLink, (self._channel, self._ring, self._is_gl)

    def claim(self) -> None:
        self._claimed_by = self._claimed_by or os.getpid()

    def ready(self, seconds: float) -> _glshare.End | None:
        if self.end is not None:
            return self.end
        with self._lock:
            if self._is_closed:
                raise ValueError("this end of the ring has been closed")
            self.claim()
            if self.end is None and self._failure is None:
                (self._answer if self._is_gl else self._call)(seconds)
        if self._failure is not None:
            raise self._failure
        return self.end

    def _answer(self, seconds: float) -> None:
        _glshare.check_context()
        if is_readable(self._channel, seconds):
            self._meet()

    def _call(self, seconds: float) -> None:
        if self._meeting is None:
            self._stream_object, self.stream = _streams.resolve(self.device_id, None)
            self._meeting = threading.Thread(target=self._meet, name="glshare-meeting", daemon=True)
            self._meeting.start()
        self._meeting.join(seconds)

    def _meet(self) -> None:
        ring, gone = self._ring, "the other end of the ring was closed before its first frame"
        try:
            self._channel.sendall(_PROCESS_ID.pack(os.getpid()), socket.MSG_NOSIGNAL)
            (other,) = _PROCESS_ID.unpack(self._channel.recv(_PROCESS_ID.size, socket.MSG_WAITALL))
            if other != os.getpid() and self.other_channel is not None:
                # While this copy is open, the other process's death would go unnoticed.
                self.other_channel.close()
            side = None if self._is_gl else (*ring.device_id, self.stream)
            plan = (self._contents, ring.depth, ring.latest) if ring.to_gl != self._is_gl else None
            self.end = _glshare.connect(os.dup(self._channel.fileno()), side, plan)
            if self._is_closed:
                self.end.close()
        except (OSError, struct.error):
            self._failure = _glshare.error("Disconnected", gone)
        except (ValueError, _glshare.Error) as failure:
            self._failure = failure
        self._channel.close()

    def next_frame(self) -> tuple[Frame, _glshare.Contents]:
        return self._ring.frame, self._contents

    def pack(self, frame: Frame, payload: object) -> object:
        return pack(payload)

    def unpack(self, packed: Any) -> tuple[Frame, Any]:
        return self._ring.frame, pickle.loads(packed)

    def resize(self, size: Any, buffers: Any) -> None:
        if self._ring.frame.resized(size, buffers) != self._ring.frame:
            raise _glshare.error("Unsupported", "a ring between processes cannot be resized: make a new one")

    def close(self) -> None:
        self._is_closed = True
        if self.end is not None:
            self.end.close()
        elif self._claimed_by == os.getpid():
            # Other processes may have copies of the socket, which would keep it open.
            with contextlib.suppress(OSError):
                self._channel.shutdown(socket.SHUT_RDWR)
        self._channel.close()


def _links(frame: Frame, depth: int, latest: bool, to_gl: bool, device: Any) -> tuple[Link, Link]:
    """The device's link, and GL's."""
    need_linux("a ring between processes")
    least = 3 if latest else 2
    if not least <= count(depth, "the depth") <= 16:
        raise ValueError(f"this ring between processes takes a depth of {least} to 16, not {depth}")
    device_id = DeviceId("host", 0) if str(device) == "cpu" else DeviceId("cuda", gpu_index(device) or 0)
    ring, (here, there) = _Ring(frame, depth, bool(latest), to_gl, device_id), socket.socketpair()
    for channel in (here, there):
        # `socket.setdefaulttimeout` must not apply.
        channel.setblocking(True)
    links = _ProcessLink(here, ring, is_gl=False), _ProcessLink(there, ring, is_gl=True)
    links[0].other_channel, links[1].other_channel = there, here
    return links


def process_ring_to_gl(
    size: Sizes | None = None,
    format: str | Sequence[str] = "rgba8",
    *,
    buffers: Buffers = (),
    depth: int = 4,
    latest: bool = False,
    device: Any = "cuda",
) -> tuple[DeviceSender, GlReceiver]:
    """Makes a ring, as `Device.ring_to_gl` does, whose ends work in two processes. It needs no GL context yet.

    Pass an end to its process with `multiprocessing`, before its first use. The sender works on `device`, which is
    "cpu" or a CUDA GPU, and on the stream that is current at its first `write`. That call waits for the receiver's
    first `advance`, which takes the GL context that is current then. A payload is pickled, and may take 256 bytes.
    """
    sending, receiving = _links(frame_of(size, format, buffers), depth, latest, True, device)
    return DeviceSender(sending), GlReceiver(receiving)


def process_ring_from_gl(
    size: Sizes | None = None,
    format: str | Sequence[str] = "rgba8",
    *,
    buffers: Buffers = (),
    depth: int = 4,
    latest: bool = False,
    device: Any = "cuda",
) -> tuple[GlSender, DeviceReceiver]:
    """Makes a ring that one process renders into and another reads. See `process_ring_to_gl`."""
    receiving, sending = _links(frame_of(size, format, buffers), depth, latest, False, device)
    return GlSender(sending), DeviceReceiver(receiving)
