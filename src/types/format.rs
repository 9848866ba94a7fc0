//! Texel formats as devices see them. `sys::gl` maps GL's internal formats onto these.

/// How one channel is stored. The tables of GL's formats rely on the order of the variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Component {
    Unorm8,
    Unorm16,
    F16,
    F32,
    U8,
    U16,
    U32,
    I8,
    I16,
    I32,
}

impl Component {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Unorm8 | Self::U8 | Self::I8 => 1,
            Self::Unorm16 | Self::F16 | Self::U16 | Self::I16 => 2,
            Self::F32 | Self::U32 | Self::I32 => 4,
        }
    }

    /// Whether shaders see whole numbers, which cannot be filtered.
    pub(crate) fn is_integer(self) -> bool {
        !matches!(self, Self::Unorm8 | Self::Unorm16 | Self::F16 | Self::F32)
    }
}

macro_rules! formats {
    ($($component:ident: $r:ident $rg:ident $rgba:ident,)+) => {
        /// A texel as a device sees it. The names follow GL's sized internal formats.
        ///
        /// A registered texture reports the format that kernels must use, which is not always GL's own: RGB has four
        /// channels (the fourth reads as opaque, and GL ignores what is written to it), luminance, alpha and intensity have one, and depth is
        /// `R32F`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Format {
            $(
                #[doc = concat!("One channel of `", stringify!($component), "`.")]
                $r,
                #[doc = concat!("Two channels of `", stringify!($component), "`.")]
                $rg,
                #[doc = concat!("Four channels of `", stringify!($component), "`.")]
                $rgba,
            )+
            /// `Rgba8` whose colours GL decodes from sRGB. Surfaces and copies see the encoded bytes.
            Srgb8Alpha8,
        }

        impl Format {
            /// Every format.
            pub const ALL: &[Format] = &[$(Self::$r, Self::$rg, Self::$rgba,)+ Self::Srgb8Alpha8];

            /// The number of channels: 1, 2 or 4.
            pub fn channels(self) -> usize {
                match self {
                    $(Self::$r)|+ => 1,
                    $(Self::$rg)|+ => 2,
                    $(Self::$rgba)|+ | Self::Srgb8Alpha8 => 4,
                }
            }

            pub(crate) fn component(self) -> Component {
                match self {
                    $(Self::$r | Self::$rg | Self::$rgba => Component::$component,)+
                    Self::Srgb8Alpha8 => Component::Unorm8,
                }
            }

            /// The smallest linear format with at least this many channels.
            pub(crate) fn holding(component: Component, channels: usize) -> Self {
                match (component, channels) {
                    $(
                        (Component::$component, 1) => Self::$r,
                        (Component::$component, 2) => Self::$rg,
                        (Component::$component, _) => Self::$rgba,
                    )+
                }
            }
        }
    };
}

formats! {
    Unorm8: R8 Rg8 Rgba8,
    Unorm16: R16 Rg16 Rgba16,
    F16: R16F Rg16F Rgba16F,
    F32: R32F Rg32F Rgba32F,
    U8: R8Ui Rg8Ui Rgba8Ui,
    U16: R16Ui Rg16Ui Rgba16Ui,
    U32: R32Ui Rg32Ui Rgba32Ui,
    I8: R8I Rg8I Rgba8I,
    I16: R16I Rg16I Rgba16I,
    I32: R32I Rg32I Rgba32I,
}

impl Format {
    /// The size of one texel in bytes.
    pub fn texel_size(self) -> usize {
        self.channels() * self.component().size()
    }
}
