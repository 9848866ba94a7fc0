// One step of the diffusion that the surface_ping_pong example shows.

extern "C" __global__ void diffuse(cudaSurfaceObject_t from, cudaSurfaceObject_t to, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;

    // Surfaces are addressed in bytes along x.
    uchar4 c = surf2Dread<uchar4>(from, 4 * x, y);
    uchar4 l = surf2Dread<uchar4>(from, 4 * max(x - 1, 0), y);
    uchar4 r = surf2Dread<uchar4>(from, 4 * min(x + 1, width - 1), y);
    uchar4 u = surf2Dread<uchar4>(from, 4 * x, max(y - 1, 0));
    uchar4 d = surf2Dread<uchar4>(from, 4 * x, min(y + 1, height - 1));
    uchar4 mixed = make_uchar4((4 * c.x + l.x + r.x + u.x + d.x + 4) >> 3, (4 * c.y + l.y + r.y + u.y + d.y + 4) >> 3,
                               (4 * c.z + l.z + r.z + u.z + d.z + 4) >> 3, (4 * c.w + l.w + r.w + u.w + d.w + 4) >> 3);
    surf2Dwrite(mixed, to, 4 * x, y);
}
