//! The stand-ins' controls, and their NDK as an app calls it. `README.md` explains each.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{NonNull, null, null_mut};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use glshare::{Gl, Headless};
use glshare_testkit::suite::only_if;
use libloading::Library;

use crate::app::{has_egl_extension, is_software};

pub const RGBA: u32 = 1;
pub const RGB565: u32 = 4;
pub const BGRA: u32 = 5;
pub const PRIVATE: u32 = 0x22;
pub const YUV420: u32 = 0x23;
pub const R8: u32 = 0x38;

pub const CPU_READ: u64 = 3;
pub const CPU_WRITE: u64 = 3 << 4;
pub const GPU_SAMPLED: u64 = 1 << 8;
pub const GPU: u64 = GPU_SAMPLED | 1 << 9;
pub const PROTECTED: u64 = 1 << 14;
pub const ANY_USE: u64 = CPU_READ | CPU_WRITE | GPU;

pub fn library() -> Option<&'static Library> {
    static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
    // SAFETY: only the stand-ins have this name, and their initialiser reads a variable.
    LIBRARY.get_or_init(|| unsafe { Library::new("libOpenCL-layer.so") }.ok()).as_ref()
}

/// Calls one of the stand-ins' functions.
macro_rules! call {
    ($name:ident($($argument:expr => $kind:ty),*) -> $result:ty) => {{
        let library = $crate::stand_ins::library().expect("the stand-ins");
        // SAFETY: this is the function's signature, and the stand-ins check every handle.
        unsafe { library.get::<unsafe extern "C" fn($($kind),*) -> $result>(stringify!($name)).expect("a function")($($argument),*) }
    }};
}
pub(crate) use call;

pub fn choose(options: &str) {
    let options = CString::new(options).expect("options without a zero");
    call!(glshare_android_options(options.as_ptr() => *const c_char) -> ());
}

pub fn count(name: &CStr) -> i64 {
    call!(glshare_android_count(name.as_ptr() => *const c_char) -> i64)
}

pub fn take_violations() -> String {
    let mut text = vec![0u8; 8192];
    let len = call!(glshare_android_take_violations(text.as_mut_ptr() => *mut u8, text.len() => usize) -> usize);
    String::from_utf8_lossy(&text[..len]).into_owned()
}

/// What must be as before once a case is over. Drivers keep descriptors of their own, so only the frames' are counted.
fn held() -> Result<Vec<(&'static CStr, i64)>> {
    let is_frame = |name: &str| name.contains("memfd:dma-buf") || name.contains("[eventfd]");
    let links = std::fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.path().read_link().ok());
    let descriptors = links.filter(|link| is_frame(&link.to_string_lossy())).count();
    let mappings = std::fs::read_to_string("/proc/self/maps")?.lines().filter(|line| is_frame(line)).count();
    let counted = [c"references", c"locks", c"EGL images", c"OpenCL imports", c"acquired objects"];
    let system = [(c"descriptors", descriptors as i64), (c"mappings", mappings as i64)];
    Ok(counted.into_iter().map(|name| (name, count(name))).chain(system).collect())
}

/// Whether EGL takes a memfd as a dma-buf.
fn can_back_buffers() -> bool {
    static CAN: OnceLock<bool> = OnceLock::new();
    let imports = |gl: &Gl| is_software(gl) && has_egl_extension(gl, "EGL_EXT_image_dma_buf_import");
    *CAN.get_or_init(|| Headless::new().is_ok_and(|context| imports(context.gl())))
}

/// Runs a case on the machine that `options` describe. It must break no rule, and give back all that it takes.
pub fn on_machine(options: &str, case: impl FnOnce() -> Result<()>) -> Result<()> {
    only_if(library().is_some(), "the Android stand-ins")?;
    only_if(can_back_buffers() || std::env::var_os("GLSHARE_REQUIRE_DMA_BUF").is_some(), "Mesa 25's llvmpipe")?;
    take_violations();
    choose(options);
    let (before, imports) = (held()?, count(c"OpenCL imports"));
    let result = case();
    // OpenCL destroys an object on its own thread if a command was the last to hold it.
    let deadline = Instant::now() + Duration::from_secs(1);
    while count(c"OpenCL imports") != imports && Instant::now() < deadline {
        std::thread::yield_now();
    }
    let violations = take_violations();
    ensure!(violations.is_empty(), "rules were broken:\n{violations}The case gave {result:?}");
    result?;
    ensure!(held()? == before, "something was not given back: {before:?} became {:?}", held()?);
    Ok(())
}

/// Adds cases, each with its machine's options.
macro_rules! cases {
    ($suite:expr, $($case:ident $(::<$device:ty>)? on $options:literal),+ $(,)?) => {$(
        let name: &[&str] = &[glshare_testkit::case_name!($case) $(, <$device>::NAME)?];
        $suite.add(name.join("::"), || on_machine($options, $case $(::<$device>)?));
    )+};
}
pub(crate) use cases;

/// Where a buffer's pixels lie.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Frame {
    pub fd: i32,
    pub fourcc: u32,
    pub width: u32,
    pub height: u32,
    pub planes: u32,
    pub offset: [u32; 3],
    pub pitch: [u32; 3],
}

/// The app's reference to an `AHardwareBuffer`.
pub struct HardwareBuffer {
    pub raw: NonNull<c_void>,
    pub frame: Frame,
    pub memory: NonNull<[u8]>,
}

impl HardwareBuffer {
    /// No row and no plane of this size ends where the next begins.
    pub const SIZE: [u32; 2] = [70, 22];

    pub fn new(format: u32, usage: u64) -> Result<Self> {
        Self::with_layers(format, usage, 1)
    }

    pub fn with_layers(format: u32, usage: u64, layers: u32) -> Result<Self> {
        #[repr(C)]
        struct Desc([u32; 4], u64, [u64; 2]);
        let ([width, height], mut raw) = (Self::SIZE, null_mut());
        let desc = Desc([width, height, layers, format], usage, [0; 2]);
        let status = call!(AHardwareBuffer_allocate(&desc => *const Desc, &mut raw => *mut *mut c_void) -> i32);
        let raw = NonNull::new(raw).with_context(|| format!("AHardwareBuffer_allocate gave {status}"))?;
        let (mut frame, mut size) = (Frame::default(), 0);
        let start = call!(glshare_android_memory(raw => NonNull<c_void>, &mut frame => *mut Frame, &mut size => *mut usize) -> *mut u8);
        Ok(Self { raw, frame, memory: NonNull::slice_from_raw_parts(NonNull::new(start).context("no memory")?, size) })
    }

    pub fn lock(&self, usage: u64, fence: i32) -> Option<NonNull<u8>> {
        let mut address = null_mut();
        call!(AHardwareBuffer_lock(self.raw => NonNull<c_void>, usage => u64, fence => i32, null() => *const c_void, &mut address => *mut *mut u8) -> i32);
        NonNull::new(address)
    }

    pub fn unlock(&self) {
        call!(AHardwareBuffer_unlock(self.raw => NonNull<c_void>, null_mut() => *mut i32) -> i32);
    }
}

impl Drop for HardwareBuffer {
    fn drop(&mut self) {
        call!(AHardwareBuffer_release(self.raw => NonNull<c_void>) -> ());
    }
}
