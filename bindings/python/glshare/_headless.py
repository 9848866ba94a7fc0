"""The public class for a GL context that needs no display."""

import threading
from typing import Any

from . import _glshare
from ._names import gpu_index

# Holds a reference to the `Headless` that each thread last made current, so that it is not collected while in use.
_thread = threading.local()


class Headless:
    """A core-profile EGL context that needs no display, on an NVIDIA GPU if there is one.

    `gpu` chooses a GPU by CUDA's number for it, or by a device such as `tensor.device`.

    The new context is made current. It lives until this object and everything made on it are collected. Its thread also
    keeps it alive until another `Headless` is made current there.
    """

    def __init__(self, gpu: Any = None) -> None:
        self._context = _glshare.Headless(gpu_index(gpu))
        _thread.current = self

    @property
    def renderer(self) -> str:
        """GL_RENDERER."""
        return self._context.renderer()

    def make_current(self) -> None:
        """Makes this context current on this thread. Another thread that has it current must first let go, or end."""
        self._context.set_current(True)
        _thread.current = self

    def make_not_current(self) -> None:
        """Lets go of this context if it is current on this thread, so that another thread can take it."""
        self._context.set_current(False)
        if getattr(_thread, "current", None) is self:
            _thread.current = None

    def proc_address(self, name: str) -> int:
        """The address of a GL function, for a loader."""
        return self._context.proc_address(name)
