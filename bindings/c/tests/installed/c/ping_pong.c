// Ping-pongs.

#include "check.h"

static void run_steps(const glshare_desc *desc) {
    glshare_ping_pong frames;
    glshare_object front, next;
    uint32_t route;
    OK(glshare_ping_pong_create(rig.device, desc, 3, &frames));
    OK(glshare_ping_pong_objects(frames, &front, &next));
    OK(glshare_object_route(front, &route, NULL));
    EQUAL(route, rig.route);

    upload(front, stamp(1));
    for (uint32_t number = 1; number < 8; number++) {
        uint32_t last_name = name_of(front);
        OK(glshare_ping_pong_begin(frames, rig.stream));
        HOLDS(device_read(front), number);
        device_write(next, stamp(number + 1));
        OK(glshare_ping_pong_finish(frames));
        CHECK(name_of(front) != last_name);
        HOLDS(gl_read(front), number + 1);
    }

    OK(glshare_ping_pong_touch(frames));
    gl_write(front, stamp(20));
    OK(glshare_ping_pong_begin(frames, rig.stream));
    HOLDS(device_read(front), 20);
    device_write(next, stamp(21));
    OK(glshare_ping_pong_cancel(frames));
    HOLDS(download(front), 20);
    OK(glshare_ping_pong_destroy(frames));
}

ON_EVERY_ROUTE(each_step_reads_the_last_and_a_cancelled_one_keeps_it) {
    run_steps(&IMAGE);
    run_steps(&BUFFER);
}

ON_EVERY_ROUTE(a_resized_ping_pong_keeps_its_handles) {
    glshare_desc small = IMAGE;
    small.height = 1;
    Frame frame = stamp(1);
    glshare_layout linear = {.size = sizeof linear, .memory = linear_new(&frame, BYTES), .bytes = BYTES};
    glshare_ping_pong frames;
    glshare_object front, next;
    OK(glshare_ping_pong_create(rig.device, &small, 2, &frames));
    OK(glshare_ping_pong_objects(frames, &front, NULL));
    OK(glshare_ping_pong_objects(frames, NULL, &next));
    OK(glshare_ping_pong_resize(frames, &IMAGE));
    HOLDS(download(front), 0);

    OK(glshare_ping_pong_begin(frames, rig.stream));
    FAILS(glshare_copy_from(front, &linear, rig.stream), INVALID_ARGUMENT, "only be read");
    OK(glshare_copy_from(next, &linear, rig.stream));
    OK(glshare_ping_pong_finish(frames));
    HOLDS(gl_read(front), 1);
    linear_free(linear.memory);
    OK(glshare_ping_pong_destroy(frames));
}

ON_HOST(steps_out_of_order_are_refused) {
    glshare_ping_pong frames;
    glshare_object front, next;
    Frame frame;
    void *memory;
    FAILS(glshare_ping_pong_create(rig.device, &IMAGE, 1, &frames), INVALID_ARGUMENT, "depth");
    OK(glshare_ping_pong_create(rig.device, &IMAGE, 2, &frames));
    OK(glshare_ping_pong_objects(frames, &front, &next));
    FAILS(glshare_ping_pong_finish(frames), INVALID_ARGUMENT, "no step");
    FAILS(glshare_ping_pong_cancel(frames), INVALID_ARGUMENT, "no step");
    FAILS(glshare_object_memory(next, 0, &memory), INVALID_ARGUMENT, "during a step");
    FAILS(glshare_object_destroy(front), INVALID_HANDLE, "");

    OK(glshare_map(&front, NULL, 1, NULL));
    device_write(front, stamp(1));
    FAILS(glshare_ping_pong_begin(frames, NULL), STILL_MAPPED, "mapped");
    FAILS(glshare_ping_pong_resize(frames, &IMAGE), STILL_MAPPED, "mapped");
    OK(glshare_unmap(&front, 1));

    OK(glshare_ping_pong_begin(frames, NULL));
    FAILS(glshare_ping_pong_begin(frames, NULL), STILL_MAPPED, "step");
    FAILS(glshare_ping_pong_touch(frames), STILL_MAPPED, "step");
    FAILS(glshare_ping_pong_resize(frames, &IMAGE), STILL_MAPPED, "step");
    FAILS(glshare_map(&front, NULL, 1, NULL), STILL_MAPPED, "step");
    FAILS(glshare_unmap(&front, 1), STILL_MAPPED, "step");
    FAILS(glshare_download(front, 0, &frame, BYTES), STILL_MAPPED, "");
    HOLDS(device_read(front), 1);
    OK(glshare_ping_pong_destroy(frames));
    FAILS(glshare_object_memory(front, 0, &memory), INVALID_HANDLE, "destroyed");
}
