//! One end of a ring between processes, whose socket is the standard input. It is built against two versions of glshare.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use glshare::ring::{Contents, Delivery};
use glshare::{Device, Format, Headless, Host, ImageDesc, Peer};

const FRAMES: u8 = 50;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let desc = ImageDesc::new_2d(33, 7, Format::R8);
    let Some(sender) = std::env::args().nth(1) else {
        let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        let mut sender =
            Peer::new(socket).send_to_gl::<Host, u8>(&(), &Contents::new().texture(desc), Delivery::Fifo, 4)?;
        for number in 0..FRAMES {
            let mut draft = sender.acquire()?;
            draft.views().texture(0)?.texels_mut()?.fill(number);
            draft.finish(number)?;
        }
        return Ok(());
    };

    let (own, other) = UnixStream::pair()?;
    let mut child = Command::new(sender).stdin(std::os::fd::OwnedFd::from(other)).spawn()?;
    let context = Headless::new()?;
    let mut receiver = Peer::new(own).receive_from_device::<u8>(context.gl())?;
    let (copy, mut texels) = (Host::new(context.gl())?.create_texture(&desc)?, [0u8; 33 * 7]);
    for number in 0..FRAMES {
        let frame = receiver.advance()?;
        frame.copy_texture_to(0, copy.gl_name())?;
        copy.download(0, &mut texels)?;
        assert_eq!((*frame.payload(), texels), (number, [number; 33 * 7]));
    }
    assert!(child.wait()?.success());
    Ok(())
}
