//! The memory that both processes map: a header for each slot and, on the `Staged` route, the frames themselves.
//!
//! A slot is the sender's until it posts a frame in it. Then either the receiver takes that frame or, under `Latest`, the
//! sender withdraws it, and one atomic exchange decides which. The receiver returns what it has taken. The other process
//! can write anything here, so every reader checks what it reads.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::limits::{MOST_PAYLOAD_BYTES, MOST_SLOTS};
use crate::engine::ring::contents::Plan;
use crate::sys::os::Pages;
use crate::types::{Result, Route, Shape};

/// The largest page size in use. The frames start after this many bytes, and are padded to a multiple of it.
const PAGE: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Withdrawn,
    Posted,
    Taken,
    Returned,
}

#[repr(C, align(512))]
pub(super) struct SlotHeader {
    /// The frame's number times 4, plus its stage. Frames are numbered from 1.
    status: AtomicU64,
    /// The signal with which the slot was posted or returned.
    signal: AtomicU64,
    payload: [AtomicU64; MOST_PAYLOAD_BYTES / 8],
}

const _: () = assert!(MOST_SLOTS * size_of::<SlotHeader>() <= PAGE);

impl SlotHeader {
    /// The frame's number and its stage.
    pub(super) fn status(&self) -> (u64, Stage) {
        let status = self.status.load(Acquire);
        (status >> 2, [Stage::Withdrawn, Stage::Posted, Stage::Taken, Stage::Returned][status as usize % 4])
    }

    pub(super) fn signal(&self) -> u64 {
        self.signal.load(Relaxed)
    }

    /// Posts or returns a frame.
    pub(super) fn set(&self, number: u64, stage: Stage, signal: u64) {
        self.signal.store(signal, Relaxed);
        self.status.store(number << 2 | stage as u64, Release);
    }

    /// Takes or withdraws a posted frame, unless the other side was first.
    pub(super) fn claim(&self, number: u64, stage: Stage) -> bool {
        let (posted, claimed) = (number << 2 | Stage::Posted as u64, number << 2 | stage as u64);
        self.status.compare_exchange(posted, claimed, AcqRel, Relaxed).is_ok()
    }

    pub(super) fn write_payload(&self, bytes: &[u8]) {
        for (word, chunk) in self.payload.iter().zip(bytes.chunks(8)) {
            let mut padded = [0; 8];
            padded[..chunk.len()].copy_from_slice(chunk);
            word.store(u64::from_ne_bytes(padded), Relaxed);
        }
    }

    pub(super) fn read_payload(&self, bytes: &mut [u8]) {
        for (word, chunk) in self.payload.iter().zip(bytes.chunks_mut(8)) {
            chunk.copy_from_slice(&word.load(Relaxed).to_ne_bytes()[..chunk.len()]);
        }
    }
}

pub(super) struct SharedSlots {
    pages: Pages,
    /// Where each object starts within a frame, and then the frame's size.
    offsets: Vec<usize>,
}

impl SharedSlots {
    /// The value for `offsets`, and the size of the whole mapping.
    fn measure(plan: &Plan, route: Route) -> (Vec<usize>, usize) {
        let mut offsets = vec![0];
        for shape in plan.contents.shapes().iter().filter(|_| route == Route::Staged) {
            offsets.push(offsets[offsets.len() - 1] + shape.bytes().next_multiple_of(Shape::ALIGNMENT));
        }
        let frames = offsets[offsets.len() - 1] * plan.depth;
        (offsets, PAGE + frames.next_multiple_of(PAGE))
    }

    pub(super) fn create(plan: &Plan, route: Route) -> Result<(OwnedFd, Self)> {
        let (offsets, bytes) = Self::measure(plan, route);
        Pages::create(bytes).map(|(fd, pages)| (fd, Self { pages, offsets }))
    }

    pub(super) fn open(fd: BorrowedFd<'_>, plan: &Plan, route: Route) -> Result<Self> {
        let (offsets, bytes) = Self::measure(plan, route);
        Ok(Self { pages: Pages::sealed(fd, bytes, true)?, offsets })
    }

    pub(super) fn header(&self, slot: usize) -> &SlotHeader {
        // SAFETY: the first page holds the headers, and they are atomics for which any bytes will do.
        let headers = unsafe { self.pages.bytes().cast::<[SlotHeader; MOST_SLOTS]>().as_ref() };
        &headers[slot]
    }

    /// All the frames, in whole pages.
    pub(super) fn frames(&self) -> NonNull<[u8]> {
        let all = self.pages.bytes();
        // SAFETY: there is at least one page.
        NonNull::slice_from_raw_parts(unsafe { all.cast().add(PAGE) }, all.len() - PAGE)
    }

    /// Where each of a slot's objects is.
    pub(super) fn objects(&self, slot: usize) -> impl Iterator<Item = NonNull<u8>> {
        let (frames, last) = (self.frames(), self.offsets.len() - 1);
        let offsets = self.offsets[..last].iter().map(move |offset| slot * self.offsets[last] + offset);
        // SAFETY: the offset is within the frames.
        offsets.filter(move |&offset| offset < frames.len()).map(move |offset| unsafe { frames.cast().add(offset) })
    }
}
