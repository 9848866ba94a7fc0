//! Asks GL what the app's objects really are. Drivers accept a wrong or changed object in silence, so the library
//! describes each one when it is registered, and checks it again at every map.

use std::ops::Range;

use super::caps::Caps;
use super::formats::GlFormat;
use super::object::{GlBuffer, GlImage, GlObject};
use super::state::Binding;
use super::{Current, raw};
use crate::types::{Error, ImageDesc, Result, Target, ensure, error};

const CHANGED: &str = "change a registered object only inside `respecify` (in C, detach it first; in Python, close it)";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Persistence {
    HostMemory,
    /// The app only writes, so the driver takes the GPU's memory if the host can reach that.
    AnyMemory,
}

/// An image that is known to exist with this target, and is ready to be queried.
pub(super) struct ImageQuery<'a> {
    gl: &'a raw::Gl,
    target: Target,
    name: u32,
    /// `None` if the image is queried by name. Every map queries its images, and binding is the slowest part of that.
    binding: Option<Binding<'a>>,
}

impl<'a> ImageQuery<'a> {
    fn new(gl: Current<'a>, name: u32, target: Target) -> Result<Self> {
        let is_renderbuffer = target == Target::Renderbuffer;
        // Binding a fresh name would make it an object, and a context without validation would crash on a bad one.
        // SAFETY: the context is current.
        let exists = unsafe { if is_renderbuffer { gl.IsRenderbuffer(name) } else { gl.IsTexture(name) } };
        if exists != raw::TRUE {
            return Err(why_no_such_image(gl, name, target));
        }
        let wrong_target = |real: &str| {
            error!(InvalidObject, "texture {name} is not a {target:?}: register it with the target that it has{real}")
        };
        if !is_renderbuffer && gl.caps().named_queries {
            let mut found = 0;
            // SAFETY: the name is a texture, and the query writes one value.
            unsafe { gl.GetTextureParameteriv(name, raw::TEXTURE_TARGET, &mut found) };
            if found as u32 != target.gl_enum() {
                // A buffer texture is the one kind that has no parameters to ask for.
                let found = if found == 0 { raw::TEXTURE_BUFFER } else { found as u32 };
                return Err(wrong_target(&format!(", which is {}", target_name(found))));
            }
            // A query by name reports only one face of a cube map, so a cube map is bound instead.
            if target != Target::CubeMap {
                return Ok(Self { gl: gl.functions(), target, name, binding: None });
            }
        }
        // SAFETY: `gl` proves that the context is current, and the image was found to exist above.
        unsafe { Self::bind(gl.functions(), name, target) }
            .ok_or_else(|| wrong_target(", or if it is a buffer texture, register its buffer"))
    }

    /// Binds the image for queries. If it has another target, this gives `None` and GL records an error.
    ///
    /// # Safety
    /// The context of `gl` must be current for `'a`, and `name` must be an image in it.
    pub(super) unsafe fn bind(gl: &'a raw::Gl, name: u32, target: Target) -> Option<Self> {
        // SAFETY: the caller guarantees that the context is current.
        let binding = unsafe { Binding::unchecked(gl, target.gl_enum(), name) };
        binding.took_effect().then_some(Self { gl, target, name, binding: Some(binding) })
    }

    pub(super) fn parameter(&self, parameter: u32) -> i32 {
        let mut value = 0;
        // SAFETY: callers name single-valued parameters of the object.
        unsafe {
            match self.target {
                Target::Renderbuffer => self.gl.GetRenderbufferParameteriv(raw::RENDERBUFFER, parameter, &mut value),
                _ if self.binding.is_none() => self.gl.GetTextureParameteriv(self.name, parameter, &mut value),
                target => self.gl.GetTexParameteriv(target.gl_enum(), parameter, &mut value),
            }
        }
        value
    }

    pub(super) fn level_parameter(&self, face: u32, level: u32, parameter: u32) -> i32 {
        let mut value = 0;
        // SAFETY: callers have checked `Caps::level_queries`, and every level parameter is a single value.
        unsafe {
            match self.binding {
                Some(_) => self.gl.GetTexLevelParameteriv(face, level as i32, parameter, &mut value),
                None => self.gl.GetTextureLevelParameteriv(self.name, level as i32, parameter, &mut value),
            }
        }
        value
    }

    fn is_supported(&self, caps: &Caps) -> bool {
        self.target == Target::Renderbuffer || caps.level_queries
    }

    /// The size and internal format of one level of one face.
    pub(super) fn storage(&self, face: u32, level: u32) -> ([u32; 3], u32) {
        if self.target == Target::Renderbuffer {
            let [width, height, internal] =
                [raw::RENDERBUFFER_WIDTH, raw::RENDERBUFFER_HEIGHT, raw::RENDERBUFFER_INTERNAL_FORMAT]
                    .map(|parameter| self.parameter(parameter) as u32);
            return ([width, height, 1], internal);
        }
        let ask = |parameter| self.level_parameter(face, level, parameter) as u32;
        let depth = match self.target {
            Target::CubeMap => 6,
            target if target.takes_3d_calls() => ask(raw::TEXTURE_DEPTH),
            _ => 1,
        };
        ([ask(raw::TEXTURE_WIDTH), ask(raw::TEXTURE_HEIGHT), depth], ask(raw::TEXTURE_INTERNAL_FORMAT))
    }

    fn level_fits(&self, desc: &ImageDesc, internal: u32, level: u32) -> bool {
        self.target.faces().all(|face| self.storage(face, level) == (desc.level_size(level), internal))
    }

    fn is_multisample(&self) -> bool {
        match self.target {
            Target::Renderbuffer => self.parameter(raw::RENDERBUFFER_SAMPLES) > 0,
            target => target == Target::Texture2DMultisample,
        }
    }

    fn is_immutable(&self, caps: &Caps) -> bool {
        match self.target {
            Target::Renderbuffer => true,
            // A multisample texture has no parameters to query before GL 4.3, and `glCopyImageSubData` is never used on
            // it.
            Target::Texture2DMultisample => false,
            _ => caps.texture_storage && self.parameter(raw::TEXTURE_IMMUTABLE_FORMAT) != 0,
        }
    }

    /// One of the parameters that say which part of its storage a texture has, or 0 if it cannot be a view.
    fn view_parameter(&self, caps: &Caps, parameter: u32) -> u32 {
        let may_be_view = caps.texture_views && self.target != Target::Renderbuffer && self.is_immutable(caps);
        if may_be_view { self.parameter(parameter) as u32 } else { 0 }
    }

    /// Checks that the storage is still exactly what `image` describes. An added level counts as a change, because drivers
    /// move the image to make room for it.
    fn check_matches(&self, image: &GlImage) -> Result<()> {
        let GlImage { desc, native, multisample, immutable, .. } = image;
        let fits = |level| self.level_fits(desc, native.internal, level);
        ensure!(
            (0..desc.levels).all(fits) && self.is_multisample() == *multisample,
            ObjectChanged,
            "{image} was a {desc} and has been given other storage: {CHANGED}"
        );
        ensure!(
            *immutable || desc.levels == desc.most_levels() || !fits(desc.levels),
            ObjectChanged,
            "{image} has gained mip levels, as it does in its first glGenerateMipmap: make that call once before you \
             register the texture, or {CHANGED}"
        );
        Ok(())
    }

    fn describe(&self, caps: &Caps) -> Result<GlImage> {
        let (name, target, noun) = (self.name, self.target, self.target.noun());
        let face = *target.faces().start();
        let (size, internal) = self.storage(face, 0);
        let calls = match target {
            Target::Renderbuffer => "glRenderbufferStorage",
            Target::Texture2DMultisample => "glTexStorage2DMultisample",
            _ if target.takes_3d_calls() => "glTexStorage3D or glTexImage3D",
            _ => "glTexStorage2D or glTexImage2D",
        };
        ensure!(
            !size.contains(&0),
            InvalidObject,
            "{noun} {name} has no storage at level 0: call {calls} before registering it"
        );
        let bits = |query| match target {
            Target::Renderbuffer => self.parameter(raw::RENDERBUFFER_RED_SIZE),
            _ => self.level_parameter(face, 0, query),
        };
        let (native, format) = GlFormat::recognise(internal, bits).ok_or_else(|| {
            error!(
                Unsupported,
                "{noun} {name} has internal format {internal:#06x}, which is packed, compressed, signed-normalised or \
                 stencil: give it one with 8, 16 or 32 bits a channel, such as GL_RGBA8 or GL_RGBA16F"
            )
        })?;
        ensure!(!native.legacy || !caps.es, Unsupported, "GLES cannot read {noun} {name}: use GL_R8 or GL_RG8");
        ensure!(
            !native.is_depth() || caps.read_depth,
            Unsupported,
            "this GLES cannot read the depth in {noun} {name} (it lacks GL_NV_read_depth): render depth into GL_R32F"
        );

        let mut desc = ImageDesc::new(target, size, format);
        // NVIDIA's driver goes on answering for the levels of a view's storage that lie beyond the view.
        let view_levels = self.view_parameter(caps, raw::TEXTURE_VIEW_NUM_LEVELS);
        let most = if view_levels > 0 { desc.most_levels().min(view_levels) } else { desc.most_levels() };
        desc.levels = (0..most).take_while(|&level| self.level_fits(&desc, internal, level)).count() as u32;
        ensure!(
            desc.levels > 0,
            InvalidObject,
            "cube map {name} is incomplete: give all six faces one size and format, as glTexStorage2D does"
        );
        desc.validate()?;
        Ok(GlImage { name, desc, native, multisample: self.is_multisample(), immutable: self.is_immutable(caps) })
    }

    /// If the texture is incomplete with its own parameters, so that GL samples it as black: the reason and the remedy.
    fn incompleteness(&self, image: &GlImage) -> Option<String> {
        let ImageDesc { target, levels, format, .. } = image.desc;
        if target == Target::Renderbuffer || image.multisample {
            return None;
        }
        let [min, mag] = [raw::TEXTURE_MIN_FILTER, raw::TEXTURE_MAG_FILTER].map(|filter| self.parameter(filter) as u32);
        let remedy = |parameter| format!("call glTexParameteri({}, {parameter})", target_name(target.gl_enum()));
        let wanted = image.desc.most_levels().min((self.parameter(raw::TEXTURE_MAX_LEVEL) as u32).saturating_add(1));
        if ![raw::NEAREST, raw::LINEAR].contains(&min) && !image.immutable && levels < wanted {
            let remedy = remedy("GL_TEXTURE_MIN_FILTER, GL_NEAREST");
            return Some(format!(
                "its filter needs {wanted} mip levels and it has {levels}: {remedy}, or call glGenerateMipmap before you register it"
            ));
        }
        let filtered = mag != raw::NEAREST || ![raw::NEAREST, raw::NEAREST_MIPMAP_NEAREST].contains(&min);
        (format.component().is_integer() && filtered).then(|| {
            let (min, mag) = (remedy("GL_TEXTURE_MIN_FILTER, GL_NEAREST"), "the same for GL_TEXTURE_MAG_FILTER");
            format!("an integer format cannot be filtered: {min}, and {mag}")
        })
    }
}

fn why_no_such_image(gl: Current<'_>, name: u32, target: Target) -> Error {
    // SAFETY: the context is current, and any name may be asked about.
    let (is_texture, is_renderbuffer) = unsafe { (gl.IsTexture(name), gl.IsRenderbuffer(name)) };
    let advice = if name == 0 {
        "the window's own framebuffer cannot be shared, so copy it into a texture with glBlitFramebuffer and register that"
    } else if is_renderbuffer == raw::TRUE {
        "it is a renderbuffer's name, so register it with the renderbuffer target"
    } else if is_texture == raw::TRUE {
        "it is a texture's name, so register it with the texture's target"
    } else {
        "create one, bind it and give it storage"
    };
    error!(InvalidObject, "{name} is not a {}: {advice}", target.noun())
}

fn target_name(target: u32) -> String {
    match target {
        raw::TEXTURE_1D => "GL_TEXTURE_1D (it cannot be shared: use a 2D texture of height 1)".into(),
        raw::TEXTURE_2D => "GL_TEXTURE_2D".into(),
        raw::TEXTURE_3D => "GL_TEXTURE_3D".into(),
        raw::TEXTURE_RECTANGLE => "GL_TEXTURE_RECTANGLE".into(),
        raw::TEXTURE_2D_ARRAY => "GL_TEXTURE_2D_ARRAY".into(),
        raw::TEXTURE_CUBE_MAP => "GL_TEXTURE_CUBE_MAP".into(),
        raw::TEXTURE_2D_MULTISAMPLE => "GL_TEXTURE_2D_MULTISAMPLE".into(),
        raw::TEXTURE_BUFFER => "GL_TEXTURE_BUFFER (it cannot be shared: register its buffer)".into(),
        other => format!("{other:#06x} (it cannot be shared: use a 2D array)"),
    }
}

/// A parameter of the buffer that is bound to `GL_COPY_READ_BUFFER`.
///
/// # Safety
/// The context of `gl` must be current. With `wide`, it must have 64-bit queries, which came with GL 3.2.
pub(super) unsafe fn buffer_parameter(gl: &raw::Gl, wide: bool, parameter: u32) -> i64 {
    let (mut long, mut short) = (0, 0);
    // SAFETY: the caller guarantees the context and the function, and every buffer parameter is a single value.
    unsafe {
        match wide {
            true => gl.GetBufferParameteri64v(raw::COPY_READ_BUFFER, parameter, &mut long),
            false => gl.GetBufferParameteriv(raw::COPY_READ_BUFFER, parameter, &mut short),
        }
    }
    if wide { long } else { short.into() }
}

impl Current<'_> {
    /// Describes the app's image, which must match `expected` if that is given. GLES 3.0 cannot report a texture's
    /// size, so there `expected` is trusted. If `complete` is set, an incomplete texture is an error and not a warning.
    pub(crate) fn describe_image(
        self,
        name: u32,
        target: Target,
        expected: Option<&ImageDesc>,
        complete: bool,
    ) -> Result<GlImage> {
        let query = ImageQuery::new(self, name, target)?;
        let image = match expected {
            _ if query.is_supported(self.caps()) => query.describe(self.caps())?,
            Some(&desc) => {
                desc.validate()?;
                let (native, immutable) = (GlFormat::of(desc.format), query.is_immutable(self.caps()));
                GlImage { name, desc, native, multisample: false, immutable }
            }
            None => {
                return Err(error!(
                    Unsupported,
                    "GLES 3.0 cannot be asked for a texture's size: describe it to `register_texture_as` (in C, in `expected`)"
                ));
            }
        };
        if let Some(expected) = expected {
            ensure!(*expected == image.desc, InvalidObject, "{image} is a {}, not a {expected}", image.desc);
        }
        if let Some(reason) = query.incompleteness(&image) {
            ensure!(!complete, InvalidObject, "{image} is incomplete, and this device takes no such texture: {reason}");
            log::warn!("{image} is incomplete, so GL samples it as black: {reason}");
        }
        Ok(image)
    }

    /// Whether the texture starts beyond the first level or layer of its storage, as a view or by its base level, or is a
    /// view that leaves out some levels.
    pub(crate) fn skips_storage(self, image: &GlImage) -> bool {
        let skips = |query: ImageQuery<'_>| {
            let ask = |parameter| query.view_parameter(self.caps(), parameter);
            // A view reports the number of levels that its whole storage has.
            ask(raw::TEXTURE_VIEW_MIN_LEVEL) + ask(raw::TEXTURE_VIEW_MIN_LAYER) > 0
                || ask(raw::TEXTURE_IMMUTABLE_LEVELS) > image.desc.levels
        };
        ImageQuery::new(self, image.name, image.desc.target).is_ok_and(skips)
            || (image.desc.levels > 1 && self.has_later_base_level(image))
    }

    /// The number of levels in the whole of a texture's immutable storage, or 0 if it cannot have views.
    pub(super) fn immutable_levels(self, image: &GlImage) -> u32 {
        let ask = |query: ImageQuery<'_>| query.view_parameter(self.caps(), raw::TEXTURE_IMMUTABLE_LEVELS);
        ImageQuery::new(self, image.name, image.desc.target).map_or(0, ask)
    }

    /// Whether the app has told GL to sample the texture from a later level than its first.
    pub(super) fn has_later_base_level(self, image: &GlImage) -> bool {
        let is_later = |query: ImageQuery<'_>| query.parameter(raw::TEXTURE_BASE_LEVEL) != 0;
        image.desc.target.has_levels() && ImageQuery::new(self, image.name, image.desc.target).is_ok_and(is_later)
    }

    /// Where the app's mapping of the buffer would be, if its storage allows a persistent one.
    pub(crate) fn persistence(self, buffer: &GlBuffer) -> Option<Persistence> {
        let _binding = Binding::new(self, raw::COPY_READ_BUFFER, buffer.name);
        let flags =
            self.caps().buffer_storage.then(|| self.bound_buffer_parameter(raw::BUFFER_STORAGE_FLAGS) as u32)?;
        (flags & raw::MAP_PERSISTENT_BIT != 0).then_some(match flags & (raw::MAP_READ_BIT | raw::CLIENT_STORAGE_BIT) {
            0 => Persistence::AnyMemory,
            _ => Persistence::HostMemory,
        })
    }

    fn bound_buffer_parameter(self, parameter: u32) -> i64 {
        // SAFETY: the context is current, and its capabilities say which function it has.
        unsafe { buffer_parameter(&self, self.caps().wide_buffer_queries, parameter) }
    }

    /// The size of a buffer. It is an error if the buffer does not exist, or GL has it mapped and so cannot copy it.
    fn buffer_size(self, name: u32) -> Result<usize> {
        // SAFETY: the context is current.
        let exists = unsafe { self.IsBuffer(name) } == raw::TRUE;
        ensure!(exists, InvalidObject, "{name} is not a buffer: create one, bind it and call glBufferData");
        let _binding = Binding::new(self, raw::COPY_READ_BUFFER, name);
        let ask = |parameter| self.bound_buffer_parameter(parameter);
        ensure!(
            ask(raw::BUFFER_MAPPED) == 0 || ask(raw::BUFFER_ACCESS_FLAGS) as u32 & raw::MAP_PERSISTENT_BIT != 0,
            StillMapped,
            "GL has buffer {name} mapped: call glUnmapBuffer first"
        );
        Ok(ask(raw::BUFFER_SIZE) as usize)
    }

    /// Describes the app's buffer, or a range of its bytes.
    pub(crate) fn describe_buffer(self, name: u32, range: Option<Range<usize>>) -> Result<GlBuffer> {
        let total = self.buffer_size(name)?;
        ensure!(total > 0, InvalidObject, "buffer {name} has no storage: call glBufferData before registering it");
        let range = range.unwrap_or(0..total);
        ensure!(
            range.start < range.end && range.end <= total,
            InvalidArgument,
            "bytes {range:?} are not a part of buffer {name}, which has {total}"
        );
        Ok(GlBuffer { name, offset: range.start, bytes: range.len(), total })
    }

    /// Checks that an object still has the storage that it was registered with. Drivers go on mapping the old storage
    /// after GL has replaced it.
    pub(crate) fn check_unchanged(self, object: &GlObject) -> Result<()> {
        let deleted = |error: Error| match error.kind() {
            crate::ErrorKind::InvalidObject => error!(ObjectChanged, "{object} was deleted while it was shared"),
            _ => error,
        };
        match object {
            GlObject::Buffer(GlBuffer { name, total, .. }) => {
                let now = self.buffer_size(*name).map_err(deleted)?;
                ensure!(now == *total, ObjectChanged, "{object} had {total} bytes and now has {now}: {CHANGED}");
            }
            GlObject::Image(image @ GlImage { name, desc, .. }) => {
                let query = ImageQuery::new(self, *name, desc.target).map_err(deleted)?;
                if query.is_supported(self.caps()) {
                    query.check_matches(image)?;
                }
            }
        }
        Ok(())
    }
}
