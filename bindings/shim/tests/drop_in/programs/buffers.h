// The driver-API program's steps on buffers. GL and CUDA each write a pattern, which the other checks byte by byte.
#pragma once

#include "driver.h"

enum { BYTES = 4099, MOST_BYTES = 1 << 16 };

static unsigned char scratch[MOST_BYTES];

// Any four of the bytes are an ordinary float.
static unsigned char byte_at(size_t index, unsigned seed) {
    unsigned mixed = ((unsigned)index + seed * 0x9e3779b1u) * 0x85ebca6bu;
    return (unsigned char)(1 + (mixed ^ mixed >> 15) % 126);
}

// The scratch memory, holding part of a pattern.
static void *pattern(size_t start, size_t bytes, unsigned seed) {
    for (size_t i = 0; i < bytes; i++) scratch[i] = byte_at(start + i, seed);
    return scratch;
}

static void *blank(void) { return memset(scratch, 0, sizeof scratch); }

static void expect_pattern(const char *reader, size_t start, size_t bytes, unsigned seed) {
    for (size_t i = 0; i < bytes; i++)
        if (scratch[i] != byte_at(start + i, seed))
            fail("%s read %#x at byte %zu of pattern %u, not %#x", reader, scratch[i], start + i, seed,
                 byte_at(start + i, seed));
}

static void gl_expects(unsigned buffer, size_t start, size_t bytes, unsigned seed) {
    gl.GetNamedBufferSubData(buffer, (intptr_t)start, (intptr_t)bytes, blank());
    expect_pattern("GL", start, bytes, seed);
}

static void gl_writes(unsigned buffer, unsigned seed) {
    gl.NamedBufferSubData(buffer, 0, BYTES, pattern(0, BYTES, seed));
}

static void cuda_expects(Pointer pointer, size_t bytes, unsigned seed) {
    CU(MemcpyDtoHAsync(blank(), pointer, bytes, stream));
    CU(StreamSynchronize(stream));
    expect_pattern("CUDA", 0, bytes, seed);
}

// Does not wait: the unmap must.
static void cuda_writes(Pointer pointer, size_t bytes, unsigned seed) {
    CU(MemcpyHtoDAsync(pointer, pattern(0, bytes, seed), bytes, stream));
}

static void expect_size(size_t found, size_t bytes) {
    if (found != bytes) fail("the mapping has %zu bytes, not %zu", found, bytes);
}

static Pointer mapped_pointer(Resource resource, size_t bytes) {
    Pointer pointer;
    size_t found;
    CU(GraphicsResourceGetMappedPointer(&pointer, &found, resource));
    expect_size(found, bytes);
    return pointer;
}

static Resource register_buffer(unsigned buffer, unsigned flags) {
    Resource resource;
    CU(GraphicsGLRegisterBuffer(&resource, buffer, flags));
    return resource;
}

// One frame in which both sides write, as far as the access allows. CUDA leaves the end alone if it may.
static void exchange(unsigned buffer, Resource resource, unsigned access, unsigned seed) {
    size_t written = access == READ_ONLY ? 0 : access == WRITE_DISCARD ? BYTES : BYTES - 100;
    gl_writes(buffer, seed);
    CU(GraphicsMapResources(1, &resource, stream));
    Pointer pointer = mapped_pointer(resource, BYTES);
    if (access != WRITE_DISCARD) cuda_expects(pointer, BYTES, seed);
    if (written) cuda_writes(pointer, written, seed + 1);
    CU(GraphicsUnmapResources(1, &resource, stream));
    gl_expects(buffer, 0, written, seed + 1);
    gl_expects(buffer, written, BYTES - written, seed);
}

static void buffers(void) {
    for (unsigned access = READ_WRITE; access <= WRITE_DISCARD; access++) {
        unsigned buffer = gl_buffer(BYTES, NULL);
        Resource resource = register_buffer(buffer, access);
        for (unsigned frame = 0; frame < 3; frame++) exchange(buffer, resource, access, 100 * access + 2 * frame);
        CU(GraphicsUnregisterResource(resource));
    }
}

static void map_flags(void) {
    const unsigned accesses[] = {READ_ONLY, WRITE_DISCARD, READ_WRITE, WRITE_DISCARD, READ_ONLY, READ_WRITE};
    unsigned buffer = gl_buffer(BYTES, NULL);
    Resource resource = register_buffer(buffer, READ_WRITE);
    for (unsigned i = 0; i < sizeof accesses / sizeof *accesses; i++) {
        CU(GraphicsResourceSetMapFlags(resource, accesses[i]));
        exchange(buffer, resource, accesses[i], 2 * i);
    }
    CU(GraphicsUnregisterResource(resource));
}

// New storage, given in the proper way.
static void resizing(void) {
    unsigned buffer = gl_buffer(BYTES, NULL);
    for (size_t bytes = 1000; bytes <= 3000; bytes += 1000) {
        gl.NamedBufferData(buffer, (intptr_t)bytes, pattern(0, bytes, 7), GL_DYNAMIC_COPY);
        Resource resource = register_buffer(buffer, READ_WRITE);
        for (unsigned frame = 0; frame < 4; frame++) {
            CU(GraphicsMapResources(1, &resource, stream));
            cuda_expects(mapped_pointer(resource, bytes), bytes, 7);
            CU(GraphicsUnmapResources(1, &resource, stream));
        }
        CU(GraphicsUnregisterResource(resource));
    }
}

static void buffer_objects(void) {
    unsigned buffer = gl_buffer(BYTES, pattern(0, BYTES, 1));
    Pointer pointer;
    size_t bytes;
    CU(GLInit());
    CU(GLRegisterBufferObject(buffer));

    CU(GLMapBufferObject(&pointer, &bytes, buffer));
    expect_size(bytes, BYTES);
    // A stream that does not block on the default one is not ordered by these two calls on every driver.
    Stream usual = stream;
    stream = NULL;
    cuda_expects(pointer, BYTES, 1);
    cuda_writes(pointer, BYTES, 2);
    CU(GLUnmapBufferObject(buffer));
    stream = usual;
    gl_expects(buffer, 0, BYTES, 2);

    for (unsigned access = READ_WRITE; access <= WRITE_DISCARD; access++) {
        unsigned seed = 10 + 2 * access;
        gl_writes(buffer, seed);
        CU(GLSetBufferObjectMapFlags(buffer, access));
        CU(GLMapBufferObjectAsync(&pointer, &bytes, buffer, stream));
        expect_size(bytes, BYTES);
        if (access != WRITE_DISCARD) cuda_expects(pointer, BYTES, seed);
        if (access != READ_ONLY) cuda_writes(pointer, BYTES, ++seed);
        CU(GLUnmapBufferObjectAsync(buffer, stream));
        gl_expects(buffer, 0, BYTES, seed);
    }
    CU(GLUnregisterBufferObject(buffer));
}

static void gl_devices(void) {
    unsigned count = 0;
    int devices[4] = {-1, -1, -1, -1};
    CU(GLGetDevices(&count, devices, 4, ALL_GL_DEVICES));
    if (count < 1 || devices[0] != 0) fail("cuGLGetDevices gave %u devices, the first %d", count, devices[0]);
}

// The first context is destroyed with its resource still registered, which frees that.
static void gl_contexts(void) {
    Context before, made, current;
    Stream usual = stream;
    unsigned buffer = gl_buffer(BYTES, NULL);
    CU(CtxGetCurrent(&before));
    stream = NULL;
    for (unsigned round = 0; round < 2; round++) {
        CU(GLCtxCreate(&made, 0, 0));
        CU(CtxGetCurrent(&current));
        if (made == before || made != current) fail("cuGLCtxCreate did not make a new context current");
        Resource resource = register_buffer(buffer, READ_WRITE);
        exchange(buffer, resource, READ_WRITE, 2 * round);
        if (round) CU(GraphicsUnregisterResource(resource));
        CU(CtxDestroy(made));
    }
    stream = usual;
    CU(CtxGetCurrent(&current));
    if (current != before) fail("the context from before is no longer current");
}
