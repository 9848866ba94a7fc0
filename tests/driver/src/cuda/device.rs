//! Start-up, error names and the two devices.

use std::ffi::{CStr, c_char};

use cudarc::driver::sys::CUdevice_attribute::*;

use super::{call, reliable};
use crate::abi::Out;
use crate::fault::{Code, INVALID_DEVICE, INVALID_VALUE, Result, describe};
use crate::options::{DEVICE_UUIDS, OPTIONS, device_name};
use crate::span::TOTAL_MEMORY;

pub const DRIVER_VERSION: i32 = 13000;

pub fn checked(device: i32) -> Result<usize> {
    usize::try_from(device).ok().filter(|&index| index < DEVICE_UUIDS.len()).ok_or(INVALID_DEVICE.into())
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> Code {
    call("cuInit", |d| {
        d.cuda_initialised = true;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<i32>) -> Code {
    call("cuDriverGetVersion", |_| version.set(DRIVER_VERSION))
}

fn give_text(out: &Out<*const c_char>, text: Option<&'static CStr>) -> Result {
    out.set(text.map_or(std::ptr::null(), CStr::as_ptr))?;
    text.map(drop).ok_or(INVALID_VALUE.into())
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(code: Code, out: Out<*const c_char>) -> Code {
    reliable("cuGetErrorName", |_| give_text(&out, describe(code).map(|(name, _)| name)))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(code: Code, out: Out<*const c_char>) -> Code {
    reliable("cuGetErrorString", |_| give_text(&out, describe(code).map(|(_, words)| words)))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Code {
    call("cuDeviceGetCount", |_| count.set(DEVICE_UUIDS.len() as i32))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Code {
    call("cuDeviceGet", |_| device.set(checked(ordinal)? as i32))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetName(name: Out<u8>, capacity: i32, device: i32) -> Code {
    call("cuDeviceGetName", |_| name.set_text(&device_name(checked(device)?), capacity.max(0) as usize))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) -> Code {
    call("cuDeviceGetUuid", |_| uuid.set(DEVICE_UUIDS[checked(device)?]))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) -> Code {
    cuDeviceGetUuid_v2(uuid, device)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: i32) -> Code {
    reliable("cuDeviceTotalMem", |_| checked(device).and_then(|_| bytes.set(TOTAL_MEMORY)))
}

/// Attributes that are not listed are zero.
#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<i32>, attribute: u32, device: i32) -> Code {
    reliable("cuDeviceGetAttribute", |_| {
        let known = [
            (CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024),
            (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024),
            (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024),
            (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64),
            (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, i32::MAX),
            (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535),
            (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535),
            (CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32),
            (CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1_000_000),
            (CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1),
            (CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, 512),
            (CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, 32),
            (CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1),
            (CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1),
            (CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1),
            (CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9),
            (CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, checked(device)? as i32 + 1),
            (CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED, OPTIONS.cuda_has_timelines().into()),
            // Without pools, cudarc synchronises whenever a slice is dropped, which would hide missing waits.
            (CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1),
        ];
        value.set(known.iter().find(|&&(name, _)| name as u32 == attribute).map_or(0, |&(_, value)| value))
    })
}
