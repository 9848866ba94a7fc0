// Particles drift in a current and leave trails, in a window that can be resized. CUDA moves the particles in a vertex
// buffer and paints the trails into a texture, and GL draws both.

#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include <cuda_runtime.h>
#include <glshare.hpp>

#include "window.hpp"

constexpr unsigned PARTICLE_COUNT = 4096;
// The places of the two objects in each frame of the ping-pong.
enum : unsigned { TRAILS, PARTICLES };

__global__ void fade(cudaSurfaceObject_t last, cudaSurfaceObject_t next, int width, int height, float kept) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const float4 colour = surf2Dread<float4>(last, x * sizeof(float4), y);
    surf2Dwrite(make_float4(colour.x * kept, colour.y * kept, colour.z * kept, 1), next, x * sizeof(float4), y);
}

// Positions run from -1 to 1. The current is four whirls, and it never crosses the edge.
__global__ void drift(const float2 *last, float2 *next, cudaSurfaceObject_t trails, int width, int height, float dt) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= PARTICLE_COUNT) return;
    float2 at = last[index];
    at.x += 0.3f * dt * sinpif(at.x) * cospif(at.y);
    at.y -= 0.3f * dt * cospif(at.x) * sinpif(at.y);
    next[index] = at;
    const int x = (at.x + 1) / 2 * (width - 1), y = (at.y + 1) / 2 * (height - 1);
    surf2Dwrite(make_float4(0.1f, 0.4f, 1, 1), trails, x * sizeof(float4), y);
}

static void cuda(cudaError_t result) {
    if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

// Queues one step, which reads the front and writes all of the next frame.
static void step(const glshare::PingPong &frames, float dt, cudaStream_t stream) {
    const glshare::Object trails = frames.next_at(TRAILS);
    const glshare_desc size = trails.describe();
    const dim3 blocks((size.width + 31) / 32, (size.height + 7) / 8);
    fade<<<blocks, dim3(32, 8), 0, stream>>>(frames.front_at(TRAILS).surface(), trails.surface(), size.width,
                                             size.height, std::exp(-4 * dt));
    drift<<<(PARTICLE_COUNT + 127) / 128, 128, 0, stream>>>(frames.front_at(PARTICLES).memory<const float2 *>(),
                                                            frames.next_at(PARTICLES).memory<float2 *>(),
                                                            trails.surface(), size.width, size.height, dt);
    cuda(cudaGetLastError());
}

static std::vector<float2> scattered() {
    std::mt19937 random;
    std::uniform_real_distribution<float> anywhere(-1, 1);
    std::vector<float2> particles(PARTICLE_COUNT);
    for (float2 &particle : particles) particle = {anywhere(random), anywhere(random)};
    return particles;
}

int main() try {
    Window window("particles");
    glshare::Device device(glshare::Api::Cuda);  // No CUDA context is current yet, so this finds the window's GPU.
    const glshare_device_info info = device.describe();
    cudaStream_t stream;
    cuda(cudaSetDevice(info.cuda_device));
    cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

    // A loop that is quick enough computes up to 8 frames for each switch of the GPU between GL and CUDA.
    const std::vector<float2> start = scattered();
    const std::size_t bytes = start.size() * sizeof(float2);
    glshare::PingPong frames = device.create_ping_pong_of(
        {glshare::image_desc(1, 1, glshare::Format::Rgba32F), glshare::buffer_desc(bytes)}, 8);
    frames.front_at(PARTICLES).upload(start.data(), bytes);

    while (window.is_open()) {
        frames.fit(window.width(), window.height(), glshare::Keep::Picture);
        frames.advance(stream, [&] { step(frames, window.seconds_per_frame(), stream); });
        window.draw(frames.front_at(TRAILS).gl_name(), frames.front_at(PARTICLES).gl_name(), PARTICLE_COUNT);
    }

    std::printf("CUDA on %s, GL on %s, %s: %.0f frames a second\n", info.name, info.renderer,
                frames.front().is_zero_copy() ? "with no copies" : "with copies", 1 / window.seconds_per_frame());
    frames.reset();
    cuda(cudaStreamDestroy(stream));
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "particles: %s\n", error.what());
    return 1;
}
