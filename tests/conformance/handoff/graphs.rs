//! A ping-pong's step as a CUDA graph. These are the recipes that the guide gives.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use glshare::cudarc::driver::{DevicePtr, PushKernelArg, sys};
use glshare::{Buffer, Burst, Cuda, Route, Texture};
use glshare_testkit::driver::TestDriver;
use glshare_testkit::kernels::grid;
use glshare_testkit::on_cuda_routes;
use glshare_testkit::rig::{CudaWorker, Rig, Worker};
use glshare_testkit::suite::{Suite, only_if};

use super::frame::{Frame, LARGE, SMALL};
use super::witness::Witness;

pub fn add(suite: &mut Suite) {
    on_cuda_routes!(
        suite,
        a_slot_keeps_its_pointer_and_its_surface,
        a_graph_for_each_pair_of_slots_is_captured_once_and_replayed,
        one_graph_is_updated_in_every_step,
    );
}

struct Graph(sys::CUgraph);

impl Graph {
    /// Captures the kernel that advances a frame from one surface to another.
    fn capture(worker: &CudaWorker, (from, to): (u64, u64)) -> Result<Self> {
        let (stream, [width, height], mut graph) = (&worker.stream, LARGE, null_mut());
        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
        let mut launch = stream.launch_builder(&worker.kernels.advance_surface);
        // SAFETY: these are the kernel's arguments, and the stream is capturing.
        unsafe {
            launch.arg(&from).arg(&to).arg(&width).arg(&height).launch(grid(width, height))?;
            sys::cuStreamEndCapture(stream.cu_stream(), &mut graph).result()?;
        }
        Ok(Self(graph))
    }

    fn instantiate(&self) -> Result<Executable> {
        let mut executable = null_mut();
        // SAFETY: the graph is alive, and the call writes one handle.
        unsafe { sys::cuGraphInstantiateWithFlags(&mut executable, self.0, 0) }.result()?;
        Ok(Executable(executable))
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours.
        unsafe { sys::cuGraphDestroy(self.0) };
    }
}

struct Executable(sys::CUgraphExec);

impl Executable {
    fn update(&self, graph: &Graph) -> Result<()> {
        type Update = unsafe extern "C" fn(sys::CUgraphExec, sys::CUgraph, *mut [u64; 3]) -> sys::CUresult;
        // SAFETY: both are alive, and this is the function's signature, whose last argument is 24 bytes of output.
        Ok(unsafe { sys::culib().get::<Update>("cuGraphExecUpdate_v2")?(self.0, graph.0, &mut [0; 3]) }.result()?)
    }

    fn launch(&self, worker: &CudaWorker) -> Result<()> {
        // SAFETY: the graph's surfaces are those of the step that has begun on this stream.
        Ok(unsafe { sys::cuGraphLaunch(self.0, worker.stream.cu_stream()) }.result()?)
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: it is ours, and the driver keeps it until its launches have run.
        unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}

/// Runs 60 frames in bursts of 3, and checks each. `step` gets the surface to read and the one to write.
fn run_frames(rig: &Rig<Cuda>, mut step: impl FnMut((u64, u64)) -> Result<()>) -> Result<()> {
    only_if(TestDriver::get().is_none(), "a driver with graphs")?;
    let (mut witness, mut frames) = (Witness::new(&rig.context.gl)?, Texture::ping_pong(&rig.device, LARGE, 4)?);
    frames.set_burst(Burst::Frames(3)).and(frames.front_mut().load(0))?;
    for frame in 1..=60 {
        frames.advance(rig.stream(), |last, next| step((last.surface()?.raw(), next.surface()?.raw())))?;
        witness.check(frames.front().in_gl(), frame)?;
    }
    witness.verify()
}

fn a_slot_keeps_its_pointer_and_its_surface(rig: &Rig<Cuda>) -> Result<()> {
    only_if(rig.route == Route::External, "the external route")?;
    let (mut textures, mut buffers) =
        (Texture::ping_pong(&rig.device, SMALL, 4)?, Buffer::ping_pong(&rig.device, SMALL, 4)?);
    textures.set_burst(Burst::Frames(3)).and(buffers.set_burst(Burst::Frames(3)))?;
    let (mut surfaces, mut pointers) = (HashSet::new(), HashSet::new());
    for _ in 0..60 {
        textures.advance(rig.stream(), |last, mut next| {
            surfaces.insert((last.surface()?.raw(), next.surface()?.raw()));
            rig.worker.advance(&last, &mut next)
        })?;
        buffers.advance(rig.stream(), |last, mut next| {
            pointers.insert((last.device_ptr(rig.stream()).0, next.device_ptr(rig.stream()).0));
            rig.worker.advance_buffer(&last, &mut next)
        })?;
    }
    ensure!((surfaces.len(), pointers.len()) == (4, 4), "4 slots have {surfaces:x?} and {pointers:x?}");
    Ok(())
}

fn a_graph_for_each_pair_of_slots_is_captured_once_and_replayed(rig: &Rig<Cuda>) -> Result<()> {
    only_if(rig.route == Route::External, "the external route")?;
    let mut graphs = HashMap::new();
    run_frames(rig, |surfaces| match graphs.entry(surfaces) {
        Entry::Vacant(new) => new.insert(Graph::capture(&rig.worker, surfaces)?.instantiate()?).launch(&rig.worker),
        Entry::Occupied(known) => known.get().launch(&rig.worker),
    })?;
    ensure!(graphs.len() == 4, "4 slots took {} graphs", graphs.len());
    Ok(())
}

fn one_graph_is_updated_in_every_step(rig: &Rig<Cuda>) -> Result<()> {
    let mut executable: Option<Executable> = None;
    run_frames(rig, |surfaces| {
        let graph = Graph::capture(&rig.worker, surfaces)?;
        match &executable {
            Some(executable) => executable.update(&graph).and_then(|()| executable.launch(&rig.worker)),
            None => executable.insert(graph.instantiate()?).launch(&rig.worker),
        }
    })
}
