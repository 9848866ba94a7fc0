//! What an object holds, for callers whose types do not say.

use crate::types::{ImageDesc, Result, Shape, ensure, error};

/// What an object holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// This many bytes.
    Buffer(usize),
    /// A texture or a renderbuffer.
    Texture(ImageDesc),
}

/// The length of the mip chain that an image of this size and target has down to one texel.
pub fn most_levels(desc: &ImageDesc) -> u32 {
    desc.most_levels()
}

impl Kind {
    pub(super) fn of(shape: Shape) -> Self {
        match shape {
            Shape::Buffer(bytes) => Self::Buffer(bytes),
            Shape::Image(desc) => Self::Texture(desc),
        }
    }

    pub(super) fn shape(self) -> Shape {
        match self {
            Self::Buffer(bytes) => Shape::Buffer(bytes),
            Self::Texture(desc) => Shape::Image(desc),
        }
    }

    /// The size of all levels, tightly packed. The library must have checked the kind, or this may overflow.
    pub fn bytes(self) -> usize {
        self.shape().bytes()
    }

    /// The image, or an error that says that this is a buffer.
    pub fn desc(self) -> Result<ImageDesc> {
        match self {
            Self::Buffer(_) => Err(error!(InvalidArgument, "this needs a texture, and the object is a buffer")),
            Self::Texture(desc) => Ok(desc),
        }
    }

    /// A buffer has level 0 alone.
    pub(super) fn check_level(self, level: u32) -> Result<()> {
        if level == 0 { Ok(()) } else { self.desc()?.check_level(level) }
    }

    pub(super) fn check_resize(self, new: Self) -> Result<()> {
        let same = std::mem::discriminant(&self) == std::mem::discriminant(&new);
        ensure!(same, InvalidArgument, "a {} cannot become a {}", self.shape(), new.shape());
        Ok(())
    }
}
