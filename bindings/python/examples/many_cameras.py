"""Sixteen cameras circle a scene. Their colour, depth and object ids reach PyTorch in one hand-off a frame.

pip install torch numpy moderngl
"""

import argparse
import math
from types import SimpleNamespace

import glshare
import moderngl
import numpy as np
import torch

CAMERAS, SIDE, BALLS, DISTANCE, FAR = 16, 128, 5, 4.0, 8.0

# Each instance is a square that faces the camera, and the fragment shader makes a ball of it. Ball 1 is in the middle.
VERTEX = f"""#version 330
uniform float angle;
out vec2 at;
flat out int id;
flat out float distance;
void main() {{
    id = gl_InstanceID + 1;
    float turn = 1.57 * id - angle;
    vec3 centre = id == 1 ? vec3(0) : vec3(1.4 * sin(turn), id % 2 == 0 ? 1.1 : -1.1, 1.4 * cos(turn));
    at = 2.0 * vec2(gl_VertexID & 1, gl_VertexID >> 1) - 1.0;
    distance = {DISTANCE} - centre.z;
    gl_Position = vec4(1.6 * (centre.xy + 0.5 * at), 0.0, distance);
}}"""
FRAGMENT = f"""#version 330
in vec2 at;
flat in int id;
flat in float distance;
layout(location = 0) out vec4 colour;
layout(location = 1) out int object;
void main() {{
    if (dot(at, at) > 1.0) discard;
    float bulge = sqrt(1.0 - dot(at, at));
    colour = vec4(bulge * (0.6 + 0.4 * cos(1.3 * id + vec3(0, 2, 4))), 1.0);
    object = id;
    gl_FragDepth = (distance - 0.5 * bulge) / {FAR};
}}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100, metavar="N", help="end after this many frames")
    parser.add_argument("--show", action="store_true", help="show the batches in windows")
    options = parser.parse_args()

    context = glshare.Headless()
    moderngl.init_context(SimpleNamespace(load_opengl_function=context.proc_address))
    gl = moderngl.get_context()
    gl.enable(moderngl.DEPTH_TEST)
    program = gl.program(VERTEX, FRAGMENT)
    balls = gl.vertex_array(program, [])
    device = glshare.Cuda() if torch.cuda.is_available() else glshare.Host()
    where = f"cuda:{device.index}" if torch.cuda.is_available() else "cpu"

    # A network's input is (N, C, H, W), so each camera's targets are read into slices of these three batches.
    colours = torch.empty(CAMERAS, 3, SIDE, SIDE, device=where)
    ids = torch.empty(CAMERAS, SIDE, SIDE, dtype=torch.int64, device=where)
    depths = torch.empty(CAMERAS, SIDE, SIDE, device=where)
    framebuffers, outs, size = [], {}, (SIDE, SIDE)
    for camera in range(CAMERAS):
        targets = gl.texture(size, 4), gl.texture(size, 1, dtype="i4"), gl.depth_texture(size)
        framebuffers.append(gl.framebuffer(targets[:2], targets[2]))
        for target, batch in zip(targets, (colours, ids, depths), strict=True):
            outs[device.register_texture(target)] = batch[camera]

    for frame in range(max(options.frames, 1)):
        for camera, framebuffer in enumerate(framebuffers):
            framebuffer.use()
            framebuffer.clear()
            program["angle"] = 2 * math.pi * camera / CAMERAS + frame / 100
            balls.render(moderngl.TRIANGLE_STRIP, vertices=4, instances=BALLS)
        # GL's first row is the bottom one, and a tensor's the top one.
        device.read(outs, flip=True)
        if options.show:
            for title, batch in (("Colour", colours), ("Ids", ids), ("Depth", depths)):
                glshare.show(batch, title=title)

    drawn = np.frombuffer(framebuffers[-1].read(), np.uint8).reshape(SIDE, SIDE, 3)[::-1]
    is_exact = np.array_equal((255 * colours[-1]).round().permute(1, 2, 0).cpu().numpy(), drawn)
    print(f"The last camera's tensor is what GL drew: {is_exact}")
    middle = slice(None), SIDE // 2, SIDE // 2
    print(f"The cameras see ball {ids[middle].unique().tolist()} in the middle, {FAR * depths[middle].mean():.1f} away")


if __name__ == "__main__":
    main()
