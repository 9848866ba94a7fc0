// glshare: CUDA, OpenCL and the CPU on OpenGL buffers and textures. This header needs none of theirs.
//
// Errors   A call returns GLSHARE_OK or a GLSHARE_ERROR_ code, and glshare_error_message() says what was found and what
//          to do. A call that fails writes none of its results.
// Handles  They are opaque, and never reused: a null, destroyed or mistyped one is an error. They can be destroyed in
//          any order. End every mapping and step before the last GL context that shares with theirs is destroyed.
// Threads  Any thread may use a handle, one at a time, and may destroy it. A call that does any work needs the handle's
//          GL context current, or one that shares with it. The device's end of a ring needs none.
// Structs  Zero a struct, and set `size` to its sizeof. Fields that are 0 take their defaults, and later versions only
//          add fields at the end.
// Streams  CUDA takes a cudaStream_t or a CUstream. 0 is always the legacy default stream, so a program that is
//          compiled with --default-stream per-thread passes cudaStreamPerThread. OpenCL takes an in-order
//          cl_command_queue, and 0 is the device's queue. The host ignores it. A stream must outlive the mapping, step
//          or ring that it is given to.

#ifndef GLSHARE_H
#define GLSHARE_H

#include <stddef.h>
#include <stdint.h>

// A failure that cannot be returned to a caller, or a choice that costs speed.
#define GLSHARE_LOG_WARNING 2

// Why a route was passed over.
#define GLSHARE_LOG_INFO 3
#define GLSHARE_API_CUDA 1
#define GLSHARE_API_OPENCL 2

// The CPU. It works with any GL.
#define GLSHARE_API_HOST 3

// The best route that works, or the one that the variable GLSHARE_ROUTE names.
#define GLSHARE_ROUTE_AUTO 0

// The driver's own interop.
#define GLSHARE_ROUTE_REGISTERED 1

// Memory and semaphores that both sides import, which lets ping-pongs and rings keep several frames in flight.
#define GLSHARE_ROUTE_EXTERNAL 2

// Copies through host memory. It works wherever GL runs.
#define GLSHARE_ROUTE_STAGED 3

// Like GLSHARE_ROUTE_AUTO, but an error where frames would be copied.
#define GLSHARE_ROUTE_ZERO_COPY 4

// A buffer of any use. Targets and formats have GL's own values, so GL_TEXTURE_2D or GL_RGBA8 can be passed in their
// place. This one is GL_ARRAY_BUFFER.
#define GLSHARE_TARGET_BUFFER 34962
#define GLSHARE_TARGET_2D 3553
#define GLSHARE_TARGET_RECTANGLE 34037
#define GLSHARE_TARGET_3D 32879
#define GLSHARE_TARGET_2D_ARRAY 35866
#define GLSHARE_TARGET_CUBE_MAP 34067
#define GLSHARE_TARGET_RENDERBUFFER 36161

// A multisample texture can only be registered and read. A kernel sees the resolved 2D image.
#define GLSHARE_TARGET_2D_MULTISAMPLE 37120

// A format is a texel as a device sees it: a registered RGB texture has four channels, and depth is R32F.
#define GLSHARE_FORMAT_R8 33321
#define GLSHARE_FORMAT_RG8 33323
#define GLSHARE_FORMAT_RGBA8 32856
#define GLSHARE_FORMAT_R16 33322
#define GLSHARE_FORMAT_RG16 33324
#define GLSHARE_FORMAT_RGBA16 32859
#define GLSHARE_FORMAT_R16F 33325
#define GLSHARE_FORMAT_RG16F 33327
#define GLSHARE_FORMAT_RGBA16F 34842
#define GLSHARE_FORMAT_R32F 33326
#define GLSHARE_FORMAT_RG32F 33328
#define GLSHARE_FORMAT_RGBA32F 34836
#define GLSHARE_FORMAT_R8UI 33330
#define GLSHARE_FORMAT_RG8UI 33336
#define GLSHARE_FORMAT_RGBA8UI 36220
#define GLSHARE_FORMAT_R16UI 33332
#define GLSHARE_FORMAT_RG16UI 33338
#define GLSHARE_FORMAT_RGBA16UI 36214
#define GLSHARE_FORMAT_R32UI 33334
#define GLSHARE_FORMAT_RG32UI 33340
#define GLSHARE_FORMAT_RGBA32UI 36208
#define GLSHARE_FORMAT_R8I 33329
#define GLSHARE_FORMAT_RG8I 33335
#define GLSHARE_FORMAT_RGBA8I 36238
#define GLSHARE_FORMAT_R16I 33331
#define GLSHARE_FORMAT_RG16I 33337
#define GLSHARE_FORMAT_RGBA16I 36232
#define GLSHARE_FORMAT_R32I 33333
#define GLSHARE_FORMAT_RG32I 33339
#define GLSHARE_FORMAT_RGBA32I 36226
#define GLSHARE_FORMAT_SRGB8_ALPHA8 35907

// The device reads the object, or writes a part of it.
#define GLSHARE_ACCESS_READ_WRITE 0
#define GLSHARE_ACCESS_READ 1

// The device writes the whole object, whose old contents are unspecified. This saves a copy on routes that copy.
#define GLSHARE_ACCESS_OVERWRITE 2
#define GLSHARE_FILTER_NEAREST 0

// Linear filtering needs a texture whose reads give floats.
#define GLSHARE_FILTER_LINEAR 1
#define GLSHARE_ADDRESS_CLAMP 0
#define GLSHARE_ADDRESS_BORDER 1

// Wrapping and mirroring both need normalised coordinates.
#define GLSHARE_ADDRESS_WRAP 2
#define GLSHARE_ADDRESS_MIRROR 3

// Coordinates run from 0 to 1, and do not count texels.
#define GLSHARE_SAMPLE_NORMALIZED_COORDINATES 1

// Normalised formats give their stored integers, and not floats from 0 to 1.
#define GLSHARE_SAMPLE_RAW_VALUES 2

// All mip levels can be sampled. Pass level 0 with this flag. It implies normalised coordinates.
#define GLSHARE_SAMPLE_MIPMAPS 4
#define GLSHARE_ELEMENT_U8 0
#define GLSHARE_ELEMENT_U16 1
#define GLSHARE_ELEMENT_F16 2
#define GLSHARE_ELEMENT_F32 3
#define GLSHARE_ELEMENT_BF16 4
#define GLSHARE_ELEMENT_F64 5

// A byte that stands for 1 unless it is 0. A copy to memory writes only 0 and 1.
#define GLSHARE_ELEMENT_BOOL 6
#define GLSHARE_ELEMENT_U32 7
#define GLSHARE_ELEMENT_U64 8
#define GLSHARE_ELEMENT_I8 9
#define GLSHARE_ELEMENT_I16 10
#define GLSHARE_ELEMENT_I32 11
#define GLSHARE_ELEMENT_I64 12

// HWC: the channels of each texel are adjacent.
#define GLSHARE_ORDER_INTERLEAVED 0

// CHW: each channel is a plane of its own.
#define GLSHARE_ORDER_PLANAR 1

// The layout's `strides` field gives the order.
#define GLSHARE_ORDER_STRIDED 2

// Standard-definition video and JPEG. It is the default matrix.
#define GLSHARE_YUV_BT601 1

// High-definition video.
#define GLSHARE_YUV_BT709 2

// Ultra-high-definition and HDR video.
#define GLSHARE_YUV_BT2020 3

// A plane of Y, and a plane with a U and a V for each 2x2 texels.
#define GLSHARE_VIDEO_NV12 0

// As NV12, but V comes before U.
#define GLSHARE_VIDEO_NV21 1

// A plane of Y, a plane with a U for each 2x2 texels, and a plane of V.
#define GLSHARE_VIDEO_I420 2

// As NV12, but a sample is the top ten bits of a 16-bit word.
#define GLSHARE_VIDEO_P010 3

// One plane, with Y, U, Y and V for each two texels of a row.
#define GLSHARE_VIDEO_YUYV 4

// After glshare_ping_pong_fit has changed their size, the textures hold zeros.
#define GLSHARE_KEEP_NOTHING 0

// After glshare_ping_pong_fit has changed their size, the textures hold the front's picture, stretched to that size.
#define GLSHARE_KEEP_PICTURE 1

// The device sends, and GL receives.
#define GLSHARE_RING_TO_GL 0

// GL sends, and the device receives.
#define GLSHARE_RING_FROM_GL 1

// Delivers every frame, in order. The sender waits while the ring is full. The depth must be 2 or more.
#define GLSHARE_DELIVERY_FIFO 0

// Delivers the newest frame whose work has completed, and skips older ones. The depth must be 3 or more.
#define GLSHARE_DELIVERY_LATEST 1

// A timeout that never expires. Any negative timeout means the same.
#define GLSHARE_FOREVER (-1)

// The formats of frames. The names give the order of the bytes in memory, and the values are those of drm_fourcc.h.
// This one is DRM_FORMAT_ABGR8888.
#define GLSHARE_FOURCC_RGBA 875708993
#define GLSHARE_FOURCC_RGBX 875709016
#define GLSHARE_FOURCC_BGRA 875713089
#define GLSHARE_FOURCC_BGRX 875713112
#define GLSHARE_FOURCC_R8 538982482
#define GLSHARE_FOURCC_RG8 943215175

// A plane of luma, and a plane of U and V at half the size, rounded up.
#define GLSHARE_FOURCC_NV12 842094158

typedef struct glshare_device_opaque glshare_device_opaque;

typedef struct glshare_headless_opaque glshare_headless_opaque;

typedef struct glshare_object_opaque glshare_object_opaque;

typedef struct glshare_ping_pong_opaque glshare_ping_pong_opaque;

typedef struct glshare_ring_opaque glshare_ring_opaque;

// GLSHARE_OK, GLSHARE_TIMEOUT or a GLSHARE_ERROR_ code. Later versions may add codes.
typedef int32_t glshare_status;

// Receives one line, without a newline, on the thread that called glshare. It must return, and must not call glshare.
typedef void (*glshare_log_callback)(void *user, uint32_t level, const char *message);

// A GL context that needs no display.
typedef struct glshare_headless_opaque *glshare_headless;

// A compute API paired with a GL context.
typedef struct glshare_device_opaque *glshare_device;

// A description of a device. The device owns everything that the pointers point to, until it is destroyed.
typedef struct glshare_device_info {
    size_t size;
    // The name of the GPU or processor.
    const char *name;
    // GL_RENDERER.
    const char *renderer;
    // The CUcontext or cl_context.
    void *context;
    // OpenCL: the cl_device_id.
    void *cl_device;
    // OpenCL: the cl_command_queue that stream 0 stands for.
    void *cl_queue;
    // A GLSHARE_API_ constant.
    uint32_t api;
    // CUDA: the GPU's number, for cudaSetDevice.
    int32_t cuda_device;
} glshare_device_info;

// A buffer or an image. Row 0 is at GL's texture coordinate t = 0.
typedef struct glshare_desc {
    size_t size;
    // A buffer's size in bytes. For an image it is ignored on input, and on output is the size of all levels, tightly
    // packed.
    size_t bytes;
    // A GLSHARE_TARGET_ constant. The default is GLSHARE_TARGET_2D. A buffer ignores the fields after this.
    uint32_t target;
    // A GLSHARE_FORMAT_ constant.
    uint32_t format;
    uint32_t width;
    uint32_t height;
    // Slices or layers. The default is 6 for a cube map, and otherwise 1.
    uint32_t depth;
    // Mip levels. The default is 1.
    uint32_t levels;
} glshare_desc;

// A GL buffer, texture or renderbuffer that a device can use. GL may use it except while it is mapped.
typedef struct glshare_object_opaque *glshare_object;

// How a CUDA texture object samples.
typedef struct glshare_sampler {
    size_t size;
    // A GLSHARE_FILTER_ constant, for within a level.
    uint32_t filter;
    // A GLSHARE_FILTER_ constant, for between levels.
    uint32_t mipmap_filter;
    // A GLSHARE_ADDRESS_ constant.
    uint32_t address;
    // GLSHARE_SAMPLE_ bits.
    uint32_t flags;
} glshare_sampler;

// A block of the device's linear memory, and the region of an image that it is copied from or to. Offsets, pitches and
// strides count elements, not bytes. If only `memory` and `bytes` are set, the copy covers all of level 0, as
// interleaved bytes.
typedef struct glshare_layout {
    size_t size;
    // A CUDA device pointer, a cl_mem buffer, or a host address for the host device. It must stay valid until the copy
    // has run on the stream.
    void *memory;
    // The size of the memory in bytes. A layout that reaches beyond it is an error.
    size_t bytes;
    // The index of the first element.
    size_t offset;
    // The distance from one row to the next. By default, rows are tightly packed.
    size_t row_pitch;
    // For GLSHARE_ORDER_STRIDED: the distances to the next texel, row, layer and channel. They may be negative.
    ptrdiff_t strides[4];
    // A GLSHARE_ELEMENT_ constant.
    uint32_t element;
    // A GLSHARE_ORDER_ constant.
    uint32_t order;
    // The number of channels in memory, 1 to 4. The default is the image's. Colour channels that the source lacks
    // become 0, and a missing alpha becomes opaque. One channel copied into four becomes grey.
    uint32_t channels;
    // The mip level.
    uint32_t level;
    // The region's first texel and layer.
    uint32_t origin[3];
    // The region's width, height and number of layers. Each defaults to the rest of the level.
    uint32_t extent[3];
    // The values in memory that stand for the image's 0 and 1. If both are 0, the range is 0 to the type's greatest
    // value for integers of 8 and 16 bits, and otherwise 0 to 1; but wider integers need a range to meet a normalised
    // format. Leave it unset for integer formats, whose values are copied as they are.
    float range[2];
    // If not 0, the first row in memory is the last row of the region.
    uint32_t flip;
    // Must be 0.
    uint32_t reserved;
    // If not 0, the memory has blue first and red third. A fourth channel is still alpha.
    uint32_t bgr;
    // If not 0, the range of a source is from its least finite value to its greatest, and `range` must be unset. The
    // device finds them, and the host does not wait for that. A constant source becomes 0.
    uint32_t auto_range;
} glshare_layout;

// The chroma plane and colour space of an NV12 frame. A glshare_layout describes its luma plane.
typedef struct glshare_nv12 {
    size_t size;
    // The offset in bytes from the start of the memory to the chroma plane. By default, it follows the last row of
    // luma; but 0 is the start of the memory if `chroma_pitch` is set and luma starts at least that far in.
    size_t chroma_offset;
    // The bytes from one row of chroma to the next. The default is the pitch of luma, rounded up to an even number.
    size_t chroma_pitch;
    // A GLSHARE_YUV_ constant. The default is BT.601.
    uint32_t matrix;
    // If not 0, values use the full range of 0 to 255, as in JPEG.
    uint32_t full_range;
} glshare_nv12;

// A video frame in the device's linear memory, and the region of a four-channel image that it is copied from or to.
// Offsets and pitches count bytes. If only `planes[0]` and `bytes[0]` are set, it is a tightly packed NV12 frame that
// covers all of level 0.
typedef struct glshare_yuv {
    size_t size;
    // The memory of each plane, as for glshare_layout. If only the first is set, it holds the whole frame.
    void *planes[3];
    // The size of each memory in bytes. A plane that reaches beyond it is an error.
    size_t bytes[3];
    // Where each plane starts in its memory. In a memory that holds the whole frame, each by default follows the last.
    size_t offsets[3];
    // The distance from one row of each plane to the next. By default, the first plane is tightly packed, and chroma
    // has the first plane's pitch, or for I420 half of it.
    size_t pitches[3];
    // A GLSHARE_VIDEO_ constant.
    uint32_t format;
    // A GLSHARE_YUV_ constant. The default is BT.601.
    uint32_t matrix;
    // If not 0, samples use their full range, as in JPEG.
    uint32_t full_range;
    // The mip level.
    uint32_t level;
    // The region's first texel and layer.
    uint32_t origin[3];
    // The frame's width and height. Each defaults to the rest of the level.
    uint32_t extent[2];
    // If not 0, the frame's first row is the last row of the region.
    uint32_t flip;
} glshare_yuv;

// One of the copies of glshare_copy_all. Exactly one of its four pointers is set.
//
// A buffer's bytes are copied as they are. Of its layout only `memory`, `bytes`, `element` and `offset` count, and the
// copy takes all of that memory from the offset on.
typedef struct glshare_copy {
    size_t size;
    // An image or a buffer of its own, or a ping-pong's front. Several copies may have the same one.
    glshare_object object;
    // The memory that is copied to the object.
    const struct glshare_layout *source;
    // The memory that the object is copied to.
    const struct glshare_layout *destination;
    // The video frame that is copied to the image.
    const struct glshare_yuv *yuv_source;
    // The video frame that the image is copied to.
    const struct glshare_yuv *yuv_destination;
    // For a buffer: its first byte that is copied.
    size_t buffer_offset;
} glshare_copy;

// Frames in rotation: a step reads the front and writes the next, and GL draws the front between steps.
typedef struct glshare_ping_pong_opaque *glshare_ping_pong;

// How glshare_ping_pong_advance computes frames. A burst of K frames costs one round trip of the GPU in place of K,
// and its frames are computed up to K - 1 frames before they are drawn. A field that is 0 has its default.
typedef struct glshare_burst {
    size_t size;
    // A fixed number of frames for each burst, from 1 to 256. By default, the number follows `budget_ns`.
    uint32_t frames;
    // The number of steps for each frame, of which GL sees only the last one's result. The default is 1.
    uint32_t steps_per_frame;
    // A burst has as many frames as the loop draws within this time, up to the ping-pong's depth. The default is 2 ms,
    // so a loop at 60 Hz computes each frame just before it is drawn.
    uint64_t budget_ns;
} glshare_burst;

// How to make a ring.
typedef struct glshare_ring_desc {
    size_t size;
    // The textures and buffers of one frame. Each kind is numbered from 0, in this order.
    const struct glshare_desc *contents;
    // The number of elements in `contents`.
    uint32_t count;
    // A GLSHARE_RING_ constant.
    uint32_t direction;
    // A GLSHARE_DELIVERY_ constant.
    uint32_t delivery;
    // The number of slots. The default is 4.
    uint32_t depth;
} glshare_ring_desc;

// One end of a ring: slots that the sender fills while the receiver uses earlier ones.
typedef struct glshare_ring_opaque *glshare_ring;

// This process's end of a ring between processes.
typedef struct glshare_peer_desc {
    size_t size;
    // The stream that a device's end works on. On CUDA it also gives the context: stream 0 is that of the current
    // context or, if none is current, of the first GPU's primary context. OpenCL needs a queue.
    void *stream;
    // How long the other process may keep this one waiting, in the handshake or in a call with GLSHARE_FOREVER. After
    // that the ring is disconnected. The default is 10 seconds.
    uint64_t timeout_ns;
    // 0 for GL's end, on the GL context that is current. A GLSHARE_API_ constant for a device's end, which needs no
    // GL.
    uint32_t api;
    // A GLSHARE_ROUTE_ constant, for the routes that this process agrees to.
    uint32_t route;
} glshare_peer_desc;

// The layout of a frame that something else allocated. Its first row is at GL's texture coordinate t = 0.
typedef struct glshare_frame_desc {
    size_t size;
    // The size of the memory: an input of glshare_import_host, and an output of glshare_frame_describe.
    size_t bytes;
    // For each plane, the bytes from the start of its memory to its first row.
    size_t offsets[4];
    // For each plane, the bytes from the start of one row to the start of the next.
    size_t pitches[4];
    // A dma-buf's DRM format modifier. 0 is DRM_FORMAT_MOD_LINEAR. Pass DRM_FORMAT_MOD_INVALID if it is not known.
    uint64_t modifier;
    // A GLSHARE_FOURCC_ constant.
    uint32_t fourcc;
    uint32_t width;
    uint32_t height;
    // The number of planes. By default they are those that have an offset or a pitch. If none has, the rows and the
    // planes are tightly packed.
    uint32_t planes;
} glshare_frame_desc;

// How GL and the device have an imported frame. None of this ever changes.
typedef struct glshare_frame_info {
    size_t size;
    // The GL name of a texture for each plane, which samples as RGBA, R or RG whatever the order of its bytes. Where
    // EGL takes NV12 only as a whole, there is one external texture, which samples as RGB.
    uint32_t textures[4];
    // The number of textures.
    uint32_t count;
    // What to bind them to: GL_TEXTURE_2D or GL_TEXTURE_EXTERNAL_OES.
    uint32_t target;
    // 1 if GL works on the frame's own memory, and 0 if it has a copy.
    int32_t gl_zero_copy;
    // The same for the device.
    int32_t device_zero_copy;
} glshare_frame_info;
#define GLSHARE_OK 0

// A ring had no slot or no new frame in time. Nothing has changed.
#define GLSHARE_TIMEOUT 1

// No GL context is current on this thread.
#define GLSHARE_ERROR_NO_CONTEXT 2

// The current GL context does not share objects with the one that the handle was made on.
#define GLSHARE_ERROR_WRONG_CONTEXT 3

// The GL context that the handle was made on has been destroyed.
#define GLSHARE_ERROR_CONTEXT_LOST 4

// The driver is not installed, does not start, or finds no device.
#define GLSHARE_ERROR_NO_DRIVER 5

// This machine, driver or route cannot do what was asked.
#define GLSHARE_ERROR_UNSUPPORTED 6

// An argument is null or out of range, or does not fit the handle that it is used with.
#define GLSHARE_ERROR_INVALID_ARGUMENT 7

// A GL name is not the object that it was said to be, or has no usable storage.
#define GLSHARE_ERROR_INVALID_OBJECT 8

// The GL object was deleted or given new storage after it was registered.
#define GLSHARE_ERROR_OBJECT_CHANGED 9

// A mapping, step or draft has begun and not ended.
#define GLSHARE_ERROR_STILL_MAPPED 10

// The stream belongs to another context, is being captured, or is not the one that the object is mapped on.
#define GLSHARE_ERROR_INVALID_STREAM 11

// The device, GL or the host is out of memory. The call can be tried again.
#define GLSHARE_ERROR_OUT_OF_MEMORY 12

// The device met a fault that it cannot recover from, such as a kernel's illegal access.
#define GLSHARE_ERROR_DEVICE_LOST 13

// The other end of a ring is gone.
#define GLSHARE_ERROR_DISCONNECTED 14

// Any other failure of a driver call.
#define GLSHARE_ERROR_DRIVER 15

// A handle is null, has been destroyed, or is of another type.
#define GLSHARE_ERROR_INVALID_HANDLE 16

// Another thread is using the handle now, or the call came from the log callback.
#define GLSHARE_ERROR_WRONG_THREAD 17

// A bug in glshare. Please report the message.
#define GLSHARE_ERROR_INTERNAL 18

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message, in UTF-8, of this thread's last call that did not return GLSHARE_OK, or "" if there was none. The next
// such call overwrites it.
const char *glshare_error_message(void);

// The driver's own code for this thread's last failure, in the numbering of the API that the message names, or 0.
int32_t glshare_error_driver_code(void);

// The library's version, such as "0.1.0".
const char *glshare_version(void);

// Sends the whole process's messages, up to a GLSHARE_LOG_ level, to `callback`. A null callback turns logging off,
// which is the initial state. Once this returns, the previous callback is no longer called.
glshare_status glshare_set_log(glshare_log_callback callback, void *user, uint32_t level);

// Makes a core-profile context and makes it current. It is an EGL context on an NVIDIA GPU, else on another GPU, else
// in software. On Windows it is a WGL context on the GPU that the system chooses.
glshare_status glshare_headless_create(glshare_headless *headless);

// Makes the context current on this thread. Another thread that has it current must first let go of it.
glshare_status glshare_headless_make_current(glshare_headless headless);

// Lets go of the context if it is current on this thread, so that another thread can take it.
glshare_status glshare_headless_make_not_current(glshare_headless headless);

// Gives the address of a GL function, for a loader. EGL may give an address even for a name that it does not know.
glshare_status glshare_headless_proc_address(glshare_headless headless, const char *name, void **address);

// Destroys the handle. The context itself lives until the last handle that was made on it is destroyed too.
glshare_status glshare_headless_destroy(glshare_headless headless);

// Makes a device for a GLSHARE_API_ constant and the GL context that is current. `native` may be null.
//
// CUDA: `native` is the CUcontext to work in. Null selects the current context, such as the one from cudaSetDevice, or
// if there is none, the primary context of the GPU that GL runs on. The app's own context must outlive everything that
// is made from the device. After cudaDeviceReset, those handles give GLSHARE_ERROR_DEVICE_LOST and can only be
// destroyed. No glshare call changes which context is current.
//
// OpenCL: `native` is a cl_command_queue, whose context and device are used. With null, glshare makes a context and a
// queue, on the device that GL runs on if there is one.
glshare_status glshare_device_create(uint32_t api, void *native, glshare_device *device);

// Fills in `info`, whose `size` must be set.
glshare_status glshare_device_describe(glshare_device device, struct glshare_device_info *info);

// Restricts the routes of everything that is made from the device from now on, with a GLSHARE_ROUTE_ constant.
glshare_status glshare_device_set_route(glshare_device device, uint32_t route);

// Turns pacing on (1) or off (0) for everything that has been or will be made from the device. With pacing, the host
// waits for the last hand-off's work before it begins the next. Turn it on if a frame's work is forked to other
// streams and joined by events: with many such frames queued, each costs a whole time slice of the GPU, about 2 ms.
glshare_status glshare_device_set_paced(glshare_device device, int32_t paced);

// Destroys the device's handle. Objects, ping-pongs and rings that were made from it keep working.
glshare_status glshare_device_destroy(glshare_device device);

// Makes a zeroed GL buffer, texture or renderbuffer.
glshare_status glshare_object_create(glshare_device device, const struct glshare_desc *desc, glshare_object *object);

// Shares a range of the app's own buffer: `bytes` bytes from `offset`. If both are 0, it shares the whole buffer.
//
// Until the handle is destroyed, the app must not delete a registered object, or give it new storage except after
// glshare_object_detach. Two registrations of the same memory must not be mapped at once.
glshare_status glshare_register_buffer(glshare_device device,
                                       uint32_t gl_name,
                                       size_t offset,
                                       size_t bytes,
                                       glshare_object *object);

// Shares the app's own texture or renderbuffer, with all its mip levels. The rules of glshare_register_buffer apply.
//
// `expected` may be null. Otherwise it is an error if the image does not match it exactly. GLES 3.0 cannot report a
// texture's size, so there `expected` is required, and is trusted.
glshare_status glshare_register_texture(glshare_device device,
                                        uint32_t gl_name,
                                        uint32_t target,
                                        const struct glshare_desc *expected,
                                        glshare_object *object);

// Fills in `desc`, whose `size` must be set.
glshare_status glshare_object_describe(glshare_object object, struct glshare_desc *desc);

// Gives the object's GL name. For a ping-pong's front or a ring's object, the name changes with every frame.
glshare_status glshare_object_gl_name(glshare_object object, uint32_t *gl_name);

// Gives the object's route as a GLSHARE_ROUTE_ constant, and sets `zero_copy` to 1 if frames are not copied, else to
// 0. Either pointer may be null.
glshare_status glshare_object_route(glshare_object object, uint32_t *route, int32_t *zero_copy);

// Writes all of a buffer, or of one mip level with rows and layers tightly packed, from the host through GL.
glshare_status glshare_upload(glshare_object object, uint32_t level, const void *data, size_t bytes);

// Reads a whole buffer or one mip level to the host, packed as for glshare_upload. This waits for GL.
glshare_status glshare_download(glshare_object object, uint32_t level, void *data, size_t bytes);

// Replaces an object that the library made with a zeroed one, which has a new GL name. A failure keeps the old one.
glshare_status glshare_object_resize(glshare_object object, const struct glshare_desc *desc);

// Stops sharing a registered object, so that the app can give it new storage. Maps fail until it is attached again.
glshare_status glshare_object_detach(glshare_object object);

// Shares a registered object again, with the storage that it has now.
glshare_status glshare_object_attach(glshare_object object);

// Destroys an object, after unmapping it if necessary and waiting for the device's last use. The GL object is deleted
// only if the library made it. An object of a ping-pong or a ring cannot be destroyed by itself.
glshare_status glshare_object_destroy(glshare_object object);

// Hands objects of one device from GL to that device, in one driver call, for work on `stream`. That work sees the
// results of all GL commands so far. GL must not use the objects until they are unmapped. If the call fails, no object
// is mapped.
//
// `accesses` has a GLSHARE_ACCESS_ constant for each object, or is null for GLSHARE_ACCESS_READ_WRITE. Use the stream
// that runs the kernels: work on any other is not ordered.
glshare_status glshare_map(const glshare_object *objects, const uint32_t *accesses, size_t count, void *stream);

// Hands mapped objects back to GL. GL's later work sees everything that was queued on the stream they were mapped on.
glshare_status glshare_unmap(const glshare_object *objects, size_t count);

// Gives the memory of a buffer (level 0) or of one level of an image, while the device has the object. Ask again after
// each map, because the answer may change.
//
// CUDA gives a device pointer, or a cudaArray_t or CUarray. OpenCL gives a cl_mem, which the caller must not release;
// a cube map is an array of six images. The host gives an address, with rows and layers tightly packed.
glshare_status glshare_object_memory(glshare_object object, uint32_t level, void **result);

// CUDA: a cudaSurfaceObject_t over one level, for work that is queued while the device has the image. The library
// destroys it.
glshare_status glshare_object_surface(glshare_object object, uint32_t level, unsigned long long *result);

// CUDA: a cudaTextureObject_t, for work that is queued while the device has the image. The library destroys it. A null
// `sampler` selects the defaults.
glshare_status glshare_object_texture_object(glshare_object object,
                                             uint32_t level,
                                             const struct glshare_sampler *sampler,
                                             unsigned long long *result);

// Converts linear memory into a region of an image, with one kernel on `stream`.
//
// If GL has the image, this call maps it first and unmaps it afterwards. If the device already has it, because of a
// map, a step or a ring, `stream` must be the stream of that map, step or ring. The same holds for the other copies
// and for glshare_clear.
glshare_status glshare_copy_from(glshare_object image, const struct glshare_layout *source, void *stream);

// Converts a region of an image into linear memory. A layout with fewer channels than the image gets the first ones.
glshare_status glshare_copy_to(glshare_object image, const struct glshare_layout *destination, void *stream);

// Converts an NV12 frame into a region of a four-channel image. `luma` describes the luma plane as one channel of
// bytes. It also gives the memory, the region and the flip for the whole frame.
glshare_status glshare_copy_from_nv12(glshare_object image,
                                      const struct glshare_layout *luma,
                                      const struct glshare_nv12 *nv12,
                                      void *stream);

// Converts a video frame into a region of a four-channel image. Chroma is not interpolated.
glshare_status glshare_copy_from_yuv(glshare_object image, const struct glshare_yuv *source, void *stream);

// Converts a region of a four-channel image into a video frame. A chroma sample is the mean of the texels that it
// covers.
glshare_status glshare_copy_to_yuv(glshare_object image, const struct glshare_yuv *destination, void *stream);

// Runs `count` copies in order, on objects of one device, with one hand-off for all the objects that GL has. An object
// that is mapped stays so, and `stream` must be its map's. Every copy is checked before any is queued.
//
// On CUDA, up to sixteen neighbouring copies of one small size share a launch, so the values that two copies write to
// memory must not overlap. Every element of the array must have the same `size`.
glshare_status glshare_copy_all(const struct glshare_copy *copies, size_t count, void *stream);

// Sets every texel of a level to the four values at `rgba`. Give 0 to 1 for a normalised format, and the values to
// store for any other.
glshare_status glshare_clear(glshare_object image, uint32_t level, const double *rgba, void *stream);

// Makes a ping-pong whose frame is one zeroed object. `depth` is 2 or more, and is the most frames that are computed
// for one round trip of the GPU, unless glshare_ping_pong_configure fixes that number.
glshare_status glshare_ping_pong_create(glshare_device device,
                                        const struct glshare_desc *desc,
                                        uint32_t depth,
                                        glshare_ping_pong *ping_pong);

// As glshare_ping_pong_create, for a frame of `count` textures and buffers, which share each round trip.
glshare_status glshare_ping_pong_create_frame(glshare_device device,
                                              const struct glshare_desc *contents,
                                              uint32_t count,
                                              uint32_t depth,
                                              glshare_ping_pong *ping_pong);

// Gives two handles that always refer to the current front and next objects. Either pointer may be null. The handles
// are valid until the ping-pong is destroyed.
//
// During a step the device has both objects. Between steps the front can be used like any other object. But after an
// upload, a copy or a map of the front, the next step waits for GL, so doing that every frame undoes the pipelining.
glshare_status glshare_ping_pong_objects(glshare_ping_pong ping_pong, glshare_object *front, glshare_object *next);

// As glshare_ping_pong_objects, for the object with this index among the frame's contents.
glshare_status glshare_ping_pong_frame_objects(glshare_ping_pong ping_pong,
                                               uint32_t index,
                                               glshare_object *front,
                                               glshare_object *next);

// Sets how glshare_ping_pong_advance computes frames. A failure changes nothing.
glshare_status glshare_ping_pong_configure(glshare_ping_pong ping_pong, const struct glshare_burst *burst);

// Makes the next frame the front. Call it in a loop, once for each frame that you draw:
//
//     int32_t compute;
//     while (glshare_ping_pong_advance(ping_pong, NULL, NULL, 0, stream, &compute) == GLSHARE_OK && compute)
//         launch_step(front, next, stream);
//
// While it sets `compute` to 1, queue one step on `stream`, which reads the front and writes all of the next frame,
// and call it again with the same arguments. Ask both objects for their memory or surfaces anew in each step. With
// bursts of K frames the loop's body runs K times for every Kth frame, and not at all for the others. To leave the
// loop early, call glshare_ping_pong_cancel and unmap `others`.
//
// `others`, `accesses` and `count` are as for glshare_map. These objects share the round trip, and are mapped for as
// long as the loop runs. Unless a burst's length is fixed, taking any along makes every burst one frame long.
glshare_status glshare_ping_pong_advance(glshare_ping_pong ping_pong,
                                         const glshare_object *others,
                                         const uint32_t *accesses,
                                         size_t count,
                                         void *stream,
                                         int32_t *compute);

// Declares that GL writes the front before the next step, so that the step waits for that write. Without this call, GL
// may only read the front. Frames that a burst has computed ahead are dropped.
glshare_status glshare_ping_pong_touch(glshare_ping_pong ping_pong);

// Begins a single step: work on `stream` may read the front, and must write all of the next frame. A loop that swaps
// buffers or reads results back is faster with glshare_ping_pong_advance.
glshare_status glshare_ping_pong_begin(glshare_ping_pong ping_pong, void *stream);

// Hands both frames back to GL, and makes what was written the front.
glshare_status glshare_ping_pong_finish(glshare_ping_pong ping_pong);

// Ends a step or an advance, and keeps the front as it was.
glshare_status glshare_ping_pong_cancel(glshare_ping_pong ping_pong);

// Replaces the one object of every frame with a zeroed one. A failure keeps the old ones.
glshare_status glshare_ping_pong_resize(glshare_ping_pong ping_pong, const struct glshare_desc *desc);

// Gives every texture of the frame a window's size. Call it in every frame: it does nothing if the size is the same,
// or if the width or the height is 0, as for a minimised window. `changed` may be null, and is set to 1 or 0.
//
// The front's buffers keep their contents, and its textures what the GLSHARE_KEEP_ constant says. All get new GL
// names. A failure changes nothing.
glshare_status glshare_ping_pong_fit(glshare_ping_pong ping_pong,
                                     uint32_t width,
                                     uint32_t height,
                                     uint32_t keep,
                                     int32_t *changed);

// Waits for the device's last use, and deletes the GL objects.
glshare_status glshare_ping_pong_destroy(glshare_ping_pong ping_pong);

// Makes both ends of a ring. The device's end works on `stream`, which cannot be the per-thread stream.
glshare_status glshare_ring_create(glshare_device device,
                                   const struct glshare_ring_desc *desc,
                                   void *stream,
                                   glshare_ring *sender,
                                   glshare_ring *receiver);

// Gives a handle that always refers to texture `index` of the sender's draft, or of the receiver's current frame.
//
// At GL's end the object has a GL name. At the device's end the device has the object: a sender must write all of it,
// and a receiver may read it. The handle is valid until this end of the ring is destroyed. The index is checked when
// the handle is used.
glshare_status glshare_ring_texture(glshare_ring ring, uint32_t index, glshare_object *object);

// Like glshare_ring_texture, for buffer `index`.
glshare_status glshare_ring_buffer(glshare_ring ring, uint32_t index, glshare_object *object);

// Sender: waits for a free slot, and begins a draft in it, which is the frame to be filled. Returns GLSHARE_TIMEOUT if
// no slot is free in time, and GLSHARE_ERROR_DISCONNECTED once the receiver is destroyed.
glshare_status glshare_ring_acquire(glshare_ring sender, int64_t timeout_ns);

// Sender: publishes the draft, including the results of all work queued so far. `payload` is a value of the app's,
// such as a timestamp, that the receiver gets with the frame.
glshare_status glshare_ring_finish(glshare_ring sender, uint64_t payload);

// Sender: discards the draft. The receiver never sees it.
glshare_status glshare_ring_cancel(glshare_ring sender);

// Receiver: waits for a new frame, and releases the previous one. Writes the frame's payload unless `payload` is null.
//
// Returns GLSHARE_TIMEOUT if no frame arrives in time, and GLSHARE_ERROR_DISCONNECTED once the sender is destroyed and
// no frame is left. In both cases the receiver keeps the previous frame. With a timeout, GL gets only frames whose
// work has completed. A FIFO is fastest with GLSHARE_FOREVER, which leaves that wait to the GPU.
glshare_status glshare_ring_advance(glshare_ring receiver, int64_t timeout_ns, uint64_t *payload);

// GL's receiver: has GL copy one of the frame's textures into the app's own, for toolkits that want one fixed name.
glshare_status glshare_ring_copy_texture_to(glshare_ring receiver, uint32_t index, uint32_t gl_name);

// GL's end: changes the contents of later drafts. Frames in flight keep their old contents. A failure changes nothing.
glshare_status glshare_ring_resize(glshare_ring ring, const struct glshare_desc *contents, uint32_t count);

// Destroys one end of a ring. The other end then gets GLSHARE_ERROR_DISCONNECTED.
glshare_status glshare_ring_destroy(glshare_ring ring);

// Makes the sender of a ring whose receiver is in another process, which calls glshare_peer_receive. One of the two
// has GL's end, and the other a device's. This waits for the other process, and ignores `ring->direction`.
//
// `socket` is a connected Unix stream socket, which from now on carries nothing else. The library duplicates it, so
// the caller closes its own. If the other process ends or breaks the protocol, calls give GLSHARE_ERROR_DISCONNECTED.
// Such a ring cannot be resized. It works on Linux and Android, and gives GLSHARE_ERROR_UNSUPPORTED elsewhere.
glshare_status glshare_peer_send(int32_t socket,
                                 const struct glshare_peer_desc *desc,
                                 const struct glshare_ring_desc *ring,
                                 glshare_ring *sender);

// Makes the receiver of a ring whose sender is in another process. See glshare_peer_send. The sender says what the
// frames hold, so describe the objects once a frame has arrived. A sender in Rust must have a u64 as its payload.
glshare_status glshare_peer_receive(int32_t socket, const struct glshare_peer_desc *desc, glshare_ring *receiver);

// Imports a frame in the host's memory, which has `desc->bytes` bytes and must outlive the handle.
//
// An imported frame is an object like any other. GL samples it as textures (see glshare_frame_describe), and a device
// maps it as a buffer of bytes. Import it once. Then, for each new picture in the same memory, call
// glshare_frame_finish, let the producer write, and call glshare_frame_refresh. Nothing else may use the memory while
// the frame is mapped.
//
// `access` is GLSHARE_ACCESS_READ_WRITE, or GLSHARE_ACCESS_READ if the memory must never be written. Imports and the
// export work on Linux and Android, and give GLSHARE_ERROR_UNSUPPORTED elsewhere.
glshare_status glshare_import_host(glshare_device device,
                                   const struct glshare_frame_desc *desc,
                                   const void *memory,
                                   uint32_t access,
                                   glshare_object *frame);

// Imports a dma-buf, with one descriptor for each plane or one for all. The library duplicates the descriptors, so the
// caller closes its own. See glshare_import_host for how to use a frame.
glshare_status glshare_import_dma_buf(glshare_device device,
                                      const struct glshare_frame_desc *desc,
                                      const int32_t *fds,
                                      size_t count,
                                      uint32_t access,
                                      glshare_object *frame);

// Imports a frame in a memfd or another regular file. It is used in place only if it has the seal F_SEAL_SHRINK. The
// library duplicates the descriptor.
glshare_status glshare_import_memfd(glshare_device device,
                                    const struct glshare_frame_desc *desc,
                                    int32_t fd,
                                    uint32_t access,
                                    glshare_object *frame);

// Imports an AHardwareBuffer, which describes itself. The library takes a reference of its own.
glshare_status glshare_import_hardware_buffer(glshare_device device,
                                              void *buffer,
                                              uint32_t access,
                                              glshare_object *frame);

// Imports the ANativeWindow_Buffer that ANativeWindow_lock has filled in. Destroy the frame before posting the buffer.
glshare_status glshare_import_window_buffer(glshare_device device,
                                            const void *buffer,
                                            uint32_t access,
                                            glshare_object *frame);

// Makes a 2D texture whose storage is an EGLImage of the current EGL display. The image must outlive the handle. The
// result is an ordinary texture, and not a frame.
glshare_status glshare_import_egl_image(glshare_device device,
                                        void *image,
                                        const struct glshare_desc *desc,
                                        glshare_object *texture);

// Fills in `desc` with the layout of an imported frame in the memory that a map gives, and `info` with its textures.
// Either may be null, and otherwise its `size` must be set.
glshare_status glshare_frame_describe(glshare_object frame,
                                      struct glshare_frame_desc *desc,
                                      struct glshare_frame_info *info);

// Says that the producer has finished writing a new picture into an imported frame's memory.
glshare_status glshare_frame_refresh(glshare_object frame);

// Waits until GL and the device have done all their work on an imported frame, so that the producer may write again.
glshare_status glshare_frame_finish(glshare_object frame);

// Exports level 0 of a 2D texture as a dma-buf, where EGL has EGL_MESA_image_dma_buf_export. It fills in `desc`, whose
// `size` must be set, and the four elements of `fds`: a descriptor for each plane, which the caller must close, and -1
// in the others. This waits for the work so far. The caller must order later work itself.
glshare_status glshare_export_dma_buf(glshare_object texture, struct glshare_frame_desc *desc, int32_t *fds);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* GLSHARE_H */
