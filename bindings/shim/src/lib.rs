//! The drop-in layer that `glshare run` puts between a program and the NVIDIA driver.

#![cfg(target_os = "linux")]
