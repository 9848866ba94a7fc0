// For tests and benchmarks: frames in which every word says where and when it was written.
// tests/kit/src/stamp.rs has the same formula, for the CPU and for GL.

constexpr unsigned PER_COLUMN = 0x00010003u, PER_ROW = 0x01000193u, PER_FRAME = 0x9e3779b1u;

static __device__ unsigned stamp_at(unsigned x, unsigned y, unsigned frame) {
    return x * PER_COLUMN + y * PER_ROW + frame * PER_FRAME;
}

static __device__ unsigned column() { return blockIdx.x * blockDim.x + threadIdx.x; }
static __device__ unsigned row() { return blockIdx.y * blockDim.y + threadIdx.y; }

extern "C" __global__ void stamp_surface(cudaSurfaceObject_t to, unsigned width, unsigned height, unsigned frame) {
    if (column() < width && row() < height) surf2Dwrite(stamp_at(column(), row(), frame), to, 4 * column(), row());
}

extern "C" __global__ void stamp_linear(unsigned *to, unsigned width, unsigned height, unsigned frame) {
    if (column() < width && row() < height) to[row() * width + column()] = stamp_at(column(), row(), frame);
}

// Makes the next frame from the last, so that one stale read spoils every frame after it.
extern "C" __global__ void advance_surface(cudaSurfaceObject_t from, cudaSurfaceObject_t to, unsigned width, unsigned height) {
    if (column() >= width || row() >= height) return;
    surf2Dwrite(surf2Dread<unsigned>(from, 4 * column(), row()) + PER_FRAME, to, 4 * column(), row());
}

extern "C" __global__ void advance_linear(const unsigned *from, unsigned *to, unsigned width, unsigned height) {
    if (column() < width && row() < height) to[row() * width + column()] = from[row() * width + column()] + PER_FRAME;
}

// Adds the number of wrong texels to `*wrong`.
extern "C" __global__ void check_surface(cudaSurfaceObject_t from, unsigned width, unsigned height, unsigned frame, unsigned *wrong) {
    if (column() >= width || row() >= height) return;
    if (surf2Dread<unsigned>(from, 4 * column(), row()) != stamp_at(column(), row(), frame)) atomicAdd(wrong, 1u);
}

// Keeps its stream busy, for one thread.
extern "C" __global__ void delay(unsigned microseconds) {
#ifdef GLSHARE_HOST_KERNELS
    (void)microseconds;
#else
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < microseconds * 1000ull);
#endif
}
