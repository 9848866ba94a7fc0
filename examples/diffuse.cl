// What ptx/examples/diffuse.cu does, for OpenCL. The sum is of whole bytes, so that every device rounds alike.

constant sampler_t CLAMPED = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

int4 bytes(read_only image2d_t picture, int x, int y) {
    return convert_int4(255.0f * read_imagef(picture, CLAMPED, (int2)(x, y)) + 0.5f);
}

kernel void diffuse(read_only image2d_t from, write_only image2d_t to) {
    int x = get_global_id(0), y = get_global_id(1);
    int4 around = bytes(from, x - 1, y) + bytes(from, x + 1, y) + bytes(from, x, y - 1) + bytes(from, x, y + 1);
    write_imagef(to, (int2)(x, y), convert_float4((4 * bytes(from, x, y) + around + 4) >> 3) / 255.0f);
}
