//! The machine that the driver pretends to be, as `GLSHARE_TEST_DRIVER` describes it.

use std::sync::LazyLock;

/// GL runs on the first.
pub const DEVICE_UUIDS: [[u8; 16]; 2] = [*b"glshare device 0", *b"glshare device 1"];
pub const DRIVER_UUID: [u8; 16] = *b"glshare stand-in";
pub const GL_DEVICE: usize = 0;

pub fn device_name(device: usize) -> String {
    format!("glshare test device {device}")
}

#[derive(Default)]
pub struct Options {
    pub binary_semaphores: bool,
    pub drop_waits: bool,
    pub few_extensions: bool,
    pub foreign_gl: bool,
    pub no_devices: bool,
    pub no_pinning: bool,
    pub no_timelines_in_cuda: bool,
    pub no_vulkan: bool,
    pub stub: bool,
}

impl Options {
    pub fn cuda_has_timelines(&self) -> bool {
        !self.binary_semaphores && !self.no_timelines_in_cuda
    }
}

pub static OPTIONS: LazyLock<Options> = LazyLock::new(|| {
    let mut options = Options::default();
    for word in std::env::var("GLSHARE_TEST_DRIVER").unwrap_or_default().split(',') {
        match word.trim() {
            "" => {}
            "binary-semaphores" => options.binary_semaphores = true,
            "drop-waits" => options.drop_waits = true,
            "few-extensions" => options.few_extensions = true,
            "foreign-gl" => options.foreign_gl = true,
            "no-devices" => options.no_devices = true,
            "no-pinning" => options.no_pinning = true,
            "no-timelines-in-cuda" => options.no_timelines_in_cuda = true,
            "no-vulkan" => options.no_vulkan = true,
            "stub" => options.stub = true,
            // Carrying on would test another machine than the one asked for, and pass.
            unknown => panic!("GLSHARE_TEST_DRIVER has no option {unknown:?}"),
        }
    }
    options
});
