// A driver-API program that knows nothing of glshare.
//
// usage: driver_api LIBRARY STEP...
//
// A step is a way to find the driver's functions (see driver.c), `then=LIBRARY`, or one of those below. Each prints
// "STEP: ok" or why it failed, and the program goes on to the next. The status is 1 if any failed.
#include <setjmp.h>
#include <stdarg.h>

#include "mistakes.h"

static jmp_buf next_step;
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

#define STEP(function) {#function, function}
static const struct {
    const char *name;
    void (*run)(void);
} steps[] = {
    STEP(buffers), STEP(map_flags), STEP(resizing), STEP(buffer_objects), STEP(gl_devices), STEP(gl_contexts),
    STEP(formats), STEP(mip_levels), STEP(cube_faces), STEP(array_layers), STEP(one_layer), STEP(volumes),
    STEP(rectangles), STEP(renderbuffers), STEP(batches), STEP(kernels), STEP(gl_state), STEP(no_clean_up),
    STEP(wrong_registrations), STEP(wrong_maps), STEP(no_gl), STEP(respecified), STEP(gone), STEP(flat_as_volume),
    STEP(registering_again), STEP(keep), STEP(use_kept),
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
