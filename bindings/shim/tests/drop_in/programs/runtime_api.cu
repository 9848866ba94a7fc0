// A runtime-API program that knows nothing of glshare. A slow kernel reads a buffer that GL wrote, and writes it and a
// surface; GL checks both.
#include <cstdarg>
#include <vector>

#include "gl.h"

// cuda_gl_interop.h would need GL's headers.
extern "C" {
cudaError_t cudaGLGetDevices(unsigned *, int *, unsigned, int);
cudaError_t cudaGraphicsGLRegisterBuffer(cudaGraphicsResource **, unsigned, unsigned);
cudaError_t cudaGraphicsGLRegisterImage(cudaGraphicsResource **, unsigned, unsigned, unsigned);
}

constexpr unsigned WIDTH = 333, HEIGHT = 111, BYTES = 4 * WIDTH * HEIGHT;

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("FAILED: ");
    vprintf(format, arguments);
    puts("");
    va_end(arguments);
    exit(1);
}

#define CUDA(call) \
    if (cudaError_t code = cuda##call) fail("cuda%s gave error %d", #call, int(code))

__global__ void advance(cudaSurfaceObject_t surface, unsigned *words) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= WIDTH || y >= HEIGHT) return;
    for (long long start = clock64(); clock64() - start < 1000000;) {}
    unsigned word = words[y * WIDTH + x];
    words[y * WIDTH + x] = word + STAMP(0, 0, 1);
    surf2Dwrite(word + STAMP(0, 0, 2), surface, 4 * x, y);
}

int main() {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    const cudaStream_t stream = cudaStreamPerThread;
#else
    const cudaStream_t stream = 0;
#endif
    gl_open();
    unsigned buffer = gl_buffer(BYTES, nullptr), texture = gl_texture(GL_TEXTURE_2D, 1, GL_RGBA8, WIDTH, HEIGHT, 1);
    unsigned count = 0;
    int device = -1;
    cudaGraphicsResource *resources[2];
    CUDA(GLGetDevices(&count, &device, 1, 1));
    CUDA(SetDevice(device));
    CUDA(GraphicsGLRegisterBuffer(&resources[0], buffer, cudaGraphicsRegisterFlagsNone));
    CUDA(GraphicsGLRegisterImage(&resources[1], texture, GL_TEXTURE_2D, cudaGraphicsRegisterFlagsSurfaceLoadStore));
    CUDA(GraphicsResourceSetMapFlags(resources[1], cudaGraphicsMapFlagsWriteDiscard));

    std::vector<unsigned> words(WIDTH * HEIGHT);
    for (unsigned frame = 0; frame < 30; frame += 3) {
        for (unsigned i = 0; i < words.size(); i++) words[i] = STAMP(i % WIDTH, i / WIDTH, frame);
        gl.NamedBufferSubData(buffer, 0, BYTES, words.data());

        void *pointer;
        size_t bytes;
        cudaResourceDesc description = {};
        cudaSurfaceObject_t surface;
        CUDA(GraphicsMapResources(2, resources, stream));
        CUDA(GraphicsResourceGetMappedPointer(&pointer, &bytes, resources[0]));
        if (bytes != BYTES) fail("the mapping has %zu bytes", bytes);
        description.resType = cudaResourceTypeArray;
        if (frame % 2) {
            cudaMipmappedArray_t levels;
            CUDA(GraphicsResourceGetMappedMipmappedArray(&levels, resources[1]));
            CUDA(GetMipmappedArrayLevel(&description.res.array.array, levels, 0));
        } else {
            CUDA(GraphicsSubResourceGetMappedArray(&description.res.array.array, resources[1], 0, 0));
        }
        CUDA(CreateSurfaceObject(&surface, &description));
        advance<<<dim3((WIDTH + 31) / 32, (HEIGHT + 7) / 8), dim3(32, 8)>>>(surface, static_cast<unsigned *>(pointer));
        CUDA(GetLastError());
        CUDA(GraphicsUnmapResources(2, resources, stream));

        gl.GetNamedBufferSubData(buffer, 0, BYTES, words.data());
        expect_stamps("the buffer", words.data(), WIDTH, HEIGHT, frame + 1);
        gl.GetTextureImage(texture, 0, GL_RGBA, GL_UNSIGNED_BYTE, BYTES, words.data());
        expect_stamps("the texture", words.data(), WIDTH, HEIGHT, frame + 2);
        CUDA(DestroySurfaceObject(surface));
    }
    for (cudaGraphicsResource *resource : resources) CUDA(GraphicsUnregisterResource(resource));
    puts("exact");
}
