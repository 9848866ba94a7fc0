// Options, counts and violations, and the controls through which a test reaches them.
#include "ledger.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static char violations[8192];
void (*violation_listener)(const char *line);

// Any other name is a mistake. If it passed as "off" or as 0, a test would check less than it says.
static const char *const OPTIONS[] = {
    "acquire-fails", "arm-2017", "arm-dma-buf", "arm-fails", "arm-hardware-buffer", "arm-host", "bgra", "caching",
    "commands-fail", "egl-image", "egl-image-fails", "egl-image-read-only", "external", "external-fails", "gl-event",
    "gl-sharing", "i420", "intel", "linear-images", "lock-fails", "native-buffer-fails", "no-egl-dma-buf",
    "no-native-buffer", "nv21", "opaque-fd", "other-tiling", NULL};
static const char *const TALLIES[] = {
    "ARM dma-buf imports made", "ARM hardware buffer imports made", "ARM host imports made", "EGL image imports made",
    "EGL images", "OpenCL imports", "acquired objects", "consistent imports made", "external imports made",
    "host pointer buffers made", "locks", "references", NULL};
static bool chosen[sizeof OPTIONS / sizeof *OPTIONS];
static int64_t counts[sizeof TALLIES / sizeof *TALLIES];

int enter(void) { return pthread_mutex_lock(&mutex); }

void leave(int *entered) {
    if (!*entered) pthread_mutex_unlock(&mutex);
}

// An unknown name is a violation. It gets the spare index of the list's closing null.
static size_t index_of(const char *name, const char *const *list) {
    size_t index = 0;
    while (list[index] && strcmp(list[index], name)) index++;
    rule(list[index], "the stand-ins have no %s called \"%s\"", list == OPTIONS ? "option" : "count", name);
    return index;
}

EXPORT void glshare_android_options(const char *list) {
    EXCLUSIVE;
    memset(chosen, 0, sizeof chosen);
    char *copy = strdup(list ? list : ""), *rest = copy;
    for (const char *name; (name = strsep(&rest, ","));) {
        if (*name) chosen[index_of(name, OPTIONS)] = true;
    }
    free(copy);
}

__attribute__((constructor)) static void read_options(void) {
    glshare_android_options(getenv("GLSHARE_TEST_ANDROID"));
    if (!*violations) return;
    fprintf(stderr, "GLSHARE_TEST_ANDROID: %s", violations);
    abort();
}

bool option(const char *name) {
    EXCLUSIVE;
    return chosen[index_of(name, OPTIONS)];
}

void tally(const char *name, int change) {
    EXCLUSIVE;
    counts[index_of(name, TALLIES)] += change;
}

EXPORT int64_t glshare_android_count(const char *name) {
    EXCLUSIVE;
    return counts[index_of(name, TALLIES)];
}

bool rule(bool kept, const char *format, ...) {
    if (kept) return true;
    EXCLUSIVE;
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (violation_listener) violation_listener(line);
    size_t used = strlen(violations);
    if (used + strlen(line) + 2 <= sizeof violations) sprintf(violations + used, "%s\n", line);
    return false;
}

EXPORT size_t glshare_android_take_violations(char *out, size_t capacity) {
    EXCLUSIVE;
    rule(!pages_were_misused(), "a locked address was used after the unlock, or written under a lock for reading");
    size_t length = strnlen(violations, capacity);
    memcpy(out, violations, length);
    violations[0] = 0;
    return length;
}
