//! A peer that speaks the protocol by hand, and breaks it.

use std::fs::File;
use std::io::{IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, ensure};
use glshare::ring::{Delivery, Receiver};
use glshare::{Cuda, ErrorKind, Gl, Host, Peer, Route};
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::{Suite, only_if};
use glshare_testkit::{case_name, on_cuda_routes, once, stamp};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};

use super::{BRIEFLY, meet, needs_crossing};
use crate::rings::support::{Checker, PATIENCE, TestSide, expect_error, picture};

pub fn add(suite: &mut Suite) {
    once!(suite, nonsense_in_a_handshake_is_named_and_leaks_nothing, a_board_that_could_fault_is_refused);
    on_cuda_routes!(suite, gl_is_not_given_a_frame_whose_signal_never_comes);
    suite.add_routes::<Host>(case_name!(the_last_good_frame_outlasts_nonsense), the_last_good_frame_outlasts_nonsense);
    once!(suite, a_scribbled_board_never_holds_up_a_sender, a_peers_descriptors_are_closed_on_exec);
}

const MAGIC: u64 = u64::from_le_bytes(*b"glshare\0");
const ASK_EXTERNAL: [u64; 2] = [1, 1];
const ASK_STAGED: [u64; 2] = [1, 2];
const BOARD: [u64; 1] = [3];
const ACCEPT: [u64; 1] = [5];
const POSTED: u64 = 1;
/// Where the frames start on the board, and how far apart its notices are.
const FRAMES: u64 = 64 << 10;
const NOTICE: u64 = 512;

/// A device that sends 8x8 RGBA8 frames, with 4-byte payloads, through a Fifo of 2.
fn device_hello(gpu: &[u64]) -> Vec<u64> {
    [&[MAGIC, 1, 0, 4], gpu, &[0, 0, 1, 2, 1, 0x0DE1, 0x8058, 8, 8, 1, 1]].concat()
}

const GL_HELLO: [u64; 8] = [MAGIC, 1, 1, 4, 0, 0, 0, 0];

fn framed(words: &[u64]) -> Vec<u8> {
    [&(size_of_val(words) as u32).to_le_bytes()[..], bytemuck::cast_slice(words)].concat()
}

fn say(socket: &UnixStream, words: &[u64], fds: &[BorrowedFd<'_>]) -> Result<()> {
    let mut space = [MaybeUninit::uninit(); 1024];
    let mut control = SendAncillaryBuffer::new(&mut space);
    ensure!(fds.is_empty() || control.push(SendAncillaryMessage::ScmRights(fds)));
    Ok(net::sendmsg(socket, &[IoSlice::new(&framed(words))], &mut control, net::SendFlags::NOSIGNAL).map(drop)?)
}

fn hear(mut socket: &UnixStream) -> Result<(Vec<u64>, Vec<OwnedFd>)> {
    let (mut length, mut space) = ([0; 4], [MaybeUninit::uninit(); 1024]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    net::recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut control, net::RecvFlags::WAITALL)?;
    let fds =
        control.drain().filter_map(|it| if let RecvAncillaryMessage::ScmRights(fds) = it { Some(fds) } else { None });
    let (fds, mut words) = (fds.flatten().collect(), vec![0u64; u32::from_le_bytes(length) as usize / 8]);
    socket.read_exact(bytemuck::cast_slice_mut(&mut words))?;
    Ok((words, fds))
}

fn open_files() -> Result<usize> {
    Ok(std::fs::read_dir("/proc/self/fd")?.count())
}

fn nonsense_in_a_handshake_is_named_and_leaks_nothing() -> Result<()> {
    let context = glshare_testkit::context::Context::from_environment()?;
    let (null, hello) = (File::open("/dev/null")?, device_hello(&[0, 0]));
    let refused = |words, kind, speak: &dyn Fn(&UnixStream) -> Result<()>| {
        let (before, (own, other)) = (open_files()?, UnixStream::pair()?);
        speak(&other)?;
        let result = Peer::new(own).timeout(BRIEFLY).receive_from_device::<u32>(&context.gl);
        expect_error(result, kind, words)?;
        drop(other);
        ensure!(open_files()? == before, "descriptors are left after \"{words}\"");
        Ok(())
    };
    let bytes = |bytes: Vec<u8>| move |mut socket: &UnixStream| Ok(socket.write_all(&bytes)?);
    let gone = ErrorKind::Disconnected;
    refused("stalled", gone, &|_| Ok(()))?;
    refused("stalled", gone, &bytes(framed(&hello)[..30].to_vec()))?;
    refused("stalled", gone, &bytes(framed(&hello)))?;
    refused("has ended", gone, &|socket| Ok(socket.shutdown(std::net::Shutdown::Both)?))?;
    refused("a message has", gone, &bytes(b"GET / HTTP/1.1\r\n\r\n".to_vec()))?;
    refused("no message of glshare's", gone, &bytes(framed(&[77])))?;
    refused("version 9", ErrorKind::Unsupported, &bytes(framed(&[MAGIC, 9])))?;
    refused("out of turn", gone, &bytes([framed(&hello), framed(&ACCEPT)].concat()))?;
    refused("route after route", gone, &bytes([framed(&hello), framed(&ASK_STAGED).repeat(9)].concat()))?;
    refused("3 descriptors came, not 0", gone, &|socket| say(socket, &hello, &[null.as_fd(); 3]))?;
    refused("were lost", gone, &|socket| say(socket, &hello, &[null.as_fd(); 100]))
}

fn memfd(bytes: u64, seals: SealFlags) -> Result<File> {
    let file = File::from(memfd_create("board", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    file.set_len(bytes)?;
    fcntl_add_seals(&file, seals)?;
    Ok(file)
}

/// A sender on the CPU, and the socket of a GL that has given it this board.
fn sender_on(
    board: &File,
    delivery: Delivery,
) -> Result<(glshare::Result<glshare::ring::Sender<Host, u32>>, UnixStream)> {
    let (own, other) = UnixStream::pair()?;
    say(&other, &GL_HELLO, &[])?;
    say(&other, &BOARD, &[board.as_fd()])?;
    Ok((Peer::new(own).timeout(BRIEFLY / 20).send_to_gl(&(), &picture(8, 8), delivery, 3), other))
}

fn a_board_that_could_fault_is_refused() -> Result<()> {
    for (board, words) in [
        (memfd(2 * FRAMES, SealFlags::empty())?, "F_SEAL_SHRINK"),
        (tempfile::tempfile()?, "F_SEAL_SHRINK"),
        (memfd(2 * FRAMES - 1, SealFlags::SHRINK)?, "131072 are needed"),
        (memfd(2 * FRAMES, SealFlags::SHRINK | SealFlags::WRITE)?, "mmap failed"),
    ] {
        expect_error(sender_on(&board, Delivery::Fifo)?.0, ErrorKind::Disconnected, words)?;
    }
    Ok(sender_on(&memfd(2 * FRAMES, SealFlags::SHRINK)?, Delivery::Fifo)?.0?.acquire()?.finish(1)?)
}

/// A descriptor that comes out of turn is refused at once, so this one comes with a message that never ends.
fn a_peers_descriptors_are_closed_on_exec() -> Result<()> {
    let ((own, other), file) = (UnixStream::pair()?, tempfile::NamedTempFile::new()?);
    let (path, mut space) = (file.path().canonicalize()?, [MaybeUninit::uninit(); 64]);
    let (fds, mut control) = ([file.as_fd()], SendAncillaryBuffer::new(&mut space));
    ensure!(control.push(SendAncillaryMessage::ScmRights(&fds)));
    net::sendmsg(&other, &[IoSlice::new(&framed(&GL_HELLO)[..1])], &mut control, net::SendFlags::NOSIGNAL)?;
    let _path = file.into_temp_path();

    let peer = Peer::new(own).timeout(PATIENCE);
    let sender =
        std::thread::spawn(move || peer.send_to_gl::<Host, u32>(&(), &picture(8, 8), Delivery::Fifo, 2).map(drop));
    let received = loop {
        let mut open = std::fs::read_dir("/proc/self/fd")?.flatten();
        if let Some(entry) = open.find(|entry| entry.path().read_link().is_ok_and(|link| link == path)) {
            break entry.file_name().to_string_lossy().parse()?;
        }
        ensure!(!sender.is_finished(), "the descriptor was never received");
    };
    // SAFETY: the call takes no memory.
    let flags = unsafe { libc::fcntl(received, libc::F_GETFD) };
    drop(other);
    expect_error(sender.join().expect("no panic"), ErrorKind::Disconnected, "has ended")?;
    ensure!(flags == libc::FD_CLOEXEC, "the descriptor has the flags {flags}");
    Ok(())
}

fn a_scribbled_board_never_holds_up_a_sender() -> Result<()> {
    let (mut random, mut endings) = (fastrand::Rng::with_seed(1), [0; 2]);
    for delivery in [Delivery::Fifo, Delivery::Latest].repeat(20) {
        let board = memfd(2 * FRAMES, SealFlags::SHRINK)?;
        let (sender, _socket) = sender_on(&board, delivery)?;
        let mut sender = sender?;
        let ended = (0..1000).try_for_each(|frame| {
            let word = if random.bool() { random.u64(..32) } else { random.u64(..) };
            board.write_all_at(&word.to_le_bytes(), random.u64(..3) * NOTICE + random.u64(..2) * 8).expect("a write");
            sender.acquire()?.finish(frame)
        });
        let stalled = ended.as_ref().is_err_and(|error| error.to_string().contains("stalled"));
        expect_error(ended, ErrorKind::Disconnected, if stalled { "stalled" } else { "broke the protocol" })?;
        endings[usize::from(stalled)] += 1;
    }
    ensure!(!endings.contains(&0), "one way to end was never reached: {endings:?}");
    Ok(())
}

/// GL's receiver, and the socket and the board of a device that has accepted this route.
fn receiver_of_impostor(gl: &Gl, ask: [u64; 2]) -> Result<(Receiver<Gl, u32>, UnixStream, File)> {
    let device = |socket: UnixStream| -> Result<_> {
        say(&socket, &device_hello(&hear(&socket)?.0[4..6]), &[])?;
        say(&socket, &ask, &[])?;
        let board = hear(&socket)?.1.pop().context("no board came")?;
        (0..2).filter(|_| ask == ASK_EXTERNAL).try_for_each(|_| hear(&socket).map(drop))?;
        say(&socket, &ACCEPT, &[]).map(|()| (socket, File::from(board)))
    };
    let (receiver, device) = meet(|socket| Peer::new(socket).timeout(5 * BRIEFLY).receive_from_device(gl), device)?;
    let (socket, board) = device?;
    Ok((receiver?, socket, board))
}

/// The notice's status, signal and payload.
fn post(board: &File, slot: u64, number: u64, signal: u64, payload: u64) -> Result<()> {
    Ok(board.write_all_at(bytemuck::cast_slice(&[number << 2 | POSTED, signal, payload]), slot * NOTICE)?)
}

fn the_last_good_frame_outlasts_nonsense(rig: &Rig<Host>) -> Result<()> {
    type Offence = fn(&UnixStream, &File) -> Result<()>;
    let offences: [(Offence, &str); 4] = [
        (|mut socket, _| Ok(socket.write_all(b"hello")?), "stray bytes"),
        (|_, board| post(board, 0, 2, 0, 0), "a slot that is in use"),
        (|_, board| post(board, 1, 3, 0, 0), "stalled"),
        (|socket, _| Ok(socket.shutdown(std::net::Shutdown::Write)?), "has ended"),
    ];
    let checker = Checker::new(rig)?;
    for (offend, words) in offences {
        let (mut receiver, socket, board) = receiver_of_impostor(&rig.context.gl, ASK_STAGED)?;
        ensure!(board.set_len(0).is_err(), "the board can be shrunk");
        board.write_all_at(bytemuck::cast_slice(&stamp::words(8, 8, 41).collect::<Vec<_>>()), FRAMES)?;
        post(&board, 0, 1, 0, 41)?;
        ensure!(*receiver.advance()?.payload() == 41);
        board.write_all_at(&[0xee; 512], FRAMES)?;
        offend(&socket, &board)?;
        expect_error(receiver.advance(), ErrorKind::Disconnected, words)?;
        expect_error(receiver.try_advance(), ErrorKind::Disconnected, words)?;
        <Gl as TestSide<Host>>::check(&checker, &receiver.current().context("the last frame is gone")?)?;
        checker.verify()?;
    }
    Ok(())
}

fn gl_is_not_given_a_frame_whose_signal_never_comes(rig: &Rig<Cuda>) -> Result<()> {
    only_if(rig.route == Route::External, "semaphores").and(needs_crossing(rig))?;
    let checker = Checker::new(rig)?;
    for (signal, words) in [(2, "stalled"), (u64::MAX, "stalled"), (0, "out of step")] {
        let (mut receiver, _socket, board) = receiver_of_impostor(&rig.context.gl, ASK_EXTERNAL)?;
        post(&board, 0, 1, signal, 0)?;
        expect_error(receiver.advance(), ErrorKind::Disconnected, words)?;
        ensure!(receiver.current().is_none(), "the frame was given out");
        // This would never return if GL were waiting for the signal.
        checker.verify()?;
    }
    Ok(())
}
