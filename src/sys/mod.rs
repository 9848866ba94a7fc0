//! Safe wrappers around GL, Vulkan and the operating system. This layer knows nothing of devices or routes.

pub(crate) mod gl;
pub(crate) mod os;
pub(crate) mod vulkan;
pub(crate) mod workarounds;
