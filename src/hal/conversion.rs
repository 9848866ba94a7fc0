//! A checked request for one conversion kernel. `ptx/convert.cu` and `convert.cl` mirror these layouts and numbers.

use half::f16;

use crate::types::Component;

/// Which kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    ToImage,
    FromImage,
    YuvToImage,
    YuvFromImage,
    /// Finds the least and the greatest finite value in the first memory, and leaves them in the second, which holds
    /// [`EXTREMES_BYTES`] zeros beforehand. How they are stored there is each device's own affair.
    FindExtremes,
    Fill,
}

/// The size of the memory that [`Operation::FindExtremes`] writes.
pub(crate) const EXTREMES_BYTES: usize = 8;

/// The most conversions that a device is given at once. So many fit in the arguments of one CUDA launch.
pub(crate) const MOST_AT_ONCE: usize = 16;

/// The type of the values in linear memory. The low four bits of each number are the size in bytes, and the bits above
/// them are 0 for unsigned integers and 1 for signed ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum ElementType {
    /// `u8`.
    #[default]
    U8 = 0x01,
    /// `u16`.
    U16 = 0x02,
    /// `u32`.
    U32 = 0x04,
    /// `u64`.
    U64 = 0x08,
    /// `i8`.
    I8 = 0x11,
    /// `i16`.
    I16 = 0x12,
    /// `i32`.
    I32 = 0x14,
    /// `i64`.
    I64 = 0x18,
    /// `f16`.
    F16 = 0x22,
    /// `f32`.
    F32 = 0x24,
    /// `f64`.
    F64 = 0x28,
    /// `bf16`.
    Bf16 = 0x32,
    /// A byte that stands for 1 unless it is 0.
    Bool = 0x41,
}

impl ElementType {
    /// The size of one value in bytes.
    pub fn size(self) -> usize {
        self as usize & 15
    }

    /// The type in which an image stores a channel.
    pub(crate) fn of(component: Component) -> Self {
        match component {
            Component::Unorm8 | Component::U8 => Self::U8,
            Component::Unorm16 | Component::U16 => Self::U16,
            Component::U32 => Self::U32,
            Component::I8 => Self::I8,
            Component::I16 => Self::I16,
            Component::I32 => Self::I32,
            Component::F16 => Self::F16,
            Component::F32 => Self::F32,
        }
    }
}

/// A kernel's one argument besides the image and the memories. It has no padding.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Parameters {
    /// Bytes from the start of the first memory to the first value.
    pub(crate) offset: i64,
    /// Bytes to the next texel, row, layer and channel.
    pub(crate) strides: [i64; 4],
    /// YUV: bytes from the start of the second memory to the first U, and of the third to the first V.
    pub(crate) chroma_offsets: [i64; 2],
    /// YUV: bytes to the next row of U, and of V.
    pub(crate) chroma_pitches: [i64; 2],
    /// YUV: bytes to the next U or V in a row. Each covers two columns of texels.
    pub(crate) chroma_step: u32,
    /// YUV: 1 if each U and V covers two rows of texels, and 0 if it covers one.
    pub(crate) chroma_shift: u32,
    pub(crate) origin: [u32; 3],
    pub(crate) size: [u32; 3],
    /// Row `y` in memory is row `size[1] - 1 - y` of the region.
    pub(crate) flip: u32,
    /// What the memory holds. A YUV sample of 16 bits has its value in the top ten.
    pub(crate) element: ElementType,
    pub(crate) channels: u32,
    /// The memory has blue first, and red third.
    pub(crate) bgr: u32,
    /// What the image holds.
    pub(crate) component: ElementType,
    pub(crate) image_channels: u32,
    /// 0 for a 2D image, 1 for 3D, 2 for layers and 3 for a cube.
    pub(crate) geometry: u32,
    pub(crate) arithmetic: Arithmetic,
    /// See [`Arithmetic::Scaled`]. For YUV, these relate luma to the image's values.
    pub(crate) scale: f32,
    pub(crate) bias: f32,
    /// The stored value that stands for 1, and so the alpha of a texel whose source has none.
    pub(crate) opaque: f32,
    /// To an image: the weights of V in red, U and V in green, and U in blue. From an image: the weights of red, green
    /// and blue in luma, and then those of four texels' blue less luma in U, and of their red less luma in V.
    pub(crate) weights: [f32; 5],
    /// Fill: the bits of each channel.
    pub(crate) fill: [u32; 4],
}

/// How a value of one type becomes a value of the other. Every step is rounded by itself, so that all devices agree.
/// Normalised channels count in their stored units, such as 0 to 255.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Arithmetic {
    /// `value * scale + bias`, in single precision.
    #[default]
    Scaled,
    /// `(value / 2 - least / 2) * (opaque / (greatest / 2 - least / 2))`, with the extremes that the second memory has.
    /// The halves keep the differences from overflowing.
    Stretched,
    /// Through a 64-bit integer, which loses nothing that an integer image can hold.
    Whole,
}

impl Parameters {
    /// Whether each value keeps its bits.
    pub(crate) fn keeps_values(&self) -> bool {
        self.element == self.component
            && self.arithmetic != Arithmetic::Stretched
            && (self.scale, self.bias) == (1.0, 0.0)
    }

    /// Whether a texel's channels lie together in memory, and a row's texels too.
    pub(crate) fn is_interleaved(&self) -> bool {
        let size = self.element.size() as i64;
        (self.size[0] == 1 || self.strides[0] == size * i64::from(self.channels))
            && (self.channels == 1 || self.strides[3] == size)
    }

    /// Whether a row in memory has the very bytes of a row of the region.
    pub(crate) fn keeps_rows(&self) -> bool {
        self.keeps_values() && self.is_interleaved() && self.channels == self.image_channels && self.bgr == 0
    }
}

/// One launch of a conversion kernel, on one mip level of an image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conversion {
    pub(crate) operation: Operation,
    pub(crate) level: u32,
    /// The device's handles or addresses for the linear memory. YUV has those of Y, U and V, which may be the same.
    pub(crate) memories: [u64; 3],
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
