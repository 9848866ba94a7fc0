//! What a copy must give, worked out in f64 from the documentation alone.

use anyhow::{Result, ensure};
use glshare::{Format, ImageDesc, Target};
use proptest::prelude::*;
use proptest::sample::select;

use super::{Features, Kind, Scalar, noise, shaped};

/// A value before it is stored, and how far single-precision arithmetic may take it from there.
#[derive(Clone, Copy, Debug)]
pub struct Exact {
    pub value: f64,
    pub slack: f64,
}

impl From<f64> for Exact {
    fn from(value: f64) -> Self {
        Self { value, slack: 0.0 }
    }
}

impl Exact {
    /// Takes `value` from one range to another.
    pub fn mapped(value: f64, from: (f64, f64), to: (f64, f64)) -> Self {
        if from == to {
            return value.into();
        }
        let scale = (to.1 - to.0) / (from.1 - from.0);
        let terms = (value.abs() + from.0.abs()) * scale.abs() + to.0.abs();
        let slack = if value.is_finite() { 2.0 * f64::from(f32::EPSILON) * terms } else { 0.0 };
        Self { value: to.0 + (value - from.0) * scale, slack }
    }

    fn admits(self, scalar: Scalar, found: f64) -> bool {
        let [low, high] = [-self.slack, self.slack].map(|off| scalar.nearest(self.value + off));
        if low.is_nan() { found.is_nan() } else { (low..=high).contains(&found) }
    }
}

/// Checks every value that `bytes` stores.
pub fn check_stored(what: &str, scalar: Scalar, bytes: &[u8], expected: &[Exact]) -> Result<()> {
    let found = scalar.decode(bytes);
    ensure!(found.len() == expected.len(), "{what} has {} values, not {}", found.len(), expected.len());
    let wrong: Vec<_> = (0..found.len()).filter(|&at| !expected[at].admits(scalar, found[at])).collect();
    let examples = wrong.iter().take(4).map(|&at| format!(" [{at}] is {} for {};", found[at], expected[at].value));
    ensure!(wrong.is_empty(), "{} values of {what} are wrong:{}", wrong.len(), examples.collect::<String>());
    Ok(())
}

/// Values in and around a range, with ties, NaN, infinities and huge ones among them.
pub fn awkward(scalar: Scalar, seed: u32, len: usize, (low, high): (f64, f64)) -> Vec<u8> {
    if scalar.1 <= 2 && !matches!(scalar.0, Kind::Float | Kind::Brain) {
        return scalar.pattern(seed, len);
    }
    if scalar.is_integer() {
        // These have every magnitude, so that some fit each narrower type and some do not.
        let value = |index| {
            let bits = (u64::from(noise(seed, index)) << 32 | u64::from(noise(!seed, index))) as i64;
            bits >> (noise(seed ^ 1, index) % 64).max(64 - 8 * scalar.1 as u32)
        };
        return (0..len).flat_map(|index| value(index).to_le_bytes().into_iter().take(scalar.1)).collect();
    }
    scalar.encode((0..len).map(|index| {
        let bits = noise(seed, index);
        match bits % 32 {
            0 => f64::NAN,
            1 => f64::INFINITY,
            2 => f64::NEG_INFINITY,
            3 => 1e30,
            4 => -1e30,
            5 => f64::from(bits as i32),
            6..10 => f64::from(bits >> 23) - 200.5,
            _ => low + (high - low) * (f64::from(bits >> 22) / 700.0 - 0.25),
        }
    }))
}

/// A region of one level of an image.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub desc: ImageDesc,
    pub level: u32,
    pub origin: [u32; 3],
    pub size: [u32; 3],
    pub flip: bool,
}

impl Region {
    /// Regions of images that this GL has. They are wider and taller than a kernel's block now and then.
    pub fn any(features: &Features, formats: Vec<Format>) -> impl Strategy<Value = Self> + use<> {
        let targets =
            vec![Target::Texture2D, Target::Texture2D, Target::Texture3D, Target::Texture2DArray, Target::CubeMap];
        let (features, size) = (features.clone(), (prop_oneof![1..12u32, 60..80u32], 1..23u32, 1..4u32));
        let image = (select(targets), size, select(formats))
            .prop_map(|(target, size, format)| shaped(target, size.into(), format))
            .prop_filter("this GL has no such image", move |desc| features.holds(desc));
        (image, 0..3u32, 0..3u32, any::<[[u8; 2]; 3]>(), any::<[bool; 2]>()).prop_map(
            |(desc, level, levels, cuts, [cut, flip])| {
                let levels = levels.min(desc.width.max(desc.height).ilog2()) + 1;
                let (desc, level) = (desc.with_levels(levels), level % levels);
                let (mut origin, mut size) = ([0; 3], desc.level_size(level));
                for axis in (0..3).filter(|_| cut) {
                    origin[axis] = u32::from(cuts[axis][0]) % size[axis];
                    size[axis] -= origin[axis] + u32::from(cuts[axis][1]) % (size[axis] - origin[axis]);
                }
                Self { desc, level, origin, size, flip }
            },
        )
    }

    /// Each texel: its column, row and layer as memory counts them, and its index in the level.
    pub fn texels(&self) -> impl Iterator<Item = ([usize; 3], usize)> {
        let ([width, height, depth], [across, down, _]) = (self.size, self.desc.level_size(self.level));
        (0..width * height * depth).map(move |index| {
            let [x, y, z] = [index % width, index / width % height, index / width / height];
            let row = self.origin[1] + if self.flip { height - 1 - y } else { y };
            let at = ((self.origin[2] + z) * down + row) * across + self.origin[0] + x;
            ([x, y, z].map(|n| n as usize), at as usize)
        })
    }

    /// Puts a layout of the region's width and height in its place.
    pub fn place(&self, layout: glshare::Layout) -> glshare::Layout {
        let layout = layout.layers(self.size[2]).at(self.origin[0], self.origin[1], self.origin[2]);
        if self.flip { layout.flipped() } else { layout }
    }
}
