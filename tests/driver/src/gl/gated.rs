//! The core functions that only some contexts have. Mesa resolves and runs most of them in any context, where another
//! driver would crash, so calling one that the context lacks is a violation.

use std::ffi::{CStr, c_void};

use super::context::real_function;
use super::interpose::call;
use super::scope::{integer, is_embedded, scoped};
use crate::counted::{READBACK_TO_BUFFER, READBACK_TO_CLIENT};
use crate::driver::{count, enter};
use crate::fault::{INVALID_VALUE, ensure};

/// One way in which a context comes to have a function.
enum Source {
    Gl(i32, i32),
    Gles(i32, i32),
    Extension(&'static CStr),
    Compatibility,
}

impl Source {
    fn is_here(&self, extensions: &[&CStr]) -> bool {
        let number = |query| integer(query).unwrap_or(0);
        let since = |major, minor| (number(gl::MAJOR_VERSION), number(gl::MINOR_VERSION)) >= (major, minor);
        match *self {
            Self::Gl(major, minor) => !is_embedded() && since(major, minor),
            Self::Gles(major, minor) => is_embedded() && since(major, minor),
            Self::Extension(name) => extensions.contains(&name),
            Self::Compatibility => {
                !is_embedded() && number(gl::CONTEXT_PROFILE_MASK) as u32 & gl::CONTEXT_CORE_PROFILE_BIT == 0
            }
        }
    }
}

/// Counts a readback as `readback-to-buffer` or `readback-to-client`.
fn count_readback() {
    let to_client = integer(gl::PIXEL_PACK_BUFFER_BINDING) == Some(0);
    count(if to_client { READBACK_TO_CLIENT } else { READBACK_TO_BUFFER });
}

/// NVIDIA's driver can copy wrong bytes, with no error, for a level before a texture's base level.
fn check_copied_levels(images: [(u32, u32, i32); 2]) {
    let check = |(name, target, level)| {
        let mut base = 0;
        if target != gl::RENDERBUFFER {
            // SAFETY: the query writes one value.
            unsafe {
                gl::BindTexture(target, name);
                gl::GetTexParameteriv(target, gl::TEXTURE_BASE_LEVEL, &mut base);
            }
        }
        ensure!(level >= base, INVALID_VALUE, "level {level} of texture {name} is before its base level, {base}");
        Ok(())
    };
    enter("a copy between images", |_| scoped(|| images.into_iter().try_for_each(check)));
}

/// Defines `address`, which gives out a wrapper for each function. A wrapper checks the context, runs the call that
/// follows `then`, if any, and passes the call on.
macro_rules! gated {
    ($($name:ident($($argument:ident: $kind:ty),*) from $sources:expr $(, then $also:expr)?;)*) => {
        /// Null for a function that is not gated.
        pub fn address(name: &str) -> *const c_void {
            use Source::*;
            $(extern "C" fn $name($($argument: $kind),*) {
                let mut allowed = false;
                call(stringify!($name), |d| {
                    let extensions = d.extensions()?;
                    allowed = $sources.iter().any(|source| source.is_here(extensions));
                    ensure!(allowed, INVALID_VALUE, "the context's version and extensions lack this function");
                    Ok(())
                });
                if allowed {
                    $($also;)?
                    // SAFETY: the name is terminated. The context has the function, with the wrapper's own signature,
                    // and the caller's arguments are passed on unchanged.
                    unsafe {
                        let real = real_function(CStr::from_ptr(concat!(stringify!($name), "\0").as_ptr().cast()));
                        std::mem::transmute::<*const c_void, unsafe extern "C" fn($($kind),*)>(real)($($argument),*);
                    }
                }
            })*
            match name {
                $(stringify!($name) => $name as *const c_void,)*
                _ => std::ptr::null(),
            }
        }
    };
}

gated! {
    glReadPixels(x: i32, y: i32, width: i32, height: i32, format: u32, kind: u32, to: *mut c_void)
        from [Gl(1, 0), Gles(2, 0)], then count_readback();
    glGetTexImage(target: u32, level: i32, format: u32, kind: u32, to: *mut c_void)
        from [Gl(1, 0)], then count_readback();
    glGetTextureImage(texture: u32, level: i32, format: u32, kind: u32, bytes: i32, to: *mut c_void)
        from [Gl(4, 5), Extension(c"GL_ARB_direct_state_access")];
    glPixelTransferf(name: u32, value: f32) from [Compatibility];
    glClampColor(target: u32, clamp: u32) from [Gl(3, 0)];
    glGetTexLevelParameteriv(target: u32, level: i32, name: u32, to: *mut i32) from [Gl(1, 0), Gles(3, 1)];
    glGetTextureParameteriv(texture: u32, name: u32, to: *mut i32)
        from [Gl(4, 5), Extension(c"GL_ARB_direct_state_access")];
    glGetTextureLevelParameteriv(texture: u32, level: i32, name: u32, to: *mut i32)
        from [Gl(4, 5), Extension(c"GL_ARB_direct_state_access")];
    glTexStorage2D(target: u32, levels: i32, format: u32, width: i32, height: i32)
        from [Gl(4, 2), Gles(3, 0), Extension(c"GL_ARB_texture_storage")];
    glTexStorage3D(target: u32, levels: i32, format: u32, width: i32, height: i32, depth: i32)
        from [Gl(4, 2), Gles(3, 0), Extension(c"GL_ARB_texture_storage")];
    glBufferStorage(target: u32, size: isize, data: *const c_void, flags: u32)
        from [Gl(4, 4), Extension(c"GL_ARB_buffer_storage")];
    glBufferStorageEXT(target: u32, size: isize, data: *const c_void, flags: u32)
        from [Extension(c"GL_EXT_buffer_storage")];
    glClearTexImage(texture: u32, level: i32, format: u32, kind: u32, data: *const c_void)
        from [Gl(4, 4), Extension(c"GL_ARB_clear_texture")];
    glClearTexImageEXT(texture: u32, level: i32, format: u32, kind: u32, data: *const c_void)
        from [Extension(c"GL_EXT_clear_texture")];
    glMemoryBarrier(barriers: u32) from [Gl(4, 2), Gles(3, 1), Extension(c"GL_ARB_shader_image_load_store")];
    glCopyImageSubData(
        from: u32, from_target: u32, from_level: i32, from_x: i32, from_y: i32, from_z: i32,
        to: u32, to_target: u32, to_level: i32, to_x: i32, to_y: i32, to_z: i32,
        width: i32, height: i32, depth: i32
    ) from [Gl(4, 3), Gles(3, 2), Extension(c"GL_ARB_copy_image")],
        then check_copied_levels([(from, from_target, from_level), (to, to_target, to_level)]);
}
