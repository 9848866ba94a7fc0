//! `cl_khr_gl_sharing`. An acquire copies the GL object into the memory that PoCL works in. The copy back follows the
//! release: at once with `cl_khr_gl_event`, and otherwise only when the host finishes the queue.

use gl::types::GLenum;

use super::{CommandQueue, Shared, extent};
use crate::abi::{In, Out};
use crate::driver::{Driver, enter};
use crate::fault::{Code, INVALID_GRAPHICS_CONTEXT, INVALID_VALUE, NOT_SUPPORTED, Result, ensure};
use crate::gl::{Format, Storage};
use crate::layout::{F16, F32, I8, I16, I32, U8, U16, U32};
use crate::objects::{Handle, Kind, Object};
use crate::span::Span;

#[derive(Clone)]
struct Registration {
    share_group: Handle,
    /// As it was at registration.
    storage: Storage,
    span: Span,
    /// The value of `State::waits_for_gl` when GL last got the object.
    waits_for_gl: u64,
    /// The queue that has released it, until GL has its bytes.
    released_on: Option<CommandQueue>,
}

impl Kind for Registration {
    const NAME: &'static str = "opencl-registration";
}

/// The `cl_channel_order` and `cl_channel_type` of a format that OpenCL has.
fn image_format(format: Format) -> Option<[u32; 2]> {
    let order = match format.transfer {
        gl::RED | gl::RED_INTEGER => 0x10b0,
        gl::RG | gl::RG_INTEGER => 0x10b2,
        gl::RGBA | gl::RGBA_INTEGER => 0x10b5,
        _ => return None,
    };
    let is_integer = matches!(format.transfer, gl::RED_INTEGER | gl::RG_INTEGER | gl::RGBA_INTEGER);
    let types: &[_] = match is_integer {
        true => &[(I8, 0x10d7), (I16, 0x10d8), (I32, 0x10d9), (U8, 0x10da), (U16, 0x10db), (U32, 0x10dc)],
        false => &[(U8, 0x10d2), (U16, 0x10d3), (F16, 0x10dd), (F32, 0x10de)],
    };
    types.iter().find(|&&(element, _)| element == format.element).map(|&(_, channel_type)| [order, channel_type])
}

impl Driver {
    /// A registration, for a call that needs a context of its share group to be current.
    fn registration_in_gl(&mut self, handle: Handle) -> Result<Registration> {
        let registration = self.objects.get::<Registration>(handle)?.clone();
        let shares = self.current_gl()?.share_group == registration.share_group;
        ensure!(shares, INVALID_GRAPHICS_CONTEXT, "{handle} belongs to an unrelated GL context");
        Ok(registration)
    }

    /// Gives GL what the queue has released. A thread on which that GL is not current leaves it to a later call.
    pub(super) fn show_released_to_gl(&mut self, queue: CommandQueue) {
        let Ok(group) = self.current_gl().map(|context| context.share_group) else { return };
        let (waits_for_gl, mut results) = (self.waits_for_gl, Vec::new());
        for released in self.objects.all_mut::<Registration>() {
            if (released.share_group, released.released_on) == (group, Some(queue)) {
                (released.released_on, released.waits_for_gl) = (None, waits_for_gl);
                results.push(released.storage.write(&released.span));
            }
        }
        results.into_iter().for_each(|result| self.tolerate(result));
    }
}

/// `target` is 0 for a buffer. The result is 801 for a format that OpenCL lacks.
#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_register(name: u32, target: GLenum, out: Out<Shared>) -> Code {
    enter("registering with OpenCL", |d| {
        let share_group = d.current_gl()?.share_group;
        let storage = if target == 0 { Storage::of_buffer(name) } else { Storage::of_image(name, target) }?;
        let (extent, format) = match storage {
            Storage::Buffer(_) => Default::default(),
            Storage::Image(image) => (extent(&image.layout), image_format(image.format).ok_or(NOT_SUPPORTED)?),
        };
        let (span, waits_for_gl) = (Span::allocate(storage.bytes())?, d.waits_for_gl);
        let registration = Registration { share_group, storage, span: span.clone(), waits_for_gl, released_on: None };
        out.set(Shared::new(d.objects.add(Object::new(Handle::NULL, registration)), span, extent, format))
    })
}

#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_acquire_gl(count: usize, list: In<Handle>, has_gl_events: bool) -> Code {
    enter("clEnqueueAcquireGLObjects", |d| {
        list.slice(count)?.iter().try_for_each(|&handle| {
            let Registration { storage, span, waits_for_gl, released_on, .. } = d.registration_in_gl(handle)?;
            ensure!(released_on.is_none(), INVALID_VALUE, "no clFinish has followed the last release of {handle}");
            let ordered = has_gl_events || d.waits_for_gl > waits_for_gl;
            ensure!(ordered, INVALID_VALUE, "the host has not waited for GL since GL got {handle}");
            d.tolerate(storage.read(&span));
            Ok(())
        })
    })
}

/// With `has_gl_events`, the layer has waited for the queue.
#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_release_gl(
    count: usize,
    list: In<Handle>,
    queue: CommandQueue,
    has_gl_events: bool,
) -> Code {
    enter("clEnqueueReleaseGLObjects", |d| {
        for &handle in list.slice(count)? {
            d.registration_in_gl(handle)?;
            d.objects.get_mut::<Registration>(handle)?.released_on = Some(queue);
        }
        if has_gl_events {
            d.show_released_to_gl(queue);
        }
        Ok(())
    })
}
