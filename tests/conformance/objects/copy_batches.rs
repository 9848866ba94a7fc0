//! Many copies in one mapping: of several textures at once, and of buffers.

use anyhow::{Result, ensure};
use bytemuck::cast_slice;
use glshare::{Cuda, Device, ErrorKind, Format, ImageDesc, Layout, Texture, TextureView, TextureViewMut};
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::{Suite, test_driver};
use glshare_testkit::{on_cuda_routes, on_every_route};

use super::support::{AppBuffer, Image, Lab, Probe, noise, refused, same};

pub fn add(suite: &mut Suite) {
    on_every_route!(suite, each_texture_is_a_layer_of_one_layout, a_part_of_a_buffer_is_copied_either_way);
    on_cuda_routes!(suite, sixteen_small_copies_share_a_launch, an_automatic_range_makes_the_host_wait_for_nothing);
}

/// This is more than share one launch.
const CAMERAS: usize = 19;
const TEXELS: usize = 70 * 5;

fn cameras<D: Probe>(lab: &Lab<D>) -> Result<(Vec<Texture<D>>, Vec<Image>)> {
    (0..CAMERAS).map(|_| lab.create(&ImageDesc::new_2d(70, 5, Format::R32Ui))).collect()
}

fn layout() -> Layout {
    Layout::planar(70, 5, 1).layers(CAMERAS as u32)
}

fn each_texture_is_a_layer_of_one_layout<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let lab = Lab::new(rig)?;
    let (mut textures, images) = cameras(&lab)?;
    let ids: Vec<_> = (0..CAMERAS * TEXELS).map(|index| noise(5, index)).collect();
    let (source, mut destination) = (D::memory(&lab, &ids)?, D::memory(&lab, &[-1i64; CAMERAS * TEXELS + 1])?);

    let mut mapped = lab.device.map(textures.iter_mut().map(Texture::overwrite).collect::<Vec<_>>(), &lab.stream)?;
    TextureViewMut::copy_all_from(mapped.views(), &source, &layout())?;
    mapped.unmap()?;
    for (index, (image, ids)) in images.iter().zip(ids.chunks(TEXELS)).enumerate() {
        same(format_args!("texture {index}"), &image.read(0)?, cast_slice(ids))?;
    }

    let mut mapped = lab.device.map(textures.iter_mut().map(Texture::read).collect::<Vec<_>>(), &lab.stream)?;
    let kind = ErrorKind::InvalidArgument;
    refused(
        TextureView::copy_all_to(mapped.views(), &mut destination, &layout().layers(3)),
        kind,
        &["3 layers for 19"],
    )?;
    let all_in_one = Layout::strided(70, 5, 1, [1, 70, 0, 0]).layers(CAMERAS as u32);
    refused(TextureView::copy_all_to(mapped.views(), &mut destination, &all_in_one), kind, &["overlap"])?;
    TextureView::copy_all_to(mapped.views(), &mut destination, &layout().offset(1))?;
    mapped.unmap()?;
    let expected: Vec<_> = [-1].into_iter().chain(ids.into_iter().map(i64::from)).collect();
    same("the memory", &D::values(&lab, &destination)?, &expected)
}

fn a_part_of_a_buffer_is_copied_either_way<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let lab = Lab::new(rig)?;
    let mut buffer = lab.device.create_buffer::<u32>(6)?;
    buffer.upload(&[1, 2, 3, 4, 5, 6])?;
    let (source, mut destination) = (D::memory(&lab, &[70u32, 80])?, D::memory(&lab, &[0u32; 3])?);
    let mut mapped = lab.device.map(buffer.read_write(), &lab.stream)?;
    let mut view = mapped.views();
    view.copy_from(&source, 4)?;
    view.copy_to(&mut destination, 2)?;
    refused(view.copy_from(&source, 5), ErrorKind::InvalidArgument, &["8 bytes from byte 20", "24 bytes"])?;
    refused(view.copy_to(&mut destination, usize::MAX), ErrorKind::InvalidArgument, &["do not fit"])?;
    mapped.unmap()?;
    same("the memory", &D::values(&lab, &destination)?, &[3, 4, 70])?;
    same("the buffer", &AppBuffer::read(buffer.gl_name(), 6)?, &[1, 2, 3, 4, 70, 80])
}

fn sixteen_small_copies_share_a_launch(rig: &Rig<Cuda>) -> Result<()> {
    let (driver, lab) = (test_driver()?, Lab::new(rig)?);
    let ((mut textures, _), mut ids) = (cameras(&lab)?, Cuda::memory(&lab, &[0u32; CAMERAS * TEXELS])?);
    let mut mapped = lab.device.map(textures.iter_mut().map(Texture::read).collect::<Vec<_>>(), &lab.stream)?;
    let before = driver.calls(Some(c"cuLaunchKernel"));
    TextureView::copy_all_to(mapped.views(), &mut ids, &layout())?;
    let launches = driver.calls(Some(c"cuLaunchKernel")) - before;
    ensure!(launches == 2, "{CAMERAS} copies took {launches} launches");
    Ok(mapped.unmap()?)
}

fn an_automatic_range_makes_the_host_wait_for_nothing(rig: &Rig<Cuda>) -> Result<()> {
    let (driver, lab) = (test_driver()?, Lab::new(rig)?);
    let ((mut texture, _), values) =
        (lab.create(&ImageDesc::new_2d(2, 1, Format::R8))?, Cuda::memory(&lab, &[1f32, 2.0])?);
    let mut mapped = lab.device.map(texture.overwrite(), &lab.stream)?;
    let mut copy = || mapped.views().copy_from(&values, &Layout::planar(2, 1, 1).auto_range());
    // The first copy allocates the place for the range.
    copy()?;
    let calls =
        [c"cuMemAlloc", c"cuStreamSynchronize", c"cuEventSynchronize", c"cuCtxSynchronize", c"cuMemcpyDtoHAsync"];
    let before = calls.map(|name| driver.calls(Some(name)));
    copy()?;
    same("the counts of calls that block", &calls.map(|name| driver.calls(Some(name))), &before)?;
    Ok(mapped.unmap()?)
}
