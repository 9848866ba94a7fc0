//! The app's GL state neither alters a result nor is altered by a call, and a call asks of GL only what it has.

use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;

use anyhow::{Result, ensure};
use glshare::{Format, Gl, Host, ImageDesc, Route, Target};
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::{Suite, test_driver};
use glshare_testkit::{on_every_route, once};

use super::read_only::{DEPTHS, read_frames};
use super::support::{
    AppBuffer, Cells, Features, Image, Lab, Origin, Pixels, Probe, Storage, TARGETS, exchange, exchange_buffer,
    gl_error, integer, shaped,
};

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        awkward_state_changes_no_result_and_is_left_as_found,
        the_apps_pending_error_outlives_every_call
    );
    once!(suite, images_are_read_back_only_into_buffers, no_function_is_called_that_the_context_lacks);
}

/// Takes every path through GL that the library has, under the lab's watch.
fn use_everything<D: Probe>(lab: &Lab<D>, cells: &mut Cells, label: &str) {
    let flat = |target, format| shaped(target, [7, 5, 1], format);
    let images = TARGETS.map(|target| shaped(target, [7, 5, 3], Format::R8)).into_iter().chain([
        flat(Target::Texture2D, Format::Rg16F).with_levels(2),
        flat(Target::Texture2D, Format::Srgb8Alpha8),
        flat(Target::Texture2D, Format::Rg16),
        flat(Target::Texture2D, Format::Rgba16Ui),
        flat(Target::Renderbuffer, Format::Srgb8Alpha8),
        flat(Target::Renderbuffer, Format::Rgba32F),
    ]);
    for desc in images.filter(|desc| lab.holds(desc)) {
        for origin in Origin::all(&lab.features, &desc) {
            cells.check(format_args!("{label}{origin:?} {desc}"), || origin.exercise(lab, &desc));
        }
    }
    if lab.features.describes(Target::Texture2D) {
        cells.check(format_args!("{label}RGB8"), || {
            let pixels = Pixels::seen_as(Format::Rgba8, gl::RGB8, gl::RGB);
            let image = Image::new(&lab.features, &flat(Target::Texture2D, Format::Rgba8), pixels, Storage::Mutable)?;
            exchange(lab, &mut lab.register(&image)?, &image)
        });
    }
    let (_, internal, layout, tolerance) = DEPTHS[3];
    for (format, pixels, tolerance) in [
        (Format::R32F, Pixels::seen_as(Format::R32F, internal, layout), tolerance),
        (Format::Rgba8, Pixels::of(Format::Rgba8), 0.0),
    ] {
        cells.check(format_args!("{label}multisample {format:?}"), || {
            let desc = flat(Target::Renderbuffer, format);
            read_frames(
                lab,
                &Image::new(&lab.features, &desc, pixels, Storage::Multisample)?,
                Storage::Multisample,
                tolerance,
            )
        });
    }
    cells.check(format_args!("{label}buffers"), || {
        let own = AppBuffer::new(&[0; 40]);
        // SAFETY: the buffer keeps its storage, and is dropped later.
        let mut range = lab.call("register", || unsafe { lab.register_range(own.0, 8..100) })?;
        let mut made = lab.call("create", || lab.device.create_buffer(40))?;
        exchange_buffer(lab, &mut range, 2..25, 40)?;
        exchange_buffer(lab, &mut made, 0..40, 40)?;
        lab.call("respecify", || range.respecify(|| ()))?;
        lab.call("resize", || made.resize(7))?;
        lab.dispose((range, made))
    });
    cells.check(format_args!("{label}set-up and a ping-pong"), || {
        // SAFETY: nothing is mapped on what this makes.
        lab.dispose(lab.call("open", || D::open(&unsafe { Gl::current() }?))?)?;
        let mut frames = lab.call("create", || lab.device.create_ping_pong(&ImageDesc::new_2d(7, 5, Format::R8), 2))?;
        for value in [0.2, 0.4, 0.6] {
            lab.call("step", || {
                let mut step = frames.step(&lab.stream)?;
                step.views().1.clear([value; 4])?;
                step.finish()
            })?;
            let found = Image::of(&lab.features, frames.front()).read(0)?;
            ensure!(found == [(value * 255.0) as u8; 35], "the front holds {found:?} for {value}");
        }
        lab.dispose(frames)
    });
}

/// How a piece of state is set.
#[derive(Clone, Copy)]
enum Setter {
    /// A call that takes a target or parameter, and the value.
    Call(unsafe fn(u32, u32), u32),
    Store,
    Switch,
    Transfer(unsafe extern "system" fn(u32, f32)),
}

struct Setting {
    query: u32,
    setter: Setter,
    awkward: f32,
}

impl Setting {
    fn get(&self) -> f32 {
        let mut value = f32::NAN;
        // SAFETY: every setting is a single value.
        unsafe { gl::GetFloatv(self.query, &mut value) };
        value
    }

    fn set(&self, value: f32) {
        // SAFETY: the context has the setting, and no memory is passed.
        unsafe {
            match self.setter {
                Setter::Call(call, target) => call(target, value as u32),
                Setter::Store => gl::PixelStorei(self.query, value as i32),
                Setter::Switch if value == 0.0 => gl::Disable(self.query),
                Setter::Switch => gl::Enable(self.query),
                Setter::Transfer(call) => call(self.query, value),
            }
        }
    }
}

/// Settings that each spoil a careless transfer, and the objects that they bind.
struct AwkwardState {
    settings: Vec<Setting>,
    _images: Vec<Image>,
    buffer: AppBuffer,
}

const UNTOUCHED: [u32; 4] = [1, 2, 3, 4];

impl AwkwardState {
    fn new(context: &Gl, features: &Features) -> Result<Self> {
        use gl::*;
        let (mut settings, mut images, buffer) = (Vec::new(), Vec::new(), AppBuffer::new(&UNTOUCHED));
        let mut add = |query, setter, awkward| settings.push(Setting { query, setter, awkward });
        for (target, query) in [
            (PIXEL_PACK_BUFFER, PIXEL_PACK_BUFFER_BINDING),
            (PIXEL_UNPACK_BUFFER, PIXEL_UNPACK_BUFFER_BINDING),
            (COPY_READ_BUFFER, COPY_READ_BUFFER),
            (COPY_WRITE_BUFFER, COPY_WRITE_BUFFER),
            (ARRAY_BUFFER, ARRAY_BUFFER_BINDING),
        ] {
            add(query, Setter::Call(BindBuffer, target), buffer.0 as f32);
        }
        let bindings = [
            TEXTURE_BINDING_2D,
            TEXTURE_BINDING_RECTANGLE,
            TEXTURE_BINDING_3D,
            TEXTURE_BINDING_2D_ARRAY,
            TEXTURE_BINDING_CUBE_MAP,
            RENDERBUFFER_BINDING,
        ];
        for (desc, query) in TARGETS.map(|target| shaped(target, [2; 3], Format::Rgba8)).into_iter().zip(bindings) {
            if features.holds(&desc) {
                let image = Image::new(features, &desc, Pixels::of(desc.format), Storage::Mutable)?;
                let bind = if query == RENDERBUFFER_BINDING { BindRenderbuffer } else { BindTexture };
                add(query, Setter::Call(bind, desc.target.gl_enum()), image.name as f32);
                images.push(image);
            }
        }
        for (side, query) in
            [(READ_FRAMEBUFFER, READ_FRAMEBUFFER_BINDING), (DRAW_FRAMEBUFFER, DRAW_FRAMEBUFFER_BINDING)]
        {
            let mut name = 0;
            // SAFETY: the call writes one name. The framebuffer goes with the case's context.
            unsafe { GenFramebuffers(1, &mut name) };
            add(query, Setter::Call(BindFramebuffer, side), name as f32);
        }

        let mut vertex_array = 0;
        // SAFETY: the call writes one name. The vertex array goes with the case's context.
        unsafe { GenVertexArrays(1, &mut vertex_array) };
        // SAFETY: the call takes no memory.
        add(VERTEX_ARRAY_BINDING, Setter::Call(|_, name| unsafe { BindVertexArray(name) }, NONE), vertex_array as f32);

        let mut stores = vec![(PACK_ALIGNMENT, 8), (PACK_ROW_LENGTH, 11), (PACK_SKIP_ROWS, 1), (PACK_SKIP_PIXELS, 2)];
        stores.extend([(UNPACK_ALIGNMENT, 8), (UNPACK_ROW_LENGTH, 13), (UNPACK_SKIP_ROWS, 2), (UNPACK_SKIP_PIXELS, 1)]);
        stores.extend([(UNPACK_IMAGE_HEIGHT, 9), (UNPACK_SKIP_IMAGES, 1)]);
        if !features.es {
            stores.extend([
                (PACK_IMAGE_HEIGHT, 9),
                (PACK_SKIP_IMAGES, 1),
                (PACK_SWAP_BYTES, 1),
                (UNPACK_SWAP_BYTES, 1),
            ]);
            add(CLAMP_READ_COLOR, Setter::Call(ClampColor, CLAMP_READ_COLOR), TRUE.into());
        }
        let flips = [("GL_MESA_pack_invert", 0x8758), ("GL_ANGLE_pack_reverse_row_order", 0x93a4)];
        stores.extend(flips.into_iter().filter(|(extension, _)| features.has(extension)).map(|(_, flip)| (flip, 1)));
        stores.into_iter().for_each(|(parameter, value)| add(parameter, Setter::Store, value as f32));

        add(SCISSOR_TEST, Setter::Switch, 1.0);
        add(RASTERIZER_DISCARD, Setter::Switch, 1.0);
        if features.srgb_switch() {
            add(FRAMEBUFFER_SRGB, Setter::Switch, 1.0);
        }
        if features.compatibility {
            // SAFETY: the compatibility profile has this function, with this signature.
            let transfer = Setter::Transfer(unsafe {
                std::mem::transmute::<*const c_void, unsafe extern "system" fn(u32, f32)>(
                    context.proc_address("glPixelTransferf"),
                )
            });
            // `GL_RED_SCALE` and `GL_RED_BIAS`, and the same for green, blue, alpha and depth.
            for scale in [0x0d14, 0x0d18, 0x0d1a, 0x0d1c, 0x0d1e] {
                add(scale, transfer, 0.5);
                add(scale + 1, transfer, 0.25);
            }
            // `GL_MAP_COLOR`.
            add(0x0d10, transfer, 1.0);
        }
        Ok(Self { settings, _images: images, buffer })
    }

    fn around(&self, call: &mut dyn FnMut()) -> Result<()> {
        let usual: Vec<_> = self.settings.iter().map(Setting::get).collect();
        self.settings.iter().for_each(|setting| setting.set(setting.awkward));
        // SAFETY: the call takes no memory.
        unsafe { gl::Scissor(1, 1, 1, 1) };
        let (own_error, unit) = (gl_error(), integer(gl::ACTIVE_TEXTURE));
        call();
        let error = gl_error();
        let changed = self.settings.iter().filter(|setting| setting.get() != setting.awkward);
        let changed: Vec<_> = changed.map(|setting| format!("{:#x} to {}", setting.query, setting.get())).collect();
        // What was bound before may be what the call has deleted.
        for (setting, usual) in self.settings.iter().zip(usual) {
            let binds = matches!(setting.setter, Setter::Call(_, target) if target != gl::CLAMP_READ_COLOR);
            setting.set(if binds { 0.0 } else { usual });
        }
        ensure!(own_error.is_none(), "the test's own settings gave GL error {own_error:x?}");
        ensure!(error.is_none(), "it left GL error {error:x?}");
        ensure!(changed.is_empty() && unit == integer(gl::ACTIVE_TEXTURE), "it changed GL state: {changed:?}");
        ensure!(AppBuffer::read(self.buffer.0, 4)? == UNTOUCHED, "it wrote to the app's bound buffer");
        Ok(())
    }
}

fn awkward_state_changes_no_result_and_is_left_as_found<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    // SAFETY: the call takes no memory.
    unsafe { gl::ActiveTexture(gl::TEXTURE3) };
    let state = AwkwardState::new(&rig.context.gl, &lab.features)?;
    use_everything(&lab.watched_by(move |call| state.around(call)), &mut cells, "");
    cells.finish()
}

/// Makes a mistake that GL refuses with this code.
fn raise(code: u32) {
    let mut name = 0;
    // SAFETY: GL refuses the mistakes before it looks at any memory, and the other calls take one name.
    unsafe {
        match code {
            gl::INVALID_ENUM => gl::DepthFunc(gl::NONE),
            gl::INVALID_VALUE => gl::Viewport(0, 0, -1, -1),
            gl::INVALID_OPERATION => gl::EndQuery(gl::ANY_SAMPLES_PASSED),
            _ => {
                gl::GenFramebuffers(1, &mut name);
                gl::BindFramebuffer(gl::DRAW_FRAMEBUFFER, name);
                gl::Clear(gl::COLOR_BUFFER_BIT);
                gl::DeleteFramebuffers(1, &name);
            }
        }
    }
}

fn the_apps_pending_error_outlives_every_call<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let mut cells = Cells::default();
    for code in [gl::INVALID_ENUM, gl::INVALID_VALUE, gl::INVALID_OPERATION, gl::INVALID_FRAMEBUFFER_OPERATION] {
        let lab = Lab::new(rig)?.watched_by(move |call| {
            raise(code);
            call();
            // SAFETY: the call takes no memory.
            let errors = [unsafe { gl::GetError() }, gl_error().unwrap_or(gl::NO_ERROR)];
            ensure!(errors == [code, gl::NO_ERROR], "GL's errors are now {errors:x?}");
            Ok(())
        });
        if code == gl::INVALID_VALUE {
            use_everything(&lab, &mut cells, "with 0x501 pending, ");
        } else {
            let desc = shaped(Target::Renderbuffer, [7, 5, 1], Format::Rgba8);
            cells.check(format_args!("with {code:#x} pending"), || Origin::Made.exercise(&lab, &desc));
        }
    }
    cells.finish()
}

/// GL checks a buffer's bounds, but would overrun client memory if an image were larger than the library thinks.
fn images_are_read_back_only_into_buffers() -> Result<()> {
    let driver = test_driver()?;
    let (rig, mut cells) = (Rig::<Host>::open(Route::Staged)?, Cells::default());
    let into_buffers = Rc::new(Cell::new(0));
    let total = into_buffers.clone();
    let lab = Lab::new(&rig)?.watched_by(move |call| {
        let counts = || [c"readback-to-client", c"readback-to-buffer"].map(|kind| driver.calls(Some(kind)));
        let before = counts();
        call();
        let after = counts();
        total.set(total.get() + after[1] - before[1]);
        ensure!(after[0] == before[0], "it read an image into client memory");
        Ok(())
    });
    use_everything(&lab, &mut cells, "");
    cells.finish()?;
    ensure!(into_buffers.get() > 0, "readbacks are not being counted");
    Ok(())
}

/// The test driver holds every case to this. `make test` repeats the suite on GL 3.3 and GLES 3.0.
fn no_function_is_called_that_the_context_lacks() -> Result<()> {
    let driver = test_driver()?;
    let (rig, mut cells) = (Rig::<Host>::open(Route::Staged)?, Cells::default());
    let lab = Lab::new(&rig)?.watched_by(move |call| {
        call();
        let violations = driver.take_violations();
        ensure!(violations.is_empty(), "{violations}");
        Ok(())
    });
    use_everything(&lab, &mut cells, "");
    cells.finish()?;

    // Each kind of GL lacks the other's name for this function.
    let lacking = if lab.features.es { "glBufferStorage" } else { "glBufferStorageEXT" };
    type BufferStorage = unsafe extern "system" fn(u32, isize, *const c_void, u32);
    // SAFETY: this is the signature of the test driver's function, which passes on no call that it refuses.
    unsafe {
        let storage = std::mem::transmute::<*const c_void, BufferStorage>(rig.context.gl.proc_address(lacking));
        storage(gl::ARRAY_BUFFER, 4, std::ptr::null(), 0);
    }
    ensure!(driver.take_violations().starts_with(lacking), "a call of {lacking} went unnoticed");
    Ok(())
}
