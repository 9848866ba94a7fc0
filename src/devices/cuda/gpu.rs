//! CUDA's GPUs, and which of them GL runs on.

use std::ffi::CStr;

use cudarc::driver::sys::CUdevice;

use super::driver::{Driver, call, make};
use crate::sys::gl::Current;
use crate::types::{Error, ErrorKind, Result, error};

/// A GPU that CUDA can use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gpu {
    /// CUDA's number for it, which is not EGL's or Vulkan's.
    pub ordinal: usize,
    /// The product name.
    pub name: String,
    /// What identifies it in CUDA, GL and Vulkan alike.
    pub uuid: [u8; 16],
    pub(super) handle: CUdevice,
}

impl Gpu {
    pub(super) fn all(driver: &Driver) -> Result<Vec<Self>> {
        // SAFETY: each call writes one value of its type, or a name of at most the given length.
        unsafe {
            let describe = |ordinal| {
                let handle = make!(driver, cuDeviceGet(ordinal))?;
                let mut name = [0u8; 256];
                call!(driver, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, handle))?;
                let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
                Ok(Self { ordinal: ordinal as usize, name, uuid: make!(driver, cuDeviceGetUuid(handle))?, handle })
            };
            (0..make!(driver, cuDeviceGetCount())?).map(describe).collect()
        }
    }

    /// The GPU that GL runs on, or else the first.
    pub(super) fn nearest(driver: &Driver, gl: Current<'_>) -> Result<Self> {
        let mut all = Self::all(driver)?.into_iter();
        let first = all.clone().next().ok_or_else(|| error!(NoDriver, "the NVIDIA driver finds no GPU"))?;
        let answer = gl_devices(driver, gl)?;
        Ok(all.find(|gpu| gpu.runs(gl, &answer)).unwrap_or(first))
    }

    /// Whether GL runs on this GPU, and if not, what is going on and what to do. The outer error is a failure to ask.
    pub(super) fn shares_with(&self, driver: &Driver, gl: Current<'_>) -> Result<Result<()>> {
        let answer = gl_devices(driver, gl)?;
        if self.runs(gl, &answer) {
            return Ok(Ok(()));
        }
        let renderer = &gl.caps().renderer;
        let remedy = if answer.is_ok() {
            "For zero copy, compute on GL's GPU"
        } else if renderer.contains("D3D12") {
            "WSL has no zero-copy way between GL and CUDA"
        } else if ["llvmpipe", "softpipe", "SwiftShader", "GDI Generic"].iter().any(|name| renderer.contains(name)) {
            "That is a software rasteriser, as under remote X or in a container without NVIDIA's GL libraries. For zero copy, use a headless EGL context, or set NVIDIA_DRIVER_CAPABILITIES=all for the container"
        } else if cfg!(windows) {
            "For zero copy, choose the NVIDIA GPU for this program in Windows' graphics settings"
        } else {
            "For zero copy, start the program with __NV_PRIME_RENDER_OFFLOAD=1 __GLX_VENDOR_LIBRARY_NAME=nvidia"
        };
        let error = error!(
            Unsupported,
            "GL runs on \"{renderer}\", CUDA on \"{}\" (device {}). {remedy}", self.name, self.ordinal
        );
        Ok(Err(match answer.err().as_ref().and_then(Error::driver_code) {
            Some(code) => error.with_code(code),
            None => error,
        }))
    }

    /// Whether GL runs on this GPU, by the driver's `answer` or else by their UUIDs.
    fn runs(&self, gl: Current<'_>, answer: &Result<Vec<CUdevice>>) -> bool {
        answer.as_ref().is_ok_and(|devices| devices.contains(&self.handle))
            || gl.caps().uuids.is_some_and(|(gpu, _)| gpu == self.uuid)
    }
}

/// Asks the driver which GPUs GL runs on. The inner result fails, with 304 or 999, when GL runs on another driver.
fn gl_devices(driver: &Driver, gl: Current<'_>) -> Result<Result<Vec<CUdevice>>> {
    const ALL: u32 = 1;
    let (mut count, mut devices) = (0, [0; 16]);
    // SAFETY: a GL context is current, and the list has the given length.
    let asked = gl.checked("cuGLGetDevices", || unsafe {
        call!(driver, cuGLGetDevices_v2(&mut count, devices.as_mut_ptr(), 16, ALL))
    });
    match asked {
        Err(error) if matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::DeviceLost) => Err(error),
        asked => Ok(asked.map(|()| devices.into_iter().take(count as usize).collect())),
    }
}
