//! Scope guards that change GL's state and restore the app's when they are dropped.

use super::{Current, raw};

/// GLES's counterpart of `PACK_INVERT_MESA`.
const PACK_REVERSE_ROW_ORDER_ANGLE: u32 = 0x93A4;
pub(super) const TEXTURE_EXTERNAL: u32 = 0x8D65;
const TEXTURE_BINDING_EXTERNAL: u32 = 0x8D67;

/// Binds an object, and binds the app's again when dropped.
pub(crate) struct Binding<'a> {
    gl: &'a raw::Gl,
    target: u32,
    previous: u32,
    current: u32,
}

impl<'a> Binding<'a> {
    pub(super) fn new(gl: Current<'a>, target: u32, name: u32) -> Self {
        // SAFETY: `gl` proves that the context is current for `'a`.
        unsafe { Self::unchecked(gl.functions(), target, name) }
    }

    /// Binds an object in a context that the library has no `Current` for.
    ///
    /// # Safety
    /// The context of `gl` must be current for `'a`.
    pub(super) unsafe fn unchecked(gl: &'a raw::Gl, target: u32, name: u32) -> Self {
        let previous = bound(gl, target);
        let mut this = Self { gl, target, previous, current: previous };
        this.change(name);
        this
    }

    pub(super) fn change(&mut self, name: u32) {
        if std::mem::replace(&mut self.current, name) != name {
            bind(self.gl, self.target, name);
        }
    }

    /// Whether GL accepted the binding. It refuses a texture that has another target.
    pub(super) fn took_effect(&self) -> bool {
        bound(self.gl, self.target) == self.current
    }

    /// The name that is bound to `target` now.
    pub(super) fn bound(gl: Current<'_>, target: u32) -> u32 {
        bound(&gl, target)
    }
}

fn bound(gl: &raw::Gl, target: u32) -> u32 {
    let parameter = match target {
        raw::COPY_READ_BUFFER => raw::COPY_READ_BUFFER_BINDING,
        raw::COPY_WRITE_BUFFER => raw::COPY_WRITE_BUFFER_BINDING,
        raw::PIXEL_PACK_BUFFER => raw::PIXEL_PACK_BUFFER_BINDING,
        raw::PIXEL_UNPACK_BUFFER => raw::PIXEL_UNPACK_BUFFER_BINDING,
        raw::READ_FRAMEBUFFER => raw::READ_FRAMEBUFFER_BINDING,
        raw::DRAW_FRAMEBUFFER => raw::DRAW_FRAMEBUFFER_BINDING,
        raw::RENDERBUFFER => raw::RENDERBUFFER_BINDING,
        raw::TEXTURE_RECTANGLE => raw::TEXTURE_BINDING_RECTANGLE,
        raw::TEXTURE_3D => raw::TEXTURE_BINDING_3D,
        raw::TEXTURE_2D_ARRAY => raw::TEXTURE_BINDING_2D_ARRAY,
        raw::TEXTURE_CUBE_MAP => raw::TEXTURE_BINDING_CUBE_MAP,
        raw::TEXTURE_2D_MULTISAMPLE => raw::TEXTURE_BINDING_2D_MULTISAMPLE,
        TEXTURE_EXTERNAL => TEXTURE_BINDING_EXTERNAL,
        _ => raw::TEXTURE_BINDING_2D,
    };
    let mut name = 0;
    // SAFETY: `Binding` calls this only while the context is current, and a binding is one integer.
    unsafe { gl.GetIntegerv(parameter, &mut name) };
    name as u32
}

fn bind(gl: &raw::Gl, target: u32, name: u32) {
    // SAFETY: the context is current, and no memory is passed.
    unsafe {
        match target {
            raw::COPY_READ_BUFFER | raw::COPY_WRITE_BUFFER | raw::PIXEL_PACK_BUFFER | raw::PIXEL_UNPACK_BUFFER => {
                gl.BindBuffer(target, name);
            }
            raw::READ_FRAMEBUFFER | raw::DRAW_FRAMEBUFFER => gl.BindFramebuffer(target, name),
            raw::RENDERBUFFER => gl.BindRenderbuffer(target, name),
            _ => gl.BindTexture(target, name),
        }
    }
}

impl Drop for Binding<'_> {
    fn drop(&mut self) {
        self.change(self.previous);
    }
}

/// A piece of state, with the call that sets it.
#[derive(Clone, Copy)]
enum Setting {
    Store(u32),
    Transfer(u32),
    ReadClamp,
    Switch(u32),
}

impl Setting {
    // A double holds every integer and every float that these can have.
    fn get(self, gl: Current<'_>) -> f64 {
        match self {
            Self::Store(parameter) => gl.integer(parameter).into(),
            Self::ReadClamp => gl.integer(raw::CLAMP_READ_COLOR).into(),
            // SAFETY: the context is current.
            Self::Switch(switch) => unsafe { gl.IsEnabled(switch) }.into(),
            Self::Transfer(parameter) => {
                let mut value = 0.0;
                // SAFETY: every pixel-transfer parameter is a single value.
                unsafe { gl.GetFloatv(parameter, &mut value) };
                value.into()
            }
        }
    }

    fn set(self, gl: Current<'_>, value: f64) {
        // SAFETY: `Neutral` names only settings that the context has, and no memory is passed.
        unsafe {
            match self {
                Self::Store(parameter) => gl.PixelStorei(parameter, value as i32),
                Self::Transfer(parameter) => gl.PixelTransferf(parameter, value as f32),
                Self::ReadClamp => gl.ClampColor(raw::CLAMP_READ_COLOR, value as u32),
                Self::Switch(switch) if value == 0.0 => gl.Disable(switch),
                Self::Switch(switch) => gl.Enable(switch),
            }
        }
    }
}

/// Resets the app's state that would alter a pixel transfer or a blit, and restores it when dropped.
pub(super) struct Neutral<'a> {
    gl: Current<'a>,
    changed: [Option<(Setting, f64)>; 24],
}

impl<'a> Neutral<'a> {
    /// For tightly packed reads from an image.
    pub(super) fn pack(gl: Current<'a>) -> Self {
        let mut neutral = Self::pixel_transfer(gl);
        neutral.force(&[Setting::Store(raw::PACK_ALIGNMENT)], 1.0);
        neutral.force(&[raw::PACK_ROW_LENGTH, raw::PACK_SKIP_ROWS, raw::PACK_SKIP_PIXELS].map(Setting::Store), 0.0);
        if !gl.caps().es {
            let desktop = [raw::PACK_IMAGE_HEIGHT, raw::PACK_SKIP_IMAGES, raw::PACK_SWAP_BYTES];
            neutral.force(&desktop.map(Setting::Store), 0.0);
            neutral.force(&[Setting::ReadClamp, Setting::Switch(raw::FRAMEBUFFER_SRGB)], 0.0);
        }
        if gl.caps().pack_invert {
            neutral.force(&[Setting::Store(raw::PACK_INVERT_MESA)], 0.0);
        }
        if gl.caps().pack_reverse_rows {
            neutral.force(&[Setting::Store(PACK_REVERSE_ROW_ORDER_ANGLE)], 0.0);
        }
        neutral
    }

    /// For tightly packed writes to an image.
    pub(super) fn unpack(gl: Current<'a>) -> Self {
        let mut neutral = Self::pixel_transfer(gl);
        neutral.force(&[Setting::Store(raw::UNPACK_ALIGNMENT)], 1.0);
        let rows = [raw::UNPACK_ROW_LENGTH, raw::UNPACK_SKIP_ROWS, raw::UNPACK_SKIP_PIXELS];
        neutral.force(&rows.map(Setting::Store), 0.0);
        neutral.force(&[raw::UNPACK_IMAGE_HEIGHT, raw::UNPACK_SKIP_IMAGES].map(Setting::Store), 0.0);
        if !gl.caps().es {
            neutral.force(&[Setting::Store(raw::UNPACK_SWAP_BYTES)], 0.0);
        }
        neutral
    }

    /// For framebuffer blits that copy every texel as it is.
    pub(super) fn blit(gl: Current<'a>) -> Self {
        let mut neutral = Self { gl, changed: Default::default() };
        neutral.force(&[raw::SCISSOR_TEST, raw::RASTERIZER_DISCARD].map(Setting::Switch), 0.0);
        if gl.caps().srgb_switch {
            neutral.force(&[Setting::Switch(raw::FRAMEBUFFER_SRGB)], 0.0);
        }
        neutral
    }

    fn pixel_transfer(gl: Current<'a>) -> Self {
        let mut neutral = Self { gl, changed: Default::default() };
        if gl.caps().compatibility {
            let scales = [raw::RED_SCALE, raw::GREEN_SCALE, raw::BLUE_SCALE, raw::ALPHA_SCALE, raw::DEPTH_SCALE];
            let biases = [raw::RED_BIAS, raw::GREEN_BIAS, raw::BLUE_BIAS, raw::ALPHA_BIAS, raw::DEPTH_BIAS];
            neutral.force(&scales.map(Setting::Transfer), 1.0);
            neutral.force(&biases.map(Setting::Transfer), 0.0);
            neutral.force(&[Setting::Transfer(raw::MAP_COLOR)], 0.0);
        }
        neutral
    }

    /// Sets each setting to `value`, and remembers those that had another.
    fn force(&mut self, settings: &[Setting], value: f64) {
        for &setting in settings {
            let previous = setting.get(self.gl);
            if previous != value
                && let Some(free) = self.changed.iter_mut().find(|entry| entry.is_none())
            {
                *free = Some((setting, previous));
                setting.set(self.gl, value);
            }
        }
    }
}

impl Drop for Neutral<'_> {
    fn drop(&mut self) {
        for &(setting, previous) in self.changed.iter().flatten() {
            setting.set(self.gl, previous);
        }
    }
}
