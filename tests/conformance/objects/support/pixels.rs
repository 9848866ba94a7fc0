//! Formats as GL's own calls name them, and the numbers that their channels hold.

use bytemuck::pod_read_unaligned;
use glshare::{Format, bf16, f16};

/// Bits that look random, and are the same in every run.
pub fn noise(seed: u32, index: usize) -> u32 {
    let mix = |x: u32| (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d);
    let bits = mix(mix(mix(seed.wrapping_mul(0x9e37_79b1) ^ 0x5bd1_e995).wrapping_add(index as u32)));
    bits ^ bits >> 16
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Unorm,
    Float,
    /// `bf16`, which only linear memory has.
    Brain,
    Unsigned,
    Signed,
}

/// A channel's kind, and its size in bytes. Values are in stored units, such as 0 to 255.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar(pub Kind, pub usize);

impl Scalar {
    pub fn is_integer(self) -> bool {
        matches!(self.0, Kind::Unsigned | Kind::Signed)
    }

    fn limits(self) -> (f64, f64) {
        let values = 256f64.powi(self.1 as i32);
        if self.0 == Kind::Signed { (-values / 2.0, values / 2.0 - 1.0) } else { (0.0, values - 1.0) }
    }

    /// The value that stands for 1.
    pub fn unit(self) -> f64 {
        if self.0 == Kind::Unorm { self.limits().1 } else { 1.0 }
    }

    /// The nearest value that can be stored. Whole numbers saturate, and take NaN for 0.
    pub fn nearest(self, value: f64) -> f64 {
        match self {
            Self(Kind::Float, 2) => f16::from_f64(value).into(),
            Self(Kind::Float, 4) => (value as f32).into(),
            Self(Kind::Float, _) => value,
            Self(Kind::Brain, _) => bf16::from_f32(value as f32).into(),
            _ if value.is_nan() => 0.0,
            _ => value.round_ties_even().clamp(self.limits().0, self.limits().1),
        }
    }

    pub fn encode(self, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
        let bits = |value| match self {
            Self(Kind::Float, 2) => f16::from_f64(value).to_bits().into(),
            Self(Kind::Float, 4) => (value as f32).to_bits().into(),
            Self(Kind::Float, _) => value.to_bits().into(),
            Self(Kind::Brain, _) => bf16::from_f32(value as f32).to_bits().into(),
            _ => self.nearest(value) as i128,
        };
        values.into_iter().flat_map(|value| i128::to_le_bytes(bits(value)).into_iter().take(self.1)).collect()
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<f64> {
        let value = |bytes: &[u8]| match self {
            Self(Kind::Float, 2) => pod_read_unaligned::<f16>(bytes).into(),
            Self(Kind::Float, 4) => pod_read_unaligned::<f32>(bytes).into(),
            Self(Kind::Float, _) => pod_read_unaligned::<f64>(bytes),
            Self(Kind::Brain, _) => pod_read_unaligned::<bf16>(bytes).into(),
            _ => {
                let is_negative = self.0 == Kind::Signed && bytes[self.1 - 1] >= 0x80;
                bytes.iter().rev().fold(-i128::from(is_negative), |sum, &byte| sum << 8 | i128::from(byte)) as f64
            }
        };
        bytes.chunks_exact(self.1).map(value).collect()
    }

    /// Values that use every bit. Floats are normal numbers, the only ones that GL must not alter.
    pub fn pattern(self, seed: u32, len: usize) -> Vec<u8> {
        let bits = |bits: u32| match self {
            Self(Kind::Float, 2) => bits & 0x83ff | (1 + (bits >> 16) % 30) << 10,
            Self(Kind::Float, _) => bits & 0x807f_ffff | (1 + (bits >> 23) % 254) << 23,
            _ => bits,
        };
        (0..len).flat_map(|index| bits(noise(seed, index)).to_le_bytes().into_iter().take(self.1)).collect()
    }

    pub fn gl_type(self) -> u32 {
        let types = match self.0 {
            Kind::Float => [gl::NONE, gl::HALF_FLOAT, gl::FLOAT],
            Kind::Signed => [gl::BYTE, gl::SHORT, gl::INT],
            _ => [gl::UNSIGNED_BYTE, gl::UNSIGNED_SHORT, gl::UNSIGNED_INT],
        };
        types[self.1.ilog2() as usize]
    }
}

#[rustfmt::skip]
const FORMATS: [(Scalar, [(Format, u32); 3]); 10] = {
    use {Format::*, Kind::*};
    [
        (Scalar(Unorm, 1), [(R8, gl::R8), (Rg8, gl::RG8), (Rgba8, gl::RGBA8)]),
        (Scalar(Unorm, 2), [(R16, gl::R16), (Rg16, gl::RG16), (Rgba16, gl::RGBA16)]),
        (Scalar(Float, 2), [(R16F, gl::R16F), (Rg16F, gl::RG16F), (Rgba16F, gl::RGBA16F)]),
        (Scalar(Float, 4), [(R32F, gl::R32F), (Rg32F, gl::RG32F), (Rgba32F, gl::RGBA32F)]),
        (Scalar(Unsigned, 1), [(R8Ui, gl::R8UI), (Rg8Ui, gl::RG8UI), (Rgba8Ui, gl::RGBA8UI)]),
        (Scalar(Unsigned, 2), [(R16Ui, gl::R16UI), (Rg16Ui, gl::RG16UI), (Rgba16Ui, gl::RGBA16UI)]),
        (Scalar(Unsigned, 4), [(R32Ui, gl::R32UI), (Rg32Ui, gl::RG32UI), (Rgba32Ui, gl::RGBA32UI)]),
        (Scalar(Signed, 1), [(R8I, gl::R8I), (Rg8I, gl::RG8I), (Rgba8I, gl::RGBA8I)]),
        (Scalar(Signed, 2), [(R16I, gl::R16I), (Rg16I, gl::RG16I), (Rgba16I, gl::RGBA16I)]),
        (Scalar(Signed, 4), [(R32I, gl::R32I), (Rg32I, gl::RG32I), (Rgba32I, gl::RGBA32I)]),
    ]
};

/// An internal format, and the pixel transfer that moves it unchanged.
#[derive(Clone, Copy, Debug)]
pub struct Pixels {
    pub internal: u32,
    pub layout: u32,
    /// In GL. A device sees four for three.
    pub channels: usize,
    pub scalar: Scalar,
}

impl Pixels {
    pub fn of(format: Format) -> Self {
        if format == Format::Srgb8Alpha8 {
            return Self { internal: gl::SRGB8_ALPHA8, ..Self::of(Format::Rgba8) };
        }
        let found = FORMATS.iter().find_map(|&(scalar, row)| {
            let index = row.iter().position(|&(known, _)| known == format)?;
            let layouts = match scalar.is_integer() {
                true => [gl::RED_INTEGER, gl::RG_INTEGER, gl::RGBA_INTEGER],
                false => [gl::RED, gl::RG, gl::RGBA],
            };
            Some(Self { internal: row[index].1, layout: layouts[index], channels: 1 << index, scalar })
        });
        found.expect("every format is in the table")
    }

    /// An internal format that devices see as `format`.
    pub fn seen_as(format: Format, internal: u32, layout: u32) -> Self {
        let plain = Self::of(format);
        Self { internal, layout, channels: if layout == gl::RGB { 3 } else { plain.channels }, ..plain }
    }

    /// Cuts each texel short, or pads it.
    pub fn rechannel(&self, bytes: &[u8], from: usize, to: usize) -> Vec<u8> {
        let texels = bytes.chunks_exact(from * self.scalar.1);
        texels.flat_map(|texel| texel.iter().copied().chain([0x33; 4]).take(to * self.scalar.1)).collect()
    }
}
