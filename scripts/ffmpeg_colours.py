#!/usr/bin/env python3
"""Record what FFmpeg makes of small frames, for the conformance suite to compare the library's colours with.

It needs `ffmpeg` on PATH. The record is checked in, so the tests do not.
"""

import itertools
import random
import subprocess
from pathlib import Path

RECORD = Path(__file__).resolve().parent.parent / "tests/conformance/objects/ffmpeg_colours.txt"
WIDTH, HEIGHT = 8, 4
FORMATS = ["nv12", "nv21", "yuv420p", "p010le", "yuyv422"]
MATRICES = ["bt601", "bt709", "bt2020"]
RANGES = ["limited", "full"]
# These make FFmpeg repeat each chroma sample as the library does, and keep it off its quicker, rougher arithmetic.
FLAGS = "neighbor+accurate_rnd+full_chroma_int+full_chroma_inp+bitexact"


def convert(data: bytes, source: str, destination: str, options: str) -> bytes:
    command = ["ffmpeg", "-v", "error", "-f", "rawvideo", "-s", f"{WIDTH}x{HEIGHT}", "-pix_fmt", source, "-i", "-"]
    command += ["-vf", f"scale=flags={FLAGS}:{options}", "-f", "rawvideo", "-pix_fmt", destination, "-"]
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def picture(seed: str) -> bytes:
    """Opaque RGBA whose colour is the same over each 2x2 texels, so that every filter gives the same chroma."""
    generator = random.Random(seed)
    colours = [generator.randbytes(3) + b"\xff" for _ in range(WIDTH * HEIGHT // 4)]
    return b"".join(colours[y // 2 * WIDTH // 2 + x // 2] for y in range(HEIGHT) for x in range(WIDTH))


def main() -> None:
    version = subprocess.run(["ffmpeg", "-version"], stdout=subprocess.PIPE, text=True, check=True).stdout.split()[2]
    lines = [
        f"# Written by scripts/ffmpeg_colours.py with FFmpeg {version}, for frames of {WIDTH}x{HEIGHT}.",
        "# A line has the direction (from or to YUV), the format, the matrix, the range, the frame and the RGBA.",
    ]
    for name, matrix, span in itertools.product(FORMATS, MATRICES, RANGES):
        words = f"{name} {matrix} {span}"
        rgba = picture(words)
        yuv = convert(rgba, "rgba", name, f"out_color_matrix={matrix}:out_range={span}")
        decoded = convert(yuv, name, "rgba", f"in_color_matrix={matrix}:in_range={span}")
        lines.append(f"from {words} {yuv.hex()} {decoded.hex()}")
        if name == "nv12":
            lines.append(f"to {words} {yuv.hex()} {rgba.hex()}")
    RECORD.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
