//! Loads a context's functions and finds out what it can do. Capabilities are judged by the version and the extensions:
//! an address proves nothing, because `eglGetProcAddress` gives one for any name.

use std::collections::HashSet;
use std::ffi::{CStr, CString, c_void};

use super::platform::Platform;
use super::raw;
use crate::sys::workarounds::{GlDriver, GlWorkarounds};
use crate::types::{Result, ensure, error};

/// Identifies a GPU, or a driver, across APIs.
pub(crate) type Uuid = [u8; 16];

/// The functions of `GL_NV_timeline_semaphore`, which is too new for the generated bindings.
#[derive(Clone, Copy)]
pub(crate) struct Timelines {
    pub(super) create: unsafe extern "system" fn(i32, *mut u32),
    pub(super) parameter: unsafe extern "system" fn(u32, u32, *const i32),
}

/// What one context can do. Each flag is set only if the functions that it needs were also loaded.
pub(crate) struct Caps {
    pub(crate) renderer: String,
    pub(super) version: String,
    pub(crate) es: bool,
    pub(super) compatibility: bool,
    /// `glGetTexLevelParameteriv`, which GLES 3.0 lacks.
    pub(crate) level_queries: bool,
    /// A texture can be queried by its name, without binding it. That includes its target.
    pub(super) named_queries: bool,
    pub(super) texture_storage: bool,
    pub(super) texture_views: bool,
    /// The library can make a texture view, and take a bindless handle of it.
    pub(super) bindless_views: bool,
    /// `glGetBufferParameteri64v`, which GL 3.1 lacks.
    pub(super) wide_buffer_queries: bool,
    pub(super) buffer_storage: bool,
    pub(super) clear_texture: bool,
    pub(super) copy_image: bool,
    pub(super) memory_barrier: bool,
    pub(super) pack_invert: bool,
    pub(super) pack_reverse_rows: bool,
    pub(super) srgb_switch: bool,
    pub(super) read_depth: bool,
    pub(super) norm16: bool,
    pub(super) workarounds: GlWorkarounds,
    /// Memory and semaphores can be imported from file descriptors.
    pub(crate) external: bool,
    pub(crate) timelines: Option<Timelines>,
    /// The GPU's UUID and the driver's.
    pub(crate) uuids: Option<(Uuid, Uuid)>,
    #[cfg(import)]
    extensions: HashSet<String>,
}

#[cfg(import)]
impl Caps {
    pub(super) fn has(&self, extension: &str) -> bool {
        self.extensions.contains(extension)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Version {
    pub(super) es: bool,
    pub(super) number: (u32, u32),
}

impl Version {
    /// Reads "4.6.0 NVIDIA" or "OpenGL ES 3.2 Mesa". Anything else is version 0.0.
    fn parse(text: &str) -> Self {
        let mut numbers = text.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
        Self { es: text.starts_with("OpenGL ES"), number: numbers.next().zip(numbers.next()).unwrap_or_default() }
    }

    pub(super) fn has_wide_buffer_queries(self) -> bool {
        self.number >= if self.es { (3, 0) } else { (3, 2) }
    }
}

/// # Safety
/// The context of `gl` must be current.
#[cfg(feature = "dynamic")]
pub(super) unsafe fn version(gl: &raw::Gl) -> Version {
    // SAFETY: the caller guarantees the context, and GL returns null or a C string.
    Version::parse(&unsafe { string(gl.GetString(raw::VERSION)) })
}

/// # Safety
/// `text` must be null or a C string.
unsafe fn string(text: *const u8) -> String {
    // SAFETY: `text` is not null, so the caller guarantees that it is a C string.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text.cast()) }.to_string_lossy().into_owned() }
}

/// Loads the function table and asks the context what it can do.
///
/// # Safety
/// A context of `platform` must be current.
pub(super) unsafe fn load(platform: &dyn Platform) -> Result<(raw::Gl, Caps)> {
    let address = |name: &str| CString::new(name).map_or(std::ptr::null(), |name| platform.proc_address(&name));
    let gl = raw::Gl::load_with(address);
    ensure!(gl.GetString.is_loaded(), Unsupported, "the GL library does not provide glGetString");
    // SAFETY: a context is current, and GL returns C strings.
    let (version, renderer) = unsafe { (string(gl.GetString(raw::VERSION)), string(gl.GetString(raw::RENDERER))) };
    let Version { es, number } = Version::parse(&version);
    let too_old = || error!(Unsupported, "the context is \"{version}\": ask for GL 3.3 or GLES 3.0, or later");
    if number < if es { (3, 0) } else { (3, 1) } {
        return Err(too_old());
    }
    for name in env!("GLSHARE_REQUIRED_GL").split(' ') {
        ensure!(!address(&format!("gl{name}")).is_null(), Unsupported, "\"{version}\" does not provide gl{name}");
    }

    let integer = |parameter| {
        let mut value = 0;
        // SAFETY: a context is current, and only single-valued state is named below.
        unsafe { gl.GetIntegerv(parameter, &mut value) };
        value
    };
    let extensions: HashSet<String> = (0..integer(raw::NUM_EXTENSIONS) as u32)
        // SAFETY: the index is in range, and GL returns a C string.
        .map(|index| unsafe { string(gl.GetStringi(raw::EXTENSIONS, index)) })
        .collect();
    let has = |extension: &str| extensions.contains(extension);
    let desktop = |version, extension| !es && (number >= version || has(extension));
    let embedded = |version| es && number >= version;
    // Under WSL a compatibility context may call itself GL 3.1, and still have all of GL 3.3 that the library uses.
    let is_enough = es || (desktop((3, 2), "GL_ARB_sync") && desktop((3, 3), "GL_ARB_sampler_objects"));
    if !is_enough {
        return Err(too_old());
    }
    let compatibility = match number {
        _ if es => false,
        (3, 1) => has("GL_ARB_compatibility"),
        _ => integer(raw::CONTEXT_PROFILE_MASK) as u32 & raw::CONTEXT_CORE_PROFILE_BIT == 0,
    };

    let gl = raw::Gl::load_with(|name| match name {
        "glBufferStorage" | "glClearTexImage" if es => address(&format!("{name}EXT")),
        _ => address(name),
    });
    let all_loaded = |functions: &[&raw::FnPtr]| functions.iter().all(|function| function.is_loaded());
    ensure!(
        es || all_loaded(&[&gl.GetTexImage, &gl.ClampColor]) && (!compatibility || gl.PixelTransferf.is_loaded()),
        Unsupported,
        "\"{version}\" does not provide all of its pixel functions"
    );
    let workarounds =
        GlWorkarounds::detect(&GlDriver { version: &version, renderer: &renderer, number, es, compatibility });
    let memory_objects = !workarounds.refuses_memory_object_queries
        && has("GL_EXT_memory_object")
        && all_loaded(&[&gl.GetUnsignedBytei_vEXT, &gl.GetUnsignedBytevEXT]);
    let external = memory_objects
        && has("GL_EXT_memory_object_fd")
        && has("GL_EXT_semaphore_fd")
        && all_loaded(&[&gl.CreateMemoryObjectsEXT, &gl.DeleteMemoryObjectsEXT, &gl.MemoryObjectParameterivEXT])
        && all_loaded(&[
            &gl.ImportMemoryFdEXT,
            &gl.BufferStorageMemEXT,
            &gl.TexStorageMem2DEXT,
            &gl.TexStorageMem3DEXT,
        ])
        && all_loaded(&[&gl.GenSemaphoresEXT, &gl.DeleteSemaphoresEXT, &gl.ImportSemaphoreFdEXT])
        && all_loaded(&[&gl.SemaphoreParameterui64vEXT, &gl.SignalSemaphoreEXT, &gl.WaitSemaphoreEXT]);
    let uuids = memory_objects.then(|| {
        let (mut device, mut driver) = (Uuid::default(), Uuid::default());
        // SAFETY: the extension is there, and each query writes 16 bytes.
        unsafe {
            gl.GetUnsignedBytei_vEXT(raw::DEVICE_UUID_EXT, 0, device.as_mut_ptr());
            gl.GetUnsignedBytevEXT(raw::DRIVER_UUID_EXT, driver.as_mut_ptr());
        }
        (device, driver)
    });

    let caps = Caps {
        es,
        compatibility,
        level_queries: (!es || embedded((3, 1))) && gl.GetTexLevelParameteriv.is_loaded(),
        named_queries: desktop((4, 5), "GL_ARB_direct_state_access")
            && !workarounds.refuses_texture_target_query
            && all_loaded(&[&gl.GetTextureImage, &gl.GetTextureParameteriv, &gl.GetTextureLevelParameteriv]),
        texture_storage: (es || desktop((4, 2), "GL_ARB_texture_storage"))
            && all_loaded(&[&gl.TexStorage2D, &gl.TexStorage3D]),
        texture_views: desktop((4, 3), "GL_ARB_texture_view")
            || has("GL_OES_texture_view")
            || has("GL_EXT_texture_view"),
        bindless_views: desktop((4, 3), "GL_ARB_texture_view")
            && has("GL_ARB_bindless_texture")
            && all_loaded(&[&gl.TextureView, &gl.GetTextureHandleARB])
            && all_loaded(&[&gl.MakeTextureHandleResidentARB, &gl.MakeTextureHandleNonResidentARB]),
        wide_buffer_queries: Version { es, number }.has_wide_buffer_queries(),
        buffer_storage: (desktop((4, 4), "GL_ARB_buffer_storage") || has("GL_EXT_buffer_storage"))
            && gl.BufferStorage.is_loaded(),
        clear_texture: (desktop((4, 4), "GL_ARB_clear_texture") || has("GL_EXT_clear_texture"))
            && gl.ClearTexImage.is_loaded(),
        copy_image: (desktop((4, 3), "GL_ARB_copy_image") || embedded((3, 2))) && gl.CopyImageSubData.is_loaded(),
        memory_barrier: (desktop((4, 2), "GL_ARB_shader_image_load_store") || embedded((3, 1)))
            && gl.MemoryBarrier.is_loaded(),
        pack_invert: !es && has("GL_MESA_pack_invert"),
        pack_reverse_rows: has("GL_ANGLE_pack_reverse_row_order"),
        srgb_switch: !es || has("GL_EXT_sRGB_write_control"),
        read_depth: !es || has("GL_NV_read_depth"),
        norm16: !es || has("GL_EXT_texture_norm16"),
        workarounds,
        external,
        timelines: has("GL_NV_timeline_semaphore").then(|| timelines(address)).flatten(),
        uuids,
        renderer,
        version,
        #[cfg(import)]
        extensions,
    };
    Ok((gl, caps))
}

fn timelines(address: impl Fn(&str) -> *const c_void) -> Option<Timelines> {
    type Create = unsafe extern "system" fn(i32, *mut u32);
    type Parameter = unsafe extern "system" fn(u32, u32, *const i32);
    // SAFETY: these are the extension's signatures, and a null address becomes `None`.
    unsafe {
        Some(Timelines {
            create: std::mem::transmute::<*const c_void, Option<Create>>(address("glCreateSemaphoresNV"))?,
            parameter: std::mem::transmute::<*const c_void, Option<Parameter>>(address("glSemaphoreParameterivNV"))?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn versions_are_read_from_desktop_and_embedded_strings() {
        for (text, es, number) in [
            ("4.6.0 NVIDIA 580.95", false, (4, 6)),
            ("3.3 (Core Profile) Mesa 22.3.6", false, (3, 3)),
            ("OpenGL ES 3.2 v1.r32p1", true, (3, 2)),
            ("OpenGL ES-CM 1.1", true, (1, 1)),
            ("", false, (0, 0)),
        ] {
            assert_eq!(Version::parse(text), Version { es, number }, "{text}");
        }
    }
}
