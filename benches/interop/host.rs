//! The CPU as the device, which needs no GPU.

use anyhow::Result;
use glshare::{Host, Route};

use crate::Bench;
use crate::measure::{Contender, Table};
use crate::raw::GlTexture;
use crate::sweeps::ByHand;
use crate::work::Work;

impl ByHand for Host {
    fn by_hand<'a>(bench: &'a Bench<'_, Self>, work: Work) -> Contender<'a> {
        let textures: Vec<_> = (0..work.count).map(|_| GlTexture::new(work.size)).collect();
        let mut texels = vec![0; work.texels()];
        bench.repeating("fill a vector, glTexSubImage2D", work, move |first| {
            for (texture, stamp) in textures.iter().zip(first..) {
                texels.iter_mut().zip(work.stamped(stamp)).for_each(|(texel, word)| *texel = word);
                texture.upload(work.size, &texels);
                bench.check(texture.0, work, stamp);
            }
            Ok(())
        })
    }
}

pub fn run(bench: &Bench<'_, Host>) -> Result<()> {
    let contenders = [Host::by_hand(bench, Work::FULL_HD), bench.mapped(Route::Staged, Work::FULL_HD)];
    Table::new("Host, 1920x1080").frames(8).with(contenders).run()
}
