//! Reads the descriptions of images and of frames that the package gives.

use glshare::ffi::Kind;
use glshare::ring::{self, Delivery};
use glshare::{Format, ImageDesc, Target};
use pyo3::prelude::*;

use crate::errors::{Result, named};

/// An image's target name, format name, width, height and depth, and the most mip levels that it is to have.
pub(crate) type Desc = (String, String, [u32; 3], u32);

pub(crate) const TARGETS: [(&str, Target); 7] = [
    ("2d", Target::Texture2D),
    ("rectangle", Target::Rectangle),
    ("3d", Target::Texture3D),
    ("2d_array", Target::Texture2DArray),
    ("cube_map", Target::CubeMap),
    ("renderbuffer", Target::Renderbuffer),
    ("2d_multisample", Target::Texture2DMultisample),
];

/// GL's name for the format, in lower case.
fn format_name(format: Format) -> String {
    format!("{format:?}").to_lowercase().replace("alpha", "_alpha")
}

pub(crate) fn parse((target, format, size, levels): &Desc) -> Result<ImageDesc> {
    let formats = Format::ALL.iter().map(|&format| (format_name(format), format));
    let desc = ImageDesc::new(named("the target", target, TARGETS)?, *size, named("the format", format, formats)?);
    Ok(desc.with_levels(glshare::ffi::most_levels(&desc).min(*levels)))
}

pub(crate) fn describe(desc: ImageDesc) -> Desc {
    let target = TARGETS.iter().find(|(_, known)| *known == desc.target).map_or("", |(name, _)| name);
    (target.to_owned(), format_name(desc.format), desc.level_size(0), desc.levels)
}

/// The textures and buffers of one frame of a ring or a ping-pong.
#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct Contents(pub(crate) ring::Contents);

#[pymethods]
impl Contents {
    #[new]
    fn new(textures: Vec<Desc>, buffers: Vec<usize>) -> PyResult<Self> {
        let with_buffers = buffers.into_iter().fold(ring::Contents::new(), ring::Contents::buffer::<u8>);
        let add = |contents: ring::Contents, desc| parse(desc).map(|desc| contents.texture(desc));
        Ok(Self(textures.iter().try_fold(with_buffers, add)?))
    }
}

impl Contents {
    /// The textures, and then the buffers.
    pub(crate) fn kinds(&self) -> Vec<Kind> {
        let buffers = self.0.buffers().iter().copied().map(Kind::Buffer);
        self.0.textures().iter().copied().map(Kind::Texture).chain(buffers).collect()
    }
}

/// A new ring's contents, its depth, and whether its receiver gets only the latest frame.
#[derive(FromPyObject)]
pub(crate) struct Plan(Py<Contents>, usize, bool);

impl Plan {
    pub(crate) fn parts(&self) -> (&ring::Contents, Delivery, usize) {
        (&self.0.get().0, if self.2 { Delivery::Latest } else { Delivery::Fifo }, self.1)
    }
}
