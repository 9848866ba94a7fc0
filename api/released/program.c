// A program that was written against the released glshare.h. It must keep working, so do not change it. It passes each
// of that header's structs that the CPU device takes, so it notices if the layout of one changes.

#include <glshare.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(__LINE__, condition)
#define OK(call) CHECK((call) == GLSHARE_OK)

static void check(int line, int holds) {
    if (holds) return;
    fprintf(stderr, "line %d failed; the last message is \"%s\"\n", line, glshare_error_message());
    exit(1);
}

static const glshare_desc DOT = {.size = sizeof DOT, .format = GLSHARE_FORMAT_RGBA8, .width = 1, .height = 1};

static int holds(glshare_object object, const char *texel) {
    char found[4];
    OK(glshare_download(object, 0, found, sizeof found));
    return !memcmp(found, texel, sizeof found);
}

static unsigned char *memory_of(glshare_object object) {
    void *memory = NULL;
    OK(glshare_object_memory(object, 0, &memory));
    return memory;
}

static void map_and_copy(glshare_object image) {
    const uint32_t access = GLSHARE_ACCESS_READ_WRITE;
    glshare_desc found = {.size = sizeof found};
    OK(glshare_object_describe(image, &found));
    CHECK(found.bytes == 4 && found.target == GLSHARE_TARGET_2D && found.format == DOT.format && found.levels == 1);
    OK(glshare_upload(image, 0, "\1\2\3\4", 4));
    OK(glshare_map(&image, &access, 1, NULL));
    CHECK(glshare_map(&image, &access, 1, NULL) == GLSHARE_ERROR_STILL_MAPPED);
    memory_of(image)[0] = 9;
    OK(glshare_unmap(&image, 1));
    CHECK(holds(image, "\11\2\3\4"));

    float values[] = {0.4f, 0.8f, 1.2f, 2};
    glshare_layout floats = {.size = sizeof floats, .memory = values, .bytes = sizeof values, .range = {0, 2}};
    floats.element = GLSHARE_ELEMENT_F32;
    OK(glshare_copy_from(image, &floats, NULL));
    CHECK(holds(image, "\63\146\231\377"));

    unsigned char grey[] = {64, 128, 128, 0};
    glshare_layout luma = {.size = sizeof luma, .memory = grey, .bytes = sizeof grey};
    glshare_nv12 nv12 = {.size = sizeof nv12, .matrix = GLSHARE_YUV_BT709, .full_range = 1};
    OK(glshare_copy_from_nv12(image, &luma, &nv12, NULL));
    CHECK(holds(image, "\100\100\100\377"));
}

static void step(glshare_device device) {
    glshare_ping_pong frames;
    glshare_object front, next;
    OK(glshare_ping_pong_create(device, &DOT, 2, &frames));
    OK(glshare_ping_pong_objects(frames, &front, &next));
    for (int frame = 0; frame < 3; frame++) {
        OK(glshare_ping_pong_begin(frames, NULL));
        memset(memory_of(next), memory_of(front)[0] + 1, 4);
        OK(glshare_ping_pong_finish(frames));
    }
    CHECK(holds(front, "\3\3\3\3"));
    OK(glshare_ping_pong_destroy(frames));
}

static void send_to(glshare_device device, glshare_object shown) {
    glshare_ring_desc desc = {sizeof desc, &DOT, 1, GLSHARE_RING_TO_GL, GLSHARE_DELIVERY_FIFO, 2};
    glshare_ring sender, receiver;
    glshare_object draft;
    uint64_t payload = 0;
    uint32_t name = 0;
    OK(glshare_ring_create(device, &desc, NULL, &sender, &receiver));
    CHECK(glshare_ring_advance(receiver, 0, NULL) == GLSHARE_TIMEOUT);
    OK(glshare_ring_texture(sender, 0, &draft));
    OK(glshare_ring_acquire(sender, GLSHARE_FOREVER));
    memcpy(memory_of(draft), "\5\6\7\10", 4);
    OK(glshare_ring_finish(sender, 42));
    OK(glshare_ring_advance(receiver, GLSHARE_FOREVER, &payload));
    OK(glshare_object_gl_name(shown, &name));
    OK(glshare_ring_copy_texture_to(receiver, 0, name));
    CHECK(payload == 42 && holds(shown, "\5\6\7\10"));
    OK(glshare_ring_destroy(sender));
    CHECK(glshare_ring_advance(receiver, 0, NULL) == GLSHARE_ERROR_DISCONNECTED);
    OK(glshare_ring_destroy(receiver));
}

int main(void) {
    glshare_headless context;
    glshare_device device;
    glshare_object image;
    glshare_device_info info = {.size = sizeof info};
    OK(glshare_headless_create(&context));
    OK(glshare_device_create(GLSHARE_API_HOST, NULL, &device));
    OK(glshare_device_describe(device, &info));
    CHECK(info.api == GLSHARE_API_HOST && *info.name && *info.renderer);
    OK(glshare_object_create(device, &DOT, &image));

    map_and_copy(image);
    step(device);
    send_to(device, image);

    OK(glshare_object_destroy(image));
    CHECK(glshare_object_destroy(image) == GLSHARE_ERROR_INVALID_HANDLE);
    OK(glshare_device_destroy(device));
    OK(glshare_headless_destroy(context));
    puts("passed");
    return 0;
}
