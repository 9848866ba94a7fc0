//! Brings a texture's mip levels to the GPU, for `GlWorkarounds::keeps_unsampled_levels_on_the_host`.

use super::name::{Name, Namespace};
use super::object::GlImage;
use super::state::Binding;
use super::{Current, raw};
use crate::types::{Target, report};

impl Current<'_> {
    /// Makes the driver put every level of the app's texture in the GPU's memory. It changes no texel and no parameter.
    ///
    /// The base level that matters may be that of another texture, of which this one is a view, and GL does not say
    /// which textures are views. So this is done for all immutable storage that has several levels.
    pub(crate) fn make_levels_resident(self, image: &GlImage) {
        let is_needed = self.workarounds().keeps_unsampled_levels_on_the_host && self.immutable_levels(image) > 1;
        if !is_needed || !self.caps().bindless_views {
            return;
        }
        let (desc, target) = (image.desc, image.desc.target.gl_enum());
        let layers = if desc.target == Target::Texture3D { 1 } else { desc.depth };
        let made = self.checked(format_args!("sampling every level of {image}"), || {
            // A handle fixes its texture's parameters for good, so it is taken from a view that is then deleted.
            let view = Name::generate(self, Namespace::Texture);
            // SAFETY: the context has the functions, and no memory is passed.
            unsafe {
                self.TextureView(view.get(), target, image.name, image.native.internal, 0, desc.levels, 0, layers);
                let _binding = Binding::new(self, target, view.get());
                self.TexParameteri(target, raw::TEXTURE_MIN_FILTER, raw::NEAREST_MIPMAP_NEAREST as i32);
                self.TexParameteri(target, raw::TEXTURE_MAG_FILTER, raw::NEAREST as i32);
                self.TexParameteri(target, raw::TEXTURE_MAX_LEVEL, desc.levels as i32 - 1);
                let handle = self.GetTextureHandleARB(view.get());
                self.MakeTextureHandleResidentARB(handle);
                self.MakeTextureHandleNonResidentARB(handle);
            }
            Ok(())
        });
        report("bringing a texture's levels to the GPU", made);
    }
}
