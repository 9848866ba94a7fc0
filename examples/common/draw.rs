//! Shaders and render targets, in GL 3.3. They are freed with the context.

use std::ffi::CStr;
use std::ptr::null;

use anyhow::{Result, ensure};
use glshare::Gl;
use image::RgbaImage;

pub struct Program {
    name: u32,
    vertex_array: u32,
}

impl Program {
    /// Builds a program from sources that have no `#version` line. It comes with a vertex array of its own.
    pub fn new(_: &Gl, vertex: &str, fragment: &str) -> Result<Self> {
        // SAFETY: the screen's context is current, and every pointer comes with its length.
        unsafe {
            let name = gl::CreateProgram();
            let (mut log, mut len, mut good) = ([0u8; 2048], 0, 0);
            for (kind, source) in [(gl::VERTEX_SHADER, vertex), (gl::FRAGMENT_SHADER, fragment)] {
                let (shader, source) = (gl::CreateShader(kind), format!("#version 330 core\n{source}"));
                gl::ShaderSource(shader, 1, &source.as_ptr().cast(), &(source.len() as i32));
                gl::CompileShader(shader);
                gl::GetShaderiv(shader, gl::COMPILE_STATUS, &mut good);
                gl::GetShaderInfoLog(shader, log.len() as i32, &mut len, log.as_mut_ptr().cast());
                ensure!(good != 0, "a shader does not compile: {}", String::from_utf8_lossy(&log[..len as usize]));
                gl::AttachShader(name, shader);
                gl::DeleteShader(shader);
            }
            gl::LinkProgram(name);
            gl::GetProgramiv(name, gl::LINK_STATUS, &mut good);
            gl::GetProgramInfoLog(name, log.len() as i32, &mut len, log.as_mut_ptr().cast());
            ensure!(good != 0, "the shaders do not link: {}", String::from_utf8_lossy(&log[..len as usize]));

            let mut vertex_array = 0;
            gl::GenVertexArrays(1, &mut vertex_array);
            Ok(Self { name, vertex_array })
        }
    }

    /// Binds the program and its vertex array, and sets these `float` uniforms.
    pub fn bind(&self, uniforms: &[(&CStr, f32)]) {
        // SAFETY: the screen's context is current, and the names are terminated.
        unsafe {
            gl::UseProgram(self.name);
            gl::BindVertexArray(self.vertex_array);
            for (name, value) in uniforms {
                gl::Uniform1f(gl::GetUniformLocation(self.name, name.as_ptr()), *value);
            }
        }
    }

    /// Gives these 2D textures to the samplers of the bound program. It leaves texture unit 0 active.
    pub fn bind_textures(&self, samplers: &[(&CStr, u32)]) {
        for (unit, &(name, texture)) in samplers.iter().enumerate().rev() {
            // SAFETY: the screen's context is current, and the name is terminated.
            unsafe {
                gl::ActiveTexture(gl::TEXTURE0 + unit as u32);
                gl::BindTexture(gl::TEXTURE_2D, texture);
                gl::Uniform1i(gl::GetUniformLocation(self.name, name.as_ptr()), unit as i32);
            }
        }
    }
}

/// An RGBA8 texture to render into, with a depth buffer. It starts as zeros.
pub struct Canvas {
    pub texture: u32,
    pub size: [u32; 2],
    depth: u32,
    framebuffer: u32,
}

impl Canvas {
    pub fn new(_: &Gl, size: [u32; 2]) -> Result<Self> {
        let mut canvas = Self { texture: 0, size, depth: 0, framebuffer: 0 };
        // SAFETY: the screen's context is current, and each call writes one name.
        unsafe {
            gl::GenTextures(1, &mut canvas.texture);
            gl::GenRenderbuffers(1, &mut canvas.depth);
            gl::GenFramebuffers(1, &mut canvas.framebuffer);
        }
        canvas.resize(size)?;
        Ok(canvas)
    }

    /// Gives the texture new storage. If it is registered, call this inside `Texture::respecify`.
    pub fn resize(&mut self, size: [u32; 2]) -> Result<()> {
        self.size = size;
        let [width, height] = size.map(|side| side as i32);
        // SAFETY: the screen's context is current, and no pixels are passed.
        let complete = unsafe {
            gl::BindTexture(gl::TEXTURE_2D, self.texture);
            gl::TexImage2D(gl::TEXTURE_2D, 0, gl::RGBA8 as i32, width, height, 0, gl::RGBA, gl::UNSIGNED_BYTE, null());
            gl::TexParameteri(gl::TEXTURE_2D, gl::TEXTURE_MIN_FILTER, gl::LINEAR as i32);
            gl::TexParameteri(gl::TEXTURE_2D, gl::TEXTURE_WRAP_S, gl::CLAMP_TO_EDGE as i32);
            gl::TexParameteri(gl::TEXTURE_2D, gl::TEXTURE_WRAP_T, gl::CLAMP_TO_EDGE as i32);
            gl::BindRenderbuffer(gl::RENDERBUFFER, self.depth);
            gl::RenderbufferStorage(gl::RENDERBUFFER, gl::DEPTH_COMPONENT24, width, height);
            gl::BindFramebuffer(gl::FRAMEBUFFER, self.framebuffer);
            gl::FramebufferTexture2D(gl::FRAMEBUFFER, gl::COLOR_ATTACHMENT0, gl::TEXTURE_2D, self.texture, 0);
            gl::FramebufferRenderbuffer(gl::FRAMEBUFFER, gl::DEPTH_ATTACHMENT, gl::RENDERBUFFER, self.depth);
            gl::CheckFramebufferStatus(gl::FRAMEBUFFER) == gl::FRAMEBUFFER_COMPLETE && gl::GetError() == gl::NO_ERROR
        };
        ensure!(complete, "GL cannot render at {width}x{height}: ask for a smaller size");
        self.begin([0.0; 4]);
        Ok(())
    }

    /// Width over height.
    pub fn aspect(&self) -> f32 {
        self.size[0] as f32 / self.size[1] as f32
    }

    /// Makes it what GL draws into.
    pub fn bind(&self) {
        // SAFETY: the screen's context is current.
        unsafe {
            gl::BindFramebuffer(gl::FRAMEBUFFER, self.framebuffer);
            gl::Viewport(0, 0, self.size[0] as i32, self.size[1] as i32);
        }
    }

    /// Binds it, with these 2D textures of its size in place of its own: one for each output of a fragment shader.
    pub fn bind_with<const N: usize>(&self, textures: [u32; N]) -> Result<()> {
        let attachments: [u32; N] = std::array::from_fn(|index| gl::COLOR_ATTACHMENT0 + index as u32);
        self.bind();
        // SAFETY: the screen's context is current, and the list comes with its length.
        let status = unsafe {
            for (attachment, texture) in attachments.into_iter().zip(textures) {
                gl::FramebufferTexture2D(gl::FRAMEBUFFER, attachment, gl::TEXTURE_2D, texture, 0);
            }
            gl::DrawBuffers(N as i32, attachments.as_ptr());
            gl::CheckFramebufferStatus(gl::FRAMEBUFFER)
        };
        ensure!(
            status == gl::FRAMEBUFFER_COMPLETE,
            "GL cannot render into textures {textures:?}: status {status:#06x}"
        );
        Ok(())
    }

    /// Binds and clears it, and turns the depth test on.
    pub fn begin(&self, [red, green, blue, alpha]: [f32; 4]) {
        self.bind();
        // SAFETY: the screen's context is current.
        unsafe {
            gl::ClearColor(red, green, blue, alpha);
            gl::Clear(gl::COLOR_BUFFER_BIT | gl::DEPTH_BUFFER_BIT);
            gl::Enable(gl::DEPTH_TEST);
        }
    }

    pub fn read(&self) -> RgbaImage {
        let mut picture = RgbaImage::new(self.size[0], self.size[1]);
        let [width, height] = self.size.map(|side| side as i32);
        self.bind();
        // SAFETY: no pack buffer is bound, and `picture` holds this many tightly packed pixels.
        unsafe { gl::ReadPixels(0, 0, width, height, gl::RGBA, gl::UNSIGNED_BYTE, picture.as_mut_ptr().cast()) };
        picture
    }
}
