// The test driver's half of OpenCL's sharing with GL. `tests/driver/src/opencl` defines and explains each function.
#pragma once
#include "opencl.h"

typedef struct {
    uint64_t handle;
    void *keeper;
    uint8_t *start;
    size_t size, width, height, slices, texel_bytes;
    cl_image_format format;
} Shared;

#define DRIVER_FUNCTIONS(X)                                                                                  \
    X(void, free, (void *keeper))                                                                            \
    X(void, violation, (const char *text))                                                                   \
    X(int, uuid, (cl_uchar *out))                                                                            \
    X(int, destroy, (uint64_t memory, bool acquired))                                                        \
    X(int, flushed, (cl_command_queue queue))                                                                \
    X(int, finished, (cl_command_queue queue))                                                               \
    X(int, import_memory, (int fd, Shared *out))                                                             \
    X(int, acquire_external, (size_t count, const uint64_t *list))                                           \
    X(int, release_external, (size_t count, const uint64_t *list, cl_command_queue queue))                   \
    X(int, import_semaphore, (int fd, uint64_t *out))                                                        \
    X(int, destroy_semaphore, (uint64_t semaphore))                                                          \
    X(int, signal, (uint64_t semaphore, cl_command_queue queue, void (*finish)(cl_event), cl_event event))   \
    X(int, wait, (uint64_t semaphore))                                                                       \
    X(int, register, (uint32_t name, uint32_t target, Shared *out))                                          \
    X(int, acquire_gl, (size_t count, const uint64_t *list, bool has_gl_events))                             \
    X(int, release_gl, (size_t count, const uint64_t *list, cl_command_queue queue, bool has_gl_events))

// The driver may wait for PoCL's threads under its lock, and those take the layer's. So only `free` and `violation`,
// which take no such lock, may be called in an EXCLUSIVE block.
#define DECLARE(result, name, parameters) extern result(*driver_##name) parameters;
DRIVER_FUNCTIONS(DECLARE)

// Makes a buffer, or with `desc` an image, in the driver's memory. If that fails, gives the memory back.
cl_mem share(cl_context context, Origin origin, cl_mem_flags flags, const Shared *shared, const cl_image_desc *desc,
             cl_int *status);
// Writes the driver's handles of those objects that have one, and returns their number.
size_t handles_of(cl_uint count, const cl_mem *objects, uint64_t *handles);
