//! The names that a test may ask for a count of. Any other name would always count as 0, and so make a check that
//! cannot fail.

use crate::{cuda, gl, opencl, vulkan};

/// The kinds of object that a caller has to destroy.
pub const KINDS: &[&str] = &[
    "allocation",
    "array",
    "buffer-object",
    "context",
    "egl-resource",
    "event",
    "external-memory",
    "external-semaphore",
    "gl-memory",
    "gl-semaphore",
    "graphics-resource",
    "host-allocation",
    "mipmapped-array",
    "module",
    "opencl-memory",
    "opencl-registration",
    "opencl-semaphore",
    "pinned-range",
    "stream",
    "surface",
    "texture-object",
    "vk-buffer",
    "vk-device",
    "vk-image",
    "vk-instance",
    "vk-memory",
    "vk-semaphore",
];

/// Some uses of a GL function are also counted under a name of their own.
pub const BLOCKING_CLIENT_WAIT: &str = "blocking-client-wait";
pub const READBACK_TO_BUFFER: &str = "readback-to-buffer";
pub const READBACK_TO_CLIENT: &str = "readback-to-client";

/// The name under which calls of `function` are counted, if they are. Every entry point of the driver counts its calls.
pub fn counter_of(function: &str) -> Option<&str> {
    let name = ["_v2", "_v3", "_v4"].iter().find_map(|suffix| function.strip_suffix(suffix)).unwrap_or(function);
    let is_counted = [BLOCKING_CLIENT_WAIT, READBACK_TO_BUFFER, READBACK_TO_CLIENT].contains(&name)
        || opencl::FUNCTIONS.contains(&name)
        || cuda::has_function(name)
        || !vulkan::address(name).is_null()
        || !gl::replacement(name).is_null();
    is_counted.then_some(name)
}
