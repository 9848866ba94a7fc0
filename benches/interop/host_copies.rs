//! Copies on the CPU, against GL's own upload and read. Each frame ends when GL has finished.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use glshare::{Device, Element, Host, Layout, Yuv, YuvFormat, YuvMatrix};

use crate::Bench;
use crate::measure::{Contender, Table};
use crate::raw::GlTexture;
use crate::work::Work;

const WORK: Work = Work::FULL_HD;
const WIDTH: u32 = WORK.size[0];
const HEIGHT: u32 = WORK.size[1];
const FRAMES: u32 = 8;

fn repeating<'a>(name: &str, mut frame: impl FnMut() -> Result<()> + 'a) -> Contender<'a> {
    // SAFETY: the context is current.
    Contender::new(name, move |frames| (0..frames).try_for_each(|_| frame().map(|()| unsafe { gl::Finish() })))
}

fn read(texture: u32, bytes: &mut [u8]) {
    assert_eq!(bytes.len(), 4 * WORK.texels());
    // SAFETY: the context is current, and the memory holds the level.
    unsafe {
        gl::GetTextureImage(texture, 0, gl::RGBA, gl::UNSIGNED_BYTE, bytes.len() as i32, bytes.as_mut_ptr().cast())
    };
}

/// Copies to a texture of its own, after a first copy that must give `expected`.
fn writing<'a, T: Element>(
    host: &Host,
    name: &str,
    values: &'a [T],
    layout: Layout,
    expected: &[u8],
) -> Result<Contender<'a>> {
    let (mut texture, mut found) = (host.create_texture(&WORK.desc())?, vec![0; expected.len()]);
    texture.copy_from(values, &layout, &())?;
    read(texture.gl_name(), &mut found);
    ensure!(found == expected, "{name} is wrong");
    Ok(repeating(name, move || Ok(texture.copy_from(values, &layout, &())?)))
}

pub fn run(bench: &Bench<'_, Host>) -> Result<()> {
    let words: Vec<_> = WORK.stamped(7).map(|word| word | 0xff00_0000).collect();
    let rgba: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let plane = |channel| rgba.iter().skip(channel).step_by(4).map(|&byte| f32::from(byte) / 255.0);
    let chw: Vec<_> = (0..3).flat_map(plane).collect();
    let bgr: Vec<_> = rgba.chunks(4).flat_map(|texel| [texel[2], texel[1], texel[0]]).collect();
    let flipped = rgba.chunks(4 * WIDTH as usize).rev().collect::<Vec<_>>().concat();
    let (host, by_hand) = (&bench.device, GlTexture::new(WORK.size));
    let (same, planar) = (Layout::interleaved(WIDTH, HEIGHT, 4), Layout::planar(WIDTH, HEIGHT, 3));

    // Full-range video with no colour has its luma in all three channels.
    let nv12 = Yuv::new(WIDTH, HEIGHT, YuvFormat::Nv12, YuvMatrix::Bt709).full_range();
    let (luma, mut video, mut found) =
        (&rgba[..WORK.texels()], host.create_texture(&WORK.desc())?, vec![0; rgba.len()]);
    let planes = [luma, &vec![128; luma.len() / 2]];
    video.copy_from_yuv(&planes, &nv12, &())?;
    read(video.gl_name(), &mut found);
    ensure!(found.chunks(4).zip(luma).all(|(texel, &y)| texel == [y, y, y, 255]), "the video frame is wrong");

    let upload = || {
        by_hand.upload(WORK.size, &words);
        Ok(())
    };
    let writes = [
        repeating("glTexSubImage2D of RGBA8", upload),
        writing(host, "from RGBA8", &rgba, same, &rgba)?.goal(0.5),
        writing(host, "from RGBA8, flipped", &flipped, same.flipped(), &rgba)?,
        writing(host, "from BGR", &bgr, Layout::interleaved(WIDTH, HEIGHT, 3).bgr(), &rgba)?,
        writing(host, "from CHW f32", &chw, planar, &rgba)?,
        writing(host, "from CHW f32, an automatic range", &chw, planar.auto_range(), &rgba)?,
        repeating("from NV12", || Ok(video.copy_from_yuv(&planes, &nv12, &())?)),
    ];
    Table::new("Writes on the CPU, 1920x1080 RGBA8").frames(FRAMES).with(writes).run()?;

    let texture = RefCell::new(host.create_texture(&WORK.desc())?);
    texture.borrow_mut().upload(0, &rgba)?;
    let ([mut plain, mut copied], mut floats) = ([(); 2].map(|()| vec![0u8; rgba.len()]), vec![0f32; chw.len()]);
    let read_by_hand = || {
        read(by_hand.0, &mut plain);
        Ok(())
    };
    let reads = [
        repeating("glGetTextureImage of RGBA8", read_by_hand),
        repeating("to RGBA8", || Ok(texture.borrow_mut().copy_to(&mut copied, &same, &())?)).goal(0.5),
        repeating("to CHW f32", || Ok(texture.borrow_mut().copy_to(&mut floats, &planar, &())?)),
    ];
    Table::new("Reads on the CPU, 1920x1080 RGBA8").frames(FRAMES).with(reads).run()?;
    let is_close = floats.iter().zip(&chw).all(|(found, expected)| (found - expected).abs() <= f32::EPSILON);
    ensure!(plain == rgba && copied == rgba && is_close, "a read is wrong");
    Ok(())
}
