//! A checked request for one conversion kernel. `ptx/convert.cu` mirrors these layouts and numbers.

use half::f16;

use crate::types::Component;

/// Which kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    ToImage,
    FromImage,
    Nv12ToImage,
    Fill,
}

/// The type of the values in linear memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum ElementType {
    /// `u8`.
    U8,
    /// `u16`.
    U16,
    /// `f16`.
    F16,
    /// `f32`.
    F32,
}

impl ElementType {
    /// The channel type that stores values the same way.
    pub(crate) fn component(self) -> Component {
        match self {
            Self::U8 => Component::Unorm8,
            Self::U16 => Component::Unorm16,
            Self::F16 => Component::F16,
            Self::F32 => Component::F32,
        }
    }
}

/// A kernel's one argument besides the image and the memory.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Parameters {
    /// Bytes from the start of the memory to the first value.
    pub(crate) offset: i64,
    /// Bytes to the next texel, row, layer and channel.
    pub(crate) strides: [i64; 4],
    /// NV12: bytes from the start of the memory to the chroma plane, and to its next row.
    pub(crate) chroma: [i64; 2],
    pub(crate) origin: [u32; 3],
    pub(crate) size: [u32; 3],
    /// Row `y` in memory is row `size[1] - 1 - y` of the region.
    pub(crate) flip: u32,
    /// An `ElementType`, and the number of channels in memory.
    pub(crate) element: u32,
    pub(crate) channels: u32,
    /// A `Component`, and the number of channels in the image.
    pub(crate) component: u32,
    pub(crate) image_channels: u32,
    /// 0 for a 2D image, 1 for 3D, 2 for layers and 3 for a cube.
    pub(crate) geometry: u32,
    /// A value becomes `value * scale + bias`, rounded after each step so that all devices agree. Normalised
    /// channels count in their stored units, such as 0 to 255.
    pub(crate) scale: f32,
    pub(crate) bias: f32,
    /// The alpha of a texel whose source has none.
    pub(crate) opaque: f32,
    /// NV12: the weights of V in red, U and V in green, and U in blue. Luma goes through `scale` and `bias`.
    pub(crate) weights: [f32; 4],
    /// Fill: the bits of each channel.
    pub(crate) fill: [u32; 4],
    /// The padding that C would put here. It is a field so that a driver is given no uninitialised byte.
    pub(crate) _padding: u32,
}

/// One launch of a conversion kernel, on one mip level of an image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conversion {
    pub(crate) operation: Operation,
    pub(crate) level: u32,
    /// The device's handle or address for the linear memory.
    pub(crate) memory: u64,
    pub(crate) parameters: Parameters,
}

/// The bits that store `value`. Whole numbers round to even and saturate, and NaN becomes 0.
pub(crate) fn encode(value: f64, component: Component) -> u32 {
    match component {
        Component::Unorm8 | Component::U8 => (value.round_ties_even() as u8).into(),
        Component::Unorm16 | Component::U16 => (value.round_ties_even() as u16).into(),
        Component::U32 => value.round_ties_even() as u32,
        Component::I8 => (value.round_ties_even() as i8 as u8).into(),
        Component::I16 => (value.round_ties_even() as i16 as u16).into(),
        Component::I32 => value.round_ties_even() as i32 as u32,
        Component::F16 => f16::from_f32(value as f32).to_bits().into(),
        Component::F32 => (value as f32).to_bits(),
    }
}
