// cl_khr_gl_sharing's order of calls. A shared buffer is one of OpenCL's own, and its bytes never reach GL.
#include "opencl.h"

enum { BUFFER_BYTES = 1 << 16 };

static bool shares(void) { return rule(option("gl-sharing") || option("gl-event"), "GL sharing is not listed"); }

static cl_mem from_gl_buffer(cl_context context, cl_mem_flags flags, cl_GLuint name, cl_int *status) {
    (void)name;
    if (!shares()) return refuse(status, CL_INVALID_CONTEXT);
    return below.clCreateBuffer(context, flags, BUFFER_BYTES, NULL, status);
}

static cl_int acquire(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_uint waits,
                      const cl_event *events, cl_event *event) {
    (void)count, (void)objects;
    tally("GL acquires", 1);
    return shares() ? below.clEnqueueMarkerWithWaitList(queue, waits, events, event) : CL_INVALID_CONTEXT;
}

static cl_command_queue released_on;

static cl_int release(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_uint waits,
                      const cl_event *events, cl_event *event) {
    (void)count, (void)objects;
    EXCLUSIVE;
    released_on = queue;
    return shares() ? below.clEnqueueMarkerWithWaitList(queue, waits, events, event) : CL_INVALID_CONTEXT;
}

static cl_int finish(cl_command_queue queue) {
    cl_int status = below.clFinish(queue);
    EXCLUSIVE;
    if (queue == released_on) {
        tally("GL releases waited for", 1);
        released_on = NULL;
    }
    return status;
}

void add_gl_sharing(cl_icd_dispatch *layer) {
    layer->clCreateFromGLBuffer = from_gl_buffer;
    layer->clEnqueueAcquireGLObjects = acquire;
    layer->clEnqueueReleaseGLObjects = release;
    layer->clFinish = finish;
}
