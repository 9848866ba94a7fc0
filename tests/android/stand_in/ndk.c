// AHardwareBuffer and ANativeWindow, after the NDK's <android/hardware_buffer.h> and <android/native_window.h>.
#include "ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RGBA = 1, RGBX = 2, RGB565 = 4, BGRA = 5, PRIVATE = 0x22, YUV420 = 0x23, R8 = 0x38 };

typedef struct {
    int32_t left, top, right, bottom;
} ARect;

typedef struct {
    uint32_t planeCount;
    struct {
        void *data;
        uint32_t pixelStride, rowStride;
    } planes[4];
} AHardwareBuffer_Planes;

typedef struct {
    int32_t width, height, stride, format;
    void *bits;
    uint32_t reserved[6];
} ANativeWindow_Buffer;

// A record is never freed, so that a stale pointer is always recognised.
AHardwareBuffer *buffers;

bool alive(const AHardwareBuffer *buffer, const char *user) {
    const AHardwareBuffer *known = buffers;
    while (known && known != buffer) known = known->next;
    return rule(known, "%s: %p is no AHardwareBuffer", user, (const void *)buffer) &&
           rule(known->references > 0, "%s: the buffer's last reference was released", user);
}

static size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

// Rows are always padded, and so is the height of a luma plane. Returns the bytes of a layer, or 0.
static size_t lay_out(AHardwareBuffer_Desc *desc, Frame *frame) {
    uint32_t stride = desc->stride = round_up(desc->width + 1, 64), bytes = 4;
    *frame = (Frame){.width = desc->width, .height = desc->height, .planes = 1};
    switch (desc->format) {
    case RGBA: frame->fourcc = DRM_RGBA; break;
    case RGBX: frame->fourcc = FOURCC('X', 'B', '2', '4'); break;
    case BGRA: frame->fourcc = DRM_BGRA; break;
    case RGB565: frame->fourcc = FOURCC('R', 'G', '1', '6'), bytes = 2; break;
    case R8: frame->fourcc = DRM_R8, bytes = 1; break;
    case PRIVATE:
    case YUV420: {
        if (desc->width % 2 || desc->height % 2) return 0;
        uint32_t rows = round_up(desc->height + 1, 32), luma = stride * rows;
        bool planar = option("i420");
        frame->fourcc = planar ? DRM_I420 : option("nv21") ? DRM_NV21 : DRM_NV12;
        frame->planes = planar ? 3 : 2;
        frame->pitch[0] = stride, frame->pitch[1] = frame->pitch[2] = planar ? stride / 2 : stride;
        frame->offset[1] = luma, frame->offset[2] = luma + luma / 4;
        // Only `lockPlanes` tells the layout of a YUV buffer, and some allocators give no stride for one.
        desc->stride = 0;
        return luma + luma / 2;
    }
    default: return 0;
    }
    frame->pitch[0] = stride * bytes;
    // llvmpipe works on blocks of four rows.
    return frame->pitch[0] * round_up(desc->height, 4);
}

EXPORT int AHardwareBuffer_allocate(const AHardwareBuffer_Desc *desc, AHardwareBuffer **out) {
    EXCLUSIVE;
    if (!desc || !out || !desc->width || !desc->height || !desc->layers || desc->rfu0 || desc->rfu1) return -EINVAL;
    bool opaque = desc->usage & USAGE_PROTECTED || desc->format == PRIVATE;
    if (opaque && desc->usage & (USAGE_CPU_READ | USAGE_CPU_WRITE)) return -EINVAL;
    AHardwareBuffer made = {.desc = *desc, .references = 1, .next = buffers};
    made.size = round_up(lay_out(&made.desc, &made.frame) * desc->layers, sysconf(_SC_PAGESIZE));
    if (!made.size) return -EINVAL;
    int fd = made.frame.fd = memfd_create("dma-buf", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, made.size) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW)) abort();
    made.memory = mmap(NULL, made.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (made.memory == MAP_FAILED || !(buffers = malloc(sizeof made))) abort();
    memset(made.memory, 0xcd, made.size);
    *buffers = made;
    *out = buffers;
    tally("references", 1);
    return 0;
}

void AHardwareBuffer_acquire(AHardwareBuffer *buffer) {
    EXCLUSIVE;
    if (!alive(buffer, __func__)) return;
    buffer->references++;
    tally("references", 1);
}

void AHardwareBuffer_release(AHardwareBuffer *buffer) {
    EXCLUSIVE;
    if (!alive(buffer, __func__)) return;
    tally("references", -1);
    if (--buffer->references) return;
    rule(!buffer->locks, "%s: the buffer is still locked", __func__);
    munmap(buffer->memory, buffer->size);
    close(buffer->frame.fd);
}

EXPORT void AHardwareBuffer_describe(const AHardwareBuffer *buffer, AHardwareBuffer_Desc *out) {
    EXCLUSIVE;
    if (alive(buffer, __func__)) *out = buffer->desc;
}

// A lock takes its fence.
static bool wait_for(int fence) {
    struct pollfd wait = {.fd = fence, .events = POLLIN};
    return fence < 0 || (poll(&wait, 1, 1000) == 1 && wait.revents == POLLIN && !close(fence));
}

static int lock(const char *call, AHardwareBuffer *buffer, uint64_t usage, int32_t fence, const ARect *rect) {
    if (!alive(buffer, call)) return -EINVAL;
    const AHardwareBuffer_Desc *desc = &buffer->desc;
    bool reads = usage & USAGE_CPU_READ, writes = usage & USAGE_CPU_WRITE;
    bool inside = !rect || (0 <= rect->left && rect->left <= rect->right && rect->right <= (int32_t)desc->width &&
                            0 <= rect->top && rect->top <= rect->bottom && rect->bottom <= (int32_t)desc->height);
    bool valid = rule(usage && !(usage & ~(uint64_t)(USAGE_CPU_READ | USAGE_CPU_WRITE)), "%s: not a CPU usage", call) &&
                 rule(!reads || desc->usage & USAGE_CPU_READ, "%s: not allocated for the CPU to read", call) &&
                 rule(!writes || desc->usage & USAGE_CPU_WRITE, "%s: not allocated for the CPU to write", call) &&
                 rule(desc->layers == 1, "%s: the buffer has layers", call) &&
                 rule(inside, "%s: the rectangle is outside the buffer", call) &&
                 rule(!buffer->locks || !(writes || buffer->locked_for_writing), "%s: a writer shares a lock", call) &&
                 rule(wait_for(fence), "%s: %d is no fence that signals", call, fence);
    if (!valid) return -EINVAL;
    if (option("lock-fails")) return -ENOMEM;
    if (!buffer->locks++) buffer->cached = lend_pages(buffer->memory, buffer->size, writes);
    buffer->locked_for_writing = writes;
    tally("locks", 1);
    return 0;
}

EXPORT int AHardwareBuffer_lock(AHardwareBuffer *buffer, uint64_t usage, int32_t fence, const ARect *rect, void **out) {
    EXCLUSIVE;
    int status = lock(__func__, buffer, usage, fence, rect);
    if (!status) *out = buffer->cached;
    return status;
}

EXPORT int AHardwareBuffer_lockPlanes(AHardwareBuffer *buffer, uint64_t usage, int32_t fence, const ARect *rect,
                                      AHardwareBuffer_Planes *out) {
    EXCLUSIVE;
    out->planeCount = 0;
    int status = lock(__func__, buffer, usage, fence, rect);
    if (status) return status;
    const Frame *frame = &buffer->frame;
    out->planeCount = frame->planes == 1 ? 1 : 3;
    // Y, Cb and Cr are always three planes, however they are interleaved.
    for (uint32_t i = 0; i < out->planeCount; i++) {
        bool paired = i && frame->planes == 2, second = paired && (i == 2) == (frame->fourcc == DRM_NV12);
        out->planes[i].data = buffer->cached + frame->offset[paired ? 1 : i] + second;
        out->planes[i].pixelStride = frame->planes == 1 ? frame->pitch[0] / buffer->desc.stride : 1u + paired;
        out->planes[i].rowStride = frame->pitch[i];
    }
    return 0;
}

EXPORT int AHardwareBuffer_unlock(AHardwareBuffer *buffer, int32_t *fence) {
    EXCLUSIVE;
    if (!alive(buffer, __func__) || !rule(buffer->locks, "%s: the buffer is not locked", __func__)) return -EINVAL;
    if (buffer->locked_for_writing) memcpy(buffer->memory, buffer->cached, buffer->size);
    if (!--buffer->locks) retire_pages(buffer->cached, buffer->size);
    // A caller that asks for a fence gets one, and must close it.
    if (fence) *fence = eventfd(1, EFD_CLOEXEC);
    tally("locks", -1);
    return 0;
}

// A window here is its one buffer.
EXPORT int32_t ANativeWindow_lock(AHardwareBuffer *window, ANativeWindow_Buffer *out, ARect *dirty) {
    EXCLUSIVE;
    int status = lock(__func__, window, USAGE_CPU_READ | USAGE_CPU_WRITE, -1, dirty);
    if (status) return status;
    const AHardwareBuffer_Desc *desc = &window->desc;
    window->is_window = true;
    *out = (ANativeWindow_Buffer){desc->width, desc->height, desc->stride, desc->format, window->cached, {0}};
    return 0;
}

EXPORT int32_t ANativeWindow_unlockAndPost(AHardwareBuffer *window) { return AHardwareBuffer_unlock(window, NULL); }

// The memory as a camera or a display sees it, with no lock. `frame->fd` stays the buffer's.
EXPORT uint8_t *glshare_android_memory(AHardwareBuffer *buffer, Frame *frame, size_t *size) {
    EXCLUSIVE;
    if (!alive(buffer, __func__)) return NULL;
    *frame = buffer->frame;
    *size = buffer->size;
    return buffer->memory;
}
