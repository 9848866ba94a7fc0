// What CUDA C++ has built in. Included inside a kernel file's namespace, after launch.hpp.

#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))

#define threadIdx (host::thread_index)
#define blockIdx (host::block_index)
#define blockDim (host::block_size)
#define gridDim (host::grid_size)

// clang-format off
#define VECTORS(name, T)                                                       \
    struct name##1 { T x; };                                                   \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                         \
    struct name##3 { T x, y, z; };                                             \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
    inline name##1 make_##name##1(T x) { return {x}; }                         \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
// clang-format on
VECTORS(char, signed char)
VECTORS(uchar, unsigned char)
VECTORS(short, short)
VECTORS(ushort, unsigned short)
VECTORS(int, int)
VECTORS(uint, unsigned)
VECTORS(longlong, long long)
VECTORS(ulonglong, unsigned long long)
VECTORS(float, float)
VECTORS(double, double)
#undef VECTORS

template <class A, class B, class T = decltype(A() + B())>
inline T min(A a, B b) {
    if constexpr (std::is_floating_point_v<T>) return fmin(T(a), T(b));
    return T(a) < T(b) ? T(a) : T(b);
}

template <class A, class B, class T = decltype(A() + B())>
inline T max(A a, B b) {
    if constexpr (std::is_floating_point_v<T>) return fmax(T(a), T(b));
    return T(a) > T(b) ? T(a) : T(b);
}

inline float rsqrtf(float x) { return 1.0f / sqrtf(x); }
inline float sinpif(float x) { return float(sin(M_PI * x)); }
inline float cospif(float x) { return float(cos(M_PI * x)); }
inline float __sinf(float x) { return sinf(x); }
inline float __cosf(float x) { return cosf(x); }
inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __powf(float x, float y) { return powf(x, y); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }
inline int __clz(int x) { return x ? __builtin_clz(unsigned(x)) : 32; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }

// The GPU's conversions saturate, and turn NaN into zero.
inline double saturated(double x, double low, double high) { return isnan(x) ? 0 : fmin(fmax(x, low), high); }
inline int __double2int_rn(double x) { return int(saturated(rint(x), INT32_MIN, INT32_MAX)); }
inline unsigned __double2uint_rn(double x) { return unsigned(saturated(rint(x), 0, UINT32_MAX)); }
inline int __float2int_rn(float x) { return __double2int_rn(x); }
inline int __float2int_rz(float x) { return __double2int_rn(truncf(x)); }
inline int __float2int_rd(float x) { return __double2int_rn(floorf(x)); }
inline unsigned __float2uint_rn(float x) { return __double2uint_rn(x); }
inline unsigned __float2uint_rz(float x) { return __double2uint_rn(truncf(x)); }
inline long long __double2ll_rn(double x) { return x >= 0x1p63 ? INT64_MAX : (long long)saturated(rint(x), -0x1p63, 0x1p63); }
inline long long __float2ll_rn(float x) { return __double2ll_rn(x); }
inline unsigned long long __float2ull_rn(float x) {
    return x >= 0x1p64 ? UINT64_MAX : (unsigned long long)saturated(rint(x), 0, 0x1p64);
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    uint64_t bytes = uint64_t(high) << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; i++) result |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}

inline double __longlong_as_double(long long x) { return host::load<double>(&x); }
inline long long __double_as_longlong(double x) { return host::load<long long>(&x); }
inline unsigned __float_as_uint(float x) { return host::load<unsigned>(&x); }
inline int __float_as_int(float x) { return host::load<int>(&x); }
inline float __uint_as_float(unsigned x) { return host::load<float>(&x); }
inline float __int_as_float(int x) { return host::load<float>(&x); }

template <class T>
inline T __ldg(const T *address) {
    if (uintptr_t(address) % alignof(T) != 0) host::violate("a load of %zu bytes is misaligned", sizeof(T));
    return host::load<T>(address);
}

#define ATOMIC(name, result)                               \
    template <class T>                                     \
    inline T name(T *address, std::remove_cv_t<T> value) { \
        T old = *address;                                  \
        *address = result;                                 \
        return old;                                        \
    }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicMin, min(old, value))
ATOMIC(atomicMax, max(old, value))
ATOMIC(atomicOr, old | value)
ATOMIC(atomicExch, value)
#undef ATOMIC

// Leaps, so that a kernel that spins on the clock returns at once.
inline long long clock64() {
    static long long now;
    return now += 1LL << 32;
}

#include "surface.hpp"
#include "texture.hpp"
