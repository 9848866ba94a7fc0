//! The socket between the two processes. It carries messages and descriptors during the handshake, and only wake-up
//! bytes after it. No call waits past its deadline, and none raises SIGPIPE.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};

use super::limits::{MOST_OBJECTS, protocol_error};
use super::message::{MOST_MESSAGE_BYTES, Message};
use crate::hal::LossListener;
use crate::sys::os::failed;
use crate::types::{Error, Result, error};

const MOST_DESCRIPTORS: usize = MOST_OBJECTS + 1;
const WAKE_UP: u8 = 7;
const SENDING: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);

#[derive(Debug)]
pub(super) struct Socket {
    pub(super) socket: UnixStream,
    pub(super) timeout: Duration,
}

pub(super) fn gone() -> Error {
    error!(Disconnected, "the other process has dropped its end of the ring, or has ended")
}

fn socket_error(errno: Errno) -> Error {
    if [Errno::PIPE, Errno::CONNRESET].contains(&errno) { gone() } else { failed("using the socket")(errno) }
}

impl Socket {
    pub(super) fn stalled(&self) -> Error {
        error!(
            Disconnected,
            "the other process has stalled for {:?}: if that is normal, raise `Peer::timeout`", self.timeout
        )
    }

    /// Sleeps until the socket is ready, or for at most `sleep`.
    fn poll(&self, event: PollFlags, sleep: Duration) {
        let sleep = Timespec::try_from(sleep.min(Duration::from_secs(3600))).unwrap_or_default();
        // Whatever has happened, the next call on the socket finds it out.
        _ = poll(&mut [PollFd::new(&self.socket, event)], Some(&sleep));
    }

    /// Repeats a call that would block, until the timeout has passed since `start`.
    fn retry<T>(&self, start: Instant, event: PollFlags, mut call: impl FnMut() -> Result<T, Errno>) -> Result<T> {
        loop {
            match (call(), self.timeout.saturating_sub(start.elapsed())) {
                (Err(Errno::AGAIN | Errno::INTR), Duration::ZERO) => return Err(self.stalled()),
                (Err(Errno::AGAIN | Errno::INTR), left) => self.poll(event, left),
                (result, _) => return result.map_err(socket_error),
            }
        }
    }

    /// A message is its length as 32 bits, and then its bytes. Descriptors go with the first of them.
    ///
    /// It is no error here if the other process has gone. `receive` reports that, and may still find the reason.
    pub(super) fn send(&self, message: &Message, mut fds: &[BorrowedFd<'_>]) -> Result<()> {
        let (start, body) = (Instant::now(), message.encode());
        let mut bytes = &[&(body.len() as u32).to_le_bytes()[..], &body].concat()[..];
        while !bytes.is_empty() {
            let sent = self.retry(start, PollFlags::OUT, || {
                let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
                let mut control = SendAncillaryBuffer::new(&mut space);
                if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(fds)) {
                    return Err(Errno::MSGSIZE);
                }
                match net::sendmsg(&self.socket, &[IoSlice::new(bytes)], &mut control, SENDING) {
                    Err(Errno::PIPE | Errno::CONNRESET) => Ok(bytes.len()),
                    sent => sent,
                }
            })?;
            (bytes, fds) = (&bytes[sent..], &[]);
        }
        Ok(())
    }

    fn read(&self, start: Instant, mut bytes: &mut [u8], fds: &mut Vec<OwnedFd>) -> Result<()> {
        while !bytes.is_empty() {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
            let (mut control, flags) =
                (RecvAncillaryBuffer::new(&mut space), RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC);
            let read = self.retry(start, PollFlags::IN, || {
                net::recvmsg(&self.socket, &mut [IoSliceMut::new(bytes)], &mut control, flags)
            })?;
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(received) = message {
                    fds.extend(received);
                }
            }
            if read.flags.contains(ReturnFlags::CTRUNC) || fds.len() > MOST_DESCRIPTORS {
                let cause = "it sent too many, or this process has reached its limit of open files";
                return Err(error!(Disconnected, "descriptors from the other process were lost: {cause}"));
            }
            if read.bytes == 0 {
                return Err(gone());
            }
            bytes = &mut bytes[read.bytes..];
        }
        Ok(())
    }

    /// The next message, with as many descriptors as it should have. `GiveUp` is an error.
    pub(super) fn receive(&self) -> Result<(Message, Vec<OwnedFd>)> {
        let (start, mut length, mut body, mut fds) = (Instant::now(), [0; 4], [0; MOST_MESSAGE_BYTES], Vec::new());
        self.read(start, &mut length, &mut fds)?;
        let length = u32::from_le_bytes(length) as usize;
        let body =
            body.get_mut(..length).ok_or_else(|| protocol_error(format_args!("a message has {length} bytes")))?;
        self.read(start, body, &mut fds)?;
        match Message::parse(body)? {
            Message::GiveUp(cause) => Err(error!(Disconnected, "the other process gave up: {cause}")),
            message if message.descriptors() == fds.len() => Ok((message, fds)),
            message => {
                Err(protocol_error(format_args!("{} descriptors came, not {}", fds.len(), message.descriptors())))
            }
        }
    }

    /// Ends a handshake that has failed, and tells the other process the cause if it still listens.
    pub(super) fn abort(mut self, cause: Error) -> Error {
        self.timeout = Duration::ZERO;
        _ = self.send(&Message::GiveUp(cause.to_string()), &[]);
        self.hang_up();
        cause
    }

    /// Disconnects. Unlike closing the socket, this works even if a child process has a copy of the socket.
    pub(super) fn hang_up(&self) {
        _ = self.socket.shutdown(std::net::Shutdown::Both);
    }

    /// Wakes the other side. A full socket will wake it anyway, and a broken one is found by `listen`.
    pub(super) fn wake_peer(&self) {
        while net::send(&self.socket, &[WAKE_UP], SENDING) == Err(Errno::INTR) {}
    }

    /// Reads the wake-up bytes that have come, and says whether the other process is still there. It reads only once,
    /// so that a flood cannot hold it up. The system closes any descriptors that came with them.
    pub(super) fn listen(&self) -> Result<bool> {
        let mut bytes = [0; 1024];
        match net::recv(&self.socket, &mut bytes, RecvFlags::DONTWAIT) {
            Ok((0, _)) | Err(Errno::CONNRESET) => Ok(false),
            Ok((read, _)) if bytes[..read].iter().any(|&byte| byte != WAKE_UP) => {
                Err(protocol_error("it sent stray bytes"))
            }
            Ok(_) | Err(Errno::AGAIN | Errno::INTR) => Ok(true),
            Err(errno) => Err(socket_error(errno)),
        }
    }

    pub(super) fn sleep(&self, sleep: Duration) {
        self.poll(PollFlags::IN, sleep);
    }
}

impl LossListener for Socket {
    /// The other process must not wait for frames or slots that will never come.
    fn device_lost(&self) -> bool {
        self.hang_up();
        false
    }
}
