// What CUDA and OpenCL add: the app's own contexts, streams and kernels.

#include "check.h"

static void check_stream_is_the_mappings_own(void) {
    const double black[4] = {0, 0, 0, 0};
    void *other = stream_new();
    glshare_object image = create(&IMAGE), next;
    glshare_ping_pong frames;
    OK(glshare_map(&image, NULL, 1, rig.stream));
    FAILS(glshare_clear(image, 0, black, other), INVALID_STREAM, "another stream");
    FAILS(glshare_clear(image, 0, black, NULL), INVALID_STREAM, "another stream");
    OK(glshare_object_destroy(image));

    OK(glshare_ping_pong_create(rig.device, &IMAGE, 2, &frames));
    OK(glshare_ping_pong_objects(frames, NULL, &next));
    OK(glshare_ping_pong_begin(frames, rig.stream));
    FAILS(glshare_clear(next, 0, black, other), INVALID_STREAM, "another stream");
    OK(glshare_ping_pong_destroy(frames));
    stream_free(other);
}

ON_CUDA(a_copy_on_another_stream_is_refused) { check_stream_is_the_mappings_own(); }

ON_OPENCL(a_copy_on_another_queue_is_refused) { check_stream_is_the_mappings_own(); }

ON_OPENCL(a_device_works_in_the_apps_queue_which_is_stream_0) {
    char name[256];
    DRIVER(call.clGetDeviceInfo(rig.info.cl_device, CL_DEVICE_NAME, sizeof name, name, NULL));
    CHECK(*rig.info.name && strstr(name, rig.info.name));

    glshare_device device;
    glshare_device_info info = {.size = sizeof info};
    glshare_object buffer;
    OK(glshare_device_create(GLSHARE_API_OPENCL, rig.stream, &device));
    OK(glshare_device_describe(device, &info));
    EQUAL(info.api, GLSHARE_API_OPENCL);
    CHECK(info.context == rig.info.context && info.cl_device == rig.info.cl_device && info.cl_queue == rig.stream);
    OK(glshare_object_create(device, &BUFFER, &buffer));
    OK(glshare_map(&buffer, NULL, 1, NULL));
    device_write(buffer, stamp(1));
    OK(glshare_unmap(&buffer, 1));
    HOLDS(gl_read(buffer), 1);
    OK(glshare_object_destroy(buffer));
    OK(glshare_device_destroy(device));
    // The queue is still the app's.
    linear_free(linear_new("four", 4));
}

static int cuda_device(void) {
    int device;
    DRIVER(call.cuDeviceGet(&device, rig.info.cuda_device));
    return device;
}

ON_CUDA(without_a_current_context_a_device_takes_the_primary_one) {
    char name[256];
    void *primary;
    DRIVER(call.cuDeviceGetName(name, sizeof name, cuda_device()));
    DRIVER(call.cuDevicePrimaryCtxRetain(&primary, cuda_device()));
    DRIVER(call.cuDevicePrimaryCtxRelease_v2(cuda_device()));
    EQUAL(rig.info.api, GLSHARE_API_CUDA);
    CHECK(rig.info.context == primary && !rig.info.cl_device && !rig.info.cl_queue);
    CHECK(!strcmp(rig.info.name, name));
}

// Queues a fill of a buffer in the current context and does not wait, so that only the unmap can order it.
static void check_fill_reaches_gl(glshare_device device, void *mapped_on, void *filled_on) {
    glshare_object buffer;
    void *memory;
    Frame wanted, found;
    memset(&wanted, 0x5a, BYTES);
    OK(glshare_object_create(device, &BUFFER, &buffer));
    OK(glshare_map(&buffer, NULL, 1, mapped_on));
    OK(glshare_object_memory(buffer, 0, &memory));
    DRIVER(call.cuMemsetD8Async((uintptr_t)memory, 0x5a, BYTES, filled_on));
    OK(glshare_unmap(&buffer, 1));
    found = gl_read(buffer);
    SAME(&found, &wanted, BYTES);
    OK(glshare_object_destroy(buffer));
}

ON_CUDA(a_device_takes_the_current_context_and_leaves_it_alone) {
    void *own;
    glshare_device device, named;
    glshare_device_info info = {.size = sizeof info};
    glshare_object image;
    DRIVER(call.cuCtxCreate_v2(&own, 0, cuda_device()));
    OK(glshare_device_create(GLSHARE_API_CUDA, NULL, &device));
    OK(glshare_device_describe(device, &info));
    CHECK(info.context == own);
    check_fill_reaches_gl(device, NULL, NULL);

    OK(glshare_object_create(device, &IMAGE, &image));
    FAILS(glshare_map(&image, NULL, 1, rig.stream), INVALID_STREAM, "another CUDA context");
    OK(glshare_object_destroy(image));

    // A context that is named wins over the current one.
    OK(glshare_device_create(GLSHARE_API_CUDA, rig.info.context, &named));
    OK(glshare_device_describe(named, &info));
    CHECK(info.context == rig.info.context);
    OK(glshare_object_create(named, &IMAGE, &image));
    OK(glshare_clear(image, 0, ((const double[]){1, 0, 0, 1}), NULL));
    EQUAL(download(image).texels[TEXELS - 1], 0xff0000ff);
    OK(glshare_object_destroy(image));
    OK(glshare_device_destroy(named));

    OK(glshare_device_destroy(device));
    CHECK(current_cuda_context() == own);
    DRIVER(call.cuCtxDestroy_v2(own));
}

ON_CUDA_ROUTES(stream_0_is_the_legacy_stream) {
    void *const legacy = (void *)1, *const per_thread = (void *)2;
    enter();
    check_fill_reaches_gl(rig.device, NULL, legacy);
    check_fill_reaches_gl(rig.device, legacy, NULL);
    check_fill_reaches_gl(rig.device, per_thread, per_thread);
    check_fill_reaches_gl(rig.device, rig.stream, rig.stream);
    leave();

    glshare_object image = create(&IMAGE);
    OK(glshare_map(&image, NULL, 1, NULL));
    OK(glshare_clear(image, 0, ((const double[]){0, 1, 0, 1}), legacy));
    OK(glshare_unmap(&image, 1));
    EQUAL(gl_read(image).texels[0], 0xff00ff00);
    OK(glshare_object_destroy(image));

    glshare_ring_desc ring = {.size = sizeof ring, .contents = &IMAGE, .count = 1, .depth = 2};
    glshare_ring sender, receiver;
    FAILS(glshare_ring_create(rig.device, &ring, per_thread, &sender, &receiver), INVALID_STREAM, "per-thread");
}

ON_CUDA(pageable_memory_is_refused_before_a_kernel_faults_on_it) {
    static Frame frame;
    glshare_object image = create(&IMAGE);
    // No kernel can run with five channels, even if the address gets through.
    glshare_layout layout = {.size = sizeof layout, .memory = &frame, .bytes = BYTES, .channels = 5};
    FAILS(glshare_copy_from(image, &layout, rig.stream), INVALID_ARGUMENT, "cannot reach");
    OK(glshare_object_destroy(image));
}

// A kernel of ptx/tests/probe.cu.
static void launch(const char *name, unsigned block_width, unsigned block_height, void **arguments) {
    static void *module;
    void *kernel;
    enter();
    if (!module) {
        static char ptx[1 << 18];
        FILE *file = fopen("probe.ptx", "r");
        CHECK(file && fread(ptx, 1, sizeof ptx - 1, file) && feof(file) && !fclose(file));
        DRIVER(call.cuModuleLoadData(&module, ptx));
    }
    DRIVER(call.cuModuleGetFunction(&kernel, module, name));
    DRIVER(call.cuLaunchKernel(kernel, 1, 1, 1, block_width, block_height, 1, 0, rig.stream, arguments, NULL));
    leave();
}

ON_CUDA_ROUTES(a_kernel_writes_plain_memory_to_a_surface) {
    Frame frame = stamp(1);
    void *memory = linear_new(&frame, BYTES);
    glshare_object image = create(&IMAGE);
    unsigned long long surface;
    unsigned width = WIDTH, height = HEIGHT, texel_size = 4, flat = 0, write = 1;
    OK(glshare_map(&image, (const uint32_t[]){GLSHARE_ACCESS_OVERWRITE}, 1, rig.stream));
    OK(glshare_object_surface(image, 0, &surface));
    launch("probe_surface", WIDTH, HEIGHT, (void *[]){&surface, &memory, &width, &height, &texel_size, &flat, &write});
    OK(glshare_unmap(&image, 1));
    HOLDS(gl_read(image), 1);
    linear_free(memory);
    OK(glshare_object_destroy(image));
}

enum Fetch { FETCH_2D = 0, FETCH_LOD = 1, FETCH_UNSIGNED = 5 };

// The red at a point of row 0, from 0 to 255.
static int sample(glshare_object image, const glshare_sampler *sampler, unsigned fetch, float x, float lod) {
    float point[4] = {x, 0.5f, lod, 0};
    void *memory = linear_new(point, sizeof point);
    unsigned long long texture;
    OK(glshare_object_texture_object(image, 0, sampler, &texture));
    launch("probe_texture", 1, 1, (void *[]){&texture, &memory, &fetch});
    linear_read(memory, point, sizeof point);
    linear_free(memory);
    return (int)(point[0] * (fetch == FETCH_UNSIGNED ? 1 : 255) + 0.5f);
}

#define SAMPLER(...) (&(const glshare_sampler){.size = sizeof(glshare_sampler), __VA_ARGS__})

ON_CUDA(texture_objects_follow_their_sampler) {
    enum { NORMALIZED = GLSHARE_SAMPLE_NORMALIZED_COORDINATES, MIPMAPS = GLSHARE_SAMPLE_MIPMAPS };
    glshare_desc desc = {.size = sizeof desc, .format = GLSHARE_FORMAT_RGBA8, .width = 2, .height = 1, .levels = 2};
    glshare_object image = create(&desc);
    unsigned long long texture;
    OK(glshare_upload(image, 0, ((const uint32_t[]){40, 80}), 8));
    OK(glshare_upload(image, 1, (const uint32_t[]){200}, 4));
    OK(glshare_map(&image, (const uint32_t[]){GLSHARE_ACCESS_READ}, 1, rig.stream));
    EQUAL(sample(image, NULL, FETCH_2D, 5.5f, 0), 80);
    EQUAL(sample(image, SAMPLER(.filter = GLSHARE_FILTER_LINEAR), FETCH_2D, 1, 0), 60);
    EQUAL(sample(image, SAMPLER(.address = GLSHARE_ADDRESS_BORDER), FETCH_2D, 5.5f, 0), 0);
    EQUAL(sample(image, SAMPLER(.address = GLSHARE_ADDRESS_WRAP, .flags = NORMALIZED), FETCH_2D, 1.25f, 0), 40);
    EQUAL(sample(image, SAMPLER(.address = GLSHARE_ADDRESS_MIRROR, .flags = NORMALIZED), FETCH_2D, -0.75f, 0), 80);
    EQUAL(sample(image, SAMPLER(.flags = GLSHARE_SAMPLE_RAW_VALUES), FETCH_UNSIGNED, 0.5f, 0), 40);
    EQUAL(sample(image, SAMPLER(.flags = MIPMAPS), FETCH_LOD, 0.25f, 1), 200);
    const glshare_sampler *between = SAMPLER(.flags = MIPMAPS, .mipmap_filter = GLSHARE_FILTER_LINEAR);
    EQUAL(sample(image, between, FETCH_LOD, 0.25f, 0.5f), 120);
    FAILS(glshare_object_texture_object(image, 0, SAMPLER(.flags = 64), &texture), INVALID_ARGUMENT, "GLSHARE_SAMPLE_");
    OK(glshare_unmap(&image, 1));
    OK(glshare_object_destroy(image));
}
