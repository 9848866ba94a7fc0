//! The conversions of `ptx/convert.cu` on the CPU, step for step, so that both give the same bits, apart from the
//! payload of a NaN.

use half::f16;

use super::memory::pointer;
use crate::hal::{Conversion, ElementType, Operation, encode};
use crate::types::{Component, ImageDesc};

/// # Safety
/// `at` must hold a value of this type.
unsafe fn load(at: *const u8, component: Component) -> f32 {
    // SAFETY: the caller's contract.
    unsafe {
        match component {
            Component::Unorm8 | Component::U8 => at.read().into(),
            Component::Unorm16 | Component::U16 => at.cast::<u16>().read().into(),
            Component::U32 => at.cast::<u32>().read() as f32,
            Component::I8 => at.cast::<i8>().read().into(),
            Component::I16 => at.cast::<i16>().read().into(),
            Component::I32 => at.cast::<i32>().read() as f32,
            Component::F16 => at.cast::<f16>().read().to_f32(),
            Component::F32 => at.cast::<f32>().read(),
        }
    }
}

/// # Safety
/// `at` must be writable, and aligned, for a value of this type.
unsafe fn store(at: *mut u8, component: Component, bits: u32) {
    // SAFETY: the caller's contract.
    unsafe {
        match component.size() {
            1 => at.write(bits as u8),
            2 => at.cast::<u16>().write(bits as u16),
            _ => at.cast::<u32>().write(bits),
        }
    }
}

/// # Safety
/// `image` must hold `desc`, and the conversion must lie within it and within its own memory.
pub(super) unsafe fn run(image: *mut u8, desc: &ImageDesc, conversion: &Conversion) {
    let p = &conversion.parameters;
    let (component, channels) = (desc.format.component(), desc.format.channels());
    let element =
        [ElementType::U8, ElementType::U16, ElementType::F16, ElementType::F32][p.element as usize].component();
    let [width, height, _] = desc.level_size(conversion.level).map(|size| size as usize);
    let (image, memory) = (image.wrapping_add(desc.level_offset(conversion.level)), pointer(conversion.memory));
    let scaled = |value: f32| value * p.scale + p.bias;

    for (layer, y) in (0..p.size[2]).flat_map(|layer| (0..p.size[1]).map(move |y| (layer, y))) {
        let image_y = p.origin[1] + if p.flip == 0 { y } else { p.size[1] - 1 - y };
        let row = ((p.origin[2] + layer) as usize * height + image_y as usize) * width + p.origin[0] as usize;
        for x in 0..p.size[0] {
            let in_image =
                |channel: usize| image.wrapping_add(((row + x as usize) * channels + channel) * component.size());
            let in_memory = |channel: usize| {
                let steps = [x.into(), y.into(), layer.into(), channel as i64];
                memory.wrapping_offset(
                    (p.offset + (0..4).map(|axis| steps[axis] * p.strides[axis]).sum::<i64>()) as isize,
                )
            };
            // SAFETY: by the caller's contract, every channel of every texel of the region is in both.
            unsafe {
                let bits = match conversion.operation {
                    Operation::Fill => p.fill,
                    Operation::ToImage => {
                        let mut texel = [0.0, 0.0, 0.0, p.opaque];
                        for (channel, value) in texel.iter_mut().enumerate().take(p.channels as usize) {
                            *value = scaled(load(in_memory(channel), element));
                        }
                        if p.channels == 1 && channels == 4 {
                            (texel[1], texel[2]) = (texel[0], texel[0]);
                        }
                        texel.map(|value| encode(value.into(), component))
                    }
                    Operation::Nv12ToImage => {
                        let chroma =
                            memory.offset((p.chroma[0] + i64::from(y / 2) * p.chroma[1] + i64::from(x & !1)) as isize);
                        let [u, v] = [0, 1].map(|index| f32::from(chroma.add(index).read()) - 128.0);
                        let (luma, w) = (scaled(in_memory(0).read().into()), p.weights);
                        [luma + w[0] * v, luma + w[1] * u + w[2] * v, luma + w[3] * u, p.opaque]
                            .map(|value| encode(value.clamp(0.0, p.opaque).into(), component))
                    }
                    Operation::FromImage => {
                        for channel in 0..p.channels as usize {
                            store(
                                in_memory(channel),
                                element,
                                encode(scaled(load(in_image(channel), component)).into(), element),
                            );
                        }
                        continue;
                    }
                };
                for (channel, bits) in bits.into_iter().enumerate().take(channels) {
                    store(in_image(channel), component, bits);
                }
            }
        }
    }
}
