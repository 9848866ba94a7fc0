// When, and by which commands, imported memory may be used.
#include "opencl.h"

#include <stdlib.h>

// The kernels' arguments that are imports.
static struct {
    cl_kernel kernel;
    cl_uint index;
    cl_mem mem;
} arguments[4096];
// How many of them have ever been used.
static size_t argument_count;

#define EACH_ARGUMENT(each) for (__typeof__(&*arguments) each = arguments; each < arguments + argument_count; each++)

void forget_arguments(cl_mem mem) { EACH_ARGUMENT(each) if (each->mem == mem) each->kernel = NULL; }

static cl_int check_use(const char *call, cl_mem mem, bool by_kernel) {
    EXCLUSIVE;
    const Import *import = find_import(mem);
    if (!import || import->origin == HOST_POINTER) return CL_SUCCESS;
    const AHardwareBuffer *buffer = import->buffer;
    rule(!buffer || !buffer->locks || !buffer->locked_for_writing, "%s: the CPU has the buffer locked for writing",
         call);
    if (import->origin == ARM) {
        return rule(by_kernel, "%s: only kernels can use what clImportMemoryARM gave", call) ? CL_SUCCESS
                                                                                             : CL_INVALID_OPERATION;
    }
    if (rule(import->acquired, "%s: the object is not acquired", call)) return CL_SUCCESS;
    return import->origin == EGL_IMAGE ? CL_EGL_RESOURCE_NOT_ACQUIRED_KHR : CL_INVALID_OPERATION;
}

// A new kernel may have an old one's address.
static cl_kernel create_kernel(cl_program program, const char *name, cl_int *status) {
    cl_kernel kernel = below.clCreateKernel(program, name, status);
    EXCLUSIVE;
    EACH_ARGUMENT(each) if (each->kernel == kernel) each->kernel = NULL;
    return kernel;
}

static void note_argument(cl_kernel kernel, cl_uint index, cl_mem mem) {
    EXCLUSIVE;
    EACH_ARGUMENT(each) if (each->kernel == kernel && each->index == index) each->kernel = NULL;
    if (!find_import(mem)) return;
    size_t vacant = 0;
    while (vacant < argument_count && arguments[vacant].kernel) vacant++;
    if (vacant == sizeof arguments / sizeof *arguments) abort();
    if (vacant == argument_count) argument_count++;
    arguments[vacant].kernel = kernel, arguments[vacant].index = index, arguments[vacant].mem = mem;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    cl_mem mem = NULL;
    if (value && size == sizeof mem) memcpy(&mem, value, size);
    note_argument(kernel, index, mem);
    return below.clSetKernelArg(kernel, index, size, value);
}

static cl_int check_arguments(cl_kernel kernel) {
    EXCLUSIVE;
    cl_int status = CL_SUCCESS;
    EACH_ARGUMENT(each) if (!status && each->kernel == kernel) status = check_use("a kernel", each->mem, true);
    return status;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *items, const size_t *group, EVENTS) {
    return check_arguments(kernel)
               ?: below.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, items, group, PASS_EVENTS);
}

// Each command that moves bytes: its name, its second memory object or NULL, and its parameters after the first one.
#define LIST(...) __VA_ARGS__
#define PITCHES size_t p, size_t q, size_t r, size_t s
typedef const size_t *Triple;
#define TRANSFERS(X)                                                                                                  \
    X(ReadBuffer, NULL, (cl_bool w, size_t a, size_t n, void *host), (w, a, n, host))                                 \
    X(WriteBuffer, NULL, (cl_bool w, size_t a, size_t n, const void *host), (w, a, n, host))                          \
    X(ReadBufferRect, NULL, (cl_bool w, Triple a, Triple b, Triple n, PITCHES, void *host),                           \
      (w, a, b, n, p, q, r, s, host))                                                                                 \
    X(WriteBufferRect, NULL, (cl_bool w, Triple a, Triple b, Triple n, PITCHES, const void *host),                    \
      (w, a, b, n, p, q, r, s, host))                                                                                 \
    X(FillBuffer, NULL, (const void *value, size_t size, size_t a, size_t n), (value, size, a, n))                    \
    X(CopyBuffer, to, (cl_mem to, size_t a, size_t b, size_t n), (to, a, b, n))                                       \
    X(CopyBufferRect, to, (cl_mem to, Triple a, Triple b, Triple n, PITCHES), (to, a, b, n, p, q, r, s))              \
    X(CopyBufferToImage, to, (cl_mem to, size_t a, Triple b, Triple n), (to, a, b, n))                                \
    X(CopyImageToBuffer, to, (cl_mem to, Triple a, Triple n, size_t b), (to, a, n, b))                                \
    X(CopyImage, to, (cl_mem to, Triple a, Triple b, Triple n), (to, a, b, n))                                        \
    X(ReadImage, NULL, (cl_bool w, Triple a, Triple n, size_t p, size_t q, void *host), (w, a, n, p, q, host))        \
    X(WriteImage, NULL, (cl_bool w, Triple a, Triple n, size_t p, size_t q, const void *host), (w, a, n, p, q, host)) \
    X(FillImage, NULL, (const void *value, Triple a, Triple n), (value, a, n))

#define DEFINE(name, second, parameters, values)                                                     \
    static cl_int name(cl_command_queue queue, cl_mem mem, LIST parameters, EVENTS) {                \
        return check_use(#name, mem, false) ?: check_use(#name, second, false)                     \
                                            ?: below.clEnqueue##name(queue, mem, LIST values, PASS_EVENTS); \
    }
TRANSFERS(DEFINE)

static Import *cached(cl_mem mem) {
    EXCLUSIVE;
    Import *import = find_import(mem);
    return import && import->cached ? import : NULL;
}

static void *map_buffer(cl_command_queue queue, cl_mem mem, cl_bool blocks, cl_map_flags flags, size_t offset,
                        size_t size, EVENTS, cl_int *status) {
    cl_int error = check_use("MapBuffer", mem, false);
    if (error) return refuse(status, error);
    Import *import = cached(mem);
    if (!import) return below.clEnqueueMapBuffer(queue, mem, blocks, flags, offset, size, PASS_EVENTS, status);
    import->mapped_for_writing = flags != CL_MAP_READ;
    error = flags == CL_MAP_WRITE_INVALIDATE_REGION
                ? below.clEnqueueMarkerWithWaitList(queue, PASS_EVENTS)
                : below.clEnqueueReadBuffer(queue, mem, blocks, offset, size, import->start + offset, PASS_EVENTS);
    if (status) *status = error;
    return error ? NULL : import->start + offset;
}

static cl_int unmap(cl_command_queue queue, cl_mem mem, void *address, EVENTS) {
    const Import *import = cached(mem);
    if (!import)
        return check_use("Unmap", mem, false) ?: below.clEnqueueUnmapMemObject(queue, mem, address, PASS_EVENTS);
    if (!import->mapped_for_writing) return below.clEnqueueMarkerWithWaitList(queue, PASS_EVENTS);
    size_t offset = (uint8_t *)address - import->start;
    return below.clEnqueueWriteBuffer(queue, mem, CL_FALSE, offset, import->size - offset, address, PASS_EVENTS);
}

static cl_mem sub_buffer(cl_mem mem, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
                         cl_int *status) {
    {
        EXCLUSIVE;
        const Import *import = find_import(mem);
        if (!rule(!import || import->origin != ARM, "what clImportMemoryARM gave has no sub-buffers")) {
            return refuse(status, CL_INVALID_OPERATION);
        }
    }
    return below.clCreateSubBuffer(mem, flags, type, region, status);
}

void add_use_checks(cl_icd_dispatch *layer) {
#define ADD(name, ...) layer->clEnqueue##name = name;
    TRANSFERS(ADD)
    layer->clCreateKernel = create_kernel;
    layer->clSetKernelArg = set_argument;
    layer->clEnqueueNDRangeKernel = launch;
    layer->clEnqueueMapBuffer = map_buffer;
    layer->clEnqueueUnmapMemObject = unmap;
    layer->clCreateSubBuffer = sub_buffer;
}
