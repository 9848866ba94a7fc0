//! The context guard, and what GL says of an object.
//!
//! Unlike `glshare::Gl`, this takes a context of any version and makes nothing in it, so that it can stand in front of
//! calls that only pass through.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::mem::{transmute, transmute_copy};
use std::ptr::NonNull;

use glshare::Target;

use crate::driver::Symbol;
use crate::failure::{Failure, INVALID_GRAPHICS_CONTEXT, Result};

struct WindowSystem {
    library: &'static CStr,
    current: (&'static CStr, Symbol),
    lookup: (&'static CStr, Symbol),
}

const fn system(library: &'static CStr, current: &'static CStr, lookup: &'static CStr) -> WindowSystem {
    WindowSystem { library, current: (current, Symbol::new()), lookup: (lookup, Symbol::new()) }
}

static SYSTEMS: [WindowSystem; 3] = [
    system(c"libEGL.so.1", c"eglGetCurrentContext", c"eglGetProcAddress"),
    system(c"libGL.so.1", c"glXGetCurrentContext", c"glXGetProcAddressARB"),
    system(c"libGLX.so.0", c"glXGetCurrentContext", c"glXGetProcAddressARB"),
];

/// The GL context that is current on this thread, for the length of one call.
#[derive(Clone, Copy)]
pub struct Current {
    pub context: usize,
    system: &'static WindowSystem,
}

/// The guard.
pub fn current() -> Result<Current> {
    let ask = |system: &'static WindowSystem, function: Option<NonNull<c_void>>| {
        // SAFETY: this is the signature in the EGL and GLX specifications.
        let context = unsafe { transmute::<NonNull<c_void>, extern "C" fn() -> usize>(function?) }();
        (context != 0).then_some(Current { context, system })
    };
    // Looking for a library that is not loaded searches the disk, so a frame asks only those that have been found.
    let found = SYSTEMS.iter().find_map(|system| ask(system, system.current.1.known())).or_else(|| {
        SYSTEMS.iter().find_map(|system| ask(system, system.current.1.find(system.library, system.current.0)))
    });
    found.ok_or_else(|| {
        Failure::new(INVALID_GRAPHICS_CONTEXT, "no GL context is current on this thread: make one current first")
    })
}

/// A GL object, as the program names it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub name: u32,
    pub target: u32,
}

pub const BUFFER: u32 = 0x8F36;
const RENDERBUFFER: u32 = 0x8D41;

/// The images that CUDA registers, each with the state that holds its binding.
const IMAGES: [(Target, u32); 6] = [
    (Target::Texture2D, 0x8069),
    (Target::Rectangle, 0x84F6),
    (Target::Texture3D, 0x806A),
    (Target::Texture2DArray, 0x8C1D),
    (Target::CubeMap, 0x8514),
    (Target::Renderbuffer, 0x8CA7),
];

pub fn image_target(target: u32) -> Option<Target> {
    IMAGES.iter().map(|&(image, _)| image).find(|image| image.gl_enum() == target)
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match self.target {
            BUFFER => "buffer",
            RENDERBUFFER => "renderbuffer",
            _ => "texture",
        };
        write!(f, "{noun} {}", self.name)
    }
}

/// What an object has at level 0. GLES 3.0 cannot be asked this of a texture, and leaves it empty.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Storage {
    /// The target that it really has, or 0 for one that CUDA does not take.
    pub target: u32,
    /// Bytes, or width, height and depth.
    pub size: [i64; 3],
    format: i32,
    samples: i32,
}

impl Storage {
    /// Whether CUDA refuses it, although glshare could read it.
    pub fn is_depth_or_multisample(&self) -> bool {
        let depth = matches!(self.format, 0x1902 | 0x81A5..=0x81A7 | 0x84F9 | 0x88F0 | 0x8CAC | 0x8CAD);
        depth || self.samples > 0
    }
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [width, height, depth] = self.size;
        match self.target {
            BUFFER => write!(f, "{width} bytes"),
            _ => write!(f, "{width}x{height}x{depth} in format {:#06x}", self.format),
        }
    }
}

type Is = unsafe extern "C" fn(u32) -> u8;
type Bind = unsafe extern "C" fn(u32, u32);
type Get<T> = unsafe extern "C" fn(u32, u32, &mut T);

impl Current {
    /// # Safety
    /// `F` must be the function's type.
    unsafe fn function<F>(self, name: &CStr) -> Option<F> {
        type Lookup = unsafe extern "C" fn(*const c_char) -> Option<NonNull<c_void>>;
        let lookup = self.system.lookup.1.find(self.system.library, self.system.lookup.0)?;
        // SAFETY: the signature is that in the EGL and GLX specifications, and the rest is the caller's contract.
        unsafe { transmute::<NonNull<c_void>, Lookup>(lookup)(name.as_ptr()).map(|address| transmute_copy(&address)) }
    }

    /// Runs `work` with the object bound, unless it has another target, and then binds the program's own again.
    fn bound<T>(self, bind: Bind, object: Name, binding: u32, work: impl FnOnce() -> Option<T>) -> Option<T> {
        // SAFETY: these are GL's signatures, the context is current, and the object exists.
        unsafe {
            let get: unsafe extern "C" fn(u32, &mut i32) = self.function(c"glGetIntegerv")?;
            let (mut before, mut now) = (0, 0);
            get(binding, &mut before);
            bind(object.target, object.name);
            get(binding, &mut now);
            if now as u32 != object.name {
                // The refusal is ours, and must not reach the program.
                self.function::<unsafe extern "C" fn() -> u32>(c"glGetError")?();
                return None;
            }
            let result = work();
            bind(object.target, before as u32);
            result
        }
    }

    /// What the object is now, if it exists.
    pub fn storage(self, object: Name) -> Option<Storage> {
        let (is, bind) = match object.target {
            BUFFER => (c"glIsBuffer", c"glBindBuffer"),
            RENDERBUFFER => (c"glIsRenderbuffer", c"glBindRenderbuffer"),
            _ => (c"glIsTexture", c"glBindTexture"),
        };
        // SAFETY: these are GL's signatures, and the context is current.
        let bind: Bind = unsafe { (self.function::<Is>(is)?(object.name) != 0).then(|| self.function(bind))?? };
        if object.target == BUFFER {
            return self.bound(bind, object, BUFFER, || self.bound_storage(BUFFER));
        }
        let mut candidates = IMAGES.map(|(image, binding)| (image.gl_enum(), binding));
        candidates.sort_by_key(|&(target, _)| target != object.target);
        let found = candidates
            .into_iter()
            .filter(|&(target, _)| (target == RENDERBUFFER) == (object.target == RENDERBUFFER))
            .find_map(|(target, binding)| {
                self.bound(bind, Name { target, ..object }, binding, || self.bound_storage(target))
            });
        Some(found.unwrap_or_default())
    }

    fn bound_storage(self, target: u32) -> Option<Storage> {
        const BUFFER_SIZE: u32 = 0x8764;
        const CUBE_FACE: u32 = 0x8515;
        // Width, height, depth, internal format and samples.
        const OF_RENDERBUFFER: [u32; 5] = [0x8D42, 0x8D43, 0, 0x8D44, 0x8CAB];
        const OF_TEXTURE: [u32; 5] = [0x1000, 0x1001, 0x8071, 0x1003, 0];

        let mut values = [0, 0, 1, 0, 0];
        let asked = |parameters: [u32; 5]| parameters.into_iter().enumerate().filter(|&(_, parameter)| parameter != 0);
        // SAFETY: these are GL's signatures, the context is current, and each query writes one value.
        unsafe {
            if target == BUFFER {
                let mut bytes = 0;
                self.function::<Get<i64>>(c"glGetBufferParameteri64v")?(BUFFER, BUFFER_SIZE, &mut bytes);
                return Some(Storage { target, size: [bytes, 1, 1], ..Storage::default() });
            } else if target == RENDERBUFFER {
                let get: Get<i32> = self.function(c"glGetRenderbufferParameteriv")?;
                asked(OF_RENDERBUFFER).for_each(|(index, parameter)| get(target, parameter, &mut values[index]));
            } else if !self.is_gles_3_0() {
                let get: unsafe extern "C" fn(u32, i32, u32, &mut i32) = self.function(c"glGetTexLevelParameteriv")?;
                let face = if target == Target::CubeMap.gl_enum() { CUBE_FACE } else { target };
                asked(OF_TEXTURE).for_each(|(index, parameter)| get(face, 0, parameter, &mut values[index]));
            }
        }
        let [width, height, depth, format, samples] = values;
        Some(Storage { target, size: [width, height, depth].map(i64::from), format, samples })
    }

    fn is_gles_3_0(self) -> bool {
        const VERSION: u32 = 0x1F02;
        // SAFETY: this is GL's signature, the context is current, and the answer is null or a C string.
        unsafe {
            let get = self.function::<unsafe extern "C" fn(u32) -> Option<NonNull<c_char>>>(c"glGetString");
            let version = get.and_then(|get| get(VERSION));
            version.is_some_and(|text| CStr::from_ptr(text.as_ptr()).to_bytes().starts_with(b"OpenGL ES 3.0"))
        }
    }
}
