//! Finds the stream that a cudarc launch builder is for.
//!
//! A view must know that stream to order a launch on another one than its own. The builder has no accessor for it, but
//! its `Debug` text starts with it, and formatting can be stopped there without allocating. If a later cudarc prints
//! something else, the launch counts as being on another stream, which is slow but always correct. The conformance test
//! `a_steady_frame_calls_nothing_that_blocks` then fails.

use std::fmt::{self, Write};

const FIELD: &str = "cu_stream: 0x";

/// Takes text until it is full, and then stops the formatter.
struct Start {
    bytes: [u8; 80],
    len: usize,
}

impl Write for Start {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = self.bytes.get_mut(self.len..self.len + text.len()).ok_or(fmt::Error)?;
        room.copy_from_slice(text.as_bytes());
        self.len += text.len();
        Ok(())
    }
}

/// The handle of the builder's stream, if it can be found.
pub(super) fn stream_of(builder: &impl fmt::Debug) -> Option<usize> {
    let mut start = Start { bytes: [0; 80], len: 0 };
    _ = write!(start, "{builder:?}");
    let (_, rest) = str::from_utf8(&start.bytes[..start.len]).ok()?.split_once(FIELD)?;
    usize::from_str_radix(rest.split_once(',')?.0, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::stream_of;

    #[test]
    fn a_builder_that_cannot_be_read_has_no_known_stream() {
        assert_eq!(
            stream_of(&format_args!("LaunchArgs {{ stream: CudaStream {{ cu_stream: 0x1f00, ctx")),
            Some(0x1f00)
        );
        assert_eq!(stream_of(&format_args!("LaunchArgs {{ stream: CudaStream {{ handle: 0x1f00, ctx")), None);
        assert_eq!(stream_of(&format_args!("LaunchArgs {{ .. }}")), None);
    }
}
