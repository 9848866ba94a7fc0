//! A frame's latency: from when the host starts to queue it until the GPU has finished checking it.
//!
//! The end is a timestamp on the GPU, set against the host's clock, so that nothing waits and the pipeline runs as it
//! does for the throughput.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use glshare::cudarc::driver::sys::CUevent_flags;
use glshare::cudarc::driver::{CudaEvent, CudaStream};

use crate::timing::percentile;

/// The part of the clock that any thread can use.
#[derive(Default)]
pub struct Marks {
    on: AtomicBool,
    starts: Mutex<Vec<Instant>>,
    events: Mutex<Vec<CudaEvent>>,
}

impl Marks {
    pub fn frame_starts(&self) {
        if self.on.load(Ordering::Relaxed) {
            self.starts.lock().unwrap().push(Instant::now());
        }
    }

    pub fn stream_ends_frame(&self, stream: &CudaStream) -> Result<()> {
        if self.on.load(Ordering::Relaxed) {
            self.events.lock().unwrap().push(timestamp(stream)?);
        }
        Ok(())
    }
}

fn timestamp(stream: &CudaStream) -> Result<CudaEvent> {
    Ok(stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))?)
}

#[derive(Default)]
pub struct Clock {
    pub marks: Arc<Marks>,
    queries: RefCell<Vec<u32>>,
}

impl Clock {
    pub fn frame_starts(&self) {
        self.marks.frame_starts();
    }

    pub fn gl_ends_frame(&self) {
        if self.marks.on.load(Ordering::Relaxed) {
            let mut query = 0;
            // SAFETY: the context is current, and the first call writes one name.
            unsafe {
                gl::GenQueries(1, &mut query);
                gl::QueryCounter(query, gl::TIMESTAMP);
            }
            self.queries.borrow_mut().push(query);
        }
    }

    /// The median, in microseconds, over the frames of `run`, which leaves both sides idle.
    pub fn median_latency(&self, run: impl FnOnce() -> Result<()>) -> Result<f64> {
        self.marks.on.store(true, Ordering::Relaxed);
        run()?;
        self.marks.on.store(false, Ordering::Relaxed);
        let ends = [self.gl_ends(), self.stream_ends()?].concat();
        let starts = std::mem::take(&mut *self.marks.starts.lock().unwrap());
        ensure!(starts.len() == ends.len(), "{} frames started and {} ended", starts.len(), ends.len());
        let latency = |(start, end): (Instant, Instant)| (end - start).as_secs_f64() * 1e6;
        Ok(percentile(&mut starts.into_iter().zip(ends).map(latency).collect::<Vec<_>>(), 0.5))
    }

    fn gl_ends(&self) -> Vec<Instant> {
        let mut gl_now = 0;
        // SAFETY: the context is current, and the call writes one value.
        unsafe { gl::GetInteger64v(gl::TIMESTAMP, &mut gl_now) };
        let now = Instant::now();
        let end = |query| {
            let mut then = 0;
            // SAFETY: the query has ended, and the first call writes one value.
            unsafe {
                gl::GetQueryObjecti64v(query, gl::QUERY_RESULT, &mut then);
                gl::DeleteQueries(1, &query);
            }
            now - Duration::from_nanos((gl_now - then) as u64)
        };
        self.queries.take().into_iter().map(end).collect()
    }

    fn stream_ends(&self) -> Result<Vec<Instant>> {
        let events = std::mem::take(&mut *self.marks.events.lock().unwrap());
        let Some(first) = events.first() else { return Ok(Vec::new()) };
        let reference = timestamp(&first.context().default_stream())?;
        reference.synchronize()?;
        let now = Instant::now();
        events.iter().map(|event| Ok(now - Duration::from_secs_f32(event.elapsed_ms(&reference)? / 1e3))).collect()
    }
}
