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
    glshare_object pair[] = {front, next};
    FAILS(glshare_map(pair, NULL, 2, NULL), INVALID_ARGUMENT, "glshare_ping_pong_begin");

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

// Advances by one frame, in which each step writes the next stamp. Returns the number of steps.
static uint32_t advance(glshare_ping_pong frames, uint32_t objects, uint32_t *number) {
    for (uint32_t steps = 0;; steps++, ++*number) {
        int32_t compute;
        OK(glshare_ping_pong_advance(frames, NULL, NULL, 0, rig.stream, &compute));
        if (!compute) return steps;
        for (uint32_t index = 0; index < objects; index++) {
            glshare_object front, next;
            OK(glshare_ping_pong_frame_objects(frames, index, &front, &next));
            HOLDS(device_read(front), *number);
            device_write(next, stamp(*number + 1));
        }
    }
}

ON_EVERY_ROUTE(a_burst_computes_several_frames_of_several_objects_and_steps) {
    const glshare_desc contents[] = {IMAGE, BUFFER};
    const glshare_burst burst = {.size = sizeof burst, .frames = 3, .steps_per_frame = 2};
    glshare_ping_pong frames;
    glshare_object fronts[2];
    uint32_t number = 1;
    OK(glshare_device_set_paced(rig.device, 1));
    OK(glshare_ping_pong_create_frame(rig.device, contents, 2, 2, &frames));
    OK(glshare_ping_pong_configure(frames, &burst));
    for (uint32_t index = 0; index < 2; index++) {
        OK(glshare_ping_pong_frame_objects(frames, index, &fronts[index], NULL));
        upload(fronts[index], stamp(number));
    }
    for (uint32_t frame = 0; frame < 7; frame++) {
        EQUAL(advance(frames, 2, &number), frame % 3 == 0 ? 6 : 0);
        HOLDS(gl_read(fronts[0]), 3 + 2 * frame);
        HOLDS(gl_read(fronts[1]), 3 + 2 * frame);
    }
    OK(glshare_ping_pong_destroy(frames));
}

ON_EVERY_ROUTE(an_advance_takes_other_objects_along) {
    glshare_ping_pong frames;
    glshare_object front, next, points = create(&BUFFER);
    const uint32_t access = GLSHARE_ACCESS_OVERWRITE;
    OK(glshare_ping_pong_create(rig.device, &IMAGE, 4, &frames));
    OK(glshare_ping_pong_objects(frames, &front, &next));
    for (uint32_t number = 1; number < 5; number++) {
        int32_t compute;
        OK(glshare_ping_pong_advance(frames, &points, &access, 1, rig.stream, &compute));
        EQUAL(compute, 1);
        device_write(next, stamp(number));
        device_write(points, stamp(10 + number));
        OK(glshare_ping_pong_advance(frames, &points, &access, 1, rig.stream, &compute));
        EQUAL(compute, 0);
        HOLDS(gl_read(front), number);
        HOLDS(gl_read(points), 10 + number);
    }
    OK(glshare_object_destroy(points));
    OK(glshare_ping_pong_destroy(frames));
}

ON_HOST(a_fit_changes_only_a_size_that_differs) {
    glshare_ping_pong frames;
    glshare_object front;
    int32_t changed;
    OK(glshare_ping_pong_create(rig.device, &IMAGE, 2, &frames));
    OK(glshare_ping_pong_objects(frames, &front, NULL));
    upload(front, stamp(1));
    OK(glshare_ping_pong_fit(frames, WIDTH, 0, GLSHARE_KEEP_NOTHING, &changed));
    EQUAL(changed, 0);
    OK(glshare_ping_pong_fit(frames, 2 * WIDTH, 2 * HEIGHT, GLSHARE_KEEP_PICTURE, &changed));
    EQUAL(changed, 1);
    OK(glshare_ping_pong_fit(frames, WIDTH, HEIGHT, GLSHARE_KEEP_PICTURE, NULL));
    HOLDS(download(front), 1);
    FAILS(glshare_ping_pong_fit(frames, 1, 1, 7, NULL), INVALID_ARGUMENT, "GLSHARE_KEEP_");
    OK(glshare_ping_pong_destroy(frames));
}

ON_HOST(a_misused_advance_is_refused_and_can_be_cancelled) {
    const glshare_burst too_long = {.size = sizeof too_long, .frames = 257};
    glshare_ping_pong frames;
    glshare_object front, next;
    int32_t compute;
    FAILS(glshare_ping_pong_create_frame(rig.device, &IMAGE, 0, 2, &frames), INVALID_ARGUMENT, "needs a texture");
    OK(glshare_ping_pong_create(rig.device, &IMAGE, 2, &frames));
    FAILS(glshare_ping_pong_frame_objects(frames, 1, &front, NULL), INVALID_ARGUMENT, "no object 1");
    FAILS(glshare_ping_pong_configure(frames, &too_long), INVALID_ARGUMENT, "257");
    FAILS(glshare_ping_pong_advance(frames, NULL, NULL, 0, NULL, NULL), INVALID_ARGUMENT, "`compute`");
    OK(glshare_ping_pong_objects(frames, &front, &next));
    upload(front, stamp(1));

    OK(glshare_ping_pong_advance(frames, NULL, NULL, 0, NULL, &compute));
    device_write(next, stamp(2));
    FAILS(glshare_ping_pong_finish(frames), INVALID_ARGUMENT, "advance again");
    FAILS(glshare_ping_pong_fit(frames, 1, 1, GLSHARE_KEEP_NOTHING, NULL), STILL_MAPPED, "step");
    OK(glshare_ping_pong_cancel(frames));
    HOLDS(download(front), 1);
    OK(glshare_ping_pong_destroy(frames));
}
