// A 1080p loop that knows nothing of glshare: map, kernel, unmap, and a GL shader that checks every pixel.
//
// It prints GL's renderer. Then, for each number that it reads, it runs that many frames to their end and prints the
// microseconds that one took.
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#include "driver.h"

enum { WIDTH = 1920, HEIGHT = 1080, SECONDS_TO_LIVE = 60 };

#define QUOTE(...) #__VA_ARGS__
#define EXPAND_AND_QUOTE(...) QUOTE(__VA_ARGS__)

static const char *const CHECK = "#version 450\n" EXPAND_AND_QUOTE(
    layout(local_size_x = 32, local_size_y = 8) in;
    layout(location = 0) uniform uint frame;
    layout(binding = 0) uniform sampler2D picture;
    layout(std430, binding = 0) buffer Counts { uint wrong; uint checked; };
    void main() {
        uvec2 at = gl_GlobalInvocationID.xy;
        if (packUnorm4x8(texelFetch(picture, ivec2(at), 0)) != STAMP(at.x, at.y, frame)) atomicAdd(wrong, 1u);
        if (at == uvec2(0)) atomicAdd(checked, 1u);
    });

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    puts("");
    va_end(arguments);
    exit(1);
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(void) {
    alarm(SECONDS_TO_LIVE);
    setvbuf(stdout, NULL, _IOLBF, 0);
    // As the CUDA runtime does it.
    driver_load("libcuda.so.1", "lookup2-through-2");
    driver_start();
    gl_open();

    unsigned frame = 0, frames;
    unsigned texture = gl_texture(GL_TEXTURE_2D, 1, GL_RGBA8, WIDTH, HEIGHT, 1);
    unsigned program = gl.CreateShaderProgramv(GL_COMPUTE_SHADER, 1, &CHECK);
    int linked = 0;
    gl.GetProgramiv(program, GL_LINK_STATUS, &linked);
    if (!linked) fail("the shader does not compile");
    Resource resource;
    CU(GraphicsGLRegisterImage(&resource, texture, GL_TEXTURE_2D, SURFACE_LDST));
    CU(GraphicsResourceSetMapFlags(resource, WRITE_DISCARD));
    gl.UseProgram(program);
    gl.BindTexture(GL_TEXTURE_2D, texture);
    printf("GL: %s\n", gl.GetString(GL_RENDERER));

    while (scanf("%u", &frames) == 1) {
        // Destroying a surface does not wait for its kernel.
        Surface *surfaces = calloc(frames, sizeof *surfaces);
        if (!surfaces) fail("no memory for %u frames", frames);
        // A buffer that has been read once is not read afresh by NVIDIA's driver while it stays bound.
        unsigned counts[2] = {0, 0}, counter = gl_buffer(sizeof counts, counts);
        gl.BindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, counter);
        double start = microseconds();
        for (unsigned i = 0; i < frames; i++) {
            CU(GraphicsMapResources(1, &resource, stream));
            stamp_surface(surfaces[i] = mapped_surface(resource), WIDTH, HEIGHT, ++frame);
            CU(GraphicsUnmapResources(1, &resource, stream));
            gl.Uniform1ui(0, frame);
            gl.DispatchCompute(WIDTH / 32, HEIGHT / 8, 1);
        }
        gl.MemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
        gl.GetNamedBufferSubData(counter, 0, sizeof counts, counts);
        CU(StreamSynchronize(stream));
        double elapsed = microseconds() - start;

        for (unsigned i = 0; i < frames; i++) CU(SurfObjectDestroy(surfaces[i]));
        free(surfaces);
        if (counts[0] || counts[1] != frames)
            fail("%u wrong pixels; %u frames of %u checked", counts[0], counts[1], frames);
        printf("%f\n", elapsed / frames);
    }
    CU(GraphicsUnregisterResource(resource));
    return 0;
}
