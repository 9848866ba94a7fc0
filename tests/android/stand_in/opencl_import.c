// cl_arm_import_memory, cl_khr_external_memory_dma_buf, cl_khr_egl_image and CL_MEM_USE_HOST_PTR.
#include "opencl.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEVICE_ACCESS (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)
#define HOST_ACCESS (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)

static bool only_access(cl_mem_flags flags) {
    return !(flags & ~(DEVICE_ACCESS | HOST_ACCESS)) && __builtin_popcountll(flags & DEVICE_ACCESS) <= 1 &&
           __builtin_popcountll(flags & HOST_ACCESS) <= 1;
}

static size_t size_of(int fd) {
    struct stat about;
    return fstat(fd, &about) ? 0 : about.st_size;
}

// A read-only descriptor overrides the flags.
static bool map(Import *import, int fd) {
    if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY) import->flags = CL_MEM_READ_ONLY;
    int protection = PROT_READ | (import->flags & CL_MEM_READ_ONLY ? 0 : PROT_WRITE);
    import->start = mmap(NULL, import->size, protection, MAP_SHARED, fd, 0);
    return import->mapped = import->start != MAP_FAILED;
}

// PoCL works in the host's memory itself.
static cl_mem buffer_over(cl_context context, Import import, const char *count, cl_int *status) {
    cl_mem_flags flags = import.flags | CL_MEM_USE_HOST_PTR;
    if (import.cached) flags ^= CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    import.mem = below.clCreateBuffer(context, flags, import.size, import.start, status);
    tally(count, !!import.mem);
    return track(import);
}

// A locked hardware buffer is a dma-buf's mapping too. A window's is let pass: see the README.
static bool maps_a_dma_buf(const uint8_t *address) {
    EXCLUSIVE;
    for (const AHardwareBuffer *buffer = buffers; buffer; buffer = buffer->next) {
        if (buffer->locks && (uintptr_t)address - (uintptr_t)buffer->cached < buffer->size) return !buffer->is_window;
    }
    FILE *maps = fopen("/proc/self/maps", "re");
    bool found = false;
    uintptr_t start, end;
    for (char line[512]; !found && fgets(line, sizeof line, maps);) {
        found = strstr(line, "memfd:dma-buf") && sscanf(line, "%lx-%lx", &start, &end) == 2 &&
                (uintptr_t)address - start < end - start;
    }
    fclose(maps);
    return found;
}

static bool shares_a_page_with_an_unaligned_import(uintptr_t start, size_t size, size_t page) {
    EXCLUSIVE;
    for (const Import *other = imports; other; other = other->next) {
        uintptr_t from = (uintptr_t)other->start;
        if (other->origin == ARM && from % page && from / page <= (start + size - 1) / page &&
            start / page <= (from + other->size - 1) / page) {
            return true;
        }
    }
    return false;
}

static cl_mem arm_host(cl_context context, Import import, cl_int *status) {
    uintptr_t start = (uintptr_t)import.start, page = sysconf(_SC_PAGESIZE);
    REQUIRE(option("arm-host"), CL_INVALID_PROPERTY, "the type is not listed");
    REQUIRE(import.size != CL_IMPORT_MEMORY_WHOLE_ALLOCATION_ARM, CL_INVALID_BUFFER_SIZE, "host memory needs a size");
    REQUIRE(!msync(import.start - start % page, import.size + start % page, MS_ASYNC), CL_INVALID_OPERATION,
            "pages are not mapped");
    REQUIRE(start % 64 == 0, CL_INVALID_VALUE, "the address is not aligned to a cache line");
    REQUIRE(!maps_a_dma_buf(import.start), CL_INVALID_OPERATION, "importing a dma-buf's mapping is undefined");
    if (shares_a_page_with_an_unaligned_import(start, import.size, page)) return refuse(status, CL_INVALID_OPERATION);
    return buffer_over(context, import, "ARM host imports made", status);
}

static cl_mem arm_descriptor(cl_context context, Import import, int fd, const char *count, cl_int *status) {
    if (import.size == CL_IMPORT_MEMORY_WHOLE_ALLOCATION_ARM) import.size = size_of(fd);
    REQUIRE(size_of(fd), CL_INVALID_VALUE, "`memory` does not point to a dma-buf's descriptor");
    REQUIRE(import.size <= size_of(fd), CL_INVALID_BUFFER_SIZE, "the size is more than the allocation's");
    if (!map(&import, fd)) return refuse(status, CL_OUT_OF_HOST_MEMORY);
    if (import.buffer) AHardwareBuffer_acquire(import.buffer);
    return buffer_over(context, import, count, status);
}

static cl_mem import_arm(cl_context context, cl_mem_flags flags, const cl_import_properties_arm *properties,
                         void *memory, size_t size, cl_int *status) {
    cl_import_properties_arm type = CL_IMPORT_TYPE_HOST_ARM, consistent = -1, plane = -1, layer = -1;
    for (; properties && *properties; properties += 2) {
        // The first revisions know only the type.
        if (option("arm-2017") && *properties != CL_IMPORT_TYPE_ARM) return refuse(status, CL_INVALID_PROPERTY);
        switch (*properties) {
        case CL_IMPORT_TYPE_ARM: type = properties[1]; break;
        case CL_IMPORT_DMA_BUF_DATA_CONSISTENCY_WITH_HOST_ARM: consistent = properties[1]; break;
        case CL_IMPORT_ANDROID_HARDWARE_BUFFER_PLANE_INDEX_ARM: plane = properties[1]; break;
        case CL_IMPORT_ANDROID_HARDWARE_BUFFER_LAYER_INDEX_ARM: layer = properties[1]; break;
        default: REQUIRE(false, CL_INVALID_PROPERTY, "a property is unknown");
        }
    }
    bool is_dma_buf = type == CL_IMPORT_TYPE_DMA_BUF_ARM,
         is_buffer = type == CL_IMPORT_TYPE_ANDROID_HARDWARE_BUFFER_ARM;
    flags &= ~(cl_mem_flags)CL_MEM_USE_HOST_PTR;
    REQUIRE(only_access(flags), CL_INVALID_VALUE, "the flags are not valid");
    REQUIRE(memory, CL_INVALID_VALUE, "`memory` is null");
    REQUIRE(size, CL_INVALID_BUFFER_SIZE, "the size is 0");
    REQUIRE(consistent == -1 || (is_dma_buf && (consistent == CL_TRUE || consistent == CL_FALSE)), CL_INVALID_PROPERTY,
            "consistency with the host is a dma-buf's truth value");
    REQUIRE(is_buffer || (plane == -1 && layer == -1), CL_INVALID_PROPERTY,
            "only hardware buffers have planes and layers");
    if (option("arm-fails")) return refuse(status, CL_OUT_OF_HOST_MEMORY);

    Import import = {.origin = ARM, .flags = flags & DEVICE_ACCESS, .start = memory, .size = size, .fd = -1};
    if (type == CL_IMPORT_TYPE_HOST_ARM) return arm_host(context, import, status);
    if (is_dma_buf) {
        REQUIRE(option("arm-dma-buf"), CL_INVALID_PROPERTY, "the type is not listed");
        tally("consistent imports made", consistent == CL_TRUE);
        return arm_descriptor(context, import, *(int *)memory, "ARM dma-buf imports made", status);
    }
    REQUIRE(is_buffer && option("arm-hardware-buffer"), CL_INVALID_PROPERTY, "the type is not listed");
    if (!alive(import.buffer = memory, __func__)) return refuse(status, CL_INVALID_VALUE);
    REQUIRE(!(import.buffer->desc.usage & USAGE_PROTECTED), CL_INVALID_OPERATION, "the buffer is protected");
    // Only the start of the allocation can be had here.
    if (plane > 0 || layer > 0) return refuse(status, CL_INVALID_PROPERTY);
    return arm_descriptor(context, import, import.buffer->frame.fd, "ARM hardware buffer imports made", status);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status) {
    if (!(flags & CL_MEM_USE_HOST_PTR)) return below.clCreateBuffer(context, flags, size, host, status);
    Import import = {
        .origin = HOST_POINTER, .flags = flags, .start = host, .size = size, .fd = -1, .cached = option("caching")};
    return buffer_over(context, import, "host pointer buffers made", status);
}

static cl_mem create_with_properties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                                     size_t size, void *host, cl_int *status) {
    if (!properties || !*properties) return create_buffer(context, flags, size, host, status);
    int fd = -1;
    for (; *properties; properties++) {
        if (*properties == CL_DEVICE_HANDLE_LIST_KHR) {
            REQUIRE(properties[1], CL_INVALID_DEVICE, "the list of devices is empty");
            while (*properties != CL_DEVICE_HANDLE_LIST_END_KHR) properties++;
        } else {
            REQUIRE(*properties == CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR && option("external") && fd < 0,
                    CL_INVALID_PROPERTY, "a property is unknown, not listed or repeated");
            fd = *++properties;
        }
    }
    REQUIRE(only_access(flags), CL_INVALID_VALUE, "the flags are not valid for external memory");
    REQUIRE(!host, CL_INVALID_HOST_PTR, "external memory takes no host pointer");
    REQUIRE(size && size <= size_of(fd), CL_INVALID_BUFFER_SIZE, "the descriptor does not hold that size");
    Import import = {.origin = EXTERNAL, .flags = flags, .size = size, .fd = -1};
    if (option("external-fails") || !map(&import, fd)) return refuse(status, CL_OUT_OF_RESOURCES);
    cl_mem made = buffer_over(context, import, "external imports made", status);
    EXCLUSIVE;
    if (made) find_import(made)->fd = fd;
    return made;
}

static cl_mem from_egl_image(cl_context context, CLeglDisplayKHR display, CLeglImageKHR handle, cl_mem_flags flags,
                             const cl_egl_image_properties_khr *properties, cl_int *status) {
    const Image *image = find_image(handle);
    REQUIRE(option("egl-image"), CL_INVALID_OPERATION, "the extension is not listed");
    REQUIRE(image, CL_INVALID_EGL_OBJECT_KHR, "it is no EGL image");
    REQUIRE(image->display == display, CL_INVALID_VALUE, "that is not the image's display");
    REQUIRE(only_access(flags) && flags & DEVICE_ACCESS, CL_INVALID_VALUE, "the flags are not valid");
    REQUIRE(!properties || !*properties, CL_INVALID_VALUE, "there are no properties");
    if (option("egl-image-read-only") && !(flags & CL_MEM_READ_ONLY)) return refuse(status, CL_INVALID_VALUE);

    const Frame *frame = &image->frame;
    cl_image_format format = {0, CL_UNORM_INT8};
    switch (frame->fourcc) {
    case DRM_RGBA: format.image_channel_order = CL_RGBA; break;
    case DRM_BGRA: format.image_channel_order = CL_BGRA; break;
    case DRM_R8: format.image_channel_order = CL_R; break;
    // PoCL has no images of two channels. For a copy, only the size of a texel matters.
    case DRM_RG8: format = (cl_image_format){CL_R, CL_UNORM_INT16}; break;
    }
    Import import = {.origin = EGL_IMAGE, .flags = flags, .size = size_of(frame->fd), .fd = -1};
    if (option("egl-image-fails") || !format.image_channel_order || !map(&import, frame->fd)) {
        return refuse(status, CL_IMAGE_FORMAT_NOT_SUPPORTED);
    }
    cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE2D,
                          .image_width = frame->width,
                          .image_height = frame->height,
                          .image_row_pitch = frame->pitch[0]};
    import.mem = below.clCreateImage(context, flags | CL_MEM_USE_HOST_PTR, &format, &desc,
                                     import.start + frame->offset[0], status);
    if ((import.buffer = image->buffer)) AHardwareBuffer_acquire(import.buffer);
    tally("EGL image imports made", !!import.mem);
    return track(import);
}

cl_int hand_over(const char *call, Origin origin, bool acquire, cl_uint count, const cl_mem *objects) {
    EXCLUSIVE;
    if (!rule(!count == !objects, "%s: the count and the list disagree", call)) return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < count; i++) {
        Import *import = find_import(objects[i]);
        if (!rule(import && import->origin == origin, "%s: the object is of another kind", call))
            return CL_INVALID_MEM_OBJECT;
        if (!rule(import->acquired != acquire, "%s: that has been done already", call)) return CL_INVALID_OPERATION;
    }
    if (acquire && option("acquire-fails")) return CL_OUT_OF_RESOURCES;
    for (cl_uint i = 0; i < count; i++) find_import(objects[i])->acquired = acquire;
    tally("acquired objects", acquire ? (int)count : -(int)count);
    return CL_SUCCESS;
}

#define HAND_OVER(function, origin, acquire)                                                            \
    static cl_int function(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_uint waits, \
                           const cl_event *wait_list, cl_event *event) {                                \
        cl_int status = hand_over(__func__, origin, acquire, count, objects);                           \
        return status ? status : below.clEnqueueMarkerWithWaitList(queue, waits, wait_list, event);     \
    }

HAND_OVER(acquire_external, EXTERNAL, true)
HAND_OVER(release_external, EXTERNAL, false)
HAND_OVER(acquire_egl, EGL_IMAGE, true)
HAND_OVER(release_egl, EGL_IMAGE, false)

void *import_function(const char *name) {
    OFFER(clImportMemoryARM, import_arm);
    OFFER(clEnqueueAcquireExternalMemObjectsKHR, acquire_external);
    OFFER(clEnqueueReleaseExternalMemObjectsKHR, release_external);
    OFFER(clCreateFromEGLImageKHR, from_egl_image);
    OFFER(clEnqueueAcquireEGLObjectsKHR, acquire_egl);
    OFFER(clEnqueueReleaseEGLObjectsKHR, release_egl);
    return NULL;
}

void add_import_calls(cl_icd_dispatch *layer) {
    layer->clCreateBuffer = create_buffer;
    layer->clCreateBufferWithProperties = create_with_properties;
    layer->clCreateFromEGLImageKHR = from_egl_image;
    layer->clEnqueueAcquireEGLObjectsKHR = acquire_egl;
    layer->clEnqueueReleaseEGLObjectsKHR = release_egl;
}
