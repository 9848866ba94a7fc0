//! The C functions that map and unmap batches of objects, and that give the device's memory for a mapped object.

use std::cell::Cell;
use std::ffi::{c_ulonglong, c_void};

use glshare::cuda::{Address, Filter, Sampler};
use glshare::ffi::{self, Access, View};

use crate::arguments::{Out, Versioned, array, constant};
use crate::device::Device;
use crate::handles::{Claim, HandleType, are_siblings};
use crate::object::{self, Object, ObjectRef};
use crate::object_handle::glshare_object;
use crate::status::{Failure, Result, call, glshare_status, invalid};

/// The device reads the object, or writes a part of it.
pub const GLSHARE_ACCESS_READ_WRITE: u32 = 0;
pub const GLSHARE_ACCESS_READ: u32 = 1;
/// The device writes the whole object, whose old contents are unspecified. This saves a copy on routes that copy.
pub const GLSHARE_ACCESS_OVERWRITE: u32 = 2;

pub const GLSHARE_FILTER_NEAREST: u32 = 0;
/// Linear filtering needs a texture whose reads give floats.
pub const GLSHARE_FILTER_LINEAR: u32 = 1;
pub const GLSHARE_ADDRESS_CLAMP: u32 = 0;
pub const GLSHARE_ADDRESS_BORDER: u32 = 1;
/// Wrapping and mirroring both need normalised coordinates.
pub const GLSHARE_ADDRESS_WRAP: u32 = 2;
pub const GLSHARE_ADDRESS_MIRROR: u32 = 3;
/// Coordinates run from 0 to 1, and do not count texels.
pub const GLSHARE_SAMPLE_NORMALIZED_COORDINATES: u32 = 1;
/// Normalised formats give their stored integers, and not floats from 0 to 1.
pub const GLSHARE_SAMPLE_RAW_VALUES: u32 = 2;
/// All mip levels can be sampled. Pass level 0 with this flag. It implies normalised coordinates.
pub const GLSHARE_SAMPLE_MIPMAPS: u32 = 4;

/// How a CUDA texture object samples.
#[repr(C)]
pub struct glshare_sampler {
    pub size: usize,
    /// A GLSHARE_FILTER_ constant, for within a level.
    pub filter: u32,
    /// A GLSHARE_FILTER_ constant, for between levels.
    pub mipmap_filter: u32,
    /// A GLSHARE_ADDRESS_ constant.
    pub address: u32,
    /// GLSHARE_SAMPLE_ bits.
    pub flags: u32,
}

// SAFETY: the struct starts with its size, and holds integers with no padding.
unsafe impl Versioned for glshare_sampler {
    const NAME: &str = "glshare_sampler";
}

impl glshare_sampler {
    fn sampler(&self) -> Result<Sampler> {
        let filters = [(GLSHARE_FILTER_NEAREST, Filter::Nearest), (GLSHARE_FILTER_LINEAR, Filter::Linear)];
        let filter = |filter| constant(filter, "GLSHARE_FILTER_", filters);
        let addresses = [
            (GLSHARE_ADDRESS_CLAMP, Address::Clamp),
            (GLSHARE_ADDRESS_BORDER, Address::Border),
            (GLSHARE_ADDRESS_WRAP, Address::Wrap),
            (GLSHARE_ADDRESS_MIRROR, Address::Mirror),
        ];
        let address = constant(self.address, "GLSHARE_ADDRESS_", addresses)?;
        let (plain, between) = (Sampler::default().filter(filter(self.filter)?), filter(self.mipmap_filter)?);
        let mut bits = (0..u32::BITS).map(|bit| self.flags & 1 << bit).filter(|&bit| bit != 0);
        bits.try_fold(plain.address(address), |sampler, bit| {
            let options = [
                (GLSHARE_SAMPLE_NORMALIZED_COORDINATES, sampler.normalized_coordinates()),
                (GLSHARE_SAMPLE_RAW_VALUES, sampler.raw_values()),
                (GLSHARE_SAMPLE_MIPMAPS, sampler.mipmaps(between)),
            ];
            constant(bit, "GLSHARE_SAMPLE_", options)
        })
    }
}

/// The objects of one call, claimed all at once.
pub(crate) struct Batch(Vec<(Claim, Access)>);

thread_local! {
    /// The last batch's storage, so that a steady frame allocates nothing.
    static SPARE: Cell<Vec<(Claim, Access)>> = const { Cell::new(Vec::new()) };
}

impl Batch {
    /// Claims the objects. Also returns the first object's device, or `None` if the list is empty.
    ///
    /// # Safety
    /// `objects` must have `count` readable elements, and so must `accesses` unless it is null.
    pub(crate) unsafe fn claim(
        objects: *const glshare_object,
        accesses: *const u32,
        count: usize,
    ) -> Result<(Self, Option<Device>)> {
        // SAFETY: the caller guarantees that both arrays are readable.
        let (accesses, objects) = unsafe {
            let accesses = if accesses.is_null() { None } else { Some(&*array(accesses, count, "accesses")?) };
            (accesses, &*array(objects, count, "objects")?)
        };
        let known = [
            (GLSHARE_ACCESS_READ_WRITE, Access::ReadWrite),
            (GLSHARE_ACCESS_READ, Access::Read),
            (GLSHARE_ACCESS_OVERWRITE, Access::Overwrite),
        ];
        let (mut batch, mut first) = (Self(SPARE.try_with(Cell::take).unwrap_or_default()), None);
        for (index, &object) in objects.iter().enumerate() {
            let access = accesses.map_or(GLSHARE_ACCESS_READ_WRITE, |accesses| accesses[index]);
            let has_sibling = || objects[..index].iter().any(|&earlier| are_siblings(earlier, object));
            let mut claim =
                Claim::new(object, Object::NAME).map_err(|why| if has_sibling() { siblings() } else { why })?;
            let (_, device) = ObjectRef::of(&mut claim)?.object_mut()?;
            first.get_or_insert_with(|| device.clone());
            batch.0.push((claim, constant(access, "GLSHARE_ACCESS_", known)?));
        }
        Ok((batch, first))
    }

    pub(crate) fn objects(&mut self) -> impl Iterator<Item = (&mut ffi::Object, Access)> {
        // This leaves none out, because `claim` has already made the same calls.
        self.0.iter_mut().filter_map(|(claim, access)| Some((ObjectRef::of(claim).ok()?.object_mut().ok()?.0, *access)))
    }
}

fn siblings() -> Failure {
    invalid!(
        "two objects of one ping-pong cannot be mapped together: glshare_ping_pong_begin and glshare_ping_pong_advance hand \
         over the front and the next frame themselves"
    )
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.0.clear();
        _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.0)));
    }
}

/// Hands objects of one device from GL to that device, in one driver call, for work on `stream`. That work sees the
/// results of all GL commands so far. GL must not use the objects until they are unmapped. If the call fails, no object
/// is mapped.
///
/// `accesses` has a GLSHARE_ACCESS_ constant for each object, or is null for GLSHARE_ACCESS_READ_WRITE. Use the stream
/// that runs the kernels: work on any other is not ordered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_map(
    objects: *const glshare_object,
    accesses: *const u32,
    count: usize,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the header requires `count` readable elements in each array, and a stream that outlives the mapping.
    call(|| unsafe {
        let (mut batch, Some(device)) = Batch::claim(objects, accesses, count)? else { return Ok(()) };
        Ok(device.any.acquire(device.stream(stream), batch.objects())?)
    })
}

/// Hands mapped objects back to GL. GL's later work sees everything that was queued on the stream they were mapped on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_unmap(objects: *const glshare_object, count: usize) -> glshare_status {
    call(|| {
        // SAFETY: the header requires `count` readable handles at `objects`.
        let (mut batch, Some(device)) = unsafe { Batch::claim(objects, std::ptr::null(), count) }? else {
            return Ok(());
        };
        let stream = ObjectRef::of(&mut batch.0[0].0)?.view()?.stream();
        Ok(device.any.release(stream, batch.objects().map(|(object, _)| object))?)
    })
}

/// # Safety
/// `out` must be null or writable.
unsafe fn ask<T>(object: glshare_object, out: *mut T, ask: impl FnOnce(View<'_>) -> Result<T>) -> glshare_status {
    // SAFETY: the caller guarantees that `out` is null or writable.
    call(|| unsafe { Out::new(out, "result") }?.set(object::with(object, |found| ask(found.view()?))?))
}

/// Gives the memory of a buffer (level 0) or of one level of an image, while the device has the object. Ask again after
/// each map, because the answer may change.
///
/// CUDA gives a device pointer, or a cudaArray_t or CUarray. OpenCL gives a cl_mem, which the caller must not release;
/// a cube map is an array of six images. The host gives an address, with rows and layers tightly packed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_object_memory(
    object: glshare_object,
    level: u32,
    result: *mut *mut c_void,
) -> glshare_status {
    // SAFETY: the header requires `result` to be writable.
    unsafe { ask(object, result, |view| Ok(std::ptr::with_exposed_provenance_mut(view.memory(level)? as usize))) }
}

/// CUDA: a cudaSurfaceObject_t over one level, for work that is queued while the device has the image. The library
/// destroys it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_object_surface(
    object: glshare_object,
    level: u32,
    result: *mut c_ulonglong,
) -> glshare_status {
    // SAFETY: the header requires `result` to be writable.
    unsafe { ask(object, result, |view| Ok(view.surface(level)?)) }
}

/// CUDA: a cudaTextureObject_t, for work that is queued while the device has the image. The library destroys it. A null
/// `sampler` selects the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_object_texture_object(
    object: glshare_object,
    level: u32,
    sampler: *const glshare_sampler,
    result: *mut c_ulonglong,
) -> glshare_status {
    // SAFETY: the header requires `result` to be writable, and `sampler` to be null or readable.
    unsafe {
        ask(object, result, |view| {
            let sampler =
                if sampler.is_null() { Sampler::default() } else { glshare_sampler::read(sampler)?.sampler()? };
            Ok(view.texture_object(level, &sampler)?)
        })
    }
}
