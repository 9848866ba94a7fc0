//! `GL_EXT_semaphore`, `GL_EXT_semaphore_fd` and `GL_NV_timeline_semaphore`.
//!
//! A signal copies the objects that it lists to their imported memory, and a wait copies them back, so an object that
//! is left out of either goes stale.

use gl::types::GLenum;

use super::interpose::call;
use super::memory::{Link, Name};
use super::names::{check_handle_type, exists, names};
use crate::abi::{In, Out};
use crate::driver::Driver;
use crate::fault::{INVALID_VALUE, Result, ensure, violation};
use crate::objects::Kind;
use crate::opaque_fd::MemoryId;
use crate::options::{GL_DEVICE, OPTIONS};
use crate::semaphore::{SemaphoreId, Signal};

const TIMELINE_SEMAPHORE_VALUE: GLenum = 0x9595;
const SEMAPHORE_TYPE: GLenum = 0x95b3;
const SEMAPHORE_TYPE_TIMELINE: i32 = 0x95b5;

#[derive(Default)]
struct Semaphore {
    timeline: bool,
    /// What the next signal or wait uses.
    value: u64,
    payload: Option<SemaphoreId>,
}

impl Kind for Semaphore {
    const NAME: &'static str = "gl-semaphore";
}

impl Driver {
    /// The payload and value of a signal or a wait, and the links of the objects that it lists.
    fn handover(&mut self, semaphore: u32, lists: [Vec<Name>; 2]) -> Result<(SemaphoreId, u64, Vec<Link>)> {
        let &mut Semaphore { payload, value, .. } = self.named(semaphore)?;
        let payload =
            payload.ok_or_else(|| violation!(INVALID_VALUE, "nothing was imported into semaphore {semaphore}"))?;
        let link = |name| match self.find_link(name) {
            Some((_, link)) => Ok(link),
            None => Err(violation!(INVALID_VALUE, "{name:?} is deleted, or is not in imported memory")),
        };
        Ok((payload, value, lists.concat().into_iter().map(link).collect::<Result<_>>()?))
    }
}

fn memories(links: &[Link]) -> Vec<MemoryId> {
    links.iter().map(|link| link.memory).collect()
}

pub extern "C" fn glGenSemaphoresEXT(count: i32, out: Out<u32>) {
    call("glGenSemaphoresEXT", |d| d.generate::<Semaphore>(count, &out));
}

pub extern "C" fn glCreateSemaphoresNV(count: i32, out: Out<u32>) {
    call("glCreateSemaphoresNV", |d| {
        ensure!(!OPTIONS.binary_semaphores, INVALID_VALUE, "GL_NV_timeline_semaphore is not offered");
        d.generate::<Semaphore>(count, &out)
    });
}

pub extern "C" fn glDeleteSemaphoresEXT(count: i32, list: In<u32>) {
    call("glDeleteSemaphoresEXT", |d| d.delete::<Semaphore>(count, &list));
}

pub extern "C" fn glIsSemaphoreEXT(name: u32) -> bool {
    exists::<Semaphore>("glIsSemaphoreEXT", name)
}

pub extern "C" fn glSemaphoreParameterivNV(name: u32, parameter: GLenum, value: In<i32>) {
    call("glSemaphoreParameterivNV", |d| {
        let semaphore = d.named::<Semaphore>(name)?;
        ensure!(!OPTIONS.binary_semaphores, INVALID_VALUE, "GL_NV_timeline_semaphore is not offered");
        let settable = parameter == SEMAPHORE_TYPE && semaphore.payload.is_none();
        ensure!(settable, INVALID_VALUE, "only the type can be set, and only before the import");
        semaphore.timeline = *value.get()? == SEMAPHORE_TYPE_TIMELINE;
        Ok(())
    });
}

pub extern "C" fn glSemaphoreParameterui64vEXT(name: u32, parameter: GLenum, value: In<u64>) {
    call("glSemaphoreParameterui64vEXT", |d| {
        let semaphore = d.named::<Semaphore>(name)?;
        let settable = parameter == TIMELINE_SEMAPHORE_VALUE && semaphore.timeline;
        ensure!(settable, INVALID_VALUE, "only the value of a timeline semaphore can be set");
        semaphore.value = *value.get()?;
        Ok(())
    });
}

pub extern "C" fn glImportSemaphoreFdEXT(name: u32, handle_type: GLenum, fd: i32) {
    call("glImportSemaphoreFdEXT", |d| {
        check_handle_type(handle_type)?;
        let timeline = d.named::<Semaphore>(name)?.timeline;
        d.named::<Semaphore>(name)?.payload = Some(d.import_semaphore(fd, GL_DEVICE, timeline)?);
        Ok(())
    });
}

pub extern "C" fn glSignalSemaphoreEXT(
    name: u32,
    buffer_count: u32,
    buffers: In<u32>,
    texture_count: u32,
    textures: In<u32>,
    layouts: In<GLenum>,
) {
    call("glSignalSemaphoreEXT", |d| {
        layouts.slice(texture_count as usize)?;
        let lists = [names(&buffers, buffer_count, Name::Buffer)?, names(&textures, texture_count, Name::Texture)?];
        let (payload, value, links) = d.handover(name, lists)?;
        let context = d.current_gl()?;
        context.unflushed.push(payload);
        let signal = Signal::Unflushed(context.id);
        d.semaphore(payload).signal(value, signal)?;
        d.offer_to_opencl(payload, &memories(&links));
        links.iter().try_for_each(|link| link.storage.read(&link.span))
    });
}

pub extern "C" fn glWaitSemaphoreEXT(
    name: u32,
    buffer_count: u32,
    buffers: In<u32>,
    texture_count: u32,
    textures: In<u32>,
    layouts: In<GLenum>,
) {
    call("glWaitSemaphoreEXT", |d| {
        layouts.slice(texture_count as usize)?;
        let lists = [names(&buffers, buffer_count, Name::Buffer)?, names(&textures, texture_count, Name::Texture)?];
        let (payload, value, links) = d.handover(name, lists)?;
        let context = d.current_gl()?.id;
        let signal = d.semaphore(payload).wait(value, Some(context))?;
        d.end_opencl_offers(payload);
        if signal.is_some() {
            d.tolerate(d.check_opencl_gave(payload, &memories(&links)));
        }
        if signal.is_some_and(|point| d.wait(point).is_err()) {
            // A real GL would hang from here on, unless the host signals in the lost device's place.
            d.semaphore(payload).mark_stuck(value);
            return Ok(());
        }
        links.iter().try_for_each(|link| link.storage.write(&link.span))
    });
}
