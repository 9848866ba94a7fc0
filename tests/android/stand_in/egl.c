// EGL_ANDROID_get_native_client_buffer and EGL_ANDROID_image_native_buffer, over the real EGL's dma-buf import.
#include "ledger.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    EGL_BAD_ACCESS = 0x3002,
    EGL_BAD_ALLOC = 0x3003,
    EGL_BAD_CONTEXT = 0x3006,
    EGL_BAD_PARAMETER = 0x300C,
    EGL_NONE = 0x3038,
    EGL_EXTENSIONS = 0x3055,
    EGL_HEIGHT = 0x3056,
    EGL_WIDTH = 0x3057,
    EGL_IMAGE_PRESERVED = 0x30D2,
    EGL_NATIVE_BUFFER_ANDROID = 0x3140,
    EGL_LINUX_DMA_BUF = 0x3270,
    EGL_LINUX_DRM_FOURCC = 0x3271,
    // Then its offset and its pitch, and the same three for planes 1 and 2.
    EGL_DMA_BUF_PLANE0_FD = 0x3272,
    EGL_PROTECTED_CONTENT = 0x32C0,
    GL_TEXTURE_EXTERNAL = 0x8D65,
    MOST_ATTRIBUTES = 64,
};

static Image *images;
static _Thread_local int32_t pending_error;

static void *exported(const char *name) { return dlsym(dlopen("libEGL-real.so", RTLD_NOW), name); }

// This clears EGL's error, as any call does.
static void *real(const char *name) { return ((void *(*)(const char *))exported("eglGetProcAddress"))(name); }

#define REAL(function) ((__typeof__(&function))real(#function))

EXPORT int32_t eglGetError(void) {
    int32_t theirs = ((__typeof__(&eglGetError))exported("eglGetError"))(), ours = pending_error;
    pending_error = 0;
    return ours ? ours : theirs;
}

static void *fail(int32_t error) {
    pending_error = error;
    return NULL;
}

EXPORT const char *eglQueryString(void *display, int32_t name) {
    const char *found = REAL(eglQueryString)(display, name);
    if (!found || !display || name != EGL_EXTENSIONS) return found;
    EXCLUSIVE;
    static char *lists[2][2];
    bool native = !option("no-native-buffer"), dma_buf = !option("no-egl-dma-buf");
    char **list = &lists[native][dma_buf];
    if (!*list) {
        const char *added = native ? "EGL_ANDROID_get_native_client_buffer EGL_ANDROID_image_native_buffer " : "";
        if (asprintf(list, "%s%s", added, found) < 0) abort();
        for (char *word; !dma_buf && (word = strstr(*list, "EGL_EXT_image_dma_buf"));) {
            memset(word, ' ', strcspn(word, " "));
        }
    }
    return *list;
}

EXPORT void *eglGetNativeClientBufferANDROID(AHardwareBuffer *buffer) {
    EXCLUSIVE;
    bool valid =
        rule(!option("no-native-buffer"), "%s: the extension is not listed", __func__) && alive(buffer, __func__);
    return valid ? &buffer->client_buffer : fail(EGL_BAD_PARAMETER);
}

Image *find_image(const void *handle) {
    Image *image = images;
    while (image && image->handle != handle) image = image->next;
    return image;
}

EXPORT void *eglCreateImageKHR(void *display, void *context, unsigned target, void *client, const int32_t *attributes);

static void *record(void *display, void *handle, Frame frame, AHardwareBuffer *buffer) {
    if (!handle) return NULL;
    Image *image = malloc(sizeof *image);
    if (!image) abort();
    if (frame.fd >= 0) frame.fd = fcntl(frame.fd, F_DUPFD_CLOEXEC, 0);
    if (buffer) AHardwareBuffer_acquire(buffer);
    *image = (Image){display, handle, frame, buffer, images};
    images = image;
    tally("EGL images", 1);
    return handle;
}

static void *native_image(void *display, void *context, void *client, const int32_t *attributes) {
    const char *call = "eglCreateImage of a native buffer";
    AHardwareBuffer *buffer = buffers;
    while (buffer && &buffer->client_buffer != client) buffer = buffer->next;
    if (!rule(!context, "%s: the context must be EGL_NO_CONTEXT", call)) return fail(EGL_BAD_CONTEXT);
    if (!rule(buffer, "%s: it is not from eglGetNativeClientBufferANDROID", call) || !alive(buffer, call)) {
        return fail(EGL_BAD_PARAMETER);
    }
    bool preserved = false, protected = false;
    for (; attributes && *attributes != EGL_NONE; attributes += 2) {
        bool *flag = *attributes == EGL_IMAGE_PRESERVED     ? &preserved
                     : *attributes == EGL_PROTECTED_CONTENT ? &protected
                                                            : NULL;
        if (!rule(flag, "%s: attribute %#x does not apply", call, *attributes)) return fail(EGL_BAD_PARAMETER);
        *flag = attributes[1];
    }
    uint64_t usage = buffer->desc.usage;
    rule(preserved, "%s: without EGL_IMAGE_PRESERVED_KHR its pixels become undefined", call);
    if (!rule(usage & (USAGE_GPU_SAMPLED | USAGE_GPU_FRAMEBUFFER), "%s: not allocated for the GPU", call) ||
        protected != !!(usage & USAGE_PROTECTED)) {
        return fail(EGL_BAD_ACCESS);
    }
    if (option("native-buffer-fails")) return fail(EGL_BAD_ALLOC);

    Frame frame = buffer->frame;
    // llvmpipe takes no image of several planes, so of YUV it is given the luma alone.
    int32_t list[] = {
        EGL_WIDTH,
        frame.width,
        EGL_HEIGHT,
        frame.height,
        EGL_LINUX_DRM_FOURCC,
        frame.planes > 1 ? DRM_R8 : frame.fourcc,
        EGL_DMA_BUF_PLANE0_FD,
        frame.fd,
        EGL_DMA_BUF_PLANE0_FD + 1,
        0,
        EGL_DMA_BUF_PLANE0_FD + 2,
        frame.pitch[0],
        EGL_NONE,
    };
    return record(display, REAL(eglCreateImageKHR)(display, NULL, EGL_LINUX_DMA_BUF, NULL, list), frame, buffer);
}

void *eglCreateImageKHR(void *display, void *context, unsigned target, void *client, const int32_t *attributes) {
    EXCLUSIVE;
    pending_error = 0;
    if (target == EGL_NATIVE_BUFFER_ANDROID) return native_image(display, context, client, attributes);
    Frame frame = {.fd = -1};
    if (target == EGL_LINUX_DMA_BUF) {
        if (!rule(!option("no-egl-dma-buf"), "%s: dma-buf import is not listed", __func__))
            return fail(EGL_BAD_PARAMETER);
        for (const int32_t *pair = attributes; pair && *pair != EGL_NONE; pair += 2) {
            switch (*pair) {
            case EGL_WIDTH: frame.width = pair[1]; break;
            case EGL_HEIGHT: frame.height = pair[1]; break;
            case EGL_LINUX_DRM_FOURCC: frame.fourcc = pair[1]; break;
            case EGL_DMA_BUF_PLANE0_FD: frame.fd = pair[1], frame.planes++; break;
            case EGL_DMA_BUF_PLANE0_FD + 1: frame.offset[0] = pair[1]; break;
            case EGL_DMA_BUF_PLANE0_FD + 2: frame.pitch[0] = pair[1]; break;
            case EGL_DMA_BUF_PLANE0_FD + 3:
            case EGL_DMA_BUF_PLANE0_FD + 6: frame.planes++; break;
            }
        }
    }
    return record(display, REAL(eglCreateImageKHR)(display, context, target, client, attributes), frame, NULL);
}

EXPORT void *eglCreateImage(void *display, void *context, unsigned target, void *client, const intptr_t *attributes) {
    int32_t list[MOST_ATTRIBUTES];
    size_t count = 0;
    for (; attributes && attributes[count] != EGL_NONE && count + 2 < MOST_ATTRIBUTES; count += 2) {
        list[count] = attributes[count], list[count + 1] = attributes[count + 1];
    }
    list[count] = EGL_NONE;
    return eglCreateImageKHR(display, context, target, client, list);
}

EXPORT unsigned eglDestroyImageKHR(void *display, void *handle) {
    EXCLUSIVE;
    Image **link = &images, *image = find_image(handle);
    if (!rule(image && image->display == display, "%s: it is no image of this display", __func__)) {
        return !!fail(EGL_BAD_PARAMETER);
    }
    while (*link != image) link = &(*link)->next;
    *link = image->next;
    if (image->frame.fd >= 0) close(image->frame.fd);
    if (image->buffer) AHardwareBuffer_release(image->buffer);
    free(image);
    tally("EGL images", -1);
    return REAL(eglDestroyImageKHR)(display, handle);
}

EXPORT unsigned eglDestroyImage(void *display, void *handle) { return eglDestroyImageKHR(display, handle); }

static bool may_bind(const char *call, unsigned target, void *handle) {
    EXCLUSIVE;
    const Image *image = find_image(handle);
    if (!rule(image, "%s: it is no EGL image", call)) return false;
    const AHardwareBuffer *buffer = image->buffer;
    return !buffer ||
           (rule(buffer->desc.usage & USAGE_GPU_SAMPLED, "%s: not allocated to be sampled", call) &&
            rule(image->frame.planes == 1 || target == GL_TEXTURE_EXTERNAL, "%s: YUV is external only", call));
}

static void glEGLImageTargetTexture2DOES(unsigned target, void *image) {
    if (may_bind(__func__, target, image)) REAL(glEGLImageTargetTexture2DOES)(target, image);
}

static void glEGLImageTargetTexStorageEXT(unsigned target, void *image, const int *attributes) {
    if (may_bind(__func__, target, image)) REAL(glEGLImageTargetTexStorageEXT)(target, image, attributes);
}

EXPORT void *eglGetProcAddress(const char *name) {
    RETURN_IF_NAMED(eglGetProcAddress);
    RETURN_IF_NAMED(eglGetError);
    RETURN_IF_NAMED(eglQueryString);
    RETURN_IF_NAMED(eglGetNativeClientBufferANDROID);
    RETURN_IF_NAMED(eglCreateImage);
    RETURN_IF_NAMED(eglCreateImageKHR);
    RETURN_IF_NAMED(eglDestroyImage);
    RETURN_IF_NAMED(eglDestroyImageKHR);
    RETURN_IF_NAMED(glEGLImageTargetTexture2DOES);
    RETURN_IF_NAMED(glEGLImageTargetTexStorageEXT);
    return real(name);
}
