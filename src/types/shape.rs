//! The size and arrangement of images and buffers.

use std::fmt;

use super::error::{Result, ensure, error};
use super::format::Format;

/// The kind of a GL image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// `GL_TEXTURE_2D`.
    Texture2D,
    /// `GL_TEXTURE_RECTANGLE`. A kernel sees a 2D image.
    Rectangle,
    /// `GL_TEXTURE_3D`.
    Texture3D,
    /// `GL_TEXTURE_2D_ARRAY`.
    Texture2DArray,
    /// `GL_TEXTURE_CUBE_MAP`, with its faces in GL's order: +X, −X, +Y, −Y, +Z, −Z.
    CubeMap,
    /// `GL_RENDERBUFFER`. A kernel sees a 2D image.
    Renderbuffer,
    /// `GL_TEXTURE_2D_MULTISAMPLE`. It can be registered and read; a kernel sees the resolved 2D image.
    Texture2DMultisample,
}

impl Target {
    /// Every target.
    pub const ALL: &[Target] = {
        use Target::*;
        &[Texture2D, Rectangle, Texture3D, Texture2DArray, CubeMap, Renderbuffer, Texture2DMultisample]
    };

    /// Whether the image has a third dimension: slices, layers or faces.
    pub(crate) fn is_deep(self) -> bool {
        matches!(self, Self::Texture3D | Self::Texture2DArray | Self::CubeMap)
    }

    pub(crate) fn has_levels(self) -> bool {
        self == Self::Texture2D || self.is_deep()
    }
}

/// What an image is: its kind, size, mip levels and format.
///
/// Row 0 is the row at GL's texture coordinate t = 0 on every device and route; nothing is flipped unless asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ImageDesc {
    /// The kind of image.
    pub target: Target,
    /// Texels in a row of level 0.
    pub width: u32,
    /// Rows in level 0.
    pub height: u32,
    /// Slices of a 3D texture, layers of an array, 6 for a cube map, and otherwise 1.
    pub depth: u32,
    /// The number of mip levels, counted from level 0.
    pub levels: u32,
    /// The format that devices see.
    pub format: Format,
}

impl ImageDesc {
    /// An image of any kind, with one level. `size` is width, height and [`depth`](Self::depth).
    pub fn new(target: Target, size: [u32; 3], format: Format) -> Self {
        let [width, height, depth] = size;
        Self { target, width, height, depth, levels: 1, format }
    }

    /// A 2D texture with one level.
    pub fn new_2d(width: u32, height: u32, format: Format) -> Self {
        Self::new(Target::Texture2D, [width, height, 1], format)
    }

    /// The same image with this many mip levels.
    pub fn with_levels(self, levels: u32) -> Self {
        Self { levels, ..self }
    }

    /// Width, height and depth of a mip level. Layers and faces do not shrink.
    pub fn level_size(&self, level: u32) -> [u32; 3] {
        let shrink = |size: u32| size.checked_shr(level).unwrap_or(0).max(1);
        let depth = if self.target == Target::Texture3D { shrink(self.depth) } else { self.depth };
        [shrink(self.width), shrink(self.height), depth]
    }

    /// The length of a mip chain that goes down to one texel.
    pub(crate) fn most_levels(&self) -> u32 {
        let depth = if self.target == Target::Texture3D { self.depth } else { 1 };
        if self.target.has_levels() { self.width.max(self.height).max(depth).max(1).ilog2() + 1 } else { 1 }
    }

    /// The size in bytes of one level, tightly packed. It cannot overflow once `validate` has passed.
    pub(crate) fn level_bytes(&self, level: u32) -> usize {
        self.level_size(level).iter().map(|&size| size as usize).product::<usize>() * self.format.texel_size()
    }

    /// Where a level starts when all are packed one after another, as in staging and host memory.
    pub(crate) fn level_offset(&self, level: u32) -> usize {
        (0..level).map(|earlier| self.level_bytes(earlier)).sum()
    }

    pub(crate) fn check_level(&self, level: u32) -> Result<()> {
        ensure!(level < self.levels, InvalidArgument, "there is no level {level} in a {self}");
        Ok(())
    }

    /// Checks that the sizes and the number of levels suit the target, and that the image's size fits in an `isize`.
    pub(crate) fn validate(&self) -> Result<()> {
        let Self { target, width, height, depth, levels, format } = *self;
        ensure!(width > 0 && height > 0 && depth > 0, InvalidArgument, "a {self} is empty: no size may be 0");
        ensure!(target.is_deep() || depth == 1, InvalidArgument, "a {target:?} has a depth of 1, not {depth}");
        ensure!(
            target != Target::CubeMap || (width == height && depth == 6),
            InvalidArgument,
            "a cube map has 6 square faces, not {depth} of {width}x{height}"
        );
        let most = self.most_levels();
        ensure!((1..=most).contains(&levels), InvalidArgument, "a {self} cannot be made: it takes 1 to {most} levels");
        // A whole mip chain is less than twice the size of its first level, hence the factor of 2.
        [width, height, depth]
            .iter()
            .try_fold(2 * format.texel_size() as isize, |bytes, &size| bytes.checked_mul(size.try_into().ok()?))
            .map(drop)
            .ok_or_else(|| error!(InvalidArgument, "a {self} is larger than the address space: use a smaller size"))
    }
}

impl fmt::Display for ImageDesc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)?;
        if self.target.is_deep() {
            write!(f, "x{}", self.depth)?;
        }
        write!(f, " {:?} {:?}", self.format, self.target)?;
        if self.levels != 1 {
            write!(f, " with {} levels", self.levels)?;
        }
        Ok(())
    }
}

/// The kind and size of a shared object: a buffer or an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// A buffer of this many bytes.
    Buffer(usize),
    Image(ImageDesc),
}

impl Shape {
    /// Every device aligns a buffer's memory to this many bytes.
    pub(crate) const ALIGNMENT: usize = 256;

    /// A buffer of `len` elements.
    pub(crate) fn of<T>(len: usize) -> Result<Self> {
        check_element::<T>()?;
        let bytes = len.checked_mul(size_of::<T>());
        bytes.map(Self::Buffer).ok_or_else(|| error!(InvalidArgument, "{len} elements are more than the address space"))
    }

    /// The image's description, for callers that know this is an image. For a buffer it gives an empty image.
    pub(crate) fn image(&self) -> ImageDesc {
        match self {
            Self::Buffer(_) => ImageDesc::new_2d(0, 0, Format::R8).with_levels(0),
            Self::Image(desc) => *desc,
        }
    }

    /// The size in bytes, tightly packed.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Buffer(bytes) => *bytes,
            Self::Image(desc) => desc.level_offset(desc.levels),
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        match *self {
            Self::Buffer(bytes) => {
                ensure!(bytes > 0, InvalidArgument, "a buffer needs at least one element");
                ensure!(bytes <= isize::MAX as usize / 2, InvalidArgument, "{bytes} bytes are too many for a buffer");
                Ok(())
            }
            Self::Image(desc) => desc.validate(),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer(bytes) => write!(f, "buffer of {bytes} bytes"),
            Self::Image(desc) => desc.fmt(f),
        }
    }
}

/// Splits a copy or a fill of a buffer into pieces, each an offset and a length, that one driver command can take.
///
/// Drivers keep a command's length in 32 bits.
pub(crate) fn pieces(bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    const LONGEST: usize = 1 << 30;
    (0..bytes).step_by(LONGEST).map(move |start| (start, LONGEST.min(bytes - start)))
}

/// Checks that `T` can be the element of a buffer.
pub(crate) fn check_element<T>() -> Result<()> {
    let name = std::any::type_name::<T>();
    ensure!(size_of::<T>() > 0, InvalidArgument, "{name} has no size, so it cannot be a buffer's element");
    let most = Shape::ALIGNMENT;
    ensure!(align_of::<T>() <= most, InvalidArgument, "{name} is aligned to more than the {most} bytes of a buffer");
    Ok(())
}

/// Checks that `T` can stand for a texel of this format, for one of its channels, or for a byte.
pub(crate) fn check_texel<T>(format: Format) -> Result<()> {
    let (size, texel, channel) = (size_of::<T>(), format.texel_size(), format.component().size());
    ensure!(
        [1, channel, texel].contains(&size),
        InvalidArgument,
        "{} has {size} bytes, but {format:?} has {texel} in a texel and {channel} in a channel: use a type of one of those sizes, or bytes",
        std::any::type_name::<T>()
    );
    Ok(())
}
