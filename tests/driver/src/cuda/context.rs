//! Contexts: which is current, what each owns, and sticky errors.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{call, device, reliable};
use crate::abi::Out;
use crate::driver::Driver;
use crate::fault::{CONTEXT_IS_DESTROYED, Code, INVALID_CONTEXT, INVALID_HANDLE, Result, ensure, violation};
use crate::objects::{Handle, Kind, Object};
use crate::options::DEVICE_UUIDS;

struct Context {
    id: u64,
    device: usize,
    retained: u32,
    poison: Option<Code>,
}

impl Kind for Context {
    const NAME: &'static str = "context";
}

fn new_context(device: usize) -> Object {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    Object::new(Handle::NULL, Context { id: NEXT.fetch_add(1, Relaxed), device, retained: 0, poison: None })
}

/// As on the real driver, a primary context keeps its handle from one life to the next.
fn primary(device: usize) -> Handle {
    Handle::numbered(device as u32)
}

fn is_primary(context: Handle) -> bool {
    (0..DEVICE_UUIDS.len()).any(|device| primary(device) == context)
}

/// Unique for the life of the process, and still there while the thread's destructors run.
pub fn thread_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NUMBER: u64 = NEXT.fetch_add(1, Relaxed));
    NUMBER.with(|number| *number)
}

impl Driver {
    fn stack(&mut self) -> &mut Vec<Handle> {
        self.context_stacks.entry(thread_number()).or_default()
    }

    fn top(&self) -> Option<Handle> {
        self.context_stacks.get(&thread_number())?.last().copied()
    }

    /// The current context. For a fallible call it must not be poisoned.
    pub(super) fn context(&self) -> Result<Handle> {
        let context = self.top().ok_or_else(|| violation!(INVALID_CONTEXT, "no CUDA context is current"))?;
        let alive = self.objects.find::<Context>(context).is_some();
        ensure!(alive, CONTEXT_IS_DESTROYED, "the current CUDA context is destroyed");
        if self.is_fallible() {
            self.check_poison(context)?;
        }
        Ok(context)
    }

    pub(super) fn device(&self) -> Result<usize> {
        Ok(self.objects.get::<Context>(self.context()?)?.device)
    }

    pub(super) fn check_poison(&self, context: Handle) -> Result {
        self.objects.get::<Context>(context)?.poison.map_or(Ok(()), |code| Err(code.into()))
    }

    /// Adds an object to the current context.
    pub(super) fn create<T: Kind>(&mut self, body: T) -> Result<Handle> {
        let object = Object::new(self.context()?, body);
        Ok(self.objects.add(object))
    }

    /// An object that must belong to the current context.
    pub(super) fn own<T: Kind>(&self, handle: Handle) -> Result<&T> {
        let context = self.context()?;
        let object = self.objects.entry::<T>(handle)?;
        ensure!(object.owner == context, INVALID_CONTEXT, "{} {handle} is not of the current context", object.kind);
        self.objects.get(handle)
    }

    /// An object that can be used whichever context is current.
    pub(super) fn any<T: Kind>(&self, handle: Handle) -> Result<&T> {
        self.check_poison(self.objects.entry::<T>(handle)?.owner)?;
        self.objects.get(handle)
    }

    pub(super) fn destroy_own<T: Kind>(&mut self, handle: Handle) -> Result {
        self.own::<T>(handle)?;
        let lent = self.objects.entry::<T>(handle)?.lent;
        ensure!(!lent, INVALID_HANDLE, "{} {handle} is not the caller's to destroy", T::NAME);
        self.destroy(handle);
        Ok(())
    }

    pub(super) fn poison_current_context(&mut self, code: Code) {
        let Some(context) = self.top() else { return };
        if let Ok(found) = self.objects.get_mut::<Context>(context) {
            found.poison.get_or_insert(code);
            self.queues.values_mut().filter(|queue| queue.context == context).for_each(|queue| queue.lose(code));
            self.wake_blocked_calls();
        }
    }

    /// Runs all of a context's work that can still run, as the calls that free memory do.
    pub(super) fn drain(&mut self, context: Handle) {
        for tail in self.tails(|queue| queue.context == context) {
            // Lost work needs nothing any more.
            let _ = self.finish(tail);
        }
    }

    pub(super) fn push_new_context(&mut self, device: i32) -> Result<Handle> {
        let context = self.objects.add(new_context(device::checked(device)?));
        self.stack().push(context);
        Ok(context)
    }

    fn destroy_context(&mut self, context: Handle) {
        self.objects.remove(context);
        self.objects.remove_owned_by(context);
        for queue in self.queues.values_mut().filter(|queue| queue.context == context) {
            // Lost queues are kept, and must not be taken for those of a primary context's next life.
            (queue.closed, queue.context) = (true, Handle::NULL);
        }
        self.prune_queues();
    }

    fn check_bindable(&self, context: Handle) -> Result {
        let known = is_primary(context) || self.objects.find::<Context>(context).is_some();
        ensure!(known, INVALID_CONTEXT, "{context} is not a live context");
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(out: Out<Handle>, device: i32) -> Code {
    call("cuDevicePrimaryCtxRetain", |d| {
        let device = device::checked(device)?;
        let context = primary(device);
        if d.objects.find::<Context>(context).is_none() {
            d.objects.insert(context, new_context(device));
        }
        d.objects.get_mut::<Context>(context)?.retained += 1;
        out.set(context)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) -> Code {
    reliable("cuDevicePrimaryCtxGetState", |d| {
        let context = primary(device::checked(device)?);
        flags.set(0)?;
        active.set(d.objects.find::<Context>(context).is_some().into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Code {
    reliable("cuDevicePrimaryCtxRelease", |d| {
        let context = primary(device::checked(device)?);
        if d.objects.get::<Context>(context)?.retained == 1 {
            d.drain(context);
        }
        let retained = &mut d.objects.get_mut::<Context>(context)?.retained;
        *retained -= 1;
        if *retained == 0 {
            d.destroy_context(context);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxReset_v2(device: i32) -> Code {
    reliable("cuDevicePrimaryCtxReset", |d| {
        let device = device::checked(device)?;
        let Some(retained) = d.objects.find::<Context>(primary(device)).map(|it| it.retained) else { return Ok(()) };
        d.destroy_context(primary(device));
        // The real one stays destroyed until it is next retained.
        d.objects.insert(primary(device), new_context(device));
        d.objects.get_mut::<Context>(primary(device)).map(|context| context.retained = retained)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetId(context: Handle, out: Out<u64>) -> Code {
    reliable("cuCtxGetId", |d| out.set(d.objects.find::<Context>(context).ok_or(CONTEXT_IS_DESTROYED)?.id))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v2(out: Out<Handle>, _flags: u32, device: i32) -> Code {
    call("cuCtxCreate", |d| out.set(d.push_new_context(device)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v3(out: Out<Handle>, _affinity: *const c_void, _count: i32, flags: u32, device: i32) -> Code {
    cuCtxCreate_v2(out, flags, device)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v4(out: Out<Handle>, _parameters: *const c_void, flags: u32, device: i32) -> Code {
    cuCtxCreate_v2(out, flags, device)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxDestroy_v2(context: Handle) -> Code {
    reliable("cuCtxDestroy", |d| {
        d.check_bindable(context)?;
        ensure!(!is_primary(context), INVALID_CONTEXT, "a primary context is released, not destroyed");
        d.drain(context);
        d.destroy_context(context);
        d.stack().pop_if(|top| *top == context);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Code {
    reliable("cuCtxPushCurrent", |d| {
        d.check_bindable(context)?;
        d.stack().push(context);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(out: Out<Handle>) -> Code {
    reliable("cuCtxPopCurrent", |d| {
        let context = d.stack().pop().ok_or_else(|| violation!(INVALID_CONTEXT, "no CUDA context is current"))?;
        if out.is_null() { Ok(()) } else { out.set(context) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(out: Out<Handle>) -> Code {
    reliable("cuCtxGetCurrent", |d| out.set(d.top().unwrap_or(Handle::NULL)))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Code {
    reliable("cuCtxSetCurrent", |d| {
        let next = (context != Handle::NULL).then_some(context);
        next.map_or(Ok(()), |context| d.check_bindable(context))?;
        d.stack().pop();
        d.stack().extend(next);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(out: Out<i32>) -> Code {
    call("cuCtxGetDevice", |d| out.set(d.device()? as i32))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetFlags(_flags: u32) -> Code {
    call("cuCtxSetFlags", |d| d.context().map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Code {
    call("cuCtxSynchronize", |d| {
        let context = d.context()?;
        d.tails(|queue| queue.context == context).into_iter().try_for_each(|tail| d.wait(tail))
    })
}
