// cl_khr_gl_sharing and cl_khr_gl_event, on the test driver's GL.
#include "driver.h"

#include <dlfcn.h>

enum { GL_TEXTURE_3D = 0x806F, GL_TEXTURE_2D_ARRAY = 0x8C1A, GL_RENDERBUFFER = 0x8D41, FORMAT_IS_LACKING = 801 };

static bool made_with_gl(cl_context context) {
    cl_context_properties properties[16] = {0};
    below.clGetContextInfo(context, CL_CONTEXT_PROPERTIES, sizeof properties, properties, NULL);
    for (const cl_context_properties *key = properties; *key; key += 2) {
        if (*key == CL_GL_CONTEXT_KHR) return true;
    }
    return false;
}

static bool gl_is_in_global_scope(void) {
    void *program = dlopen(NULL, RTLD_LAZY);
    return dlsym(program, "glGetString") && (dlsym(program, "eglGetProcAddress") || dlsym(program, "glXGetProcAddress"));
}

// `target` is 0 for a buffer.
static cl_mem from_gl(cl_context context, cl_mem_flags flags, cl_GLenum target, cl_GLuint name, cl_int *status) {
    REQUIRE(option("gl-sharing") || option("gl-event"), CL_INVALID_CONTEXT, "GL sharing is not listed");
    REQUIRE(made_with_gl(context), CL_INVALID_CONTEXT, "the context was not made with GL's");
    REQUIRE(!option("intel") || gl_is_in_global_scope(), CL_INVALID_CONTEXT, "Intel's driver would call a null pointer");
    Shared shared;
    int error = driver_register(name, target, &shared);
    if (error) return refuse(status, error == FORMAT_IS_LACKING ? CL_IMAGE_FORMAT_NOT_SUPPORTED : CL_INVALID_GL_OBJECT);
    if (option("bgra") && shared.format.image_channel_order == CL_RGBA) shared.format.image_channel_order = CL_BGRA;
    cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE2D};
    desc.image_width = shared.width, desc.image_height = shared.height;
    if (target == GL_TEXTURE_3D) desc.image_type = CL_MEM_OBJECT_IMAGE3D, desc.image_depth = shared.slices;
    if (target == GL_TEXTURE_2D_ARRAY) {
        desc.image_type = CL_MEM_OBJECT_IMAGE2D_ARRAY, desc.image_array_size = shared.slices;
    }
    return share(context, GL_OBJECT, flags, &shared, target ? &desc : NULL, status);
}

static cl_mem from_buffer(cl_context context, cl_mem_flags flags, cl_GLuint name, cl_int *status) {
    return from_gl(context, flags, 0, name, status);
}

static cl_mem from_texture(cl_context context, cl_mem_flags flags, cl_GLenum target, cl_GLint level, cl_GLuint name,
                           cl_int *status) {
    return level ? refuse(status, CL_INVALID_MIP_LEVEL) : from_gl(context, flags, target, name, status);
}

static cl_mem from_renderbuffer(cl_context context, cl_mem_flags flags, cl_GLuint name, cl_int *status) {
    return from_gl(context, flags, GL_RENDERBUFFER, name, status);
}

static cl_int acquire_gl(cl_command_queue queue, cl_uint count, const cl_mem *objects, EVENTS) {
    cl_int status = hand_over(__func__, GL_OBJECT, true, count, objects);
    if (status) return status;
    uint64_t handles[count + 1];
    size_t found = handles_of(count, objects, handles);
    if (driver_acquire_gl(found, handles, option("gl-event"))) return CL_INVALID_OPERATION;
    return below.clEnqueueMarkerWithWaitList(queue, PASS_EVENTS);
}

static cl_int release_gl(cl_command_queue queue, cl_uint count, const cl_mem *objects, EVENTS) {
    cl_int status = hand_over(__func__, GL_OBJECT, false, count, objects)
                        ?: below.clEnqueueMarkerWithWaitList(queue, PASS_EVENTS);
    if (status) return status;
    // llvmpipe cannot be made to wait for PoCL, so the host waits in its place.
    bool has_gl_events = option("gl-event");
    if (has_gl_events) below.clFinish(queue);
    uint64_t handles[count + 1];
    size_t found = handles_of(count, objects, handles);
    return driver_release_gl(found, handles, queue, has_gl_events) ? CL_INVALID_OPERATION : CL_SUCCESS;
}

void add_gl_sharing(cl_icd_dispatch *layer) {
    layer->clCreateFromGLBuffer = from_buffer;
    layer->clCreateFromGLTexture = from_texture;
    layer->clCreateFromGLRenderbuffer = from_renderbuffer;
    layer->clEnqueueAcquireGLObjects = acquire_gl;
    layer->clEnqueueReleaseGLObjects = release_gl;
}
