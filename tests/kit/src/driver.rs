//! The controls of the test driver, where that is the `libcuda` in use. `tests/driver/README.md` explains each.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use glshare::cudarc::driver::CudaStream;
use libloading::Library;

pub struct TestDriver(Library);

macro_rules! control {
    ($driver:ident.$name:ident($($argument:expr => $kind:ty),*) -> $result:ty) => {
        // SAFETY: this is the control's signature, and its pointers are valid or null.
        unsafe { $driver.0.get::<unsafe extern "C" fn($($kind),*) -> $result>(stringify!($name)).expect("a control")($($argument),*) }
    };
}

fn name(name: Option<&CStr>) -> *const c_char {
    name.map_or(std::ptr::null(), CStr::as_ptr)
}

/// The driver answers with the largest number for a name that it does not count.
#[track_caller]
fn counted(name: Option<&CStr>, count: u64) -> u64 {
    assert!(count != u64::MAX, "the test driver does not count {:?}", name.unwrap_or_default());
    count
}

impl TestDriver {
    pub fn get() -> Option<&'static Self> {
        static DRIVER: OnceLock<Option<TestDriver>> = OnceLock::new();
        // SAFETY: the driver's initialisers are harmless, and only an address is looked at.
        let open = || unsafe {
            let library = Library::new("libcuda.so.1").ok()?;
            let found = library.get::<*const ()>("glshare_test_live").is_ok();
            if !found {
                std::mem::forget(library);
                return None;
            }
            Some(Self(library))
        };
        DRIVER.get_or_init(open).as_ref()
    }

    #[track_caller]
    pub fn live(&self, kind: Option<&CStr>) -> u64 {
        counted(kind, control!(self.glshare_test_live(name(kind) => *const c_char) -> u64))
    }

    #[track_caller]
    pub fn calls(&self, function: Option<&CStr>) -> u64 {
        counted(function, control!(self.glshare_test_calls(name(function) => *const c_char) -> u64))
    }

    pub fn take_violations(&self) -> String {
        let mut text = vec![0u8; 8192];
        let len =
            control!(self.glshare_test_take_violations(text.as_mut_ptr() => *mut u8, text.len() => usize) -> usize);
        String::from_utf8_lossy(&text[..len]).into_owned()
    }

    pub fn fail_after(&self, calls: u64, code: c_int) {
        control!(self.glshare_test_fail_after(calls => u64, code => c_int) -> ())
    }

    pub fn failure_pending(&self) -> bool {
        control!(self.glshare_test_failure_pending() -> c_int) != 0
    }

    pub fn hold(&self, stream: &CudaStream, held: bool) {
        control!(self.glshare_test_hold(stream.cu_stream().cast() => *mut c_void, held.into() => c_int) -> ())
    }

    pub fn drop_waits(&self, on: bool) {
        control!(self.glshare_test_drop_waits(on.into() => c_int) -> ())
    }
}
