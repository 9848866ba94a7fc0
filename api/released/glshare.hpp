// glshare for C++17: owners and scoped guards over glshare.h, which documents each call.
//
// A failure throws glshare::Error. Destructors never throw, so they report nothing: end a guard by its own method to
// see a failure, and destroy an owner on the thread that made it. A stream is a cudaStream_t, a CUstream or a
// cl_command_queue.

#ifndef GLSHARE_HPP
#define GLSHARE_HPP

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "glshare.h"

namespace glshare {

class Error : public std::runtime_error {
public:
    // The failure that this thread's last call has returned.
    explicit Error(glshare_status status)
        : std::runtime_error(glshare_error_message()), status_(status), driver_code_(glshare_error_driver_code()) {}

    glshare_status status() const noexcept { return status_; }
    std::int32_t driver_code() const noexcept { return driver_code_; }

private:
    glshare_status status_;
    std::int32_t driver_code_;
};

inline void check(glshare_status status) {
    if (status != GLSHARE_OK) throw Error(status);
}

// One of the C structs, with its size set and its defaults.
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

inline glshare_layout layout(void *memory, std::size_t bytes, std::uint32_t element = GLSHARE_ELEMENT_U8) noexcept {
    auto result = sized<glshare_layout>();
    result.memory = memory;
    result.bytes = bytes;
    result.element = element;
    return result;
}

using Timeout = std::chrono::nanoseconds;

namespace detail {

// Calls a function whose last parameter is its result.
template <class Result, class Function, class... Arguments>
Result ask(Function function, Arguments... arguments) {
    Result result{};
    check(function(arguments..., &result));
    return result;
}

inline bool in_time(glshare_status status) {
    if (status != GLSHARE_TIMEOUT) check(status);
    return status == GLSHARE_OK;
}

// A deadline that has passed is a timeout of 0, not the C functions' "for ever".
inline std::int64_t nanoseconds(Timeout timeout) noexcept { return timeout.count() < 0 ? 0 : timeout.count(); }

template <class Handle>
class Owner {
public:
    // The C handle, or null after a move.
    Handle get() const noexcept { return handle_.get(); }

protected:
    using End = glshare_status (*)(Handle);
    // With no `end`, the handle is borrowed.
    Owner(Handle handle, End end) noexcept : handle_(handle, Ender{end}) {}

    // Ends the handle by another function than the destructor's. After a failure, that still runs.
    void ended(glshare_status status) {
        check(status);
        static_cast<void>(handle_.release());
    }

private:
    struct Ender {
        End end;
        void operator()(Handle handle) const noexcept {
            if (end) end(handle);
        }
    };
    std::unique_ptr<std::remove_pointer_t<Handle>, Ender> handle_;
};

}  // namespace detail

class Headless : public detail::Owner<glshare_headless> {
public:
    Headless() : Owner(detail::ask<glshare_headless>(glshare_headless_create), glshare_headless_destroy) {}

    void make_current() const { check(glshare_headless_make_current(get())); }
    void *proc_address(const char *name) const {
        return detail::ask<void *>(glshare_headless_proc_address, get(), name);
    }
};

// An object in a batch, with what the device will do with it.
struct Use {
    glshare_object object;
    std::uint32_t access;
};

// A buffer or an image. One from a ping-pong or a ring is borrowed, and fails once that is destroyed.
class Object : public detail::Owner<glshare_object> {
public:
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

    // These three work while the device has it. `Pointer` is such as `float *`, `cudaArray_t` or `cl_mem`.
    template <class Pointer = void *>
    Pointer memory(std::uint32_t level = 0) const {
        return static_cast<Pointer>(detail::ask<void *>(glshare_object_memory, get(), level));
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
    void copy_from_nv12(const glshare_layout &luma, const glshare_nv12 &nv12, void *stream) {
        check(glshare_copy_from_nv12(get(), &luma, &nv12, stream));
    }
    void clear(const std::array<double, 4> &rgba, void *stream, std::uint32_t level = 0) {
        check(glshare_clear(get(), level, rgba.data(), stream));
    }

private:
    Object(glshare_object handle, End end) noexcept : Owner(handle, end) {}
};

// The device has a batch for as long as this lives: `Mapping mapped(stream, image.read(), points.overwrite());`
template <std::size_t Count>
class [[nodiscard]] Mapping {
public:
    template <class... Uses>
    Mapping(void *stream, Uses... uses) : objects_{uses.object...} {
        const std::array<std::uint32_t, Count> accesses{uses.access...};
        check(glshare_map(objects_.data(), accesses.data(), Count, stream));
    }
    Mapping(const Mapping &) = delete;
    Mapping &operator=(const Mapping &) = delete;

    ~Mapping() {
        // A batch is refused whole if one of its objects has been destroyed, and the rest must still go back.
        if (!mapped_ || glshare_unmap(objects_.data(), Count) == GLSHARE_OK) return;
        for (glshare_object object : objects_) glshare_unmap(&object, 1);
    }

    void unmap() {
        if (mapped_) check(glshare_unmap(objects_.data(), Count));
        mapped_ = false;
    }

private:
    std::array<glshare_object, Count> objects_;
    bool mapped_ = true;
};

template <class... Uses>
Mapping(void *, Uses...) -> Mapping<sizeof...(Uses)>;

// A step of a ping-pong. It is cancelled unless it is finished.
class [[nodiscard]] Step : public detail::Owner<glshare_ping_pong> {
public:
    void finish() { ended(glshare_ping_pong_finish(get())); }

private:
    friend class PingPong;
    explicit Step(glshare_ping_pong begun) noexcept : Owner(begun, glshare_ping_pong_cancel) {}
};

class PingPong : public detail::Owner<glshare_ping_pong> {
public:
    explicit PingPong(glshare_ping_pong owned) noexcept : Owner(owned, glshare_ping_pong_destroy) {}

    Object front() const {
        glshare_object object = nullptr;
        check(glshare_ping_pong_objects(get(), &object, nullptr));
        return Object::borrow(object);
    }
    Object next() const {
        return Object::borrow(detail::ask<glshare_object>(glshare_ping_pong_objects, get(), nullptr));
    }
    Step step(void *stream) {
        check(glshare_ping_pong_begin(get(), stream));
        return Step(get());
    }
    void touch() { check(glshare_ping_pong_touch(get())); }
    void resize(const glshare_desc &desc) { check(glshare_ping_pong_resize(get(), &desc)); }
};

// What both ends of a ring have. Their objects are those of the sender's draft, and of the receiver's frame.
class RingEnd : public detail::Owner<glshare_ring> {
public:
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

// A frame that is being filled. It is never seen unless it is finished.
class [[nodiscard]] Draft : public detail::Owner<glshare_ring> {
public:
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

    // Both give the new frame's payload.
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

class Device : public detail::Owner<glshare_device> {
public:
    explicit Device(std::uint32_t api, void *native = nullptr)
        : Owner(detail::ask<glshare_device>(glshare_device_create, api, native), glshare_device_destroy) {}

    glshare_device_info describe() const {
        auto info = sized<glshare_device_info>();
        check(glshare_device_describe(get(), &info));
        return info;
    }
    void set_route(std::uint32_t route) { check(glshare_device_set_route(get(), route)); }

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
    PingPong create_ping_pong(const glshare_desc &desc, std::uint32_t depth) const {
        return PingPong(detail::ask<glshare_ping_pong>(glshare_ping_pong_create, get(), &desc, depth));
    }
    Ring create_ring(std::uint32_t direction, const std::vector<glshare_desc> &contents, std::uint32_t delivery,
                     std::uint32_t depth, void *stream) const {
        auto desc = sized<glshare_ring_desc>();
        desc.contents = contents.data();
        desc.count = static_cast<std::uint32_t>(contents.size());
        desc.direction = direction;
        desc.delivery = delivery;
        desc.depth = depth;
        glshare_ring sender = nullptr, receiver = nullptr;
        check(glshare_ring_create(get(), &desc, stream, &sender, &receiver));
        return {Sender(sender), Receiver(receiver)};
    }
};

}  // namespace glshare

#endif
