// A part of glshare.hpp: the owner of an exported dma-buf.

#ifndef GLSHARE_DMA_BUF_HPP
#define GLSHARE_DMA_BUF_HPP

#include <array>
#include <cstdint>
#include <utility>

#include "descs.hpp"

namespace glshare {

namespace detail {

#ifdef _WIN32
// Windows exports nothing, so there is nothing to close.
inline int close(int) noexcept { return 0; }
#else
// <unistd.h> would bring many short names into the app's global namespace.
extern "C" int close(int);
#endif

}  // namespace detail

// An exported texture. It closes its descriptors when it is destroyed.
class DmaBuf {
public:
    DmaBuf() noexcept = default;
    DmaBuf(DmaBuf &&other) noexcept { *this = std::move(other); }
    DmaBuf &operator=(DmaBuf &&other) noexcept {
        std::swap(desc_, other.desc_);
        std::swap(fds_, other.fds_);
        return *this;
    }
    ~DmaBuf() {
        for (std::int32_t fd : fds_) {
            if (fd >= 0) detail::close(fd);
        }
    }

    const glshare_frame_desc &desc() const noexcept { return desc_; }
    // There are `desc().planes` descriptors.
    const std::int32_t *fds() const noexcept { return fds_.data(); }

private:
    friend class Object;
    glshare_frame_desc desc_ = sized<glshare_frame_desc>();
    std::array<std::int32_t, 4> fds_{-1, -1, -1, -1};
};

}  // namespace glshare

#endif
