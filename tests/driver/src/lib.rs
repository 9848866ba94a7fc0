//! A strict stand-in for the NVIDIA driver: libcuda, libvulkan and GL's external objects, on top of llvmpipe.
//!
//! The modules `cuda`, `vulkan`, `gl`, `opencl` and `control` hold the entry points. Each takes the one lock in
//! `driver` and works on the state that the other modules define. The README lists what is checked.

#![cfg(target_os = "linux")]

mod abi;
mod control;
mod counted;
mod cuda;
mod driver;
mod fault;
mod gl;
mod layout;
mod objects;
mod opaque_fd;
mod opencl;
mod options;
mod queue;
mod semaphore;
mod span;
mod vulkan;
