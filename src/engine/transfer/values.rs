//! How the values in linear memory relate to the values that an image stores.

use crate::hal::{Conversion, ElementType, Operation, Parameters, encode};
use crate::types::{Component, ImageDesc, Result, Target, ensure};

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
        component: component as u32,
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

/// The values in memory that stand for the image's 0 and 1.
pub(super) fn value_range(desc: &ImageDesc, range: Option<(f32, f32)>, element: ElementType) -> Result<(f64, f64)> {
    let integer = desc.format.component().is_integer();
    let Some((low, high)) = range else {
        return Ok((0.0, if integer { 1.0 } else { unit(element.component()) }));
    };
    ensure!(
        !integer,
        InvalidArgument,
        "{:?} holds whole numbers, which are copied as they are: give no range",
        desc.format
    );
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
        memory: 0,
        parameters: Parameters { fill, ..whole_level(desc, level) },
    }
}
