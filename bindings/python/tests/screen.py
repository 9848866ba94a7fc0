"""Looks at an X11 display and works its mouse, through Xlib and XTEST. The display must have no window manager."""

import ctypes
import time
from ctypes import POINTER, byref, c_char_p, c_int, c_uint, c_ulong, c_void_p

import numpy as np

LEFT, RIGHT, WHEEL_UP = 1, 3, 4
_Z_PIXMAP, _ESCAPE = 2, 0xFF1B


class _Image(ctypes.Structure):
    _fields_ = (("size", c_int * 4), ("data", c_void_p), ("format", c_int * 5), ("pitch", c_int))


# A window may vanish at any moment, and Xlib's own handler would end the process at the error.
_IGNORE_ERRORS = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)(lambda *_: 0)


class Screen:
    def __init__(self):
        self.x = x = ctypes.CDLL("libX11.so.6")
        x.XOpenDisplay.restype, x.XDefaultRootWindow.restype, x.XGetImage.restype = c_void_p, c_ulong, POINTER(_Image)
        x.XSetErrorHandler(_IGNORE_ERRORS)
        self.display = c_void_p(x.XOpenDisplay(None))
        self.root = c_ulong(x.XDefaultRootWindow(self.display))

    def call(self, function, *arguments):
        result = function(self.display, *arguments)
        self.x.XSync(self.display, 0)
        return result

    def find(self, title):
        children, number, name = POINTER(c_ulong)(), c_uint(), c_char_p()
        self.call(self.x.XQueryTree, self.root, byref(c_ulong()), byref(c_ulong()), byref(children), byref(number))
        for window in map(c_ulong, children[: number.value]):
            if self.call(self.x.XFetchName, window, byref(name)) and name.value == title.encode():
                return window
        return None

    def resize(self, title, width, height):
        """Also puts the window at the top left corner, above the others."""
        self.call(self.x.XMoveResizeWindow, self.find(title), 0, 0, width, height)
        self.call(self.x.XRaiseWindow, self.find(title))

    def shot(self, title):
        """The window's pixels as (H, W, 3), or None while it is not on the screen."""
        window, (x, y, width, height, border, depth) = self.find(title), [c_uint() for _ in range(6)]
        if window is None:
            return None
        self.call(self.x.XGetGeometry, window, byref(c_ulong()), *map(byref, (x, y, width, height, border, depth)))
        image = self.call(self.x.XGetImage, window, 0, 0, width, height, c_ulong(-1), _Z_PIXMAP)
        if not image:
            return None
        data = ctypes.string_at(image[0].data, image[0].pitch * height.value)
        self.x.XDestroyImage(image)
        return np.frombuffer(data, np.uint8).reshape(height.value, -1, 4)[:, : width.value, 2::-1]

    def expect(self, title, expected, tolerance=0):
        """Waits until the window shows these pixels."""
        deadline = time.monotonic() + 10
        while True:
            found = self.shot(title)
            fits = found is not None and found.shape == expected.shape
            if fits and np.abs(found.astype(int) - expected).max() <= tolerance:
                return
            if time.monotonic() > deadline:
                np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
            time.sleep(0.01)


class Hands:
    def __init__(self, screen):
        self.screen, self.xtest = screen, ctypes.CDLL("libXtst.so.6")

    def move(self, x, y):
        self.screen.call(self.xtest.XTestFakeMotionEvent, -1, x, y, c_ulong(0))

    def button(self, number, *states):
        for is_down in states or (True, False):
            self.screen.call(self.xtest.XTestFakeButtonEvent, number, is_down, c_ulong(0))

    def escape(self, title):
        screen = self.screen
        screen.call(screen.x.XSetInputFocus, screen.find(title), 1, c_ulong(0))
        key = screen.call(screen.x.XKeysymToKeycode, c_ulong(_ESCAPE)) & 0xFF
        for is_down in (True, False):
            screen.call(self.xtest.XTestFakeKeyEvent, key, is_down, c_ulong(0))
