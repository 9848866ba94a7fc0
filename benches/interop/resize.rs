//! A window's edge is dragged, so a ping-pong's size changes in every frame.

use anyhow::Result;
use glshare::{Device, Keep, Route};
use glshare_testkit::rig::Worker;

use crate::Bench;
use crate::measure::{Contender, Table};
use crate::raw::{Raw, Textures};
use crate::work::Work;

fn size_in(frame: u32) -> Work {
    Work::one([1920 - frame % 50 * 4, 1080])
}

fn by_hand<'a>(bench: &'a Bench) -> Contender<'a> {
    Contender::or_failed("by hand: two new textures, registered", |name| {
        let (mut raw, mut pair) = (Raw::new(&bench.worker.stream)?, None);
        Ok(bench.repeating(name, Work::FULL_HD, move |stamp| {
            bench.worker.finish()?;
            raw.destroy_surfaces()?;
            drop(pair.take());
            let (work, pair) = (size_in(stamp), pair.insert(Textures::new(2, size_in(stamp).size)?));
            raw.map(&pair.resources)?;
            let next = raw.surface(&pair.resources[1])?;
            raw.stamp(next, work.size, stamp)?;
            raw.unmap(&pair.resources)?;
            bench.check(pair.textures[1].0, work, stamp);
            Ok(())
        }))
    })
}

fn fitted<'a>(bench: &'a Bench, route: Route, keep: Keep) -> Contender<'a> {
    Contender::or_failed(&format!("glshare fit, depth 4, {route}, Keep::{keep:?}"), |name| {
        let mut frames = bench.on(route).create_ping_pong(&Work::FULL_HD.desc(), 4)?;
        Ok(bench.repeating(name, Work::FULL_HD, move |stamp| {
            let work = size_in(stamp);
            frames.fit(work.size[0], work.size[1], keep)?;
            frames.advance(bench.worker.stream(), |_, mut next| bench.worker.stamp(&mut next, stamp))?;
            bench.check(frames.front().gl_name(), work, stamp);
            Ok(())
        }))
    })
}

pub fn run(bench: &Bench) -> Result<()> {
    let routes = bench.routes().into_iter().filter(|&route| route != Route::Staged);
    let fits = routes.flat_map(|route| [Keep::Nothing, Keep::Picture].map(|keep| fitted(bench, route, keep)));
    Table::new("A new size in every frame, about 1920x1080").frames(20).with([by_hand(bench)]).with(fits).run()
}
