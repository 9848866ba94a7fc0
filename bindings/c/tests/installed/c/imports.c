// Imported frames, EGLImages and the export of a texture.

#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

// An NV12 frame of an odd size, with padding before its planes and after its rows.
enum { PITCH = 64, LUMA_AT = 128, CHROMA_AT = 1024, NV12_BYTES = 4096 };
enum { CHROMA_WIDTH = (WIDTH + 1) / 2, CHROMA_HEIGHT = (HEIGHT + 1) / 2 };
static const glshare_frame_desc NV12 = {.size = sizeof NV12,
                                        .bytes = NV12_BYTES,
                                        .offsets = {LUMA_AT, CHROMA_AT},
                                        .pitches = {PITCH, PITCH},
                                        .fourcc = GLSHARE_FOURCC_NV12,
                                        .width = WIDTH,
                                        .height = HEIGHT};
static const glshare_frame_desc RGBA = {
    .size = sizeof RGBA, .bytes = BYTES, .fourcc = GLSHARE_FOURCC_RGBA, .width = WIDTH, .height = HEIGHT};

static void paint(unsigned char *memory, unsigned number) {
    for (unsigned at = 0; at < NV12_BYTES; at++) memory[at] = (unsigned char)(at * 7 + at / PITCH + number * 31);
}

// Checks every texel of both textures, and every pixel that the device sees.
static void check_nv12(glshare_object frame, unsigned number) {
    unsigned char wanted[NV12_BYTES], mapped[NV12_BYTES], texels[BYTES];
    glshare_frame_desc desc = {.size = sizeof desc};
    glshare_frame_info info = {.size = sizeof info};
    const uint32_t read = GLSHARE_ACCESS_READ;
    void *memory;
    paint(wanted, number);
    OK(glshare_frame_describe(frame, &desc, &info));
    CHECK(desc.planes == 2 && desc.fourcc == NV12.fourcc && desc.bytes <= NV12_BYTES);
    CHECK(info.count == 2 && info.target == GL_TEXTURE_2D && info.textures[0] == name_of(frame));
    OK(glshare_map(&frame, &read, 1, rig.stream));
    OK(glshare_object_memory(frame, 0, &memory));
    linear_read(memory, mapped, desc.bytes);
    OK(glshare_unmap(&frame, 1));

    for (int plane = 0; plane < 2; plane++) {
        const int width = plane ? CHROMA_WIDTH : WIDTH, height = plane ? CHROMA_HEIGHT : HEIGHT, channels = plane + 1;
        call.glBindTexture(GL_TEXTURE_2D, info.textures[plane]);
        call.glGetTexImage(GL_TEXTURE_2D, 0, GL_RGBA, GL_UNSIGNED_BYTE, texels);
        for (int y = 0; y < height; y++) {
            const unsigned char *row = wanted + NV12.offsets[plane] + y * PITCH;
            SAME(mapped + desc.offsets[plane] + y * desc.pitches[plane], row, width * channels);
            for (int x = 0; x < width; x++) SAME(texels + 4 * (y * width + x), row + channels * x, channels);
        }
    }
}

// Takes a frame that holds picture 1 through a picture from its producer and one from the device, and destroys it.
static void check_nv12_frames(glshare_object frame, unsigned char *source) {
    unsigned char picture[NV12_BYTES];
    glshare_desc desc = {.size = sizeof desc};
    void *memory;
    check_nv12(frame, 1);
    OK(glshare_frame_finish(frame));
    paint(source, 2);
    OK(glshare_frame_refresh(frame));
    check_nv12(frame, 2);

    OK(glshare_object_describe(frame, &desc));
    CHECK(desc.target == GLSHARE_TARGET_BUFFER && desc.bytes <= NV12_BYTES);
    paint(picture, 3);
    OK(glshare_map(&frame, NULL, 1, rig.stream));
    OK(glshare_object_memory(frame, 0, &memory));
    linear_write(memory, picture, desc.bytes);
    OK(glshare_unmap(&frame, 1));
    SAME(source + CHROMA_AT + PITCH, picture + CHROMA_AT + PITCH, 2 * CHROMA_WIDTH);
    check_nv12(frame, 3);
    OK(glshare_object_destroy(frame));
}

ON_EVERY_DEVICE(a_padded_nv12_frame_in_host_memory_has_the_right_pixels) {
    unsigned char *source = mmap(NULL, NV12_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    glshare_object frame;
    CHECK(source != MAP_FAILED);
    paint(source, 1);
    OK(glshare_import_host(rig.device, &NV12, source, GLSHARE_ACCESS_READ_WRITE, &frame));
    check_nv12_frames(frame, source);
    DRIVER(munmap(source, NV12_BYTES));
}

// Without a kernel's own buffer, a memfd stands in for the dma-buf too.
ON_EVERY_DEVICE(a_padded_nv12_frame_in_a_descriptor_outlives_the_callers_copy) {
    for (int as_dma_buf = 0; as_dma_buf < 2; as_dma_buf++) {
        const int32_t fd = memfd_create("camera", MFD_CLOEXEC | MFD_ALLOW_SEALING);
        glshare_object frame;
        DRIVER(ftruncate(fd, NV12_BYTES));
        DRIVER(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK));
        unsigned char *source = mmap(NULL, NV12_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        CHECK(source != MAP_FAILED);
        paint(source, 1);
        OK(as_dma_buf ? glshare_import_dma_buf(rig.device, &NV12, &fd, 1, GLSHARE_ACCESS_READ_WRITE, &frame)
                      : glshare_import_memfd(rig.device, &NV12, fd, GLSHARE_ACCESS_READ_WRITE, &frame));
        DRIVER(close(fd));
        check_nv12_frames(frame, source);
        DRIVER(munmap(source, NV12_BYTES));
    }
}

ON_EVERY_DEVICE(a_window_buffer_shares_a_batch_with_other_objects) {
    Frame source = stamp(1);
    struct {
        int32_t width, height, stride, format;
        void *bits;
        uint32_t reserved[6];
    } locked = {WIDTH, HEIGHT, WIDTH, 1, &source, {0}};
    glshare_object batch[] = {NULL, create(&IMAGE)};
    OK(glshare_import_window_buffer(rig.device, &locked, GLSHARE_ACCESS_READ_WRITE, &batch[0]));
    OK(glshare_map(batch, NULL, 2, rig.stream));
    device_write(batch[1], device_read(batch[0]));
    device_write(batch[0], stamp(2));
    OK(glshare_unmap(batch, 2));
    HOLDS(source, 2);
    HOLDS(gl_read(batch[1]), 1);
    OK(glshare_object_destroy(batch[0]));
    OK(glshare_object_destroy(batch[1]));
}

ON_HOST(a_hardware_buffer_outlives_the_callers_reference) {
    enum { CPU_READS_AND_WRITES = 0x33 };
    struct HardwareDesc {
        uint32_t width, height, layers, format;
        uint64_t usage;
        uint32_t stride, reserved[3];
    } wanted = {WIDTH, HEIGHT, 1, 1, CPU_READS_AND_WRITES, 0, {0}};
    int (*allocate)(const struct HardwareDesc *, void **), (*lock)(void *, uint64_t, int32_t, void *, void **);
    int (*unlock)(void *, int32_t *);
    void (*release)(void *), (*describe)(void *, struct HardwareDesc *);
    void *ndk = dlopen("libnativewindow.so", RTLD_NOW), *buffer, *memory;
    SKIP_UNLESS(ndk, "the stand-in for Android's NDK");
    STORE(allocate, dlsym(ndk, "AHardwareBuffer_allocate"));
    STORE(describe, dlsym(ndk, "AHardwareBuffer_describe"));
    STORE(lock, dlsym(ndk, "AHardwareBuffer_lock"));
    STORE(unlock, dlsym(ndk, "AHardwareBuffer_unlock"));
    STORE(release, dlsym(ndk, "AHardwareBuffer_release"));

    Frame picture = stamp(1), found;
    DRIVER(allocate(&wanted, &buffer));
    describe(buffer, &wanted);
    DRIVER(lock(buffer, CPU_READS_AND_WRITES, -1, NULL, &memory));
    for (int y = 0; y < HEIGHT; y++) {
        memcpy((uint32_t *)memory + y * wanted.stride, picture.texels + y * WIDTH, 4 * WIDTH);
    }
    DRIVER(unlock(buffer, NULL));

    glshare_object frame;
    glshare_frame_desc desc = {.size = sizeof desc};
    OK(glshare_import_hardware_buffer(rig.device, buffer, GLSHARE_ACCESS_READ_WRITE, &frame));
    release(buffer);
    OK(glshare_frame_describe(frame, &desc, NULL));
    call.glBindTexture(GL_TEXTURE_2D, name_of(frame));
    call.glGetTexImage(GL_TEXTURE_2D, 0, GL_RGBA, GL_UNSIGNED_BYTE, &found);
    HOLDS(found, 1);
    OK(glshare_map(&frame, NULL, 1, NULL));
    OK(glshare_object_memory(frame, 0, &memory));
    for (int y = 0; y < HEIGHT; y++) SAME((char *)memory + y * desc.pitches[0], picture.texels + y * WIDTH, 4 * WIDTH);
    OK(glshare_object_destroy(frame));
}

ON_EVERY_DEVICE(an_egl_image_is_an_ordinary_texture) {
    enum { EGL_GL_TEXTURE_2D = 0x30B1 };
    void *(*display)(void), *(*context)(void), *(*create_image)(void *, void *, unsigned, void *, const int32_t *);
    unsigned (*destroy_image)(void *, void *);
    STORE(display, gl_address("eglGetCurrentDisplay"));
    STORE(context, gl_address("eglGetCurrentContext"));
    STORE(create_image, gl_address("eglCreateImageKHR"));
    STORE(destroy_image, gl_address("eglDestroyImageKHR"));
    const Frame first = stamp(1);
    unsigned name = gl_texture_new(&first);
    const int32_t preserved[] = {0x30D2, 1, 0x3038};
    void *image = create_image(display(), context(), EGL_GL_TEXTURE_2D, (void *)(uintptr_t)name, preserved);
    glshare_object texture;
    CHECK(image);
    OK(glshare_import_egl_image(rig.device, image, &IMAGE, &texture));
    OK(glshare_map(&texture, NULL, 1, rig.stream));
    HOLDS(device_read(texture), 1);
    device_write(texture, stamp(2));
    OK(glshare_unmap(&texture, 1));
    HOLDS(download(texture), 2);
    FAILS(glshare_frame_refresh(texture), INVALID_ARGUMENT, "not an imported frame");
    OK(glshare_object_destroy(texture));
    CHECK(destroy_image(display(), image));
    call.glDeleteTextures(1, &name);
}

ON_HOST(an_exported_texture_can_be_imported) {
    glshare_object texture = create(&IMAGE), frame;
    glshare_frame_desc desc = {.size = sizeof desc};
    int32_t fds[4] = {-2, -2, -2, -2};
    Frame found;
    upload(texture, stamp(1));
    glshare_status status = glshare_export_dma_buf(texture, &desc, fds);
    OK(glshare_object_destroy(texture));
    if (status != GLSHARE_OK) CHECK(fds[0] == -2 && desc.width == 0);
    SKIP_UNLESS(status != GLSHARE_ERROR_UNSUPPORTED, "an EGL that exports dma-bufs");
    OK(status);
    CHECK(desc.width == WIDTH && desc.height == HEIGHT && desc.planes > 0);
    OK(glshare_import_dma_buf(rig.device, &desc, fds, desc.planes, GLSHARE_ACCESS_READ, &frame));
    for (uint32_t plane = 0; plane < 4; plane++) EQUAL(plane < desc.planes ? close(fds[plane]) - 1 : fds[plane], -1);
    call.glBindTexture(GL_TEXTURE_2D, name_of(frame));
    call.glGetTexImage(GL_TEXTURE_2D, 0, GL_RGBA, GL_UNSIGNED_BYTE, &found);
    HOLDS(found, 1);
    OK(glshare_object_destroy(frame));
}

ON_HOST(a_bad_import_is_refused_with_its_cause) {
    unsigned char source[NV12_BYTES] = {0};
    const int32_t closed = 1000000;
    glshare_object frame = NULL;
#define REFUSED(change, words)                                                                     \
    do {                                                                                           \
        glshare_frame_desc desc = NV12;                                                            \
        desc.change;                                                                               \
        FAILS(glshare_import_host(rig.device, &desc, source, 0, &frame), INVALID_ARGUMENT, words); \
    } while (0)
    REFUSED(size = 0, "sizeof(glshare_frame_desc)");
    REFUSED(bytes = 0, "`bytes` is 0");
    REFUSED(bytes = CHROMA_AT, "plane 1");
    REFUSED(fourcc = 0, "GLSHARE_FOURCC_");
    REFUSED(width = 0, "empty");
    REFUSED(pitches[1] = 0, "pitch of 0");
    REFUSED(offsets[1] = SIZE_MAX, "address space");
    REFUSED(planes = 1, "needs 2 planes");
    REFUSED(planes = 5, "at most 4");
    REFUSED(modifier = 1, "only a dma-buf");
    FAILS(glshare_import_host(rig.device, &NV12, NULL, 0, &frame), INVALID_ARGUMENT, "null");
    FAILS(glshare_import_host(rig.device, NULL, source, 0, &frame), INVALID_ARGUMENT, "null");
    FAILS(glshare_import_host(rig.device, &NV12, source, 0, NULL), INVALID_ARGUMENT, "null");
    FAILS(glshare_import_host(NULL, &NV12, source, 0, &frame), INVALID_HANDLE, "null");
    FAILS(glshare_import_host(rig.device, &NV12, source, GLSHARE_ACCESS_OVERWRITE, &frame), INVALID_ARGUMENT, "ACCESS");
    FAILS(glshare_import_memfd(rig.device, &NV12, -1, 0, &frame), INVALID_ARGUMENT, "not a file descriptor");
    FAILS(glshare_import_dma_buf(rig.device, &NV12, &closed, 1, 0, &frame), INVALID_ARGUMENT, "descriptor 1000000");
    FAILS(glshare_import_dma_buf(rig.device, &NV12, NULL, 0, 0, &frame), INVALID_ARGUMENT, "descriptor");
    FAILS(glshare_import_hardware_buffer(rig.device, NULL, 0, &frame), INVALID_ARGUMENT, "null");
    FAILS(glshare_import_window_buffer(rig.device, NULL, 0, &frame), INVALID_ARGUMENT, "null");
    FAILS(glshare_import_egl_image(rig.device, NULL, &IMAGE, &frame), INVALID_ARGUMENT, "EGL_NO_IMAGE");
    CHECK(!frame);
}

ON_HOST(a_frame_refuses_what_it_cannot_do) {
    const Frame source = stamp(1);
    const uint32_t read = GLSHARE_ACCESS_READ;
    glshare_frame_desc desc = {.size = sizeof desc};
    glshare_frame_info unsized = {0};
    glshare_object frame, image = create(&IMAGE);
    int32_t fds[4], zero_copy = 1;
    Frame copy;
    OK(glshare_import_host(rig.device, &RGBA, &source, read, &frame));
    FAILS(glshare_map(&frame, NULL, 1, NULL), INVALID_ARGUMENT, "read-only");
    FAILS(glshare_upload(frame, 0, &source, BYTES), INVALID_ARGUMENT, "imported frame");
    FAILS(glshare_download(frame, 0, &copy, BYTES), INVALID_ARGUMENT, "imported frame");
    FAILS(glshare_object_resize(frame, &BUFFER), INVALID_ARGUMENT, "imported frame");
    FAILS(glshare_object_detach(frame), INVALID_ARGUMENT, "imported frame");
    FAILS(glshare_export_dma_buf(frame, &desc, fds), INVALID_ARGUMENT, "needs a texture");
    FAILS(glshare_export_dma_buf(image, &desc, NULL), INVALID_ARGUMENT, "null");
    FAILS(glshare_frame_describe(image, &desc, NULL), INVALID_ARGUMENT, "not an imported frame");
    FAILS(glshare_frame_describe(frame, &desc, &unsized), INVALID_ARGUMENT, "sizeof(glshare_frame_info)");
    EQUAL(desc.width, 0);
    OK(glshare_object_route(frame, NULL, &zero_copy));
    EQUAL(zero_copy, 0);

    OK(glshare_map(&frame, &read, 1, NULL));
    FAILS(glshare_frame_refresh(frame), STILL_MAPPED, "unmap it first");
    FAILS(glshare_frame_finish(frame), STILL_MAPPED, "unmap it first");
    HOLDS(device_read(frame), 1);
    OK(glshare_object_destroy(frame));
    OK(glshare_object_destroy(image));
}
