"""A test names the fixture for the devices that it is about, and runs on each of their routes."""

import contextlib
import functools
import importlib
import os
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import glshare
import pytest

import machine

HERE = Path(__file__).parent
CUDA = [f"cuda-{route}" for route in machine.ROUTES]
OPENCL = [f"opencl-{route}" for route in machine.ROUTES if route != "registered"]
KINDS = {
    "host": ["numpy", "memoryview", "cpu_dlpack", "old_cpu_dlpack"],
    "cuda": ["gpu_dlpack", "gpu_interface", "torch", "cupy", "numpy"],
    "opencl": ["pyopencl", "numpy"],
}
DEVICES = ["host-staged", *CUDA, *OPENCL]
PAIRS = [(name, kind) for name in DEVICES for kind in KINDS[name.split("-")[0]]]

# JAX would take most of the GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_configure():
    if machine.GPU_IS_REQUIRED and machine.on_test_driver():
        raise pytest.UsageError("GLSHARE_REQUIRE_GPU=1, but libcuda is the test driver")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test that needs a buffer is skipped on a route that this driver cannot lend one on."""
    try:
        return (yield)
    except glshare.Error as error:
        if machine.CANNOT_LEND not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture
def _between_processes(monkeypatch):
    """The test driver's semaphores do not cross processes."""
    if machine.on_test_driver():
        monkeypatch.setenv("GLSHARE_ROUTE", "staged")


def _lacks_gpu(reason):
    (pytest.fail if machine.GPU_IS_REQUIRED else pytest.skip)(reason)


def _gpu_library(name):
    if machine.libcuda() is None or machine.on_test_driver():
        _lacks_gpu(f"{name} needs a GPU")
    try:
        library = importlib.import_module(name)
    except ImportError as error:
        _lacks_gpu(str(error))
    if not library.cuda.is_available():
        _lacks_gpu(f"{name} finds no GPU")
    return library


@pytest.fixture
def torch():
    return _gpu_library("torch")


@pytest.fixture
def cupy():
    return _gpu_library("cupy")


@pytest.fixture(scope="session")
def context():
    return glshare.Headless()


@pytest.fixture
def gl(context):
    context.make_current()
    yield machine.Gl(context)
    assert machine.take_violations() == ""


@pytest.fixture(scope="session")
def _devices():
    return functools.cache(machine.open_device)


@pytest.fixture
def named_device(gl, _devices):
    """Gives the device with a name such as "cuda-staged", or skips the test."""

    def find(name):
        if name.startswith("opencl"):
            cl = pytest.importorskip("pyopencl")
            try:
                vendor = machine.opencl_queue().device.vendor
            except cl.Error as error:
                pytest.skip(f"there is no OpenCL device: {error}")
            if name == "opencl-external" and not ("NVIDIA" in vendor and "NVIDIA" in gl.context.renderer):
                pytest.skip("OpenCL's external route needs OpenCL and GL on one GPU")
        try:
            return _devices(name)
        except glshare.Error as error:
            if error.kind != "NoDriver":
                raise
            _lacks_gpu(str(error))

    return find


def _device_fixture(names):
    return pytest.fixture(params=names)(lambda request, named_device: named_device(request.param))


device, cuda, opencl, host = map(_device_fixture, [DEVICES, CUDA, OPENCL, ["host-staged"]])
# OpenCL imports no mip levels, so its external route refuses a texture that has them.
device_with_mipmaps = _device_fixture([name for name in DEVICES if name != "opencl-external"])


@pytest.fixture(params=PAIRS, ids="-".join)
def pair(request, named_device):
    """A device, and a kind of array that it takes."""
    name, kind = request.param
    found = named_device(name)
    if kind in ("torch", "cupy"):
        _gpu_library(kind)
    return SimpleNamespace(name=name, device=found, kind=kind)


@pytest.fixture(params=["host-staged", "cuda-external" if "cuda-external" in CUDA else CUDA[0], "opencl-staged"])
def device_name(request, named_device):
    """One for each API, for tests that take a process. The external route has the most to free."""
    named_device(request.param)
    return request.param


@pytest.fixture(params=["made", "own"])
def buffer_of(request, gl):
    """Gives a device's buffer that holds some bytes: one that glshare made, or one of the app's own."""
    with contextlib.ExitStack() as stack:

        def make(device, data):
            if request.param == "made":
                buffer = device.buffer(len(data))
                buffer.upload(data)
            else:
                name = gl.new_buffer(data)
                stack.callback(gl.delete, "Buffer", name)
                buffer = device.register_buffer(name)
            return stack.enter_context(buffer)

        yield make


@pytest.fixture
def run():
    """Runs one of programs/, which must end well and in silence, and gives what it printed."""

    def run(program, *arguments):
        path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-X", "faulthandler", HERE / "programs" / f"{program}.py", *arguments]
        ended = subprocess.run(
            command, env={**os.environ, "PYTHONPATH": path}, capture_output=True, text=True, timeout=60
        )
        assert (ended.returncode, ended.stderr) == (0, ""), f"{ended.stdout}\n{ended.stderr}"
        return ended.stdout

    return run


@pytest.fixture
def once_the_gil_is_free():
    """Gives a context in which another thread does some work, but only if this one gives the GIL up of its own will."""

    @contextlib.contextmanager
    def start(work):
        gate, interval = threading.Lock(), sys.getswitchinterval()
        gate.acquire()
        thread = threading.Thread(target=lambda: gate.acquire() and work(), daemon=True)
        sys.setswitchinterval(1000)
        try:
            thread.start()
            gate.release()
            yield
        finally:
            sys.setswitchinterval(interval)
            thread.join(20)

    return start
