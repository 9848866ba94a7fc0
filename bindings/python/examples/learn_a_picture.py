"""A small network learns a picture, and `glshare.show` lets you watch. The wheel zooms, and dragging pans.

pip install torch
"""

import argparse
import math

import glshare
import torch


def make_picture(places: torch.Tensor) -> torch.Tensor:
    """A flower of rings. `places` is (H, W, 2) from -1 to 1, and the result (H, W, 3) from 0 to 1."""
    x, y = places.unbind(-1)
    radius = torch.hypot(x, y) * (1 + 0.25 * torch.cos(5 * torch.atan2(y, x)))
    phases = torch.tensor([0.0, 2.1, 4.2], device=places.device)
    return (0.5 + 0.5 * torch.cos(14 * radius[..., None] + phases)) * torch.sigmoid(20 * (0.9 - radius))[..., None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, metavar="N", help="end after this many steps, not when the window closes")
    steps = parser.parse_args().steps

    torch.manual_seed(0)
    where, side = ("cuda", 512) if torch.cuda.is_available() else ("cpu", 96)
    axis = torch.linspace(-1, 1, side, device=where)
    places = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)
    target = make_picture(places)
    # A network learns fine detail much faster from waves of each place than from the place itself.
    angles = places @ (8 * torch.randn(2, 32, device=where))
    waves = torch.cat([angles.sin(), angles.cos()], -1)
    network = torch.nn.Sequential(
        torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 3)
    ).to(where)
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-2)

    step = 0
    while True:
        picture = network(waves)
        errors = (picture - target).square().mean(-1)
        optimiser.zero_grad()
        errors.mean().backward()
        optimiser.step()
        step += 1

        window = glshare.show(torch.stack([picture, target]), title="Learnt, and wanted", value_range=(0, 1))
        glshare.show(errors, title="The error")
        if step == steps or not window.is_open:
            break
    print(f"After {step} steps the picture has a PSNR of {-10 * math.log10(errors.mean().item()):.0f} dB")


if __name__ == "__main__":
    main()
