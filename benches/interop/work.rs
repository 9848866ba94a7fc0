//! The work of one frame, and glshare's ways to do it on any device and route. Each stamps textures on the device, and has GL check them.

use std::thread;

use anyhow::Result;
use glshare::ring::{Contents, Delivery};
use glshare::{Format, ImageDesc, Route, Texture};
use glshare_testkit::rig::{TestDevice, Worker};
use glshare_testkit::stamp;

use crate::Bench;
use crate::measure::Contender;

/// What one frame is: this many RGBA8 textures of this size.
#[derive(Clone, Copy)]
pub struct Work {
    pub size: [u32; 2],
    pub count: u32,
}

impl Work {
    pub const FULL_HD: Self = Self::one([1920, 1080]);
    pub const UHD: Self = Self::one([3840, 2160]);

    pub const fn one(size: [u32; 2]) -> Self {
        Self { size, count: 1 }
    }

    pub fn desc(self) -> ImageDesc {
        ImageDesc::new_2d(self.size[0], self.size[1], Format::Rgba8)
    }

    pub fn texels(self) -> usize {
        self.size[0] as usize * self.size[1] as usize
    }

    pub fn stamped(self, stamp: u32) -> impl Iterator<Item = u32> {
        stamp::words(self.size[0], self.size[1], stamp)
    }
}

/// Runs GL's part here and the device's on another thread.
pub fn on_two_threads(gl: impl FnOnce() -> Result<()>, device: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    // Either side would wait for ever for one that has failed.
    let or_exit = |result: Result<()>| {
        if let Err(error) = result {
            eprintln!("a ring failed: {error:#}");
            std::process::exit(1);
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| or_exit(device()));
        or_exit(gl());
    });
    Ok(())
}

impl<D: TestDevice> Bench<'_, D> {
    pub fn check(&self, texture: u32, work: Work, stamp: u32) {
        self.stamps.check(texture, work.size[0], work.size[1], stamp);
    }

    /// A contender that does `frame` over and over, giving it the stamp of its first texture.
    pub fn repeating<'a>(
        &'a self,
        name: &str,
        work: Work,
        mut frame: impl FnMut(u32) -> Result<()> + 'a,
    ) -> Contender<'a> {
        let mut stamps = (1..).step_by(work.count as usize);
        Contender::new(name, move |frames| {
            let mut submitted = |stamp| frame(stamp).map(|()| submit_frame());
            let queued = stamps.by_ref().take(frames as usize).try_for_each(&mut submitted);
            // Both sides are drained after a failure too, so that the next contender is not blamed for it.
            queued.and(self.drain(frames * work.count))
        })
    }

    /// All of a frame's textures in one batch.
    pub fn mapped(&self, route: Route, work: Work) -> Contender<'_> {
        Contender::or_failed(&format!("glshare map, {route}"), |name| {
            let create = |_| self.on(route).create_texture(&work.desc());
            let mut textures = (0..work.count).map(create).collect::<Result<Vec<_>, _>>()?;
            Ok(self.repeating(name, work, move |first| {
                let batch: Vec<_> = textures.iter_mut().map(Texture::overwrite).collect();
                let mut mapped = self.device.map(batch, self.worker.stream())?;
                mapped.views().zip(first..).try_for_each(|(mut view, stamp)| self.worker.stamp(&mut view, stamp))?;
                mapped.unmap()?;
                textures.iter().zip(first..).for_each(|(texture, stamp)| self.check(texture.gl_name(), work, stamp));
                Ok(())
            }))
        })
    }

    pub fn ping_pong(&self, name: &str, route: Route, work: Work, depth: usize) -> Contender<'_> {
        Contender::or_failed(name, |name| {
            let mut ping_pong = self.on(route).create_ping_pong(&work.desc(), depth)?;
            ping_pong.front_mut().upload(0, &work.stamped(0).collect::<Vec<_>>())?;
            Ok(self.repeating(name, work, move |stamp| {
                let mut step = ping_pong.step(self.worker.stream())?;
                let (last, mut next) = step.views();
                self.worker.advance(&last, &mut next)?;
                step.finish()?;
                self.check(ping_pong.front().gl_name(), work, stamp);
                Ok(())
            }))
        })
    }

    /// A ring to GL, with the device's end on a thread of its own.
    pub fn fifo(&self, name: &str, route: Route, work: Work, depth: usize) -> Contender<'_> {
        self.fifo_ending(name, route, work, depth, || Ok(()))
    }

    /// As `fifo`, where GL's thread calls `end_frame` after each frame.
    pub fn fifo_ending<'a>(
        &'a self,
        name: &str,
        route: Route,
        work: Work,
        depth: usize,
        end_frame: impl Fn() -> Result<()> + 'a,
    ) -> Contender<'a> {
        Contender::or_failed(name, |name| {
            let contents = (0..work.count).fold(Contents::new(), |contents, _| contents.texture(work.desc()));
            let (mut sender, mut receiver) =
                self.on(route).ring_to_gl(&contents, Delivery::Fifo, depth, self.worker.stream())?;
            let (marks, mut next) = (&self.clock.marks, 0);
            Ok(Contender::new(name, move |frames| {
                let (stamps, worker) =
                    ((next..).step_by(work.count as usize).take(frames as usize), self.worker.clone());
                next += frames * work.count;
                let (mut sent, mut received, sender) = (stamps.clone(), stamps, &mut sender);
                let produce = move || {
                    sent.try_for_each(|first| {
                        let mut draft = sender.acquire()?;
                        marks.frame_starts();
                        let mut views = draft.views();
                        (0..work.count)
                            .try_for_each(|index| worker.stamp(&mut views.texture(index as usize)?, first + index))?;
                        Ok(draft.finish(())?)
                    })
                };
                let consume = || {
                    received.try_for_each(|first| {
                        let frame = receiver.advance()?;
                        for index in 0..work.count {
                            self.check(frame.texture_name(index as usize)?, work, first + index);
                        }
                        self.clock.gl_ends_frame();
                        end_frame()
                    })
                };
                on_two_threads(consume, produce)?;
                self.drain(frames * work.count)
            }))
        })
    }
}

/// Every real loop submits its drawing at the end of a frame.
pub fn submit_frame() {
    // SAFETY: the context is current.
    unsafe { gl::Flush() }
}
