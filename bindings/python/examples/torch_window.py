"""A live PyTorch tensor in a moderngl window: one call a frame.

pip install torch numpy moderngl glfw
"""

import math

import glshare
import torch
from window import Window

WIDTH, HEIGHT = 640, 480


def ripples(time: float, where: torch.device) -> torch.Tensor:
    """Waves from two moving sources, a wavelength for each colour. It is (3, H, W), from -1 to 1."""
    x, y = torch.arange(WIDTH, device=where), torch.arange(HEIGHT, device=where)[:, None]
    wavenumbers = torch.linspace(0.10, 0.12, 3, device=where)[:, None, None]
    sources = [(220 + 60 * math.cos(time), 160), (420, 300 + 60 * math.sin(time))]
    near, far = (torch.hypot(x - float(left), y - float(top)) for left, top in sources)
    return (torch.sin(wavenumbers * near - 4 * time) + torch.sin(wavenumbers * far - 4 * time)) / 2


def main() -> None:
    with Window("A live PyTorch tensor", (WIDTH, HEIGHT)) as window:
        if torch.cuda.is_available():
            device = glshare.Cuda()
            torch.cuda.set_device(device.index)
            where = torch.device("cuda", device.index)
        else:
            device, where = glshare.Host(), torch.device("cpu")

        picture = window.gl.texture((WIDTH, HEIGHT), 4)
        with device.register_texture(picture) as texture:
            print(device, texture)
            for frame in window.frames():
                tensor = ripples(frame / 60, where)
                # A tensor's first row is the top one, and GL's the bottom one.
                texture.write(tensor, flip=True, value_range=(-1, 1))
                window.show(picture)

            window.check(picture, (tensor.permute(1, 2, 0).cpu().numpy() + 1) / 2)


if __name__ == "__main__":
    main()
