//! Reads one level of an image into the bound pixel-pack buffer. It never reads into client memory: if the image were
//! larger than expected, GL would refuse to overrun a buffer, but would overrun client memory.

use half::f16;

use super::formats::pixel_type;
use super::framebuffer::Framebuffer;
use super::object::GlImage;
use super::state::Binding;
use super::{Current, PixelBuffer, raw};
use crate::types::{Component, Result, Target, error};

/// The scratch buffer that some reads need. It is made on first use and then kept.
#[derive(Default)]
pub(super) struct Reader {
    wide: Option<Box<PixelBuffer>>,
}

impl Reader {
    /// Reads a level to `offset` in the pack buffer. The caller must hold `Neutral::pack`, and read the largest level
    /// first.
    pub(super) fn read_level(&mut self, gl: Current<'_>, image: &GlImage, level: u32, offset: usize) -> Result<()> {
        let (target, (format, kind)) = (image.desc.target, image.transfer());
        let bytes = image.desc.level_bytes(level);
        if !gl.caps().es && target != Target::Renderbuffer {
            let _binding = Binding::new(gl, target.gl_enum(), image.name);
            let face_bytes = bytes / target.faces().count();
            for (index, face) in target.faces().enumerate() {
                // SAFETY: the destination is an offset into a buffer, whose bounds GL checks.
                unsafe { gl.GetTexImage(face, level as i32, format, kind, (offset + index * face_bytes) as _) };
            }
            return Ok(());
        }

        let [width, height, depth] = image.desc.level_size(level);
        let framebuffer = Framebuffer::new(gl);
        for layer in 0..depth {
            let _attached = framebuffer.attach(gl, raw::READ_FRAMEBUFFER, image, level, layer)?;
            let offset = offset + layer as usize * (bytes / depth as usize);
            let wide = widest(image);
            let offered = || {
                [raw::IMPLEMENTATION_COLOR_READ_FORMAT, raw::IMPLEMENTATION_COLOR_READ_TYPE]
                    .map(|name| gl.integer(name) as u32)
            };
            let exact = !gl.caps().es
                || image.transfer() == wide.transfer
                || (!image.native.is_depth() && offered() == [format, kind]);
            if exact {
                // SAFETY: the destination is an offset into a buffer, whose bounds GL checks.
                unsafe { gl.ReadPixels(0, 0, width as i32, height as i32, format, kind, offset as _) };
            } else {
                self.read_wide(gl, image, &wide, [width, height], offset)?;
            }
        }
        Ok(())
    }

    /// Reads in the wide four-channel layout that GLES must support, and converts that to the image's format on the
    /// host.
    fn read_wide(
        &mut self,
        gl: Current<'_>,
        image: &GlImage,
        wide: &Wide,
        size: [u32; 2],
        offset: usize,
    ) -> Result<()> {
        let format = image.desc.format;
        let (texels, wide_texel) = (size[0] as usize * size[1] as usize, wide.channels * wide.channel_size);
        // The scratch buffer later holds the converted texels too, which for 16-bit depth are the larger.
        let largest = image.desc.width as usize * image.desc.height as usize * wide_texel.max(format.texel_size());
        let scratch = self.wide.get_or_insert_with(|| Box::new(PixelBuffer::plain(gl, largest, raw::STREAM_READ)));
        {
            let _binding = Binding::new(gl, raw::PIXEL_PACK_BUFFER, scratch.name());
            // SAFETY: the destination is the start of a buffer, whose bounds GL checks.
            unsafe {
                gl.ReadPixels(
                    0,
                    0,
                    size[0] as i32,
                    size[1] as i32,
                    wide.transfer.0,
                    wide.transfer.1,
                    std::ptr::null_mut(),
                )
            };
        }
        // SAFETY: the mapping covers the largest level, and is used only until `unmap`.
        let source = unsafe { std::slice::from_raw_parts(scratch.map(gl, false)?.as_ptr(), texels * wide_texel) };
        let mut narrow = Vec::new();
        let reserved = narrow.try_reserve_exact(texels * format.texel_size());
        if reserved.is_ok() {
            for texel in source.chunks_exact(wide_texel) {
                for channel in texel.chunks_exact(wide.channel_size).take(format.channels()) {
                    push_narrowed(&mut narrow, channel, wide.transfer.1, format.component());
                }
            }
        }
        scratch.unmap(gl);
        reserved.map_err(|_| error!(OutOfMemory, "the host has no memory to repack {image}"))?;

        // The destination may be persistently mapped storage, which takes copies but no `glBufferSubData`.
        let _binding = Binding::new(gl, raw::COPY_READ_BUFFER, scratch.name());
        // SAFETY: `narrow` fits in the buffer, and GL reads `narrow.len()` bytes of it.
        unsafe { gl.BufferSubData(raw::COPY_READ_BUFFER, 0, narrow.len() as _, narrow.as_ptr().cast()) };
        gl.copy_bytes((scratch.name(), 0), (Binding::bound(gl, raw::PIXEL_PACK_BUFFER), offset), narrow.len());
        Ok(())
    }
}

/// The layout that GLES promises to read an image in.
struct Wide {
    transfer: (u32, u32),
    channels: usize,
    channel_size: usize,
}

fn widest(image: &GlImage) -> Wide {
    if image.native.is_depth() {
        // GL_NV_read_depth takes the type that the depth is stored in.
        let (kind, channel_size) = match image.native.internal {
            raw::DEPTH_COMPONENT32F | raw::DEPTH32F_STENCIL8 => (raw::FLOAT, 4),
            raw::DEPTH_COMPONENT16 => (raw::UNSIGNED_SHORT, 2),
            _ => (raw::UNSIGNED_INT, 4),
        };
        return Wide { transfer: (raw::DEPTH_COMPONENT, kind), channels: 1, channel_size };
    }
    let component = match image.desc.format.component() {
        Component::F16 => Component::F32,
        Component::U8 | Component::U16 => Component::U32,
        Component::I8 | Component::I16 => Component::I32,
        other => other,
    };
    let format = if component.is_integer() { raw::RGBA_INTEGER } else { raw::RGBA };
    Wide { transfer: (format, pixel_type(component)), channels: 4, channel_size: component.size() }
}

/// Appends one channel that was read as the pixel type `kind`.
fn push_narrowed(out: &mut Vec<u8>, channel: &[u8], kind: u32, to: Component) {
    let word = || bytemuck::pod_read_unaligned::<u32>(channel);
    match (kind, to) {
        (raw::FLOAT, Component::F16) => out.extend(f16::from_f32(f32::from_bits(word())).to_ne_bytes()),
        (raw::UNSIGNED_INT, Component::F32) => {
            out.extend(((f64::from(word()) / f64::from(u32::MAX)) as f32).to_ne_bytes())
        }
        (raw::UNSIGNED_SHORT, Component::F32) => {
            out.extend((f32::from(bytemuck::pod_read_unaligned::<u16>(channel)) / 65535.0).to_ne_bytes());
        }
        (_, Component::U8 | Component::I8) => out.push(word() as u8),
        (_, Component::U16 | Component::I16) => out.extend((word() as u16).to_ne_bytes()),
        _ => out.extend(channel),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn narrowed(channel: &[u8], kind: u32, to: Component) -> Vec<u8> {
        let mut out = Vec::new();
        push_narrowed(&mut out, channel, kind, to);
        out
    }

    // Mesa offers most formats in their own layout, so it never asks for these.
    #[test]
    fn widened_channels_keep_their_value_and_sign() {
        let half = f16::from_f32(-1.5).to_ne_bytes();
        assert_eq!(narrowed(&(-1.5f32).to_ne_bytes(), raw::FLOAT, Component::F16), half);
        assert_eq!(narrowed(&(-1.5f32).to_ne_bytes(), raw::FLOAT, Component::F32), (-1.5f32).to_ne_bytes());
        assert_eq!(narrowed(&200u32.to_ne_bytes(), raw::UNSIGNED_INT, Component::U8), [200]);
        assert_eq!(narrowed(&60_000u32.to_ne_bytes(), raw::UNSIGNED_INT, Component::U16), 60_000u16.to_ne_bytes());
        assert_eq!(narrowed(&(-100i32).to_ne_bytes(), raw::INT, Component::I8), (-100i8).to_ne_bytes());
        assert_eq!(narrowed(&(-300i32).to_ne_bytes(), raw::INT, Component::I16), (-300i16).to_ne_bytes());
        assert_eq!(narrowed(&[200], raw::UNSIGNED_BYTE, Component::Unorm8), [200]);
    }
}
