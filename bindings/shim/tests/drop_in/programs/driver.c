// The ways in which programs find the driver's functions. With LINKED defined, the library's name is not used.
#include "driver.h"

#include "stamp_ptx.h"

Driver cu;
Stream stream;

static Stream own_stream;
static Function delay_kernel, surface_kernel, linear_kernel;

#ifdef LINKED

#define DECLARE(name, suffix, per_thread, since, ...) int cu##name##suffix(__VA_ARGS__);
DRIVER_FUNCTIONS(DECLARE)

int driver_load(const char *library, const char *way) {
    (void)library;
    if (strcmp(way, "symbols")) return 0;
#define LINK(name, suffix, ...) cu.name = cu##name##suffix;
    DRIVER_FUNCTIONS(LINK)
    return 1;
}

#else

typedef int (*Lookup1)(const char *, void **, int, unsigned long long);
typedef int (*Lookup2)(const char *, void **, int, unsigned long long, int *);

enum { FIRST_LOOKUP = 11030, SECOND_LOOKUP = 12000, PER_THREAD_FLAG = 2, PER_THREAD_SINCE = 7000 };

typedef struct {
    const char *name;
    // The form of cuGetProcAddress that dlsym finds, and the form that this is then asked for; 0 for none.
    int first, then;
    int per_thread;
    // Asks for each function by the version that brought it, as the CUDA runtime does.
    int earliest;
} Way;

static const Way ways[] = {
    {"symbols", 0, 0, 0, 0},
    {"ptsz-symbols", 0, 0, 1, 0},
    {"lookup1", 1, 0, 0, 0},
    {"lookup2", 2, 0, 0, 0},
    {"ptsz-lookup1", 1, 0, 1, 0},
    {"lookup1-through-2", 2, 1, 0, 0},
    {"lookup2-through-1", 1, 2, 0, 0},
    {"lookup2-through-2", 2, 2, 0, 1},
    {"ptsz-lookup2-through-2", 2, 2, 1, 1},
};

static void *symbol(void *library, const char *name) {
    void *address = dlsym(library, name);
    if (!address) fail("%s", dlerror());
    return address;
}

static void *ask(void *lookup, int form, const char *name, int version, unsigned flags) {
    void *address = NULL;
    int status = 0;
    int code = form == 1 ? ((Lookup1)lookup)(name, &address, version, flags)
                         : ((Lookup2)lookup)(name, &address, version, flags, &status);
    if (code || status || !address) fail("looking up %s for %d gave error %d, status %d", name, version, code, status);
    return address;
}

static void *find(void *library, const Way *way, const char *name, const char *plain, const char *per_thread,
                  int since) {
    if (!way->first) return symbol(library, way->per_thread ? per_thread : plain);
    int form = way->first;
    void *lookup = symbol(library, form == 1 ? "cuGetProcAddress" : "cuGetProcAddress_v2");
    if (way->then) {
        lookup = ask(lookup, form, "cuGetProcAddress", way->then == 1 ? FIRST_LOOKUP : SECOND_LOOKUP, 0);
        form = way->then;
    }
    int wants_per_thread = way->per_thread && strcmp(plain, per_thread);
    int version = way->earliest ? (wants_per_thread ? PER_THREAD_SINCE : since) : FIRST_LOOKUP;
    return ask(lookup, form, name, version, wants_per_thread ? PER_THREAD_FLAG : 0);
}

int driver_load(const char *path, const char *name) {
    for (const Way *way = ways; way < ways + sizeof ways / sizeof *ways; way++) {
        if (strcmp(way->name, name)) continue;
        void *library = dlopen(path, RTLD_NOW);
        if (!library) fail("no driver: %s", dlerror());
#define FIND(name, suffix, per_thread, since, ...) \
    cu.name = find(library, way, "cu" #name, "cu" #name #suffix, "cu" #name #suffix #per_thread, since);
        DRIVER_FUNCTIONS(FIND)
        stream = way->per_thread ? NULL : own_stream;
        return 1;
    }
    return 0;
}

#endif

void driver_start(void) {
    Context context;
    Module module;
    CU(Init(0));
    CU(DevicePrimaryCtxRetain(&context, 0));
    CU(CtxSetCurrent(context));
    CU(StreamCreate(&own_stream, NON_BLOCKING));
    stream = own_stream;
    CU(ModuleLoadData(&module, STAMP_PTX));
    CU(ModuleGetFunction(&delay_kernel, module, "delay"));
    CU(ModuleGetFunction(&surface_kernel, module, "stamp_surface"));
    CU(ModuleGetFunction(&linear_kernel, module, "stamp_linear"));
}

static void launch(Function kernel, unsigned columns, unsigned rows, void **arguments) {
    // The launch has one form here, in which the thread's own stream needs its name.
    Stream on = stream ? stream : (Stream)2;
    CU(LaunchKernel(kernel, (columns + 31) / 32, (rows + 7) / 8, 1, 32, 8, 1, 0, on, arguments, NULL));
}

void delay(void) {
    unsigned microseconds = 500;
    launch(delay_kernel, 1, 1, (void *[]){&microseconds});
}

void stamp_surface(Surface surface, unsigned width, unsigned height, unsigned frame) {
    launch(surface_kernel, width, height, (void *[]){&surface, &width, &height, &frame});
}

void stamp_linear(Pointer words, unsigned width, unsigned height, unsigned frame) {
    launch(linear_kernel, width, height, (void *[]){&words, &width, &height, &frame});
}
