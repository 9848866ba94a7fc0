// Built as libEGL.so.1 (with -DEGL), libGL.so.1 and libGLX.so.0, each in front of the real library. It lets the test
// driver replace GL functions, and tells it when contexts come and go, since a new one often has an old one's address.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

void glshare_test_gl_attach(bool egl, void *get_current_context, void *get_proc_address);
void *glshare_test_gl_override(const char *name);
void glshare_test_gl_created(void *context, void *share);
void glshare_test_gl_destroyed(void *context);

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define RETURN_IF_NAMED(function) \
    if (!strcmp(name, #function)) return (void *)function

static void *created(void *context, void *share) {
    if (context) glshare_test_gl_created(context, share);
    return context;
}

#ifdef EGL

void *eglCreateContext(void *display, void *config, void *share, const int *attributes) {
    return created(REAL(eglCreateContext)(display, config, share, attributes), share);
}

unsigned eglDestroyContext(void *display, void *context) {
    glshare_test_gl_destroyed(context);
    return REAL(eglDestroyContext)(display, context);
}

void *eglGetProcAddress(const char *name) {
    RETURN_IF_NAMED(eglCreateContext);
    RETURN_IF_NAMED(eglDestroyContext);
    RETURN_IF_NAMED(eglGetProcAddress);
    void *replacement = glshare_test_gl_override(name);
    return replacement ? replacement : REAL(eglGetProcAddress)(name);
}

__attribute__((constructor)) static void attach(void) {
    glshare_test_gl_attach(true, dlsym(RTLD_NEXT, "eglGetCurrentContext"), REAL(eglGetProcAddress));
}

#else

void *glXGetProcAddress(const char *name);

void *glXCreateContext(void *display, void *visual, void *share, int direct) {
    return created(REAL(glXCreateContext)(display, visual, share, direct), share);
}

void *glXCreateNewContext(void *display, void *config, int type, void *share, int direct) {
    return created(REAL(glXCreateNewContext)(display, config, type, share, direct), share);
}

void *glXCreateContextAttribsARB(void *display, void *config, void *share, int direct, const int *attributes) {
    __typeof__(&glXCreateContextAttribsARB) real = REAL(glXGetProcAddress)("glXCreateContextAttribsARB");
    return created(real(display, config, share, direct, attributes), share);
}

void glXDestroyContext(void *display, void *context) {
    glshare_test_gl_destroyed(context);
    REAL(glXDestroyContext)(display, context);
}

void *glXGetProcAddressARB(const char *name) { return glXGetProcAddress(name); }

void *glXGetProcAddress(const char *name) {
    RETURN_IF_NAMED(glXCreateContext);
    RETURN_IF_NAMED(glXCreateNewContext);
    RETURN_IF_NAMED(glXCreateContextAttribsARB);
    RETURN_IF_NAMED(glXDestroyContext);
    RETURN_IF_NAMED(glXGetProcAddress);
    RETURN_IF_NAMED(glXGetProcAddressARB);
    void *replacement = glshare_test_gl_override(name);
    return replacement ? replacement : REAL(glXGetProcAddress)(name);
}

__attribute__((constructor)) static void attach(void) {
    glshare_test_gl_attach(false, dlsym(RTLD_NEXT, "glXGetCurrentContext"), REAL(glXGetProcAddress));
}

#endif
