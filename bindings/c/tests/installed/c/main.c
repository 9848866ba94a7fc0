// Reads lines of "CASE DEVICE ROUTE", and answers each with a line that starts with '#'. A failed check ends the
// process. One process runs many cases because starting a driver takes far longer than a case.

#include "check.h"

#include <unistd.h>

#ifdef _WIN32
#include <windows.h>
#define CUDA_LIBRARY "nvcuda.dll"
#define OPENCL_LIBRARY "OpenCL.dll"
#define dlopen(name, flags) LoadLibraryA(name)
#define dlsym(library, name) (void *)(uintptr_t)GetProcAddress(library, name)
// The script that starts the program there stops it if it hangs.
#define alarm(seconds)
#else
#include <dlfcn.h>
#define CUDA_LIBRARY "libcuda.so.1"
#define OPENCL_LIBRARY "libOpenCL.so.1"
#endif

struct Rig rig;
struct Drivers call;
const char *skipped_for;

static struct Case {
    const char *name;
    void (*run)(void);
} cases[128];
static size_t case_count;

void add(const char *name, void (*run)(void)) {
    CHECK(case_count < sizeof cases / sizeof *cases);
    cases[case_count++] = (struct Case){name, run};
}

void check_equal(const char *file, int line, const char *text, long long found, long long wanted) {
    if (found == wanted) return;
    printf("%s:%d: %s: found %lld (%#llx), not %lld (%#llx)\n", file, line, text, found, (unsigned long long)found,
           wanted, (unsigned long long)wanted);
    _exit(1);
}

void check_same(const char *file, int line, const char *text, const void *found, const void *wanted, size_t bytes) {
    const unsigned char *left = found, *right = wanted;
    for (size_t at = 0; at < bytes; at++) {
        if (left[at] != right[at]) printf("byte %zu of %zu differs\n", at, bytes);
        check_equal(file, line, text, left[at], right[at]);
    }
}

void check_status(const char *file, int line, const char *text, glshare_status found, glshare_status wanted,
                  const char *words) {
    if (found == wanted && strstr(glshare_error_message(), words)) return;
    printf("%s:%d: %s gave %d \"%s\", not %d \"%s\"\n", file, line, text, (int)found,
           found == GLSHARE_OK ? "" : glshare_error_message(), (int)wanted, words);
    _exit(1);
}

void store(void *pointer, void *address, const char *name) {
    check_equal(AT(name), address != NULL, 1);
    memcpy(pointer, &address, sizeof address);
}

void *gl_address(const char *name) {
    void *address = NULL;
    OK(glshare_headless_proc_address(rig.headless, name, &address));
    return address;
}

#define FROM_GL(result, name, parameters) STORE(call.name, gl_address(#name));
#define FROM_LIBRARY(result, name, parameters) STORE(call.name, dlsym(library, #name));

static uint64_t (*stand_in_live)(const char *);
static size_t (*stand_in_violations)(char *, size_t);

static void load_driver(void) {
    if (rig.api == GLSHARE_API_HOST) return;
    void *library = dlopen(rig.api == GLSHARE_API_CUDA ? CUDA_LIBRARY : OPENCL_LIBRARY, RTLD_NOW);
    CHECK(library);
    if (rig.api == GLSHARE_API_OPENCL) {
        OPENCL_FUNCTIONS(FROM_LIBRARY)
        return;
    }
    CUDA_FUNCTIONS(FROM_LIBRARY)
    if (!dlsym(library, "glshare_test_live")) return;
    STORE(stand_in_live, dlsym(library, "glshare_test_live"));
    STORE(stand_in_violations, dlsym(library, "glshare_test_take_violations"));
}

static struct Rig rigs[GLSHARE_API_HOST + 1];

// Sets `rig`, unless the API has no driver.
static int open_rig(uint32_t api) {
    if (rigs[api].device) {
        rig = rigs[api];
        return 1;
    }
    rig.api = api;
    glshare_status status = glshare_device_create(api, NULL, &rig.device);
    if (status == GLSHARE_ERROR_NO_DRIVER) return 0;
    OK(status);
    rig.info.size = sizeof rig.info;
    OK(glshare_device_describe(rig.device, &rig.info));
    load_driver();
    rig.stream = stream_new();
    rigs[api] = rig;
    return 1;
}

void reopen_rig(void) {
    const uint32_t route = rig.route;
    OK(glshare_device_destroy(rig.device));
    rigs[rig.api].device = NULL;
    CHECK(open_rig(rig.api));
    OK(glshare_device_set_route(rig.device, rig.route = route));
}

static void check_nothing_is_left(void) {
    EQUAL(call.glGetError(), 0);
    if (rig.api == GLSHARE_API_CUDA) CHECK(current_cuda_context() == NULL);
    if (!stand_in_live) return;
    char violations[4096] = "";
    if (stand_in_violations(violations, sizeof violations)) printf("%s\n", violations);
    EQUAL(strlen(violations), 0);
    const char *kinds[] = {"allocation", "array", "mipmapped-array", "graphics-resource", "external-memory", NULL};
    for (const char **kind = kinds; *kind; kind++) check_equal(AT(*kind), (long long)stand_in_live(*kind), 0);
}

static void run(const char *name, const char *device, const char *route) {
    if (!open_rig(!strcmp(device, "cuda") ? GLSHARE_API_CUDA
                  : !strcmp(device, "opencl") ? GLSHARE_API_OPENCL
                                              : GLSHARE_API_HOST)) {
        printf("#no driver: %s\n", glshare_error_message());
        return;
    }
    rig.route = !strcmp(route, "registered") ? GLSHARE_ROUTE_REGISTERED
                : !strcmp(route, "external") ? GLSHARE_ROUTE_EXTERNAL
                : !strcmp(route, "staged")   ? GLSHARE_ROUTE_STAGED
                                             : GLSHARE_ROUTE_AUTO;
    int on_nvidia = strstr(rig.info.name, "NVIDIA") && strstr(rig.info.renderer, "NVIDIA");
    if (rig.api == GLSHARE_API_OPENCL && rig.route == GLSHARE_ROUTE_EXTERNAL && !on_nvidia) {
        printf("#not here: needs OpenCL and GL on NVIDIA's driver\n");
        return;
    }
    OK(glshare_device_set_route(rig.device, rig.route));
    size_t index = 0;
    while (index < case_count && strcmp(cases[index].name, name)) index++;
    CHECK(index < case_count);
    skipped_for = NULL;
    cases[index].run();
    check_nothing_is_left();
    if (skipped_for) printf("#not here: needs %s\n", skipped_for);
    else printf("#passed\n");
}

int main(void) {
    char name[128], device[16], route[16];
    setvbuf(stdout, NULL, _IONBF, 0);
    while (scanf("%127s %15s %15s", name, device, route) == 3) {
        alarm(60);
        if (!rig.headless) {
            OK(glshare_headless_create(&rig.headless));
            GL_FUNCTIONS(FROM_GL)
        }
        run(name, device, route);
        alarm(0);
    }
    // The rigs are alive, and no case is about what the drivers do with that at exit.
    _exit(0);
}
