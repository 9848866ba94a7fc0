// The conversions of ptx/convert.cu in OpenCL C, step for step, so that both give the same bits.
// src/backend/conversion.rs explains the parameters. GEOMETRY is given when the program is built.

#pragma OPENCL FP_CONTRACT OFF

enum { UNORM8, UNORM16, F16, F32, U8, U16, U32, I8, I16, I32 };

typedef struct {
    long offset, strides[4], chroma[2];
    uint origin[3], size[3], flip, element, channels, component, image_channels, geometry;
    float scale, bias, opaque, weights[4];
    uint fill[4];
} Parameters;

#if GEOMETRY == 0
#define IMAGE image2d_t
#define AT(x, y, z) (int2)(x, y)
#else
#define AT(x, y, z) (int4)(x, y, z, 0)
#if GEOMETRY == 1
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
#define IMAGE image3d_t
#else
#define IMAGE image2d_array_t
#endif
#endif

#define X ((uint)get_global_id(0))
#define Y ((uint)get_global_id(1))
#define Z ((uint)get_global_id(2))
#define OUTSIDE (X >= p.size[0] || Y >= p.size[1])
#define TEXEL AT(p.origin[0] + X, p.origin[1] + (p.flip ? p.size[1] - 1 - Y : Y), p.origin[2] + Z)
#define PLACE (p.offset + X * p.strides[0] + Y * p.strides[1] + Z * p.strides[2])

// Image writes may round either way, so values are rounded here to ones that they keep.
float4 to_half_precision(float4 value) {
    ushort4 bits;
    vstore_half4_rte(value, 0, (__private half *)&bits);
    return vload_half4(0, (__private half *)&bits);
}

// Normalised channels count in their stored units, of which `opaque` is the largest.
#define WRITE(v)                                                                                      \
    switch (p.component) {                                                                            \
    case UNORM8: case UNORM16:                                                                        \
        write_imagef(image, TEXEL, rint(fmin(fmax(v, 0.0f), p.opaque)) / p.opaque); break;            \
    case F16: write_imagef(image, TEXEL, to_half_precision(v)); break;                                \
    case F32: write_imagef(image, TEXEL, v); break;                                                   \
    case U8: write_imageui(image, TEXEL, convert_uint4(convert_uchar4_sat_rte(NUMBER(v)))); break;    \
    case U16: write_imageui(image, TEXEL, convert_uint4(convert_ushort4_sat_rte(NUMBER(v)))); break;  \
    case U32: write_imageui(image, TEXEL, convert_uint4_sat_rte(NUMBER(v))); break;                   \
    case I8: write_imagei(image, TEXEL, convert_int4(convert_char4_sat_rte(NUMBER(v)))); break;       \
    case I16: write_imagei(image, TEXEL, convert_int4(convert_short4_sat_rte(NUMBER(v)))); break;     \
    default: write_imagei(image, TEXEL, convert_int4_sat_rte(NUMBER(v)));                             \
    }
// Not every driver's saturating conversion turns NaN into 0.
#define NUMBER(v) select(v, (float4)(0.0f), isnan(v))

__kernel void to_image(__write_only IMAGE image, __global const uchar *memory, Parameters p) {
    if (OUTSIDE) return;
    float v[4] = {0.0f, 0.0f, 0.0f, p.opaque};
    for (uint c = 0; c < p.channels; c++) {
        __global const uchar *at = memory + PLACE + c * p.strides[3];
        float value = p.element == 0   ? (float)*at
                      : p.element == 1 ? (float)*(__global const ushort *)at
                      : p.element == 2 ? vload_half(0, (__global const half *)at)
                                       : *(__global const float *)at;
        v[c] = value * p.scale + p.bias;
    }
    if (p.channels == 1 && p.image_channels == 4) v[1] = v[2] = v[0];
    float4 texel = (float4)(v[0], v[1], v[2], v[3]);
    WRITE(texel)
}

__kernel void from_image(__read_only IMAGE image, __global uchar *memory, Parameters p) {
    if (OUTSIDE) return;
    float4 texel;
    if (p.component <= UNORM16) texel = rint(read_imagef(image, TEXEL) * p.opaque);
    else if (p.component <= F32) texel = read_imagef(image, TEXEL);
    else if (p.component <= U32) texel = convert_float4(read_imageui(image, TEXEL));
    else texel = convert_float4(read_imagei(image, TEXEL));
    float v[4] = {texel.x, texel.y, texel.z, texel.w};
    for (uint c = 0; c < p.channels; c++) {
        float value = v[c] * p.scale + p.bias;
        __global uchar *at = memory + PLACE + c * p.strides[3];
        if (p.element == 0) *at = convert_uchar_sat_rte(fmax(value, 0.0f));
        else if (p.element == 1) *(__global ushort *)at = convert_ushort_sat_rte(fmax(value, 0.0f));
        else if (p.element == 2) vstore_half_rte(value, 0, (__global half *)at);
        else *(__global float *)at = value;
    }
}

__kernel void nv12_to_image(__write_only IMAGE image, __global const uchar *memory, Parameters p) {
    if (OUTSIDE) return;
    __global const uchar *chroma = memory + p.chroma[0] + Y / 2 * p.chroma[1] + (X & ~1u);
    float u = chroma[0] - 128.0f, v = chroma[1] - 128.0f, luma = memory[PLACE] * p.scale + p.bias;
    float4 texel = (float4)(luma + p.weights[0] * v, luma + p.weights[1] * u + p.weights[2] * v,
                            luma + p.weights[3] * u, p.opaque);
    texel = clamp(texel, 0.0f, p.opaque);
    WRITE(texel)
}

// It has the arguments of the others, so that all are launched alike.
__kernel void fill_image(__write_only IMAGE image, __global const uchar *memory, Parameters p) {
    if (OUTSIDE) return;
    uint4 bits = (uint4)(p.fill[0], p.fill[1], p.fill[2], p.fill[3]);
    ushort4 halves = convert_ushort4(bits);
    if (p.component <= UNORM16) write_imagef(image, TEXEL, convert_float4(bits) / p.opaque);
    else if (p.component == F16) write_imagef(image, TEXEL, vload_half4(0, (__private half *)&halves));
    else if (p.component == F32) write_imagef(image, TEXEL, as_float4(bits));
    else if (p.component <= U32) write_imageui(image, TEXEL, bits);
    else if (p.component == I8) write_imagei(image, TEXEL, convert_int4(as_char4(convert_uchar4(bits))));
    else if (p.component == I16) write_imagei(image, TEXEL, convert_int4(as_short4(halves)));
    else write_imagei(image, TEXEL, as_int4(bits));
}
