// A headless GL 4.5 context and the calls that the programs make, for machines that have no GL or EGL headers.
#pragma once

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Each program says how it gives up.
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

enum {
    GL_TEXTURE_1D = 0x0de0, GL_TEXTURE_2D = 0x0de1, GL_TEXTURE_3D = 0x806f, GL_TEXTURE_2D_ARRAY = 0x8c1a,
    GL_TEXTURE_CUBE_MAP = 0x8513, GL_TEXTURE_RECTANGLE = 0x84f5, GL_RENDERBUFFER = 0x8d41,
    GL_R8 = 0x8229, GL_RGBA8 = 0x8058, GL_RG16UI = 0x823a, GL_RGBA32F = 0x8814, GL_DEPTH_COMPONENT24 = 0x81a6,
    GL_RED = 0x1903, GL_RGBA = 0x1908, GL_RG_INTEGER = 0x8228,
    GL_UNSIGNED_BYTE = 0x1401, GL_UNSIGNED_SHORT = 0x1403, GL_FLOAT = 0x1406,
    GL_TEXTURE_MAG_FILTER = 0x2800, GL_TEXTURE_MIN_FILTER = 0x2801, GL_NEAREST = 0x2600,
    GL_NEAREST_MIPMAP_NEAREST = 0x2700, GL_UNPACK_ROW_LENGTH = 0x0cf2, GL_UNPACK_ALIGNMENT = 0x0cf5,
    GL_PACK_ROW_LENGTH = 0x0d02, GL_PACK_ALIGNMENT = 0x0d05, GL_PIXEL_UNPACK_BUFFER = 0x88ec,
    GL_PIXEL_UNPACK_BUFFER_BINDING = 0x88ef, GL_TEXTURE_BINDING_2D = 0x8069, GL_DYNAMIC_COPY = 0x88ea,
    GL_SHADER_STORAGE_BUFFER = 0x90d2, GL_COMPUTE_SHADER = 0x91b9, GL_LINK_STATUS = 0x8b82, GL_RENDERER = 0x1f01,
    GL_BUFFER_UPDATE_BARRIER_BIT = 0x200, EGL_OPENGL_API = 0x30a2,
};

#define GL_FUNCTIONS(F) \
    F(unsigned, GetError, void) \
    F(void, Finish, void) \
    F(const char *, GetString, unsigned) \
    F(void, GetIntegerv, unsigned, int *) \
    F(void, PixelStorei, unsigned, int) \
    F(void, CreateBuffers, int, unsigned *) \
    F(void, DeleteBuffers, int, const unsigned *) \
    F(void, BindBuffer, unsigned, unsigned) \
    F(void, BindBufferBase, unsigned, unsigned, unsigned) \
    F(void, NamedBufferData, unsigned, intptr_t, const void *, unsigned) \
    F(void, NamedBufferSubData, unsigned, intptr_t, intptr_t, const void *) \
    F(void, GetNamedBufferSubData, unsigned, intptr_t, intptr_t, void *) \
    F(void, CreateTextures, unsigned, int, unsigned *) \
    F(void, BindTexture, unsigned, unsigned) \
    F(void, TextureParameteri, unsigned, unsigned, int) \
    F(void, TextureStorage1D, unsigned, int, unsigned, int) \
    F(void, TextureStorage2D, unsigned, int, unsigned, int, int) \
    F(void, TextureStorage3D, unsigned, int, unsigned, int, int, int) \
    F(void, TextureSubImage2D, unsigned, int, int, int, int, int, unsigned, unsigned, const void *) \
    F(void, TextureSubImage3D, unsigned, int, int, int, int, int, int, int, unsigned, unsigned, const void *) \
    F(void, GetTextureImage, unsigned, int, unsigned, unsigned, int, void *) \
    F(void, CreateRenderbuffers, int, unsigned *) \
    F(void, NamedRenderbufferStorage, unsigned, unsigned, int, int) \
    F(void, CopyImageSubData, unsigned, unsigned, int, int, int, int, unsigned, unsigned, int, int, int, int, \
      int, int, int) \
    F(unsigned, CreateShaderProgramv, unsigned, int, const char *const *) \
    F(void, GetProgramiv, unsigned, unsigned, int *) \
    F(void, UseProgram, unsigned) \
    F(void, Uniform1ui, int, unsigned) \
    F(void, DispatchCompute, unsigned, unsigned, unsigned) \
    F(void, MemoryBarrier, unsigned)

#define GL_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
static struct {
    GL_FUNCTIONS(GL_MEMBER)
    void *(*find)(const char *);
    void *display, *config, *context;
} gl;

#define EGL(result, name, ...) ((result (*)(__VA_ARGS__))gl.find("egl" #name))

static inline int gl_make_current(void *context) {
    return EGL(unsigned, MakeCurrent, void *, void *, void *, void *)(gl.display, NULL, NULL, context);
}

// Under Mesa's version override, this takes whatever version there is.
static inline void *gl_create_context(void *shared) {
    enum { MAJOR_VERSION = 0x3098, MINOR_VERSION = 0x30fb, NONE = 0x3038 };
    const int version[] = {MAJOR_VERSION, 4, MINOR_VERSION, 5, NONE};
    const int *attributes = getenv("MESA_GL_VERSION_OVERRIDE") ? NULL : version;
    return EGL(void *, CreateContext, void *, void *, void *, const int *)(gl.display, gl.config, shared, attributes);
}

static inline int gl_open_on(void *device) {
    enum { PLATFORM_DEVICE = 0x313f, SURFACE_TYPE = 0x3033, RENDERABLE_TYPE = 0x3040, OPENGL_BIT = 8, NONE = 0x3038 };
    const int wanted[] = {SURFACE_TYPE, 0, RENDERABLE_TYPE, OPENGL_BIT, NONE};
    int count = 0;
    gl.display = EGL(void *, GetPlatformDisplayEXT, unsigned, void *, const int *)(PLATFORM_DEVICE, device, NULL);
    if (!EGL(unsigned, Initialize, void *, int *, int *)(gl.display, NULL, NULL)) return 0;
    EGL(unsigned, BindAPI, unsigned)(EGL_OPENGL_API);
    EGL(unsigned, ChooseConfig, void *, const int *, void **, int, int *)(gl.display, wanted, &gl.config, 1, &count);
    if (!count) return 0;
    gl.context = gl_create_context(NULL);
    return gl.context && gl_make_current(gl.context);
}

// Makes a context current: on an NVIDIA GPU if EGL has one, else on any device.
static inline void gl_open(void) {
    enum { EXTENSIONS = 0x3055, MOST = 16 };
    void *library = dlopen("libEGL.so.1", RTLD_NOW), *devices[MOST];
    if (!library) fail("%s", dlerror());
    gl.find = (void *(*)(const char *))dlsym(library, "eglGetProcAddress");
    int count = 0, opened = 0;
    EGL(unsigned, QueryDevicesEXT, int, void **, int *)(MOST, devices, &count);
    for (int any = 0; any < 2; any++)
        for (int i = 0; i < count && !opened; i++) {
            const char *extensions = EGL(const char *, QueryDeviceStringEXT, void *, int)(devices[i], EXTENSIONS);
            if (any || (extensions && strstr(extensions, "EGL_NV_device_cuda"))) opened = gl_open_on(devices[i]);
        }
    if (!opened) fail("none of EGL's %d devices gives GL 4.5", count);
#define GL_LOAD(result, name, ...) gl.name = (result (*)(__VA_ARGS__))gl.find("gl" #name);
    GL_FUNCTIONS(GL_LOAD)
    gl.PixelStorei(GL_PACK_ALIGNMENT, 1);
    gl.PixelStorei(GL_UNPACK_ALIGNMENT, 1);
}

static inline unsigned gl_buffer(size_t bytes, const void *contents) {
    unsigned name;
    gl.CreateBuffers(1, &name);
    gl.NamedBufferData(name, (intptr_t)bytes, contents, GL_DYNAMIC_COPY);
    return name;
}

static inline unsigned gl_texture(unsigned target, int levels, unsigned format, int width, int height, int depth) {
    unsigned name;
    gl.CreateTextures(target, 1, &name);
    if (target == GL_TEXTURE_3D || target == GL_TEXTURE_2D_ARRAY)
        gl.TextureStorage3D(name, levels, format, width, height, depth);
    else
        gl.TextureStorage2D(name, levels, format, width, height);
    gl.TextureParameteri(name, GL_TEXTURE_MIN_FILTER, levels > 1 ? GL_NEAREST_MIPMAP_NEAREST : GL_NEAREST);
    gl.TextureParameteri(name, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    return name;
}

// What the kernels of ptx/tests/stamp.cu write, in a form that both C and GLSL take.
#define STAMP(x, y, frame) ((x) * 0x00010003u + (y) * 0x01000193u + (frame) * 0x9e3779b1u)

static inline void expect_stamps(const char *what, const unsigned *words, unsigned width, unsigned height,
                                 unsigned frame) {
    for (unsigned y = 0; y < height; y++)
        for (unsigned x = 0; x < width; x++)
            if (words[y * width + x] != STAMP(x, y, frame))
                fail("%s has %#x at (%u, %u) in frame %u, not %#x", what, words[y * width + x], x, y, frame,
                     STAMP(x, y, frame));
}
