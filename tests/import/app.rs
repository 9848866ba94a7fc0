//! What an app does in GL and EGL without glshare's help. A context must be current.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;

use anyhow::{Result, ensure};
use glshare::Gl;
use glshare_testkit::app::generate;
use glshare_testkit::context::Platform;
use glshare_testkit::suite::only_if;

pub const TEXTURE_EXTERNAL: u32 = 0x8d65;

/// Calls an EGL function, inside the caller's `unsafe` block.
macro_rules! egl {
    ($gl:expr, $name:ident($($argument:expr => $kind:ty),*) -> $result:ty) => {{
        let address = $gl.proc_address(stringify!($name));
        assert!(!address.is_null(), concat!("there is no ", stringify!($name)));
        std::mem::transmute::<*const c_void, unsafe extern "C" fn($($kind),*) -> $result>(address)($($argument),*)
    }};
}

pub fn needs_egl() -> Result<()> {
    only_if(Platform::from_environment()? != Platform::Glx, "EGL")
}

fn display(gl: &Gl) -> usize {
    // SAFETY: this is the call's signature.
    unsafe { egl!(gl, eglGetCurrentDisplay() -> usize) }
}

pub fn has_egl_extension(gl: &Gl, name: &str) -> bool {
    const EXTENSIONS: i32 = 0x3055;
    // SAFETY: this is the call's signature, and the display of a current context has a list of extensions.
    let list = || unsafe {
        CStr::from_ptr(egl!(gl, eglQueryString(display(gl) => usize, EXTENSIONS => i32) -> *const c_char))
    };
    needs_egl().is_ok() && list().to_string_lossy().split(' ').any(|found| found == name)
}

pub fn is_software(gl: &Gl) -> bool {
    gl.renderer().contains("llvmpipe")
}

pub fn take_error() -> u32 {
    // SAFETY: the call takes no memory.
    unsafe { gl::GetError() }
}

/// An EGLImage of one of the app's textures.
pub struct EglImage {
    pub raw: *mut c_void,
    pub texture: u32,
    size: [i32; 2],
    layout: u32,
    gl: Gl,
}

impl EglImage {
    /// It has one, two or four channels of eight bits.
    pub fn new(gl: &Gl, size: [u32; 2], channels: usize) -> Result<Self> {
        const GL_TEXTURE_2D_KHR: u32 = 0x30b1;
        const PRESERVED: [i32; 3] = [0x30d2, 1, 0x3038];
        needs_egl()?;
        let (internal, layout) = match channels {
            1 => (gl::R8, gl::RED),
            2 => (gl::RG8, gl::RG),
            _ => (gl::RGBA8, gl::RGBA),
        };
        let (texture, size) = (generate(gl::GenTextures), size.map(|side| side as i32));
        // SAFETY: these are the calls' signatures, and the only memory is a terminated list of attributes.
        let (raw, error) = unsafe {
            gl::BindTexture(gl::TEXTURE_2D, texture);
            gl::TexStorage2D(gl::TEXTURE_2D, 1, internal, size[0], size[1]);
            gl::TexParameteri(gl::TEXTURE_2D, gl::TEXTURE_MIN_FILTER, gl::NEAREST as i32);
            let context = egl!(gl, eglGetCurrentContext() -> usize);
            let raw = egl!(gl, eglCreateImageKHR(
                display(gl) => usize, context => usize, GL_TEXTURE_2D_KHR => u32, texture as usize => usize,
                PRESERVED.as_ptr() => *const i32
            ) -> *mut c_void);
            (raw, egl!(gl, eglGetError() -> i32))
        };
        ensure!(!raw.is_null(), "the test's own eglCreateImageKHR gave {error:#x}");
        Ok(Self { raw, texture, size, layout, gl: gl.clone() })
    }

    /// Writes tightly packed texels through the app's texture.
    pub fn upload(&self, bytes: &[u8]) {
        let ([width, height], start) = (self.size, bytes.as_ptr().cast());
        // SAFETY: callers pass the whole image, and bind no unpack buffer.
        unsafe {
            gl::BindTexture(gl::TEXTURE_2D, self.texture);
            gl::PixelStorei(gl::UNPACK_ALIGNMENT, 1);
            gl::TexSubImage2D(gl::TEXTURE_2D, 0, 0, 0, width, height, self.layout, gl::UNSIGNED_BYTE, start);
        }
    }

    /// Destroys it, and fails if something else has.
    pub fn destroy(mut self) -> Result<()> {
        ensure!(self.release(), "the app's EGLImage was destroyed already");
        Ok(())
    }

    fn release(&mut self) -> bool {
        let raw = std::mem::take(&mut self.raw);
        // SAFETY: these are the calls' signatures, and EGL checks its handles.
        !raw.is_null()
            && unsafe {
                gl::DeleteTextures(1, &self.texture);
                egl!(self.gl, eglDestroyImageKHR(display(&self.gl) => usize, raw => *mut c_void) -> u32) != 0
            }
    }
}

impl Drop for EglImage {
    fn drop(&mut self) {
        self.release();
    }
}

/// Reads textures as a shader sees them, which takes in their swizzles and their completeness.
pub struct Sampler {
    version: &'static str,
    programs: [std::cell::Cell<u32>; 2],
    vertex_array: u32,
}

impl Sampler {
    pub fn new(gl: &Gl) -> Self {
        let version = if gl.version().starts_with("OpenGL ES") { "300 es" } else { "330" };
        Self { version, programs: Default::default(), vertex_array: generate(gl::GenVertexArrays) }
    }

    fn program(&self, external: bool) -> Result<u32> {
        let known = &self.programs[usize::from(external)];
        if known.get() == 0 {
            let (extension, sampler) = match external {
                true => ("#extension GL_OES_EGL_image_external_essl3 : require", "samplerExternalOES"),
                false => ("", "sampler2D"),
            };
            let vertex =
                "void main() { gl_Position = vec4(vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4.0 - 1.0, 0, 1); }";
            let precision = if self.version.ends_with("es") { "highp" } else { "" };
            let fragment = format!(
                "{extension}
                precision highp float;
                uniform {precision} {sampler} picture;
                out vec4 colour;
                void main() {{ colour = texelFetch(picture, ivec2(gl_FragCoord.xy), 0); }}"
            );
            known.set(link([vertex, &fragment].map(|body| format!("#version {}\n{body}\0", self.version)))?);
        }
        Ok(known.get())
    }

    /// The first `channels` of each texel, row by row.
    pub fn read(&self, name: u32, target: u32, size: [u32; 2], channels: usize) -> Result<Vec<u8>> {
        let mut texels = vec![[0u8; 4]; (size[0] * size[1]) as usize];
        let ([width, height], program) = (size.map(|side| side as i32), self.program(target == TEXTURE_EXTERNAL)?);
        let (canvas, framebuffer) = (generate(gl::GenTextures), generate(gl::GenFramebuffers));
        // SAFETY: the draw reads no vertex data, no pack buffer is bound, and `texels` holds the whole canvas.
        unsafe {
            gl::BindTexture(gl::TEXTURE_2D, canvas);
            gl::TexImage2D(gl::TEXTURE_2D, 0, gl::RGBA8 as i32, width, height, 0, gl::RGBA, gl::UNSIGNED_BYTE, null());
            gl::BindFramebuffer(gl::FRAMEBUFFER, framebuffer);
            gl::FramebufferTexture2D(gl::FRAMEBUFFER, gl::COLOR_ATTACHMENT0, gl::TEXTURE_2D, canvas, 0);
            gl::Viewport(0, 0, width, height);
            gl::Disable(gl::DITHER);
            gl::UseProgram(program);
            gl::BindVertexArray(self.vertex_array);
            gl::BindTexture(target, name);
            gl::DrawArrays(gl::TRIANGLES, 0, 3);
            gl::BindTexture(target, 0);
            gl::ReadPixels(0, 0, width, height, gl::RGBA, gl::UNSIGNED_BYTE, texels.as_mut_ptr().cast());
            gl::DeleteFramebuffers(1, &framebuffer);
            gl::DeleteTextures(1, &canvas);
        }
        let error = take_error();
        ensure!(error == gl::NO_ERROR, "GL has error {error:#x} after texture {name} was drawn");
        Ok(texels.iter().flat_map(|texel| &texel[..channels]).copied().collect())
    }
}

/// Links a vertex and a fragment shader, whose sources are terminated.
fn link(sources: [String; 2]) -> Result<u32> {
    let (mut linked, mut log, mut len) = (0, [0u8; 2048], 0);
    // SAFETY: the sources are C strings, and the log has the given length.
    let program = unsafe {
        let program = gl::CreateProgram();
        for (kind, source) in [gl::VERTEX_SHADER, gl::FRAGMENT_SHADER].into_iter().zip(&sources) {
            let shader = gl::CreateShader(kind);
            gl::ShaderSource(shader, 1, &source.as_ptr().cast(), null());
            gl::CompileShader(shader);
            gl::AttachShader(program, shader);
            gl::DeleteShader(shader);
        }
        gl::LinkProgram(program);
        gl::GetProgramiv(program, gl::LINK_STATUS, &mut linked);
        gl::GetProgramInfoLog(program, log.len() as i32, &mut len, log.as_mut_ptr().cast());
        program
    };
    ensure!(linked != 0, "the test's shaders do not link: {}", String::from_utf8_lossy(&log[..len as usize]));
    Ok(program)
}
