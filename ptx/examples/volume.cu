// The ray marcher of the volume_render example. The volume is a cube of signed values from -1 to 1 on each axis.

static __device__ float mix(float a, float b, float t) { return a + (b - a) * t; }

// Blends the eight values around a point.
static __device__ float value_at(const float *volume, int side, float x, float y, float z) {
    auto place = [=](float at) { return fminf(fmaxf((at + 1.0f) * 0.5f * (side - 1), 0.0f), side - 1.001f); };
    x = place(x), y = place(y), z = place(z);
    int i = x, j = y, k = z;
    auto row = [=](int dj, int dk) {
        const float *first = volume + ((k + dk) * side + j + dj) * side + i;
        return mix(first[0], first[1], x - i);
    };
    return mix(mix(row(0, 0), row(1, 0), y - j), mix(row(0, 1), row(1, 1), y - j), z - k);
}

// The camera circles the volume; `sine` and `cosine` are of its angle.
extern "C" __global__ void march(const float *volume, int side, uchar4 *pixels, int width, int height, float sine,
                                 float cosine) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column >= width || row >= height) return;

    const float STEP = 0.02f;
    float scale = 1.9f / min(width, height);
    float u = (column + 0.5f - 0.5f * width) * scale, v = (row + 0.5f - 0.5f * height) * scale;
    // Rays are parallel, and only the part within the unit sphere is marched.
    int steps = sqrtf(fmaxf(1.0f - u * u - v * v, 0.0f)) / STEP;
    float red = 0.0f, green = 0.0f, blue = 0.0f, clear = 1.0f;
    for (int step = steps; step > -steps; step--) {
        float w = step * STEP;
        float value = value_at(volume, side, u * cosine + w * sine, v, w * cosine - u * sine);
        float density = value * value, taken = clear * fminf(0.45f * density, 1.0f);
        // Positive values glow orange and negative ones blue, and both whiten where they are dense.
        red += taken * (value > 0.0f ? 1.5f : 0.1f + 1.5f * density);
        green += taken * (0.4f + 1.8f * density);
        blue += taken * (value > 0.0f ? 0.1f + 1.5f * density : 1.5f);
        clear -= taken;
    }
    auto byte = [=](float light, float sky) { return 255.0f * fminf(light + clear * sky, 1.0f) + 0.5f; };
    pixels[row * width + column] = make_uchar4(byte(red, 0.02f), byte(green, 0.03f), byte(blue, 0.07f), 255);
}
