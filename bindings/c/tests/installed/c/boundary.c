// Messages, the log, pointers, and structs from other versions of the header.

#include "check.h"

static void *fail_differently(void *unused) {
    glshare_device device;
    EQUAL(strlen(glshare_error_message()), 0);
    FAILS(glshare_device_create(0x77, NULL, &device), INVALID_ARGUMENT, "0x77 is none of the GLSHARE_API_");
    return unused;
}

ON_HOST(each_thread_keeps_its_last_message) {
    FAILS(glshare_object_destroy(NULL), INVALID_HANDLE, "glshare_object is null");
    const char *message = glshare_error_message();
    on_another_thread(fail_differently, NULL);
    OK(glshare_object_destroy(create(&IMAGE)));
    CHECK(strstr(message, "glshare_object is null"));
    EQUAL(glshare_error_driver_code(), 0);
    CHECK(!strcmp(glshare_version(), VERSION));
}

struct Log {
    int lines;
    uint32_t level;
    char text[512];
    glshare_status from_within;
};

static void keep_line(void *user, uint32_t level, const char *message) {
    struct Log *log = user;
    log->lines++;
    log->level = level;
    snprintf(log->text, sizeof log->text, "%s", message);
    log->from_within = glshare_set_log(NULL, NULL, 0);
}

// The library warns of a texture whose filter needs levels that it lacks.
static void cause_a_warning(void) {
    enum { GL_LINEAR_MIPMAP_LINEAR = 0x2703 };
    glshare_object object;
    unsigned name = gl_texture_new(NULL);
    call.glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR_MIPMAP_LINEAR);
    OK(glshare_register_texture(rig.device, name, 0, NULL, &object));
    OK(glshare_object_destroy(object));
    call.glDeleteTextures(1, &name);
}

ON_HOST(the_log_callback_gets_warnings_until_it_is_removed) {
    struct Log log = {0, 0, "", GLSHARE_OK};
    FAILS(glshare_set_log(keep_line, &log, 99), INVALID_ARGUMENT, "GLSHARE_LOG_");
    OK(glshare_set_log(keep_line, &log, GLSHARE_LOG_INFO));
    cause_a_warning();
    OK(glshare_set_log(keep_line, &log, GLSHARE_LOG_WARNING));
    cause_a_warning();
    OK(glshare_set_log(NULL, NULL, 0));
    cause_a_warning();
    EQUAL(log.lines, 2);
    EQUAL(log.level, GLSHARE_LOG_WARNING);
    CHECK(strstr(log.text, "is incomplete"));
    EQUAL(log.from_within, GLSHARE_ERROR_WRONG_THREAD);
}

ON_HOST(null_pointers_are_refused) {
#define REFUSES(call) FAILS(call, INVALID_ARGUMENT, "null")
    glshare_object image = create(&IMAGE), object;
    glshare_ring_desc ring = {.size = sizeof ring, .contents = &IMAGE, .count = 1, .depth = 2};
    glshare_layout layout = {.size = sizeof layout};
    glshare_ping_pong ping_pong;
    glshare_ring end;
    void *address;
    REFUSES(glshare_headless_create(NULL));
    REFUSES(glshare_headless_proc_address(rig.headless, NULL, &address));
    REFUSES(glshare_headless_proc_address(rig.headless, "glFlush", NULL));
    REFUSES(glshare_device_create(GLSHARE_API_HOST, NULL, NULL));
    REFUSES(glshare_device_describe(rig.device, NULL));
    REFUSES(glshare_object_create(rig.device, NULL, &object));
    REFUSES(glshare_object_create(rig.device, &IMAGE, NULL));
    REFUSES(glshare_register_buffer(rig.device, 1, 0, 0, NULL));
    REFUSES(glshare_register_texture(rig.device, name_of(image), 0, NULL, NULL));
    REFUSES(glshare_object_describe(image, NULL));
    REFUSES(glshare_object_gl_name(image, NULL));
    REFUSES(glshare_object_resize(image, NULL));
    REFUSES(glshare_object_memory(image, 0, NULL));
    REFUSES(glshare_upload(image, 0, NULL, BYTES));
    REFUSES(glshare_download(image, 0, NULL, BYTES));
    REFUSES(glshare_map(NULL, NULL, 1, NULL));
    REFUSES(glshare_unmap(NULL, 1));
    REFUSES(glshare_copy_from(image, NULL, NULL));
    REFUSES(glshare_copy_to(image, NULL, NULL));
    REFUSES(glshare_copy_from_nv12(image, &layout, NULL, NULL));
    REFUSES(glshare_clear(image, 0, NULL, NULL));
    REFUSES(glshare_ping_pong_create(rig.device, NULL, 2, &ping_pong));
    REFUSES(glshare_ping_pong_create(rig.device, &IMAGE, 2, NULL));
    REFUSES(glshare_ring_create(rig.device, NULL, NULL, &end, &end));
    REFUSES(glshare_ring_create(rig.device, &ring, NULL, NULL, &end));
    REFUSES(glshare_ring_create(rig.device, &ring, NULL, &end, NULL));
    ring.contents = NULL;
    REFUSES(glshare_ring_create(rig.device, &ring, NULL, &end, &end));
    OK(glshare_map(NULL, NULL, 0, NULL));
    OK(glshare_unmap(NULL, 0));
    OK(glshare_object_destroy(image));
}

ON_HOST(an_older_struct_is_read_and_written_only_as_far_as_it_goes) {
    glshare_desc older = IMAGE, found = {.size = sizeof found};
    older.size = offsetof(glshare_desc, depth);
    older.depth = older.levels = 0xdead;
    glshare_object image = create(&older);
    OK(glshare_object_describe(image, &found));
    CHECK(found.width == WIDTH && found.depth == 1 && found.levels == 1);

    older.height = 0;
    OK(glshare_object_describe(image, &older));
    CHECK(older.size == offsetof(glshare_desc, depth) && older.height == HEIGHT && older.depth == 0xdead);
    OK(glshare_object_destroy(image));

    glshare_device_info info = {.size = offsetof(glshare_device_info, context), .api = 0xdead};
    OK(glshare_device_describe(rig.device, &info));
    CHECK(!strcmp(info.renderer, call.glGetString(GL_RENDERER)));
    EQUAL(info.api, 0xdead);
}

ON_HOST(a_newer_struct_works_unless_it_sets_a_new_field) {
    struct {
        glshare_desc known;
        uint64_t added;
    } newer[] = {{IMAGE, 0}, {BUFFER, 0}};
    newer[0].known.size = newer[1].known.size = sizeof *newer;

    // An array's stride is the caller's size.
    glshare_ring_desc ring = {.size = sizeof ring, .contents = &newer[0].known, .count = 2, .depth = 2};
    glshare_ring sender, receiver;
    glshare_object object;
    OK(glshare_ring_create(rig.device, &ring, NULL, &sender, &receiver));
    OK(glshare_ring_buffer(sender, 0, &object));
    OK(glshare_ring_acquire(sender, 0));

    newer[0].added = 5;
    FAILS(glshare_object_create(rig.device, &newer[0].known, &object), INVALID_ARGUMENT, "does not know");
    OK(glshare_object_describe(object, &newer[0].known));
    CHECK(newer[0].added == 0);
    SAME(&newer[0], &newer[1], sizeof *newer);
    OK(glshare_ring_destroy(sender));
    OK(glshare_ring_destroy(receiver));
}

ON_HOST(a_struct_that_was_not_filled_in_is_refused) {
    glshare_object object;
#define REFUSED(change, words)                                                             \
    do {                                                                                   \
        glshare_desc desc = IMAGE;                                                         \
        desc.change;                                                                       \
        FAILS(glshare_object_create(rig.device, &desc, &object), INVALID_ARGUMENT, words); \
    } while (0)
    REFUSED(size = 0, "sizeof(glshare_desc)");
    REFUSED(size = sizeof desc - 1, "sizeof(glshare_desc)");
    REFUSED(size = SIZE_MAX, "sizeof(glshare_desc)");
    REFUSED(format = 0, "no format");
    REFUSED(format = GL_RGBA, "GLSHARE_FORMAT_");
    REFUSED(target = 5, "GLSHARE_TARGET_");
    REFUSED(width = 0, "");
    REFUSED(levels = 40, "level");
}
