// The driver-API program's wrong calls. None passes a stale handle or touches doubtful memory, which is undefined.
#pragma once

#include "images.h"

#define SHOW(what, call) printf("%s = %d\n", what, cu.call)

static void wrong_registrations(void) {
    unsigned bare, line, empty;
    Resource resource;
    gl.CreateTextures(GL_TEXTURE_2D, 1, &bare);
    gl.CreateTextures(GL_TEXTURE_1D, 1, &line);
    gl.TextureStorage1D(line, 1, GL_RGBA8, 16);
    gl.CreateBuffers(1, &empty);
    unsigned depth = gl_texture(GL_TEXTURE_2D, 1, GL_DEPTH_COMPONENT24, 8, 8, 1);
    SHOW("register a texture without storage", GraphicsGLRegisterImage(&resource, bare, GL_TEXTURE_2D, 0));
    SHOW("register an unknown texture", GraphicsGLRegisterImage(&resource, 987654, GL_TEXTURE_2D, 0));
    SHOW("register a 1D texture", GraphicsGLRegisterImage(&resource, line, GL_TEXTURE_1D, 0));
    SHOW("register a depth texture", GraphicsGLRegisterImage(&resource, depth, GL_TEXTURE_2D, SURFACE_LDST));
    SHOW("register an empty buffer", GraphicsGLRegisterBuffer(&resource, empty, 0));
    // Whether a refusal leaves a GL error is the driver's affair.
    gl.GetError();
}

static void wrong_maps(void) {
    unsigned name = gl_buffer(BYTES, NULL);
    Resource buffer = register_buffer(name, READ_WRITE);
    Resource image = register_image(GL_TEXTURE_2D_ARRAY, RGBA8, 8, 8, 3, 2, READ_WRITE).resource;
    Pointer pointer;
    size_t bytes;
    Array array;
    MipmappedArray levels;
    SHOW("unmap before a map", GraphicsUnmapResources(1, &buffer, stream));
    SHOW("pointer before a map", GraphicsResourceGetMappedPointer(&pointer, &bytes, buffer));
    SHOW("array before a map", GraphicsSubResourceGetMappedArray(&array, image, 0, 0));
    SHOW("mipmapped array before a map", GraphicsResourceGetMappedMipmappedArray(&levels, image));
    SHOW("unknown map flags", GraphicsResourceSetMapFlags(buffer, 64));

    gl_make_current(NULL);
    SHOW("map without the GL context", GraphicsMapResources(1, &buffer, stream));
    gl_make_current(gl.context);

    CU(GraphicsMapResources(2, ((Resource[]){buffer, image}), stream));
    SHOW("map twice", GraphicsMapResources(1, &buffer, stream));
    SHOW("map flags while mapped", GraphicsResourceSetMapFlags(buffer, READ_ONLY));
    SHOW("pointer of an image", GraphicsResourceGetMappedPointer(&pointer, &bytes, image));
    SHOW("array of a buffer", GraphicsSubResourceGetMappedArray(&array, buffer, 0, 0));
    SHOW("mipmapped array of a buffer", GraphicsResourceGetMappedMipmappedArray(&levels, buffer));
    SHOW("a layer too many", GraphicsSubResourceGetMappedArray(&array, image, 3, 0));
    SHOW("a level too many", GraphicsSubResourceGetMappedArray(&array, image, 0, 9));
    CU(GraphicsUnmapResources(2, ((Resource[]){buffer, image}), stream));

    // The refusals have done no harm.
    exchange(name, buffer, READ_WRITE, 1);
    CU(GraphicsUnregisterResource(buffer));
    CU(GraphicsUnregisterResource(image));
}

// It runs before GL is loaded.
static void no_gl(void) {
    Resource resource;
    Context context;
    unsigned count;
    int device;
    SHOW("cuGLGetDevices", GLGetDevices(&count, &device, 1, ALL_GL_DEVICES));
    SHOW("cuGraphicsGLRegisterBuffer", GraphicsGLRegisterBuffer(&resource, 1, 0));
    SHOW("cuGraphicsGLRegisterImage", GraphicsGLRegisterImage(&resource, 1, GL_TEXTURE_2D, 0));
    SHOW("cuGLRegisterBufferObject", GLRegisterBufferObject(1));
    SHOW("cuGLCtxCreate", GLCtxCreate(&context, 0, 0));
}

// The map may be refused, and nothing is read or written if it is not.
static void map_regardless(Resource resource) {
    if (!cu.GraphicsMapResources(1, &resource, stream)) cu.GraphicsUnmapResources(1, &resource, stream);
    CU(GraphicsUnregisterResource(resource));
    gl.GetError();
}

static void respecified(void) {
    unsigned buffer = gl_buffer(BYTES, NULL);
    Resource resource = register_buffer(buffer, READ_ONLY);
    gl.NamedBufferData(buffer, 2 * BYTES, NULL, GL_DYNAMIC_COPY);
    map_regardless(resource);
}

static void gone(void) {
    unsigned buffer = gl_buffer(BYTES, NULL);
    Resource resource = register_buffer(buffer, READ_ONLY);
    gl.DeleteBuffers(1, &buffer);
    map_regardless(resource);
}

static void flat_as_volume(void) {
    Resource resource;
    CU(GraphicsGLRegisterImage(&resource, gl_texture(GL_TEXTURE_2D, 1, GL_RGBA8, 8, 8, 1), GL_TEXTURE_3D, READ_ONLY));
    CU(GraphicsUnregisterResource(resource));
    gl.GetError();
}

static void registering_again(void) {
    unsigned buffer = gl_buffer(BYTES, NULL);
    for (unsigned frame = 0; frame < 120; frame++) {
        Resource resource = register_buffer(buffer, READ_WRITE);
        exchange(buffer, resource, READ_WRITE, frame);
        CU(GraphicsUnregisterResource(resource));
    }
}
