//! The drop-in layer that `glshare run` puts between a program and the NVIDIA driver.
//!
//! The layer takes the driver's library name and links against the driver. So the dynamic loader finds the few entry
//! points of `exports` here, and all others in the driver itself.
//!
//! A registration goes to the driver first. If the driver cannot share with GL, the program gets one of the layer's own
//! handles, and the object takes glshare's `Staged` route. Throughout the crate, `in_driver` is a closure that calls
//! the real driver, and `emulated` is what the layer does in its place.

#![cfg(target_os = "linux")]

mod batch;
mod check;
mod contexts;
mod driver;
mod exports;
mod failure;
mod gl;
mod graphics;
mod legacy;
mod output;
mod parts;
mod process;
mod registry;
mod settings;
mod staged;
