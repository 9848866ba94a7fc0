//! Passes patterns through an object in every direction, with GL's own calls at the other end.

use std::ops::Range;

use anyhow::Result;
use glshare::{Buffer, ImageDesc, Target, Texture};

use super::{AppBuffer, Features, Image, Lab, Probe, Storage, noise, same};

/// Who makes an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Made,
    Mutable,
    Immutable,
}

impl Origin {
    /// Every way to come by such an image on this GL.
    pub fn all(features: &Features, desc: &ImageDesc) -> &'static [Self] {
        let immutable = features.immutable_storage() && desc.target != Target::Renderbuffer;
        &[Self::Made, Self::Mutable, Self::Immutable]
            [..if features.holds(desc) { 2 + usize::from(immutable) } else { 0 }]
    }

    /// The fields are in the order in which they must be dropped.
    pub fn share<D: Probe>(self, lab: &Lab<D>, desc: &ImageDesc) -> Result<(Texture<D>, Image)> {
        let image = match self {
            Self::Made => return lab.create(desc),
            Self::Mutable => lab.image(desc, Storage::Mutable)?,
            Self::Immutable => lab.image(desc, Storage::Immutable)?,
        };
        Ok((lab.register(&image)?, image))
    }

    /// The whole life of an image.
    pub fn exercise<D: Probe>(self, lab: &Lab<D>, desc: &ImageDesc) -> Result<()> {
        let mut shared = self.share(lab, desc)?;
        if self == Self::Made {
            for level in 0..desc.levels {
                let found = shared.1.read(level)?;
                same(format_args!("GL read new level {level}"), &found, &vec![0; found.len()])?;
            }
        }
        exchange(lab, &mut shared.0, &shared.1)?;
        lab.dispose(shared.0)
    }
}

/// GL to the device, the device to GL, and both ways between GL and the host, on every level.
pub fn exchange<D: Probe>(lab: &Lab<D>, texture: &mut Texture<D>, image: &Image) -> Result<()> {
    let (levels, pixels, seen) = (0..image.desc.levels, image.pixels, image.desc.format.channels());
    let for_gl = |bytes: &[u8]| pixels.rechannel(bytes, seen, pixels.channels);
    let for_device = |seed, level| pixels.rechannel(&image.pattern(seed, level), pixels.channels, seen);

    levels.clone().try_for_each(|level| image.write(level, &image.pattern(1, level)))?;
    for (level, found) in (0..).zip(lab.device_reads(texture)?) {
        same(format_args!("the device read level {level}"), &for_gl(&found), &image.pattern(1, level))?;
    }

    let batch = texture.overwrite();
    let mut mapped = lab.call("map to write", || lab.device.map(batch, &lab.stream))?;
    for level in levels.clone() {
        D::write(lab, &mut mapped.views().level_mut(level)?, &for_device(2, level))?;
    }
    lab.call("unmap after writing", || mapped.unmap())?;

    // An upload that strayed into a later level would show when that level's turn comes.
    for level in levels {
        same(format_args!("GL read level {level}"), &image.read(level)?, &image.pattern(2, level))?;
        let mut bytes = for_device(3, level);
        lab.call("download", || texture.download(level, &mut bytes))?;
        same(format_args!("the download of level {level}"), &for_gl(&bytes), &image.pattern(2, level))?;
        lab.call("upload", || texture.upload(level, &for_device(3, level)))?;
        same(format_args!("GL read the upload of level {level}"), &image.read(level)?, &image.pattern(3, level))?;
    }
    Ok(())
}

/// The same for the words `part` of a GL buffer of `total` words. The other words must never change.
pub fn exchange_buffer<D: Probe>(
    lab: &Lab<D>,
    buffer: &mut Buffer<u32, D>,
    part: Range<usize>,
    total: usize,
) -> Result<()> {
    let name = buffer.gl_name();
    let pattern =
        |seed| -> Vec<_> { (0..total).map(|at| noise(if part.contains(&at) { seed } else { 0 }, at)).collect() };

    AppBuffer::write(name, &pattern(1))?;
    let batch = buffer.read_write();
    let mut mapped = lab.call("map", || lab.device.map(batch, &lab.stream))?;
    same("the device read", &D::read_words(lab, &mapped.views(), 0..part.len())?, &pattern(1)[part.clone()])?;
    D::write_words(lab, &mut mapped.views(), 0, &pattern(2)[part.clone()])?;
    lab.call("unmap", || mapped.unmap())?;
    same("GL read", &AppBuffer::read(name, total)?, &pattern(2))?;

    let batch = buffer.overwrite();
    let mut mapped = lab.call("map to overwrite", || lab.device.map(batch, &lab.stream))?;
    D::write_words(lab, &mut mapped.views(), 0, &pattern(3)[part.clone()])?;
    lab.call("unmap after overwriting", || mapped.unmap())?;
    same("GL read what was overwritten", &AppBuffer::read(name, total)?, &pattern(3))?;

    let mut words = vec![0; part.len()];
    lab.call("download", || buffer.download(&mut words))?;
    same("the download", &words, &pattern(3)[part.clone()])?;
    lab.call("upload", || buffer.upload(&pattern(4)[part.clone()]))?;
    same("GL read the upload", &AppBuffer::read(name, total)?, &pattern(4))
}
