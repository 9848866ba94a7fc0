// The conversions of ptx/convert.cu in OpenCL C, step for step, so that both give the same bits.
// src/hal/conversion.rs explains the parameters. GEOMETRY is given when the program is built.

#pragma OPENCL FP_CONTRACT OFF

enum {
    U8 = 0x01, U16 = 0x02, U32 = 0x04, U64 = 0x08, I8 = 0x11, I16 = 0x12, I32 = 0x14, I64 = 0x18,
    F16 = 0x22, F32 = 0x24, F64 = 0x28, BF16 = 0x32, BOOL = 0x41
};
enum { SCALED, STRETCHED, WHOLE };
enum { SEARCH_ROWS = 16 };

typedef struct {
    long offset, strides[4], chroma_offsets[2], chroma_pitches[2];
    uint chroma_step, chroma_shift, origin[3], size[3], flip;
    uint element, channels, bgr, component, image_channels, geometry, arithmetic;
    float scale, bias, opaque, weights[5];
    uint fill[4];
} Parameters;

// ---- Numbers

// A device without doubles is never given any.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define IF_DOUBLE(type, result) if (type == F64) return result
#else
#define IF_DOUBLE(type, result)
#endif

uint size_of(uint type) { return type & 15; }
bool has_sign(uint type) { return type >> 4 == 1; }

long widen(ulong bits, uint type) {
    uint unused = 64 - 8 * size_of(type);
    return has_sign(type) ? (long)(bits << unused) >> unused : (long)min(bits, (ulong)LONG_MAX);
}

long narrow(long whole, uint type) {
    long high = ULONG_MAX >> max(64 - 8 * size_of(type) + has_sign(type), 1u);
    return clamp(whole, has_sign(type) ? ~high : 0L, high);
}

// Not every driver's saturating conversion turns NaN into 0, or is right at the limits.
#define ROUNDED(value) \
    (isnan(value) ? 0 : (value) >= 0x1p63f ? LONG_MAX : (value) <= -0x1p63f ? LONG_MIN : (long)rint(value))

float decode(ulong bits, uint type) {
    ushort low = bits;
    if (type == F32) return as_float((uint)bits);
    if (type <= U32) return (uint)bits;
    if (type == F16) return vload_half(0, (__private half *)&low);
    if (type == BF16) return as_float((uint)bits << 16);
    IF_DOUBLE(type, (float)as_double(bits));
    if (type == BOOL) return bits != 0;
    return type == U64 ? (float)bits : (float)widen(bits, type);
}

ulong encode(float value, uint type) {
    uint bits = as_uint(value);
    if (type == F32) return bits;
    if (type <= U16) return (uint)rint(fmin(fmax(value, 0.0f), type == U8 ? 255.0f : 65535.0f));
    if (type == F16) {
        ushort half_bits;
        vstore_half_rte(value, 0, (__private half *)&half_bits);
        return half_bits;
    }
    if (type == BF16) return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    IF_DOUBLE(type, as_ulong((double)value));
    if (type == BOOL) return fabs(value) > 0.0f;
    if (type == U64) return value >= 0x1p64f ? ULONG_MAX : (ulong)rint(fmax(value, 0.0f));
    return narrow(ROUNDED(value), type);
}

long to_whole(ulong bits, uint type) {
    IF_DOUBLE(type, ROUNDED(as_double(bits)));
    return type == BOOL ? bits != 0 : widen(bits, type);
}

ulong from_whole(long whole, uint type) {
    IF_DOUBLE(type, as_ulong((double)whole));
    return type == BOOL ? whole != 0 : narrow(whole, type);
}

uint key_of(float value) { return as_uint(value) ^ (as_int(value) >> 31 | 1u << 31); }
float value_of(uint key) { return as_float(key ^ (as_int(~key) >> 31 | 1u << 31)); }

// ---- Images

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
#define TEXEL(x, y) AT(p->origin[0] + (x), p->origin[1] + (p->flip ? p->size[1] - 1 - (y) : (y)), p->origin[2] + Z)

// OpenCL's images take values and not bits. Each is one that the image holds exactly, since a write may round either
// way.
void write_texel(__write_only IMAGE image, const Parameters *p, const ulong *c) {
    uint type = p->component;
    uint4 bits = (uint4)(c[0], c[1], c[2], c[3]);
    ushort4 halves = convert_ushort4(bits);
    int unused = 32 - 8 * size_of(type);
    if (p->opaque > 1.0f) write_imagef(image, TEXEL(X, Y), convert_float4(bits) / p->opaque);
    else if (type == F32) write_imagef(image, TEXEL(X, Y), as_float4(bits));
    else if (type == F16) write_imagef(image, TEXEL(X, Y), vload_half4(0, (__private half *)&halves));
    else if (has_sign(type)) write_imagei(image, TEXEL(X, Y), as_int4(bits << unused) >> unused);
    else write_imageui(image, TEXEL(X, Y), bits);
}

bool holds_integers(const Parameters *p) { return p->opaque == 1.0f && p->component < F16; }

long4 read_wholes(__read_only IMAGE image, const Parameters *p, uint x, uint y) {
    if (has_sign(p->component)) return convert_long4(read_imagei(image, TEXEL(x, y)));
    return convert_long4(read_imageui(image, TEXEL(x, y)));
}

float4 read_values(__read_only IMAGE image, const Parameters *p, uint x, uint y) {
    if (holds_integers(p)) return convert_float4(read_wholes(image, p, x, y));
    float4 texel = read_imagef(image, TEXEL(x, y));
    return p->opaque > 1.0f ? rint(texel * p->opaque) : texel;
}

// ---- Strided memory

// Every kernel has the same arguments, so that all are launched alike.
#define ARGUMENTS __global uchar *memory, __global uchar *second, __global uchar *third, Parameters p

long place(const Parameters *p, uint x, uint y, uint c) {
    uint channel = p->bgr && c % 2 == 0 ? 2 - c : c;
    return p->offset + x * p->strides[0] + y * p->strides[1] + Z * p->strides[2] + channel * p->strides[3];
}

ulong load(__global const uchar *at, uint type) {
    if (size_of(type) == 1) return *at;
    if (size_of(type) == 2) return *(__global const ushort *)at;
    return size_of(type) == 4 ? *(__global const uint *)at : *(__global const ulong *)at;
}

void store(__global uchar *at, uint type, ulong bits) {
    if (size_of(type) == 1) *at = bits;
    else if (size_of(type) == 2) *(__global ushort *)at = bits;
    else if (size_of(type) == 4) *(__global uint *)at = bits;
    else *(__global ulong *)at = bits;
}

__kernel void to_image(__write_only IMAGE image, ARGUMENTS) {
    if (OUTSIDE) return;
    float scale = p.scale, bias = p.bias, gain = 1.0f;
    if (p.arithmetic == STRETCHED) {
        uint2 keys = *(__global const uint2 *)second;
        float low = keys.x ? value_of(~keys.y) * 0.5f : 0.0f, high = keys.x ? value_of(keys.x) * 0.5f : 0.0f;
        scale = 0.5f, bias = 0.0f - low, gain = high > low ? fmin(p.opaque / (high - low), 3e38f) : p.opaque;
    }
    ulong c[4] = {0, 0, 0, encode(p.opaque, p.component)};
#pragma unroll
    for (uint i = 0; i < 4; i++) {
        if (i >= p.channels) break;
        ulong bits = load(memory + place(&p, X, Y, i), p.element);
        if (p.arithmetic == WHOLE) c[i] = narrow(to_whole(bits, p.element), p.component);
        else c[i] = encode((decode(bits, p.element) * scale + bias) * gain, p.component);
    }
    if (p.channels == 1 && p.image_channels == 4) c[1] = c[2] = c[0];
    write_texel(image, &p, c);
}

__kernel void from_image(__read_only IMAGE image, ARGUMENTS) {
    if (OUTSIDE) return;
    long4 wholes = 0;
    float4 values = 0.0f;
    if (p.arithmetic == WHOLE) wholes = read_wholes(image, &p, X, Y);
    else values = read_values(image, &p, X, Y) * p.scale + p.bias;
    for (uint i = 0; i < p.channels; i++, wholes = wholes.yzwx, values = values.yzwx) {
        ulong bits = p.arithmetic == WHOLE ? from_whole(wholes.x, p.element) : encode(values.x, p.element);
        store(memory + place(&p, X, Y, i), p.element, bits);
    }
}

__kernel void find_extremes(__read_only IMAGE image, ARGUMENTS) {
    if (X >= p.size[0]) return;
    uint greatest = 0, least = 0;
    for (uint y = Y * SEARCH_ROWS; y < min((Y + 1) * SEARCH_ROWS, p.size[1]); y++) {
        for (uint i = 0; i < p.channels; i++) {
            float value = decode(load(memory + place(&p, X, y, i), p.element), p.element);
            if (isfinite(value)) greatest = max(greatest, key_of(value)), least = max(least, ~key_of(value));
        }
    }
    volatile __global uint *extremes = (volatile __global uint *)second;
    if (greatest > extremes[0]) atomic_max(extremes, greatest);
    if (least > extremes[1]) atomic_max(extremes + 1, least);
}

__kernel void fill_image(__write_only IMAGE image, ARGUMENTS) {
    if (OUTSIDE) return;
    ulong c[4] = {p.fill[0], p.fill[1], p.fill[2], p.fill[3]};
    write_texel(image, &p, c);
}

// ---- Video

#define CHROMA(which, x, y) \
    (p.chroma_offsets[which] + ((y) >> p.chroma_shift) * p.chroma_pitches[which] + (x) / 2 * p.chroma_step)
#define NO_COLOUR (p.element == U8 ? 128.0f : 512.0f)

float load_sample(__global const uchar *at, uint type) { return type == U8 ? *at : *(__global const ushort *)at >> 6; }

void store_sample(__global uchar *at, uint type, float value) {
    store(at, type, type == U8 ? encode(value, U8) : encode(fmin(value, 1023.0f), U16) << 6);
}

__kernel void yuv_to_image(__write_only IMAGE image, ARGUMENTS) {
    if (OUTSIDE) return;
    float u = load_sample(second + CHROMA(0, X, Y), p.element) - NO_COLOUR;
    float v = load_sample(third + CHROMA(1, X, Y), p.element) - NO_COLOUR;
    float luma = load_sample(memory + place(&p, X, Y, 0), p.element) * p.scale + p.bias;
    float4 texel = (float4)(luma + p.weights[0] * v, luma + p.weights[1] * u + p.weights[2] * v,
                            luma + p.weights[3] * u, p.opaque);
    texel = clamp(texel, 0.0f, p.opaque);
    ulong c[4] = {encode(texel.x, p.component), encode(texel.y, p.component), encode(texel.z, p.component),
                  encode(texel.w, p.component)};
    write_texel(image, &p, c);
}

__kernel void yuv_from_image(__read_only IMAGE image, ARGUMENTS) {
    uint left = 2 * X, top = Y << p.chroma_shift;
    if (left >= p.size[0] || top >= p.size[1]) return;
    float blue = 0.0f, red = 0.0f;
    for (uint i = 0; i < 4; i++) {
        uint x = min(left + i % 2, p.size[0] - 1), y = min(top + i / 2 * p.chroma_shift, p.size[1] - 1);
        float4 c = fmin(fmax(read_values(image, &p, x, y), 0.0f), p.opaque);
        float luma = p.weights[0] * c.x + p.weights[1] * c.y + p.weights[2] * c.z;
        store_sample(memory + place(&p, x, y, 0), p.element, luma * p.scale + p.bias);
        blue += c.z - luma, red += c.x - luma;
    }
    store_sample(second + CHROMA(0, left, top), p.element, blue * p.weights[3] + NO_COLOUR);
    store_sample(third + CHROMA(1, left, top), p.element, red * p.weights[4] + NO_COLOUR);
}
