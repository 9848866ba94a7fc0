// A part of glshare.hpp: functions that fill in the C structs.

#ifndef GLSHARE_DESCS_HPP
#define GLSHARE_DESCS_HPP

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "enums.hpp"

namespace glshare {

// Makes one of the C structs, with `size` set and every other field at its default.
template <class Struct>
Struct sized() noexcept {
    Struct value{};
    value.size = sizeof value;
    return value;
}

inline glshare_desc buffer_desc(std::size_t bytes) noexcept {
    auto desc = sized<glshare_desc>();
    desc.target = GLSHARE_TARGET_BUFFER;
    desc.bytes = bytes;
    return desc;
}

inline glshare_desc image_desc(std::uint32_t width, std::uint32_t height, std::uint32_t format) noexcept {
    auto desc = sized<glshare_desc>();
    desc.width = width;
    desc.height = height;
    desc.format = format;
    return desc;
}

inline glshare_desc image_desc(std::uint32_t width, std::uint32_t height, Format format) noexcept {
    return image_desc(width, height, detail::code(format));
}

// A frame whose rows and planes are tightly packed, until its `offsets` and `pitches` are set.
inline glshare_frame_desc frame_desc(std::uint32_t width, std::uint32_t height, Fourcc fourcc) noexcept {
    auto desc = sized<glshare_frame_desc>();
    desc.width = width;
    desc.height = height;
    desc.fourcc = detail::code(fourcc);
    return desc;
}

inline glshare_layout layout(void *memory, std::size_t bytes, std::uint32_t element = GLSHARE_ELEMENT_U8) noexcept {
    auto result = sized<glshare_layout>();
    result.memory = memory;
    result.bytes = bytes;
    result.element = element;
    return result;
}

// A layout of const memory. It can be copied from, but not to.
struct SourceLayout : glshare_layout {};

// The same for any pointer, const or not, and for a CUdeviceptr. `element` is an Element or its constant. The pointer's
// type does not choose it, so pass Element::F32 with a float pointer.
template <class Memory, class Kind = Element,
          class = std::enable_if_t<std::is_pointer_v<Memory> || std::is_same_v<Memory, unsigned long long>>>
auto layout(Memory memory, std::size_t bytes, Kind element = Element::U8) noexcept {
    static_assert(std::is_same_v<Kind, Element> || std::is_convertible_v<Kind, std::uint32_t>, "pass an Element");
    void *address = nullptr;
    if constexpr (std::is_pointer_v<Memory>) address = const_cast<void *>(static_cast<const void *>(memory));
    else address = reinterpret_cast<void *>(static_cast<std::uintptr_t>(memory));
    using Result = std::conditional_t<std::is_const_v<std::remove_pointer_t<Memory>>, SourceLayout, glshare_layout>;
    return Result{layout(address, bytes, detail::code(element))};
}

}  // namespace glshare

#endif
