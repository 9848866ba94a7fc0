//! A texture becomes a dma-buf where EGL can, and an error says so where it cannot.

use anyhow::{Result, ensure};
use glshare::import::{Fourcc, Source};
use glshare::{ErrorKind, Format, ImageDesc};
use glshare_testkit::suite::{Suite, only_if, refused};
use rustix::io::{FdFlags, fcntl_getfd};

use crate::app;
use crate::egl_images::PICTURE;
use crate::lab::{DMA_BUFS, Lab, ONCE, on_every_device};
use crate::memory::{UDMABUF, can_open, same_bytes};
use crate::probe::Probe;

pub fn add(suite: &mut Suite) {
    on_every_device!(suite, DMA_BUFS, an_exported_texture_shares_its_texels);
    on_every_device!(suite, ONCE, a_texture_that_egl_cannot_export_says_so_and_is_unharmed);
}

fn picture<D: Probe>(lab: &Lab<D>) -> Result<glshare::Texture<D>> {
    let mut texture = lab.device.create_texture(&ImageDesc::new_2d(PICTURE.size[0], PICTURE.size[1], Format::Rgba8))?;
    texture.upload(0, &PICTURE.bytes(0))?;
    Ok(texture)
}

fn an_exported_texture_shares_its_texels<D: Probe>(lab: &Lab<D>) -> Result<()> {
    only_if(can_open(UDMABUF), "/dev/udmabuf, without which llvmpipe exports nothing")?;
    let mut texture = picture(lab)?;
    let (desc, fds) = texture.export_dma_buf()?;
    ensure!(desc.fourcc == Fourcc::Rgba && [desc.width, desc.height] == PICTURE.size, "it is a {desc}");
    ensure!(fds.len() == desc.planes.len() && fcntl_getfd(&fds[0])?.contains(FdFlags::CLOEXEC), "{fds:?}");
    let mut imported = lab.device.import(Source::dma_buf(desc, fds))?;
    lab.both_see(&mut imported, 0)?;

    imported.finish()?;
    texture.upload(0, &PICTURE.bytes(1))?;
    // SAFETY: the context is current.
    unsafe { gl::Finish() };
    imported.refresh()?;
    lab.both_see(&mut imported, 1)?;
    drop(texture);
    imported.refresh()?;
    lab.both_see(&mut imported, 1)
}

fn a_texture_that_egl_cannot_export_says_so_and_is_unharmed<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let volume = lab.device.create_texture(&ImageDesc::new(glshare::Target::Texture3D, [2, 2, 2], Format::Rgba8))?;
    refused(volume.export_dma_buf(), ErrorKind::InvalidArgument, "only a Texture2D")?;
    let mut texture = picture(lab)?;
    let exported = texture.export_dma_buf();
    only_if(exported.is_err(), "an EGL that exports no dma-buf")?;
    refused(exported, ErrorKind::Unsupported, "EGL")?;
    ensure!(app::take_error() == gl::NO_ERROR, "a GL error is left");
    lab.device.map(texture.read_write(), lab.stream())?.unmap()?;
    same_bytes(&lab.sampler.read(texture.gl_name(), gl::TEXTURE_2D, PICTURE.size, 4)?, &PICTURE.bytes(0))
}
