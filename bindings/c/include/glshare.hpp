// glshare for C++17: owning handles and scoped guards over glshare.h, which documents each call.
//
// A failure throws glshare::Error. Destructors never throw, so they cannot report a failure: to see one, end a guard by
// calling its unmap() or finish(). A stream is a cudaStream_t, a CUstream or a cl_command_queue.
//
// Every owner can be moved, and has an empty state, so it can be a member that is filled in later.

#ifndef GLSHARE_HPP
#define GLSHARE_HPP

#include <array>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "glshare.h"
#include "glshare/descs.hpp"
#include "glshare/dma_buf.hpp"
#include "glshare/enums.hpp"
#include "glshare/mapping.hpp"
#include "glshare/owner.hpp"

namespace glshare {

class Headless : public detail::Owner<glshare_headless> {
public:
    Headless() : Owner(detail::ask<glshare_headless>(glshare_headless_create), glshare_headless_destroy) {}
    // An empty owner, which makes no context.
    Headless(std::nullptr_t) noexcept {}

    void make_current() const { check(glshare_headless_make_current(get())); }
    void make_not_current() const { check(glshare_headless_make_not_current(get())); }
    void *proc_address(const char *name) const {
        return detail::ask<void *>(glshare_headless_proc_address, get(), name);
    }
};

// A buffer or an image. An object from a ping-pong or a ring is borrowed, and its calls fail once its owner is
// destroyed.
class Object : public detail::Owner<glshare_object> {
public:
    Object() noexcept = default;
    static Object adopt(glshare_object handle) noexcept { return {handle, glshare_object_destroy}; }
    static Object borrow(glshare_object handle) noexcept { return {handle, nullptr}; }

    glshare_desc describe() const {
        auto desc = sized<glshare_desc>();
        check(glshare_object_describe(get(), &desc));
        return desc;
    }
    std::uint32_t gl_name() const { return detail::ask<std::uint32_t>(glshare_object_gl_name, get()); }
    std::uint32_t route() const {
        std::uint32_t result = 0;
        check(glshare_object_route(get(), &result, nullptr));
        return result;
    }
    bool is_zero_copy() const { return detail::ask<std::int32_t>(glshare_object_route, get(), nullptr) != 0; }

    void upload(const void *data, std::size_t bytes, std::uint32_t level = 0) {
        check(glshare_upload(get(), level, data, bytes));
    }
    void download(void *data, std::size_t bytes, std::uint32_t level = 0) const {
        check(glshare_download(get(), level, data, bytes));
    }
    void resize(const glshare_desc &desc) { check(glshare_object_resize(get(), &desc)); }
    void detach() { check(glshare_object_detach(get())); }
    void attach() { check(glshare_object_attach(get())); }

    Use read() const noexcept { return {get(), GLSHARE_ACCESS_READ}; }
    Use read_write() noexcept { return {get(), GLSHARE_ACCESS_READ_WRITE}; }
    Use overwrite() noexcept { return {get(), GLSHARE_ACCESS_OVERWRITE}; }

    // The next three need the device to have the object. `Pointer` is a type such as `float *`, `CUdeviceptr`,
    // `cudaArray_t` or `cl_mem`.
    template <class Pointer = void *>
    Pointer memory(std::uint32_t level = 0) const {
        void *address = detail::ask<void *>(glshare_object_memory, get(), level);
        if constexpr (std::is_integral_v<Pointer> && sizeof(Pointer) >= sizeof address) {
            return static_cast<Pointer>(reinterpret_cast<std::uintptr_t>(address));
        } else {
            return static_cast<Pointer>(address);
        }
    }
    unsigned long long surface(std::uint32_t level = 0) const {
        return detail::ask<unsigned long long>(glshare_object_surface, get(), level);
    }
    unsigned long long texture_object(const glshare_sampler &sampler = sized<glshare_sampler>(),
                                      std::uint32_t level = 0) const {
        return detail::ask<unsigned long long>(glshare_object_texture_object, get(), level, &sampler);
    }

    void copy_from(const glshare_layout &source, void *stream) { check(glshare_copy_from(get(), &source, stream)); }
    void copy_to(const glshare_layout &destination, void *stream) const {
        check(glshare_copy_to(get(), &destination, stream));
    }
    void copy_to(const SourceLayout &destination, void *stream) const = delete;
    void copy_from_nv12(const glshare_layout &luma, const glshare_nv12 &nv12, void *stream) {
        check(glshare_copy_from_nv12(get(), &luma, &nv12, stream));
    }
    void copy_from_yuv(const glshare_yuv &source, void *stream) { check(glshare_copy_from_yuv(get(), &source, stream)); }
    void copy_to_yuv(const glshare_yuv &destination, void *stream) const {
        check(glshare_copy_to_yuv(get(), &destination, stream));
    }
    void clear(const std::array<double, 4> &rgba, void *stream, std::uint32_t level = 0) {
        check(glshare_clear(get(), level, rgba.data(), stream));
    }

    // The next four are for an imported frame.
    glshare_frame_desc frame_desc() const {
        auto desc = sized<glshare_frame_desc>();
        check(glshare_frame_describe(get(), &desc, nullptr));
        return desc;
    }
    glshare_frame_info frame_info() const {
        auto info = sized<glshare_frame_info>();
        check(glshare_frame_describe(get(), nullptr, &info));
        return info;
    }
    void refresh() { check(glshare_frame_refresh(get())); }
    void finish() const { check(glshare_frame_finish(get())); }

    DmaBuf export_dma_buf() const {
        DmaBuf exported;
        check(glshare_export_dma_buf(get(), &exported.desc_, exported.fds_.data()));
        return exported;
    }

private:
    Object(glshare_object handle, End end) noexcept : Owner(handle, end) {}
};

// Runs an array or a vector of glshare_copy with one hand-off.
template <class Copies>
void copy_all(const Copies &copies, void *stream) {
    check(glshare_copy_all(std::data(copies), std::size(copies), stream));
}

// One step of a ping-pong. The destructor cancels the step unless finish() was called.
class [[nodiscard]] Step : public detail::Owner<glshare_ping_pong> {
public:
    Step() noexcept = default;

    void finish() { ended(glshare_ping_pong_finish(get())); }

private:
    friend class PingPong;
    explicit Step(glshare_ping_pong begun) noexcept : Owner(begun, glshare_ping_pong_cancel) {}
};

class PingPong : public detail::Owner<glshare_ping_pong> {
public:
    PingPong() noexcept = default;
    explicit PingPong(glshare_ping_pong owned) noexcept : Owner(owned, glshare_ping_pong_destroy) {}

    // `index` is an object's place among the frame's contents.
    Object front_at(std::uint32_t index) const {
        glshare_object object = nullptr;
        check(glshare_ping_pong_frame_objects(get(), index, &object, nullptr));
        return Object::borrow(object);
    }
    Object next_at(std::uint32_t index) const {
        return Object::borrow(detail::ask<glshare_object>(glshare_ping_pong_frame_objects, get(), index, nullptr));
    }
    Object front() const { return front_at(0); }
    Object next() const { return next_at(0); }

    // Makes the next frame the front. `launch()` is called for each step that has to be computed, and queues work that
    // reads front() and writes all of next(). `others`, such as `points.overwrite()`, are mapped for the same round
    // trip.
    template <class Launch, class... Uses>
    void advance(void *stream, Launch &&launch, Uses... others) {
        const std::array<glshare_object, sizeof...(Uses)> objects{others.object...};
        const std::array<std::uint32_t, sizeof...(Uses)> accesses{others.access...};
        const auto has_step = [&] {
            return detail::ask<std::int32_t>(glshare_ping_pong_advance, get(), objects.data(), accesses.data(),
                                             objects.size(), stream) != 0;
        };
        if (!has_step()) return;
        try {
            do launch();
            while (has_step());
        } catch (...) {
            glshare_ping_pong_cancel(get());
            for (glshare_object object : objects) glshare_unmap(&object, 1);
            throw;
        }
    }
    void configure(const glshare_burst &burst) { check(glshare_ping_pong_configure(get(), &burst)); }
    bool fit(std::uint32_t width, std::uint32_t height, std::uint32_t keep) {
        return detail::ask<std::int32_t>(glshare_ping_pong_fit, get(), width, height, keep) != 0;
    }
    bool fit(std::uint32_t width, std::uint32_t height, Keep keep) { return fit(width, height, detail::code(keep)); }

    Step step(void *stream) {
        check(glshare_ping_pong_begin(get(), stream));
        return Step(get());
    }
    void touch() { check(glshare_ping_pong_touch(get())); }
    void resize(const glshare_desc &desc) { check(glshare_ping_pong_resize(get(), &desc)); }
};

// The base of both ends of a ring. texture() and buffer() refer to the sender's draft, or to the receiver's current
// frame.
class RingEnd : public detail::Owner<glshare_ring> {
public:
    RingEnd() noexcept = default;
    explicit RingEnd(glshare_ring owned) noexcept : Owner(owned, glshare_ring_destroy) {}

    Object texture(std::uint32_t index = 0) const {
        return Object::borrow(detail::ask<glshare_object>(glshare_ring_texture, get(), index));
    }
    Object buffer(std::uint32_t index = 0) const {
        return Object::borrow(detail::ask<glshare_object>(glshare_ring_buffer, get(), index));
    }
    void resize(const std::vector<glshare_desc> &contents) {
        check(glshare_ring_resize(get(), contents.data(), static_cast<std::uint32_t>(contents.size())));
    }
};

// A frame that the sender is filling. The receiver sees it only if finish() is called.
class [[nodiscard]] Draft : public detail::Owner<glshare_ring> {
public:
    Draft() noexcept = default;

    void finish(std::uint64_t payload = 0) { ended(glshare_ring_finish(get(), payload)); }

private:
    friend class Sender;
    explicit Draft(glshare_ring acquired) noexcept : Owner(acquired, glshare_ring_cancel) {}
};

class Sender : public RingEnd {
public:
    using RingEnd::RingEnd;

    Draft acquire() {
        check(glshare_ring_acquire(get(), GLSHARE_FOREVER));
        return Draft(get());
    }
    [[nodiscard]] std::optional<Draft> acquire(Timeout timeout) {
        if (!detail::in_time(glshare_ring_acquire(get(), detail::nanoseconds(timeout)))) return std::nullopt;
        return Draft(get());
    }
};

class Receiver : public RingEnd {
public:
    using RingEnd::RingEnd;

    // Both overloads move on to a new frame, and return its payload.
    std::uint64_t advance() { return detail::ask<std::uint64_t>(glshare_ring_advance, get(), GLSHARE_FOREVER); }
    std::optional<std::uint64_t> advance(Timeout timeout) {
        std::uint64_t payload = 0;
        if (!detail::in_time(glshare_ring_advance(get(), detail::nanoseconds(timeout), &payload))) return std::nullopt;
        return payload;
    }
    void copy_texture_to(std::uint32_t index, std::uint32_t gl_name) const {
        check(glshare_ring_copy_texture_to(get(), index, gl_name));
    }
};

struct Ring {
    Sender sender;
    Receiver receiver;
};

namespace detail {

inline glshare_ring_desc ring_desc(const std::vector<glshare_desc> &contents, std::uint32_t delivery,
                                   std::uint32_t depth) noexcept {
    auto desc = sized<glshare_ring_desc>();
    desc.contents = contents.data();
    desc.count = static_cast<std::uint32_t>(contents.size());
    desc.delivery = delivery;
    desc.depth = depth;
    return desc;
}

}  // namespace detail

// Makes one end of a ring with another process, over a connected Unix socket. The caller closes its own descriptor.
class Peer {
public:
    // GL's end, on the context that is current.
    explicit Peer(int socket) noexcept : socket_(socket) {}
    // A device's end, which needs no GL.
    Peer(int socket, Api api, void *stream) noexcept : socket_(socket) {
        desc_.api = detail::code(api);
        desc_.stream = stream;
    }

    Peer &timeout(Timeout limit) noexcept {
        // To the C functions, 0 means the default.
        desc_.timeout_ns = limit.count() > 0 ? static_cast<std::uint64_t>(limit.count()) : 1;
        return *this;
    }
    Peer &route(Route allowed) noexcept {
        desc_.route = detail::code(allowed);
        return *this;
    }

    Sender send(const std::vector<glshare_desc> &contents, Delivery delivery, std::uint32_t depth) const {
        const auto ring = detail::ring_desc(contents, detail::code(delivery), depth);
        return Sender(detail::ask<glshare_ring>(glshare_peer_send, socket_, &desc_, &ring));
    }
    Receiver receive() const { return Receiver(detail::ask<glshare_ring>(glshare_peer_receive, socket_, &desc_)); }

private:
    int socket_;
    glshare_peer_desc desc_ = sized<glshare_peer_desc>();
};

class Device : public detail::Owner<glshare_device> {
public:
    Device() noexcept = default;
    explicit Device(Api api, void *native = nullptr) : Device(detail::code(api), native) {}
    explicit Device(std::uint32_t api, void *native = nullptr)
        : Owner(detail::ask<glshare_device>(glshare_device_create, api, native), glshare_device_destroy) {}

    glshare_device_info describe() const {
        auto info = sized<glshare_device_info>();
        check(glshare_device_describe(get(), &info));
        return info;
    }
    void set_route(std::uint32_t route) { check(glshare_device_set_route(get(), route)); }
    void set_route(Route route) { set_route(detail::code(route)); }
    void set_paced(bool paced) { check(glshare_device_set_paced(get(), paced)); }

    Object create(const glshare_desc &desc) const {
        return Object::adopt(detail::ask<glshare_object>(glshare_object_create, get(), &desc));
    }
    Object register_buffer(std::uint32_t gl_name, std::size_t offset = 0, std::size_t bytes = 0) const {
        return Object::adopt(detail::ask<glshare_object>(glshare_register_buffer, get(), gl_name, offset, bytes));
    }
    Object register_texture(std::uint32_t gl_name, std::uint32_t target = GLSHARE_TARGET_2D,
                            const glshare_desc *expected = nullptr) const {
        return Object::adopt(detail::ask<glshare_object>(glshare_register_texture, get(), gl_name, target, expected));
    }
    Object register_texture(std::uint32_t gl_name, Target target, const glshare_desc *expected = nullptr) const {
        return register_texture(gl_name, detail::code(target), expected);
    }

    // `bytes` is the size of the memory. Const memory is imported for reading only.
    Object import_host(glshare_frame_desc desc, const void *memory, std::size_t bytes) const {
        desc.bytes = bytes;
        return import_frame(glshare_import_host, Access::Read, &desc, memory);
    }
    Object import_host(glshare_frame_desc desc, void *memory, std::size_t bytes) const {
        desc.bytes = bytes;
        return import_frame(glshare_import_host, Access::ReadWrite, &desc, memory);
    }
    Object import_dma_buf(const glshare_frame_desc &desc, const std::int32_t *fds, std::size_t count,
                          Access access = Access::ReadWrite) const {
        return import_frame(glshare_import_dma_buf, access, &desc, fds, count);
    }
    Object import_memfd(const glshare_frame_desc &desc, int fd, Access access = Access::ReadWrite) const {
        return import_frame(glshare_import_memfd, access, &desc, fd);
    }
    Object import_hardware_buffer(void *buffer, Access access = Access::ReadWrite) const {
        return import_frame(glshare_import_hardware_buffer, access, buffer);
    }
    Object import_window_buffer(const void *buffer, Access access = Access::ReadWrite) const {
        return import_frame(glshare_import_window_buffer, access, buffer);
    }
    Object import_egl_image(void *image, const glshare_desc &desc) const {
        return Object::adopt(detail::ask<glshare_object>(glshare_import_egl_image, get(), image, &desc));
    }

    PingPong create_ping_pong(const glshare_desc &desc, std::uint32_t depth) const {
        return PingPong(detail::ask<glshare_ping_pong>(glshare_ping_pong_create, get(), &desc, depth));
    }
    PingPong create_ping_pong_of(const std::vector<glshare_desc> &contents, std::uint32_t depth) const {
        return PingPong(detail::ask<glshare_ping_pong>(glshare_ping_pong_create_frame, get(), contents.data(),
                                                       static_cast<std::uint32_t>(contents.size()), depth));
    }
    Ring create_ring(std::uint32_t direction, const std::vector<glshare_desc> &contents, std::uint32_t delivery,
                     std::uint32_t depth, void *stream) const {
        auto desc = detail::ring_desc(contents, delivery, depth);
        desc.direction = direction;
        glshare_ring sender = nullptr, receiver = nullptr;
        check(glshare_ring_create(get(), &desc, stream, &sender, &receiver));
        return {Sender(sender), Receiver(receiver)};
    }
    Ring create_ring(Direction direction, const std::vector<glshare_desc> &contents, Delivery delivery,
                     std::uint32_t depth, void *stream) const {
        return create_ring(detail::code(direction), contents, detail::code(delivery), depth, stream);
    }

private:
    template <class Function, class... Source>
    Object import_frame(Function function, Access access, Source... source) const {
        return Object::adopt(detail::ask<glshare_object>(function, get(), source..., detail::code(access)));
    }
};

}  // namespace glshare

#endif
