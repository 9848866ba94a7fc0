//! Makes the library's own buffers and images, filled with zeros.

use super::formats::GlFormat;
use super::name::{Name, Namespace};
use super::object::{GlBuffer, GlImage, GlObject};
use super::state::{Binding, Neutral};
use super::{Current, errors, raw};
use crate::types::{Component, ImageDesc, Result, Shape, Target, ensure};

/// Zeros are uploaded in pieces of about this size.
const ZEROS: usize = 4 << 20;

/// A GL object that the library made. Dropping this value deletes it.
pub(crate) struct OwnedObject {
    pub(crate) object: GlObject,
    _name: Name,
    _memory: Option<Name>,
}

impl Current<'_> {
    /// Checks that this context supports an object of this shape and size.
    pub(crate) fn check_limits(self, shape: &Shape) -> Result<()> {
        shape.validate()?;
        let Shape::Image(desc) = shape else { return Ok(()) };
        let target = desc.target;
        ensure!(
            target != Target::Texture2DMultisample,
            InvalidArgument,
            "a multisample texture can only be registered"
        );
        ensure!(target != Target::Rectangle || !self.caps().es, Unsupported, "GLES has no rectangle textures");
        ensure!(
            desc.format.component() != Component::Unorm16 || self.caps().norm16,
            Unsupported,
            "this GLES has no {:?} (it lacks GL_EXT_texture_norm16): use a 16F or 16Ui format",
            desc.format
        );
        let side = self.integer(match target {
            Target::Rectangle => raw::MAX_RECTANGLE_TEXTURE_SIZE,
            Target::Texture3D => raw::MAX_3D_TEXTURE_SIZE,
            Target::CubeMap => raw::MAX_CUBE_MAP_TEXTURE_SIZE,
            Target::Renderbuffer => raw::MAX_RENDERBUFFER_SIZE,
            _ => raw::MAX_TEXTURE_SIZE,
        }) as u32;
        let deep =
            if target == Target::Texture2DArray { self.integer(raw::MAX_ARRAY_TEXTURE_LAYERS) as u32 } else { side };
        ensure!(desc.width.max(desc.height) <= side, InvalidArgument, "a {desc} is over GL's limit of {side} a side");
        ensure!(desc.depth <= deep, InvalidArgument, "a {desc} is over GL's limit of {deep} deep");
        Ok(())
    }

    /// Makes an object in GL's own memory. The shape must have passed `check_limits`.
    pub(crate) fn create(self, shape: &Shape) -> Result<OwnedObject> {
        self.create_in(shape, None)
    }

    /// Makes a zeroed object, in the imported memory object if one is given.
    pub(super) fn create_in(self, shape: &Shape, mut memory: Option<Name>) -> Result<OwnedObject> {
        self.checked(format_args!("making a {shape}"), || {
            let memory_name = memory.as_ref().map(Name::get);
            let (mut name, object) = match *shape {
                Shape::Buffer(bytes) => self.buffer(bytes, memory_name),
                Shape::Image(desc) => self.image(desc, GlFormat::of(desc.format), memory_name),
            };
            // Check for an error now, so that nothing is written to storage that GL failed to allocate.
            if let Some(code) = self.take_error() {
                return Err(errors::describe(code, format_args!("making a {shape}")));
            }
            self.zero(&object)?;
            memory.as_mut().unwrap_or(&mut name).bytes = shape.bytes();
            Ok(OwnedObject { object, _name: name, _memory: memory })
        })
    }

    /// Makes a single-sample renderbuffer that a multisample image can be resolved into.
    pub(super) fn create_resolve_target(self, image: &GlImage) -> (Name, GlObject) {
        self.image(ImageDesc { target: Target::Renderbuffer, ..image.desc }, image.native, None)
    }

    /// Makes a texture that depth can be uploaded to, and then be blitted from into this image.
    pub(super) fn create_depth_source(self, image: &GlImage) -> (Name, GlObject) {
        let internal = match image.native.internal {
            raw::DEPTH_COMPONENT => raw::DEPTH_COMPONENT24,
            raw::DEPTH_STENCIL => raw::DEPTH24_STENCIL8,
            sized => sized,
        };
        self.image(image.proxy_desc(), GlFormat { internal, ..image.native }, None)
    }

    fn buffer(self, bytes: usize, memory: Option<u32>) -> (Name, GlObject) {
        let name = Name::generate(self, Namespace::Buffer);
        let _binding = Binding::new(self, raw::COPY_WRITE_BUFFER, name.get());
        // SAFETY: no memory is passed, and a memory object exists only where its extension does.
        unsafe {
            match memory {
                Some(memory) => self.BufferStorageMemEXT(raw::COPY_WRITE_BUFFER, bytes as _, memory, 0),
                None => self.BufferData(raw::COPY_WRITE_BUFFER, bytes as _, std::ptr::null(), raw::DYNAMIC_COPY),
            }
        }
        let buffer = GlBuffer { name: name.get(), offset: 0, bytes, total: bytes };
        (name, GlObject::Buffer(buffer))
    }

    fn image(self, desc: ImageDesc, native: GlFormat, memory: Option<u32>) -> (Name, GlObject) {
        let is_renderbuffer = desc.target == Target::Renderbuffer;
        let name = Name::generate(self, if is_renderbuffer { Namespace::Renderbuffer } else { Namespace::Texture });
        let immutable = is_renderbuffer || memory.is_some() || self.caps().texture_storage;
        let image = GlImage { name: name.get(), desc, native, multisample: false, immutable };
        let (target, internal, deep) = (desc.target.gl_enum(), native.internal, desc.target.takes_3d_calls());
        let [width, height, depth, levels] = [desc.width, desc.height, desc.depth, desc.levels].map(|size| size as i32);
        let _binding = Binding::new(self, target, image.name);
        // SAFETY: no memory is passed, and each call is made only where the context has it.
        unsafe {
            match memory {
                _ if is_renderbuffer => self.RenderbufferStorage(target, internal, width, height),
                Some(memory) if deep => {
                    self.TexStorageMem3DEXT(target, levels, internal, width, height, depth, memory, 0)
                }
                Some(memory) => self.TexStorageMem2DEXT(target, levels, internal, width, height, memory, 0),
                None if !immutable => self.mutable_storage(&image),
                None if deep => self.TexStorage3D(target, levels, internal, width, height, depth),
                None => self.TexStorage2D(target, levels, internal, width, height),
            }
        }
        if !is_renderbuffer {
            self.make_complete(&desc);
        }
        (name, GlObject::Image(image))
    }

    /// Allocates every level of the bound texture with `glTexImage*`.
    pub(super) fn mutable_storage(self, image: &GlImage) {
        let _no_source = Binding::new(self, raw::PIXEL_UNPACK_BUFFER, 0);
        let ((format, kind), internal) = (image.transfer(), image.native.internal as i32);
        for level in 0..image.desc.levels {
            let ([width, height, depth], level) = (image.desc.level_size(level).map(|size| size as i32), level as i32);
            for face in image.desc.target.faces() {
                // SAFETY: the source is null and no buffer is bound, so nothing is read.
                unsafe {
                    if image.desc.target.takes_3d_calls() {
                        self.TexImage3D(face, level, internal, width, height, depth, 0, format, kind, std::ptr::null());
                    } else {
                        self.TexImage2D(face, level, internal, width, height, 0, format, kind, std::ptr::null());
                    }
                }
            }
        }
    }

    /// Sets the bound texture's filters and wrapping. GL's defaults leave many textures incomplete, and those sample as
    /// black.
    pub(super) fn make_complete(self, desc: &ImageDesc) {
        let component = desc.format.component();
        let nearest = component.is_integer() || (self.caps().es && component == Component::F32);
        let (single, mipmapped) = if nearest {
            (raw::NEAREST, raw::NEAREST_MIPMAP_NEAREST)
        } else {
            (raw::LINEAR, raw::LINEAR_MIPMAP_LINEAR)
        };
        // SAFETY: the texture is bound, and no memory is passed.
        let set = |parameter, value: u32| unsafe { self.TexParameteri(desc.target.gl_enum(), parameter, value as i32) };
        set(raw::TEXTURE_MIN_FILTER, if desc.levels > 1 { mipmapped } else { single });
        set(raw::TEXTURE_MAG_FILTER, single);
        for axis in [raw::TEXTURE_WRAP_S, raw::TEXTURE_WRAP_T, raw::TEXTURE_WRAP_R] {
            set(axis, raw::CLAMP_TO_EDGE);
        }
        if desc.target.has_levels() {
            set(raw::TEXTURE_MAX_LEVEL, desc.levels - 1);
        }
    }

    fn zero(self, object: &GlObject) -> Result<()> {
        match object {
            GlObject::Buffer(buffer) => self.zero_buffer(buffer),
            GlObject::Image(image) if image.desc.target == Target::Renderbuffer => {
                let zeros = self.create(&Shape::Image(image.proxy_desc()))?;
                return super::Copier::new(self, &zeros.object, object)?.copy(self, &zeros.object, object);
            }
            GlObject::Image(image) if self.caps().clear_texture => {
                let (format, kind) = image.transfer();
                for level in 0..image.desc.levels as i32 {
                    // SAFETY: a null pointer tells GL to clear to zero, so no memory is read.
                    unsafe { self.ClearTexImage(image.name, level, format, kind, std::ptr::null()) };
                }
            }
            GlObject::Image(image) => self.zero_by_upload(image),
        }
        Ok(())
    }

    /// Copies from a buffer of zeros, because imported storage does not take `glBufferSubData`.
    fn zero_buffer(self, buffer: &GlBuffer) {
        let zeros = vec![0u8; buffer.bytes.min(ZEROS)];
        let source = Name::generate(self, Namespace::Buffer);
        let _source = Binding::new(self, raw::COPY_READ_BUFFER, source.get());
        let _destination = Binding::new(self, raw::COPY_WRITE_BUFFER, buffer.name);
        // SAFETY: `BufferData` reads `zeros.len()` bytes, and every piece lies within both buffers.
        unsafe {
            self.BufferData(raw::COPY_READ_BUFFER, zeros.len() as _, zeros.as_ptr().cast(), raw::STREAM_DRAW);
            for start in (0..buffer.bytes).step_by(ZEROS) {
                let bytes = (buffer.bytes - start).min(ZEROS);
                self.CopyBufferSubData(raw::COPY_READ_BUFFER, raw::COPY_WRITE_BUFFER, 0, start as _, bytes as _);
            }
        }
        self.hold_back_uploads(buffer);
    }

    fn zero_by_upload(self, image: &GlImage) {
        let row = image.desc.width as usize * image.desc.format.texel_size();
        let strip = (ZEROS / row).clamp(1, image.desc.height as usize) as u32;
        let zeros = vec![0u32; (row * strip as usize).div_ceil(4)];
        let _state = (Neutral::unpack(self), Binding::new(self, raw::PIXEL_UNPACK_BUFFER, 0));
        let _binding = Binding::new(self, image.desc.target.gl_enum(), image.name);
        for level in 0..image.desc.levels {
            let [_, height, depth] = image.desc.level_size(level);
            for (layer, top) in
                (0..depth).flat_map(|layer| (0..height).step_by(strip as usize).map(move |top| (layer, top)))
            {
                // SAFETY: the image is bound, packing is tight, and `zeros` holds `strip` rows of the widest level.
                unsafe { self.upload_rows(image, level, layer, top..height.min(top + strip), zeros.as_ptr().cast()) };
            }
        }
    }
}
