//! Which GL context is current. `interposer.c` reports window systems as they load, and contexts as they come and go.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::{Once, OnceLock};

use crate::driver::{State, with_state};
use crate::fault::{INVALID_GRAPHICS_CONTEXT, Result, violation};
use crate::objects::Handle;
use crate::semaphore::SemaphoreId;

#[derive(Clone, Copy)]
pub enum WindowSystem {
    Glx,
    Egl,
}

type GetCurrentContext = extern "C" fn() -> usize;
type GetProcAddress = extern "C" fn(*const c_char) -> *const c_void;

static WINDOW_SYSTEMS: [OnceLock<(GetCurrentContext, GetProcAddress)>; 2] = [const { OnceLock::new() }; 2];

/// The real GL's function. Under libglvnd, either window system's answer serves both.
pub fn real_function(name: &CStr) -> *const c_void {
    WINDOW_SYSTEMS.iter().find_map(OnceLock::get).map_or(std::ptr::null(), |(_, find)| find(name.as_ptr()))
}

/// Points this library's copy of the `gl` crate at the real GL. A window system must have attached.
pub fn load_real_functions() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| gl::load_with(|name| real_function(&CString::new(name).expect("names have no NUL"))));
}

pub struct Context {
    /// Unlike its address, never used again.
    pub id: Handle,
    pub share_group: Handle,
    pub window_system: WindowSystem,
    /// Semaphores that it has signalled since its last flush.
    pub unflushed: Vec<SemaphoreId>,
    pub extensions: Option<Vec<&'static CStr>>,
    destroyed: bool,
}

impl State {
    pub fn current_gl(&mut self) -> Result<&mut Context> {
        let current = |system: WindowSystem| {
            let (current_context, _) = WINDOW_SYSTEMS[system as usize].get()?;
            Some((system, current_context())).filter(|&(_, address)| address != 0)
        };
        let (window_system, address) = current(WindowSystem::Glx)
            .or_else(|| current(WindowSystem::Egl))
            .ok_or_else(|| violation!(INVALID_GRAPHICS_CONTEXT, "no GL context is current"))?;
        load_real_functions();
        if !self.gl_contexts.contains_key(&address) {
            self.add_gl_context(address, 0);
        }
        let context = self.gl_contexts.get_mut(&address).expect("added above");
        context.window_system = window_system;
        Ok(context)
    }

    fn add_gl_context(&mut self, address: usize, share: usize) {
        let id = self.objects.fresh_handle();
        let share_group = self.gl_contexts.get(&share).map_or(id, |shared| shared.share_group);
        let window_system = WindowSystem::Egl;
        self.share_groups.insert(share_group);
        self.gl_contexts.insert(
            address,
            Context { id, share_group, window_system, unflushed: Vec::new(), extensions: None, destroyed: false },
        );
    }

    /// Whether `owner` is a share group whose contexts are all destroyed.
    pub fn is_dead_share_group(&self, owner: Handle) -> bool {
        let mut members = self.gl_contexts.values().filter(|context| context.share_group == owner);
        self.share_groups.contains(&owner) && members.all(|context| context.destroyed)
    }
}

#[unsafe(no_mangle)]
extern "C" fn glshare_test_gl_attach(egl: bool, current_context: GetCurrentContext, proc_address: GetProcAddress) {
    let system = if egl { WindowSystem::Egl } else { WindowSystem::Glx };
    WINDOW_SYSTEMS[system as usize].get_or_init(|| (current_context, proc_address));
}

#[unsafe(no_mangle)]
extern "C" fn glshare_test_gl_created(address: usize, share: usize) {
    with_state(|state| {
        // A destroyed context works for as long as it stays current, so its objects are not dropped until now.
        let groups: Vec<_> = state.gl_contexts.values().map(|context| context.share_group).collect();
        for group in groups {
            if state.is_dead_share_group(group) {
                state.objects.remove_owned_by(group);
            }
        }
        state.add_gl_context(address, share);
    });
}

#[unsafe(no_mangle)]
extern "C" fn glshare_test_gl_destroyed(address: usize) {
    with_state(|state| {
        if let Some(context) = state.gl_contexts.get_mut(&address) {
            context.destroyed = true;
        }
    });
}
