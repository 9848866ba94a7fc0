//! Where values lie in linear memory, and which texels they stand for.

use super::values::{Range, check_region, whole_level};
use crate::hal::{ElementType, Parameters};
use crate::types::{ImageDesc, Result, ensure, error};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Order {
    Interleaved { pitch: Option<usize> },
    Planar { pitch: Option<usize> },
    Strided([isize; 4]),
}

/// A strided view of linear memory, and the region of an image that it is copied from or to.
///
/// Offsets, pitches and strides count elements, not bytes. A layout is checked when it is used.
///
/// ```
/// // A network's CHW output, from -1 to 1 with its top row first, for the corner of a texture that GL draws upright.
/// let layout = glshare::Layout::planar(640, 480, 3).range(-1.0, 1.0).flipped().at(16, 16, 0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Layout {
    pub(super) size: [u32; 3],
    pub(super) channels: u32,
    order: Order,
    offset: usize,
    origin: [u32; 3],
    flip: bool,
    bgr: bool,
    boolean: bool,
    pub(super) range: Range,
}

impl Layout {
    fn new(width: u32, height: u32, channels: u32, order: Order) -> Self {
        let (offset, origin, flip, bgr, boolean) = Default::default();
        Self { size: [width, height, 1], channels, order, offset, origin, flip, bgr, boolean, range: Range::Usual }
    }

    /// HWC: a texel's 1 to 4 channels lie together.
    pub fn interleaved(width: u32, height: u32, channels: u32) -> Self {
        Self::new(width, height, channels, Order::Interleaved { pitch: None })
    }

    /// CHW: each of 1 to 4 channels is a plane of its own.
    pub fn planar(width: u32, height: u32, channels: u32) -> Self {
        Self::new(width, height, channels, Order::Planar { pitch: None })
    }

    /// Any other arrangement: `strides` lead to the next texel, row, layer and channel, and may be negative.
    pub fn strided(width: u32, height: u32, channels: u32, strides: [isize; 4]) -> Self {
        Self::new(width, height, channels, Order::Strided(strides))
    }

    /// Rows start this many elements apart.
    pub fn row_pitch(mut self, elements: usize) -> Self {
        match &mut self.order {
            Order::Interleaved { pitch } | Order::Planar { pitch } => *pitch = Some(elements),
            Order::Strided(strides) => strides[1] = elements.try_into().unwrap_or(isize::MAX),
        }
        self
    }

    /// This many pictures follow one another, for the slices, layers or faces of an image.
    pub fn layers(mut self, layers: u32) -> Self {
        self.size[2] = layers;
        self
    }

    /// The first value is this many elements into the memory.
    pub fn offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// The region starts at this texel and layer, not at 0.
    pub fn at(self, x: u32, y: u32, layer: u32) -> Self {
        Self { origin: [x, y, layer], ..self }
    }

    /// The first row in memory is the last row of the region.
    pub fn flipped(self) -> Self {
        Self { flip: true, ..self }
    }

    /// The memory has blue first and red third, as OpenCV's images do. A fourth channel is still alpha.
    pub fn bgr(self) -> Self {
        Self { bgr: true, ..self }
    }

    /// The memory's `u8` values are booleans: any but 0 stands for 1, and a copy to them writes only 0 and 1.
    /// `bytemuck::cast_slice` gives the bytes of a slice of `bool`.
    pub fn boolean(self) -> Self {
        Self { boolean: true, ..self }
    }

    /// `low` in memory is 0 in the image, and `high` is 1. Without this they are 0 and the type's greatest value for
    /// integers of 8 and 16 bits, and otherwise 0 and 1; but wider integers need a range to meet a normalised format.
    /// Integer formats take no range: their values are copied as they are.
    pub fn range(self, low: f32, high: f32) -> Self {
        Self { range: Range::Given(low, high), ..self }
    }

    /// The range of a source is from its least finite value to its greatest, over all its channels and layers. The
    /// device finds them in each copy, and the host does not wait for that. A constant source becomes 0.
    pub fn auto_range(self) -> Self {
        Self { range: Range::Automatic, ..self }
    }

    /// What the memory's elements mean, if they are stored as `stored`.
    pub(super) fn element(&self, stored: ElementType) -> Result<ElementType> {
        let is_byte = matches!(stored, ElementType::U8 | ElementType::Bool);
        ensure!(is_byte || !self.boolean, InvalidArgument, "booleans are bytes, and the memory holds {stored:?}");
        Ok(if self.boolean { ElementType::Bool } else { stored })
    }

    /// Splits the layout into its layers, which must be `count`, for as many images.
    pub(crate) fn split(&self, count: usize, is_destination: bool) -> Result<impl Iterator<Item = Result<Self>>> {
        let (stride, layers) = self.axes()[2];
        ensure!(
            layers == count as i128,
            InvalidArgument,
            "the layout has {layers} layers for {count} images: give it one layer for each image"
        );
        if is_destination {
            self.check_distinct()?;
        }
        Ok((0..layers).map(move |layer| {
            let first = self.offset as i128 + layer * stride;
            let outside = |_| error!(InvalidArgument, "layer {layer} starts at element {first}, outside the memory");
            Ok(self.layers(1).offset(first.try_into().map_err(outside)?))
        }))
    }

    /// The stride and the length of each axis: texels, rows, layers and channels. Nothing here can overflow.
    pub(super) fn axes(&self) -> [(i128, i128); 4] {
        let [width, height, layers] = self.size.map(i128::from);
        let channels = i128::from(self.channels.min(4));
        let rows = |pitch: Option<usize>, tight| pitch.map_or(tight, |pitch| pitch as i128);
        let [x, y, layer, channel] = match self.order {
            Order::Interleaved { pitch } => {
                let row = rows(pitch, width * channels);
                [channels, row, row * height, 1]
            }
            Order::Planar { pitch } => {
                let row = rows(pitch, width);
                [1, row, row * height * channels, row * height]
            }
            Order::Strided(strides) => strides.map(|stride| stride as i128),
        };
        [(x, width), (y, height), (layer, layers), (channel, channels)]
            .map(|(stride, len)| (stride.clamp(i64::MIN.into(), i64::MAX.into()), len))
    }

    pub(super) fn first(&self) -> usize {
        self.offset
    }

    /// Checks the layout against a level and `len` elements of memory, and turns it into a kernel's parameters.
    pub(super) fn place(&self, desc: &ImageDesc, level: u32, element: ElementType, len: usize) -> Result<Parameters> {
        let (Self { size, channels, origin, .. }, whole) = (*self, whole_level(desc, level));
        let most = whole.image_channels;
        ensure!(
            (1..=most).contains(&channels),
            InvalidArgument,
            "the layout has {channels} channels, and {:?} takes 1 to {most}",
            desc.format
        );
        ensure!(!self.bgr || channels >= 3, InvalidArgument, "BGR has 3 or 4 channels, and the layout has {channels}");
        check_region(desc, level, origin, size)?;
        let axes = self.axes();
        if let Order::Interleaved { pitch: Some(pitch) } | Order::Planar { pitch: Some(pitch) } = self.order {
            let row = axes[0].0 * axes[0].1;
            ensure!(pitch as i128 >= row, InvalidArgument, "a row has {row} elements, more than its pitch of {pitch}");
        }
        let reach = |side: fn(i128, i128) -> i128| {
            self.offset as i128 + axes.iter().map(|(stride, len)| side(stride * (len - 1), 0)).sum::<i128>()
        };
        let (first, last) = (reach(i128::min), reach(i128::max));
        ensure!(
            first >= 0 && last < len as i128,
            InvalidArgument,
            "the layout reaches from element {first} to element {last}, but the memory has {len} elements of \
             {element:?}: check the element type, the size and the strides"
        );

        // What is within the memory fits in 64 bits; the stride of an axis of length 1 need not, and is never used.
        let bytes = element.size() as i128;
        let strides = axes.map(|(stride, len)| if len == 1 { 0 } else { (stride * bytes) as i64 });
        let offset = (self.offset as i128 * bytes) as i64;
        Ok(Parameters {
            offset,
            strides,
            origin,
            size,
            flip: self.flip.into(),
            element,
            bgr: self.bgr.into(),
            channels,
            ..whole
        })
    }

    /// Checks that no two values share an element, as they must not in a destination.
    pub(super) fn check_distinct(&self) -> Result<()> {
        let mut axes = self.axes().map(|(stride, len)| (stride.abs(), len));
        axes.sort_unstable();
        let mut span = 0;
        for (stride, len) in axes.into_iter().filter(|&(_, len)| len > 1) {
            ensure!(
                stride > span,
                InvalidArgument,
                "a stride of {stride} lies within the {} elements that shorter ones span, so writes would overlap",
                span + 1
            );
            span += stride * (len - 1);
        }
        Ok(())
    }
}
