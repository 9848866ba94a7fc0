// The driver-API program's steps on textures and renderbuffers.
#pragma once

#include "buffers.h"

typedef struct {
    unsigned internal, transfer, type, channels, bytes;
} Format;

static const Format RGBA8 = {GL_RGBA8, GL_RGBA, GL_UNSIGNED_BYTE, 4, 4}, R8 = {GL_R8, GL_RED, GL_UNSIGNED_BYTE, 1, 1},
                    RG16UI = {GL_RG16UI, GL_RG_INTEGER, GL_UNSIGNED_SHORT, 2, 4},
                    RGBA32F = {GL_RGBA32F, GL_RGBA, GL_FLOAT, 4, 16};

// `slices` is the depth, or the number of layers or faces.
typedef struct {
    unsigned target;
    Format format;
    int width, height, slices, levels;
    // GL reads and writes a renderbuffer through a texture.
    unsigned name, texture;
    Resource resource;
} Image;

typedef struct {
    int width, height, slices;
    size_t slice_bytes, bytes;
} Level;

static int halved(int size, int times) { return size >> times ? size >> times : 1; }

static Level level_of(const Image *image, int level) {
    int width = halved(image->width, level), height = halved(image->height, level);
    int slices = image->target == GL_TEXTURE_3D ? halved(image->slices, level) : image->slices;
    size_t slice_bytes = (size_t)width * height * image->format.bytes;
    return (Level){width, height, slices, slice_bytes, slice_bytes * slices};
}

static Image register_image(unsigned target, Format format, int width, int height, int slices, int levels,
                            unsigned flags) {
    Image image = {target, format, width, height, slices, levels, 0, 0, NULL};
    unsigned as_texture = target == GL_RENDERBUFFER ? GL_TEXTURE_2D : target;
    image.name = image.texture = gl_texture(as_texture, levels, format.internal, width, height, slices);
    if (target == GL_RENDERBUFFER) {
        gl.CreateRenderbuffers(1, &image.name);
        gl.NamedRenderbufferStorage(image.name, format.internal, width, height);
    }
    CU(GraphicsGLRegisterImage(&image.resource, image.name, target, flags));
    return image;
}

// Each level has a pattern of its own, which runs on through its slices.
static void gl_writes_image(const Image *image, unsigned seed) {
    for (int i = 0; i < image->levels; i++) {
        Level level = level_of(image, i);
        void *texels = pattern(0, level.bytes, seed + i);
        unsigned transfer = image->format.transfer, type = image->format.type;
        if (image->slices > 1)
            gl.TextureSubImage3D(image->texture, i, 0, 0, 0, level.width, level.height, level.slices, transfer, type,
                                 texels);
        else
            gl.TextureSubImage2D(image->texture, i, 0, 0, level.width, level.height, transfer, type, texels);
    }
    if (image->target == GL_RENDERBUFFER)
        gl.CopyImageSubData(image->texture, GL_TEXTURE_2D, 0, 0, 0, 0, image->name, GL_RENDERBUFFER, 0, 0, 0, 0,
                            image->width, image->height, 1);
}

static void gl_reads_level(const Image *image, int level) {
    if (image->target == GL_RENDERBUFFER)
        gl.CopyImageSubData(image->name, GL_RENDERBUFFER, 0, 0, 0, 0, image->texture, GL_TEXTURE_2D, 0, 0, 0, 0,
                            image->width, image->height, 1);
    gl.GetTextureImage(image->texture, level, image->format.transfer, image->format.type, MOST_BYTES, blank());
}

static void gl_expects_image(const Image *image, unsigned seed) {
    for (int i = 0; i < image->levels; i++) {
        gl_reads_level(image, i);
        expect_pattern("GL", 0, level_of(image, i).bytes, seed + i);
    }
}

// Checks that an array holds these slices of a level in one pattern, and writes another.
static void cuda_exchanges(const Image *image, Array array, int index, int first, int slices, unsigned was,
                           unsigned becomes) {
    Level level = level_of(image, index);
    ArrayDescriptor found;
    CU(Array3DGetDescriptor(&found, array));
    if (found.width != (size_t)level.width || found.height != (size_t)level.height ||
        found.channels != image->format.channels)
        fail("level %d is %zu x %zu with %u channels", index, found.width, found.height, found.channels);

    size_t row_bytes = level.slice_bytes / level.height, start = first * level.slice_bytes;
    CopyEnd host = {.memory = MEMORY_HOST, .host = blank(), .pitch = row_bytes, .rows = level.height};
    CopyEnd device = {.memory = MEMORY_ARRAY, .array = array};
    Copy3D down = {device, host, row_bytes, level.height, slices}, up = {host, device, row_bytes, level.height, slices};
    CU(Memcpy3DAsync(&down, stream));
    CU(StreamSynchronize(stream));
    expect_pattern("CUDA", start, slices * level.slice_bytes, was + index);
    pattern(start, slices * level.slice_bytes, becomes + index);
    CU(Memcpy3DAsync(&up, stream));
}

static void through_subresources(const Image *image, unsigned was, unsigned becomes) {
    int is_volume = image->target == GL_TEXTURE_3D;
    for (int level = 0; level < image->levels; level++)
        for (int layer = 0; layer < (is_volume ? 1 : image->slices); layer++) {
            Array array;
            CU(GraphicsSubResourceGetMappedArray(&array, image->resource, layer, level));
            cuda_exchanges(image, array, level, layer, is_volume ? level_of(image, level).slices : 1, was, becomes);
        }
}

static void through_mipmapped_array(const Image *image, unsigned was, unsigned becomes) {
    MipmappedArray whole;
    CU(GraphicsResourceGetMappedMipmappedArray(&whole, image->resource));
    for (int level = 0; level < image->levels; level++) {
        Array array;
        CU(MipmappedArrayGetLevel(&array, whole, level));
        cuda_exchanges(image, array, level, 0, level_of(image, level).slices, was, becomes);
    }
}

// Both ways to the texels are used by turns, and a frame in which CUDA touches nothing must change nothing.
static void exchange_image(unsigned target, Format format, int width, int height, int slices, int levels) {
    Image image = register_image(target, format, width, height, slices, levels, READ_WRITE);
    // The driver's mipmapped array of a cube map does not reach all six faces.
    int has_whole = target != GL_RENDERBUFFER && target != GL_TEXTURE_RECTANGLE && target != GL_TEXTURE_CUBE_MAP;
    for (unsigned frame = 0; frame < 4; frame++) {
        unsigned was = 100 * frame, becomes = frame == 3 ? was : was + 50;
        gl_writes_image(&image, was);
        CU(GraphicsMapResources(1, &image.resource, stream));
        if (frame == 1 && has_whole)
            through_mipmapped_array(&image, was, becomes);
        else if (frame < 3)
            through_subresources(&image, was, becomes);
        CU(GraphicsUnmapResources(1, &image.resource, stream));
        gl_expects_image(&image, becomes);
    }
    CU(GraphicsUnregisterResource(image.resource));
}

static void formats(void) {
    const Format all[] = {RGBA8, R8, RG16UI, RGBA32F};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) exchange_image(GL_TEXTURE_2D, all[i], 37, 19, 1, 1);
}

static void mip_levels(void) { exchange_image(GL_TEXTURE_2D, RGBA8, 37, 19, 1, 4); }
static void cube_faces(void) { exchange_image(GL_TEXTURE_CUBE_MAP, RGBA8, 16, 16, 6, 2); }
static void array_layers(void) { exchange_image(GL_TEXTURE_2D_ARRAY, RGBA8, 21, 10, 3, 2); }
static void volumes(void) { exchange_image(GL_TEXTURE_3D, RGBA8, 13, 10, 6, 2); }
static void rectangles(void) { exchange_image(GL_TEXTURE_RECTANGLE, RGBA8, 37, 19, 1, 1); }
static void renderbuffers(void) { exchange_image(GL_RENDERBUFFER, RGBA8, 37, 19, 1, 1); }

// Writing one layer leaves the others as GL had them.
static void one_layer(void) {
    Image image = register_image(GL_TEXTURE_2D_ARRAY, RGBA8, 21, 10, 3, 1, READ_WRITE);
    size_t bytes = level_of(&image, 0).slice_bytes;
    Array array;
    gl_writes_image(&image, 1);
    CU(GraphicsMapResources(1, &image.resource, stream));
    CU(GraphicsSubResourceGetMappedArray(&array, image.resource, 1, 0));
    cuda_exchanges(&image, array, 0, 1, 1, 1, 2);
    CU(GraphicsUnmapResources(1, &image.resource, stream));
    for (size_t layer = 0; layer < 3; layer++) {
        gl_reads_level(&image, 0);
        memmove(scratch, scratch + layer * bytes, bytes);
        expect_pattern("GL", layer * bytes, bytes, layer == 1 ? 2 : 1);
    }
    CU(GraphicsUnregisterResource(image.resource));
}

// Resources are mapped in one batch and unmapped in another, or singly.
static void batches(void) {
    Image image = register_image(GL_TEXTURE_2D, RGBA8, 37, 19, 1, 1, READ_WRITE);
    unsigned input = gl_buffer(BYTES, NULL), output = gl_buffer(BYTES, NULL);
    Resource all[] = {register_buffer(input, READ_ONLY), image.resource, register_buffer(output, WRITE_DISCARD)};
    for (unsigned frame = 0; frame < 2; frame++) {
        unsigned seed = 10 * frame;
        gl_writes(input, seed);
        gl_writes_image(&image, seed + 1);
        CU(GraphicsMapResources(3, all, stream));
        cuda_expects(mapped_pointer(all[0], BYTES), BYTES, seed);
        through_subresources(&image, seed + 1, seed + 2);
        if (frame) CU(GraphicsUnmapResources(2, ((Resource[]){all[1], all[0]}), stream));
        cuda_writes(mapped_pointer(all[2], BYTES), BYTES, seed + 3);
        CU(GraphicsUnmapResources(frame ? 1 : 3, frame ? all + 2 : all, stream));
        gl_expects(input, 0, BYTES, seed);
        gl_expects_image(&image, seed + 2);
        gl_expects(output, 0, BYTES, seed + 3);
    }
    for (int i = 0; i < 3; i++) CU(GraphicsUnregisterResource(all[i]));
}

// Two registrations and twenty maps, in which slow kernels write a surface and a buffer.
static void kernels(void) {
    enum { WIDTH = 67, HEIGHT = 33, FRAME_BYTES = 4 * WIDTH * HEIGHT };
    static unsigned words[WIDTH * HEIGHT];
    Image image = register_image(GL_TEXTURE_2D, RGBA8, WIDTH, HEIGHT, 1, 1, SURFACE_LDST);
    unsigned buffer = gl_buffer(FRAME_BYTES, NULL);
    Resource linear = register_buffer(buffer, WRITE_DISCARD);
    for (unsigned frame = 1; frame <= 10; frame++) {
        CU(GraphicsMapResources(1, &image.resource, stream));
        Surface surface = mapped_surface(image.resource);
        delay();
        stamp_surface(surface, WIDTH, HEIGHT, frame);
        CU(GraphicsUnmapResources(1, &image.resource, stream));
        gl.GetTextureImage(image.name, 0, GL_RGBA, GL_UNSIGNED_BYTE, FRAME_BYTES, words);
        expect_stamps("the texture", words, WIDTH, HEIGHT, frame);
        CU(SurfObjectDestroy(surface));

        CU(GraphicsMapResources(1, &linear, stream));
        delay();
        stamp_linear(mapped_pointer(linear, FRAME_BYTES), WIDTH, HEIGHT, frame + 100);
        CU(GraphicsUnmapResources(1, &linear, stream));
        gl.GetNamedBufferSubData(buffer, 0, FRAME_BYTES, words);
        expect_stamps("the buffer", words, WIDTH, HEIGHT, frame + 100);
    }
    CU(GraphicsUnregisterResource(image.resource));
    CU(GraphicsUnregisterResource(linear));
}

// GL's bindings, pixel-store settings and pending error neither matter nor change.
static void gl_state(void) {
    enum { GL_INVALID_ENUM = 0x500 };
    Image image = register_image(GL_TEXTURE_2D, RGBA8, 37, 19, 1, 1, READ_WRITE);
    int texture = (int)gl_texture(GL_TEXTURE_2D, 1, GL_RGBA8, 1, 1, 1), buffer = (int)gl_buffer(4, NULL);
    const int state[][2] = {{GL_TEXTURE_BINDING_2D, texture}, {GL_PIXEL_UNPACK_BUFFER_BINDING, buffer},
                            {GL_UNPACK_ROW_LENGTH, 50}, {GL_PACK_ROW_LENGTH, 60}};
    int found[4];
    gl_writes_image(&image, 1);
    gl.BindTexture(GL_TEXTURE_2D, texture);
    gl.BindBuffer(GL_PIXEL_UNPACK_BUFFER, buffer);
    for (int i = 2; i < 4; i++) gl.PixelStorei(state[i][0], state[i][1]);
    gl.BindTexture(0, 0);

    CU(GraphicsMapResources(1, &image.resource, stream));
    through_subresources(&image, 1, 2);
    CU(GraphicsUnmapResources(1, &image.resource, stream));

    unsigned error = gl.GetError();
    for (int i = 0; i < 4; i++) gl.GetIntegerv(state[i][0], &found[i]);
    gl.BindBuffer(GL_PIXEL_UNPACK_BUFFER, 0);
    for (int i = 2; i < 4; i++) gl.PixelStorei(state[i][0], 0);
    if (error != GL_INVALID_ENUM) fail("the program's pending GL error became %#x", error);
    for (int i = 0; i < 4; i++)
        if (found[i] != state[i][1]) fail("GL state %#x went from %d to %d", state[i][0], state[i][1], found[i]);
    gl_expects_image(&image, 2);
    CU(GraphicsUnregisterResource(image.resource));
}

// Many programs end without unregistering.
static void no_clean_up(void) {
    unsigned buffer = gl_buffer(BYTES, NULL);
    exchange(buffer, register_buffer(buffer, READ_WRITE), READ_WRITE, 1);
    register_image(GL_TEXTURE_2D, RGBA8, 37, 19, 1, 1, READ_WRITE);
}
