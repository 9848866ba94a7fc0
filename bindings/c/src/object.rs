//! The C functions that make, register, describe and destroy objects, and that read and write them through GL.

use std::ffi::c_void;

use glshare::ffi::{self, Kind, Lent, View};

use crate::arguments::{Out, Versioned, array};
use crate::desc::{GLSHARE_TARGET_BUFFER, glshare_desc};
use crate::device::{Device, Streams, glshare_device, route_code};
use crate::handles::{self, Claim, HandleType};
use crate::object_handle::{Part, glshare_object, glshare_object_opaque};
use crate::ping_pong_handle::PingPong;
use crate::ring::Ring;
use crate::status::{Result, call, glshare_status, invalid};

pub(crate) struct Object {
    pub(crate) object: ffi::Object,
    device: Device,
}

impl HandleType for Object {
    type Opaque = glshare_object_opaque;
    const NAME: &str = "glshare_object";
}

/// What an object handle refers to: a standalone object, a ping-pong's front or next object, or an object in a ring.
pub(crate) enum ObjectRef<'a> {
    Own(&'a mut Object),
    Front(&'a mut PingPong, usize),
    Next(&'a mut PingPong, usize),
    InRing(&'a mut Ring, Part),
}

impl<'a> ObjectRef<'a> {
    pub(crate) fn of(claim: &'a mut Claim) -> Result<Self> {
        let found = match Part::from_number(claim.part) {
            None => claim.whole().map(Self::Own),
            Some(part) if claim.whole::<Ring>().is_some() => claim.whole().map(|ring| Self::InRing(ring, part)),
            Some(Part { in_second_list: false, index }) => claim.whole().map(|it| Self::Front(it, index)),
            Some(Part { in_second_list: true, index }) => claim.whole().map(|it| Self::Next(it, index)),
        };
        found.ok_or_else(|| handles::mistyped(Object::NAME))
    }

    /// Whether a step or a ring has given the object to the device, so that it needs no map.
    pub(crate) fn is_lent(&self) -> bool {
        match self {
            Self::Own(_) => false,
            Self::Front(ping_pong, _) => ping_pong.inner.is_in_step(),
            Self::Next(..) | Self::InRing(..) => true,
        }
    }

    pub(crate) fn streams(&self) -> &Streams {
        match self {
            Self::Own(Object { device, .. }) => &device.streams,
            Self::Front(ping_pong, _) | Self::Next(ping_pong, _) => &ping_pong.device.streams,
            Self::InRing(ring, _) => &ring.streams,
        }
    }

    /// The device's view of the object. It is an error unless the device has the object now.
    pub(crate) fn view(&self) -> Result<View<'_>> {
        match self {
            Self::Own(own) => Ok(own.object.view()?),
            Self::Front(ping_pong, index) if self.is_lent() => Ok(ping_pong.inner.views(*index)?.0),
            Self::Front(ping_pong, index) => Ok(ping_pong.inner.front(*index)?.view()?),
            Self::Next(ping_pong, index) => Ok(ping_pong.inner.views(*index)?.1),
            Self::InRing(ring, part) => match ring.lent(*part)? {
                Lent::Device(view) => Ok(view),
                Lent::Gl(..) => {
                    Err(invalid!("GL's end of a ring has GL names but no device memory: use the device's end"))
                }
            },
        }
    }

    pub(crate) fn object(&self) -> Result<&ffi::Object> {
        match self {
            Self::Own(own) => Ok(&own.object),
            Self::Front(ping_pong, index) => Ok(ping_pong.inner.front(*index)?),
            _ => Err(not_standalone()),
        }
    }

    pub(crate) fn object_mut(self) -> Result<(&'a mut ffi::Object, &'a Device)> {
        match self {
            Self::Own(Object { object, device }) => Ok((object, device)),
            Self::Front(PingPong { inner, device }, index) => Ok((inner.front_mut(index)?, device)),
            _ => Err(not_standalone()),
        }
    }

    fn kind(&self) -> Result<Kind> {
        Ok(match self {
            Self::Own(own) => own.object.kind(),
            Self::Front(ping_pong, index) | Self::Next(ping_pong, index) => ping_pong.inner.front(*index)?.kind(),
            Self::InRing(ring, part) => match ring.lent(*part)? {
                Lent::Gl(_, kind) => kind,
                Lent::Device(view) => view.kind(),
            },
        })
    }
}

fn not_standalone() -> crate::status::Failure {
    invalid!(
        "this object is a step's next frame or a part of a ring's frame, which only its view can reach: use the view, or \
         pass a ping-pong's front or an object that you have created or registered"
    )
}

pub(crate) fn with<R>(object: glshare_object, work: impl FnOnce(ObjectRef<'_>) -> Result<R>) -> Result<R> {
    work(ObjectRef::of(&mut Claim::new(object, Object::NAME)?)?)
}

/// # Safety
/// `out` must be null or writable.
pub(crate) unsafe fn make(
    device: glshare_device,
    out: *mut glshare_object,
    make: impl FnOnce(&ffi::AnyDevice) -> Result<ffi::Object>,
) -> glshare_status {
    call(|| {
        // SAFETY: the caller guarantees that `out` is null or writable.
        let out = unsafe { Out::new(out, "object") }?;
        let made = |device: &mut Device| Ok(Object { object: make(&device.any)?, device: device.clone() });
        out.set(handles::insert(handles::with(device, made)?))
    })
}

/// Makes a zeroed GL buffer, texture or renderbuffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_object_create(
    device: glshare_device,
    desc: *const glshare_desc,
    object: *mut glshare_object,
) -> glshare_status {
    // SAFETY: the header requires `desc` to be readable and `object` to be writable.
    unsafe { make(device, object, |device| Ok(ffi::Object::create(device, glshare_desc::read(desc)?.kind()?)?)) }
}

/// Shares a range of the app's own buffer: `bytes` bytes from `offset`. If both are 0, it shares the whole buffer.
///
/// Until the handle is destroyed, the app must not delete a registered object, or give it new storage except after
/// glshare_object_detach. Two registrations of the same memory must not be mapped at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_register_buffer(
    device: glshare_device,
    gl_name: u32,
    offset: usize,
    bytes: usize,
    object: *mut glshare_object,
) -> glshare_status {
    let range = ((offset, bytes) != (0, 0)).then_some(offset..offset.saturating_add(bytes));
    // SAFETY: the header requires `object` to be writable, and the app to keep the buffer and its storage.
    unsafe { make(device, object, |device| Ok(ffi::Object::register_buffer(device, gl_name, range)?)) }
}

/// Shares the app's own texture or renderbuffer, with all its mip levels. The rules of glshare_register_buffer apply.
///
/// `expected` may be null. Otherwise it is an error if the image does not match it exactly. GLES 3.0 cannot report a
/// texture's size, so there `expected` is required, and is trusted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_register_texture(
    device: glshare_device,
    gl_name: u32,
    target: u32,
    expected: *const glshare_desc,
    object: *mut glshare_object,
) -> glshare_status {
    let register = |device: &ffi::AnyDevice| {
        if target == GLSHARE_TARGET_BUFFER {
            return Err(invalid!("the target names a buffer, not a texture: use glshare_register_buffer"));
        }
        let target = glshare_desc { target, ..Default::default() }.image_target()?;
        // SAFETY: the header requires `expected` to be null or readable, and the app to keep the texture and its
        // storage.
        unsafe {
            let expected = if expected.is_null() { None } else { Some(glshare_desc::read(expected)?.kind()?.desc()?) };
            Ok(ffi::Object::register_texture(device, gl_name, target, expected.as_ref())?)
        }
    };
    // SAFETY: the header requires `object` to be writable.
    unsafe { make(device, object, register) }
}

/// Fills in `desc`, whose `size` must be set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_object_describe(object: glshare_object, desc: *mut glshare_desc) -> glshare_status {
    // SAFETY: the header requires `desc` to have as many writable bytes as its `size` says.
    call(|| with(object, |found| unsafe { glshare_desc::of(found.kind()?).write(desc) }))
}

/// Gives the object's GL name. For a ping-pong's front or a ring's object, the name changes with every frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_object_gl_name(object: glshare_object, gl_name: *mut u32) -> glshare_status {
    let name = |found: ObjectRef<'_>| match &found {
        ObjectRef::InRing(ring, part) => match ring.lent(*part)? {
            Lent::Gl(name, _) => Ok(name),
            Lent::Device(_) => Err(invalid!("only GL's end of a ring has GL names")),
        },
        _ => Ok(found.object()?.gl_name()),
    };
    // SAFETY: the header requires `gl_name` to be writable.
    call(|| unsafe { Out::new(gl_name, "gl_name") }?.set(with(object, name)?))
}

/// Gives the object's route as a GLSHARE_ROUTE_ constant, and sets `zero_copy` to 1 if frames are not copied, else to
/// 0. Either pointer may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_object_route(
    object: glshare_object,
    route: *mut u32,
    zero_copy: *mut i32,
) -> glshare_status {
    call(|| {
        let of = |object: &ffi::Object| (object.route(), object.is_zero_copy());
        let found = with(object, |found| {
            Ok(match found {
                ObjectRef::Own(own) => of(&own.object),
                ObjectRef::Front(it, index) | ObjectRef::Next(it, index) => of(it.inner.front(index)?),
                ObjectRef::InRing(ring, _) => (ring.end.route(), ring.end.route() == glshare::Route::External),
            })
        })?;
        // SAFETY: the header requires both pointers to be null or writable.
        unsafe {
            Out::set_optional(route, route_code(found.0));
            Out::set_optional(zero_copy, found.1.into());
        }
        Ok(())
    })
}

/// Writes all of a buffer, or of one mip level with rows and layers tightly packed, from the host through GL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_upload(
    object: glshare_object,
    level: u32,
    data: *const c_void,
    bytes: usize,
) -> glshare_status {
    call(|| {
        // SAFETY: the header requires `bytes` readable bytes at `data`.
        let data = unsafe { &*array(data.cast::<u8>(), bytes, "data")? };
        with(object, |found| Ok(found.object_mut()?.0.upload(level, data)?))
    })
}

/// Reads a whole buffer or one mip level to the host, packed as for glshare_upload. This waits for GL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_download(
    object: glshare_object,
    level: u32,
    data: *mut c_void,
    bytes: usize,
) -> glshare_status {
    call(|| {
        // SAFETY: the header requires `bytes` writable bytes at `data`. They are only written, so they need not be
        // initialised.
        let data = unsafe { &mut *array(data.cast_const().cast::<u8>(), bytes, "data")? };
        with(object, |found| Ok(found.object()?.download(level, data)?))
    })
}

/// Replaces an object that the library made with a zeroed one, which has a new GL name. A failure keeps the old one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_object_resize(object: glshare_object, desc: *const glshare_desc) -> glshare_status {
    call(|| {
        // SAFETY: the header requires `desc` to be readable.
        let kind = unsafe { glshare_desc::read(desc) }?.kind()?;
        handles::with(object, |own: &mut Object| Ok(own.object.resize(kind)?))
    })
}

/// Stops sharing a registered object, so that the app can give it new storage. Maps fail until it is attached again.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_object_detach(object: glshare_object) -> glshare_status {
    call(|| handles::with(object, |own: &mut Object| Ok(own.object.detach()?)))
}

/// Shares a registered object again, with the storage that it has now.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_object_attach(object: glshare_object) -> glshare_status {
    call(|| handles::with(object, |own: &mut Object| Ok(own.object.reattach()?)))
}

/// Destroys an object, after unmapping it if necessary and waiting for the device's last use. The GL object is deleted
/// only if the library made it. An object of a ping-pong or a ring cannot be destroyed by itself.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_object_destroy(object: glshare_object) -> glshare_status {
    call(|| handles::destroy::<Object>(object))
}
