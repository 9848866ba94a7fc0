// The driver-API program's steps in which a resource or a context ends untidily. NVIDIA leaves them undefined, so they
// are for emulated resources alone.
#pragma once

#include "mistakes.h"

enum { WRONG_GL_CONTEXT = 219, UNKNOWN_HANDLE = 400 };

static void expect_code(const char *what, int found, int code) {
    if (found != code) fail("%s gave %d, not %d", what, found, code);
}

static void unregister_mapped(void) {
    unsigned buffer = gl_buffer(BYTES, pattern(0, BYTES, 1));
    Resource resource = register_buffer(buffer, READ_WRITE);
    CU(GraphicsMapResources(1, &resource, stream));
    delay();
    cuda_writes(mapped_pointer(resource, BYTES), BYTES, 2);
    CU(GraphicsUnregisterResource(resource));
    gl_expects(buffer, 0, BYTES, 2);
    expect_code("mapping it again", cu.GraphicsMapResources(1, &resource, stream), UNKNOWN_HANDLE);
}

// Checks that a resource has gone with its CUDA context, and that its buffer can be registered anew.
static void outlives_its_resource(unsigned buffer, Resource gone) {
    expect_code("mapping a resource of that context", cu.GraphicsMapResources(1, &gone, stream), UNKNOWN_HANDLE);
    gl_expects(buffer, 0, BYTES, 2);
    Resource resource = register_buffer(buffer, READ_WRITE);
    exchange(buffer, resource, READ_WRITE, 3);
    CU(GraphicsUnregisterResource(resource));
}

static void cuda_context_ends(void) {
    Context made;
    Stream usual = stream;
    unsigned buffer = gl_buffer(BYTES, NULL);
    stream = NULL;
    CU(GLCtxCreate(&made, 0, 0));
    Resource resource = register_buffer(buffer, READ_WRITE);
    exchange(buffer, resource, WRITE_DISCARD, 1);
    CU(CtxDestroy(made));
    stream = usual;
    outlives_its_resource(buffer, resource);
}

static void primary_context_ends(void) {
    unsigned buffer = gl_buffer(BYTES, NULL);
    Resource resource = register_buffer(buffer, READ_WRITE);
    exchange(buffer, resource, WRITE_DISCARD, 1);
    CU(DevicePrimaryCtxRelease(0));
    driver_start();
    outlives_its_resource(buffer, resource);
}

// The next context may have the same address, and gives out the same names.
static void gl_context_ends(void) {
    enum { COUNT = 8 };
    unsigned buffer = gl_buffer(BYTES, NULL), others[COUNT];
    Resource old = register_buffer(buffer, READ_WRITE);
    exchange(buffer, old, READ_WRITE, 1);
    gl_make_current(NULL);
    EGL(unsigned, DestroyContext, void *, void *)(gl.display, gl.context);
    gl_open();

    for (unsigned i = 0; i < COUNT; i++) others[i] = gl_buffer(BYTES, pattern(0, BYTES, 10 + i));
    expect_code("mapping a resource of that context", cu.GraphicsMapResources(1, &old, stream), WRONG_GL_CONTEXT);
    CU(GraphicsUnregisterResource(old));
    for (unsigned i = 0; i < COUNT; i++) gl_expects(others[i], 0, BYTES, 10 + i);
    buffers();
}

static void sharing_context(void) {
    void *first = gl.context, *second = gl_create_context(first);
    unsigned buffer = gl_buffer(BYTES, NULL);
    Resource resource = register_buffer(buffer, READ_WRITE);
    for (int turn = 0; turn < 4; turn++) {
        gl.Finish();
        if (!gl_make_current(turn % 2 ? first : second)) fail("the context cannot be made current");
        exchange(buffer, resource, READ_WRITE, 1 + 2 * turn);
    }
    CU(GraphicsUnregisterResource(resource));
}
