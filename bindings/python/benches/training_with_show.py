"""Times a training step of about 4 ms with `glshare.show` of a 1080p tensor in every step, and without.

A screenshot after each run checks that the window has the run's last picture. It needs an NVIDIA GPU, PyTorch, NumPy,
and an X11 display with no window manager, such as Xvfb's.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import glshare
import numpy as np
import torch

from harness import Goal, Job, measure_all, start

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from screen import Screen

TITLE, STEP_SECONDS, FEATURES = "training", 0.004, 4096


def training_step(batch: int) -> Callable[[], torch.Tensor]:
    layers = [
        layer for _ in range(4) for layer in (torch.nn.Linear(FEATURES, FEATURES, device="cuda"), torch.nn.ReLU())
    ]
    model = torch.nn.Sequential(*layers).bfloat16()
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-4)
    inputs = torch.randn(batch, FEATURES, device="cuda", dtype=torch.bfloat16)

    def step() -> torch.Tensor:
        optimiser.zero_grad()
        loss = (model(inputs) - inputs).square().mean()
        loss.backward()
        optimiser.step()
        return loss

    return step


def step_of_the_right_length() -> Callable[[], torch.Tensor]:
    batch = 4096
    for _ in range(3):
        step = training_step(batch)
        for _ in range(2):
            began = time.perf_counter()
            [step() for _ in range(10)][-1].item()
        batch = max(128, 128 * round(batch * 10 * STEP_SECONDS / (time.perf_counter() - began) / 128))
    return training_step(batch)


@contextmanager
def training(step: Callable[[], torch.Tensor], *, reads_the_loss: bool) -> Iterator[Job]:
    # Each picture is one colour, whose channels span the range.
    colours = [(0, 51 * number, 255) for number in range(5)]
    pictures = [torch.tensor(each, device="cuda")[:, None, None].repeat(1, 1080, 1920) / 7 for each in colours]
    screen, shown = Screen(), []

    def without(_frame: int) -> None:
        loss = step()
        if reads_the_loss:
            loss.item()

    def with_show(frame: int) -> None:
        loss = step()
        glshare.show(pictures[frame % 5], title=TITLE)
        shown[:] = [colours[frame % 5]]
        if reads_the_loss:
            loss.item()

    def check(_frames: int) -> None:
        if shown:
            screen.expect(TITLE, np.full(screen.shot(TITLE).shape, shown.pop()), tolerance=1)

    window = glshare.show(pictures[0], title=TITLE)
    yield Job(without, with_show, shown.clear, check, torch.cuda.synchronize)
    window.close()


def main() -> None:
    results = start(__doc__)
    if not os.environ.get("DISPLAY"):
        sys.exit("nothing was measured: there is no X11 display")
    step = step_of_the_right_length()
    goals = [
        Goal(name, "without show", 1 / 1.05, lambda reads=reads: training(step, reads_the_loss=reads), 0.25)
        for name, reads in [("training", False), ("training that reads the loss in each step", True)]
    ]
    measure_all(goals, results)


if __name__ == "__main__":
    main()
