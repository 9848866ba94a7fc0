//! The messages of the handshake. Each is a list of 64-bit little-endian words, and comes from a process that is not
//! trusted to be right.
//!
//! Both processes send `Hello`. The device's process then sends `Ask` for one route after another. GL's process answers
//! each with `Decline`, or with `SharedSlots` and, on `External`, one `Slot` for each slot. The device's `Accept` ends the
//! handshake, and so does either process's `GiveUp`.

use super::limits::{MOST_OBJECTS, MOST_PAYLOAD_BYTES, MOST_RING_BYTES, MOST_SLOTS, protocol_error};
use crate::engine::ring::contents::{Contents, Delivery, Plan};
use crate::sys::gl::Uuid;
use crate::types::{Format, ImageDesc, Result, Route, Target, ensure};

/// In every version, the first message starts with these two words.
const MAGIC: u64 = u64::from_le_bytes(*b"glshare\0");
const VERSION: u64 = 1;

const MOST_TEXT_BYTES: usize = 1024;
pub(super) const MOST_MESSAGE_BYTES: usize = 4096;

const ASK: u64 = 1;
const DECLINE: u64 = 2;
const SHARED_SLOTS: u64 = 3;
const SLOT: u64 = 4;
const ACCEPT: u64 = 5;
const GIVE_UP: u64 = 6;

const ROUTES: [(u64, Route); 2] = [(1, Route::External), (2, Route::Staged)];
const DELIVERIES: [(u64, Delivery); 2] = [(1, Delivery::Fifo), (2, Delivery::Latest)];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Hello {
    pub(super) is_gl: bool,
    /// The UUID of the GPU and, from GL's process, that of the driver. They are zeros if they are not known.
    pub(super) uuids: (Uuid, Uuid),
    pub(super) payload_bytes: usize,
    pub(super) plan: Option<Plan>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Message {
    Hello(Hello),
    Ask(Route),
    Decline(String),
    /// This comes with the memfd of the shared slots.
    SharedSlots,
    /// The size of each object's allocation. This comes with the timeline's descriptor, then each allocation's.
    Slot(Vec<u64>),
    Accept,
    GiveUp(String),
}

impl Hello {
    /// Once this has passed, no sum of the ring's sizes can overflow.
    pub(super) fn check(&self) -> Result<()> {
        let Self { payload_bytes, plan, .. } = self;
        ensure!(
            *payload_bytes <= MOST_PAYLOAD_BYTES,
            InvalidArgument,
            "a payload of {payload_bytes} bytes is over the limit of {MOST_PAYLOAD_BYTES} between processes"
        );
        let Some(Plan { contents, delivery, depth }) = plan else { return Ok(()) };
        let shapes = contents.shapes();
        delivery.check_depth(*depth).and(contents.validate())?;
        ensure!(
            *depth <= MOST_SLOTS,
            InvalidArgument,
            "{depth} slots are over the limit of {MOST_SLOTS} between processes"
        );
        ensure!(
            shapes.len() <= MOST_OBJECTS,
            InvalidArgument,
            "{} objects in a slot are over the limit of {MOST_OBJECTS} between processes",
            shapes.len()
        );
        shapes.iter().try_for_each(|shape| shape.validate())?;
        let bytes = shapes.iter().map(|shape| shape.bytes() as u128).sum::<u128>() * *depth as u128;
        let most = MOST_RING_BYTES.min(isize::MAX as u64 / 2);
        ensure!(bytes <= most.into(), InvalidArgument, "{bytes} bytes are over the limit of {most} between processes");
        Ok(())
    }

    fn words(&self) -> Vec<u64> {
        let mut words = vec![MAGIC, VERSION, self.is_gl.into(), self.payload_bytes as u64];
        words.extend(pack(&[self.uuids.0, self.uuids.1].concat()));
        let Some(Plan { contents, delivery, depth }) = &self.plan else { return words };
        words.extend([code(&DELIVERIES, *delivery), *depth as u64, contents.textures().len() as u64]);
        for ImageDesc { target, width, height, depth, levels, format } in contents.textures().iter().copied() {
            words.extend([target.gl_enum(), format.gl_enum(), width, height, depth, levels].map(u64::from));
        }
        words.extend(contents.buffers().iter().map(|&bytes| bytes as u64));
        words
    }

    fn parse(words: &mut Words<'_>) -> Result<Self> {
        let version: u64 = words.number()?;
        ensure!(
            version == VERSION,
            Unsupported,
            "the other process speaks version {version} of glshare's protocol, and this one {VERSION}: update the older"
        );
        let (is_gl, payload_bytes) = (words.one_of([(0, false), (1, true)])?, words.number()?);
        let mut uuid =
            || Ok((u128::from(words.number::<u64>()?) | u128::from(words.number::<u64>()?) << 64).to_le_bytes());
        let uuids = (uuid()?, uuid()?);
        let plan = if words.0.is_empty() { None } else { Some(Plan::parse(words)?) };
        let hello = Self { is_gl, uuids, payload_bytes, plan };
        hello.check().map(|()| hello).map_err(protocol_error)
    }
}

impl Plan {
    fn parse(words: &mut Words<'_>) -> Result<Self> {
        let (delivery, depth, mut contents) = (words.one_of(DELIVERIES)?, words.number()?, Contents::new());
        for _ in 0..words.number::<u64>()? {
            let target = words.one_of(Target::ALL.iter().map(|&target| (target.gl_enum().into(), target)))?;
            let format = words.one_of(Format::ALL.iter().map(|&format| (format.gl_enum().into(), format)))?;
            let size = [words.number()?, words.number()?, words.number()?];
            contents = contents.texture(ImageDesc::new(target, size, format).with_levels(words.number()?));
        }
        while !words.0.is_empty() {
            contents = contents.buffer::<u8>(words.number()?);
        }
        Ok(Self { contents, delivery, depth })
    }
}

fn code<T: PartialEq>(codes: &[(u64, T)], value: T) -> u64 {
    codes.iter().find(|(_, known)| *known == value).map_or(0, |(code, _)| *code)
}

/// Bytes as words, padded with zeros.
fn pack(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.chunks(8).map(|chunk| chunk.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)))
}

/// What is left of a message.
struct Words<'a>(&'a [[u8; 8]]);

impl Words<'_> {
    fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let word =
            u64::from_le_bytes(*self.0.split_off_first().ok_or_else(|| protocol_error("a message is cut short"))?);
        T::try_from(word).map_err(|_| protocol_error(format_args!("the number {word} is too large")))
    }

    fn one_of<T>(&mut self, known: impl IntoIterator<Item = (u64, T)>) -> Result<T> {
        let word: u64 = self.number()?;
        let found = known.into_iter().find(|(code, _)| *code == word);
        found.map(|(_, value)| value).ok_or_else(|| protocol_error(format_args!("the code {word:#x} is unknown")))
    }

    /// The rest of the message as text. That goes into error messages, so it is kept to one line of printable characters.
    fn text(&mut self) -> String {
        let bytes = std::mem::take(&mut self.0).as_flattened();
        String::from_utf8_lossy(bytes).chars().filter(|character| !character.is_control()).collect()
    }
}

impl Message {
    pub(super) fn encode(&self) -> Vec<u8> {
        let with_text = |tag, text: &str| {
            [tag].into_iter().chain(pack(&text.as_bytes()[..text.floor_char_boundary(MOST_TEXT_BYTES)])).collect()
        };
        let words: Vec<u64> = match self {
            Self::Hello(hello) => hello.words(),
            Self::Ask(route) => vec![ASK, code(&ROUTES, *route)],
            Self::Decline(text) => with_text(DECLINE, text),
            Self::SharedSlots => vec![SHARED_SLOTS],
            Self::Slot(sizes) => [&[SLOT], &sizes[..]].concat(),
            Self::Accept => vec![ACCEPT],
            Self::GiveUp(text) => with_text(GIVE_UP, text),
        };
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let (words, []) = bytes.as_chunks() else { return Err(protocol_error("a message ends within a word")) };
        let words = &mut Words(words);
        let message = match words.number()? {
            MAGIC => Self::Hello(Hello::parse(words)?),
            ASK => Self::Ask(words.one_of(ROUTES)?),
            DECLINE => Self::Decline(words.text()),
            SHARED_SLOTS => Self::SharedSlots,
            SLOT => Self::Slot((0..words.0.len().min(MOST_OBJECTS)).map(|_| words.number()).collect::<Result<_>>()?),
            ACCEPT => Self::Accept,
            GIVE_UP => Self::GiveUp(words.text()),
            _ => return Err(protocol_error("this is no message of glshare's")),
        };
        if words.0.is_empty() { Ok(message) } else { Err(protocol_error("a message goes on after its end")) }
    }

    /// The number of descriptors that come with it.
    pub(super) fn descriptors(&self) -> usize {
        match self {
            Self::SharedSlots => 1,
            Self::Slot(sizes) => 1 + sizes.len(),
            _ => 0,
        }
    }
}

#[cfg(test)]
mod tests;
