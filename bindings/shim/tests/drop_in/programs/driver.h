// The part of the CUDA driver API that the programs use, for machines that have no CUDA headers.
#pragma once

#include "gl.h"

typedef void *Context, *Stream, *Resource, *Array, *MipmappedArray, *Module, *Function;
typedef unsigned long long Pointer, Surface;

enum { READ_WRITE = 0, READ_ONLY = 1, WRITE_DISCARD = 2, SURFACE_LDST = 4 };
enum { MEMORY_HOST = 1, MEMORY_ARRAY = 3, NON_BLOCKING = 1, ALL_GL_DEVICES = 1 };

typedef struct {
    size_t x, y, z, level;
    int memory;
    void *host;
    Pointer device;
    Array array;
    void *reserved;
    size_t pitch, rows;
} CopyEnd;

typedef struct {
    CopyEnd from, to;
    size_t row_bytes, height, depth;
} Copy3D;

typedef struct {
    size_t width, height, depth;
    unsigned format, channels, flags;
} ArrayDescriptor;

// A resource description whose type, 0, is an array.
typedef struct {
    int type;
    Array array;
    int reserved[30];
    unsigned flags;
} ArrayResource;

// The name, the suffix of the current form, the further suffix of the per-thread form, the CUDA version that brought
// the current form, and the parameters.
#define DRIVER_FUNCTIONS(F) \
    F(Init, , , 2000, unsigned) \
    F(DevicePrimaryCtxRetain, , , 7000, Context *, int) \
    F(DevicePrimaryCtxRelease, _v2, , 11000, int) \
    F(CtxSetCurrent, , , 4000, Context) \
    F(CtxGetCurrent, , , 4000, Context *) \
    F(CtxDestroy, _v2, , 4000, Context) \
    F(StreamCreate, , , 2000, Stream *, unsigned) \
    F(StreamSynchronize, , _ptsz, 2000, Stream) \
    F(MemcpyHtoDAsync, _v2, _ptsz, 3020, Pointer, const void *, size_t, Stream) \
    F(MemcpyDtoHAsync, _v2, _ptsz, 3020, void *, Pointer, size_t, Stream) \
    F(Memcpy3DAsync, _v2, _ptsz, 3020, const Copy3D *, Stream) \
    F(Array3DGetDescriptor, _v2, , 3020, ArrayDescriptor *, Array) \
    F(MipmappedArrayGetLevel, , , 5000, Array *, MipmappedArray, unsigned) \
    F(SurfObjectCreate, , , 5000, Surface *, const ArrayResource *) \
    F(SurfObjectDestroy, , , 5000, Surface) \
    F(ModuleLoadData, , , 2000, Module *, const void *) \
    F(ModuleGetFunction, , , 2000, Function *, Module, const char *) \
    F(LaunchKernel, , , 4000, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      Stream, void **, void **) \
    F(GraphicsGLRegisterBuffer, , , 3000, Resource *, unsigned, unsigned) \
    F(GraphicsGLRegisterImage, , , 3000, Resource *, unsigned, unsigned, unsigned) \
    F(GraphicsUnregisterResource, , , 3000, Resource) \
    F(GraphicsResourceSetMapFlags, _v2, , 6050, Resource, unsigned) \
    F(GraphicsMapResources, , _ptsz, 3000, unsigned, Resource *, Stream) \
    F(GraphicsUnmapResources, , _ptsz, 3000, unsigned, Resource *, Stream) \
    F(GraphicsResourceGetMappedPointer, _v2, , 3020, Pointer *, size_t *, Resource) \
    F(GraphicsResourceGetMappedMipmappedArray, , , 5000, MipmappedArray *, Resource) \
    F(GraphicsSubResourceGetMappedArray, , , 3000, Array *, Resource, unsigned, unsigned) \
    F(GLGetDevices, _v2, , 6050, unsigned *, int *, unsigned, unsigned) \
    F(GLCtxCreate, _v2, , 3020, Context *, unsigned, int) \
    F(GLInit, , , 2000, void) \
    F(GLRegisterBufferObject, , , 2000, unsigned) \
    F(GLUnregisterBufferObject, , , 2000, unsigned) \
    F(GLSetBufferObjectMapFlags, , , 2030, unsigned, unsigned) \
    F(GLMapBufferObject, _v2, _ptds, 3020, Pointer *, size_t *, unsigned) \
    F(GLUnmapBufferObject, , , 2000, unsigned) \
    F(GLMapBufferObjectAsync, _v2, _ptsz, 3020, Pointer *, size_t *, unsigned, Stream) \
    F(GLUnmapBufferObjectAsync, , , 2030, unsigned, Stream)

#define DRIVER_MEMBER(name, suffix, per_thread, since, ...) int (*name)(__VA_ARGS__);
typedef struct {
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
} Driver;

#define CU(call) \
    do { \
        int code = cu.call; \
        if (code) fail("cu%s gave error %d", #call, code); \
    } while (0)

extern Driver cu;
// The stream that all work goes on.
extern Stream stream;

// Fills `cu` from a library, in one of the ways of driver.c. Returns 0 if `way` is none of them.
int driver_load(const char *library, const char *way);
// Makes the primary context current, and loads the kernels.
void driver_start(void);
// Keeps the stream busy for a while, so that whoever does not wait for it sees stale data.
void delay(void);
void stamp_surface(Surface surface, unsigned width, unsigned height, unsigned frame);
void stamp_linear(Pointer words, unsigned width, unsigned height, unsigned frame);

static inline Surface mapped_surface(Resource resource) {
    ArrayResource description = {0};
    Surface surface;
    CU(GraphicsSubResourceGetMappedArray(&description.array, resource, 0, 0));
    CU(SurfObjectCreate(&surface, &description));
    return surface;
}
