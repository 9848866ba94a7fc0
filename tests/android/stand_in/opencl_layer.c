// A layer for the ICD loader (OPENCL_LAYERS), which lists the chosen extensions and keeps a record of each import.
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LINEAR_IMAGES_HANDLE_TYPES = 0x2052 };

cl_icd_dispatch below;
Import *imports;

static const struct {
    const char *option, *name;
} EXTENSIONS[] = {
    {"arm-host", "cl_arm_import_memory_host"},
    {"arm-dma-buf", "cl_arm_import_memory_dma_buf"},
    {"arm-hardware-buffer", "cl_arm_import_memory_android_hardware_buffer"},
    {"external", "cl_khr_external_memory"},
    {"egl-image", "cl_khr_egl_image"},
    {"opaque-fd", "cl_khr_external_memory_opaque_fd cl_khr_semaphore cl_khr_external_semaphore_opaque_fd"},
    {"gl-sharing", "cl_khr_gl_sharing"},
    {"gl-event", "cl_khr_gl_event"},
};

Import *find_import(cl_mem mem) {
    Import *import = imports;
    while (import && import->mem != mem) import = import->next;
    return import;
}

static void give_up(const Import *import) {
    if (import->mapped) munmap(import->start, import->size);
    if (import->fd >= 0) rule(!close(import->fd), "a descriptor that OpenCL had taken was closed by someone else");
    if (import->buffer) AHardwareBuffer_release(import->buffer);
    if (import->keeper) driver_free(import->keeper);
}

static void destroyed(cl_mem mem, void *record) {
    EXCLUSIVE;
    Import **link = &imports, *import = record;
    while (*link != import) link = &(*link)->next;
    *link = import->next;
    // The test driver has been told already, when the app let go.
    rule(!import->acquired || import->handle, "a memory object was destroyed while it was acquired");
    tally("acquired objects", -import->acquired);
    forget_arguments(mem);
    give_up(import);
    free(import);
    tally("OpenCL imports", -1);
}

cl_mem track(Import import) {
    if (!import.mem) {
        give_up(&import);
        return NULL;
    }
    Import *record = malloc(sizeof *record);
    if (!record || below.clSetMemObjectDestructorCallback(import.mem, destroyed, record)) abort();
    EXCLUSIVE;
    *record = import;
    record->next = imports;
    imports = record;
    tally("OpenCL imports", 1);
    return import.mem;
}

cl_mem refuse(cl_int *status, cl_int error) {
    if (status) *status = error;
    return NULL;
}

static cl_int answer(const void *value, size_t size, size_t capacity, void *out, size_t *size_out) {
    if (out && capacity < size) return CL_INVALID_VALUE;
    if (out) memcpy(out, value, size);
    if (size_out) *size_out = size;
    return CL_SUCCESS;
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t capacity, void *out, size_t *size_out) {
    if (name == CL_DEVICE_TYPE && option("caching")) {
        return answer(&(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type), capacity, out, size_out);
    }
    if (name == CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR && option("external")) {
        return answer(&(cl_uint){CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR}, sizeof(cl_uint), capacity, out, size_out);
    }
    if (name == CL_DEVICE_VENDOR_ID && option("intel")) {
        return answer(&(cl_uint){0x8086}, sizeof(cl_uint), capacity, out, size_out);
    }
    if (name == LINEAR_IMAGES_HANDLE_TYPES && option("linear-images")) {
        return answer(&(cl_uint){CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR}, sizeof(cl_uint), capacity, out, size_out);
    }
    if (name == CL_DEVICE_UUID_KHR && driver_uuid) {
        cl_uchar uuid[CL_UUID_SIZE_KHR];
        return driver_uuid(uuid) ?: answer(uuid, sizeof uuid, capacity, out, size_out);
    }
    if (name != CL_DEVICE_EXTENSIONS) return below.clGetDeviceInfo(device, name, capacity, out, size_out);
    char list[4096];
    cl_int status = below.clGetDeviceInfo(device, name, sizeof list / 2, list, NULL);
    if (status) return status;
    for (size_t i = 0; i < sizeof EXTENSIONS / sizeof *EXTENSIONS; i++) {
        if (option(EXTENSIONS[i].option)) strcat(strcat(list, " "), EXTENSIONS[i].name);
    }
    if (option("external") && !option("intel")) strcat(list, " cl_khr_external_memory_dma_buf");
    if (strstr(list, "cl_arm_import_memory_")) strcat(list, " cl_arm_import_memory");
    if (driver_uuid) strcat(list, " cl_khr_device_uuid");
    return answer(list, strlen(list) + 1, capacity, out, size_out);
}

static cl_int event_info(cl_event event, cl_event_info name, size_t capacity, void *out, size_t *size_out) {
    if (name != CL_EVENT_COMMAND_EXECUTION_STATUS || !option("commands-fail")) {
        return below.clGetEventInfo(event, name, capacity, out, size_out);
    }
    below.clWaitForEvents(1, &event);
    return answer(&(cl_int){CL_OUT_OF_RESOURCES}, sizeof(cl_int), capacity, out, size_out);
}

static cl_int wait_for_events(cl_uint count, const cl_event *events) {
    cl_int status = below.clWaitForEvents(count, events);
    return option("commands-fail") ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : status;
}

// An address is no promise that the device has the extension, so one is given whatever the options are.
static void *extension_function(cl_platform_id platform, const char *name) {
    void *ours = opaque_fd_function(name) ?: import_function(name);
    return ours ? ours : below.clGetExtensionFunctionAddressForPlatform(platform, name);
}

EXPORT cl_int clGetLayerInfo(cl_layer_info name, size_t capacity, void *out, size_t *size_out) {
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    return name == CL_LAYER_API_VERSION ? answer(&version, sizeof version, capacity, out, size_out) : CL_INVALID_VALUE;
}

EXPORT cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *count_out,
                          const cl_icd_dispatch **out) {
    static cl_icd_dispatch layer;
    *count_out = sizeof layer / sizeof(void *);
    if (count < *count_out) return CL_INVALID_VALUE;
    layer = below = *target;
    layer.clGetDeviceInfo = device_info;
    layer.clGetEventInfo = event_info;
    layer.clWaitForEvents = wait_for_events;
    layer.clGetExtensionFunctionAddressForPlatform = extension_function;
    add_import_calls(&layer);
    add_test_driver(&layer);
    add_use_checks(&layer);
    *out = &layer;
    return CL_SUCCESS;
}
