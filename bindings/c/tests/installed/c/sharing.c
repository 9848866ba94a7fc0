// A second GL context in the rig's share group, made through EGL or WGL as an app would make it.

#include "check.h"

static void *display;

#ifdef _WIN32

static int (*make_current)(void *, void *), (*destroy)(void *);

void *sharing_context_new(void) {
    void *(*current_display)(void), *(*current)(void), *(*make)(void *, void *, const int *);
    STORE(current_display, gl_address("wglGetCurrentDC"));
    STORE(current, gl_address("wglGetCurrentContext"));
    STORE(make, gl_address("wglCreateContextAttribsARB"));
    STORE(make_current, gl_address("wglMakeCurrent"));
    STORE(destroy, gl_address("wglDeleteContext"));
    return make(display = current_display(), current(), NULL);
}

void sharing_context_enter(void *context, int is_current) {
    CHECK(context && make_current(display, is_current ? context : NULL));
}

void sharing_context_free(void *context) { CHECK(destroy(context)); }

#else

enum { EGL_NONE = 0x3038, EGL_OPENGL_API = 0x30A2, EGL_MAJOR_VERSION = 0x3098, EGL_MINOR_VERSION = 0x30FB };
static unsigned (*bind_api)(unsigned), (*make_current)(void *, void *, void *, void *), (*destroy)(void *, void *);

void *sharing_context_new(void) {
    void *(*current_display)(void), *(*current)(void), *(*make)(void *, void *, void *, const int32_t *);
    const int32_t version[] = {EGL_MAJOR_VERSION, 3, EGL_MINOR_VERSION, 3, EGL_NONE};
    STORE(current_display, gl_address("eglGetCurrentDisplay"));
    STORE(current, gl_address("eglGetCurrentContext"));
    STORE(make, gl_address("eglCreateContext"));
    STORE(bind_api, gl_address("eglBindAPI"));
    STORE(make_current, gl_address("eglMakeCurrent"));
    STORE(destroy, gl_address("eglDestroyContext"));
    CHECK(bind_api(EGL_OPENGL_API));
    // It has no configuration, because it draws to no surface.
    return make(display = current_display(), NULL, current(), version);
}

void sharing_context_enter(void *context, int is_current) {
    CHECK(context && bind_api(EGL_OPENGL_API) && make_current(display, NULL, NULL, is_current ? context : NULL));
}

void sharing_context_free(void *context) { CHECK(destroy(display, context)); }

#endif
