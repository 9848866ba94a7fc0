// The kernel of the render_to_cuda example.

// What one camera saw of one object.
struct Sighting {
    unsigned long long colour[3];
    unsigned pixels;
    // A float's bits: positive floats sort as these do, and there is no atomic minimum of floats.
    unsigned nearest;
};

// Adds a frame to its camera's sightings. Ids count from 1, and 0 is the sky. If `column` is one of the contact
// sheet's `columns`, the frame is also drawn there: ids at the bottom, then depth, then colour.
extern "C" __global__ void survey(cudaSurfaceObject_t colours, cudaSurfaceObject_t depths, cudaSurfaceObject_t ids,
                                  int width, int height, Sighting *sightings, unsigned objects, uchar4 *sheet,
                                  unsigned column, unsigned columns) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;

    // Surfaces are addressed in bytes along x.
    uchar4 colour = surf2Dread<uchar4>(colours, 4 * x, y);
    float depth = surf2Dread<float>(depths, 4 * x, y);
    unsigned id = surf2Dread<unsigned>(ids, 4 * x, y);
    if (id >= 1 && id <= objects) {
        Sighting &sighting = sightings[id - 1];
        atomicAdd(&sighting.colour[0], (unsigned long long)colour.x);
        atomicAdd(&sighting.colour[1], (unsigned long long)colour.y);
        atomicAdd(&sighting.colour[2], (unsigned long long)colour.z);
        atomicAdd(&sighting.pixels, 1u);
        atomicMin(&sighting.nearest, __float_as_uint(depth));
    }
    if (column < columns) {
        auto tile = [=](size_t row) { return sheet + ((row * height + y) * columns + column) * width + x; };
        unsigned char grey = fminf(fmaxf(40.0f * (10.0f - depth), 0.0f), 255.0f);
        *tile(0) = make_uchar4(id & 1 ? 220 : 40, id & 2 ? 220 : 40, id & 4 ? 220 : 40, 255);
        *tile(1) = make_uchar4(grey, grey, grey, 255);
        *tile(2) = colour;
    }
}
