// Copies between an image and linear memory. src/hal/conversion.rs explains the parameters. The same conversions are in
// src/devices/opencl/convert.cl and src/devices/host/convert/, and tests hold all three to the same bits.

enum Type : unsigned {
    U8 = 0x01, U16 = 0x02, U32 = 0x04, U64 = 0x08, I8 = 0x11, I16 = 0x12, I32 = 0x14, I64 = 0x18,
    F16 = 0x22, F32 = 0x24, F64 = 0x28, BF16 = 0x32, BOOL = 0x41
};
enum Geometry : unsigned { FLAT, VOLUME, LAYERS, CUBE };
enum Arithmetic : unsigned { SCALED, STRETCHED, WHOLE };

struct Parameters {
    long long offset, strides[4], chroma_offsets[2], chroma_pitches[2];
    unsigned chroma_step, chroma_shift, origin[3], size[3], flip;
    unsigned element, channels, bgr, component, image_channels, geometry, arithmetic;
    float scale, bias, opaque, weights[5];
    unsigned fill[4];
};

struct Job {
    cudaSurfaceObject_t surface;
    char *memories[3];
    Parameters p;
};

// If there are several jobs, each has one layer, and the grid's third axis counts jobs.
struct Jobs {
    Job all[16];
    unsigned long long count;
};

typedef unsigned long long Bits;

// The rows that each thread takes: in most kernels, in the two for RGBA8, and in the search for extremes.
constexpr unsigned ROWS = 4, RGBA8_ROWS = 2, SEARCH_ROWS = 16;

#define INLINE static __device__ __forceinline__
#define EACH(i, count) _Pragma("unroll") for (unsigned i = 0; i < (count); i++)

// ---- Numbers

#ifdef GLSHARE_HOST_KERNELS
INLINE float from_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
INLINE unsigned short to_half(float value) { return __builtin_bit_cast(unsigned short, (_Float16)value); }
INLINE unsigned to_byte(float value) { return __float2int_rn(fminf(fmaxf(value, 0.0f), 255.0f)); }
INLINE bool gather_greatest(unsigned &) { return true; }
#else
INLINE float from_half(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
INLINE unsigned short to_half(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
INLINE unsigned to_byte(float value) {
    unsigned byte;
    asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(byte) : "f"(value));
    return byte;
}
// Gives every thread of a warp the warp's greatest key, and picks one thread to report it.
INLINE bool gather_greatest(unsigned &key) {
    EACH(step, 5) key = max(key, __shfl_xor_sync(~0u, key, 1 << step));
    return threadIdx.x % 32 == 0;
}
#endif

INLINE unsigned size_of(unsigned type) { return type & 15; }
INLINE bool is_signed(unsigned type) { return type >> 4 == 1; }

INLINE unsigned to_bf16(float value) {
    unsigned bits = __float_as_uint(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// An integer's value. A u64 that is too large for the result is too large for every image as well.
INLINE long long widen(Bits bits, unsigned type) {
    unsigned unused = 64 - 8 * size_of(type);
    return is_signed(type) ? (long long)(bits << unused) >> unused : (long long)min(bits, ~0ull >> 1);
}

// The nearest integer of a type. Its bits beyond the type's size are of no account.
INLINE Bits narrow(long long whole, unsigned type) {
    long long high = ~0ull >> max(64 - 8 * size_of(type) + is_signed(type), 1u);
    return min(max(whole, is_signed(type) ? ~high : 0ll), high);
}

// Each of these two converts several values, so that it looks at the type only once. `InImage` leaves out the types
// that no image has.
template <bool InImage, unsigned N>
INLINE void decode(const Bits (&bits)[N], unsigned type, float (&values)[N]) {
    if (type == F32) EACH(i, N) values[i] = __uint_as_float(bits[i]);
    else if (type <= U32) EACH(i, N) values[i] = (unsigned)bits[i];
    else if (type == F16) EACH(i, N) values[i] = from_half(bits[i]);
    else if (!InImage && type == BF16) EACH(i, N) values[i] = __uint_as_float((unsigned)bits[i] << 16);
    else if (!InImage && type == F64) EACH(i, N) values[i] = __longlong_as_double(bits[i]);
    else if (!InImage && type == BOOL) EACH(i, N) values[i] = bits[i] != 0;
    else if (!InImage && type == U64) EACH(i, N) values[i] = bits[i];
    else EACH(i, N) values[i] = widen(bits[i], I8 - 1 + size_of(type));
}

template <bool InImage, unsigned N>
INLINE void encode(const float (&values)[N], unsigned type, Bits (&bits)[N]) {
    if (type == U8) EACH(i, N) bits[i] = to_byte(values[i]);
    else if (type == F32) EACH(i, N) bits[i] = __float_as_uint(values[i]);
    else if (type == F16) EACH(i, N) bits[i] = to_half(values[i]);
    else if (!InImage && type == BF16) EACH(i, N) bits[i] = to_bf16(values[i]);
    else if (!InImage && type == F64) EACH(i, N) bits[i] = __double_as_longlong(values[i]);
    else if (!InImage && type == BOOL) EACH(i, N) bits[i] = fabsf(values[i]) > 0.0f;
    else if (!InImage && type == U64) EACH(i, N) bits[i] = __float2ull_rn(fmaxf(values[i], 0.0f));
    else EACH(i, N) bits[i] = narrow(values[i] != values[i] ? 0 : __float2ll_rn(values[i]), type);
}

INLINE long long to_whole(Bits bits, unsigned type) {
    double value = __longlong_as_double(bits);
    if (type == F64) return value != value ? 0 : __double2ll_rn(value);
    return type == BOOL ? bits != 0 : widen(bits, type);
}

INLINE Bits from_whole(long long whole, unsigned type) {
    if (type == F64) return __double_as_longlong(whole);
    return type == BOOL ? whole != 0 : narrow(whole, type);
}

// A key orders finite floats as unsigned integers, and none has the key 0. The extremes are the greatest key, and the
// greatest complement of a key.
INLINE unsigned key_of(float value) { return __float_as_uint(value) ^ (__float_as_int(value) >> 31 | 1u << 31); }
INLINE float value_of(unsigned key) { return __uint_as_float(key ^ ((int)~key >> 31 | 1u << 31)); }

struct Scaling {
    float scale, bias, gain;
    __device__ float operator()(float value) const { return (value * scale + bias) * gain; }
};

INLINE Scaling scaling_of(const Job &job) {
    if (job.p.arithmetic != STRETCHED) return {job.p.scale, job.p.bias, 1.0f};
    uint2 keys = *(const uint2 *)job.memories[1];
    float low = keys.x ? value_of(~keys.y) * 0.5f : 0.0f, high = keys.x ? value_of(keys.x) * 0.5f : 0.0f;
    return {0.5f, 0.0f - low, high > low ? fminf(job.p.opaque / (high - low), 3e38f) : job.p.opaque};
}

// ---- Images

template <bool Write, class Texel>
INLINE void access(Texel &texel, const Job &job, int x, int y, int z) {
    unsigned geometry = job.p.geometry;
    x *= sizeof(Texel);
    if (Write) {
        if (geometry == FLAT) surf2Dwrite(texel, job.surface, x, y);
        else if (geometry == VOLUME) surf3Dwrite(texel, job.surface, x, y, z);
        else if (geometry == LAYERS) surf2DLayeredwrite(texel, job.surface, x, y, z);
        else surfCubemapwrite(texel, job.surface, x, y, z);
    } else {
        if (geometry == FLAT) texel = surf2Dread<Texel>(job.surface, x, y);
        else if (geometry == VOLUME) texel = surf3Dread<Texel>(job.surface, x, y, z);
        else if (geometry == LAYERS) texel = surf2DLayeredread<Texel>(job.surface, x, y, z);
        else texel = surfCubemapread<Texel>(job.surface, x, y, z);
    }
}

INLINE unsigned image_row(const Parameters &p, unsigned y) { return p.origin[1] + (p.flip ? p.size[1] - 1 - y : y); }

// Moves the bytes of the texel that (x, y, z) of the region stands for, from or to the start of `words`.
template <bool Write>
INLINE void access_texel(uint4 &words, const Job &job, unsigned x, unsigned y, unsigned z) {
    x += job.p.origin[0], y = image_row(job.p, y), z += job.p.origin[2];
    unsigned bytes = size_of(job.p.component) * job.p.image_channels;
    if (bytes == 4) {
        access<Write>(words.x, job, x, y, z);
    } else if (bytes == 8) {
        uint2 texel = make_uint2(words.x, words.y);
        access<Write>(texel, job, x, y, z);
        words.x = texel.x, words.y = texel.y;
    } else if (bytes == 16) {
        access<Write>(words, job, x, y, z);
    } else if (bytes == 2) {
        unsigned short texel = words.x;
        access<Write>(texel, job, x, y, z);
        words.x = texel;
    } else {
        unsigned char texel = words.x;
        access<Write>(texel, job, x, y, z);
        words.x = texel;
    }
}

INLINE unsigned pack_bytes(unsigned r, unsigned g, unsigned b, unsigned a) {
    return __byte_perm(__byte_perm(r, g, 0x40), __byte_perm(b, a, 0x40), 0x5410);
}

INLINE void write_texel(const Job &job, unsigned x, unsigned y, unsigned z, const Bits *c) {
    uint4 w = make_uint4(c[0], c[1], c[2], c[3]);
    if (size_of(job.p.component) == 1) w.x = pack_bytes(w.x, w.y, w.z, w.w);
    if (size_of(job.p.component) == 2) w.x = __byte_perm(w.x, w.y, 0x5410), w.y = __byte_perm(w.z, w.w, 0x5410);
    access_texel<true>(w, job, x, y, z);
}

INLINE void read_texel(const Job &job, unsigned x, unsigned y, unsigned z, Bits (&c)[4]) {
    uint4 w = make_uint4(0, 0, 0, 0);
    access_texel<false>(w, job, x, y, z);
    if (size_of(job.p.component) == 1) w = make_uint4(w.x & 0xff, w.x >> 8 & 0xff, w.x >> 16 & 0xff, w.x >> 24);
    if (size_of(job.p.component) == 2) w = make_uint4(w.x & 0xffff, w.x >> 16, w.y & 0xffff, w.y >> 16);
    c[0] = w.x, c[1] = w.y, c[2] = w.z, c[3] = w.w;
}

// ---- Strided memory

INLINE unsigned column() { return blockIdx.x * blockDim.x + threadIdx.x; }
INLINE unsigned first_row(unsigned rows) { return (blockIdx.y * blockDim.y + threadIdx.y) * rows; }

// Runs `work` for this thread's rows, `step` at a time.
template <class Work>
INLINE void for_rows(const Parameters &p, unsigned rows, unsigned step, Work work) {
    if (column() >= p.size[0]) return;
#pragma unroll 1
    for (unsigned y = first_row(rows); y < min(first_row(rows) + rows, p.size[1]); y += step) work(column(), y);
}

INLINE char *place(const Job &job, unsigned x, unsigned y, unsigned z) {
    return job.memories[0] + job.p.offset + x * job.p.strides[0] + y * job.p.strides[1] + z * job.p.strides[2];
}

// The bytes from a texel's place to its red, green, blue or alpha.
INLINE long long channel_offset(const Parameters &p, unsigned c) {
    return (p.bgr && c % 2 == 0 ? 2 - c : c) * p.strides[3];
}

// Loads a texel and the one below it, so that enough loads are in flight to keep the memory busy. The last row stands
// in for the one below it, and the first channel for any that the memory lacks.
INLINE void load_pair(const Job &job, unsigned x, unsigned y, unsigned z, Bits (&bits)[8]) {
    const Parameters &p = job.p;
    const char *first = place(job, x, y, z), *at[8];
    long long down = y + 1 < p.size[1] ? p.strides[1] : 0;
    EACH(i, 8) at[i] = first + i / 4 * down + (i % 4 < p.channels ? channel_offset(p, i % 4) : 0);
    if (size_of(p.element) == 4) EACH(i, 8) bits[i] = __ldg((const unsigned *)at[i]);
    else if (size_of(p.element) == 1) EACH(i, 8) bits[i] = __ldg((const unsigned char *)at[i]);
    else if (size_of(p.element) == 2) EACH(i, 8) bits[i] = __ldg((const unsigned short *)at[i]);
    else EACH(i, 8) bits[i] = __ldg((const Bits *)at[i]);
}

template <class T>
INLINE void store_texel(const Parameters &p, char *first, const Bits (&bits)[4]) {
    EACH(c, 4) if (c < p.channels) *(T *)(first + channel_offset(p, c)) = bits[c];
}

// Gives the channels that the memory lacks their values. One channel into four is grey.
template <class T>
INLINE void complete(const Parameters &p, T *texel, T opaque) {
    bool grey = p.channels == 1 && p.image_channels == 4;
    EACH(c, 2) if (c + 1 >= p.channels) texel[c + 1] = grey ? texel[0] : 0;
    if (p.channels < 4) texel[3] = opaque;
}

extern "C" __global__ void to_image(const Jobs jobs) {
    const Job &job = jobs.all[jobs.count > 1 ? blockIdx.z : 0];
    const Parameters &p = job.p;
    unsigned z = jobs.count > 1 ? 0 : blockIdx.z;
    Scaling scaled = scaling_of(job);
    for_rows(p, ROWS, 2, [&](unsigned x, unsigned y) {
        Bits bits[8];
        load_pair(job, x, y, z, bits);
        if (p.arithmetic == WHOLE) {
            EACH(i, 8) bits[i] = narrow(to_whole(bits[i], p.element), p.component);
            EACH(row, 2) complete(p, bits + 4 * row, 1ull);
        } else {
            float values[8];
            decode<false>(bits, p.element, values);
            EACH(i, 8) values[i] = scaled(values[i]);
            EACH(row, 2) complete(p, values + 4 * row, p.opaque);
            encode<true>(values, p.component, bits);
        }
        write_texel(job, x, y, z, bits);
        if (y + 1 < p.size[1]) write_texel(job, x, y + 1, z, bits + 4);
    });
}

extern "C" __global__ void from_image(const Jobs jobs) {
    const Job &job = jobs.all[jobs.count > 1 ? blockIdx.z : 0];
    const Parameters &p = job.p;
    unsigned z = jobs.count > 1 ? 0 : blockIdx.z;
    for_rows(p, ROWS, 1, [&](unsigned x, unsigned y) {
        Bits bits[4];
        read_texel(job, x, y, z, bits);
        if (p.arithmetic == WHOLE) {
            EACH(c, 4) bits[c] = from_whole(widen(bits[c], p.component), p.element);
        } else {
            float values[4];
            decode<true>(bits, p.component, values);
            EACH(c, 4) values[c] = values[c] * p.scale + p.bias;
            encode<false>(values, p.element, bits);
        }
        char *first = place(job, x, y, z);
        if (size_of(p.element) == 4) store_texel<unsigned>(p, first, bits);
        else if (size_of(p.element) == 1) store_texel<unsigned char>(p, first, bits);
        else if (size_of(p.element) == 2) store_texel<unsigned short>(p, first, bits);
        else store_texel<Bits>(p, first, bits);
    });
}

extern "C" __global__ void find_extremes(const Job job) {
    unsigned keys[2] = {0, 0};
    for_rows(job.p, SEARCH_ROWS, 2, [&](unsigned x, unsigned y) {
        Bits bits[8];
        float values[8];
        load_pair(job, x, y, blockIdx.z, bits);
        decode<false>(bits, job.p.element, values);
        EACH(i, 8) if (fabsf(values[i]) < __uint_as_float(0x7f800000)) {
            keys[0] = max(keys[0], key_of(values[i])), keys[1] = max(keys[1], ~key_of(values[i]));
        }
    });
    // Most warps have nothing new to tell, and so need not queue for the atomic operation.
    unsigned *extremes = (unsigned *)job.memories[1];
    EACH(i, 2) if (gather_greatest(keys[i]) && keys[i] > extremes[i]) atomicMax(extremes + i, keys[i]);
}

extern "C" __global__ void fill_image(const Job job) {
    for_rows(job.p, ROWS, 1, [&](unsigned x, unsigned y) {
        Bits bits[4] = {job.p.fill[0], job.p.fill[1], job.p.fill[2], job.p.fill[3]};
        write_texel(job, x, y, blockIdx.z, bits);
    });
}

// As `fill_image`, but red, green and blue stay as they are.
extern "C" __global__ void fill_alpha(const Job job) {
    for_rows(job.p, ROWS, 1, [&](unsigned x, unsigned y) {
        Bits bits[4];
        read_texel(job, x, y, blockIdx.z, bits);
        if (bits[3] == job.p.fill[3]) return;
        bits[3] = job.p.fill[3];
        write_texel(job, x, y, blockIdx.z, bits);
    });
}

// ---- Video

// The place of the U (0) or the V (1) that covers a texel.
INLINE char *chroma_place(const Job &job, unsigned which, unsigned x, unsigned y) {
    const Parameters &p = job.p;
    long long row = p.chroma_offsets[which] + (y >> p.chroma_shift) * p.chroma_pitches[which];
    return job.memories[1 + which] + row + x / 2 * p.chroma_step;
}

INLINE float no_colour(const Parameters &p) { return p.element == U8 ? 128.0f : 512.0f; }

INLINE float load_sample(const Parameters &p, const char *at) {
    return p.element == U8 ? __ldg((const unsigned char *)at) : __ldg((const unsigned short *)at) >> 6;
}

INLINE void store_sample(const Parameters &p, char *at, float value) {
    if (p.element == U8) *(unsigned char *)at = to_byte(value);
    else *(unsigned short *)at = __float2int_rn(fminf(fmaxf(value, 0.0f), 1023.0f)) << 6;
}

// `u` and `v` are 0 for grey. The result is not yet clamped.
INLINE float3 to_rgb(const Parameters &p, float y, float u, float v) {
    float luma = y * p.scale + p.bias;
    return make_float3(luma + p.weights[0] * v, luma + p.weights[1] * u + p.weights[2] * v, luma + p.weights[3] * u);
}

INLINE float clamped(const Parameters &p, float value) { return fminf(fmaxf(value, 0.0f), p.opaque); }

extern "C" __global__ void yuv_to_image(const Job job) {
    const Parameters &p = job.p;
    for_rows(p, ROWS, 1, [&](unsigned x, unsigned y) {
        float chroma[2];
        EACH(i, 2) chroma[i] = load_sample(p, chroma_place(job, i, x, y)) - no_colour(p);
        float3 rgb = to_rgb(p, load_sample(p, place(job, x, y, 0)), chroma[0], chroma[1]);
        float values[4] = {clamped(p, rgb.x), clamped(p, rgb.y), clamped(p, rgb.z), p.opaque};
        Bits bits[4];
        encode<true>(values, p.component, bits);
        write_texel(job, x, y, 0, bits);
    });
}

// A thread takes the texels of one U and one V. The last column or row stands in for one that the region lacks.
extern "C" __global__ void yuv_from_image(const Job job) {
    const Parameters &p = job.p;
    unsigned left = 2 * column(), top = first_row(1) << p.chroma_shift;
    if (left >= p.size[0] || top >= p.size[1]) return;
    float blue = 0.0f, red = 0.0f;
#pragma unroll 1
    for (unsigned i = 0; i < 4; i++) {
        unsigned x = min(left + i % 2, p.size[0] - 1), y = min(top + i / 2 * p.chroma_shift, p.size[1] - 1);
        Bits bits[4];
        float c[4];
        read_texel(job, x, y, 0, bits);
        decode<true>(bits, p.component, c);
        EACH(j, 3) c[j] = clamped(p, c[j]);
        float luma = p.weights[0] * c[0] + p.weights[1] * c[1] + p.weights[2] * c[2];
        store_sample(p, place(job, x, y, 0), luma * p.scale + p.bias);
        blue += c[2] - luma, red += c[0] - luma;
    }
    store_sample(p, chroma_place(job, 0, left, top), blue * p.weights[3] + no_colour(p));
    store_sample(p, chroma_place(job, 1, left, top), red * p.weights[4] + no_colour(p));
}

// ---- The usual case: a 2D RGBA8 image, and rows that can be taken four texels at a time with aligned loads and
// stores. src/devices/cuda/convert.rs says when these run in place of `to_image` and `yuv_to_image`.

// `load` gives the raw memory of four texels, and `convert` turns that into their words. All loads come first.
template <class Load, class Convert>
INLINE void for_fours(const Job &job, Load load, Convert convert) {
    const Parameters &p = job.p;
    unsigned x = 4 * column(), top = blockIdx.y * blockDim.y * RGBA8_ROWS + threadIdx.y;
    if (x >= p.size[0]) return;
    decltype(load(0, 0)) raw[RGBA8_ROWS];
    EACH(row, RGBA8_ROWS) raw[row] = load(x, min(top + row * blockDim.y, p.size[1] - 1));
    EACH(row, RGBA8_ROWS) {
        unsigned words[4], y = top + row * blockDim.y;
        convert(raw[row], words);
        uint4 texels = make_uint4(words[0], words[1], words[2], words[3]);
        if (y < p.size[1]) surf2Dwrite(texels, job.surface, 4 * (p.origin[0] + x), image_row(p, y));
    }
}

INLINE unsigned part(unsigned bytes, unsigned i) { return bytes >> 8 * i & 0xff; }
INLINE unsigned part(uint2 halves, unsigned i) { return (i < 2 ? halves.x : halves.y) >> 16 * (i % 2) & 0xffff; }
INLINE unsigned part(uint4 w, unsigned i) { return i == 0 ? w.x : i == 1 ? w.y : i == 2 ? w.z : w.w; }

// The selector of `__byte_perm` that puts a word's channels in the image's order, with the second word's alpha if the
// memory has none.
INLINE unsigned channel_order(const Parameters &p) {
    return (p.channels == 1 ? 0x000 : p.bgr ? 0x012 : 0x210) | (p.channels == 4 ? 0x3000 : 0x4000);
}

// Four texels are one `Four` of values for each channel, whether the channels are planes or are interleaved.
template <class Four, unsigned Element>
INLINE void convert_fours(const Job &job) {
    const Parameters &p = job.p;
    struct Raw { Four fours[4]; };
    bool planar = p.strides[0] == size_of(Element);
    Scaling scaled = scaling_of(job);
    auto load = [&](unsigned x, unsigned y) {
        Raw raw = {};
        const char *first = place(job, x, y, 0);
        long long step = planar ? p.strides[3] : sizeof(Four);
        EACH(c, 4) if (c < p.channels) raw.fours[c] = __ldg((const Four *)(first + c * step));
        return raw;
    };
    for_fours(job, load, [&](const Raw &raw, unsigned *words) {
        unsigned b[16] = {};
        EACH(c, 4) if (c < 3 || p.channels == 4) EACH(i, 4) {
            Bits bits[1] = {part(raw.fours[c], i)};
            float value[1];
            decode<false>(bits, Element, value);
            b[4 * c + i] = to_byte(scaled(value[0]));
        }
        if (planar) EACH(i, 4) words[i] = pack_bytes(b[i], b[4 + i], b[8 + i], b[12 + i]);
        else if (p.channels == 3) EACH(i, 4) words[i] = pack_bytes(b[3 * i], b[3 * i + 1], b[3 * i + 2], 0);
        else EACH(i, 4) words[i] = pack_bytes(b[4 * i], b[4 * i + 1], b[4 * i + 2], b[4 * i + 3]);
        EACH(i, 4) words[i] = __byte_perm(words[i], 255, channel_order(p));
    });
}

extern "C" __global__ void to_rgba8(const Job job) {
    if (job.p.element == F32) convert_fours<uint4, F32>(job);
    else if (job.p.element == BF16) convert_fours<uint2, BF16>(job);
    else if (job.p.element == F16) convert_fours<uint2, F16>(job);
    else convert_fours<unsigned, U8>(job);
}

// RGBA or BGRA bytes that keep their values.
extern "C" __global__ void bytes_to_rgba8(const Job job) {
    auto load = [&](unsigned x, unsigned y) { return __ldg((const uint4 *)place(job, x, y, 0)); };
    for_fours(job, load, [&](uint4 raw, unsigned *words) {
        EACH(i, 4) words[i] = __byte_perm(part(raw, i), 255, channel_order(job.p));
    });
}

// NV12, or NV21, whose V comes first.
extern "C" __global__ void nv12_to_rgba8(const Job job) {
    const Parameters &p = job.p;
    bool v_first = p.chroma_offsets[1] < p.chroma_offsets[0];
    const char *luma = job.memories[0] + p.offset, *chroma = job.memories[1] + p.chroma_offsets[0] - v_first;
    auto load = [&](unsigned x, unsigned y) {
        const char *rows[2] = {luma + y * p.strides[1], chroma + y / 2 * p.chroma_pitches[0]};
        return make_uint2(__ldg((const unsigned *)(rows[0] + x)), __ldg((const unsigned *)(rows[1] + x)));
    };
    for_fours(job, load, [&](uint2 raw, unsigned *words) {
        unsigned uv = __byte_perm(raw.y, 0, v_first ? 0x2301 : 0x3210);
        EACH(i, 4) {
            float3 rgb = to_rgb(p, part(raw.x, i), part(uv, i & 2) - 128.0f, part(uv, i | 1) - 128.0f);
            words[i] = pack_bytes(to_byte(rgb.x), to_byte(rgb.y), to_byte(rgb.z), 255);
        }
    });
}
