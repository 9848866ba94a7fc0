"""A pyopencl solver of the heat equation, whose own kernel paints a texture that GL draws.

pip install pyopencl moderngl glfw. PYOPENCL_CTX chooses the device.
"""

import math

import glshare
import numpy as np
import pyopencl as cl
import pyopencl.array
from window import Window

WIDTH, HEIGHT, STEPS_A_FRAME = 640, 480, 8

SOURCE = """
/* One explicit step, with insulated walls and a disc that is held at 1. */
kernel void diffuse(global const float *now, global float *next, float flame_x, float flame_y) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1);
    int at = y * width + x;
    float around = now[at - (x > 0)] + now[at + (x < width - 1)]
                 + now[at - (y > 0) * width] + now[at + (y < height - 1) * width];
    next[at] = hypot(x - flame_x, y - flame_y) < 24.0f ? 1.0f : 0.2f * (now[at] + around);
}

/* From black through red and yellow to white. */
kernel void paint(global const float *heat, write_only image2d_t picture) {
    int x = get_global_id(0), y = get_global_id(1);
    float3 colour = clamp(3.0f * heat[y * get_global_size(0) + x] - (float3)(0, 1, 2), 0.0f, 1.0f);
    write_imagef(picture, (int2)(x, y), (float4)(colour, 1.0f));
}
"""


def main() -> None:
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    program = cl.Program(queue.context, SOURCE).build()
    diffuse, paint = cl.Kernel(program, "diffuse"), cl.Kernel(program, "paint")
    heat, spare = (pyopencl.array.to_device(queue, np.zeros((HEIGHT, WIDTH), np.float32)) for _ in range(2))

    with Window("Heat, solved with pyopencl", (WIDTH, HEIGHT)) as window:
        device = glshare.OpenCl(queue)
        # Only a texture that glshare makes can be shared without copies with a context that knows nothing of GL.
        with device.texture((WIDTH, HEIGHT), "rgba8") as texture:
            print(device, texture)
            picture = window.gl.external_texture(texture.gl_name, texture.size, 4, 0, "f1")
            for frame in window.frames():
                flame = np.float32([320 + 240 * math.sin(frame / 40), 240 + 160 * math.cos(frame / 27)])
                for _ in range(STEPS_A_FRAME):
                    diffuse(queue, (WIDTH, HEIGHT), None, heat.data, spare.data, *flame)
                    heat, spare = spare, heat
                with texture.map("w") as view:
                    paint(queue, (WIDTH, HEIGHT), None, heat.data, cl.Image.from_int_ptr(view.int_ptr))
                window.show(picture)

            window.check(picture, np.clip(3 * heat.get()[::-1, :, None] - [0, 1, 2], 0, 1))


if __name__ == "__main__":
    main()
