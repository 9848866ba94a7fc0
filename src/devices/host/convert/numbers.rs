//! Converts runs of values between types, as the kernels do. Each loop has one type at each end, so it can be vectorised.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use crate::hal::ElementType;

/// Runs loops with the widest vectors that this processor has. The closure must be marked `#[inline(always)]`. Rust never
/// fuses a multiplication with an addition, so the results are the same either way.
#[inline(always)]
pub(super) fn vectorised<R>(loops: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(loops: impl FnOnce() -> R) -> R {
            loops()
        }
        // SAFETY: the processor has AVX2.
        return unsafe { with_avx2(loops) };
    }
    loops()
}

/// Sets each output from its input.
#[inline(always)]
pub(super) fn map<A: Copy, B>(from: &[A], to: &mut [B], convert: impl Fn(A) -> B) {
    vectorised(
        #[inline(always)]
        || to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from)),
    );
}

fn read<A: bytemuck::Pod, B>(from: &[u8], to: &mut [B], convert: impl Fn(A) -> B) {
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

/// Each of these four takes the bytes of as many values as the other slice has, aligned for their type.
pub(super) fn decode(from: &[u8], element: ElementType, to: &mut [f32]) {
    match element {
        ElementType::U8 => read(from, to, |value: u8| value.into()),
        ElementType::U16 => read(from, to, |value: u16| value.into()),
        ElementType::U32 => read(from, to, |value: u32| value as f32),
        ElementType::U64 => read(from, to, |value: u64| value as f32),
        ElementType::I8 => read(from, to, |value: i8| value.into()),
        ElementType::I16 => read(from, to, |value: i16| value.into()),
        ElementType::I32 => read(from, to, |value: i32| value as f32),
        ElementType::I64 => read(from, to, |value: i64| value as f32),
        ElementType::F16 => bytemuck::cast_slice::<u8, f16>(from).convert_to_f32_slice(to),
        ElementType::Bf16 => read(from, to, |bits: u16| f32::from_bits(u32::from(bits) << 16)),
        ElementType::F32 => to.copy_from_slice(bytemuck::cast_slice(from)),
        ElementType::F64 => read(from, to, |value: f64| value as f32),
        ElementType::Bool => read(from, to, |byte: u8| byte.min(1).into()),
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
        ElementType::U8 => read(from, to, |value: u8| value.into()),
        ElementType::U16 => read(from, to, |value: u16| value.into()),
        ElementType::U32 => read(from, to, |value: u32| value.into()),
        ElementType::U64 => read(from, to, |value: u64| value.try_into().unwrap_or(i64::MAX)),
        ElementType::I8 => read(from, to, |value: i8| value.into()),
        ElementType::I16 => read(from, to, |value: i16| value.into()),
        ElementType::I32 => read(from, to, |value: i32| value.into()),
        ElementType::I64 => read(from, to, |value: i64| value),
        ElementType::Bool => read(from, to, |byte: u8| byte.min(1).into()),
        ElementType::F64 => read(from, to, |value: f64| value.round_ties_even() as i64),
        // The narrower floats are always scaled.
        ElementType::F16 | ElementType::Bf16 | ElementType::F32 => {}
    }
}

pub(super) fn from_wholes(from: &[i64], element: ElementType, to: &mut [u8]) {
    macro_rules! saturating {
        ($type:ty) => {
            write(from, to, |whole| whole.clamp(<$type>::MIN.into(), <$type>::MAX.into()) as $type)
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
