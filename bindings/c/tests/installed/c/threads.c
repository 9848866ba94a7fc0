// Handles that move between threads or are used by two at once, and handles that outlive their CUDA context.

#include "check.h"

#include <sched.h>

struct Job {
    glshare_device device;
    glshare_object image;
    glshare_ping_pong frames;
    glshare_ring sender, receiver;
    uint32_t name;
    void *sharing;
};

static void open_job(struct Job *job) {
    glshare_ring_desc ring = {.size = sizeof ring, .contents = &IMAGE, .count = 1, .depth = 2};
    OK(glshare_device_create(rig.api, rig.api == GLSHARE_API_OPENCL ? rig.stream : rig.info.context, &job->device));
    OK(glshare_device_set_route(job->device, rig.route));
    OK(glshare_object_create(job->device, &IMAGE, &job->image));
    OK(glshare_ping_pong_create(job->device, &IMAGE, 2, &job->frames));
    OK(glshare_ring_create(job->device, &ring, rig.stream, &job->sender, &job->receiver));
    job->name = name_of(job->image);
    upload(job->image, stamp(1));
}

// Passes a frame through each of the job's handles.
static void use_job(const struct Job *job) {
    glshare_object front, next, draft, received;
    OK(glshare_map(&job->image, NULL, 1, rig.stream));
    HOLDS(device_read(job->image), 1);
    device_write(job->image, stamp(2));
    OK(glshare_unmap(&job->image, 1));
    HOLDS(gl_read(job->image), 2);

    OK(glshare_ping_pong_objects(job->frames, &front, &next));
    OK(glshare_ping_pong_begin(job->frames, rig.stream));
    device_write(next, stamp(3));
    OK(glshare_ping_pong_finish(job->frames));
    HOLDS(gl_read(front), 3);

    OK(glshare_ring_texture(job->sender, 0, &draft));
    OK(glshare_ring_texture(job->receiver, 0, &received));
    OK(glshare_ring_acquire(job->sender, GLSHARE_FOREVER));
    device_write(draft, stamp(4));
    OK(glshare_ring_finish(job->sender, 0));
    OK(glshare_ring_advance(job->receiver, GLSHARE_FOREVER, NULL));
    HOLDS(gl_read(received), 4);
}

static void *close_job(void *argument) {
    struct Job *job = argument;
    OK(glshare_device_destroy(job->device));
    OK(glshare_object_destroy(job->image));
    OK(glshare_ping_pong_destroy(job->frames));
    OK(glshare_ring_destroy(job->sender));
    OK(glshare_ring_destroy(job->receiver));
    return NULL;
}

static void *open_job_here(void *job) {
    OK(glshare_headless_make_current(rig.headless));
    open_job(job);
    OK(glshare_headless_make_not_current(rig.headless));
    return NULL;
}

static void *use_job_here(void *job) {
    OK(glshare_headless_make_current(rig.headless));
    use_job(job);
    OK(glshare_headless_make_not_current(rig.headless));
    return NULL;
}

ON_EVERY_ROUTE(handles_are_made_used_and_destroyed_on_three_threads) {
    for (int cycle = 0; cycle < 3; cycle++) {
        struct Job job;
        OK(glshare_headless_make_not_current(rig.headless));
        on_another_thread(open_job_here, &job);
        on_another_thread(use_job_here, &job);
        // This thread has no context, so GL's share of the work waits for the next call that has one.
        on_another_thread(close_job, &job);
        OK(glshare_headless_make_current(rig.headless));
        OK(glshare_object_destroy(create(&BUFFER)));
        CHECK(!call.glIsTexture(job.name));
    }
}

static void *use_job_in_a_sharing_context(void *argument) {
    const struct Job *job = argument;
    sharing_context_enter(job->sharing, 1);
    use_job(job);
    sharing_context_enter(job->sharing, 0);
    return NULL;
}

ON_EVERY_ROUTE(a_thread_with_a_sharing_context_uses_the_handles) {
    struct Job job = {.sharing = sharing_context_new()};
    open_job(&job);
    on_another_thread(use_job_in_a_sharing_context, &job);
    HOLDS(download(job.image), 2);
    close_job(&job);
    sharing_context_free(job.sharing);
}

static void *ask_without_a_context(void *argument) {
    struct Job *job = argument;
    glshare_desc desc = {.size = sizeof desc};
    glshare_device device;
    glshare_object object;
    Frame frame;
    EQUAL(name_of(job->image), job->name);
    OK(glshare_object_describe(job->image, &desc));
    EQUAL(desc.width, WIDTH);

    FAILS(glshare_headless_make_current(rig.headless), WRONG_CONTEXT, "another thread");
    FAILS(glshare_device_create(GLSHARE_API_HOST, NULL, &device), NO_CONTEXT, "context");
    FAILS(glshare_object_create(job->device, &IMAGE, &object), NO_CONTEXT, "context");
    FAILS(glshare_map(&job->image, NULL, 1, NULL), NO_CONTEXT, "context");
    FAILS(glshare_download(job->image, 0, &frame, BYTES), NO_CONTEXT, "context");
    FAILS(glshare_ping_pong_begin(job->frames, NULL), NO_CONTEXT, "context");
    FAILS(glshare_ring_advance(job->receiver, 0, NULL), NO_CONTEXT, "context");
    return NULL;
}

ON_HOST(a_thread_without_a_context_may_ask_but_not_work) {
    struct Job job;
    open_job(&job);
    on_another_thread(ask_without_a_context, &job);
    use_job(&job);
    close_job(&job);
}

static void *wait_for_a_slot(void *sender) {
    glshare_status status;
    // The other thread is polling the same handle, and may have it just now.
    while ((status = glshare_ring_acquire(sender, GLSHARE_FOREVER)) == GLSHARE_ERROR_WRONG_THREAD) sched_yield();
    OK(status);
    OK(glshare_ring_finish(sender, 3));
    return NULL;
}

ON_HOST(a_handle_that_is_in_a_call_refuses_a_second_thread) {
    struct Job job;
    pthread_t waiter;
    glshare_object part;
    open_job(&job);
    for (uint64_t number = 1; number <= 2; number++) {
        OK(glshare_ring_acquire(job.sender, 0));
        OK(glshare_ring_finish(job.sender, number));
    }
    // The ring is full, so the other thread stays inside its call.
    DRIVER(pthread_create(&waiter, NULL, wait_for_a_slot, job.sender));
    while (glshare_ring_texture(job.sender, 0, &part) == GLSHARE_OK) sched_yield();
    FAILS(glshare_ring_acquire(job.sender, 0), WRONG_THREAD, "in use on another thread");
    FAILS(glshare_ring_destroy(job.sender), WRONG_THREAD, "in use on another thread");
    for (uint64_t number = 1, payload; number <= 3; number++) {
        OK(glshare_ring_advance(job.receiver, GLSHARE_FOREVER, &payload));
        EQUAL(payload, number);
    }
    DRIVER(pthread_join(waiter, NULL));
    close_job(&job);
}

static void *ask_until_destroyed(void *argument) {
    const struct Job *job = argument;
    glshare_status status;
    do {
        glshare_device_info info = {.size = sizeof info};
        uint32_t name = 0;
        // A device makes its callers take turns, so this never fails.
        OK(glshare_device_describe(job->device, &info));
        status = glshare_object_gl_name(job->image, &name);
        EQUAL(name, status == GLSHARE_OK ? job->name : 0);
        sched_yield();
    } while (status == GLSHARE_OK || status == GLSHARE_ERROR_WRONG_THREAD);
    FAILS(status, INVALID_HANDLE, "");
    return NULL;
}

// Repeats a call for as long as another thread has its handle.
#define IN_TURN(call)                                                          \
    do {                                                                       \
        glshare_status status;                                                 \
        while ((status = (call)) == GLSHARE_ERROR_WRONG_THREAD) sched_yield(); \
        check_status(AT(#call), status, GLSHARE_OK, "");                       \
    } while (0)

ON_HOST(two_threads_on_one_handle_get_the_right_answer_or_an_error) {
    struct Job job;
    pthread_t asker;
    open_job(&job);
    DRIVER(pthread_create(&asker, NULL, ask_until_destroyed, &job));
    for (uint32_t number = 1; number <= 200; number++) {
        Frame written = stamp(number), read;
        OK(glshare_device_set_paced(job.device, number % 2));
        IN_TURN(glshare_upload(job.image, 0, &written, BYTES));
        IN_TURN(glshare_download(job.image, 0, &read, BYTES));
        HOLDS(read, number);
    }
    IN_TURN(glshare_object_destroy(job.image));
    DRIVER(pthread_join(asker, NULL));
    job.image = create(&IMAGE);
    close_job(&job);
}

// This is what cudaDeviceReset does.
ON_CUDA_ROUTES(handles_are_destroyed_after_the_cuda_context_was_reset) {
    struct Job job;
    glshare_object object;
    int gpu;
    open_job(&job);
    use_job(&job);
    DRIVER(call.cuDeviceGet(&gpu, rig.info.cuda_device));
    DRIVER(call.cuDevicePrimaryCtxReset_v2(gpu));

    FAILS(glshare_map(&job.image, NULL, 1, NULL), DEVICE_LOST, "context");
    FAILS(glshare_ping_pong_begin(job.frames, NULL), DEVICE_LOST, "context");
    FAILS(glshare_ring_acquire(job.sender, 0), DEVICE_LOST, "context");
    FAILS(glshare_object_create(job.device, &IMAGE, &object), DEVICE_LOST, "context");
    close_job(&job);
    CHECK(!call.glIsTexture(job.name));

    reopen_rig();
    open_job(&job);
    use_job(&job);
    close_job(&job);
}
