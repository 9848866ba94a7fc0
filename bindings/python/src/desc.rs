//! Converts between an `ImageDesc` and the tuple that describes an image in Python.

use glshare::{Format, ImageDesc, Target};

use crate::errors::{Result, named};

/// An image's target name, format name, and width, height and depth.
pub(crate) type Desc = (String, String, [u32; 3]);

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

pub(crate) fn parse((target, format, size): &Desc) -> Result<ImageDesc> {
    let formats = Format::ALL.iter().map(|&format| (format_name(format), format));
    Ok(ImageDesc::new(named("the target", target, TARGETS)?, *size, named("the format", format, formats)?))
}

pub(crate) fn describe(desc: ImageDesc) -> Desc {
    let target = TARGETS.iter().find(|(_, known)| *known == desc.target).map_or("", |(name, _)| name);
    (target.to_owned(), format_name(desc.format), desc.level_size(0))
}
