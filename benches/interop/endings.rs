//! The ways in which real programs end a frame. All but the first make the host wait.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use glshare::cudarc::driver::CudaSlice;

use crate::Bench;
use crate::timing::timed;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Flush,
    Swap,
    Finish,
    /// The host reads one number from the device, such as a residual or a count of live particles.
    ReadBack,
    /// The host waits for GL, and then sleeps until a display's next refresh.
    Display,
}

impl Ending {
    pub const ALL: [Self; 5] = [Self::Flush, Self::Swap, Self::Finish, Self::ReadBack, Self::Display];

    pub fn name(self) -> &'static str {
        match self {
            Self::Flush => "glFlush",
            Self::Swap => "a swap",
            Self::Finish => "glFinish",
            Self::ReadBack => "a number read back",
            Self::Display => "a sleep until the next 60th of a second, which is not counted",
        }
    }
}

/// Ends frames in one of those ways.
pub struct FrameEnd<'a> {
    bench: &'a Bench<'a>,
    ending: Ending,
    number: CudaSlice<u32>,
    refresh: Cell<Instant>,
    /// The microseconds that the host has slept for.
    pub asleep: Cell<f64>,
}

impl<'a> FrameEnd<'a> {
    pub fn new(bench: &'a Bench, ending: Ending) -> Result<Self> {
        let number = bench.worker.stream.alloc_zeros(1)?;
        Ok(Self { bench, ending, number, refresh: Instant::now().into(), asleep: Cell::default() })
    }

    pub fn end(&self) -> Result<()> {
        // SAFETY: the context is current, and no memory is passed.
        unsafe {
            match self.ending {
                Ending::Flush | Ending::ReadBack => gl::Flush(),
                Ending::Finish | Ending::Display => gl::Finish(),
                Ending::Swap => gl::Clear(gl::COLOR_BUFFER_BIT),
            }
        }
        match self.ending {
            Ending::Swap => self.bench.context.glx().context("a swap needs GLX")?.swap_buffers(),
            Ending::ReadBack => _ = self.bench.worker.stream.clone_dtoh(&self.number)?,
            Ending::Display => self.sleep_until_refresh()?,
            Ending::Flush | Ending::Finish => {}
        }
        Ok(())
    }

    fn sleep_until_refresh(&self) -> Result<()> {
        let mut refresh = self.refresh.get();
        while refresh < Instant::now() {
            refresh += Duration::from_secs(1) / 60;
        }
        self.refresh.set(refresh);
        let (micros, ()) = timed(|| {
            std::thread::sleep(refresh.saturating_duration_since(Instant::now()));
            Ok(())
        })?;
        self.asleep.set(self.asleep.get() + micros);
        Ok(())
    }
}
