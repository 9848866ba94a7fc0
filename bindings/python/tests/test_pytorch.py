"""Copies behave as PyTorch's own in-place calls do. These run on the CPU too, wherever PyTorch is installed."""

import glshare
import pytest

from reference import HEIGHT, SIZE, WIDTH


@pytest.fixture(params=["cpu", "cuda"])
def place(request, named_device):
    """PyTorch, the name of one of its devices, and glshare's device for that."""
    if request.param == "cpu":
        return pytest.importorskip("torch"), "cpu", named_device("host-staged")
    return request.getfixturevalue("torch"), "cuda", named_device("cuda-auto")


def test_autograd_notices_every_kind_of_read(place):
    torch, where, device = place
    texture, buffer, frames = device.texture(SIZE, "r32f"), device.buffer(4 * WIDTH * HEIGHT), device.ping_pong(SIZE)
    sender, receiver = device.ring_from_gl(SIZE)
    with sender.draw():
        pass
    assert receiver.advance(20)
    for read in (texture.read, buffer.read, frames.read, receiver.read, lambda out: device.read({texture: out})):
        seen, weight = torch.ones(HEIGHT, WIDTH, device=where), torch.ones(1, device=where, requires_grad=True)
        loss = (seen * weight).mean()
        read(seen)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_parameter_is_overwritten_only_without_grad(place):
    torch, where, device = place
    texture, parameter = device.texture(SIZE, "r32f"), torch.nn.Parameter(torch.ones(HEIGHT, WIDTH, device=where))
    with pytest.raises(ValueError, match=r"torch\.no_grad"):
        texture.read(parameter)
    assert parameter.sum() == WIDTH * HEIGHT
    with torch.no_grad():
        texture.read(parameter)
    assert parameter.sum() == 0
    with torch.inference_mode():
        made = texture.read(torch)
    with pytest.raises(ValueError, match="inference_mode"):
        texture.read(made)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_compiled_function_can_copy_and_map(place):
    torch, where, device = place
    texture, buffer, (sender, receiver) = device.texture(SIZE), device.buffer(4), device.ring_to_gl(SIZE)

    @torch.compile(backend="aot_eager")
    def step(image):
        doubled = image * 2
        texture.write(doubled)
        sender.write(doubled, "sent")
        with buffer.map(dtype="float32") as view:
            torch.from_dlpack(view).copy_(doubled.max())
        return texture.read(torch.empty_like(image)) + 1

    for value, texel in [(0.1, 51), (0.3, 153)]:
        result = step(torch.full((3, HEIGHT, WIDTH), value, device=where))
        assert list(texture.download()[:4]) == [texel] * 3 + [255]
        assert result.mean().item() == pytest.approx(2 * value + 1)
        assert buffer.read(torch, dtype=torch.float32).item() == pytest.approx(2 * value)
        assert receiver.advance(20)


def test_bfloat16_goes_both_ways(place):
    torch, where, device = place
    texture, values = device.texture(SIZE, "r32f"), torch.randn(HEIGHT, WIDTH, device=where).bfloat16()
    texture.write(values)
    assert torch.equal(texture.read(torch), values.float())
    assert torch.equal(texture.read(torch, dtype=torch.bfloat16), values)


def test_a_tensor_without_plain_memory_is_refused_in_our_words(place):
    torch, where, device = place
    texture, dense = device.texture(SIZE), torch.ones(HEIGHT, WIDTH, device=where)
    for tensor in (dense.to_sparse(), dense.to("meta"), torch.complex(dense, dense).conj().imag):
        with pytest.raises(ValueError, match="pass "):
            texture.write(tensor)
    with pytest.raises(ValueError, match=r"glshare\.Host"):
        glshare.Cuda(torch.device("cpu"))
