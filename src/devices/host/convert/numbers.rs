//! Converts runs of values between types, as the kernels do. Each loop has one type at each end, so it can be vectorised.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::runs::RUN;
use super::vectorised::for_each;
use crate::hal::ElementType;

/// Sets each output from what it was and its input.
#[inline(always)]
pub(super) fn update<A: Copy, B: Copy>(from: &[A], to: &mut [B], next: impl Fn(B, A) -> B) {
    let (len, from, to) = (from.len().min(to.len()), from.as_ptr(), to.as_mut_ptr());
    // SAFETY: the index is within both slices.
    for_each(len, move |index| unsafe { *to.add(index) = next(*to.add(index), *from.add(index)) });
}

/// Sets each output from its input.
#[inline(always)]
pub(super) fn map<A: Copy, B: Copy>(from: &[A], to: &mut [B], convert: impl Fn(A) -> B) {
    update(from, to, move |_, value| convert(value));
}

fn read<A: bytemuck::Pod, B: Copy>(from: &[u8], to: &mut [B], convert: impl Fn(A) -> B) {
    map(bytemuck::cast_slice(from), to, convert);
}

fn write<A: Copy, B: bytemuck::Pod>(from: &[A], to: &mut [u8], convert: impl Fn(A) -> B) {
    map(from, bytemuck::cast_slice_mut(to), convert);
}

/// Clamps to 0 and `high`, and turns NaN into 0. Written so, it is two vector instructions.
#[inline(always)]
pub(super) fn clamped(value: f32, high: f32) -> f32 {
    let value = if value > 0.0 { value } else { 0.0 };
    if value < high { value } else { high }
}

/// Rounds to even, in the result's low 16 bits. Floats from 2²³ on are whole numbers, so the addition does the rounding.
#[inline(always)]
pub(super) fn rounded(value: f32, high: f32) -> u32 {
    (clamped(value, high) + 8_388_608.0).to_bits()
}

/// Each of these four takes the bytes of as many values as the other slice has, aligned for their type. This one also
/// puts each value through `then`.
pub(super) fn decode(from: &[u8], element: ElementType, to: &mut [f32], then: impl Fn(f32) -> f32 + Copy) {
    match element {
        ElementType::U8 => read(from, to, move |value: u8| then(value as f32)),
        ElementType::U16 => read(from, to, move |value: u16| then(value as f32)),
        ElementType::U32 => read(from, to, move |value: u32| then(value as f32)),
        ElementType::U64 => read(from, to, move |value: u64| then(value as f32)),
        ElementType::I8 => read(from, to, move |value: i8| then(value as f32)),
        ElementType::I16 => read(from, to, move |value: i16| then(value as f32)),
        ElementType::I32 => read(from, to, move |value: i32| then(value as f32)),
        ElementType::I64 => read(from, to, move |value: i64| then(value as f32)),
        ElementType::Bf16 => read(from, to, move |bits: u16| then(f32::from_bits((bits as u32) << 16))),
        ElementType::F32 => read(from, to, then),
        ElementType::F64 => read(from, to, move |value: f64| then(value as f32)),
        ElementType::Bool => read(from, to, move |byte: u8| then(if byte == 0 { 0.0 } else { 1.0 })),
        ElementType::F16 => {
            let mut floats = [0.0; RUN];
            bytemuck::cast_slice::<u8, f16>(from).convert_to_f32_slice(&mut floats[..to.len()]);
            map(&floats, to, then);
        }
    }
}

pub(super) fn encode(from: &[f32], element: ElementType, to: &mut [u8]) {
    match element {
        ElementType::U8 => write(from, to, |value| rounded(value, 255.0) as u8),
        ElementType::U16 => write(from, to, |value| rounded(value, 65535.0) as u16),
        ElementType::U32 => write(from, to, |value| value.round_ties_even() as u32),
        ElementType::U64 => write(from, to, |value| value.round_ties_even() as u64),
        ElementType::I8 => write(from, to, |value| value.round_ties_even() as i8),
        ElementType::I16 => write(from, to, |value| value.round_ties_even() as i16),
        ElementType::I32 => write(from, to, |value| value.round_ties_even() as i32),
        ElementType::I64 => write(from, to, |value| value.round_ties_even() as i64),
        ElementType::F16 => bytemuck::cast_slice_mut::<u8, f16>(to).convert_from_f32_slice(from),
        ElementType::Bf16 => write(from, to, bf16::from_f32),
        ElementType::F32 => to.copy_from_slice(bytemuck::cast_slice(from)),
        ElementType::F64 => write(from, to, f64::from),
        ElementType::Bool => write(from, to, |value| u8::from(value.abs() > 0.0)),
    }
}

/// A `u64` that is too large for the result is too large for every image as well.
pub(super) fn to_wholes(from: &[u8], element: ElementType, to: &mut [i64]) {
    match element {
        ElementType::U8 => read(from, to, |value: u8| value as i64),
        ElementType::U16 => read(from, to, |value: u16| value as i64),
        ElementType::U32 => read(from, to, |value: u32| value as i64),
        ElementType::U64 => read(from, to, |value: u64| value.try_into().unwrap_or(i64::MAX)),
        ElementType::I8 => read(from, to, |value: i8| value as i64),
        ElementType::I16 => read(from, to, |value: i16| value as i64),
        ElementType::I32 => read(from, to, |value: i32| value as i64),
        ElementType::I64 => read(from, to, |value: i64| value),
        ElementType::Bool => read(from, to, |byte: u8| (byte != 0) as i64),
        ElementType::F64 => read(from, to, |value: f64| value.round_ties_even() as i64),
        // The narrower floats are always scaled.
        ElementType::F16 | ElementType::Bf16 | ElementType::F32 => {}
    }
}

pub(super) fn from_wholes(from: &[i64], element: ElementType, to: &mut [u8]) {
    macro_rules! saturating {
        ($type:ty) => {
            write(from, to, |whole| whole.clamp(<$type>::MIN as i64, <$type>::MAX as i64) as $type)
        };
    }
    match element {
        ElementType::U8 => saturating!(u8),
        ElementType::U16 => saturating!(u16),
        ElementType::U32 => saturating!(u32),
        ElementType::U64 => write(from, to, |whole| whole.max(0) as u64),
        ElementType::I8 => saturating!(i8),
        ElementType::I16 => saturating!(i16),
        ElementType::I32 => saturating!(i32),
        ElementType::I64 => write(from, to, |whole| whole),
        ElementType::Bool => write(from, to, |whole| u8::from(whole != 0)),
        ElementType::F64 => write(from, to, |whole| whole as f64),
        // The narrower floats are always scaled.
        ElementType::F16 | ElementType::Bf16 | ElementType::F32 => {}
    }
}
