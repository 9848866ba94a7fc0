//! Looks at a context that the library has not adopted. It accepts any GL version, creates no object and loads no
//! library. Only the drop-in layer uses it, through `ffi`.

use std::ffi::CString;
use std::fmt;

use super::caps::{Version, version};
use super::formats::GlFormat;
use super::group::no_context;
use super::platform::{self, Platform};
use super::query::{ImageQuery, buffer_parameter};
use super::raw;
use super::state::Binding;
use crate::types::{Result, Target};

/// The GL functions that this module needs. No others are looked up, because the table is loaded for every query.
const FUNCTIONS: &str = "glGetIntegerv glGetError glGetString glIsBuffer glIsRenderbuffer glIsTexture glBindBuffer \
    glBindRenderbuffer glBindTexture glGetBufferParameteriv glGetBufferParameteri64v glGetRenderbufferParameteriv glGetTexLevelParameteriv";

/// The GL context that was current on this thread when the value was made.
#[derive(Clone, Copy)]
pub struct AnyContext {
    handle: usize,
    platform: &'static dyn Platform,
}

/// An object's storage at level 0. GLES 3.0 cannot report a texture's, so there the width and height are 0.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Storage {
    /// The object's real target: [`BUFFER`](Self::BUFFER), one of [`IMAGES`](Self::IMAGES), or 0 for any other.
    pub target: u32,
    /// A buffer's size in bytes, or an image's width, height and depth.
    pub size: [i64; 3],
    format: u32,
    samples: i32,
}

impl AnyContext {
    /// Finds the context that is current on this thread.
    pub fn current() -> Result<Self> {
        let platform = platform::current().ok_or_else(no_context)?;
        Ok(Self { handle: platform.current_context(), platform })
    }

    /// The window system's handle for the context.
    pub fn handle(self) -> usize {
        self.handle
    }

    /// The storage that an object has now, or `None` if the object does not exist or the context is no longer current.
    /// A texture is found even if `target` is not its real target.
    pub fn storage(self, name: u32, target: u32) -> Option<Storage> {
        let address =
            |name: &str| CString::new(name).map_or(std::ptr::null(), |name| self.platform.proc_address(&name));
        let needed = || FUNCTIONS.split(' ');
        if self.platform.current_context() != self.handle || needed().any(|name| address(name).is_null()) {
            return None;
        }
        let gl =
            raw::Gl::load_with(|name| if needed().any(|it| it == name) { address(name) } else { std::ptr::null() });
        // SAFETY: the context is current and the functions are loaded, as checked above. A name is bound only once GL
        // has said that it exists, and the size query writes one value.
        unsafe {
            let exists = match target {
                Storage::BUFFER => gl.IsBuffer(name),
                raw::RENDERBUFFER => gl.IsRenderbuffer(name),
                _ => gl.IsTexture(name),
            };
            if exists == raw::FALSE {
                return None;
            }
            if target == Storage::BUFFER {
                let _binding = Binding::unchecked(&gl, target, name);
                let bytes = buffer_parameter(&gl, version(&gl).has_wide_buffer_queries(), raw::BUFFER_SIZE);
                return Some(Storage { target, size: [bytes, 1, 1], ..Storage::default() });
            }
            let mut candidates = Storage::IMAGES;
            candidates.sort_by_key(|image| image.gl_enum() != target);
            let same_namespace = |image: &Target| (*image == Target::Renderbuffer) == (target == raw::RENDERBUFFER);
            Some(
                candidates
                    .into_iter()
                    .filter(same_namespace)
                    .find_map(|image| image_storage(&gl, name, image))
                    .unwrap_or_default(),
            )
        }
    }
}

/// The storage of an image, or `None` if `image` is not its target.
///
/// # Safety
/// The context of `gl` must be current, and `name` must be an image in it.
unsafe fn image_storage(gl: &raw::Gl, name: u32, image: Target) -> Option<Storage> {
    // SAFETY: the caller guarantees the context and the name.
    let (subject, is_gles_3_0) = unsafe {
        let Some(subject) = ImageQuery::bind(gl, name, image) else {
            // The failed binding was the library's, so its error must not reach the app.
            gl.GetError();
            return None;
        };
        (subject, version(gl) == Version { es: true, number: (3, 0) })
    };
    let face = *image.faces().start();
    let ((size, format), samples) = match image {
        Target::Renderbuffer => (subject.storage(face, 0), subject.parameter(raw::RENDERBUFFER_SAMPLES)),
        _ if is_gles_3_0 => (([0, 0, 1], 0), 0),
        _ => {
            // This is the depth that GL reports, which is 1 for a cube map's face.
            let ([width, height, _], format) = subject.storage(face, 0);
            (([width, height, subject.level_parameter(face, 0, raw::TEXTURE_DEPTH) as u32], format), 0)
        }
    };
    Some(Storage { target: image.gl_enum(), size: size.map(i64::from), format, samples })
}

impl Storage {
    /// The target that stands for every buffer.
    pub const BUFFER: u32 = raw::COPY_READ_BUFFER;
    /// The kinds of image that CUDA can register.
    pub const IMAGES: [Target; 6] = {
        use Target::*;
        [Texture2D, Rectangle, Texture3D, Texture2DArray, CubeMap, Renderbuffer]
    };

    /// Whether this is a depth or multisample image. CUDA refuses those, although the library could read them.
    pub fn is_depth_or_multisample(&self) -> bool {
        self.samples > 0 || GlFormat::recognise(self.format, |_| 0).is_some_and(|(native, _)| native.is_depth())
    }
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [width, height, depth] = self.size;
        match self.target {
            Self::BUFFER => write!(f, "{width} bytes"),
            _ => write!(f, "{width}x{height}x{depth} in format {:#06x}", self.format),
        }
    }
}
