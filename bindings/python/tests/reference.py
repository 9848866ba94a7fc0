"""What the manual says that a copy gives, in NumPy and in double precision. Images have their channels last."""

import numpy as np

WIDTH, HEIGHT = SIZE = 13, 7
# How a format stores a channel, and how many it has.
FORMATS = {
    "r8": (np.uint8, 1),
    "rg8": (np.uint8, 2),
    "rgba8": (np.uint8, 4),
    "rgba16": (np.uint16, 4),
    "rg16f": (np.float16, 2),
    "rgba16f": (np.float16, 4),
    "r32f": (np.float32, 1),
    "rgba32f": (np.float32, 4),
}
DTYPES = [np.uint8, np.uint16, np.float16, np.float32]


def noise(shape, dtype=np.uint8, seed=0):
    """Floats go a little beyond 0 and 1."""
    random = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.integer):
        return random.integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return random.uniform(-0.25, 1.25, shape).astype(dtype)


def picture(seed=0, size=SIZE):
    return noise((size[1], size[0], 4), seed=seed)


def _one(dtype):
    return np.iinfo(dtype).max if np.issubdtype(dtype, np.integer) else 1


def written(image, texture_format, *, flip=False, value_range=None):
    """The texels, before they are rounded."""
    stored, channels = FORMATS[texture_format]
    low, high = value_range or (0, _one(image.dtype))
    texels = np.zeros((*image.shape[:-1], 4))
    texels[..., 3] = 1
    given = 3 if image.shape[-1] == 1 and channels == 4 else image.shape[-1]
    texels[..., :given] = (image.astype(np.float64) - low) / (high - low)
    return (np.flip(texels, -3) if flip else texels)[..., :channels] * _one(stored)


def read(texels, dtype, channels, *, flip=False, value_range=None):
    """The array's values, before they are rounded."""
    low, high = value_range or (0, _one(dtype))
    values = low + texels[..., :channels].astype(np.float64) / _one(texels.dtype) * (high - low)
    return np.flip(values, -3) if flip else values


def assert_rounded(found, exact, case=""):
    """`found` is `exact` rounded to its type, but for single precision's error on the way."""
    assert found.shape == exact.shape, case
    error = 3e-7 * max(1, np.abs(exact).max())
    if np.issubdtype(found.dtype, np.integer):
        exact = exact.clip(0, _one(found.dtype))
        np.testing.assert_allclose(found, exact, rtol=0, atol=0.5 + min(error, 0.1), err_msg=case)
    else:
        rounding = float(np.finfo(found.dtype).eps) / 2
        np.testing.assert_allclose(found.astype(np.float64), exact, rtol=rounding, atol=error, err_msg=case)


def texels_of(texture):
    """What GL finds in it."""
    stored, channels = FORMATS[texture.format]
    return np.frombuffer(texture.download(), stored).reshape(*texture.size[::-1], channels)
