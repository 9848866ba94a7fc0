//! The kernel on another stream than the hand-off, and the ways to join the two.

use anyhow::Result;
use glshare::cudarc::driver::CudaStream;
use glshare::{Device, Route, Routing};
use glshare_testkit::rig::{TestDevice, Worker};

use crate::Bench;
use crate::measure::{Contender, Table};
use crate::raw::{Raw, Textures};
use crate::work::Work;

const WORK: Work = Work::FULL_HD;

/// Makes the second stream's later work wait for the first's so far.
type Join = fn(&CudaStream, &CudaStream) -> Result<()>;

const BY_EVENT: Join = |first, second| Ok(second.wait(&first.record_event(None)?)?);
const ON_HOST: Join = |first, _| Ok(first.synchronize()?);

fn joined<'a>(bench: &'a Bench, name: &str, before: Join, after: Join) -> Contender<'a> {
    Contender::or_failed(name, |name| {
        let (own, other) = (&bench.worker.stream, bench.device.context().new_stream()?);
        let (mut maps, kernels, set) = (Raw::new(own)?, Raw::new(&other)?, Textures::new(1, WORK.size)?);
        let mut stamps = 0..;
        Ok(Contender::new(name, move |frames| {
            for stamp in stamps.by_ref().take(frames as usize) {
                maps.map(&set.resources)?;
                let surface = maps.surface(&set.resources[0])?;
                before(own, &other)?;
                kernels.stamp(surface, WORK.size, stamp)?;
                after(&other, own)?;
                maps.unmap(&set.resources)?;
                bench.check(set.textures[0].0, WORK, stamp);
            }
            bench.drain(frames)?;
            maps.destroy_surfaces()
        }))
    })
}

/// As a library that the step calls would do it: glshare does not see the second stream.
fn forked_and_paced<'a>(bench: &'a Bench, route: Route) -> Contender<'a> {
    Contender::or_failed(&format!("glshare map, {route}, joined by events, paced"), |name| {
        let (own, other) = (&bench.worker.stream, bench.device.context().new_stream()?);
        let device = bench.device.reopen(bench.device.gl())?.with_routing(Routing::Only(route));
        device.set_paced(true);
        let (mut texture, kernels) = (device.create_texture(&WORK.desc())?, Raw::new(&other)?);
        Ok(bench.repeating(name, WORK, move |stamp| {
            let mut mapped = device.map(texture.overwrite(), own)?;
            BY_EVENT(own, &other)?;
            kernels.stamp(mapped.views().surface()?.raw(), WORK.size, stamp)?;
            BY_EVENT(&other, own)?;
            mapped.unmap()?;
            bench.check(texture.gl_name(), WORK, stamp);
            Ok(())
        }))
    })
    .at_most(1.1, "glshare map, registered")
}

pub fn run(bench: &Bench) -> Result<()> {
    let strayed = Contender::or_failed("glshare, a view used on the second stream", |name| {
        let (mut texture, other) = (bench.on(Route::Registered).create_texture(&WORK.desc())?, bench.device.worker()?);
        Ok(bench.repeating(name, WORK, move |stamp| {
            let mut mapped = bench.device.map(texture.overwrite(), &bench.worker.stream)?;
            other.stamp(&mut mapped.views(), stamp)?;
            mapped.unmap()?;
            bench.check(texture.gl_name(), WORK, stamp);
            Ok(())
        }))
    });
    Table::new("A kernel on a second stream, 1920x1080")
        .with([
            joined(bench, "raw, joined by events", BY_EVENT, BY_EVENT),
            joined(bench, "raw, an event before it and a host wait after", BY_EVENT, ON_HOST),
            joined(bench, "raw, a host wait before it and an event after", ON_HOST, BY_EVENT),
            strayed,
            bench.mapped(Route::Registered, WORK),
        ])
        .with(bench.routes().into_iter().filter(|&route| route != Route::Staged).map(|it| forked_and_paced(bench, it)))
        .run()
}
