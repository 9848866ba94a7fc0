//! A GL context with no window and no display server, on an EGL device.

use std::cell::Cell;
use std::sync::Mutex;

use glutin::api::egl::{context::PossiblyCurrentContext, device::Device, display::Display};
use glutin::config::{Api, ConfigSurfaceTypes, ConfigTemplateBuilder};
use glutin::context::{AsRawContext, ContextApi, ContextAttributesBuilder, GlProfile, RawContext, Version};
use glutin::display::{AsRawDisplay, RawDisplay};
use glutin::prelude::*;

use super::{Headless, HeadlessOptions, Profile, current_on_another_thread};
use crate::sys::gl::platform;
use crate::types::{Error, Result, ensure, error, lock, report};

#[derive(Debug)]
pub(super) struct NativeContext(PossiblyCurrentContext);

// SAFETY: EGL's calls may be made on any thread. It refuses to make a context current that is current on another
// thread, and puts off destroying one until it no longer is.
unsafe impl Send for NativeContext {}
// SAFETY: EGL's calls are thread-safe, so sharing the context is as sound as sending it.
unsafe impl Sync for NativeContext {}

/// Makes the context on the best device that gives one.
pub(super) fn open(options: &HeadlessOptions) -> Result<Headless> {
    let install = "install a GL driver (on Debian: libegl1, libegl-mesa0 and libgl1-mesa-dri)";
    let devices = Device::query_devices().map_err(|cause| error!(NoDriver, "EGL is not usable ({cause}): {install}"));
    let mut devices: Vec<_> = devices?.collect();
    devices.sort_by_key(|device| {
        let has = |extension| device.extensions().contains(extension);
        (!has("EGL_NV_device_cuda"), has("EGL_MESA_device_software"))
    });
    ensure!(!devices.is_empty(), NoDriver, "EGL lists no device: {install}");

    let restore = platform::egl::save_current();
    let mut failures = Vec::new();
    for device in &devices {
        match open_on(device, options) {
            Ok(headless) => return Ok(headless),
            Err(error) => failures.push(error.to_string()),
        }
    }
    restore();
    Err(error!(Unsupported, "no EGL device gives the context that was asked for: {}", failures.join("; ")))
}

fn open_on(device: &Device, options: &HeadlessOptions) -> Result<Headless> {
    let api = if options.profile == Profile::Es { Api::GLES3 } else { Api::OPENGL };
    let versions = options.profile.versions();
    let attributes = |(major, minor)| {
        let (builder, version) = (ContextAttributesBuilder::new(), Some(Version::new(major, minor)));
        match options.profile {
            Profile::Es => builder.with_context_api(ContextApi::Gles(version)),
            Profile::Core => builder.with_context_api(ContextApi::OpenGl(version)).with_profile(GlProfile::Core),
            _ => builder.with_context_api(ContextApi::OpenGl(version)).with_profile(GlProfile::Compatibility),
        }
    };
    let display = display(device)?;
    let template = ConfigTemplateBuilder::new().with_api(api).with_surface_type(ConfigSurfaceTypes::empty()).build();
    // SAFETY: the template names no native window.
    let config = unsafe { display.find_configs(template) }.map_err(egl_error)?.next();
    let config = config.ok_or_else(|| error!(Unsupported, "the device has no {:?} configuration", options.profile))?;
    // SAFETY: the attributes name no native window and no shared context.
    let create = |version| unsafe { display.create_context(&config, &attributes(version).build(None)) };
    let context = versions[1..].iter().fold(create(versions[0]), |made, &older| made.or_else(|_| create(older)));
    Headless::adopt(NativeContext(context.map_err(egl_error)?.treat_as_possibly_current()), options)
}

/// The EGL display for a device. It is never terminated, because that would destroy every context on it, the app's too.
fn display(device: &Device) -> Result<Display> {
    static DISPLAYS: Mutex<Vec<(Device, Display)>> = Mutex::new(Vec::new());
    let mut displays = lock(&DISPLAYS);
    if let Some((_, display)) = displays.iter().find(|(known, _)| known == device) {
        #[allow(irrefutable_let_patterns)]
        if let RawDisplay::Egl(raw) = display.raw_display() {
            platform::egl_known::initialise(raw.addr());
        }
        return Ok(display.clone());
    }
    // SAFETY: no native display is passed.
    let display = unsafe { Display::with_device(device, None) }.map_err(egl_error)?;
    displays.push((device.clone(), display.clone()));
    Ok(display)
}

fn egl_error(cause: glutin::error::Error) -> Error {
    let error = error!(Driver, "EGL failed: {cause}");
    match cause.raw_code() {
        Some(code) => error.with_code(code as i32),
        None => error,
    }
}

impl NativeContext {
    pub(super) fn make_current(&self) -> Result<()> {
        self.0.make_current_surfaceless().map_err(|cause| match cause.error_kind() {
            glutin::error::ErrorKind::BadAccess => current_on_another_thread(),
            _ => egl_error(cause),
        })?;
        release_at_thread_exit(self);
        Ok(())
    }

    pub(super) fn release(&self) -> Result<()> {
        if self.0.is_current() { self.0.make_not_current_in_place().map_err(egl_error) } else { Ok(()) }
    }
}

impl Drop for NativeContext {
    fn drop(&mut self) {
        report("releasing a headless context", self.release());
    }
}

/// A context that is still current on a thread when that ends could never be made current again, or destroyed.
fn release_at_thread_exit(context: &NativeContext) {
    struct Release(Cell<usize>);

    impl Drop for Release {
        fn drop(&mut self) {
            platform::egl::release_if_current(self.0.get());
        }
    }

    thread_local!(static RELEASE: Release = const { Release(Cell::new(0)) });
    // SAFETY: the call takes no arguments, and only returns the thread's number.
    let is_main_thread = unsafe { libc::syscall(libc::SYS_gettid) } == std::process::id() as libc::c_long;
    // The main thread keeps its context, for the destructors that run when the process exits.
    #[allow(irrefutable_let_patterns)]
    if let (RawContext::Egl(handle), false) = (context.0.raw_context(), is_main_thread) {
        _ = RELEASE.try_with(|release| release.0.set(handle.addr()));
    }
}
