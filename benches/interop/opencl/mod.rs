//! OpenCL's map and ping-pong, on each route that it has with this GL.

mod raw;

use anyhow::Result;
use glshare::{Device, OpenCl, Route};
use glshare_testkit::opencl::is_cpu;

use self::raw::{Job, Waits};
use crate::measure::{Contender, Table};
use crate::sweeps::ByHand;
use crate::work::Work;

const WORK: Work = Work::FULL_HD;

type Bench<'a> = crate::Bench<'a, OpenCl>;

/// The hand-written ways to do a job, the first of which is right on every driver.
fn by_hand<'a>(bench: &'a Bench, job: Job, work: Work) -> Vec<Contender<'a>> {
    if !raw::shares_with_gl(bench.device.context()) {
        let name = "raw kernel, clEnqueueReadBuffer, glTexSubImage2D";
        return vec![Contender::or_failed(name, |name| raw::through_host(bench, name, job, work))];
    }
    let shared = |name, waits| Contender::or_failed(name, |name| raw::shared(bench, name, job, work, waits));
    let mut contenders = vec![shared("raw glFinish, acquire, kernel, release, clFinish", Waits::OnHost)];
    if bench.device.device().extensions().is_ok_and(|list| list.contains("cl_khr_gl_event")) {
        contenders.push(shared("raw acquire, kernel, release", Waits::InDriver));
    }
    contenders
}

impl ByHand for OpenCl {
    fn by_hand<'a>(bench: &'a Bench, work: Work) -> Contender<'a> {
        by_hand(bench, Job::Stamp, work).swap_remove(0)
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    let (shares, routes) = (raw::shares_with_gl(bench.device.context()), bench.routes());
    // A baseline that goes through the host is many times slower.
    let frames = match (shares, is_cpu(&bench.device)? || !bench.device.gl().renderer().contains("NVIDIA")) {
        (true, _) => 128,
        (false, false) => 48,
        (false, true) => 3,
    };
    let chosen = bench.device.create_texture(&WORK.desc())?.route();
    let mapped = |&route| bench.mapped(route, WORK).goal((shares && route == chosen).then_some(1.0));
    let table = Table::new("OpenCL map, 1920x1080").frames(frames).with(by_hand(bench, Job::Stamp, WORK));
    let map = table.with(routes.iter().map(mapped)).run();

    let mut table = Table::new("OpenCL ping-pong, 1920x1080").frames(frames).with(by_hand(bench, Job::Advance, WORK));
    for &route in routes.iter().filter(|&&route| route != Route::Staged || !shares) {
        // The other routes rotate two textures, whatever depth is asked for.
        let depths: &[usize] = if route == Route::External { &[2, 4, 16] } else { &[2] };
        table = table.with(depths.iter().map(|&depth| {
            let name = format!("glshare PingPong, {route}, depth {depth}");
            bench.ping_pong(&name, route, WORK, depth).goal((shares && depth == 4).then_some(3.0))
        }));
    }
    map.and(table.run())
}
