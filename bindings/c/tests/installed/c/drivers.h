// The few driver calls that the cases make themselves. They are looked up at run time, so no SDK is needed.

typedef unsigned long long CUdeviceptr;
enum { CU_MEMORYTYPE_HOST = 1, CU_MEMORYTYPE_ARRAY = 3, CU_STREAM_NON_BLOCKING = 1 };
typedef struct {
    struct CopySide {
        size_t x, y;
        int type;
        void *host;
        CUdeviceptr device;
        void *array;
        size_t pitch;
    } from, to;
    size_t row_bytes, rows;
} CUDA_MEMCPY2D;

#define CUDA_FUNCTIONS(X)                                                                                           \
    X(int, cuCtxCreate_v2, (void **, unsigned, int))                                                                \
    X(int, cuCtxDestroy_v2, (void *))                                                                               \
    X(int, cuCtxGetCurrent, (void **))                                                                              \
    X(int, cuCtxPopCurrent_v2, (void **))                                                                           \
    X(int, cuCtxPushCurrent_v2, (void *))                                                                           \
    X(int, cuDeviceGet, (int *, int))                                                                               \
    X(int, cuDeviceGetName, (char *, int, int))                                                                     \
    X(int, cuDevicePrimaryCtxRelease_v2, (int))                                                                     \
    X(int, cuDevicePrimaryCtxReset_v2, (int))                                                                       \
    X(int, cuDevicePrimaryCtxRetain, (void **, int))                                                                \
    X(int, cuLaunchKernel,                                                                                          \
      (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **))     \
    X(int, cuMemAlloc_v2, (CUdeviceptr *, size_t))                                                                  \
    X(int, cuMemFree_v2, (CUdeviceptr))                                                                             \
    X(int, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *, void *))                                                     \
    X(int, cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, void *))                                             \
    X(int, cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, void *))                                       \
    X(int, cuMemsetD8Async, (CUdeviceptr, unsigned char, size_t, void *))                                           \
    X(int, cuModuleGetFunction, (void **, void *, const char *))                                                    \
    X(int, cuModuleLoadData, (void **, const void *))                                                               \
    X(int, cuStreamCreate, (void **, unsigned))                                                                     \
    X(int, cuStreamDestroy_v2, (void *))                                                                            \
    X(int, cuStreamSynchronize, (void *))

enum { CL_MEM_READ_WRITE = 1, CL_DEVICE_NAME = 0x102B };
#define CL_EVENTS uint32_t, const void *, void *
#define OPENCL_FUNCTIONS(X)                                                                                         \
    X(void *, clCreateBuffer, (void *, uint64_t, size_t, void *, int *))                                            \
    X(void *, clCreateCommandQueue, (void *, void *, uint64_t, int *))                                              \
    X(int, clEnqueueReadBuffer, (void *, void *, uint32_t, size_t, size_t, void *, CL_EVENTS))                      \
    X(int, clEnqueueWriteBuffer, (void *, void *, uint32_t, size_t, size_t, const void *, CL_EVENTS))               \
    X(int, clEnqueueReadImage, (void *, void *, uint32_t, size_t *, size_t *, size_t, size_t, void *, CL_EVENTS))   \
    X(int, clEnqueueWriteImage, (void *, void *, uint32_t, size_t *, size_t *, size_t, size_t, void *, CL_EVENTS))  \
    X(int, clGetDeviceInfo, (void *, uint32_t, size_t, void *, size_t *))                                           \
    X(int, clReleaseCommandQueue, (void *))                                                                         \
    X(int, clReleaseMemObject, (void *))

enum {
    GL_TEXTURE_2D = 0x0DE1,
    GL_UNSIGNED_BYTE = 0x1401,
    GL_RGBA = 0x1908,
    GL_RENDERER = 0x1F01,
    GL_NEAREST = 0x2600,
    GL_TEXTURE_MIN_FILTER = 0x2801,
    GL_RGBA8 = 0x8058,
    GL_ARRAY_BUFFER = 0x8892,
    GL_DYNAMIC_DRAW = 0x88E8,
    GL_COPY_READ_BUFFER = 0x8F36
};
#define GL_FUNCTIONS(X)                                                                                             \
    X(void, glBindBuffer, (unsigned, unsigned))                                                                     \
    X(void, glBindTexture, (unsigned, unsigned))                                                                    \
    X(void, glBufferData, (unsigned, intptr_t, const void *, unsigned))                                             \
    X(void, glCopyBufferSubData, (unsigned, unsigned, intptr_t, intptr_t, intptr_t))                                \
    X(void, glDeleteBuffers, (int, const unsigned *))                                                               \
    X(void, glDeleteTextures, (int, const unsigned *))                                                              \
    X(void, glGenBuffers, (int, unsigned *))                                                                        \
    X(void, glGenTextures, (int, unsigned *))                                                                       \
    X(void, glGetBufferSubData, (unsigned, intptr_t, intptr_t, void *))                                             \
    X(unsigned, glGetError, (void))                                                                                 \
    X(const char *, glGetString, (unsigned))                                                                        \
    X(void, glGetTexImage, (unsigned, int, unsigned, unsigned, void *))                                             \
    X(unsigned char, glIsBuffer, (unsigned))                                                                        \
    X(unsigned char, glIsTexture, (unsigned))                                                                       \
    X(void, glTexImage2D, (unsigned, int, int, int, int, int, unsigned, unsigned, const void *))                    \
    X(void, glTexParameteri, (unsigned, unsigned, int))                                                             \
    X(void, glTexSubImage2D, (unsigned, int, int, int, int, int, unsigned, unsigned, const void *))

// They are members, as globals of these names would stand in for the drivers' own.
#define MEMBER(result, name, parameters) result(*name) parameters;
extern struct Drivers {
    CUDA_FUNCTIONS(MEMBER)
    OPENCL_FUNCTIONS(MEMBER)
    GL_FUNCTIONS(MEMBER)
} call;

// The app's own GL objects, left bound.
unsigned gl_texture_new(const Frame *frame);
unsigned gl_buffer_new(const void *data, size_t bytes);

// A GL context of the app's own that shares objects with the rig's, which must be current when it is made.
void *sharing_context_new(void);
// Makes it current on this thread, or with 0 lets go of it.
void sharing_context_enter(void *context, int is_current);
void sharing_context_free(void *context);

// Make the rig's CUDA context current for the case's own calls, and undo that. On other devices they do nothing.
void enter(void);
void leave(void);
void *current_cuda_context(void);
