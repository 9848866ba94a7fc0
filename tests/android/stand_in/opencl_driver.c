// Finds the test driver, makes OpenCL objects in its memory, and tells it of flushes, waits and frees.
#include "driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFINE(result, name, parameters) result(*driver_##name) parameters;
DRIVER_FUNCTIONS(DEFINE)

cl_mem share(cl_context context, Origin origin, cl_mem_flags flags, const Shared *shared, const cl_image_desc *desc,
             cl_int *status) {
    Import import = {.origin = origin, .fd = -1, .handle = shared->handle, .keeper = shared->keeper, .references = 1};
    const cl_image_format *format = &shared->format;
    flags |= CL_MEM_USE_HOST_PTR;
    if (!desc) {
        import.mem = below.clCreateBuffer(context, flags, shared->size, shared->start, status);
    } else {
        // PoCL gets images of one half-float channel wrong, and gives the wrong error for a format that it lacks.
        bool spoilt = format->image_channel_order == CL_R && format->image_channel_data_type == CL_HALF_FLOAT;
        if (!spoilt) import.mem = below.clCreateImage(context, flags, format, desc, shared->start, status);
        if (!import.mem) refuse(status, CL_IMAGE_FORMAT_NOT_SUPPORTED);
    }
    if (!import.mem) driver_destroy(shared->handle, false);
    return track(import);
}

size_t handles_of(cl_uint count, const cl_mem *objects, uint64_t *handles) {
    EXCLUSIVE;
    size_t found = 0;
    for (cl_uint i = 0; i < count; i++) {
        const Import *import = find_import(objects[i]);
        if (import && import->handle) handles[found++] = import->handle;
    }
    return found;
}

// Counts the app's references to an object in the driver's memory, and returns a copy of its record.
static Import count_reference(cl_mem mem, int change) {
    EXCLUSIVE;
    Import *import = find_import(mem);
    if (!import || !import->handle) return (Import){0};
    import->references += change;
    return *import;
}

static cl_int retain(cl_mem mem) {
    count_reference(mem, 1);
    return below.clRetainMemObject(mem);
}

// PoCL destroys the object later if commands still use it, but a test counts the driver's objects at once.
static cl_int release(cl_mem mem) {
    Import import = count_reference(mem, -1);
    if (import.handle && !import.references) driver_destroy(import.handle, import.acquired);
    return below.clReleaseMemObject(mem);
}

static cl_int flush(cl_command_queue queue) { return below.clFlush(queue) ?: driver_flushed(queue); }

static cl_int finish(cl_command_queue queue) { return below.clFinish(queue) ?: driver_finished(queue); }

void add_test_driver(cl_icd_dispatch *layer) {
    if (!option("opaque-fd") && !option("gl-sharing") && !option("gl-event")) return;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
#define FIND(result, name, parameters)                                                    \
    if (!driver || !(driver_##name = dlsym(driver, "glshare_opencl_" #name))) {           \
        fputs("sharing with GL needs the test driver in LD_LIBRARY_PATH\n", stderr);      \
        abort();                                                                          \
    }
    DRIVER_FUNCTIONS(FIND)
    violation_listener = driver_violation;
    layer->clRetainMemObject = retain;
    layer->clReleaseMemObject = release;
    layer->clFlush = flush;
    layer->clFinish = finish;
    add_gl_sharing(layer);
    add_opaque_fds(layer);
}
