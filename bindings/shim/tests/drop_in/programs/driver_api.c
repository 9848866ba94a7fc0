// A driver-API program that knows nothing of glshare.
//
// usage: driver_api LIBRARY STEP...
//
// A step is a way to find the driver's functions (see driver.c), `then=LIBRARY`, or one of those below. Each prints
// "STEP: ok" or why it failed, and the program goes on to the next. The status is 1 if any failed.
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>

#include "lives.h"

static _Thread_local jmp_buf next_step;
static const char *step = "start", *library;

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("%s: FAILED: ", step);
    vprintf(format, arguments);
    puts("");
    va_end(arguments);
    longjmp(next_step, 1);
}

// A resource that outlives a change of library.
static unsigned kept_buffer;
static Resource kept;

static void keep(void) { kept = register_buffer(kept_buffer = gl_buffer(BYTES, NULL), READ_WRITE); }

static void use_kept(void) {
    if (!kept) fail("nothing was kept");
    CU(GraphicsResourceSetMapFlags(kept, WRITE_DISCARD));
    exchange(kept_buffer, kept, WRITE_DISCARD, 1);
    CU(GraphicsUnregisterResource(kept));
}

// A batch of the kept resource and a new one, which is mapped whole or not at all.
static void mix_kept(void) {
    enum { ALREADY_MAPPED = 208 };
    if (!kept) fail("nothing was kept");
    unsigned names[] = {kept_buffer, gl_buffer(BYTES, NULL)};
    Resource both[] = {kept, register_buffer(names[1], READ_WRITE)};
    CU(GraphicsMapResources(1, both + 1, stream));
    expect_code("mapping one of a batch twice", cu.GraphicsMapResources(2, both, stream), ALREADY_MAPPED);
    CU(GraphicsUnmapResources(1, both + 1, stream));

    for (unsigned seed = 0; seed < 12; seed += 4) {
        for (unsigned i = 0; i < 2; i++) gl_writes(names[i], seed + i);
        CU(GraphicsMapResources(2, both, stream));
        for (unsigned i = 0; i < 2; i++) {
            cuda_expects(mapped_pointer(both[i], BYTES), BYTES, seed + i);
            cuda_writes(mapped_pointer(both[i], BYTES), BYTES, seed + 2 + i);
        }
        CU(GraphicsUnmapResources(2, both, stream));
        for (unsigned i = 0; i < 2; i++) gl_expects(names[i], 0, BYTES, seed + 2 + i);
    }
    for (unsigned i = 0; i < 2; i++) CU(GraphicsUnregisterResource(both[i]));
}

// Uses the kept resource, and leaves another in its place. Gives null if it fails.
static void *take_over(void *context) {
    if (setjmp(next_step)) return NULL;
    EGL(unsigned, BindAPI, unsigned)(EGL_OPENGL_API);
    if (!gl_make_current(gl.context)) fail("GL's context does not move");
    CU(CtxSetCurrent(context));
    exchange(kept_buffer, kept, READ_WRITE, 5);
    use_kept();
    keep();
    gl_make_current(NULL);
    return kept;
}

// Each thread has ended by the time that the next uses what it registered.
static void moving_context(void) {
    Context context;
    CU(CtxGetCurrent(&context));
    keep();
    gl_make_current(NULL);
    for (int turn = 0; turn < 2; turn++) {
        pthread_t thread;
        void *left = NULL;
        if (pthread_create(&thread, NULL, take_over, context) || pthread_join(thread, &left) || !left)
            fail("thread %d failed", turn);
    }
    if (!gl_make_current(gl.context)) fail("GL's context does not come back");
    use_kept();
}

#define STEP(function) {#function, function}
static const struct {
    const char *name;
    void (*run)(void);
} steps[] = {
    STEP(buffers), STEP(map_flags), STEP(resizing), STEP(buffer_objects), STEP(gl_devices), STEP(gl_contexts),
    STEP(formats), STEP(mip_levels), STEP(cube_faces), STEP(array_layers), STEP(one_layer), STEP(volumes),
    STEP(rectangles), STEP(renderbuffers), STEP(batches), STEP(kernels), STEP(gl_state), STEP(no_clean_up),
    STEP(wrong_registrations), STEP(wrong_maps), STEP(no_gl), STEP(respecified), STEP(gone), STEP(flat_as_volume),
    STEP(registering_again), STEP(keep), STEP(use_kept), STEP(mix_kept), STEP(moving_context),
    STEP(unregister_mapped), STEP(cuda_context_ends), STEP(primary_context_ends), STEP(gl_context_ends),
    STEP(sharing_context),
};

static void run_step(void) {
    if (!strncmp(step, "then=", 5)) {
        library = step + 5;
        driver_load(library, "symbols");
        return;
    }
    if (driver_load(library, step)) return;
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (strcmp(steps[i].name, step)) continue;
        if (!gl.context && steps[i].run != no_gl) gl_open();
        steps[i].run();
        unsigned error = gl.context ? gl.GetError() : 0;
        if (error) fail("GL has error %#x", error);
        return;
    }
    fail("there is no such step");
}

int main(int count, char **arguments) {
    static int index, status;
    static Context context;
    static Stream usual;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (setjmp(next_step)) return 1;
    if (count < 2) fail("no library is named");
    library = arguments[1];
    driver_load(library, "symbols");
    driver_start();
    CU(CtxGetCurrent(&context));

    for (index = 2; index < count; index++) {
        step = arguments[index];
        usual = stream;
        if (setjmp(next_step)) {
            status = 1;
            stream = usual;
            cu.CtxSetCurrent(context);
        } else {
            run_step();
            printf("%s: ok\n", step);
        }
    }
    return status;
}
