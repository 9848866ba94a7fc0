// glshare: CUDA, OpenCL and the CPU on OpenGL buffers and textures. This header needs none of theirs.
//
// Errors   A call returns GLSHARE_OK or a GLSHARE_ERROR_ code, and glshare_error_message() says what was found and what
//          to do. A call that fails writes none of its results.
// Handles  They are opaque, and never reused: a null, destroyed or mistyped one is an error. They can be destroyed in
//          any order, but before the GL context that they were made on.
// Threads  A handle belongs to the thread that made it, and needs its GL context current. The device's end of a ring
//          needs neither: any thread may use it, one at a time.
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

// A failure that has no caller to go to, or a choice that costs speed.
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

// As GLSHARE_ROUTE_AUTO, but an error where frames would be copied.
#define GLSHARE_ROUTE_ZERO_COPY 4

// Targets and formats have GL's own values, so GL_TEXTURE_2D and GL_RGBA8 do as well. This one is GL_ARRAY_BUFFER,
// and stands for a buffer of any use.
#define GLSHARE_TARGET_BUFFER 34962
#define GLSHARE_TARGET_2D 3553
#define GLSHARE_TARGET_RECTANGLE 34037
#define GLSHARE_TARGET_3D 32879
#define GLSHARE_TARGET_2D_ARRAY 35866
#define GLSHARE_TARGET_CUBE_MAP 34067
#define GLSHARE_TARGET_RENDERBUFFER 36161

// It can be registered and read: a kernel sees the resolved 2D image.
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

// The device writes all of it, which saves a copy on routes that copy. What it finds there is unspecified.
#define GLSHARE_ACCESS_OVERWRITE 2
#define GLSHARE_FILTER_NEAREST 0

// It needs reads that give floats.
#define GLSHARE_FILTER_LINEAR 1
#define GLSHARE_ADDRESS_CLAMP 0
#define GLSHARE_ADDRESS_BORDER 1

// It needs normalised coordinates, and so does the next.
#define GLSHARE_ADDRESS_WRAP 2
#define GLSHARE_ADDRESS_MIRROR 3

// Coordinates run from 0 to 1, and do not count texels.
#define GLSHARE_SAMPLE_NORMALIZED_COORDINATES 1

// Normalised formats give their stored integers, and not floats from 0 to 1.
#define GLSHARE_SAMPLE_RAW_VALUES 2

// All levels can be sampled. It needs level 0, and implies normalised coordinates.
#define GLSHARE_SAMPLE_MIPMAPS 4
#define GLSHARE_ELEMENT_U8 0
#define GLSHARE_ELEMENT_U16 1
#define GLSHARE_ELEMENT_F16 2
#define GLSHARE_ELEMENT_F32 3

// HWC: a texel's channels lie together.
#define GLSHARE_ORDER_INTERLEAVED 0

// CHW: each channel is a plane of its own.
#define GLSHARE_ORDER_PLANAR 1

// As `strides` says.
#define GLSHARE_ORDER_STRIDED 2

// Standard-definition video and JPEG.
#define GLSHARE_YUV_BT601 1

// High-definition video.
#define GLSHARE_YUV_BT709 2

// The device sends, and GL receives.
#define GLSHARE_RING_TO_GL 0

// GL sends, and the device receives.
#define GLSHARE_RING_FROM_GL 1

// Every frame, in order. The sender waits while the ring is full. It takes a depth of 2 or more.
#define GLSHARE_DELIVERY_FIFO 0

// The newest frame whose work has completed; older ones are skipped. It takes a depth of 3 or more.
#define GLSHARE_DELIVERY_LATEST 1

// A timeout that never ends, as is any negative one.
#define GLSHARE_FOREVER (-1)

typedef struct glshare_device_opaque glshare_device_opaque;

typedef struct glshare_headless_opaque glshare_headless_opaque;

typedef struct glshare_object_opaque glshare_object_opaque;

typedef struct glshare_ping_pong_opaque glshare_ping_pong_opaque;

typedef struct glshare_ring_opaque glshare_ring_opaque;

// GLSHARE_OK, GLSHARE_TIMEOUT or a GLSHARE_ERROR_ code. Later versions may add codes.
typedef int32_t glshare_status;

// Gets one line, without a newline, on the thread that made the call. It must return, and must not call glshare.
typedef void (*glshare_log_callback)(void *user, uint32_t level, const char *message);

// A GL context that needs no display.
typedef struct glshare_headless_opaque *glshare_headless;

// A compute API paired with a GL context.
typedef struct glshare_device_opaque *glshare_device;

// What a device is. Its pointers are the device's, and last as long as it does.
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
    // The size of a buffer. An image ignores it, and reports that of all its levels, tightly packed.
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

// A GL buffer, texture or renderbuffer that a device can use. GL has it until it is mapped.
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

// Linear memory of the device's, and the region of an image that it is copied from or to. Offsets, pitches and strides
// count elements, not bytes. With only `memory` and `bytes` set, it is all of level 0 as interleaved bytes.
typedef struct glshare_layout {
    size_t size;
    // A CUDA device pointer, a cl_mem buffer, or for the host an address. It must stay valid until the stream has
    // passed the copy.
    void *memory;
    // How much of the memory may be touched. The layout is checked against it.
    size_t bytes;
    // Where the first value is.
    size_t offset;
    // From one row to the next. The default is tightly packed.
    size_t row_pitch;
    // With GLSHARE_ORDER_STRIDED: to the next texel, row, layer and channel. They may be negative.
    ptrdiff_t strides[4];
    // A GLSHARE_ELEMENT_ constant.
    uint32_t element;
    // A GLSHARE_ORDER_ constant.
    uint32_t order;
    // Channels in memory, 1 to 4. The default is the image's. Those that a source lacks become 0, and alpha opaque;
    // but one channel into four becomes grey.
    uint32_t channels;
    // The mip level.
    uint32_t level;
    // The region's first texel and layer.
    uint32_t origin[3];
    // Its width, height and layers. Each defaults to the rest of the level.
    uint32_t extent[3];
    // The values in memory that stand for the image's 0 and 1. With both 0 they are 0 and 255 for bytes, 0 and 65535
    // for 16-bit integers, and 0 and 1 for floats. Integer formats take none.
    float range[2];
    // Not 0: the first row in memory is the last row of the region.
    uint32_t flip;
    // Must be 0.
    uint32_t reserved;
} glshare_layout;

// What an NV12 frame has besides its luma.
typedef struct glshare_nv12 {
    size_t size;
    // Bytes from the start of the memory to the chroma plane. With this and `chroma_pitch` 0, chroma follows the last
    // row of luma, with the same pitch.
    size_t chroma_offset;
    size_t chroma_pitch;
    // A GLSHARE_YUV_ constant.
    uint32_t matrix;
    // Not 0: values use all of 0 to 255, as in JPEG.
    uint32_t full_range;
} glshare_nv12;

// Objects in rotation: a step reads the front and writes the next, and GL draws the front between steps.
typedef struct glshare_ping_pong_opaque *glshare_ping_pong;

// How to make a ring.
typedef struct glshare_ring_desc {
    size_t size;
    // The textures and buffers of one frame. Each kind is numbered from 0, in this order.
    const struct glshare_desc *contents;
    // How many those are.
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
#define GLSHARE_OK 0

// A ring had no slot or no new frame in time. Nothing has changed.
#define GLSHARE_TIMEOUT 1

// No GL context is current on this thread.
#define GLSHARE_ERROR_NO_CONTEXT 2

// Another GL context is current than the one that the handle was made on.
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

// The handle belongs to another thread, another thread is using it now, or the call came from the log callback.
#define GLSHARE_ERROR_WRONG_THREAD 17

// A bug in glshare. Please report the message.
#define GLSHARE_ERROR_INTERNAL 18

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// What went wrong in this thread's last call that did not return GLSHARE_OK, in UTF-8; before that, "". The next such
// call overwrites it.
const char *glshare_error_message(void);

// The driver's own code for that failure, in the numbering of the API that the message names, or 0.
int32_t glshare_error_driver_code(void);

// The library's version, such as "0.1.0".
const char *glshare_version(void);

// Sends the whole process's messages, up to a GLSHARE_LOG_ level, to `callback`, or with null to nowhere, as at the
// start. Once this returns, the last callback is no longer called.
glshare_status glshare_set_log(glshare_log_callback callback, void *user, uint32_t level);

// Makes a core-profile EGL context and makes it current: on an NVIDIA GPU, else another GPU, else in software.
glshare_status glshare_headless_create(glshare_headless *headless);

// Makes the context current again, after another one was.
glshare_status glshare_headless_make_current(glshare_headless headless);

// The address of a GL function, for a loader. EGL may give one for a name that it does not know.
glshare_status glshare_headless_proc_address(glshare_headless headless, const char *name, void **address);

// The context itself ends with the last handle that was made on it.
glshare_status glshare_headless_destroy(glshare_headless headless);

// Pairs a GLSHARE_API_ with the GL context that is current. `native` may be null.
//
// CUDA: `native` is the CUcontext to work in. With null it is the one that is current, as after cudaSetDevice; and if
// none is, the primary context of the GPU that GL runs on. A context of the app's must outlive all that is made from
// the device, so destroy that before cudaDeviceReset. No call changes which context is current.
//
// OpenCL: `native` is a cl_command_queue whose context and device are used. With null, both are made, on the device
// that GL runs on if there is one.
glshare_status glshare_device_create(uint32_t api, void *native, glshare_device *device);

// Fills in `info`, whose `size` must be set.
glshare_status glshare_device_describe(glshare_device device, struct glshare_device_info *info);

// Chooses, by a GLSHARE_ROUTE_ constant, the routes that what is made from now on may take.
glshare_status glshare_device_set_route(glshare_device device, uint32_t route);

// What was made from the device goes on working.
glshare_status glshare_device_destroy(glshare_device device);

// Makes a zeroed GL buffer, texture or renderbuffer.
glshare_status glshare_object_create(glshare_device device, const struct glshare_desc *desc, glshare_object *object);

// Shares `bytes` bytes from `offset` of the app's own buffer, or with 0 and 0 all of it.
//
// Until the handle is destroyed, the app must not delete a registered object, or give it new storage except after
// glshare_object_detach. Two registrations of the same memory must not be mapped at once.
glshare_status glshare_register_buffer(glshare_device device,
                                       uint32_t gl_name,
                                       size_t offset,
                                       size_t bytes,
                                       glshare_object *object);

// Shares the app's own texture or renderbuffer, with all its mip levels, as glshare_register_buffer does a buffer.
//
// `expected` may be null. Otherwise it is an error if the image is not exactly that; GLES 3.0, which cannot be asked
// about a texture, needs it and trusts it.
glshare_status glshare_register_texture(glshare_device device,
                                        uint32_t gl_name,
                                        uint32_t target,
                                        const struct glshare_desc *expected,
                                        glshare_object *object);

// Fills in `desc`, whose `size` must be set.
glshare_status glshare_object_describe(glshare_object object, struct glshare_desc *desc);

// The name that GL knows it by. That of a ping-pong's front, or of a ring's object, changes with every frame.
glshare_status glshare_object_gl_name(glshare_object object, uint32_t *gl_name);

// How it reaches the device, as a GLSHARE_ROUTE_ constant; and 1 if frames are not copied, else 0. Either may be null.
glshare_status glshare_object_route(glshare_object object, uint32_t *route, int32_t *zero_copy);

// Writes all of a buffer, or of one mip level with rows and layers tightly packed, from the host through GL.
glshare_status glshare_upload(glshare_object object, uint32_t level, const void *data, size_t bytes);

// Reads it back in the same way. This waits for GL.
glshare_status glshare_download(glshare_object object, uint32_t level, void *data, size_t bytes);

// Replaces an object that the library made with a zeroed one, which has a new GL name. A failure keeps the old one.
glshare_status glshare_object_resize(glshare_object object, const struct glshare_desc *desc);

// Lets go of a registered object, so that the app can give it new storage. Maps fail until it is attached again.
glshare_status glshare_object_detach(glshare_object object);

// Shares a registered object again, with the storage that it has now.
glshare_status glshare_object_attach(glshare_object object);

// Waits for the device's last use, unmapping if need be. It deletes the GL object only if the library made it. The
// objects of a ping-pong or a ring are not destroyed by themselves.
glshare_status glshare_object_destroy(glshare_object object);

// Hands objects of one device from GL to it, in one driver call, for work on `stream`. That work sees all that GL has
// been told to do so far, and GL must not use the objects until they are unmapped. A failure maps none.
//
// `accesses` has a GLSHARE_ACCESS_ constant for each object, or is null for GLSHARE_ACCESS_READ_WRITE. Use the stream
// that runs the kernels: work on any other is not ordered.
glshare_status glshare_map(const glshare_object *objects, const uint32_t *accesses, size_t count, void *stream);

// Hands mapped objects back. GL's later work sees all that has been queued on the stream that they were mapped on.
glshare_status glshare_unmap(const glshare_object *objects, size_t count);

// A buffer (level 0) or one level of an image, while the device has it. It may be another one the next time.
//
// CUDA gives a device pointer, or a cudaArray_t or CUarray. OpenCL gives a cl_mem, which is not the caller's to
// release; a cube map is an array of six images. The host gives an address, with rows and layers tightly packed.
glshare_status glshare_object_memory(glshare_object object, uint32_t level, void **result);

// CUDA: a cudaSurfaceObject_t over one level, for work that is queued while the device has the image. The library
// destroys it.
glshare_status glshare_object_surface(glshare_object object, uint32_t level, unsigned long long *result);

// CUDA: a cudaTextureObject_t, on the same terms. A null `sampler` takes the defaults.
glshare_status glshare_object_texture_object(glshare_object object,
                                             uint32_t level,
                                             const struct glshare_sampler *sampler,
                                             unsigned long long *result);

// Converts linear memory into a region of an image, with one kernel on `stream`.
//
// If GL has the image, this maps it first and unmaps it afterwards. If the device has it, by a map, in a step or at
// its end of a ring, `stream` must be the one that it has it on. The same goes for the next three.
glshare_status glshare_copy_from(glshare_object image, const struct glshare_layout *source, void *stream);

// Converts a region of an image into linear memory. With fewer channels than the image has, it takes the first ones.
glshare_status glshare_copy_to(glshare_object image, const struct glshare_layout *destination, void *stream);

// Converts an NV12 frame into a region of a four-channel image. `luma` has one channel of bytes, and also gives the
// memory, the region and the flip.
glshare_status glshare_copy_from_nv12(glshare_object image,
                                      const struct glshare_layout *luma,
                                      const struct glshare_nv12 *nv12,
                                      void *stream);

// Sets every texel of a level to the four values at `rgba`. Normalised channels take 0 to 1, and others their own.
glshare_status glshare_clear(glshare_object image, uint32_t level, const double *rgba, void *stream);

// Makes `depth` zeroed objects: 2 or more. On the external route each side then runs `depth` frames for every switch
// of the GPU between them; other routes gain nothing by that, and keep 2.
glshare_status glshare_ping_pong_create(glshare_device device,
                                        const struct glshare_desc *desc,
                                        uint32_t depth,
                                        glshare_ping_pong *ping_pong);

// Two handles that always stand for the front and the next object, whichever those are. Either may be null. They end
// with the ping-pong.
//
// During a step the device has both. Between steps the front is an object like any other; but after an upload, a
// copy or a map of it the next step waits for GL, so doing that every frame undoes the pipelining.
glshare_status glshare_ping_pong_objects(glshare_ping_pong ping_pong, glshare_object *front, glshare_object *next);

// Says that GL writes the front before the next step, which then waits for that. Otherwise GL may only read it.
glshare_status glshare_ping_pong_touch(glshare_ping_pong ping_pong);

// Begins a step: work on `stream` may read the front, and must write all of the next object.
glshare_status glshare_ping_pong_begin(glshare_ping_pong ping_pong, void *stream);

// Hands both objects back to GL, and makes what was written the front.
glshare_status glshare_ping_pong_finish(glshare_ping_pong ping_pong);

// Hands both objects back to GL, and keeps the front as it was.
glshare_status glshare_ping_pong_cancel(glshare_ping_pong ping_pong);

// Replaces every object with a zeroed one. A failure keeps the old ones.
glshare_status glshare_ping_pong_resize(glshare_ping_pong ping_pong, const struct glshare_desc *desc);

// Waits for the device's last use, and deletes the GL objects.
glshare_status glshare_ping_pong_destroy(glshare_ping_pong ping_pong);

// Makes both ends of a ring. The device's end works on `stream`, which cannot be the per-thread stream.
glshare_status glshare_ring_create(glshare_device device,
                                   const struct glshare_ring_desc *desc,
                                   void *stream,
                                   glshare_ring *sender,
                                   glshare_ring *receiver);

// A handle that always stands for this texture of the sender's draft, or of the receiver's frame. At GL's end it has a
// GL name. At the device's end the device has it: to write all of if that sends, and to read if it receives. The
// handle ends with this end of the ring, and the index is checked where the handle is used.
glshare_status glshare_ring_texture(glshare_ring ring, uint32_t index, glshare_object *object);

// The same for a buffer.
glshare_status glshare_ring_buffer(glshare_ring ring, uint32_t index, glshare_object *object);

// Sender: waits for a free slot, and begins a draft in it. It gives GLSHARE_TIMEOUT if there is none in time, and
// GLSHARE_ERROR_DISCONNECTED once the receiver is destroyed.
glshare_status glshare_ring_acquire(glshare_ring sender, int64_t timeout_ns);

// Sender: publishes the draft, as it will be once the work queued so far has run, with a value such as a timestamp.
glshare_status glshare_ring_finish(glshare_ring sender, uint64_t payload);

// Sender: gives the draft up. It is never seen.
glshare_status glshare_ring_cancel(glshare_ring sender);

// Receiver: waits for a new frame, lets go of the last one, and gives the new one's payload, unless that is null.
//
// It gives GLSHARE_TIMEOUT if there is none in time, and GLSHARE_ERROR_DISCONNECTED once the sender is destroyed and
// no frame is left. In both cases the last frame stays. With a timeout, GL gets only frames whose work has completed;
// a FIFO is fastest with GLSHARE_FOREVER, which leaves that wait to the GPU.
glshare_status glshare_ring_advance(glshare_ring receiver, int64_t timeout_ns, uint64_t *payload);

// GL's receiver: has GL copy one of the frame's textures into the app's own, for toolkits that want one fixed name.
glshare_status glshare_ring_copy_texture_to(glshare_ring receiver, uint32_t index, uint32_t gl_name);

// GL's end: gives later drafts other contents. Frames in flight keep theirs, and a failure changes nothing.
glshare_status glshare_ring_resize(glshare_ring ring, const struct glshare_desc *contents, uint32_t count);

// Destroys one end, which tells the other.
glshare_status glshare_ring_destroy(glshare_ring ring);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* GLSHARE_H */
