// Frames, and how each device reads and writes them.

#include "check.h"

const glshare_desc IMAGE = {.size = sizeof IMAGE, .format = GLSHARE_FORMAT_RGBA8, .width = WIDTH, .height = HEIGHT};
const glshare_desc BUFFER = {.size = sizeof BUFFER, .target = GLSHARE_TARGET_BUFFER, .bytes = BYTES};

// Frame 0 is all zeros, as a new object is.
Frame stamp(uint32_t number) {
    Frame frame;
    for (uint32_t at = 0; at < TEXELS; at++) frame.texels[at] = number * (0x9e3779b1u + 2 * at * 0x01010193u);
    return frame;
}

void check_frame(const char *file, int line, const char *text, Frame found, uint32_t number) {
    Frame wanted = stamp(number);
    check_same(file, line, text, &found, &wanted, BYTES);
}

glshare_object create(const glshare_desc *desc) {
    glshare_object object = NULL;
    OK(glshare_object_create(rig.device, desc, &object));
    return object;
}

uint32_t name_of(glshare_object object) {
    uint32_t name = 0;
    OK(glshare_object_gl_name(object, &name));
    return name;
}

void upload(glshare_object object, Frame frame) { OK(glshare_upload(object, 0, &frame, BYTES)); }

Frame download(glshare_object object) {
    Frame frame = stamp(0xbad);
    OK(glshare_download(object, 0, &frame, BYTES));
    return frame;
}

static int is_buffer(glshare_object object) {
    glshare_desc desc = {.size = sizeof desc};
    OK(glshare_object_describe(object, &desc));
    return desc.target == GLSHARE_TARGET_BUFFER;
}

unsigned gl_texture_new(const Frame *frame) {
    unsigned name;
    call.glGenTextures(1, &name);
    call.glBindTexture(GL_TEXTURE_2D, name);
    call.glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    call.glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, WIDTH, HEIGHT, 0, GL_RGBA, GL_UNSIGNED_BYTE, frame);
    return name;
}

unsigned gl_buffer_new(const void *data, size_t bytes) {
    unsigned name;
    call.glGenBuffers(1, &name);
    call.glBindBuffer(GL_ARRAY_BUFFER, name);
    call.glBufferData(GL_ARRAY_BUFFER, (intptr_t)bytes, data, GL_DYNAMIC_DRAW);
    return name;
}

// GL need not let the host touch a buffer in imported memory, so the frame goes through a plain one.
static void gl_exchange(glshare_object buffer, Frame *frame, unsigned from, unsigned to) {
    unsigned plain = gl_buffer_new(frame, BYTES);
    call.glBindBuffer(GL_COPY_READ_BUFFER, name_of(buffer));
    call.glCopyBufferSubData(from, to, 0, 0, BYTES);
    if (to == GL_ARRAY_BUFFER) call.glGetBufferSubData(GL_ARRAY_BUFFER, 0, BYTES, frame);
    call.glBindBuffer(GL_COPY_READ_BUFFER, 0);
    call.glDeleteBuffers(1, &plain);
}

void gl_write(glshare_object object, Frame frame) {
    if (is_buffer(object)) {
        gl_exchange(object, &frame, GL_ARRAY_BUFFER, GL_COPY_READ_BUFFER);
    } else {
        call.glBindTexture(GL_TEXTURE_2D, name_of(object));
        call.glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, &frame);
    }
}

Frame gl_read(glshare_object object) {
    Frame frame = stamp(0xbad);
    if (is_buffer(object)) {
        gl_exchange(object, &frame, GL_COPY_READ_BUFFER, GL_ARRAY_BUFFER);
    } else {
        call.glBindTexture(GL_TEXTURE_2D, name_of(object));
        call.glGetTexImage(GL_TEXTURE_2D, 0, GL_RGBA, GL_UNSIGNED_BYTE, &frame);
    }
    return frame;
}

void enter(void) {
    if (rig.api == GLSHARE_API_CUDA) DRIVER(call.cuCtxPushCurrent_v2(rig.info.context));
}

void leave(void) {
    void *popped;
    if (rig.api == GLSHARE_API_CUDA) DRIVER(call.cuCtxPopCurrent_v2(&popped));
}

void *current_cuda_context(void) {
    void *context;
    DRIVER(call.cuCtxGetCurrent(&context));
    return context;
}

enum Direction { TO_DEVICE, TO_HOST };

static void move_linear(enum Direction direction, void *memory, void *data, size_t bytes) {
    if (rig.api == GLSHARE_API_CUDA) {
        enter();
        if (direction == TO_HOST) DRIVER(call.cuMemcpyDtoHAsync_v2(data, (uintptr_t)memory, bytes, rig.stream));
        else DRIVER(call.cuMemcpyHtoDAsync_v2((uintptr_t)memory, data, bytes, rig.stream));
        DRIVER(call.cuStreamSynchronize(rig.stream));
        leave();
    } else if (rig.api == GLSHARE_API_OPENCL) {
        if (direction == TO_HOST) DRIVER(call.clEnqueueReadBuffer(rig.stream, memory, 1, 0, bytes, data, 0, 0, 0));
        else DRIVER(call.clEnqueueWriteBuffer(rig.stream, memory, 1, 0, bytes, data, 0, 0, 0));
    } else {
        memcpy(direction == TO_HOST ? data : memory, direction == TO_HOST ? memory : data, bytes);
    }
}

static void move_frame(enum Direction direction, glshare_object object, Frame *frame) {
    void *memory = NULL;
    OK(glshare_object_memory(object, 0, &memory));
    if (rig.api == GLSHARE_API_HOST || is_buffer(object)) {
        move_linear(direction, memory, frame, BYTES);
    } else if (rig.api == GLSHARE_API_CUDA) {
        struct CopySide host = {.type = CU_MEMORYTYPE_HOST, .host = frame, .pitch = 4 * WIDTH};
        struct CopySide array = {.type = CU_MEMORYTYPE_ARRAY, .array = memory};
        CUDA_MEMCPY2D copy = {host, array, 4 * WIDTH, HEIGHT};
        if (direction == TO_HOST) copy.from = array, copy.to = host;
        enter();
        DRIVER(call.cuMemcpy2DAsync_v2(&copy, rig.stream));
        DRIVER(call.cuStreamSynchronize(rig.stream));
        leave();
    } else {
        size_t origin[3] = {0, 0, 0}, region[3] = {WIDTH, HEIGHT, 1};
        DRIVER((direction == TO_HOST ? call.clEnqueueReadImage : call.clEnqueueWriteImage)(
            rig.stream, memory, 1, origin, region, 0, 0, frame, 0, NULL, NULL));
    }
}

void device_write(glshare_object object, Frame frame) { move_frame(TO_DEVICE, object, &frame); }

Frame device_read(glshare_object object) {
    Frame frame = stamp(0xbad);
    move_frame(TO_HOST, object, &frame);
    return frame;
}

void *linear_new(const void *data, size_t bytes) {
    void *memory;
    if (rig.api == GLSHARE_API_CUDA) {
        CUdeviceptr pointer;
        enter();
        DRIVER(call.cuMemAlloc_v2(&pointer, bytes));
        leave();
        memory = (void *)(uintptr_t)pointer;
    } else if (rig.api == GLSHARE_API_OPENCL) {
        memory = call.clCreateBuffer(rig.info.context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    } else {
        memory = malloc(bytes);
    }
    CHECK(memory);
    move_linear(TO_DEVICE, memory, (void *)data, bytes);
    return memory;
}

void linear_read(void *memory, void *data, size_t bytes) { move_linear(TO_HOST, memory, data, bytes); }

void linear_write(void *memory, void *data, size_t bytes) { move_linear(TO_DEVICE, memory, data, bytes); }

void linear_free(void *memory) {
    if (rig.api == GLSHARE_API_CUDA) {
        enter();
        DRIVER(call.cuStreamSynchronize(rig.stream));
        DRIVER(call.cuMemFree_v2((uintptr_t)memory));
        leave();
    } else if (rig.api == GLSHARE_API_OPENCL) {
        DRIVER(call.clReleaseMemObject(memory));
    } else {
        free(memory);
    }
}

void *stream_new(void) {
    void *stream = NULL;
    enter();
    if (rig.api == GLSHARE_API_CUDA) DRIVER(call.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    if (rig.api == GLSHARE_API_OPENCL) stream = call.clCreateCommandQueue(rig.info.context, rig.info.cl_device, 0, 0);
    leave();
    CHECK(stream || rig.api == GLSHARE_API_HOST);
    return stream;
}

void stream_free(void *stream) {
    enter();
    if (rig.api == GLSHARE_API_CUDA) DRIVER(call.cuStreamDestroy_v2(stream));
    if (rig.api == GLSHARE_API_OPENCL) DRIVER(call.clReleaseCommandQueue(stream));
    leave();
}

void on_another_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    DRIVER(pthread_create(&thread, NULL, work, argument));
    DRIVER(pthread_join(thread, NULL));
}
