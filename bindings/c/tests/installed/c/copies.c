// Copies between images and linear memory.

#include "check.h"

static const glshare_desc SQUARE = {.size = sizeof SQUARE, .format = GLSHARE_FORMAT_RGBA8, .width = 2, .height = 2};

static glshare_layout layout_of(const void *data, size_t bytes) {
    return (glshare_layout){.size = sizeof(glshare_layout), .memory = linear_new(data, bytes), .bytes = bytes};
}

#define SQUARE_IS(image, ...)                                \
    do {                                                     \
        unsigned char found[16], wanted[16] = {__VA_ARGS__}; \
        OK(glshare_download(image, 0, found, 16));           \
        SAME(found, wanted, 16);                             \
    } while (0)

ON_EVERY_ROUTE(copies_work_whichever_side_has_the_image) {
    Frame frame = stamp(1);
    glshare_object image = create(&IMAGE);
    glshare_layout linear = layout_of(&frame, BYTES);
    OK(glshare_copy_from(image, &linear, rig.stream));
    HOLDS(gl_read(image), 1);
    gl_write(image, stamp(2));
    OK(glshare_copy_to(image, &linear, rig.stream));
    linear_read(linear.memory, &frame, BYTES);
    HOLDS(frame, 2);

    OK(glshare_map(&image, NULL, 1, rig.stream));
    OK(glshare_clear(image, 0, ((const double[]){0, 0, 0, 0}), rig.stream));
    HOLDS(device_read(image), 0);
    OK(glshare_copy_from(image, &linear, rig.stream));
    OK(glshare_unmap(&image, 1));
    HOLDS(gl_read(image), 2);

    OK(glshare_map(&image, (const uint32_t[]){GLSHARE_ACCESS_READ}, 1, rig.stream));
    FAILS(glshare_copy_from(image, &linear, rig.stream), INVALID_ARGUMENT, "only be read");
    OK(glshare_unmap(&image, 1));
    linear_free(linear.memory);
    OK(glshare_object_destroy(image));
}

ON_EVERY_ROUTE(layouts_place_and_convert_values) {
    glshare_object image = create(&SQUARE);
    const float planes[] = {-1, 1, 1, -1, /**/ 1, 1, -1, -1, /**/ -1, -1, -1, 1};
    glshare_layout chw = layout_of(planes, sizeof planes);
    chw.element = GLSHARE_ELEMENT_F32, chw.order = GLSHARE_ORDER_PLANAR, chw.channels = 3;
    chw.range[0] = -1, chw.range[1] = 1, chw.flip = 1;
    OK(glshare_copy_from(image, &chw, rig.stream));
    SQUARE_IS(image, 255, 0, 0, 255, /**/ 0, 0, 255, 255, /**/ 0, 255, 0, 255, /**/ 255, 255, 0, 255);

    // The right column, from grey values that lie three apart.
    const uint16_t greys[] = {0, 0x1111, 0, 0, 0x2222};
    glshare_layout column = layout_of(greys, sizeof greys);
    column.element = GLSHARE_ELEMENT_U16, column.channels = 1, column.origin[0] = 1;
    column.offset = 1, column.row_pitch = 3;
    OK(glshare_copy_from(image, &column, rig.stream));
    SQUARE_IS(image, 255, 0, 0, 255, /**/ 17, 17, 17, 255, /**/ 0, 255, 0, 255, /**/ 34, 34, 34, 255);

    // Red and green of the left column, backwards, as halves.
    uint16_t halves[] = {7, 7, 7, 7, 7};
    glshare_layout backwards = layout_of(halves, sizeof halves);
    backwards.element = GLSHARE_ELEMENT_F16, backwards.order = GLSHARE_ORDER_STRIDED, backwards.channels = 2;
    backwards.extent[0] = 1, backwards.offset = 4, backwards.strides[1] = -3, backwards.strides[3] = -1;
    OK(glshare_copy_to(image, &backwards, rig.stream));
    linear_read(backwards.memory, halves, sizeof halves);
    SAME(halves, ((const uint16_t[]){0x3c00, 0, 7, 0, 0x3c00}), sizeof halves);

    OK(glshare_clear(image, 0, ((const double[]){0.2, 0.4, 0.6, 1}), rig.stream));
    SQUARE_IS(image, 51, 102, 153, 255, /**/ 51, 102, 153, 255, /**/ 51, 102, 153, 255, /**/ 51, 102, 153, 255);
    linear_free(chw.memory);
    linear_free(column.memory);
    linear_free(backwards.memory);
    OK(glshare_object_destroy(image));
}

ON_EVERY_ROUTE(nv12_follows_its_range_and_matrix) {
    glshare_object image = create(&SQUARE);
    const unsigned char bytes[] = {16, 235, 235, 16, /* grey */ 128, 128, /* reddish */ 128, 138};
    glshare_layout luma = layout_of(bytes, sizeof bytes);
    glshare_nv12 nv12 = {.size = sizeof nv12};
    OK(glshare_copy_from_nv12(image, &luma, &nv12, rig.stream));
    SQUARE_IS(image, 0, 0, 0, 255, /**/ 255, 255, 255, 255, /**/ 255, 255, 255, 255, /**/ 0, 0, 0, 255);

    // A V of 10 adds 14.02 to red and takes 7.14 from green in BT.601, and 15.75 and 4.68 in BT.709.
    nv12.full_range = 1, nv12.chroma_offset = 6, nv12.chroma_pitch = 2;
    OK(glshare_copy_from_nv12(image, &luma, &nv12, rig.stream));
    SQUARE_IS(image, 30, 9, 16, 255, /**/ 249, 228, 235, 255, /**/ 249, 228, 235, 255, /**/ 30, 9, 16, 255);
    nv12.matrix = GLSHARE_YUV_BT709, nv12.chroma_pitch = 0;
    OK(glshare_copy_from_nv12(image, &luma, &nv12, rig.stream));
    SQUARE_IS(image, 32, 11, 16, 255, /**/ 251, 230, 235, 255, /**/ 251, 230, 235, 255, /**/ 32, 11, 16, 255);
    nv12.chroma_offset = 0, nv12.chroma_pitch = 2;
    OK(glshare_copy_from_nv12(image, &luma, &nv12, rig.stream));
    SQUARE_IS(image, 16, 16, 16, 255, /**/ 235, 235, 235, 255, /**/ 235, 235, 235, 255, /**/ 16, 16, 16, 255);
    linear_free(luma.memory);
    OK(glshare_object_destroy(image));
}

ON_EVERY_ROUTE(every_element_type_gives_its_value) {
    const glshare_desc desc = {.size = sizeof desc, .format = GLSHARE_FORMAT_R32F, .width = 1, .height = 1};
    glshare_object image = create(&desc);
#define GIVES(code, type, value, wanted)                                 \
    do {                                                                 \
        glshare_layout layout = layout_of(&(type){value}, sizeof(type)); \
        layout.element = GLSHARE_ELEMENT_##code, layout.range[1] = 1;    \
        float found;                                                     \
        OK(glshare_copy_from(image, &layout, rig.stream));               \
        OK(glshare_download(image, 0, &found, sizeof found));            \
        CHECK(found == wanted);                                          \
        linear_free(layout.memory);                                      \
    } while (0)
    GIVES(BF16, uint16_t, 0xc040, -3);
    GIVES(F64, double, 0.25, 0.25f);
    GIVES(BOOL, uint8_t, 200, 1);
    GIVES(U32, uint32_t, 1u << 31, 0x1p31f);
    GIVES(U64, uint64_t, 1ull << 63, 0x1p63f);
    GIVES(I8, int8_t, -100, -100);
    GIVES(I16, int16_t, -30000, -30000);
    GIVES(I32, int32_t, -70000, -70000);
    GIVES(I64, int64_t, -(1ll << 40), -0x1p40f);
    OK(glshare_object_destroy(image));
}

ON_EVERY_ROUTE(bgr_and_an_automatic_range_are_flags) {
    glshare_object image = create(&SQUARE);
    const int32_t bgr[] = {10, 11, 15, /**/ 12, 13, 14, /**/ 10, 10, 10, /**/ 15, 10, 10};
    glshare_layout layout = layout_of(bgr, sizeof bgr);
    layout.element = GLSHARE_ELEMENT_I32, layout.channels = 3, layout.bgr = layout.auto_range = 1;
    OK(glshare_copy_from(image, &layout, rig.stream));
    SQUARE_IS(image, 255, 51, 0, 255, /**/ 204, 153, 102, 255, /**/ 0, 0, 0, 255, /**/ 0, 0, 255, 255);
    linear_free(layout.memory);
    OK(glshare_object_destroy(image));
}

ON_EVERY_ROUTE(each_plane_of_a_frame_has_its_own_memory) {
    glshare_object image = create(&SQUARE);
    const unsigned char y[] = {16, 235, 7, 235, 16}, u[] = {128}, v[] = {7, 138};
    glshare_yuv i420 = {.size = sizeof i420, .format = GLSHARE_VIDEO_I420, .matrix = GLSHARE_YUV_BT709, .full_range = 1,
                        .planes = {linear_new(y, 5), linear_new(u, 1), linear_new(v, 2)}, .bytes = {5, 1, 2},
                        .pitches = {3}, .offsets = {0, 0, 1}};
    OK(glshare_copy_from_yuv(image, &i420, rig.stream));
    SQUARE_IS(image, 32, 11, 16, 255, /**/ 251, 230, 235, 255, /**/ 251, 230, 235, 255, /**/ 32, 11, 16, 255);

    unsigned char found[6] = {0};
    glshare_yuv nv12 = {.size = sizeof nv12, .matrix = GLSHARE_YUV_BT709, .full_range = 1,
                        .planes = {linear_new(found, 6)}, .bytes = {6}};
    OK(glshare_copy_to_yuv(image, &nv12, rig.stream));
    linear_read(nv12.planes[0], found, 6);
    SAME(found, ((const unsigned char[]){16, 235, 235, 16, 128, 138}), 6);
    for (int plane = 0; plane < 3; plane++) linear_free(i420.planes[plane]);
    linear_free(nv12.planes[0]);
    OK(glshare_object_destroy(image));
}

ON_EVERY_ROUTE(many_copies_run_in_order_or_not_at_all) {
    glshare_object first = create(&IMAGE), second = create(&IMAGE), buffer = create(&BUFFER);
    Frame one = stamp(1), two = stamp(2), found;
    glshare_layout in[] = {layout_of(&one, BYTES), layout_of(&two, BYTES)};
    glshare_layout out[] = {layout_of(&one, BYTES), layout_of(&one, BYTES), layout_of(&one, BYTES)};
    upload(second, stamp(3));
    upload(buffer, stamp(4));
    glshare_copy copies[] = {
        {.size = sizeof *copies, .object = second, .destination = &out[0]},
        {.size = sizeof *copies, .object = first, .source = &in[0]},
        {.size = sizeof *copies, .object = second, .source = &out[0]},
        {.size = sizeof *copies, .object = first, .source = &in[1]},
        {.size = sizeof *copies, .object = first, .destination = &out[1]},
        {.size = sizeof *copies, .object = buffer, .destination = &out[2]},
        {.size = sizeof *copies, .object = buffer, .source = &in[0], .buffer_offset = 4},
    };
    FAILS(glshare_copy_all(copies, 7, rig.stream), INVALID_ARGUMENT, "copy 6");
    HOLDS(gl_read(first), 0);
    copies[6].buffer_offset = 0;
    OK(glshare_copy_all(copies, 7, rig.stream));
    HOLDS(gl_read(first), 2);
    HOLDS(gl_read(second), 3);
    HOLDS(gl_read(buffer), 1);
    for (uint32_t index = 0; index < 3; index++) {
        linear_read(out[index].memory, &found, BYTES);
        HOLDS(found, ((const uint32_t[]){3, 2, 4})[index]);
    }

    // An object that is mapped stays so, beside one that is not.
    OK(glshare_map(&first, NULL, 1, rig.stream));
    copies[2].source = &in[1];
    OK(glshare_copy_all(copies + 1, 2, rig.stream));
    HOLDS(gl_read(second), 2);
    HOLDS(device_read(first), 1);
    OK(glshare_unmap(&first, 1));

    OK(glshare_copy_all(NULL, 0, rig.stream));
    FAILS(glshare_copy_all(NULL, 1, rig.stream), INVALID_ARGUMENT, "null");
    copies[0].source = &in[0];
    FAILS(glshare_copy_all(copies, 1, rig.stream), INVALID_ARGUMENT, "exactly one");
    in[0].flip = 1;
    FAILS(glshare_copy_all(copies + 6, 1, rig.stream), INVALID_ARGUMENT, "as they are");
    for (int index = 0; index < 5; index++) linear_free((index < 2 ? in[index] : out[index - 2]).memory);
    OK(glshare_object_destroy(first));
    OK(glshare_object_destroy(second));
    OK(glshare_object_destroy(buffer));
}

ON_HOST(a_layout_that_does_not_fit_is_refused) {
    Frame frame = stamp(1);
    glshare_object image = create(&IMAGE), buffer = create(&BUFFER);
    const glshare_layout whole = {.size = sizeof whole, .memory = &frame, .bytes = BYTES};
#define REFUSED(change, words)                                                   \
    do {                                                                         \
        glshare_layout layout = whole;                                           \
        layout.change;                                                           \
        FAILS(glshare_copy_from(image, &layout, NULL), INVALID_ARGUMENT, words); \
        FAILS(glshare_copy_to(image, &layout, NULL), INVALID_ARGUMENT, words);   \
    } while (0)
    REFUSED(memory = NULL, "null");
    REFUSED(bytes = BYTES - 1, "363");
    REFUSED(offset = SIZE_MAX, "reaches");
    REFUSED(row_pitch = 1, "pitch");
    REFUSED(element = 99, "GLSHARE_ELEMENT_");
    REFUSED(order = 9, "GLSHARE_ORDER_");
    REFUSED(channels = 5, "5 channels");
    REFUSED(level = 99, "level");
    REFUSED(origin[0] = WIDTH, "does not fit");
    REFUSED(extent[1] = UINT32_MAX, "does not fit");
    REFUSED(reserved = 1, "reserved");
    FAILS(glshare_copy_from(buffer, &whole, NULL), INVALID_ARGUMENT, "buffer");
    FAILS(glshare_copy_from_nv12(image, &whole, &(glshare_nv12){.size = sizeof(glshare_nv12), .matrix = 9}, NULL),
          INVALID_ARGUMENT, "GLSHARE_YUV_");
    REFUSED(auto_range = layout.range[1] = 1, "only one");
    glshare_yuv yuv = {.size = sizeof yuv, .planes = {&frame}, .bytes = {TEXELS}};
    FAILS(glshare_copy_from_yuv(image, &yuv, NULL), INVALID_ARGUMENT, "plane 1 reaches");
    yuv.format = 9;
    FAILS(glshare_copy_to_yuv(image, &yuv, NULL), INVALID_ARGUMENT, "GLSHARE_VIDEO_");
    FAILS(glshare_copy_to_yuv(image, NULL, NULL), INVALID_ARGUMENT, "null");
    HOLDS(frame, 1);
    HOLDS(download(image), 0);
    OK(glshare_object_destroy(image));
    OK(glshare_object_destroy(buffer));
}
