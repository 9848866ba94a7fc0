//! Any context of an object's share group will do. Under any other, nothing reaches a driver, and nothing of the app's is
//! deleted.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use glshare::ErrorKind::{ContextLost, NoContext, StillMapped, WrongContext};
use glshare::{Buffer, ErrorKind, Gl, OpenCl, PingPong, Route, Routing, Texture};
use glshare_testkit::driver::TestDriver;
use glshare_testkit::on_every_route;
use glshare_testkit::rig::{Rig, TestDevice, Worker};
use glshare_testkit::suite::{Suite, only_if};

use super::app::{self, GlContexts};
use super::census::{Census, driver_objects, is_on_gpu};
use super::frame::{Frame, SMALL, Size};
use super::refused;

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        every_call_needs_a_context_of_the_share_group,
        contexts_that_share_take_turns_with_an_object,
        an_object_outlives_its_context_while_the_group_lives,
        an_unmap_under_another_context_is_refused_and_loses_nothing,
        what_is_dropped_under_another_context_is_freed,
        what_is_dropped_after_its_context_is_freed,
        the_apps_sampler_stays_bound,
        a_destroyed_context_is_told_from_a_new_one_at_its_address,
    );
}

/// One of everything, on the context that was current. It has been used, and each object holds frame 1.
struct Things<D: TestDevice> {
    texture: Texture<D>,
    buffer: Buffer<u32, D>,
    frames: PingPong<Texture<D>>,
    worker: D::Worker,
    device: D,
}

impl<D: TestDevice> Things<D> {
    fn new(rig: &Rig<D>) -> Result<Self> {
        // SAFETY: no context is destroyed while an object is mapped, or the device has work on one.
        let device = D::open(&unsafe { Gl::current() }?)?.with_routing(Routing::Only(rig.route));
        let (texture, buffer) = (Texture::create(&device, SMALL)?, Buffer::create(&device, SMALL)?);
        let mut this =
            Self { texture, buffer, frames: Texture::ping_pong(&device, SMALL, 2)?, worker: device.worker()?, device };
        this.frames.front_mut().load(0)?;
        this.work(1).map(|()| this)
    }

    /// Moves on to the next frame, and waits for it.
    fn work(&mut self, frame: u32) -> Result<()> {
        self.texture.stamp(&self.device, &self.worker, frame)?;
        self.buffer.stamp(&self.device, &self.worker, frame)?;
        Texture::step(&mut self.frames, &self.worker, 0)?;
        self.texture.holds(frame)?;
        self.buffer.holds(frame)?;
        self.frames.front().holds(frame)
    }

    /// Checks that every call gives this error, before it has called the driver.
    fn all_refuse(&mut self, kind: ErrorKind) -> Result<()> {
        let calls = || TestDriver::get().map(|driver| driver.calls(None));
        let (before, device) = (calls(), &self.device);
        refused(D::open(device.gl()), kind, "context")?;
        refused(Texture::create(device, SMALL), kind, "context")?;
        refused(Buffer::ping_pong(device, SMALL, 2), kind, "context")?;
        // SAFETY: the buffer keeps its storage.
        refused(unsafe { device.register_buffer::<u32>(self.buffer.gl_name()) }, kind, "context")?;
        refused(device.map((self.texture.read(), self.buffer.overwrite()), self.worker.stream()), kind, "context")?;
        refused(self.frames.step(self.worker.stream()), kind, "context")?;
        refused(self.texture.clear([0.0; 4], self.worker.stream()), kind, "context")?;
        refused(self.texture.load(9), kind, "context")?;
        refused(self.buffer.words(), kind, "context")?;
        refused(self.buffer.resize(1), kind, "context")?;
        ensure!(calls() == before, "the driver's calls went from {before:?} to {:?}", calls());
        Ok(())
    }
}

fn every_call_needs_a_context_of_the_share_group<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let contexts = GlContexts::like_the_current()?;
    let own = contexts.make(None)?;
    let mut things = Things::new(rig)?;

    own.make_none_current();
    // SAFETY: there is no context to outlive anything.
    refused(unsafe { Gl::current() }, NoContext, "make one current")?;
    things.all_refuse(NoContext).context("with no context")?;
    let other = contexts.make(None)?;
    things.all_refuse(WrongContext).and_then(|()| app::no_error()).context("under another context")?;
    drop(other);
    own.make_current()?;
    things.work(2)?;
    drop(things);
    rig.context.make_current()
}

fn contexts_that_share_take_turns_with_an_object<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let contexts = GlContexts::like_the_current()?;
    let first = contexts.make(None)?;
    let mut things = Things::new(rig)?;
    let group = [contexts.make(Some(&first))?, contexts.make(Some(&first))?, first];
    for (frame, context) in (2..20).zip(group.iter().cycle()) {
        context.make_current()?;
        things.texture.holds(frame - 1).context("as the last context left it")?;
        things.work(frame)?;
        app::no_error()?;
    }
    drop(things);
    rig.context.make_current()
}

fn an_object_outlives_its_context_while_the_group_lives<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let contexts = GlContexts::like_the_current()?;
    let first = contexts.make(None)?;
    // OpenCL's specification ties its context to the very GL context that it was made with.
    only_if(D::NAME != OpenCl::NAME || rig.route != Route::Registered, "a driver that allows it")?;
    let mut things = Things::new(rig)?;
    let heir = contexts.make(Some(&first))?;
    drop(first);
    things.work(2)?;
    drop((things, heir));
    rig.context.make_current()
}

fn an_unmap_under_another_context_is_refused_and_loses_nothing<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let other = GlContexts::like_the_current()?.make(None)?;
    rig.context.make_current()?;
    let Things { texture, frames, worker, device, .. } = &mut Things::new(rig)?;

    let (mut mapped, step) = (device.map(texture.overwrite(), worker.stream())?, frames.step(worker.stream())?);
    worker.stamp(&mut mapped.views(), 2)?;
    other.make_current()?;
    refused(mapped.unmap(), WrongContext, "another GL context")?;
    refused(step.finish(), WrongContext, "another GL context")?;

    rig.context.make_current()?;
    refused(device.map(texture.read(), worker.stream()), StillMapped, "try again")?;
    texture.holds(2)?;
    refused(frames.step(worker.stream()), StillMapped, "try again")?;
    Texture::step(frames, worker, 0)?;
    frames.front().holds(2)
}

/// Drops the value under a context that has objects of the same names, and fails if it loses one.
fn drop_among_the_apps_objects<T>(value: T) -> Result<()> {
    app::fill_with_objects(40);
    let before = app::gl_objects();
    drop(value);
    // Making a `Gl` runs whatever clean-up takes this context for its own.
    // SAFETY: nothing is made from it.
    drop(unsafe { Gl::current() }?);
    let after = app::gl_objects();
    ensure!(after == before, "the app's objects went from {before:?} to {after:?}");
    app::no_error()
}

fn what_is_dropped_under_another_context_is_freed<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let contexts = GlContexts::like_the_current()?;
    let own = contexts.make(None)?;
    // A driver may keep objects of its own from its first use of a context.
    drop(Things::new(rig)?);
    let census = || (app::gl_objects(), driver_objects());
    let before = census();
    for elsewhere in ["no context", "another context", "a sharing context"] {
        let mut things = Things::new(rig)?;
        let mut mapped = things.device.map(things.texture.overwrite(), things.worker.stream())?;
        things.worker.stamp(&mut mapped.views(), 2)?;
        std::mem::forget(mapped);
        match elsewhere {
            "no context" => {
                own.make_none_current();
                drop(things);
            }
            "another context" => contexts.make(None).and_then(|_other| drop_among_the_apps_objects(things))?,
            _ => contexts.make(Some(&own)).map(|_sharing| drop(things))?,
        }
        own.make_current()?;
        // SAFETY: nothing is made from it.
        drop(unsafe { Gl::current() }?);
        let after = census();
        ensure!(after == before, "after a drop under {elsewhere}, GL and the driver hold {after:?}, not {before:?}");
    }
    rig.context.make_current()
}

fn what_is_dropped_after_its_context_is_freed<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let contexts = GlContexts::like_the_current()?;
    let close_a_window = || -> Result<()> {
        let window = contexts.make(None)?;
        // SAFETY: nothing is mapped when the context is destroyed, and the device has finished.
        let device = D::open(&unsafe { Gl::current() }?)?.with_routing(Routing::Only(rig.route));
        let (mut texture, worker) = (Texture::create(&device, leak_size(rig))?, device.worker()?);
        texture.stamp(&device, &worker, 1)?;
        app::finish();
        drop(window);
        // WGL cannot be asked whether a context still exists.
        let (kind, words) = if cfg!(windows) { (NoContext, "is current") } else { (ContextLost, "has been destroyed") };
        refused(texture.load(2), kind, words)?;
        drop((texture, worker, device));
        rig.context.make_current()
    };
    close_a_window()?;
    let before = Census::take(rig)?;
    (0..8).try_for_each(|_| close_a_window())?;
    Census::take(rig)?.is_back_at(&before)
}

/// Eight leaks of this size show even in a real GPU's coarse count of its memory.
fn leak_size<D: TestDevice>(rig: &Rig<D>) -> Size {
    if is_on_gpu(rig) { [4096, 2048] } else { SMALL }
}

/// The guard knows a share group by a sampler object.
fn the_apps_sampler_stays_bound<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let (context, sampler) = (GlContexts::like_the_current()?.make(None)?, app::generate(gl::GenSamplers));
    // SAFETY: a context is current, and no memory is passed.
    unsafe { gl::BindSampler(0, sampler) };
    drop(Things::new(rig)?);
    let now = app::integer(gl::SAMPLER_BINDING);
    ensure!(now as u32 == sampler, "sampler {now} is bound in place of {sampler}");
    app::no_error()?;
    drop(context);
    rig.context.make_current()
}

fn a_destroyed_context_is_told_from_a_new_one_at_its_address<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let (contexts, mut orphans) = (GlContexts::like_the_current()?, HashMap::new());
    for _ in 0..40 {
        let context = contexts.make(None)?;
        if orphans.contains_key(&context.address()) {
            orphans.values_mut().try_for_each(|things: &mut Things<D>| things.all_refuse(ContextLost))?;
            drop_among_the_apps_objects(orphans)?;
            Things::new(rig).context("making it all again")?;
            return rig.context.make_current();
        }
        orphans.insert(context.address(), Things::new(rig)?);
        app::finish();
    }
    only_if(false, "a context's address to come back")
}
