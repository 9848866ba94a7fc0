// Preloaded into the starter project's program, this looks at what it draws, resizes its window, and closes it.
// If GLSHARE_TEST_PICTURE names a file, the last frame is saved there as a PPM.

#define _GNU_SOURCE
#define GLFW_INCLUDE_NONE
#include <GLFW/glfw3.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { PARTICLES = 4096, READ_FRAMEBUFFER = 0x8CA8, READ_BINDING = 0x8CAA, RGBA = 0x1908, BYTE = 0x1401 };
#define GL(name, ...) ((unsigned (*)(__VA_ARGS__))glfwGetProcAddress(name))

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "it is not true that %s\n", what);
    _Exit(1);
}

static void save(const unsigned char *pixels, int width, int height) {
    const char *path = getenv("GLSHARE_TEST_PICTURE");
    FILE *file = path ? fopen(path, "wb") : NULL;
    if (!file) return;
    fprintf(file, "P6 %d %d 255\n", width, height);
    for (int at = 0; at < width * height; at++) fwrite(pixels + 4 * at, 1, 3, file);
    fclose(file);
}

// GL draws each particle white, and CUDA paints the trails blue. Both must fill all four quarters of the window.
static void look(GLFWwindow *window, int wanted_width, int wanted_height) {
    int width, height, framebuffer, white[4] = {0}, blue[4] = {0}, on_a_trail = 0;
    glfwGetFramebufferSize(window, &width, &height);
    require(width == wanted_width && height == wanted_height, "the window has its size");
    unsigned char *pixels = malloc(4 * (size_t)width * height), *trails = malloc(4 * (size_t)width * height);
    GL("glGetIntegerv", unsigned, int *)(READ_BINDING, &framebuffer);
    GL("glReadPixels", int, int, int, int, unsigned, unsigned, void *)(0, 0, width, height, RGBA, BYTE, trails);
    GL("glBindFramebuffer", unsigned, int)(READ_FRAMEBUFFER, 0);
    GL("glReadPixels", int, int, int, int, unsigned, unsigned, void *)(0, 0, width, height, RGBA, BYTE, pixels);
    GL("glBindFramebuffer", unsigned, int)(READ_FRAMEBUFFER, framebuffer);
    require(GL("glGetError", void)() == 0, "GL has no error");
    save(pixels, width, height);

    for (int at = 0; at < width * height; at++) {
        const int quarter = (at % width >= width / 2) + 2 * (at / width >= height / 2);
        white[quarter] += pixels[4 * at] == 255;
        blue[quarter] += pixels[4 * at] < 40 && pixels[4 * at + 2] > 40;
        // The two round a position differently, so a particle's newest mark is within a pixel of it.
        int is_marked = 0;
        for (int near = 0; near < 9 && pixels[4 * at] == 255; near++) {
            const int other = at + (near / 3 - 1) * width + near % 3 - 1;
            is_marked |= other >= 0 && other < width * height && trails[4 * other + 2] == 255;
        }
        on_a_trail += is_marked;
    }
    const int drawn = white[0] + white[1] + white[2] + white[3];
    printf("%dx%d: %d particles, %d of them at the head of a trail\n", width, height, drawn, on_a_trail);
    for (int quarter = 0; quarter < 4; quarter++) {
        require(white[quarter] > PARTICLES / 5 && white[quarter] < PARTICLES / 3, "each quarter has its particles");
        require(blue[quarter] > 5 * white[quarter], "the particles have left trails");
    }
    require(on_a_trail == drawn, "the particles and the trails are of the same frame");
    free(pixels);
    free(trails);
}

void glfwSwapBuffers(GLFWwindow *window) {
    static double began;
    static int stage;
    if (began == 0) began = glfwGetTime();
    const double seconds = glfwGetTime() - began;
    if (stage == 0 && seconds > 1.5) {
        look(window, 960, 540);
        glfwSetWindowSize(window, 1100, 700);
        stage++;
    } else if (stage == 1 && seconds > 3) {
        look(window, 1100, 700);
        stage++;
    } else if (stage == 2 && seconds > 3.5) {
        glfwSetWindowShouldClose(window, GLFW_TRUE);
    }
    ((void (*)(GLFWwindow *))dlsym(RTLD_NEXT, "glfwSwapBuffers"))(window);
}
