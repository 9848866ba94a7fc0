//! Linear memory: device allocations and page-locked host memory.

use super::{call, release};
use crate::abi::Out;
use crate::driver::{Driver, State};
use crate::fault::{
    Code, HOST_MEMORY_ALREADY_REGISTERED, HOST_MEMORY_NOT_REGISTERED, INVALID_VALUE, NOT_SUPPORTED, Result, SUCCESS,
    ensure, violation,
};
use crate::objects::{Handle, Kind, Object};
use crate::options::OPTIONS;
use crate::queue::Work;
use crate::span::{Span, TOTAL_MEMORY, free_memory};

const HOST_ALLOCATION: &str = "host-allocation";
const PINNED_RANGE: &str = "pinned-range";

/// A range that the device can reach. The object's kind tells which call frees it.
pub struct Allocation(pub Span);

impl Kind for Allocation {
    const NAME: &'static str = "allocation";
}

/// The allocation around an address.
pub struct Found {
    pub handle: Handle,
    pub context: Handle,
    pub on_device: bool,
    pub span: Span,
}

impl State {
    pub(super) fn allocation_at(&self, address: usize) -> Option<Found> {
        let mut all = self.objects.all::<Allocation>();
        let (handle, object, Allocation(span)) =
            all.find(|(_, _, Allocation(span))| (span.address()..span.end()).contains(&address))?;
        Some(Found { handle, context: object.owner, on_device: object.kind == Allocation::NAME, span: span.clone() })
    }

    /// The allocation of a kind that starts at `address`, if it is the caller's to free.
    fn freeable(&self, kind: &str, address: usize, code: Code) -> Result<Handle> {
        let mut all = self.objects.all::<Allocation>();
        all.find(|(_, object, Allocation(span))| span.address() == address && object.kind == kind && !object.lent)
            .map(|(handle, ..)| handle)
            .ok_or_else(|| violation!(code, "{address:#x} is not the start of a live {kind}"))
    }
}

impl Driver {
    fn allocate(&mut self, kind: &'static str, len: usize) -> Result<usize> {
        let context = self.context()?;
        ensure!(len > 0, INVALID_VALUE, "an allocation cannot be empty");
        let span = Span::allocate(len)?;
        let address = span.address();
        self.objects.add(Object::new(context, Allocation(span)).named(kind));
        Ok(address)
    }

    fn free(&mut self, kind: &str, address: usize, code: Code) -> Result {
        let context = self.context()?;
        if address == 0 && kind != PINNED_RANGE {
            return Ok(());
        }
        let handle = self.freeable(kind, address, code)?;
        self.drain(context);
        self.destroy_own::<Allocation>(handle)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Code {
    call("cuMemGetInfo", |d| {
        d.context()?;
        free.set(free_memory())?;
        total.set(TOTAL_MEMORY)
    })
}

/// Asking about an address that the device cannot reach is an error, but no misuse.
#[unsafe(no_mangle)]
extern "C" fn cuPointerGetAttribute(out: Out<usize>, attribute: u32, address: usize) -> Code {
    const DEVICE_POINTER: u32 = 3;
    let mut known = false;
    let code = call("cuPointerGetAttribute", |d| {
        ensure!(attribute == DEVICE_POINTER, NOT_SUPPORTED, "attribute {attribute} is not modelled");
        d.context()?;
        known = d.allocation_at(address).is_some();
        if known { out.set(address) } else { Ok(()) }
    });
    if code == SUCCESS && !known { INVALID_VALUE } else { code }
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(out: Out<usize>, len: usize) -> Code {
    call("cuMemAlloc", |d| out.set(d.allocate(Allocation::NAME, len)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: usize) -> Code {
    release("cuMemFree", |d| d.free(Allocation::NAME, address, INVALID_VALUE))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocAsync(out: Out<usize>, len: usize, stream: Handle) -> Code {
    call("cuMemAllocAsync", |d| {
        d.queue(stream)?;
        out.set(if len == 0 { 0 } else { d.allocate(Allocation::NAME, len)? })
    })
}

/// The address is dead at once. Queued work keeps the bytes, and must all have run when the stream gets here.
#[unsafe(no_mangle)]
extern "C" fn cuMemFreeAsync(address: usize, stream: Handle) -> Code {
    release("cuMemFreeAsync", |d| {
        if address == 0 {
            return Ok(());
        }
        let handle = d.freeable(Allocation::NAME, address, INVALID_VALUE)?;
        let check = Work::new(move |state| {
            if state.is_in_use(handle) {
                violation!(SUCCESS, "work on another stream still uses {address:#x}").report("cuMemFreeAsync");
            }
        });
        d.enqueue(stream, check)?;
        d.objects.remove(handle);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(out: Out<usize>, len: usize, _flags: u32) -> Code {
    call("cuMemHostAlloc", |d| out.set(d.allocate(HOST_ALLOCATION, len)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocHost_v2(out: Out<usize>, len: usize) -> Code {
    call("cuMemAllocHost", |d| out.set(d.allocate(HOST_ALLOCATION, len)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeHost(address: usize) -> Code {
    release("cuMemFreeHost", |d| d.free(HOST_ALLOCATION, address, INVALID_VALUE))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostRegister_v2(address: usize, len: usize, _flags: u32) -> Code {
    call("cuMemHostRegister", |d| {
        let context = d.context()?;
        if OPTIONS.no_pinning {
            return Err(NOT_SUPPORTED.into());
        }
        ensure!(address != 0 && len != 0, INVALID_VALUE, "the range is null or empty");
        let overlaps = |span: &Span| span.address() < address + len && address < span.end();
        let taken = d.objects.all::<Allocation>().any(|(_, _, Allocation(span))| overlaps(span));
        ensure!(!taken, HOST_MEMORY_ALREADY_REGISTERED, "part of the range at {address:#x} is page-locked already");
        // SAFETY: the caller keeps the range valid until it is unregistered, which first runs all work on it.
        let span = unsafe { Span::borrowed(address, len) };
        d.objects.add(Object::new(context, Allocation(span)).named(PINNED_RANGE));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostUnregister(address: usize) -> Code {
    release("cuMemHostUnregister", |d| d.free(PINNED_RANGE, address, HOST_MEMORY_NOT_REGISTERED))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostGetDevicePointer_v2(out: Out<usize>, address: usize, _flags: u32) -> Code {
    call("cuMemHostGetDevicePointer", |d| {
        d.context()?;
        d.allocation_at(address).filter(|found| !found.on_device).ok_or(INVALID_VALUE)?;
        out.set(address)
    })
}
