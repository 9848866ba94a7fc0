//! One frame after another on CUDA: a map, and a ping-pong.

use anyhow::{Result, ensure};
use glshare::{Cuda, Device, Route};
use glshare_testkit::allocations;

use crate::Bench;
use crate::measure::{Contender, Table};
use crate::raw::{Raw, Textures};
use crate::sweeps::ByHand;
use crate::work::{Work, submit_frame};

const WORK: Work = Work::FULL_HD;

/// Hand-written: stamps textures, `per_map` of them under each map call, and has GL check each batch.
pub fn raw_stamps<'a>(bench: &'a Bench, name: &str, work: Work, per_map: u32) -> Contender<'a> {
    Contender::or_failed(name, |name| {
        let count = per_map.max(work.count);
        let (mut raw, set) = (Raw::new(&bench.worker.stream)?, Textures::new(count, work.size)?);
        let mut stamp = 0;
        Ok(Contender::new(name, move |frames| {
            let checks = frames * work.count;
            for _ in 0..checks / count {
                let first = stamp;
                (0..count / work.count).for_each(|_| bench.clock.frame_starts());
                for batch in set.resources.chunks(per_map as usize) {
                    raw.map(batch)?;
                    for resource in batch {
                        let surface = raw.surface(resource)?;
                        raw.stamp(surface, work.size, stamp)?;
                        stamp += 1;
                    }
                    raw.unmap(batch)?;
                }
                for (texture, stamp) in set.textures.iter().zip(first..) {
                    bench.check(texture.0, work, stamp);
                    if (stamp - first + 1) % work.count == 0 {
                        bench.clock.gl_ends_frame();
                        submit_frame();
                    }
                }
            }
            bench.drain(checks)?;
            raw.destroy_surfaces()
        }))
    })
}

impl ByHand for Cuda {
    fn by_hand<'a>(bench: &'a Bench, work: Work) -> Contender<'a> {
        if bench.routes().contains(&Route::Registered) {
            raw_stamps(bench, "raw map, surface, kernel, unmap", work, work.count)
        } else {
            crate::staged::by_hand(bench, work)
        }
    }
}

pub fn map(bench: &Bench) -> Result<()> {
    let maps = [bench.mapped(Route::Registered, WORK).goal(1.0 / 1.02), bench.mapped(Route::External, WORK)];
    Table::new("Map, 1920x1080").frames(300).with([Cuda::by_hand(bench, WORK)]).with(maps).run()?;

    // cudarc's launch builder allocates its own list of arguments, so this launches by hand.
    let (raw, mut texture) =
        (Raw::new(&bench.worker.stream)?, bench.on(Route::Registered).create_texture(&WORK.desc())?);
    let mut frame = |frame| -> Result<u64> {
        let before = allocations::count();
        let mut mapped = bench.device.map(texture.overwrite(), &bench.worker.stream)?;
        raw.stamp(mapped.views().surface()?.raw(), WORK.size, frame)?;
        mapped.unmap()?;
        bench.check(texture.gl_name(), WORK, frame);
        Ok(allocations::count() - before)
    };
    frame(0)?;
    let allocated = (1..=1000).map(frame).sum::<Result<u64>>()?;
    bench.drain(1001)?;
    println!("  heap allocations in 1000 registered frames after the first: {allocated}");
    ensure!(allocated == 0, "a steady frame allocated");
    Ok(())
}

pub fn ping_pong(bench: &Bench) -> Result<()> {
    let (mut raw, pair) = (Raw::new(&bench.worker.stream)?, Textures::new(2, WORK.size)?);
    pair.textures[0].upload(WORK.size, &WORK.stamped(0).collect::<Vec<_>>());
    let mut frame = 0;
    let textbook = Contender::new("textbook: map both, surfaces, launch, unmap", move |frames| {
        for _ in 0..frames {
            let (from, to) = (frame as usize % 2, 1 - frame as usize % 2);
            raw.map(&pair.resources)?;
            let surfaces = (raw.surface(&pair.resources[from])?, raw.surface(&pair.resources[to])?);
            raw.advance(surfaces.0, surfaces.1, WORK.size)?;
            raw.unmap(&pair.resources)?;
            frame += 1;
            bench.check(pair.textures[to].0, WORK, frame);
            submit_frame();
        }
        bench.drain(frames)?;
        raw.destroy_surfaces()
    });
    let deep = |(depth, goal)| {
        bench.ping_pong(&format!("glshare PingPong, depth {depth}"), Route::External, WORK, depth).goal(goal)
    };
    Table::new("Ping-pong, 1920x1080")
        .frames(800)
        .with([textbook])
        .with([(2, 1.8), (4, 3.0), (16, 6.0)].map(deep))
        .run()
}
