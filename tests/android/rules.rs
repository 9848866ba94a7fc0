//! The stand-ins notice what they are there to notice. Nothing here goes through the library's imports.

use std::ffi::{CStr, c_char, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd};
use std::ptr::{NonNull, null, null_mut};

use anyhow::{Result, ensure};
use glshare::opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, ClMem};
use glshare::opencl3::types::{CL_BLOCKING, cl_mem};
use glshare::{Host, OpenCl};
use glshare_testkit::suite::Suite;

use crate::lab::{Lab, NativeImage, PRESERVED, client_buffer, copy};
use crate::stand_ins::*;

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        unknown_names_are_noticed on "",
        cpu_writes_arrive_at_the_unlock on "",
        misused_locks_and_references_are_noticed on "",
        what_is_not_given_back_is_noticed on "",
        misused_native_buffers_are_noticed on "",
        misused_opencl_arm_imports_are_noticed on "arm-host,arm-dma-buf",
        misused_opencl_external_memory_is_noticed on "external",
    );
}

#[track_caller]
fn noticed(words: &str) {
    let found = take_violations();
    assert!(found.contains(words), "{words:?} is not among the violations: {found:?}");
}

fn unknown_names_are_noticed() -> Result<()> {
    choose("caching,cacheing");
    noticed("no option called \"cacheing\"");
    count(c"lock");
    noticed("no count called \"lock\"");
    Ok(())
}

fn cpu_writes_arrive_at_the_unlock() -> Result<()> {
    let buffer = HardwareBuffer::new(RGBA, ANY_USE)?;
    // SAFETY: the buffer is alive, and is locked for the write.
    unsafe {
        buffer.lock(CPU_WRITE, -1).expect("a lock").write(7);
        assert_eq!(buffer.memory.as_ref()[0], 0xcd);
        buffer.unlock();
        assert_eq!(buffer.memory.as_ref()[0], 7);
    }
    Ok(())
}

fn misused_locks_and_references_are_noticed() -> Result<()> {
    let buffer = HardwareBuffer::new(RGBA, CPU_READ | GPU)?;
    for (usage, fence, words) in [
        (CPU_WRITE, -1, "not allocated for the CPU to write"),
        (CPU_READ | GPU, -1, "not a CPU usage"),
        (CPU_READ, i32::MAX, "no fence"),
    ] {
        assert_eq!(buffer.lock(usage, fence), None);
        noticed(words);
    }
    let address = buffer.lock(CPU_READ, -1).expect("a lock");
    buffer.unlock();
    // SAFETY: the stand-in's handler makes the page readable again.
    unsafe { address.read_volatile() };
    noticed("used after the unlock");
    buffer.unlock();
    noticed("not locked");

    let raw = buffer.raw;
    drop(buffer);
    call!(AHardwareBuffer_acquire(raw => NonNull<c_void>) -> ());
    noticed("last reference was released");
    Ok(())
}

fn what_is_not_given_back_is_noticed() -> Result<()> {
    let mut kept = None;
    let leak = on_machine("", || HardwareBuffer::new(R8, GPU).map(|buffer| kept = Some(buffer)));
    ensure!(leak.is_err_and(|error| error.to_string().contains("not given back")));
    Ok(())
}

/// Calls a function at an address, inside the caller's `unsafe` block.
macro_rules! at {
    ($address:expr, ($($argument:expr => $kind:ty),*) -> $result:ty) => {
        std::mem::transmute::<*const c_void, unsafe extern "C" fn($($kind),*) -> $result>($address)($($argument),*)
    };
}

fn misused_native_buffers_are_noticed() -> Result<()> {
    let (lab, buffer) = (Lab::<Host>::open()?, HardwareBuffer::new(YUV420, GPU)?);
    assert!(NativeImage::new(buffer.raw.as_ptr(), &PRESERVED).is_err());
    noticed("not from eglGetNativeClientBufferANDROID");
    NativeImage::new(client_buffer(&buffer), &PRESERVED[2..])?;
    noticed("pixels become undefined");
    NativeImage::new(client_buffer(&buffer), &PRESERVED)?.bind(&lab.context.gl);
    noticed("external only");
    Ok(())
}

fn extension(lab: &Lab<OpenCl>, name: &CStr) -> Result<*const c_void> {
    let platform = lab.device.device().platform()?;
    // SAFETY: the loader is in use already, and this is the call's signature.
    unsafe {
        let loader = libloading::Library::new("libOpenCL.so.1")?;
        let find = *loader.get::<*const c_void>("clGetExtensionFunctionAddressForPlatform")?;
        Ok(at!(find, (platform => *mut c_void, name.as_ptr() => *const c_char) -> *const c_void))
    }
}

fn misused_opencl_arm_imports_are_noticed() -> Result<()> {
    let (lab, buffer) = (Lab::<OpenCl>::open()?, HardwareBuffer::new(RGBA, ANY_USE)?);
    let (function, context) = (extension(&lab, c"clImportMemoryARM")?, lab.device.context().get());
    // SAFETY: this is the call's signature, each list ends in 0, and the stand-in checks the rest.
    let import = |flags: u64, properties: &[isize], memory: *const u8, size: usize| unsafe {
        at!(function, (context => *mut c_void, flags => u64, properties.as_ptr() => *const isize, memory => *const u8, size => usize, null_mut() => *mut i32) -> cl_mem)
    };
    let (fd, mapping, size) =
        ((&raw const buffer.frame.fd).cast(), buffer.memory.as_ptr().cast::<u8>().cast_const(), buffer.memory.len());
    let (host, dma_buf, access) = (&[0][..], &[0x40b2, 0x40b4, 0][..], CL_MEM_READ_WRITE);
    for (flags, properties, memory, size, words) in [
        (access | CL_MEM_COPY_HOST_PTR, dma_buf, fd, size, "flags"),
        (access, dma_buf, fd, size + 1, "more than the allocation"),
        (access, &[0x41e3, 1, 0], mapping, size, "consistency"),
        (access, &[0x40b2, 0x41e2, 0], buffer.raw.as_ptr().cast(), size, "not listed"),
        (access, host, mapping, size, "dma-buf's mapping"),
        (access, host, mapping.wrapping_add(4), 64, "cache line"),
    ] {
        assert!(import(flags, properties, memory, size).is_null());
        noticed(words);
    }
    let imported = Buffer::<u8>::new(import(access, dma_buf, fd, size));
    // SAFETY: the read blocks.
    assert!(unsafe { lab.stream.enqueue_read_buffer(&imported, CL_BLOCKING, 0, &mut [0], &[]) }.is_err());
    noticed("only kernels");
    Ok(())
}

fn misused_opencl_external_memory_is_noticed() -> Result<()> {
    let (lab, buffer) = (Lab::<OpenCl>::open()?, HardwareBuffer::new(RGBA, ANY_USE)?);
    // SAFETY: the buffer keeps its descriptor open.
    let fd = unsafe { BorrowedFd::borrow_raw(buffer.frame.fd) }.try_clone_to_owned()?;
    let properties = [0x2067, fd.as_raw_fd() as u64, 0];
    // SAFETY: the list ends in 0, and no host memory is passed.
    let create = |size| unsafe {
        Buffer::<u8>::create_with_properties(lab.device.context(), properties.as_ptr(), 0, size, null_mut())
    };
    assert!(create(buffer.memory.len() + 1).is_err());
    noticed("does not hold that size");
    let (imported, _taken) = (create(buffer.memory.len())?, fd.into_raw_fd());

    let mem = imported.get();
    assert!(copy(&lab.device, &lab.stream, [mem; 2], 1).is_err());
    noticed("not acquired");
    let acquire = extension(&lab, c"clEnqueueAcquireExternalMemObjectsKHR")?;
    // SAFETY: this is the call's signature, and the list holds one object.
    unsafe {
        at!(acquire, (lab.stream.get() => *mut c_void, 1 => u32, &mem => *const cl_mem, 0 => u32, null() => *const u8, null() => *const u8) -> i32)
    };
    drop(imported);
    noticed("destroyed while it was acquired");
    Ok(())
}
