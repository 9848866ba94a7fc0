// What the parts of the OpenCL layer share.
#pragma once
#include "ledger.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#define EVENTS cl_uint waits, const cl_event *wait_list, cl_event *event
#define PASS_EVENTS waits, wait_list, event
#define REQUIRE(condition, error, why) \
    if (!rule(condition, "%s: %s", __func__, why)) return refuse(status, error)
// The header's declaration checks each signature.
#define OFFER(official, ours) \
    if (!strcmp(name, #official)) return (__typeof__(&official)){ours}

// The runtime under the layer.
extern cl_icd_dispatch below;

typedef enum { ARM, EXTERNAL, EGL_IMAGE, GL_OBJECT, HOST_POINTER } Origin;

// A memory object over memory that is not OpenCL's own.
typedef struct Import {
    cl_mem mem;
    Origin origin;
    cl_mem_flags flags;
    uint8_t *start;
    size_t size;
    // What it owns: the mapping at `start`, a descriptor (or -1), and a reference.
    bool mapped;
    int fd;
    AHardwareBuffer *buffer;
    bool acquired;
    // The device works in a copy of `start`, which only mapping brings up to date.
    bool cached, mapped_for_writing;
    // In the test driver's memory: its handle there, what keeps that memory alive, and the app's references.
    uint64_t handle;
    void *keeper;
    int references;
    struct Import *next;
} Import;

extern Import *imports;
Import *find_import(cl_mem mem);
// Keeps the record for as long as `import.mem` lives, and returns that. If it is null, gives up what the record owns.
cl_mem track(Import import);
void forget_arguments(cl_mem mem);
cl_mem refuse(cl_int *status, cl_int error);
// Marks objects as acquired or as released, if all of them can be.
cl_int hand_over(const char *call, Origin origin, bool acquire, cl_uint count, const cl_mem *objects);

void add_import_calls(cl_icd_dispatch *layer);
void add_test_driver(cl_icd_dispatch *layer);
void add_gl_sharing(cl_icd_dispatch *layer);
void add_opaque_fds(cl_icd_dispatch *layer);
void add_use_checks(cl_icd_dispatch *layer);
void *import_function(const char *name);
void *opaque_fd_function(const char *name);
