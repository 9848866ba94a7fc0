//! Copies on the CPU, against GL's own upload and read. Each frame ends when GL has finished.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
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

/// NumPy's conversion of CHW floats to RGBA8, in a process of its own. It goes plane by plane, which is more than twice
/// as fast as with a transpose. It reads the floats, writes the texels, and then converts again for each byte that it
/// reads.
const NUMPY: &str = "
import sys, numpy
chw = numpy.frombuffer(sys.stdin.buffer.read(4 * 3 * 1080 * 1920), 'f4').reshape(3, 1080, 1920)
rgba = numpy.full((1080, 1920, 4), 255, 'u1')
def convert():
    for channel in range(3):
        rgba[..., channel] = (chw[channel].clip(0, 1) * 255 + 0.5).astype('u1')
convert()
reply = rgba.tobytes()
while sys.stdout.buffer.write(reply) and not sys.stdout.buffer.flush() and (reply := sys.stdin.buffer.read(1)):
    convert()
";

struct NumPy(Child);

impl NumPy {
    /// Runs the Python that `PYTHON` names, or `python3`.
    fn start() -> Result<Self> {
        let mut command = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()));
        Ok(Self(
            command.args(["-c", NUMPY]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?,
        ))
    }

    fn ask(&mut self, question: &[u8], answer: &mut [u8]) -> Result<()> {
        self.0.stdin.as_mut().context("it has no input")?.write_all(question)?;
        Ok(self.0.stdout.as_mut().context("it has no output")?.read_exact(answer)?)
    }
}

impl Drop for NumPy {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        _ = self.0.wait();
    }
}

fn against_numpy(host: &Host, chw: &[f32], rgba: &[u8], upload: impl Fn() -> Result<()>) -> Result<()> {
    let (floats, mut found) = (Vec::from_iter(chw.iter().flat_map(|value| value.to_ne_bytes())), vec![0; rgba.len()]);
    let Ok(mut numpy) = NumPy::start().and_then(|mut numpy| numpy.ask(&floats, &mut found).map(|()| numpy)) else {
        println!("\nskipped the comparison with NumPy: set PYTHON to a Python that has it");
        return Ok(());
    };
    ensure!(found == rgba, "NumPy's conversion is wrong");
    let contenders = [
        repeating("NumPy's conversion, and glTexSubImage2D", || numpy.ask(&[1], &mut [0]).and_then(|()| upload())),
        writing(host, "from CHW f32", chw, Layout::planar(WIDTH, HEIGHT, 3), rgba)?.goal(3.0),
    ];
    Table::new("CHW f32 to RGBA8 on the CPU, 1920x1080").frames(FRAMES).with(contenders).run()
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
    against_numpy(host, &chw, &rgba, upload)?;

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
