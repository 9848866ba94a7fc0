// Particles in cudaMalloc memory leave fading trails in a GL texture. One kernel uses both.

#include <cstdio>
#include <string>
#include <vector>

#include <cuda_runtime.h>
#include <glshare.hpp>

constexpr unsigned WIDTH = 640, HEIGHT = 480, FRAMES = 100;

// There is one particle in each row, at this column.
__host__ __device__ unsigned moved(unsigned column, unsigned row) { return (column + 1 + row % 5) % WIDTH; }

__host__ __device__ uchar4 shaded(uchar4 last, bool has_particle) {
    if (has_particle) return make_uchar4(255, 255, 255, 255);
    return make_uchar4(last.x * 63 / 64, last.y * 15 / 16, last.z * 3 / 4, 255);
}

__global__ void move(unsigned *columns) {
    unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < HEIGHT) columns[row] = moved(columns[row], row);
}

__global__ void paint(cudaSurfaceObject_t picture, const unsigned *columns) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= WIDTH || y >= HEIGHT) return;
    surf2Dwrite(shaded(surf2Dread<uchar4>(picture, 4 * x, y), x == columns[y]), picture, 4 * x, y);
}

static void cuda(cudaError_t result) {
    if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

// Reads the picture through GL, and compares it with the same frames made on the CPU.
static void verify(const glshare::Object &picture) {
    std::vector<uchar4> found(WIDTH * HEIGHT);
    picture.download(found.data(), found.size() * sizeof(uchar4));
    for (unsigned y = 0; y < HEIGHT; y++) {
        for (unsigned x = 0; x < WIDTH; x++) {
            uchar4 wanted{}, got = found[y * WIDTH + x];
            for (unsigned frame = 0, column = 0; frame < FRAMES; frame++) {
                column = moved(column, y);
                wanted = shaded(wanted, x == column);
            }
            if (got.x != wanted.x || got.y != wanted.y || got.z != wanted.z || got.w != wanted.w) {
                throw std::runtime_error("the pixel at " + std::to_string(x) + ", " + std::to_string(y) + " is wrong");
            }
        }
    }
}

int main() try {
    glshare::Headless context;                 // An app with a window makes its own context current instead.
    glshare::Device device(GLSHARE_API_CUDA);  // No CUDA context is current yet, so this finds GL's GPU.
    const glshare_device_info info = device.describe();
    cuda(cudaSetDevice(info.cuda_device));

    cudaStream_t stream;
    unsigned *columns;
    cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cuda(cudaMalloc(&columns, HEIGHT * sizeof *columns));
    cuda(cudaMemsetAsync(columns, 0, HEIGHT * sizeof *columns, stream));
    glshare::Object picture = device.create(glshare::image_desc(WIDTH, HEIGHT, GLSHARE_FORMAT_RGBA8));

    for (unsigned frame = 0; frame < FRAMES; frame++) {
        move<<<(HEIGHT + 127) / 128, 128, 0, stream>>>(columns);
        glshare::Mapping mapped(stream, picture.read_write());
        paint<<<dim3((WIDTH + 31) / 32, (HEIGHT + 7) / 8), dim3(32, 8), 0, stream>>>(picture.surface(), columns);
        cuda(cudaGetLastError());
        mapped.unmap();
        // Draw with picture.gl_name() here. Nothing needs to be synchronised.
    }

    verify(picture);
    const char *route = picture.route() == GLSHARE_ROUTE_REGISTERED ? "registered"
                        : picture.route() == GLSHARE_ROUTE_EXTERNAL ? "external"
                                                                    : "staged";
    std::printf("CUDA on %s, GL on %s, by the %s route: every pixel is right\n", info.name, info.renderer, route);
    cuda(cudaFree(columns));
    cuda(cudaStreamDestroy(stream));
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "trails: %s\n", error.what());
    return 1;
}
