// The rippling surface that the vertex_wave example draws.

struct Vertex {
    float3 position, normal;
};

// Rings that spread from two sources, and fade as they go.
static __device__ float wave_height(float x, float z, float time) {
    float first = sqrtf((x + 0.3f) * (x + 0.3f) + (z - 0.1f) * (z - 0.1f) + 0.004f);
    float second = sqrtf((x - 0.35f) * (x - 0.35f) + (z + 0.2f) * (z + 0.2f) + 0.004f);
    return 0.06f * sinf(21.0f * first - 4.0f * time) / (1.0f + 5.0f * first * first) +
           0.04f * sinf(29.0f * second - 5.0f * time) / (1.0f + 5.0f * second * second);
}

extern "C" __global__ void wave(Vertex *vertices, int side, float time) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column >= side || row >= side) return;

    float step = 2.0f / (side - 1), x = column * step - 1.0f, z = row * step - 1.0f;
    float y = wave_height(x, z, time);
    vertices[row * side + column] = {
        make_float3(x, y, z),
        make_float3(y - wave_height(x + step, z, time), step, y - wave_height(x, z + step, time)),
    };
}
