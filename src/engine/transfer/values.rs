//! How the values in linear memory relate to the values that an image stores.

use crate::hal::{Arithmetic, Conversion, ElementType, Operation, Parameters, encode};
use crate::types::{Component, ImageDesc, Result, Target, ensure};

/// Which values in memory stand for the image's 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Range {
    Usual,
    Given(f32, f32),
    Automatic,
}

/// The stored value that stands for 1.
pub(super) fn unit(component: Component) -> f64 {
    match component {
        Component::Unorm8 => 255.0,
        Component::Unorm16 => 65535.0,
        _ => 1.0,
    }
}

/// The part of a kernel's parameters that describes a whole level of the image.
pub(super) fn whole_level(desc: &ImageDesc, level: u32) -> Parameters {
    let component = desc.format.component();
    Parameters {
        size: desc.level_size(level),
        component: ElementType::of(component),
        image_channels: desc.format.channels() as u32,
        geometry: match desc.target {
            Target::Texture3D => 1,
            Target::Texture2DArray => 2,
            Target::CubeMap => 3,
            _ => 0,
        },
        opaque: unit(component) as f32,
        ..Parameters::default()
    }
}

/// Checks that a region has texels, and lies within a level.
pub(super) fn check_region(desc: &ImageDesc, level: u32, origin: [u32; 3], size: [u32; 3]) -> Result<()> {
    let whole = desc.level_size(level);
    ensure!(!size.contains(&0), InvalidArgument, "the region's size is {size:?}, which is empty");
    ensure!(
        (0..3).all(|axis| u64::from(origin[axis]) + u64::from(size[axis]) <= whole[axis].into()),
        InvalidArgument,
        "a region of {size:?} at {origin:?} does not fit in level {level} of a {desc}"
    );
    Ok(())
}

/// Adds the arithmetic that takes the memory's values to the image's, or the other way.
pub(super) fn with_range(placed: Parameters, desc: &ImageDesc, range: Range, to_image: bool) -> Result<Parameters> {
    use ElementType::*;
    let (format, element, one) = (desc.format, placed.element, unit(desc.format.component()));
    // Adding -0 changes no value, not even -0.
    let unchanged = Parameters { scale: 1.0, bias: -0.0, ..placed };
    if format.component().is_integer() {
        ensure!(
            range == Range::Usual,
            InvalidArgument,
            "{format:?} holds whole numbers, which are copied as they are: give no range"
        );
        let arithmetic = if matches!(element, F16 | Bf16 | F32) { Arithmetic::Scaled } else { Arithmetic::Whole };
        return Ok(Parameters { arithmetic, ..unchanged });
    }
    let (low, high) = match (range, element) {
        (Range::Automatic, _) => {
            ensure!(to_image, InvalidArgument, "only a source has an automatic range: give the destination's, or none");
            return Ok(Parameters { arithmetic: Arithmetic::Stretched, ..placed });
        }
        (Range::Given(low, high), _) => checked_range(desc, low, high)?,
        (Range::Usual, U8) => (0.0, u8::MAX.into()),
        (Range::Usual, U16) => (0.0, u16::MAX.into()),
        (Range::Usual, I8) => (0.0, i8::MAX.into()),
        (Range::Usual, I16) => (0.0, i16::MAX.into()),
        (Range::Usual, _) => {
            ensure!(
                one == 1.0 || !matches!(element, U32 | U64 | I32 | I64),
                InvalidArgument,
                "{element:?} values have no usual range for {format:?}: give a value range, such as 0 to 255, or use \
                 an integer or float format, which keeps them as they are"
            );
            (0.0, 1.0)
        }
    };
    let scale = if to_image { one / (high - low) } else { (high - low) / one };
    let bias = if to_image { -low * scale } else { low };
    Ok(if (low, high) == (0.0, one) {
        unchanged
    } else {
        Parameters { scale: scale as f32, bias: bias as f32, ..placed }
    })
}

fn checked_range(desc: &ImageDesc, low: f32, high: f32) -> Result<(f64, f64)> {
    ensure!(
        low.is_finite() && high.is_finite() && low != high,
        InvalidArgument,
        "the range {low} to {high} needs two different, finite ends"
    );
    // Kernels multiply by this or by its inverse.
    let scale = (f64::from(high) - f64::from(low)) / unit(desc.format.component());
    ensure!(
        (scale as f32).is_normal() && (scale.recip() as f32).is_normal(),
        InvalidArgument,
        "the range {low:e} to {high:e} is too narrow or too wide for single precision"
    );
    Ok((low.into(), high.into()))
}

/// The kernel launch that sets every texel of a level.
pub(crate) fn fill(desc: &ImageDesc, level: u32, value: [f64; 4]) -> Conversion {
    let component = desc.format.component();
    let fill = value.map(|channel| encode(channel * unit(component), component));
    Conversion {
        operation: Operation::Fill,
        level,
        memories: [0; 3],
        parameters: Parameters { fill, ..whole_level(desc, level) },
    }
}
