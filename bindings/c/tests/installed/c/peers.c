// Rings between processes.

#include "check.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FRAMES = 6 };
static const glshare_ring_desc RING = {.size = sizeof RING, .contents = &IMAGE, .count = 1, .depth = 2};
static const glshare_peer_desc GL_END = {.size = sizeof GL_END};

struct End {
    int socket, sends;
    glshare_peer_desc desc;
};

// Connects one end, and sends or receives every frame.
static void *run_end(void *argument) {
    const struct End *end = argument;
    const int is_gl = end->desc.api == 0;
    glshare_ring ring;
    glshare_object image;
    uint32_t route;
    OK(end->sends ? glshare_peer_send(end->socket, &end->desc, &RING, &ring)
                  : glshare_peer_receive(end->socket, &end->desc, &ring));
    DRIVER(close(end->socket));
    OK(glshare_ring_texture(ring, 0, &image));
    OK(glshare_object_route(image, &route, NULL));
    EQUAL(route, rig.route);
    for (uint32_t number = 1; number <= FRAMES; number++) {
        uint64_t payload = (uint64_t)number << 40;
        if (end->sends) {
            OK(glshare_ring_acquire(ring, GLSHARE_FOREVER));
            // A copy takes the stream that the end was given.
            if (!is_gl) OK(glshare_clear(image, 0, ((const double[]){1, 1, 1, 1}), rig.stream));
            (is_gl ? gl_write : device_write)(image, stamp(number));
            OK(glshare_ring_finish(ring, payload));
        } else {
            OK(glshare_ring_advance(ring, GLSHARE_FOREVER, &payload));
            EQUAL(payload >> 40, number);
            HOLDS((is_gl ? gl_read : device_read)(image), number);
        }
    }
    if (!end->sends) FAILS(glshare_ring_advance(ring, GLSHARE_FOREVER, NULL), DISCONNECTED, "");
    OK(glshare_ring_destroy(ring));
    return NULL;
}

static void open_ends(int gl_sends, struct End *gl, struct End *device) {
    int sockets[2];
    DRIVER(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    *gl = (struct End){sockets[0], gl_sends, GL_END};
    *device = (struct End){sockets[1], !gl_sends, {sizeof device->desc, rig.stream, 0, rig.api, rig.route}};
}

// The test driver's semaphores can be shared only within a process, so here the other end is a thread with no GL.
ON_EVERY_ROUTE(frames_cross_a_socket_in_both_directions) {
    const int has_timelines = rig.route == GLSHARE_ROUTE_EXTERNAL && rig.api == GLSHARE_API_CUDA;
    SKIP_UNLESS(rig.route == GLSHARE_ROUTE_STAGED || has_timelines, "a route between processes");
    for (int gl_sends = 0; gl_sends < 2; gl_sends++) {
        struct End gl, device;
        pthread_t thread;
        open_ends(gl_sends, &gl, &device);
        DRIVER(pthread_create(&thread, NULL, run_end, &device));
        run_end(&gl);
        DRIVER(pthread_join(thread, NULL));
    }
}

ON_HOST(another_process_sends_frames_to_gl) {
    struct End gl, device;
    int status;
    open_ends(0, &gl, &device);
    const pid_t child = fork();
    CHECK(child >= 0);
    DRIVER(close(child ? device.socket : gl.socket));
    run_end(child ? &gl : &device);
    // The child has none of its parent's other threads, so at an exit Valgrind would report their memory as leaked.
    if (!child) _exit(execl("/bin/true", "true", (char *)NULL));
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(status, 0);
}

static void *fail_to_send(void *socket) {
    const glshare_peer_desc no_queue = {.size = sizeof no_queue, .api = GLSHARE_API_OPENCL};
    glshare_ring ring;
    // This waits until the other end has spoken, so that it is listening when this one gives up.
    EQUAL(recv(*(int *)socket, &(char){0}, 1, MSG_PEEK), 1);
    FAILS(glshare_peer_send(*(int *)socket, &no_queue, &RING, &ring), INVALID_STREAM, "needs a cl_command_queue");
    return NULL;
}

ON_HOST(a_handshake_that_fails_says_why) {
    glshare_peer_desc desc = GL_END;
    glshare_ring ring = NULL;
    struct End gl, device;
    pthread_t thread;
    open_ends(0, &gl, &device);
    FAILS(glshare_peer_receive(-1, &desc, &ring), INVALID_ARGUMENT, "not a file descriptor");
    FAILS(glshare_peer_receive(gl.socket, NULL, &ring), INVALID_ARGUMENT, "null");
    FAILS(glshare_peer_receive(gl.socket, &desc, NULL), INVALID_ARGUMENT, "null");
    FAILS(glshare_peer_send(gl.socket, &desc, NULL, &ring), INVALID_ARGUMENT, "null");
    desc.api = 9;
    FAILS(glshare_peer_receive(gl.socket, &desc, &ring), INVALID_ARGUMENT, "GLSHARE_API_");

    DRIVER(pthread_create(&thread, NULL, fail_to_send, &device.socket));
    FAILS(glshare_peer_receive(gl.socket, &GL_END, &ring), DISCONNECTED, "needs a cl_command_queue");
    DRIVER(pthread_join(thread, NULL));
    DRIVER(close(gl.socket) | close(device.socket));

    open_ends(0, &gl, &device);
    gl.desc.timeout_ns = 20000000;
    FAILS(glshare_peer_receive(gl.socket, &gl.desc, &ring), DISCONNECTED, "20");
    DRIVER(close(gl.socket) | close(device.socket));
    CHECK(!ring);
}
