// Options, counts and violations, and the controls through which a test reaches them.
#include "ledger.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static char options[512], violations[8192];
static struct {
    char *name;
    int64_t count;
} tallies[64];

int enter(void) { return pthread_mutex_lock(&mutex); }

void leave(int *entered) {
    if (!*entered) pthread_mutex_unlock(&mutex);
}

EXPORT void glshare_android_options(const char *list) {
    EXCLUSIVE;
    snprintf(options, sizeof options, ",%s,", list ? list : "");
}

__attribute__((constructor)) static void read_options(void) { glshare_android_options(getenv("GLSHARE_TEST_ANDROID")); }

bool option(const char *name) {
    EXCLUSIVE;
    char word[64];
    snprintf(word, sizeof word, ",%s,", name);
    return strstr(options, word);
}

static int64_t *count_of(const char *name) {
    for (size_t i = 0; i < sizeof tallies / sizeof *tallies; i++) {
        if (!tallies[i].name) tallies[i].name = strdup(name);
        if (!strcmp(tallies[i].name, name)) return &tallies[i].count;
    }
    abort();
}

void tally(const char *name, int change) {
    EXCLUSIVE;
    *count_of(name) += change;
}

EXPORT int64_t glshare_android_count(const char *name) {
    EXCLUSIVE;
    return *count_of(name);
}

bool rule(bool kept, const char *format, ...) {
    if (kept) return true;
    EXCLUSIVE;
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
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
