//! The options with which a CUDA texture object samples an image, and their translation for the driver.

use cudarc::driver::sys::*;

use crate::types::{Component, Format, ImageDesc, Result, Target, ensure};

/// How values between texels, or between mip levels, are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest one.
    #[default]
    Nearest,
    /// A blend of the neighbours. It needs reads that give floats.
    Linear,
}

/// What a coordinate outside the image gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Address {
    /// The nearest edge.
    #[default]
    Clamp,
    /// Zeros.
    Border,
    /// The image repeats. It needs normalised coordinates.
    Wrap,
    /// The image repeats, mirrored in turn. It needs normalised coordinates.
    Mirror,
}

/// The options of a [`TextureObject`](crate::cuda::TextureObject). By default it reads the nearest texel, clamps, counts
/// coordinates in texels, and gives what a GL shader would get: floats from 0 to 1 for normalised formats, decoded if
/// they are sRGB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Sampler {
    filter: Filter,
    address: Address,
    normalized_coordinates: bool,
    raw_values: bool,
    mipmaps: Option<Filter>,
}

impl Sampler {
    /// Sets the filter within a level.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Sets what lies outside the image, on every axis.
    pub fn address(self, address: Address) -> Self {
        Self { address, ..self }
    }

    /// Coordinates run from 0 to 1.
    pub fn normalized_coordinates(self) -> Self {
        Self { normalized_coordinates: true, ..self }
    }

    /// Normalised formats give their stored integers.
    pub fn raw_values(self) -> Self {
        Self { raw_values: true, ..self }
    }

    /// Covers all the image's levels, for `tex2DLod` and its like, with this filter between them. It needs a view of
    /// level 0, and implies normalised coordinates.
    pub fn mipmaps(self, filter: Filter) -> Self {
        Self { mipmaps: Some(filter), ..self.normalized_coordinates() }
    }

    /// A number that only equal samplers share. It is never 0, which stands for a surface.
    pub(super) fn key(&self) -> u64 {
        let mipmaps = self.mipmaps.map_or(0, |filter| filter as u64 + 1);
        [self.filter as u64, self.address as u64, self.normalized_coordinates.into(), self.raw_values.into(), mipmaps]
            .into_iter()
            .fold(1, |key, part| key << 4 | part)
    }

    pub(super) fn uses_levels(&self, desc: &ImageDesc) -> bool {
        self.mipmaps.is_some() && desc.levels > 1
    }

    pub(super) fn describe(&self, desc: &ImageDesc, level: u32) -> Result<CUDA_TEXTURE_DESC> {
        let component = desc.format.component();
        let integers =
            component.is_integer() || (self.raw_values && matches!(component, Component::Unorm8 | Component::Unorm16));
        let linear = self.filter == Filter::Linear || self.mipmaps == Some(Filter::Linear);
        ensure!(
            !(integers && linear),
            InvalidArgument,
            "these reads of {:?} give integers, which cannot be filtered: choose the filter Nearest",
            desc.format
        );
        // Without normalised coordinates the driver would silently clamp instead.
        let repeats = matches!(self.address, Address::Wrap | Address::Mirror);
        ensure!(
            !repeats || self.normalized_coordinates,
            InvalidArgument,
            "the address mode {:?} needs normalized coordinates",
            self.address
        );
        ensure!(
            self.mipmaps.is_none() || level == 0,
            InvalidArgument,
            "sampling mipmaps needs level 0, not level {level}"
        );

        let filter = |filter| match filter {
            Filter::Nearest => CUfilter_mode::CU_TR_FILTER_MODE_POINT,
            Filter::Linear => CUfilter_mode::CU_TR_FILTER_MODE_LINEAR,
        };
        // A cube map turns a direction into a point from 0 to 1 on one face, so its coordinates are always normalised.
        let normalized = self.normalized_coordinates || desc.target == Target::CubeMap;
        let flag = |on: bool, flag: u32| if on { flag } else { 0 };
        Ok(CUDA_TEXTURE_DESC {
            addressMode: [match self.address {
                Address::Clamp => CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP,
                Address::Border => CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER,
                Address::Wrap => CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP,
                Address::Mirror => CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR,
            }; 3],
            filterMode: filter(self.filter),
            flags: flag(integers, CU_TRSF_READ_AS_INTEGER)
                | flag(normalized, CU_TRSF_NORMALIZED_COORDINATES)
                | flag(desc.format == Format::Srgb8Alpha8 && !integers, CU_TRSF_SRGB),
            maxAnisotropy: 1,
            mipmapFilterMode: filter(self.mipmaps.unwrap_or_default()),
            mipmapLevelBias: 0.0,
            minMipmapLevelClamp: 0.0,
            maxMipmapLevelClamp: if self.uses_levels(desc) { (desc.levels - 1) as f32 } else { 0.0 },
            borderColor: [0.0; 4],
            reserved: [0; 12],
        })
    }
}
