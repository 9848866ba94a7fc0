"""Collection on any thread, in cycles, after a fork and at exit."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import glshare
import pytest

from reference import SIZE, picture


def test_closing_deletes_what_glshare_made(device, gl):
    with device.texture(SIZE) as texture:
        name = texture.gl_name
        assert gl.has("Texture", name)
    assert not gl.has("Texture", name)
    texture.close()


@pytest.mark.parametrize("in_a_cycle", [False, True])
def test_what_another_thread_collects_is_freed_at_its_own_threads_next_call(device, gl, in_a_cycle):
    kept, things = device.texture(SIZE), [device.texture(SIZE), *device.ring_to_gl(SIZE)]
    things[0].write(picture())
    things[1].write(picture())
    assert things[2].advance(20)
    names = [things[0].gl_name, things[2].gl_name]
    if in_a_cycle:
        things[0].cycle = list(things)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: things.clear() or (in_a_cycle and gc.collect())).result()
    assert all(gl.has("Texture", name) for name in names)
    assert kept.download() == bytes(kept.nbytes)
    assert not any(gl.has("Texture", name) for name in names)


def test_an_object_keeps_its_device_and_its_context(gl):
    def make():
        _context = glshare.Headless()
        return glshare.Host().texture(SIZE)

    texture = make()
    gc.collect()
    texture.write(picture())
    assert texture.download() == picture().tobytes()


def test_a_thread_keeps_its_current_context_alive(gl):
    glshare.Headless()
    gc.collect()
    texture = glshare.Host().texture(SIZE)
    texture.write(picture())
    assert texture.download() == picture().tobytes()


def test_collection_under_another_context_deletes_nothing_there(gl):
    first = glshare.Headless()
    doomed = glshare.Host().texture(SIZE)
    _second = glshare.Headless()
    namesake = glshare.Host().texture(SIZE)
    assert namesake.gl_name == doomed.gl_name
    namesake.upload(picture())
    del doomed, first
    assert namesake.download() == picture().tobytes()


def test_a_fork_and_then_an_exit_in_the_midst_of_everything_are_silent(device_name, run):
    assert run("fork_and_exit", device_name) == "the parent goes on\n"


def test_importing_glshare_imports_no_other_package_and_loads_no_driver():
    program = """
import sys
before = set(sys.modules)
import glshare
print({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
loaded = open("/proc/self/maps").read()
print([name for name in ("libcuda", "libEGL", "libGL", "libOpenCL", "libvulkan") if name in loaded])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{'glshare'}\n[]\n"
