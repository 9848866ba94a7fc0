//! Which calls make the host wait, when GL or a stream has work pending.

use anyhow::Result;
use glshare::{Device, Route};
use glshare_testkit::rig::Worker;

use crate::Bench;
use crate::raw::{GlTexture, Raw, Resource};
use crate::timing::{percentile, timed};
use crate::work::Work;

const PENDING_MICROS: u32 = 50_000;
const COLUMNS: [&str; 4] = ["none", "GL", "same stream", "other stream"];
const FIGURES: [&str; 4] = ["idle_us", "behind_gl_us", "behind_stream_us", "behind_other_stream_us"];

/// Rounds of GL's delay shader that take about as long as the delay kernel.
fn calibrate(bench: &Bench) -> Result<u32> {
    const TRIAL: u32 = 1_000_000;
    let trial = || {
        bench.stamps.delay(TRIAL);
        bench.drain(0)
    };
    trial()?;
    Ok((f64::from(TRIAL) * f64::from(PENDING_MICROS) / timed(trial)?.0) as u32)
}

pub fn run(bench: &Bench) -> Result<()> {
    let (other, rounds) = (bench.device.context().new_stream()?, calibrate(bench)?);
    let idle = || -> Result<()> {
        bench.drain(0)?;
        Ok(other.synchronize()?)
    };
    // Times one call, with both sides idle but for the work of one column.
    let time = |column: usize, call: &mut dyn FnMut() -> Result<()>| -> Result<f64> {
        idle()?;
        match COLUMNS[column] {
            "GL" => {
                bench.stamps.delay(rounds);
                // SAFETY: the context is current.
                unsafe { gl::Flush() };
            }
            "same stream" => bench.worker.delay(PENDING_MICROS)?,
            "other stream" => bench.worker.kernels.delay(&other, PENDING_MICROS)?,
            _ => {}
        }
        Ok(timed(call)?.0)
    };
    // Prints the calls that `life` times, in its order.
    let table = |names: &[&str], life: &mut dyn FnMut(usize) -> Result<Vec<f64>>| -> Result<()> {
        let runs =
            (0..COLUMNS.len()).map(|column| (0..3).map(|_| life(column)).collect()).collect::<Result<Vec<Vec<_>>>>()?;
        for (row, name) in names.iter().enumerate() {
            let median =
                |runs: &Vec<Vec<f64>>| percentile(&mut runs.iter().map(|run| run[row]).collect::<Vec<_>>(), 0.5);
            let figures = FIGURES.into_iter().zip(runs.iter().map(median));
            crate::report::record("What blocks the host", None, name, figures);
            println!("  {name:<44}{}", runs.iter().map(|runs| format!("{:>14.0}", median(runs))).collect::<String>());
        }
        Ok(())
    };

    println!("\nµs on the host with {} ms of work pending, median of 3", PENDING_MICROS / 1000);
    println!("  {:<44}{}", "", COLUMNS.map(|name| format!("{name:>14}")).concat());
    table(&["waiting for all of it"], &mut |column| Ok(vec![time(column, &mut || idle())?]))?;

    let (mut raw, texture) = (Raw::new(&bench.worker.stream)?, GlTexture::new(Work::FULL_HD.size));
    table(&["register", "map", "create surface", "unmap", "destroy surface", "unregister"], &mut |column| {
        let mut resources = Vec::new();
        Ok(vec![
            time(column, &mut || Resource::register(&texture).map(|resource| resources.push(resource)))?,
            time(column, &mut || raw.map(&resources))?,
            time(column, &mut || raw.surface(&resources[0]).map(drop))?,
            time(column, &mut || raw.unmap(&resources))?,
            time(column, &mut || raw.destroy_surfaces())?,
            time(column, &mut || {
                resources.clear();
                Ok(())
            })?,
        ])
    })?;

    for &route in Route::ALL {
        let mut texture = bench.on(route).create_texture(&Work::FULL_HD.desc())?;
        table(&[&format!("glshare map, surface and unmap, {route}")], &mut |column| {
            let mut frame = || {
                let mut mapped = bench.device.map(texture.read_write(), &bench.worker.stream)?;
                mapped.views().surface()?;
                Ok(mapped.unmap()?)
            };
            Ok(vec![time(column, &mut frame)?])
        })?;
    }
    idle()
}
