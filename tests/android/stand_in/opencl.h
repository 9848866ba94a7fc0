// What the parts of the OpenCL layer share.
#pragma once
#include "ledger.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

// The runtime under the layer.
extern cl_icd_dispatch below;

typedef enum { ARM, EXTERNAL, EGL_IMAGE, HOST_POINTER } Origin;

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
    struct Import *next;
} Import;

extern Import *imports;
Import *find_import(cl_mem mem);
// Keeps the record for as long as `import.mem` lives, and returns that. If it is null, gives up what the record owns.
cl_mem track(Import import);
void forget_arguments(cl_mem mem);
cl_mem refuse(cl_int *status, cl_int error);

void add_import_calls(cl_icd_dispatch *layer);
void add_gl_sharing(cl_icd_dispatch *layer);
void add_use_checks(cl_icd_dispatch *layer);
void *import_function(const char *name);
