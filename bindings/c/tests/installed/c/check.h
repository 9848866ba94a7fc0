// What the cases are written with.

#define _POSIX_C_SOURCE 200809L

#include <glshare.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Each macro begins a case. cases.rs finds them in the text, and names the device and the route to run them on.
#define CASE(name)                                                                  \
    static void name(void);                                                         \
    __attribute__((constructor)) static void add_##name(void) { add(#name, name); } \
    static void name(void)
#define ON_EVERY_ROUTE CASE
#define ON_EVERY_DEVICE CASE
#define ON_CUDA_ROUTES CASE
#define ON_HOST CASE
#define ON_CUDA CASE
#define ON_OPENCL CASE
void add(const char *name, void (*run)(void));
// Ends a case that is about something which this machine lacks. It is reported as skipped.
#define SKIP_UNLESS(condition, needs)           \
    do {                                        \
        if (!(condition)) {                     \
            skipped_for = needs;                \
            return;                             \
        }                                       \
    } while (0)
extern const char *skipped_for;

#define AT(text) __FILE__, __LINE__, text
#define CHECK(condition) check_equal(AT(#condition), !!(condition), 1)
#define EQUAL(found, wanted) check_equal(AT(#found " == " #wanted), (long long)(found), (long long)(wanted))
#define SAME(found, wanted, bytes) check_same(AT(#found " == " #wanted), found, wanted, bytes)
#define OK(call) check_status(AT(#call), call, GLSHARE_OK, "")
// The call fails with this GLSHARE_ERROR_ code, and its message has these words.
#define FAILS(call, code, words) check_status(AT(#call), call, GLSHARE_ERROR_##code, words)
// A driver's call succeeds.
#define DRIVER(call) check_equal(AT(#call), call, 0)
void check_equal(const char *file, int line, const char *text, long long found, long long wanted);
void check_same(const char *file, int line, const char *text, const void *found, const void *wanted, size_t bytes);
void check_status(const char *file, int line, const char *text, glshare_status found, glshare_status wanted,
                  const char *words);

// What a case runs on. GL's context is current, and no CUDA context is.
extern struct Rig {
    uint32_t api, route;
    glshare_headless headless;
    glshare_device device;
    glshare_device_info info;
    // Not the default stream.
    void *stream;
} rig;
// Gives the rig a new device and stream, after its CUDA context has been reset.
void reopen_rig(void);

// Sets a pointer to a function, which must have been found. ISO C has no cast from an object's address to a function's.
#define STORE(function, address) store(&function, address, #function)
void store(void *pointer, void *address, const char *name);
void *gl_address(const char *name);

// A frame is RGBA8 of an odd size, or a buffer of as many bytes. Each texel says where and when it was written.
enum { WIDTH = 13, HEIGHT = 7, TEXELS = WIDTH * HEIGHT, BYTES = 4 * TEXELS };
typedef struct {
    uint32_t texels[TEXELS];
} Frame;
extern const glshare_desc IMAGE, BUFFER;
Frame stamp(uint32_t number);
#define HOLDS(frame, number) check_frame(AT(#frame " is frame " #number), frame, number)
void check_frame(const char *file, int line, const char *text, Frame found, uint32_t number);

glshare_object create(const glshare_desc *desc);
uint32_t name_of(glshare_object object);
void upload(glshare_object object, Frame frame);
Frame download(glshare_object object);
// These two go straight to GL, by the object's name.
void gl_write(glshare_object object, Frame frame);
Frame gl_read(glshare_object object);
// These two use the driver on `rig.stream`, for an object that the device has. They work on any thread.
void device_write(glshare_object object, Frame frame);
Frame device_read(glshare_object object);

// The device's linear memory.
void *linear_new(const void *data, size_t bytes);
void linear_read(void *memory, void *data, size_t bytes);
void linear_write(void *memory, void *data, size_t bytes);
void linear_free(void *memory);

void *stream_new(void);
void stream_free(void *stream);
void on_another_thread(void *(*work)(void *), void *argument);

#include "drivers.h"
