"""Contexts and objects of other GL libraries. Each has a process, since they keep global state."""

import importlib.util

import pytest


@pytest.mark.parametrize(("module", "program"), [("moderngl",) * 2, ("OpenGL", "pyopengl"), ("pyglet",) * 2])
@pytest.mark.parametrize("api", ["host", "cuda"])
def test_a_toolkits_objects_are_shared(named_device, run, module, program, api):
    if importlib.util.find_spec(module) is None:
        pytest.skip(f"{module} is not installed")
    named_device(f"{api}-auto")
    assert run(f"with_{program}", f"{api}-auto").endswith("exact\n")
