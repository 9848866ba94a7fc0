//! Buffers whose size or offsets do not fit in 31 or 32 bits. The model is a few words at each place where that would show.

use anyhow::Result;
use glshare::Buffer;
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::only_if;

use super::share;
use crate::objects::support::{AppBuffer, Cells, Lab, Probe, noise, same};

/// In words.
const GIB: usize = 1 << 28;
const MARK: usize = 64;

/// The start of each mark: at both ends, and across every multiple of 1 GiB.
fn places(len: usize) -> impl Iterator<Item = usize> {
    (GIB..len - MARK).step_by(GIB).map(|border| border - MARK / 2).chain([0, len - MARK])
}

fn mark(round: u32, place: usize) -> Vec<u32> {
    (0..MARK).map(|index| noise(round * 16 + (place / GIB) as u32, place + index)).collect()
}

/// Both sides find zeros where the marks will go.
fn check_zeroed<D: Probe>(lab: &Lab<D>, buffer: &mut Buffer<u32, D>) -> Result<()> {
    let (name, len) = (buffer.gl_name(), buffer.len());
    for place in places(len) {
        same(format_args!("GL read at new word {place}"), &AppBuffer::read_at(name, place, MARK)?, &[0; MARK])?;
    }
    let access = buffer.read_write();
    let mut mapped = lab.call("map", || lab.device.map(access, &lab.stream))?;
    for place in places(len) {
        let found = D::read_words(lab, &mapped.views(), place..place + MARK)?;
        same(format_args!("the device read at new word {place}"), &found, &[0; MARK])?;
    }
    lab.call("unmap", || mapped.unmap())
}

/// GL writes every mark, and the device reads them all and rewrites every other one.
fn exchange<D: Probe>(lab: &Lab<D>, buffer: &mut Buffer<u32, D>, offset: usize) -> Result<()> {
    let (name, len) = (buffer.gl_name(), buffer.len());
    let marks = || places(len).zip([2, 1].into_iter().cycle());
    places(len).try_for_each(|place| AppBuffer::write_at(name, offset + place, &mark(1, place)))?;
    let access = buffer.read_write();
    let mut mapped = lab.call("map", || lab.device.map(access, &lab.stream))?;
    for (place, round) in marks() {
        let found = D::read_words(lab, &mapped.views(), place..place + MARK)?;
        same(format_args!("the device read at word {place}"), &found, &mark(1, place))?;
        if round == 2 {
            D::write_words(lab, &mut mapped.views(), place, &mark(2, place))?;
        }
    }
    lab.call("unmap", || mapped.unmap())?;
    marks().try_for_each(|(place, round)| {
        same(
            format_args!("GL read at word {place}"),
            &AppBuffer::read_at(name, offset + place, MARK)?,
            &mark(round, place),
        )
    })
}

pub fn buffers_around_2_and_4_gib_keep_every_part<D: Probe>(rig: &Rig<D>) -> Result<()> {
    only_if(std::env::var_os("GLSHARE_TEST_SECONDS").is_some(), "GLSHARE_TEST_SECONDS, and a GPU with 24 GiB")?;
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    for len in [2 * GIB + 1000, 4 * GIB + 1000] {
        cells.check(format_args!("{len} words of the library's"), || {
            let mut buffer = share(&lab, rig.route, |device| device.create_buffer(len))?;
            check_zeroed(&lab, &mut buffer)?;
            exchange(&lab, &mut buffer, 0)
        });
    }
    for (total, middle) in [(4 * GIB - 1, 4 * GIB - 1001), (7 * GIB, 4 * GIB), (7 * GIB, 6 * GIB)] {
        let shared = middle - 1000..middle + 1000;
        cells.check(format_args!("words {shared:?} of the app's {total}"), || {
            let own = AppBuffer::new(&[]);
            // SAFETY: the buffer is bound, and no memory is passed.
            unsafe { gl::BufferData(gl::ARRAY_BUFFER, 4 * total as isize, std::ptr::null(), gl::DYNAMIC_COPY) };
            // SAFETY: the buffer keeps its storage, and is dropped later.
            let register =
                |device: &D| unsafe { device.register_buffer_range(own.0, 4 * shared.start..4 * shared.end) };
            exchange(&lab, &mut share(&lab, rig.route, register)?, shared.start)
        });
    }
    cells.finish()
}
