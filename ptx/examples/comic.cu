// The filter of the post_process example: ink outlines, flat colours and a dot screen.

static __device__ int contrast(uchar4 a, uchar4 b) {
    return max(a.x, b.x) - min(a.x, b.x) + max(a.y, b.y) - min(a.y, b.y) + max(a.z, b.z) - min(a.z, b.z);
}

// The left half is copied as it is, for comparison.
extern "C" __global__ void comic(cudaSurfaceObject_t from, cudaSurfaceObject_t to, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;

    // Surfaces are addressed in bytes along x.
    auto at = [=](int dx, int dy) {
        return surf2Dread<uchar4>(from, 4 * min(max(x + dx, 0), width - 1), min(max(y + dy, 0), height - 1));
    };
    uchar4 pixel = at(0, 0);
    if (x >= width / 2) {
        bool outline = contrast(at(-1, 0), at(1, 0)) + contrast(at(0, -1), at(0, 1)) > 70;
        // Dots lie on a diagonal grid, and grow as the picture darkens.
        int u = (x + y) % 10 - 5, v = (x + 9 * y) % 10 - 5;
        int dotted = 7 * (u * u + v * v) < 190 - (2 * pixel.x + 5 * pixel.y + pixel.z) / 8;
        pixel = outline ? make_uchar4(0, 0, 0, 255)
                        : make_uchar4((pixel.x | 63) >> dotted, (pixel.y | 63) >> dotted, (pixel.z | 63) >> dotted, 255);
    }
    surf2Dwrite(pixel, to, 4 * x, y);
}
