//! A map of a buffer on CUDA.

use anyhow::Result;
use glshare::cudarc::driver::PushKernelArg;
use glshare::{Device, Route};
use glshare_testkit::kernels::grid;

use crate::Bench;
use crate::measure::{Contender, Table};
use crate::raw::{GlBuffer, Raw, Resource};
use crate::work::Work;

const WORK: Work = Work::FULL_HD;

/// Queues the stamping of a whole frame at `$to`, inside the caller's `unsafe` block.
macro_rules! stamp {
    ($worker:expr, $to:expr, $stamp:expr) => {{
        let [width, height] = WORK.size;
        let mut launch = $worker.stream.launch_builder(&$worker.kernels.stamp_linear);
        launch.arg($to).arg(&width).arg(&height).arg(&$stamp).launch(grid(width, height))
    }};
}

fn by_hand<'a>(bench: &'a Bench) -> Contender<'a> {
    Contender::or_failed("raw map, pointer, kernel, unmap", |name| {
        let (raw, buffer) = (Raw::new(&bench.worker.stream)?, GlBuffer::new(4 * WORK.texels()));
        // In the order of destruction.
        let shared = ([Resource::register_buffer(&buffer)?], buffer);
        Ok(bench.repeating(name, WORK, move |stamp| {
            let (resources, buffer) = &shared;
            raw.map(resources)?;
            let pointer = resources[0].pointer()?;
            // SAFETY: these are the kernel's arguments, and the mapped buffer holds a frame.
            unsafe { stamp!(bench.worker, &pointer, stamp) }?;
            raw.unmap(resources)?;
            bench.stamps.check_buffer(buffer.0, WORK.size, stamp)
        }))
    })
}

fn mapped<'a>(bench: &'a Bench, route: Route) -> Contender<'a> {
    Contender::or_failed(&format!("glshare map, {route}"), |name| {
        let mut buffer = bench.on(route).create_buffer::<u32>(WORK.texels())?;
        Ok(bench.repeating(name, WORK, move |stamp| {
            let mut mapped = bench.device.map(buffer.overwrite(), &bench.worker.stream)?;
            // SAFETY: these are the kernel's arguments, and the view holds a frame.
            unsafe { stamp!(bench.worker, &mut mapped.views(), stamp) }?;
            mapped.unmap()?;
            bench.stamps.check_buffer(buffer.gl_name(), WORK.size, stamp)
        }))
    })
}

pub fn run(bench: &Bench) -> Result<()> {
    let maps = bench.routes().into_iter().map(|route| mapped(bench, route));
    Table::new("Map, a buffer of 1920x1080 words").frames(300).with([by_hand(bench)]).with(maps).run()
}
