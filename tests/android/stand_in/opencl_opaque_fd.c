// cl_khr_external_memory_opaque_fd and cl_khr_external_semaphore_opaque_fd, on what the test driver's Vulkan exports.
#include "driver.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

// The headers still have only the provisional extension, in which a semaphore names its devices with memory's key.
enum { SEMAPHORE_DEVICE_HANDLE_LIST = 0x2053 };

struct _cl_semaphore_khr {
    uint64_t handle;
    // The marker of OpenCL's last signal, until OpenCL waits or signals again.
    cl_event signal;
};

// The value of a key in a list of properties, or -1. A list of devices ends in a 0 of its own.
static int64_t property(const cl_properties *list, cl_properties key) {
    for (; list && *list; list += 2) {
        if (*list == key) return list[1];
        if (*list != CL_DEVICE_HANDLE_LIST_KHR && *list != SEMAPHORE_DEVICE_HANDLE_LIST) continue;
        while (list[1]) list++;
    }
    return -1;
}

// Only an import that succeeds takes the descriptor, so the driver gets a copy.
static bool import_memory(int fd, Shared *shared) {
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (!driver_import_memory(copy, shared)) return true;
    close(copy);
    return false;
}

static __typeof__(&clCreateBufferWithProperties) other_buffers;

static cl_mem create_buffer(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags, size_t size,
                            void *host, cl_int *status) {
    int fd = property(properties, CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR);
    if (fd < 0) return other_buffers(context, properties, flags, size, host, status);
    REQUIRE(!host, CL_INVALID_HOST_PTR, "external memory takes no host pointer");
    Shared shared;
    if (!import_memory(fd, &shared)) return refuse(status, CL_INVALID_PROPERTY);
    bool fits = size <= shared.size && !shared.width;
    if (rule(fits, "the memory was not allocated for such a buffer")) shared.size = size;
    cl_mem made = share(context, EXTERNAL, flags, &shared, NULL, status);
    if (made) close(fd);
    return made;
}

static cl_mem create_image(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                           const cl_image_format *format, const cl_image_desc *desc, void *host, cl_int *status) {
    int fd = property(properties, CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR);
    if (fd < 0) return below.clCreateImageWithProperties(context, properties, flags, format, desc, host, status);
    REQUIRE(!host, CL_INVALID_HOST_PTR, "external memory takes no host pointer");
    Shared shared;
    if (!import_memory(fd, &shared)) return refuse(status, CL_INVALID_PROPERTY);
    shared.format = *format;
    // Moving every texel a little stands for a layout that is not GL's.
    if (option("other-tiling")) shared.start += 128;
    cl_mem made = share(context, EXTERNAL, flags, &shared, desc, status);
    if (!made) return NULL;
    size_t texel_bytes = 0, slices = desc->image_depth ?: desc->image_array_size ?: 1;
    below.clGetImageInfo(made, CL_IMAGE_ELEMENT_SIZE, sizeof texel_bytes, &texel_bytes, NULL);
    rule(desc->image_width == shared.width && desc->image_height == shared.height && slices == shared.slices &&
             texel_bytes == shared.texel_bytes,
         "the memory was not allocated for such an image");
    close(fd);
    return made;
}

static cl_int acquire(cl_command_queue queue, cl_uint count, const cl_mem *objects, EVENTS) {
    cl_int status = hand_over("acquire_external", EXTERNAL, true, count, objects);
    if (status) return status;
    uint64_t handles[count + 1];
    if (driver_acquire_external(handles_of(count, objects, handles), handles)) return CL_INVALID_OPERATION;
    return below.clEnqueueMarkerWithWaitList(queue, PASS_EVENTS);
}

static cl_int release(cl_command_queue queue, cl_uint count, const cl_mem *objects, EVENTS) {
    cl_int status = hand_over("release_external", EXTERNAL, false, count, objects);
    if (status) return status;
    uint64_t handles[count + 1];
    if (driver_release_external(handles_of(count, objects, handles), handles, queue)) return CL_INVALID_OPERATION;
    return below.clEnqueueMarkerWithWaitList(queue, PASS_EVENTS);
}

static cl_semaphore_khr create_semaphore(cl_context context, const cl_semaphore_properties_khr *properties,
                                         cl_int *status) {
    (void)context;
    bool is_binary = property(properties, CL_SEMAPHORE_TYPE_KHR) == CL_SEMAPHORE_TYPE_BINARY_KHR;
    uint64_t handle;
    if (!rule(is_binary, "a semaphore must be binary") ||
        driver_import_semaphore(property(properties, CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR), &handle)) {
        refuse(status, CL_INVALID_PROPERTY);
        return NULL;
    }
    cl_semaphore_khr semaphore = calloc(1, sizeof *semaphore);
    if (!semaphore) abort();
    semaphore->handle = handle;
    if (status) *status = CL_SUCCESS;
    return semaphore;
}

static void replace_signal(cl_semaphore_khr semaphore, cl_event marker) {
    if (semaphore->signal) below.clReleaseEvent(semaphore->signal);
    semaphore->signal = marker;
}

static cl_int release_semaphore(cl_semaphore_khr semaphore) {
    if (driver_destroy_semaphore(semaphore->handle)) return CL_INVALID_SEMAPHORE_KHR;
    replace_signal(semaphore, NULL);
    free(semaphore);
    return CL_SUCCESS;
}

static void finish_signal(cl_event marker) {
    below.clWaitForEvents(1, &marker);
    below.clReleaseEvent(marker);
}

#define SEMAPHORES cl_uint count, const cl_semaphore_khr *list, const cl_semaphore_payload_khr *payloads

static cl_int signal_semaphores(cl_command_queue queue, SEMAPHORES, EVENTS) {
    (void)payloads;
    for (cl_uint i = 0; i < count; i++) {
        cl_event marker;
        cl_int status = below.clEnqueueMarkerWithWaitList(queue, waits, wait_list, &marker);
        if (status) return status;
        replace_signal(list[i], marker);
        below.clRetainEvent(marker);
        if (driver_signal(list[i]->handle, queue, finish_signal, marker)) return CL_INVALID_OPERATION;
    }
    return event ? below.clEnqueueMarkerWithWaitList(queue, PASS_EVENTS) : CL_SUCCESS;
}

static cl_int wait_semaphores(cl_command_queue queue, SEMAPHORES, EVENTS) {
    (void)payloads;
    for (cl_uint i = 0; i < count; i++) {
        if (driver_wait(list[i]->handle)) return CL_INVALID_OPERATION;
        if (list[i]->signal) below.clEnqueueBarrierWithWaitList(queue, 1, &list[i]->signal, NULL);
        replace_signal(list[i], NULL);
    }
    return below.clEnqueueMarkerWithWaitList(queue, PASS_EVENTS);
}

void *opaque_fd_function(const char *name) {
    if (!other_buffers) return NULL;
    OFFER(clEnqueueAcquireExternalMemObjectsKHR, acquire);
    OFFER(clEnqueueReleaseExternalMemObjectsKHR, release);
    OFFER(clCreateSemaphoreWithPropertiesKHR, create_semaphore);
    OFFER(clReleaseSemaphoreKHR, release_semaphore);
    OFFER(clEnqueueSignalSemaphoresKHR, signal_semaphores);
    OFFER(clEnqueueWaitSemaphoresKHR, wait_semaphores);
    return NULL;
}

void add_opaque_fds(cl_icd_dispatch *layer) {
    if (!option("opaque-fd")) return;
    other_buffers = layer->clCreateBufferWithProperties;
    layer->clCreateBufferWithProperties = create_buffer;
    layer->clCreateImageWithProperties = create_image;
}
