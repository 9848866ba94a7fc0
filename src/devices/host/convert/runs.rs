//! A run is a part of a row that is short enough to stay in the first-level cache. It is split into a lane for each
//! channel, the lanes are converted, and they are merged again. Splitting and merging only move bits.

use super::vectorised::for_each;

/// The most texels in a run.
pub(super) const RUN: usize = 512;

/// Room for one channel of a run, of any type.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Lane([u64; RUN]);

impl Lane {
    pub(super) const EMPTY: Self = Self([0; RUN]);

    pub(super) fn bytes(&self, bytes: usize) -> &[u8] {
        &bytemuck::cast_slice(&self.0)[..bytes]
    }

    pub(super) fn bytes_mut(&mut self, bytes: usize) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.0)[..bytes]
    }

    /// A lane whose every value has `size` bytes and these bits.
    pub(super) fn repeating(bits: u32, size: usize) -> Self {
        Self([(0..8 / size).fold(0, |word, index| word | u64::from(bits) << (8 * size * index)); RUN])
    }
}

/// Where the values of a run lie, in an image or in linear memory. Steps count bytes.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) start: *mut u8,
    pub(super) len: usize,
    pub(super) step: isize,
    pub(super) channels: usize,
    pub(super) channel_step: isize,
    /// The bytes of one value.
    pub(super) size: usize,
}

/// Calls a method of `Run` with the unsigned type that has the size of its values.
macro_rules! by_size {
    ($run:ident.$method:ident($lanes:expr)) => {
        match $run.size {
            1 => $run.$method::<u8>($lanes),
            2 => $run.$method::<u16>($lanes),
            4 => $run.$method::<u32>($lanes),
            _ => $run.$method::<u64>($lanes),
        }
    };
}

impl Run {
    /// Gives the values of each channel, one after another: in place if they lie so, and otherwise in `lanes`. Channels
    /// that the run lacks are empty.
    ///
    /// # Safety
    /// The run's values must be readable and aligned, and nothing may write them while the result is in use.
    pub(super) unsafe fn split<'a>(&self, lanes: &'a mut [Lane; 4]) -> [&'a [u8]; 4] {
        let in_place = self.step == self.size as isize;
        // SAFETY: the caller vouches for the run, which is no longer than a lane.
        unsafe {
            if !in_place {
                by_size!(self.gather(lanes.each_mut().map(|lane| lane.0.as_mut_ptr().cast())));
            }
            std::array::from_fn(|channel| match (channel < self.channels, in_place) {
                (false, _) => &[][..],
                (true, true) => std::slice::from_raw_parts(self.channel(channel), self.len * self.size),
                (true, false) => lanes[channel].bytes(self.len * self.size),
            })
        }
    }

    /// Writes the run from the values of each of its channels.
    ///
    /// # Safety
    /// The run's values must be writable and aligned. Each of its channels must have as many aligned values in `lanes`.
    pub(super) unsafe fn merge(&self, lanes: [&[u8]; 4]) {
        // SAFETY: the caller's contract.
        unsafe { by_size!(self.scatter(lanes.map(<[u8]>::as_ptr))) }
    }

    fn channel(&self, channel: usize) -> *mut u8 {
        self.start.wrapping_offset(channel as isize * self.channel_step)
    }

    /// The number of channels, if the run is an array of texels.
    fn packed_channels(&self) -> Option<usize> {
        let is_packed = self.channel_step == self.size as isize && self.step == (self.size * self.channels) as isize;
        is_packed.then_some(self.channels)
    }

    /// # Safety
    /// As for `split`, with the start of each lane.
    unsafe fn gather<T: Copy>(&self, lanes: [*mut u8; 4]) {
        let lanes = lanes.map(<*mut u8>::cast::<T>);
        // SAFETY: the caller's contract.
        unsafe {
            match self.packed_channels() {
                Some(2) => unpack::<T, 2>(self.start.cast(), self.len, lanes),
                Some(3) => unpack::<T, 3>(self.start.cast(), self.len, lanes),
                Some(4) => unpack::<T, 4>(self.start.cast(), self.len, lanes),
                _ => {
                    for (channel, lane) in lanes.into_iter().enumerate().take(self.channels) {
                        let (first, step) = (self.channel(channel), self.step);
                        for_each(self.len, move |x| *lane.add(x) = *first.offset(x as isize * step).cast());
                    }
                }
            }
        }
    }

    /// # Safety
    /// As for `merge`, with the start of each lane.
    unsafe fn scatter<T: Copy>(&self, lanes: [*const u8; 4]) {
        let lanes = lanes.map(<*const u8>::cast::<T>);
        // SAFETY: the caller's contract.
        unsafe {
            match self.packed_channels() {
                Some(2) => pack::<T, 2>(lanes, self.len, self.start.cast()),
                Some(3) => pack::<T, 3>(lanes, self.len, self.start.cast()),
                Some(4) => pack::<T, 4>(lanes, self.len, self.start.cast()),
                _ => {
                    for (channel, lane) in lanes.into_iter().enumerate().take(self.channels) {
                        let (first, step) = (self.channel(channel), self.step);
                        if step == self.size as isize {
                            first.cast::<T>().copy_from(lane, self.len);
                        } else {
                            for_each(self.len, move |x| *first.offset(x as isize * step).cast() = *lane.add(x));
                        }
                    }
                }
            }
        }
    }
}

/// # Safety
/// `texels` must hold `len` texels, and the first `N` lanes as many values. `N` is 2 to 4.
unsafe fn unpack<T: Copy, const N: usize>(texels: *const T, len: usize, lanes: [*mut T; 4]) {
    // SAFETY: the caller's contract.
    for_each(len, move |x| unsafe {
        *lanes[0].add(x) = *texels.add(N * x);
        *lanes[1].add(x) = *texels.add(N * x + 1);
        if N > 2 {
            *lanes[2].add(x) = *texels.add(N * x + 2);
        }
        if N > 3 {
            *lanes[3].add(x) = *texels.add(N * x + 3);
        }
    });
}

/// # Safety
/// As for `unpack`.
unsafe fn pack<T: Copy, const N: usize>(lanes: [*const T; 4], len: usize, texels: *mut T) {
    // SAFETY: the caller's contract.
    for_each(len, move |x| unsafe {
        *texels.add(N * x) = *lanes[0].add(x);
        *texels.add(N * x + 1) = *lanes[1].add(x);
        if N > 2 {
            *texels.add(N * x + 2) = *lanes[2].add(x);
        }
        if N > 3 {
            *texels.add(N * x + 3) = *lanes[3].add(x);
        }
    });
}
