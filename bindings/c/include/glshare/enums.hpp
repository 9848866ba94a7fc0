// A part of glshare.hpp: typed forms of the GLSHARE_ constants, so that swapped arguments do not compile.

#ifndef GLSHARE_ENUMS_HPP
#define GLSHARE_ENUMS_HPP

#include <cstdint>

#include "../glshare.h"

namespace glshare {

enum class Api : std::uint32_t { Cuda = GLSHARE_API_CUDA, OpenCl = GLSHARE_API_OPENCL, Host = GLSHARE_API_HOST };

enum class Route : std::uint32_t {
    Auto = GLSHARE_ROUTE_AUTO,
    Registered = GLSHARE_ROUTE_REGISTERED,
    External = GLSHARE_ROUTE_EXTERNAL,
    Staged = GLSHARE_ROUTE_STAGED,
    ZeroCopy = GLSHARE_ROUTE_ZERO_COPY,
};

enum class Target : std::uint32_t {
    Texture2D = GLSHARE_TARGET_2D,
    Rectangle = GLSHARE_TARGET_RECTANGLE,
    Texture3D = GLSHARE_TARGET_3D,
    Texture2DArray = GLSHARE_TARGET_2D_ARRAY,
    CubeMap = GLSHARE_TARGET_CUBE_MAP,
    Renderbuffer = GLSHARE_TARGET_RENDERBUFFER,
    Texture2DMultisample = GLSHARE_TARGET_2D_MULTISAMPLE,
};

enum class Format : std::uint32_t {
    R8 = GLSHARE_FORMAT_R8,
    Rg8 = GLSHARE_FORMAT_RG8,
    Rgba8 = GLSHARE_FORMAT_RGBA8,
    R16 = GLSHARE_FORMAT_R16,
    Rg16 = GLSHARE_FORMAT_RG16,
    Rgba16 = GLSHARE_FORMAT_RGBA16,
    R16F = GLSHARE_FORMAT_R16F,
    Rg16F = GLSHARE_FORMAT_RG16F,
    Rgba16F = GLSHARE_FORMAT_RGBA16F,
    R32F = GLSHARE_FORMAT_R32F,
    Rg32F = GLSHARE_FORMAT_RG32F,
    Rgba32F = GLSHARE_FORMAT_RGBA32F,
    R8Ui = GLSHARE_FORMAT_R8UI,
    Rg8Ui = GLSHARE_FORMAT_RG8UI,
    Rgba8Ui = GLSHARE_FORMAT_RGBA8UI,
    R16Ui = GLSHARE_FORMAT_R16UI,
    Rg16Ui = GLSHARE_FORMAT_RG16UI,
    Rgba16Ui = GLSHARE_FORMAT_RGBA16UI,
    R32Ui = GLSHARE_FORMAT_R32UI,
    Rg32Ui = GLSHARE_FORMAT_RG32UI,
    Rgba32Ui = GLSHARE_FORMAT_RGBA32UI,
    R8I = GLSHARE_FORMAT_R8I,
    Rg8I = GLSHARE_FORMAT_RG8I,
    Rgba8I = GLSHARE_FORMAT_RGBA8I,
    R16I = GLSHARE_FORMAT_R16I,
    Rg16I = GLSHARE_FORMAT_RG16I,
    Rgba16I = GLSHARE_FORMAT_RGBA16I,
    R32I = GLSHARE_FORMAT_R32I,
    Rg32I = GLSHARE_FORMAT_RG32I,
    Rgba32I = GLSHARE_FORMAT_RGBA32I,
    Srgb8Alpha8 = GLSHARE_FORMAT_SRGB8_ALPHA8,
};

enum class Element : std::uint32_t {
    U8 = GLSHARE_ELEMENT_U8,
    U16 = GLSHARE_ELEMENT_U16,
    F16 = GLSHARE_ELEMENT_F16,
    F32 = GLSHARE_ELEMENT_F32,
    Bf16 = GLSHARE_ELEMENT_BF16,
    F64 = GLSHARE_ELEMENT_F64,
    Bool = GLSHARE_ELEMENT_BOOL,
    U32 = GLSHARE_ELEMENT_U32,
    U64 = GLSHARE_ELEMENT_U64,
    I8 = GLSHARE_ELEMENT_I8,
    I16 = GLSHARE_ELEMENT_I16,
    I32 = GLSHARE_ELEMENT_I32,
    I64 = GLSHARE_ELEMENT_I64,
};

enum class Fourcc : std::uint32_t {
    Rgba = GLSHARE_FOURCC_RGBA,
    Rgbx = GLSHARE_FOURCC_RGBX,
    Bgra = GLSHARE_FOURCC_BGRA,
    Bgrx = GLSHARE_FOURCC_BGRX,
    R8 = GLSHARE_FOURCC_R8,
    Rg8 = GLSHARE_FOURCC_RG8,
    Nv12 = GLSHARE_FOURCC_NV12,
};

enum class Access : std::uint32_t {
    ReadWrite = GLSHARE_ACCESS_READ_WRITE,
    Read = GLSHARE_ACCESS_READ,
};

enum class Keep : std::uint32_t { Nothing = GLSHARE_KEEP_NOTHING, Picture = GLSHARE_KEEP_PICTURE };

enum class Direction : std::uint32_t { ToGl = GLSHARE_RING_TO_GL, FromGl = GLSHARE_RING_FROM_GL };

enum class Delivery : std::uint32_t { Fifo = GLSHARE_DELIVERY_FIFO, Latest = GLSHARE_DELIVERY_LATEST };

namespace detail {

// The constant that the C functions take.
template <class Enum>
constexpr std::uint32_t code(Enum value) noexcept {
    return static_cast<std::uint32_t>(value);
}

}  // namespace detail

// Object::route() gives a number, and these let it be compared with a Route.
constexpr bool operator==(std::uint32_t found, Route route) noexcept { return found == detail::code(route); }
constexpr bool operator!=(std::uint32_t found, Route route) noexcept { return found != detail::code(route); }

}  // namespace glshare

#endif
