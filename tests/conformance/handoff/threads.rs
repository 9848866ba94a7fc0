//! Objects move between threads, and threads work side by side.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use glshare::ring::{Delivery, Receiver, Sender};
use glshare::{Buffer, Gl, PingPong, Routing, Texture};
use glshare_testkit::context::Platform;
use glshare_testkit::rig::{Rig, TestDevice, Worker};
use glshare_testkit::suite::{Suite, only_if};
use glshare_testkit::{glx, on_every_route};

use super::app::GlContexts;
use super::census::{Census, is_on_gpu};
use super::frame::{Frame, LARGE, SMALL};
use crate::rings::support::picture;

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        each_thread_may_have_its_own_context,
        threads_may_share_a_display_under_its_lock,
        threads_share_a_device_under_sharing_contexts,
        a_paint_callback_runs_on_the_thread_that_has_the_context,
        making_using_and_dropping_on_three_threads_leaves_nothing_behind,
    );
    on_both_kinds!(suite, gl_goes_on_after_an_unmap_and_a_drop_on_another_thread);
}

const THREADS: u32 = 4;
const FRAMES: u32 = 30;

/// Runs `work` on several threads at once, each with a first frame of its own.
fn side_by_side(work: impl Fn(u32) -> Result<()> + Sync) -> Result<()> {
    thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..THREADS).map(|index| scope.spawn(move || work(index * 1000))).collect();
        let results: Vec<_> = threads.into_iter().map(|thread| thread.join()).collect();
        results.into_iter().enumerate().try_for_each(|(index, result)| {
            result.unwrap_or_else(|_| Err(anyhow!("it panicked"))).with_context(|| format!("on thread {index}"))
        })
    })
}

/// One thread's work. The fields are dropped in this order.
struct Job<D: TestDevice> {
    frames: PingPong<Texture<D>>,
    worker: D::Worker,
    device: D,
}

impl<D: TestDevice> Job<D> {
    fn new(device: D, first: u32) -> Result<Self> {
        let mut frames = Texture::ping_pong(&device, LARGE, 3)?;
        frames.front_mut().load(first)?;
        Ok(Self { frames, worker: device.worker()?, device })
    }

    /// Now and then this makes and drops an object too, while other threads are in mid-frame.
    fn frame(&mut self, frame: u32) -> Result<()> {
        Texture::step(&mut self.frames, &self.worker, 100)?;
        if frame.is_multiple_of(10) {
            let mut buffer = Buffer::create(&self.device, SMALL)?;
            buffer.stamp(&self.device, &self.worker, frame)?;
            buffer.holds(frame)?;
            self.frames.front().holds(frame)?;
        }
        Ok(())
    }
}

/// Under GLX each has its own display too.
fn each_thread_may_have_its_own_context<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let route = rig.route;
    side_by_side(|first| {
        let rig = Rig::<D>::open(route)?;
        let mut job = Job::new(rig.device.clone(), first)?;
        (first + 1..=first + FRAMES).try_for_each(|frame| job.frame(frame))
    })
}

fn threads_may_share_a_display_under_its_lock<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    only_if(Platform::from_environment()? == Platform::Glx, "GLX")?;
    let (route, display) = (rig.route, glx::Display::open()?);
    side_by_side(|first| {
        // Every call is made under the lock, drops included: a driver may take it while it holds one of its own.
        let mut made = display.locked(|| -> Result<_> {
            let context = glx::Context::new(&display)?;
            // SAFETY: the job is dropped before the context.
            let device = D::open(&unsafe { Gl::current() }?)?.with_routing(Routing::Only(route));
            Ok((Job::new(device, first)?, context))
        })?;
        let result = (first + 1..=first + FRAMES).try_for_each(|frame| display.locked(|| made.0.frame(frame)));
        display.locked(|| drop(made));
        result
    })
}

fn join<T>(thread: thread::ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread.join().unwrap_or_else(|_| Err(anyhow!("a thread panicked")))
}

/// A device for the app's context that is current.
fn device_here<D: TestDevice>(rig: &Rig<D>) -> Result<D> {
    // SAFETY: every case drops what it makes before the last context of the group.
    Ok(D::open(&unsafe { Gl::current() }?)?.with_routing(Routing::Only(rig.route)))
}

fn threads_share_a_device_under_sharing_contexts<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let contexts = GlContexts::like_the_current()?;
    let first = contexts.make(None)?;
    let device = device_here(rig)?;
    let unused = Mutex::new((0..THREADS).map(|_| contexts.make(Some(&first))).collect::<Result<Vec<_>>>()?);
    first.make_current()?;
    side_by_side(|first| {
        let context = unused.lock().ok().and_then(|mut unused| unused.pop()).context("no context is left")?;
        context.make_current()?;
        let mut job = Job::new(device.clone(), first)?;
        (first + 1..=first + FRAMES).try_for_each(|frame| job.frame(frame))
    })?;
    drop(device);
    rig.context.make_current()
}

/// A toolkit makes the context on one thread and draws on another. egui's paint callback has these bounds.
fn a_paint_callback_runs_on_the_thread_that_has_the_context<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let context = GlContexts::like_the_current()?.make(None)?;
    let job = Arc::new(Mutex::new(Job::new(device_here(rig)?, 0)?));
    let in_callback = job.clone();
    let paint: Box<dyn Fn(u32) -> Result<()> + Send + Sync> =
        Box::new(move |frame| in_callback.lock().map_err(|_| anyhow!("poisoned"))?.frame(frame));
    context.make_none_current();

    let context = thread::scope(|scope| {
        join(scope.spawn(move || {
            context.make_current()?;
            (1..=FRAMES).try_for_each(paint)?;
            context.make_none_current();
            Ok(context)
        }))
    })?;
    let job = job.lock().map_err(|_| anyhow!("poisoned"))?;
    ensure!(job.frames.front().gl_name() != 0, "a name can be asked for with no context");
    context.make_current()?;
    job.frames.front().holds(FRAMES)?;
    rig.context.make_current()
}

/// One of the things that an app can make.
enum Made<D: TestDevice> {
    Texture(Texture<D>),
    Buffer(Buffer<u32, D>),
    PingPong(PingPong<Texture<D>>),
    Ring(Sender<D>, Receiver<Gl>),
}

impl<D: TestDevice> Made<D> {
    fn new(device: &D, worker: &D::Worker, side: u32, cycle: u32) -> Result<Self> {
        Ok(match cycle % 50 {
            0 => Self::PingPong(Texture::ping_pong(device, [side; 2], 2)?),
            1 => device
                .ring_to_gl(&picture(side, side), Delivery::Fifo, 2, worker.stream())
                .map(|(sender, receiver)| Self::Ring(sender, receiver))?,
            _ if cycle.is_multiple_of(2) => Self::Texture(Texture::create(device, [side; 2])?),
            _ => Self::Buffer(Buffer::create(device, [side; 2])?),
        })
    }

    fn work(&mut self, device: &D, worker: &D::Worker, frame: u32) -> Result<()> {
        let is_checked = frame % 100 < 4;
        match self {
            Self::Texture(texture) => {
                texture.stamp(device, worker, frame)?;
                if is_checked { texture.holds(frame) } else { Ok(()) }
            }
            Self::Buffer(buffer) => {
                buffer.stamp(device, worker, frame)?;
                if is_checked { buffer.holds(frame) } else { Ok(()) }
            }
            Self::PingPong(frames) => {
                frames.front_mut().load(frame)?;
                Texture::step(frames, worker, 0)?;
                frames.front().holds(frame + 1)
            }
            Self::Ring(sender, receiver) => {
                let mut draft = sender.acquire()?;
                worker.stamp(&mut draft.views().texture(0)?, frame)?;
                draft.finish(())?;
                Ok(receiver.advance().map(drop)?)
            }
        }
    }
}

/// The first thread has the objects' own context, the second a sharing one, and the third none.
fn making_using_and_dropping_on_three_threads_leaves_nothing_behind<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let contexts = GlContexts::like_the_current()?;
    let makers = contexts.make(None)?;
    let mut users = contexts.make(Some(&makers))?;
    makers.make_current()?;
    let (device, side) = (&device_here(rig)?, if is_on_gpu(rig) { 256 } else { 16 });
    let worker = device.worker()?;
    let mut run = |cycles: u32| -> Result<Census> {
        let (to_user, made) = mpsc::sync_channel::<Made<D>>(2);
        let (to_dropper, used) = mpsc::sync_channel(2);
        let (users, users_worker) = (&mut users, worker.clone());
        thread::scope(|scope| {
            scope.spawn(move || used.into_iter().for_each(drop::<Made<D>>));
            let user = scope.spawn(move || {
                users.make_current()?;
                let result = made.into_iter().zip(0..).try_for_each(|(mut thing, frame)| {
                    thing.work(device, &users_worker, frame)?;
                    to_dropper.send(thing).map_err(|_| anyhow!("the dropper has gone"))
                });
                users.make_none_current();
                result
            });
            let sent = (0..cycles).try_for_each(|cycle| {
                to_user.send(Made::new(device, &worker, side, cycle)?).map_err(|_| anyhow!("the user has gone"))
            });
            drop(to_user);
            join(user).and(sent)
        })?;
        // The library's next call frees what was dropped with no context.
        Texture::create(device, SMALL)?.stamp(device, &worker, 0)?;
        Census::take(rig)
    };
    // A device keeps a bounded number of events, which this fills up.
    let before = run(300)?;
    run(1000)?.is_back_at(&before)?;
    rig.context.make_current()
}

/// The app does not flush, and the object is so large that it is freed at once, in a temporary context.
fn gl_goes_on_after_an_unmap_and_a_drop_on_another_thread<D: TestDevice, F: Frame<D> + Send>(
    rig: &Rig<D>,
) -> Result<()> {
    let mut survivor = F::create(&rig.device, SMALL)?;
    for frame in 0..if is_on_gpu(rig) { 10 } else { 1 } {
        let mut dropped = F::create(&rig.device, [2048; 2])?;
        dropped.stamp(&rig.device, &rig.worker, frame)?;
        let drop_it = move || {
            drop(dropped);
            Ok(())
        };
        thread::scope(|scope| join(scope.spawn(drop_it)))?;
        survivor.stamp(&rig.device, &rig.worker, frame)?;
        survivor.holds(frame)?;
    }
    Ok(())
}
