//! The drop-in layer that `glshare run` puts between a program and the NVIDIA driver.
//!
//! It has the driver's name and depends on the driver, so the dynamic loader finds here the few entry points in
//! `exports`, and all others in the driver itself. A registration goes to the driver first. If that cannot share with
//! GL, the program gets a handle of ours, behind which the object takes glshare's `Staged` route.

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
