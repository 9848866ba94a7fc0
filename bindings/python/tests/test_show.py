"""`glshare.show`, seen through screenshots. The tests need an X11 display of their own, such as Xvfb's."""

import os
import shutil
import signal
import subprocess
import sys
import time

import glshare
import numpy as np
import pytest

import machine
from arrays import twin
from reference import noise
from screen import LEFT, RIGHT, WHEEL_UP, Hands, Screen

BACKGROUND = 32
# The colour map at 0, a half and 1.
VIOLET, TEAL, YELLOW = (68, 1, 84), (33, 145, 140), (253, 231, 37)
PHOTO = noise((4, 8, 3))


@pytest.fixture(scope="module")
def screen():
    # A desktop's window manager would move and cover the windows, and its user would lose the mouse.
    if not os.environ.get("DISPLAY") or os.environ.get("XDG_CURRENT_DESKTOP"):
        pytest.skip("there is no bare X11 display: run the tests under `env -u XDG_CURRENT_DESKTOP xvfb-run`")
    return Screen()


@pytest.fixture
def hands(screen):
    try:
        return Hands(screen)
    except OSError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def _shared_window(screen):
    window = glshare.show(PHOTO, title="shared")
    yield window
    window.close()


@pytest.fixture
def shows(screen, _shared_window):
    """Checks what an array looks like in a window that is `scale` times the size of the `expected` pixels."""

    def check(array, expected, scale=16, tolerance=0, **options):
        enlarged = np.asarray(expected).repeat(scale, 0).repeat(scale, 1)
        assert glshare.show(array, title="shared", **options) is _shared_window
        screen.resize("shared", *enlarged.shape[1::-1])
        screen.expect("shared", enlarged, tolerance)

    return check


def test_a_picture_is_upright_in_any_layout_and_later_calls_update_it(shows):
    shows(PHOTO, PHOTO)
    shows(PHOTO[::-1].transpose(2, 0, 1), PHOTO[::-1])
    shows(PHOTO[None], PHOTO[..., ::-1], order="bgr")
    shows(PHOTO[:3, :3], PHOTO[:3, :3].transpose(1, 2, 0), layout="chw")


def test_the_range_is_found_or_given_and_one_channel_gets_a_colour_map(shows):
    shows(np.float64([[-7, 3, 13]]), [[VIOLET, TEAL, YELLOW]], tolerance=1)
    shows(np.int64([[-7, 3, 13]]), [[VIOLET, VIOLET, TEAL]], tolerance=1, value_range=(3, 23))
    with_alpha = np.float32([[[100, 120, 200, 1], [200, 100, 140, 1]]])
    shows(with_alpha, [[[0, 51, 255], [255, 0, 102]]])


def test_a_changing_size_is_followed_and_the_aspect_ratio_kept(shows):
    for width in (8, 6, 2, 40, 42, 48):
        picture, expected = noise((4, width, 3), seed=width), np.full((4, 48, 3), BACKGROUND)
        expected[:, 24 - width // 2 : 24 + width // 2] = picture
        shows(picture, expected, scale=8)


def test_a_batch_is_a_grid(shows):
    batch, expected = noise((5, 3, 6, 6)), np.full((13, 20, 3), BACKGROUND)
    for index, picture in enumerate(batch):
        expected[7 * (index // 3) :, 7 * (index % 3) :][:6, :6] = picture.transpose(1, 2, 0)
    shows(batch, expected)
    shows(np.float32([[[0, 0]] * 2, [[9, 9]] * 2]), [[VIOLET] * 2 + [[BACKGROUND] * 3] + [YELLOW] * 2] * 2)


def test_the_last_of_many_calls_is_what_stays_though_its_array_is_reused(screen, shows):
    array = np.empty_like(PHOTO)
    shows(PHOTO, PHOTO)
    for seed in range(1, 300):
        array[:] = noise(PHOTO.shape, seed=seed)
        glshare.show(array, title="shared")
    array[:] = 0
    screen.expect("shared", noise(PHOTO.shape, seed=299).repeat(16, 0).repeat(16, 1))


@pytest.mark.parametrize("kind", ["gpu_dlpack", "gpu_interface", "torch", "cupy", "jax"])
@pytest.mark.usefixtures("_between_processes")
def test_an_array_on_cuda_is_shown(request, named_device, shows, kind):
    named_device("cuda-staged")
    if kind in ("torch", "cupy"):
        request.getfixturevalue(kind)
    if kind == "jax" and pytest.importorskip("jax").default_backend() != "gpu":
        pytest.skip("JAX finds no GPU")
    photo = noise((4, 8, 3), seed=len(kind))
    shows(twin(kind, photo).array, photo)
    ramps = np.float32([[[0, 0]] * 2, [[len(kind)] * 2] * 2])
    shows(twin(kind, ramps).array, [[VIOLET] * 2 + [[BACKGROUND] * 3] + [YELLOW] * 2] * 2)


def test_a_picture_that_is_too_large_is_refused_and_the_window_goes_on(shows):
    shows(PHOTO, PHOTO)
    with pytest.raises(ValueError, match="GL's limit"):
        glshare.show(np.zeros((1, 1 << 17)), title="shared")
    shows(PHOTO[::-1], PHOTO[::-1])


def test_a_stopped_viewer_never_holds_the_caller_up(screen):
    window = glshare.show(PHOTO, title="stopped")
    screen.resize("stopped", 8, 4)
    window._viewer.send_signal(signal.SIGSTOP)
    for seed in range(50):
        glshare.show(noise(PHOTO.shape, seed=seed), title="stopped")
    window._viewer.send_signal(signal.SIGCONT)
    screen.expect("stopped", noise(PHOTO.shape, seed=49))
    window.close()


def test_the_wheel_zooms_dragging_pans_and_the_right_button_resets(screen, hands, shows):
    shows(PHOTO, PHOTO)
    whole = PHOTO.repeat(16, 0).repeat(16, 1)

    def expect(zoom, left, top):
        """`left` and `top` are the place in the whole picture that is at the window's corner."""
        rows, columns = (
            (start + (np.arange(side) + 0.5) / zoom).astype(int) for start, side in [(top, 64), (left, 128)]
        )
        screen.expect("shared", whole[rows][:, columns])

    hands.move(25, 51)
    # A wheel that X11 reports as a button turns one notch when that goes down, and another when it comes up.
    hands.button(WHEEL_UP, True)
    expect(1.25, 5, 10.2)
    hands.button(LEFT, True)
    hands.move(15, 56)
    hands.button(LEFT, False)
    hands.move(40, 40)
    expect(1.25, 13, 6.2)
    hands.button(WHEEL_UP, False)
    hands.button(RIGHT)
    expect(1, 0, 0)


@pytest.mark.parametrize("how", ["escape", "destroy", "kill"])
def test_a_closed_window_stays_closed_and_leaves_the_others_alone(request, screen, shows, how):
    window = glshare.show(PHOTO, title=how)
    screen.resize(how, 8, 4)
    screen.expect(how, PHOTO)
    assert window.is_open
    assert not window.wait(0.01)
    if how == "escape":
        request.getfixturevalue("hands").escape(how)
    else:
        screen.call(screen.x.XDestroyWindow if how == "destroy" else screen.x.XKillClient, screen.find(how))
    while not window.wait(0.001):
        assert glshare.show(PHOTO, title=how) is window
    assert not glshare.show(PHOTO, title=how).is_open
    window.close()
    assert screen.find(how) is None
    shows(PHOTO, PHOTO)


def start(code, **environment):
    program = f"import glshare, sys\npicture = memoryview(bytes([10, 200, 30] * 4)).cast('B', (2, 2, 3))\n{code}"
    return subprocess.Popen(
        [sys.executable, "-c", program],
        env={**os.environ, **environment},
        text=True,
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
    )


def test_the_window_is_redrawn_while_the_program_holds_the_gil_and_goes_with_it(screen):
    code = "import ctypes\nglshare.show(picture, title='busy')\nprint(flush=True)\ninput()\nctypes.PyDLL(None).pause()"
    with start(code) as program:
        program.stdout.readline()
        screen.expect("busy", np.full((512, 512, 3), [10, 200, 30]))
        print(file=program.stdin, flush=True)
        for side in (40, 60):
            screen.resize("busy", side, side)
            screen.expect("busy", np.full((side, side, 3), [10, 200, 30]))
        program.kill()
    deadline = time.monotonic() + 10
    while screen.find("busy") is not None:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_program_ends_in_silence_with_its_window_open(screen):
    program = start(
        "glshare.show(picture)\nprint([name for name in ('libGL', 'libX11') if name in open('/proc/self/maps').read()])"
    )
    assert (*program.communicate(timeout=60), program.returncode) == ("[]\n", "", 0)


@pytest.mark.parametrize(("display", "words"), [("", "there is no display"), ("/no/such:0", "cannot be used")])
def test_a_missing_display_is_an_error_that_says_so(display, words):
    code = "try:\n  glshare.show(picture)\nexcept glshare.Error as error:\n  print(error.kind, error)"
    said, complaints = start(code, DISPLAY=display, WAYLAND_DISPLAY="").communicate(timeout=60)
    assert said.startswith("Unsupported")
    assert words in said
    assert complaints == ""


@pytest.mark.parametrize("shape", [(), (5,), (0, 4), (2, 5, 6, 7), (2, 3, 3, 6, 7)], ids=str)
def test_what_is_no_picture_is_refused_before_a_window_opens(shape):
    with pytest.raises(ValueError, match=r"\(H, W\), \(H, W, C\) or \(C, H, W\)"):
        glshare.show(np.zeros(shape), title="refused")


def test_a_window_on_wayland_shows_its_picture(tmp_path):
    if not shutil.which("weston") or machine.on_test_driver():
        pytest.skip("this needs Weston, on the machine's own drivers")
    image = pytest.importorskip("pyglet.extlibs.png")
    environment = {"XDG_RUNTIME_DIR": str(tmp_path), "WAYLAND_DISPLAY": "test", "DISPLAY": ""}
    options = {"env": {**os.environ, **environment}, "cwd": tmp_path, "stderr": subprocess.DEVNULL}
    command = ["weston", "--backend=headless-backend.so", "--use-pixman", "--debug", "--no-config", "--socket=test"]
    deadline = time.monotonic() + 20
    with subprocess.Popen(command, **options) as weston:
        try:
            while not (tmp_path / "test").exists():
                assert time.monotonic() < deadline
                time.sleep(0.01)
            with start("glshare.show(picture)\nprint(flush=True)\nsys.stdin.read()", **environment) as program:
                assert program.stdout.readline() == "\n", program.stderr.read()
                shown = 0
                while shown < 256 * 256:
                    assert time.monotonic() < deadline
                    subprocess.run(["weston-screenshooter"], check=True, **options)
                    *_, rows, info = image.Reader(bytes=max(tmp_path.glob("*.png")).read_bytes()).read()
                    pixels = np.array(list(rows)).reshape(-1, info["planes"])[:, :3]
                    shown = (pixels == [10, 200, 30]).all(-1).sum()
        finally:
            weston.terminate()
