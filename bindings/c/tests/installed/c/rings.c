// Rings.

#include "check.h"

enum { FRAMES = 12 };
static const int64_t TEN_SECONDS = 10000000000;

struct End {
    glshare_ring ring;
    glshare_object image, buffer;
};

static void open_ring(uint32_t direction, uint32_t delivery, uint32_t depth, struct End *sender, struct End *receiver) {
    const glshare_desc contents[] = {BUFFER, IMAGE};
    glshare_ring_desc desc = {sizeof desc, contents, 2, direction, delivery, depth};
    OK(glshare_ring_create(rig.device, &desc, rig.stream, &sender->ring, &receiver->ring));
    for (struct End *end = sender; end; end = end == sender ? receiver : NULL) {
        OK(glshare_ring_texture(end->ring, 0, &end->image));
        OK(glshare_ring_buffer(end->ring, 0, &end->buffer));
    }
}

static uint64_t payload_of(uint32_t number) { return (uint64_t)number << 40 | number; }

static void send(const struct End *end, void (*write)(glshare_object, Frame), uint32_t number) {
    OK(glshare_ring_acquire(end->ring, GLSHARE_FOREVER));
    write(end->image, stamp(number));
    write(end->buffer, stamp(100 + number));
    OK(glshare_ring_finish(end->ring, payload_of(number)));
}

static void receive(const struct End *end, Frame (*read)(glshare_object), int64_t timeout, uint32_t number) {
    uint64_t payload = 0;
    OK(glshare_ring_advance(end->ring, timeout, &payload));
    EQUAL(payload, payload_of(number));
    HOLDS(read(end->image), number);
    HOLDS(read(end->buffer), 100 + number);
}

static void send_all(const struct End *end, void (*write)(glshare_object, Frame)) {
    for (uint32_t number = 1; number <= FRAMES; number++) send(end, write, number);
    OK(glshare_ring_destroy(end->ring));
}

static void receive_all(const struct End *end, Frame (*read)(glshare_object)) {
    for (uint32_t number = 1; number <= FRAMES; number++) receive(end, read, GLSHARE_FOREVER, number);
    FAILS(glshare_ring_advance(end->ring, GLSHARE_FOREVER, NULL), DISCONNECTED, "");
    HOLDS(read(end->image), FRAMES);
    OK(glshare_ring_destroy(end->ring));
}

static void *device_sends(void *end) {
    send_all(end, device_write);
    return NULL;
}

static void *device_receives(void *end) {
    receive_all(end, device_read);
    return NULL;
}

ON_EVERY_ROUTE(a_worker_thread_sends_every_frame_to_gl) {
    struct End sender, receiver;
    pthread_t worker;
    uint32_t route;
    open_ring(GLSHARE_RING_TO_GL, GLSHARE_DELIVERY_FIFO, 3, &sender, &receiver);
    OK(glshare_object_route(receiver.image, &route, NULL));
    EQUAL(route, rig.route);
    DRIVER(pthread_create(&worker, NULL, device_sends, &sender));
    receive_all(&receiver, gl_read);
    DRIVER(pthread_join(worker, NULL));
}

ON_EVERY_ROUTE(gl_sends_every_frame_to_a_worker_thread) {
    struct End sender, receiver;
    pthread_t worker;
    open_ring(GLSHARE_RING_FROM_GL, GLSHARE_DELIVERY_FIFO, 3, &sender, &receiver);
    DRIVER(pthread_create(&worker, NULL, device_receives, &receiver));
    send_all(&sender, gl_write);
    DRIVER(pthread_join(worker, NULL));
}

ON_EVERY_ROUTE(a_ring_drops_cancelled_drafts_and_takes_new_contents) {
    struct End sender, receiver;
    open_ring(GLSHARE_RING_TO_GL, GLSHARE_DELIVERY_FIFO, 2, &sender, &receiver);
    OK(glshare_ring_acquire(sender.ring, TEN_SECONDS));
    device_write(sender.image, stamp(9));
    OK(glshare_ring_cancel(sender.ring));
    EQUAL(glshare_ring_advance(receiver.ring, 0, NULL), GLSHARE_TIMEOUT);
    send(&sender, device_write, 1);
    receive(&receiver, gl_read, TEN_SECONDS, 1);

    glshare_desc dot = IMAGE, found = {.size = sizeof found};
    dot.width = dot.height = 1;
    OK(glshare_ring_resize(receiver.ring, &dot, 1));
    OK(glshare_ring_acquire(sender.ring, TEN_SECONDS));
    OK(glshare_object_describe(sender.image, &found));
    EQUAL(found.bytes, 4);
    OK(glshare_clear(sender.image, 0, ((const double[]){0.2, 0.4, 0.6, 1}), rig.stream));
    OK(glshare_ring_finish(sender.ring, 2));

    // The frame on show keeps its size.
    unsigned own = gl_texture_new(NULL);
    Frame copied;
    OK(glshare_ring_copy_texture_to(receiver.ring, 0, own));
    call.glGetTexImage(GL_TEXTURE_2D, 0, GL_RGBA, GL_UNSIGNED_BYTE, &copied);
    HOLDS(copied, 1);
    call.glDeleteTextures(1, &own);

    OK(glshare_ring_advance(receiver.ring, TEN_SECONDS, NULL));
    copied = gl_read(receiver.image);
    SAME(&copied, ((const unsigned char[]){51, 102, 153, 255}), 4);
    OK(glshare_ring_destroy(receiver.ring));
    FAILS(glshare_ring_acquire(sender.ring, GLSHARE_FOREVER), DISCONNECTED, "");
    OK(glshare_ring_destroy(sender.ring));
}

ON_HOST(latest_skips_to_the_newest_frame_and_a_full_fifo_times_out) {
    struct End sender, receiver;
    open_ring(GLSHARE_RING_TO_GL, GLSHARE_DELIVERY_LATEST, 3, &sender, &receiver);
    for (uint32_t number = 1; number <= 5; number++) send(&sender, device_write, number);
    receive(&receiver, gl_read, 0, 5);
    uint64_t payload = 77;
    EQUAL(glshare_ring_advance(receiver.ring, 1000, &payload), GLSHARE_TIMEOUT);
    EQUAL(payload, 77);
    HOLDS(gl_read(receiver.image), 5);
    OK(glshare_ring_destroy(sender.ring));
    OK(glshare_ring_destroy(receiver.ring));

    open_ring(GLSHARE_RING_TO_GL, GLSHARE_DELIVERY_FIFO, 2, &sender, &receiver);
    send(&sender, device_write, 1);
    send(&sender, device_write, 2);
    EQUAL(glshare_ring_acquire(sender.ring, 1000), GLSHARE_TIMEOUT);
    receive(&receiver, gl_read, 0, 1);
    OK(glshare_ring_destroy(sender.ring));
    OK(glshare_ring_destroy(receiver.ring));
}

ON_HOST(each_end_refuses_what_is_not_its_part) {
    struct End sender, receiver;
    glshare_object second;
    uint32_t name;
    void *memory;
    open_ring(GLSHARE_RING_TO_GL, GLSHARE_DELIVERY_FIFO, 2, &sender, &receiver);
    FAILS(glshare_ring_acquire(receiver.ring, 0), INVALID_ARGUMENT, "is the receiver");
    FAILS(glshare_ring_advance(sender.ring, 0, NULL), INVALID_ARGUMENT, "is the sender");
    FAILS(glshare_ring_resize(sender.ring, &IMAGE, 1), INVALID_ARGUMENT, "only GL's end");
    FAILS(glshare_ring_finish(sender.ring, 0), INVALID_ARGUMENT, "no draft");
    FAILS(glshare_ring_cancel(sender.ring), INVALID_ARGUMENT, "no draft");
    FAILS(glshare_object_memory(sender.image, 0, &memory), INVALID_ARGUMENT, "no draft");
    FAILS(glshare_object_gl_name(receiver.image, &name), INVALID_ARGUMENT, "no frame");
    FAILS(glshare_ring_texture(sender.ring, UINT32_MAX, &second), INVALID_ARGUMENT, "index");

    OK(glshare_ring_acquire(sender.ring, 0));
    FAILS(glshare_ring_acquire(sender.ring, 0), STILL_MAPPED, "draft");
    FAILS(glshare_object_gl_name(sender.image, &name), INVALID_ARGUMENT, "GL's end");
    FAILS(glshare_map(&sender.image, NULL, 1, NULL), INVALID_ARGUMENT, "ring");
    OK(glshare_ring_texture(sender.ring, 1, &second));
    FAILS(glshare_object_memory(second, 0, &memory), INVALID_ARGUMENT, "texture");
    OK(glshare_ring_finish(sender.ring, 0));
    OK(glshare_ring_advance(receiver.ring, 0, NULL));
    FAILS(glshare_object_memory(receiver.image, 0, &memory), INVALID_ARGUMENT, "GL's end");
    OK(glshare_ring_destroy(sender.ring));
    OK(glshare_ring_destroy(receiver.ring));
    FAILS(glshare_object_gl_name(receiver.image, &name), INVALID_HANDLE, "destroyed");
}
