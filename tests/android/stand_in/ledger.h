// What the stand-ins share: options, counts, violations, and the frames that they hand to each other.
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define RETURN_IF_NAMED(function) \
    if (!strcmp(name, #function)) return (void *)function

// Holds the one, recursive, mutex until the end of the block.
#define EXCLUSIVE __attribute__((cleanup(leave), unused)) int entered = enter()
int enter(void);
void leave(int *entered);

bool option(const char *name);
void tally(const char *name, int change);
// Records a broken rule unless `kept`, which it returns.
__attribute__((format(printf, 2, 3))) bool rule(bool kept, const char *format, ...);
// If this is set, it is told of each broken rule.
extern void (*violation_listener)(const char *line);

#define FOURCC(a, b, c, d) ((uint32_t)(a) | (b) << 8 | (c) << 16 | (d) << 24)
#define DRM_RGBA FOURCC('A', 'B', '2', '4')
#define DRM_BGRA FOURCC('A', 'R', '2', '4')
#define DRM_R8 FOURCC('R', '8', ' ', ' ')
#define DRM_RG8 FOURCC('G', 'R', '8', '8')
#define DRM_NV12 FOURCC('N', 'V', '1', '2')
#define DRM_NV21 FOURCC('N', 'V', '2', '1')
#define DRM_I420 FOURCC('Y', 'U', '1', '2')

typedef struct {
    int fd;
    uint32_t fourcc, width, height, planes, offset[3], pitch[3];
} Frame;

enum {
    USAGE_CPU_READ = 0xf,
    USAGE_CPU_WRITE = 0xf0,
    USAGE_GPU_SAMPLED = 1 << 8,
    USAGE_GPU_FRAMEBUFFER = 1 << 9,
    USAGE_PROTECTED = 1 << 14,
    USAGE_GPU_DATA = 1 << 24,
};

typedef struct {
    uint32_t width, height, layers, format;
    uint64_t usage;
    uint32_t stride, rfu0;
    uint64_t rfu1;
} AHardwareBuffer_Desc;

typedef struct AHardwareBuffer {
    AHardwareBuffer_Desc desc;
    Frame frame;
    size_t size;
    int references, locks;
    bool is_window, locked_for_writing;
    // The memory as devices see it, and the CPU's cached copy during a lock.
    uint8_t *memory, *cached;
    // Its address is the buffer's EGLClientBuffer.
    char client_buffer;
    struct AHardwareBuffer *next;
} AHardwareBuffer;

extern AHardwareBuffer *buffers;
// Whether the buffer has a reference left. If not, `user` has broken a rule.
bool alive(const AHardwareBuffer *buffer, const char *user);
EXPORT void AHardwareBuffer_acquire(AHardwareBuffer *buffer);
EXPORT void AHardwareBuffer_release(AHardwareBuffer *buffer);

// Pages at an address that is never used again. A write to read-only ones, or any use of retired ones, is noted.
uint8_t *lend_pages(const uint8_t *contents, size_t size, bool writable);
void retire_pages(uint8_t *pages, size_t size);
bool pages_were_misused(void);

typedef struct Image {
    void *display, *handle;
    // Its `fd` is the image's own, or -1 if the image is not of linear memory.
    Frame frame;
    AHardwareBuffer *buffer;
    struct Image *next;
} Image;

Image *find_image(const void *handle);
