"""What it takes to behave as PyTorch's own calls do, under autograd and `torch.compile`. PyTorch is never imported."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")


def eager(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Has `torch.compile` end its graph at this function and call it with real tensors, in place of tracing it."""
    untraced: Callable[_P, _R] | None = None

    def call(*arguments: _P.args, **keywords: _P.kwargs) -> _R:
        nonlocal untraced
        if "torch._dynamo" not in sys.modules:
            return function(*arguments, **keywords)
        if untraced is None:
            untraced = sys.modules["torch"]._dynamo.disable(function)
        return untraced(*arguments, **keywords)

    # PyTorch counts recompilations for each code object, and warns if they are many. So each wrapper gets its own.
    call.__code__ = call.__code__.replace(co_name=function.__name__)
    return functools.wraps(function)(call)


def check_writable(tensor: Any) -> None:
    """Refuses a tensor that autograd would have to record the write of, or that is not allowed to change."""
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError("`out` requires grad, and a copy has no gradient: read under `torch.no_grad()`")
    if tensor.is_inference() and not torch.is_inference_mode_enabled():
        raise ValueError("`out` was made in inference mode: read into it under `torch.inference_mode()`")


def note_written(tensors: list[Any]) -> None:
    """Tells autograd that the tensors have changed, so that it refuses a gradient that needs the old values."""
    # Before PyTorch 2.1, only an in-place operation counts. This one touches no element.
    increment = getattr(sys.modules["torch"].autograd.graph, "increment_version", lambda it: it.detach()[:0].zero_())
    try:
        increment(tensors)
    except (TypeError, AttributeError):
        # An older PyTorch takes one tensor at a time.
        for tensor in tensors:
            increment(tensor)
