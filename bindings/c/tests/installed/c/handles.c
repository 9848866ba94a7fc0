// Handles that are null, stale or mistyped, and the order of destruction.

#include "check.h"

struct Handles {
    void *headless, *device, *object, *ping_pong, *ring;
};

static void open_handles(struct Handles *all, glshare_ring *sender) {
    glshare_device device;
    glshare_object object;
    glshare_ping_pong ping_pong;
    glshare_ring receiver;
    glshare_ring_desc ring = {.size = sizeof ring, .contents = &IMAGE, .count = 1, .depth = 2};
    OK(glshare_device_create(rig.api, rig.api == GLSHARE_API_OPENCL ? rig.stream : rig.info.context, &device));
    OK(glshare_device_set_route(device, rig.route));
    OK(glshare_object_create(device, &IMAGE, &object));
    OK(glshare_ping_pong_create(device, &IMAGE, 2, &ping_pong));
    OK(glshare_ring_create(device, &ring, rig.stream, sender, &receiver));
    *all = (struct Handles){rig.headless, device, object, ping_pong, receiver};
}

static void close_handles(const struct Handles *all, glshare_ring sender) {
    OK(glshare_device_destroy(all->device));
    OK(glshare_object_destroy(all->object));
    OK(glshare_ping_pong_destroy(all->ping_pong));
    OK(glshare_ring_destroy(all->ring));
    OK(glshare_ring_destroy(sender));
}

// Every function that takes a handle, with arguments that are otherwise good.
static void check_all_refuse(const struct Handles *bad, glshare_status status, const char *words) {
#define REFUSES(call) check_status(AT(#call), call, status, words)
    Frame frame = stamp(1);
    glshare_layout layout = {.size = sizeof layout, .memory = &frame, .bytes = BYTES};
    glshare_nv12 nv12 = {.size = sizeof nv12, .matrix = GLSHARE_YUV_BT601};
    glshare_ring_desc ring_desc = {.size = sizeof ring_desc, .contents = &IMAGE, .count = 1};
    glshare_device_info info = {.size = sizeof info};
    glshare_desc desc = IMAGE;
    glshare_object object = bad->object, no_object = NULL;
    glshare_ping_pong no_ping_pong = NULL;
    glshare_ring no_ring = NULL;
    void *no_address = NULL;
    unsigned long long no_handle = 0;
    uint32_t no_number = 0;

    REFUSES(glshare_headless_make_current(bad->headless));
    REFUSES(glshare_headless_make_not_current(bad->headless));
    REFUSES(glshare_headless_proc_address(bad->headless, "glFlush", &no_address));
    REFUSES(glshare_headless_destroy(bad->headless));

    REFUSES(glshare_device_describe(bad->device, &info));
    REFUSES(glshare_device_set_route(bad->device, GLSHARE_ROUTE_AUTO));
    REFUSES(glshare_object_create(bad->device, &IMAGE, &no_object));
    REFUSES(glshare_register_buffer(bad->device, 1, 0, 0, &no_object));
    REFUSES(glshare_register_texture(bad->device, 1, 0, NULL, &no_object));
    REFUSES(glshare_ping_pong_create(bad->device, &IMAGE, 2, &no_ping_pong));
    REFUSES(glshare_ring_create(bad->device, &ring_desc, NULL, &no_ring, &no_ring));
    REFUSES(glshare_device_destroy(bad->device));

    REFUSES(glshare_object_describe(object, &desc));
    REFUSES(glshare_object_gl_name(object, &no_number));
    REFUSES(glshare_object_route(object, &no_number, NULL));
    REFUSES(glshare_upload(object, 0, &frame, BYTES));
    REFUSES(glshare_download(object, 0, &frame, BYTES));
    REFUSES(glshare_object_resize(object, &IMAGE));
    REFUSES(glshare_object_detach(object));
    REFUSES(glshare_object_attach(object));
    REFUSES(glshare_map(&object, NULL, 1, NULL));
    REFUSES(glshare_unmap(&object, 1));
    REFUSES(glshare_object_memory(object, 0, &no_address));
    REFUSES(glshare_object_surface(object, 0, &no_handle));
    REFUSES(glshare_object_texture_object(object, 0, NULL, &no_handle));
    REFUSES(glshare_copy_from(object, &layout, NULL));
    REFUSES(glshare_copy_to(object, &layout, NULL));
    REFUSES(glshare_copy_from_nv12(object, &layout, &nv12, NULL));
    REFUSES(glshare_clear(object, 0, ((const double[]){0, 0, 0, 0}), NULL));
    REFUSES(glshare_object_destroy(object));

    REFUSES(glshare_ping_pong_objects(bad->ping_pong, &no_object, &no_object));
    REFUSES(glshare_ping_pong_touch(bad->ping_pong));
    REFUSES(glshare_ping_pong_begin(bad->ping_pong, NULL));
    REFUSES(glshare_ping_pong_finish(bad->ping_pong));
    REFUSES(glshare_ping_pong_cancel(bad->ping_pong));
    REFUSES(glshare_ping_pong_resize(bad->ping_pong, &IMAGE));
    REFUSES(glshare_ping_pong_destroy(bad->ping_pong));

    REFUSES(glshare_ring_texture(bad->ring, 0, &no_object));
    REFUSES(glshare_ring_buffer(bad->ring, 0, &no_object));
    REFUSES(glshare_ring_acquire(bad->ring, 0));
    REFUSES(glshare_ring_finish(bad->ring, 0));
    REFUSES(glshare_ring_cancel(bad->ring));
    REFUSES(glshare_ring_advance(bad->ring, 0, NULL));
    REFUSES(glshare_ring_copy_texture_to(bad->ring, 0, 1));
    REFUSES(glshare_ring_resize(bad->ring, &IMAGE, 1));
    REFUSES(glshare_ring_destroy(bad->ring));

    CHECK(!no_object && !no_ping_pong && !no_ring && !no_address && !no_handle && !no_number && !info.name);
    SAME(&desc, &IMAGE, sizeof desc);
}

ON_HOST(null_handles_are_refused) {
    check_all_refuse(&(struct Handles){NULL, NULL, NULL, NULL, NULL}, GLSHARE_ERROR_INVALID_HANDLE, "is null");
}

ON_HOST(destroyed_handles_are_refused_though_new_ones_exist) {
    struct Handles stale, fresh;
    glshare_ring sender;
    glshare_headless headless;
    open_handles(&stale, &sender);
    close_handles(&stale, sender);
    OK(glshare_headless_create(&headless));
    OK(glshare_headless_destroy(stale.headless = headless));
    OK(glshare_headless_make_current(rig.headless));
    open_handles(&fresh, &sender);
    check_all_refuse(&stale, GLSHARE_ERROR_INVALID_HANDLE, "destroyed");
    close_handles(&fresh, sender);
}

ON_HOST(handles_of_another_type_are_refused) {
    struct Handles all;
    glshare_ring sender;
    open_handles(&all, &sender);
    struct Handles mixed = all;
    for (int turn = 1; turn < 5; turn++) {
        mixed = (struct Handles){mixed.device, mixed.object, mixed.ping_pong, mixed.ring, mixed.headless};
        check_all_refuse(&mixed, GLSHARE_ERROR_INVALID_HANDLE, "is no glshare_");
    }
    close_handles(&all, sender);
}

ON_HOST(handles_need_their_own_context_and_device) {
    glshare_object batch[] = {create(&IMAGE), NULL};
    glshare_headless other;
    glshare_device second;
    OK(glshare_device_create(GLSHARE_API_HOST, NULL, &second));
    OK(glshare_object_create(second, &IMAGE, &batch[1]));
    FAILS(glshare_map(batch, NULL, 2, NULL), INVALID_ARGUMENT, "another device");
    OK(glshare_object_destroy(batch[1]));
    OK(glshare_device_destroy(second));

    OK(glshare_map(batch, NULL, 1, NULL));
    device_write(batch[0], stamp(1));
    OK(glshare_headless_create(&other));
    FAILS(glshare_unmap(batch, 1), WRONG_CONTEXT, "context");
    OK(glshare_headless_destroy(other));
    FAILS(glshare_unmap(batch, 1), NO_CONTEXT, "context");
    OK(glshare_headless_make_current(rig.headless));
    OK(glshare_unmap(batch, 1));
    HOLDS(download(batch[0]), 1);
    OK(glshare_object_destroy(batch[0]));
}

// The next of `left` things in the order with this number, as an index into `things`, from which it is removed.
static int take(int *things, int left, int *order) {
    int at = *order % left, thing = things[at];
    things[at] = things[left - 1];
    *order /= left;
    return thing;
}

// The host takes all 120 orders. Other devices are slower to make, and take five that each start with another handle.
ON_EVERY_ROUTE(handles_in_use_are_destroyed_in_any_order) {
    for (int number = 0; number < 120; number += rig.api == GLSHARE_API_HOST ? 1 : 29) {
        struct Handles all;
        glshare_ring sender;
        open_handles(&all, &sender);
        glshare_object object = all.object;
        uint32_t name = name_of(object);
        OK(glshare_map(&object, NULL, 1, rig.stream));
        OK(glshare_ping_pong_begin(all.ping_pong, rig.stream));
        OK(glshare_ring_acquire(sender, GLSHARE_FOREVER));
        OK(glshare_ring_finish(sender, 0));
        OK(glshare_ring_advance(all.ring, GLSHARE_FOREVER, NULL));
        OK(glshare_ring_acquire(sender, GLSHARE_FOREVER));

        int things[] = {0, 1, 2, 3, 4}, order = number;
        for (int left = 5; left > 0; left--) {
            if (object) HOLDS(device_read(object), 0);
            switch (take(things, left, &order)) {
            case 0: OK(glshare_device_destroy(all.device)); break;
            case 1: OK(glshare_object_destroy(object)), object = NULL; break;
            case 2: OK(glshare_ping_pong_destroy(all.ping_pong)); break;
            case 3: OK(glshare_ring_destroy(all.ring)); break;
            default: OK(glshare_ring_destroy(sender));
            }
        }
        CHECK(!call.glIsTexture(name));
    }
}

ON_HOST(a_headless_context_lasts_until_its_last_handle) {
    for (int number = 0; number < 6; number++) {
        glshare_headless headless;
        glshare_device device;
        glshare_object object;
        OK(glshare_headless_create(&headless));
        OK(glshare_device_create(GLSHARE_API_HOST, NULL, &device));
        OK(glshare_object_create(device, &IMAGE, &object));
        upload(object, stamp(1));
        int things[] = {0, 1, 2}, order = number;
        for (int left = 3; left > 0; left--) {
            if (object) HOLDS(download(object), 1);
            switch (take(things, left, &order)) {
            case 0: OK(glshare_headless_destroy(headless)); break;
            case 1: OK(glshare_device_destroy(device)); break;
            default: OK(glshare_object_destroy(object)), object = NULL;
            }
        }
        FAILS(glshare_device_create(GLSHARE_API_HOST, NULL, &device), NO_CONTEXT, "context");
    }
    OK(glshare_headless_make_current(rig.headless));
}
