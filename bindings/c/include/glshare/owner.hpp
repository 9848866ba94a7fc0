// A part of glshare.hpp: the exception, and the base of the classes that own a handle.

#ifndef GLSHARE_OWNER_HPP
#define GLSHARE_OWNER_HPP

#include <chrono>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <type_traits>

#include "../glshare.h"

namespace glshare {

class Error : public std::runtime_error {
public:
    // Describes the failure that this thread's last call returned.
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

// The C functions wait for ever on a negative timeout, so a deadline that has already passed becomes 0.
inline std::int64_t nanoseconds(Timeout timeout) noexcept { return timeout.count() < 0 ? 0 : timeout.count(); }

template <class Handle>
class Owner {
public:
    // The C handle, or null if the owner is empty. It is empty when it is default-constructed, moved from or reset.
    Handle get() const noexcept { return handle_.get(); }
    explicit operator bool() const noexcept { return handle_ != nullptr; }
    // Does now what the destructor would do.
    void reset() noexcept { handle_.reset(); }

protected:
    using End = glshare_status (*)(Handle);
    Owner() noexcept : Owner(nullptr, nullptr) {}
    // `end` destroys the handle. If it is null, the handle is only borrowed.
    Owner(Handle handle, End end) noexcept : handle_(handle, Ender{end}) {}

    // Gives up the handle after another function has ended it with `status`. If that failed, this throws and keeps the
    // handle, so that the destructor still ends it.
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

}  // namespace glshare

#endif
