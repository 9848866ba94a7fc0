//! `cuGetProcAddress`, over this library's own exports.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use super::device::DRIVER_VERSION;
use super::reliable;
use crate::abi::{In, Out};
use crate::fault::{Code, INVALID_VALUE, ensure};

const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;

const FOUND: u32 = 0;
const SYMBOL_NOT_FOUND: u32 = 1;

/// A function's suffixes, newest first, each with the version of CUDA that brought it.
fn revisions(name: &str) -> Vec<(&'static str, i32)> {
    let second = match name {
        "cuCtxCreate" => return vec![("_v4", 12050), ("_v3", 11040), ("_v2", 3020)],
        "cuGetProcAddress" => 12000,
        "cuDeviceGetUuid" => 11040,
        "cuDevicePrimaryCtxRelease" => 11000,
        "cuGLGetDevices" | "cuGraphicsResourceSetMapFlags" | "cuMemHostRegister" => 6050,
        _ => 3020,
    };
    vec![("_v2", second), ("", 0)]
}

/// The address of an export of this very library, whatever is loaded in front of it.
fn exported(name: String) -> Option<usize> {
    let (name, mut info) = (CString::new(name).ok()?, MaybeUninit::<libc::Dl_info>::zeroed());
    // SAFETY: the address is inside a loaded library, so `dladdr` fills in a path, and the name is a C string.
    let address = unsafe {
        libc::dladdr(exported as *const _, info.as_mut_ptr());
        let library = libc::dlopen(info.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        libc::dlsym(library, name.as_ptr())
    };
    (!address.is_null()).then_some(address as usize)
}

fn find(name: &str, version: i32, flags: u64) -> Option<usize> {
    let streams = if flags == PER_THREAD_STREAM { &["_ptsz", "_ptds", ""][..] } else { &[""] };
    let mut old_enough = revisions(name).into_iter().filter(|&(_, since)| since <= version);
    old_enough.find_map(|(suffix, _)| streams.iter().find_map(|stream| exported(format!("{name}{suffix}{stream}"))))
}

/// Whether libcuda has a function of this name, which must have no suffix.
pub fn has_function(name: &str) -> bool {
    // `dlsym` also finds libc's functions, whose names have no capital there.
    let is_cudas = name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    is_cudas && !name.contains('_') && find(name, DRIVER_VERSION, 0).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn cuGetProcAddress_v2(name: In<c_char>, out: Out<usize>, version: i32, flags: u64, why: Out<u32>) -> Code {
    // The loader's lock is not taken under the driver's.
    let found = name.text().map(|name| find(&name, version, flags));
    reliable("cuGetProcAddress", |_| {
        ensure!(matches!(flags, 0 | LEGACY_STREAM | PER_THREAD_STREAM), INVALID_VALUE, "flags {flags:#x} are invalid");
        if version > DRIVER_VERSION {
            return Err(INVALID_VALUE.into());
        }
        let found = found?;
        out.set(found.unwrap_or(0))?;
        if why.is_null() { Ok(()) } else { why.set(if found.is_some() { FOUND } else { SYMBOL_NOT_FOUND }) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGetProcAddress(name: In<c_char>, out: Out<usize>, version: i32, flags: u64) -> Code {
    cuGetProcAddress_v2(name, out, version, flags, Out::NULL)
}
