"""A user's program, in an environment that holds nothing but glshare."""

import sys
from pathlib import Path

import glshare

package = Path(glshare.__file__).parent
assert package.is_relative_to(sys.prefix), f"glshare comes from {package}"
assert (package / "py.typed").exists() and (package / "_glshare.pyi").exists(), "the types are not installed"


def read_flipped(texture: glshare.Texture) -> memoryview:
    """mypy refuses this function unless `read` is typed as returning the array that it was given."""
    return texture.read(memoryview(bytearray(texture.nbytes)).cast("B", (2, 3, 4)), layout="hwc", flip=True)


context = glshare.Headless()
texels = bytes(range(24))
for device in (glshare.Host(), glshare.Cuda()):
    texture = device.texture((3, 2), "rgba8")
    texture.write(memoryview(texels).cast("B", (2, 3, 4)), layout="hwc", flip=True)
    assert texture.download() == texels[12:] + texels[:12], f"{device} gave {texture.download()!r}"
    assert read_flipped(texture).tobytes() == texels, f"{device} read {read_flipped(texture).tobytes()!r}"
    print(f"{device}, {texture.route}: every texel is right")
