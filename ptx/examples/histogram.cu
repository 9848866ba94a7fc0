// The kernel of the import_frame example.

// Counts the values of a plane of bytes, which starts `offset` bytes into the frame and has rows `pitch` bytes apart.
extern "C" __global__ void histogram(const unsigned char *frame, size_t offset, size_t pitch, unsigned width,
                                     unsigned height, unsigned *counts) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) atomicAdd(&counts[frame[offset + y * pitch + x]], 1u);
}
