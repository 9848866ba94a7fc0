//! A ping-pong and a ring in the loops that real programs have, against the textbook loop and a hand-written burst.

use anyhow::Result;
use glshare::ring::Contents;
use glshare::{Buffer, Burst, Cuda, Device, PingPong, Route, Texture};
use glshare_testkit::rig::Worker;

use crate::endings::{Ending, FrameEnd};
use crate::measure::{Contender, Table};
use crate::raw::{GlBuffer, GlTexture, Raw, Resource};
use crate::work::Work;
use crate::{Bench, processes};

const PICTURE: Work = Work::FULL_HD;
const VERTICES: Work = Work::one([1 << 16, 1]);
const TEXTBOOK: &str = "textbook: one map call a frame";

/// One kind of loop. Each frame has a picture, and may have a vertex buffer too.
#[derive(Clone, Copy)]
struct Loop<'a> {
    bench: &'a Bench<'a>,
    end: &'a FrameEnd<'a>,
    has_vertices: bool,
}

impl<'a> Loop<'a> {
    /// Runs `frames` frames. `advance` gives each one's texture and buffer, which GL checks in place of drawing them.
    fn run(self, frames: u32, stamp: &mut u32, mut advance: impl FnMut() -> Result<(u32, Option<u32>)>) -> Result<()> {
        let queued = (0..frames).try_for_each(|_| {
            let (texture, buffer) = advance()?;
            *stamp += 1;
            self.bench.check(texture, PICTURE, *stamp);
            buffer.map_or(Ok(()), |buffer| self.bench.stamps.check_buffer(buffer, VERTICES.size, *stamp))?;
            self.end.end()
        });
        queued.and(self.bench.drain(frames * (1 + u32::from(self.has_vertices))))
    }

    /// One map call for the front and the `burst` frames after it. With a burst of 1 this is the textbook loop.
    fn by_hand(self, name: &str, burst: usize) -> Contender<'a> {
        Contender::or_failed(name, |name| {
            let slots = burst + 1;
            let textures: Vec<_> = (0..slots).map(|_| GlTexture::new(PICTURE.size)).collect();
            let buffers = (0..slots).filter(|_| self.has_vertices).map(|_| GlBuffer::new(4 * VERTICES.texels()));
            let buffers: Vec<_> = buffers.collect();
            textures[0].upload(PICTURE.size, &first_frame(PICTURE));
            buffers.iter().take(1).for_each(|buffer| buffer.upload(&first_frame(VERTICES)));
            let mut raw = Raw::new(&self.bench.worker.stream)?;
            let resources =
                textures.iter().map(Resource::register).chain(buffers.iter().map(Resource::register_buffer));
            // The registrations come first, to be dropped first.
            let objects = (resources.collect::<Result<Vec<_>>>()?, textures, buffers);
            let (mut shown, mut stamp) = (0, 0);
            Ok(Contender::new(name, move |frames| {
                let (resources, textures, buffers) = &objects;
                self.run(frames, &mut stamp, || {
                    if shown % burst == 0 {
                        raw.map(resources)?;
                        let mut last = raw.surface(&resources[shown % slots])?;
                        for (from, to) in (shown..shown + burst).map(|frame| (frame % slots, (frame + 1) % slots)) {
                            let next = raw.surface(&resources[to])?;
                            raw.advance(std::mem::replace(&mut last, next), next, PICTURE.size)?;
                            if self.has_vertices {
                                let (from, to) = (resources[slots + from].pointer()?, resources[slots + to].pointer()?);
                                raw.advance_words(from, to, VERTICES.size[0])?;
                            }
                        }
                        raw.unmap(resources)?;
                    }
                    shown += 1;
                    Ok((textures[shown % slots].0, buffers.get(shown % slots).map(|buffer| buffer.0)))
                })?;
                raw.destroy_surfaces()
            }))
        })
    }

    fn ping_pong(self, name: &str, route: Route, burst: Burst) -> Contender<'a> {
        let (device, worker, mut stamp) = (self.bench.on(route), &self.bench.worker, 0);
        let depth = if let Burst::Frames(frames) = burst { frames.max(2) } else { 8 };
        Contender::or_failed(&format!("glshare, {route}, {name}"), |name| {
            if !self.has_vertices {
                let mut frames = device.create_ping_pong(&PICTURE.desc(), depth)?;
                frames.set_burst(burst)?;
                frames.front_mut().upload(0, &first_frame(PICTURE))?;
                let mut advance = move || {
                    frames.advance(worker.stream(), |last, mut next| worker.advance(&last, &mut next))?;
                    Ok((frames.front().gl_name(), None))
                };
                return Ok(Contender::new(name, move |count| self.run(count, &mut stamp, &mut advance)));
            }
            let contents = Contents::new().texture(PICTURE.desc()).buffer::<u32>(VERTICES.texels());
            let mut frames: PingPong<(Texture<Cuda>, Buffer<u32, Cuda>)> =
                device.create_ping_pong_of(&contents, depth)?;
            frames.set_burst(burst)?;
            frames.front_mut().0.upload(0, &first_frame(PICTURE))?;
            frames.front_mut().1.upload(&first_frame(VERTICES))?;
            let mut advance = move || {
                frames.advance(worker.stream(), |last, mut next| {
                    worker.advance(&last.0, &mut next.0).and_then(|()| worker.advance_buffer(&last.1, &mut next.1))
                })?;
                Ok((frames.front().0.gl_name(), Some(frames.front().1.gl_name())))
            };
            Ok(Contender::new(name, move |count| self.run(count, &mut stamp, &mut advance)))
        })
    }

    /// The vertex buffer is one object of its own, which each step takes along.
    fn taking_along(self, route: Route) -> Contender<'a> {
        Contender::or_failed(&format!("glshare, {route}, the buffer taken along"), |name| {
            let (device, worker) = (self.bench.on(route), &self.bench.worker);
            let mut frames = device.create_ping_pong(&PICTURE.desc(), 8)?;
            frames.front_mut().upload(0, &first_frame(PICTURE))?;
            let (mut vertices, mut computed, mut stamp) = (device.create_buffer::<u32>(VERTICES.texels())?, 0, 0);
            let mut advance = move || {
                frames.advance_with(vertices.overwrite(), worker.stream(), |last, mut next, vertices| {
                    computed += 1;
                    worker.advance(&last, &mut next).and_then(|()| worker.stamp_buffer(&mut vertices.views(), computed))
                })?;
                Ok((frames.front().gl_name(), Some(vertices.gl_name())))
            };
            Ok(Contender::new(name, move |count| self.run(count, &mut stamp, &mut advance)))
        })
    }

    fn contenders(self, ending: Ending) -> Vec<Contender<'a>> {
        let routes = self.bench.routes().into_iter().filter(|&route| route != Route::Staged);
        let mut all = vec![self.by_hand(TEXTBOOK, 1)];
        for (frames, with_swap, with_wait) in [(4, 2.2, 2.6), (8, 2.8, 3.7)] {
            let goal = match ending {
                // A program that a display paces would not choose to lag by several frames.
                Ending::Display => break,
                Ending::Swap if !self.has_vertices => Some(with_swap),
                Ending::Finish | Ending::ReadBack if !self.has_vertices => Some(with_wait),
                _ => None,
            };
            let (name, by_hand) = (format!("bursts of {frames}"), format!("by hand, one map call for {frames} frames"));
            all.push(self.by_hand(&by_hand, frames));
            let bursts = routes.clone().map(|route| self.ping_pong(&name, route, Burst::Frames(frames)));
            all.extend(bursts.map(|contender| contender.goal(goal).at_most(1.1, &by_hand)));
        }
        for route in routes {
            all.push(self.ping_pong("the default budget", route, Burst::default()).at_most(1.03, TEXTBOOK));
            all.extend(self.has_vertices.then(|| self.taking_along(route).at_most(1.03, TEXTBOOK)));
        }
        if ending == Ending::Swap && !self.has_vertices && self.bench.routes().contains(&Route::External) {
            let end_frame = || self.end.end();
            all.push(self.bench.fifo_ending("glshare Fifo, depth 8", Route::External, PICTURE, 8, end_frame).goal(2.2));
            all.push(processes::across(self.bench, Route::External, 8, end_frame).goal(2.2));
        }
        all
    }
}

fn first_frame(work: Work) -> Vec<u32> {
    work.stamped(0).collect()
}

pub fn run(bench: &Bench) -> Result<()> {
    let mut result = Ok(());
    for ending in Ending::ALL {
        if ending == Ending::Swap && bench.context.glx().is_none() {
            println!("\nskipped the loops that swap: they need GLSHARE_TEST_GL=glx");
            continue;
        }
        for (has_vertices, frame) in [(false, "1920x1080"), (true, "1920x1080 and a vertex buffer")] {
            let end = &FrameEnd::new(bench, ending)?;
            let contenders = Loop { bench, end, has_vertices }.contenders(ending);
            let table = Table::new(format!("A loop with {}, {frame}", ending.name()));
            let table = table.frames(if ending == Ending::Display { 12 } else { 320 });
            result = result.and(table.with(contenders.into_iter().map(|it| it.not_counting(&end.asleep))).run());
        }
    }
    result
}

/// The chart of a loop that swaps, by the length of its bursts.
pub fn by_burst(bench: &Bench) -> Result<()> {
    let ending = if bench.context.glx().is_some() { Ending::Swap } else { Ending::Finish };
    let (end, chart) = (&FrameEnd::new(bench, ending)?, format!("A 1080p ping-pong with {}", ending.name()));
    let this = Loop { bench, end, has_vertices: false };
    [1, 2, 4, 8, 16].into_iter().try_for_each(|frames| {
        let routes = bench.routes().into_iter().filter(|&route| route != Route::Staged);
        Table::new(format!("{chart}: bursts of {frames}"))
            .at(chart.clone(), "frames in a burst", frames as f64)
            .frames(160)
            .with([this.by_hand(TEXTBOOK, 1), this.by_hand("bursts by hand", frames)])
            .with(routes.map(|route| this.ping_pong("PingPong", route, Burst::Frames(frames))))
            .run()
    })
}
