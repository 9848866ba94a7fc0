//! What a camera or a decoder does: it lays frames out in its own memory, and writes them there.

use anyhow::{Context, Result, ensure};
use glshare::import::{Fourcc, FrameDesc, Plane, Source};
use rustix::fs::SealFlags;

use crate::memory::{Block, UDMABUF, can_open, memfd, same_bytes};

/// What the producer leaves around the rows.
const PADDING: u8 = 0xee;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Heap,
    Memfd,
    UnsealedMemfd,
    /// From `/dev/udmabuf`, or else a memfd, which llvmpipe takes as one.
    DmaBuf,
    DmaHeap,
}

impl Kind {
    pub fn is_dma_buf(self) -> bool {
        matches!(self, Self::DmaBuf | Self::DmaHeap)
    }

    fn allocate(self, len: usize) -> Result<Block> {
        match self {
            Self::Heap => Block::heap(len),
            Self::DmaBuf if can_open(UDMABUF) => Block::udmabuf(len),
            Self::DmaHeap => Block::dma_heap(len),
            Self::Memfd | Self::DmaBuf => memfd(len, SealFlags::SHRINK).map(Block::File),
            Self::UnsealedMemfd => memfd(len, SealFlags::empty()).map(Block::File),
        }
    }
}

/// One plane of a frame, as an image by itself.
#[derive(Clone, Copy)]
pub struct Part {
    pub size: [u32; 2],
    pub channels: usize,
}

impl Part {
    pub fn all(desc: &FrameDesc) -> Vec<Self> {
        let part = |step, channels| Self { size: [desc.width.div_ceil(step), desc.height.div_ceil(step)], channels };
        match desc.fourcc {
            Fourcc::R8 => vec![part(1, 1)],
            Fourcc::Rg8 => vec![part(1, 2)],
            Fourcc::Nv12 => vec![part(1, 1), part(2, 2)],
            _ => vec![part(1, 4)],
        }
    }

    fn row(self) -> usize {
        self.size[0] as usize * self.channels
    }

    /// Its tightly packed bytes in a frame, which differ from those of any other frame or plane.
    pub fn bytes(self, frame: u64) -> Vec<u8> {
        let mut bytes = vec![0; self.row() * self.size[1] as usize];
        fastrand::Rng::with_seed(frame << 8 | self.channels as u64).fill(&mut bytes);
        bytes
    }

    fn rows(self, plane: Plane) -> impl Iterator<Item = std::ops::Range<usize>> {
        let starts = (0..self.size[1] as usize).map(move |row| plane.offset + row * plane.pitch);
        starts.map(move |start| start..start + self.row())
    }

    pub fn put(self, plane: Plane, memory: &mut [u8], frame: u64) {
        self.rows(plane)
            .zip(self.bytes(frame).chunks(self.row()))
            .for_each(|(at, row)| memory[at].copy_from_slice(row));
    }

    pub fn check(self, plane: Plane, memory: &[u8], frame: u64) -> Result<()> {
        let rows = self.rows(plane).map(|at| memory.get(at)).collect::<Option<Vec<_>>>();
        let rows = rows.with_context(|| format!("{plane:?} does not fit in {} bytes", memory.len()))?;
        same_bytes(&rows.concat(), &self.bytes(frame)).with_context(|| format!("{plane:?} does not hold frame {frame}"))
    }
}

/// How a producer places a frame's planes.
#[derive(Clone, Copy, Debug)]
pub struct Arrangement {
    pub fourcc: Fourcc,
    pub size: [u32; 2],
    /// What each plane's pitch is rounded up to, and what is added to that.
    pub pitches: [(usize, usize); 2],
    /// The bytes before each plane.
    pub gaps: [usize; 2],
    pub pads_last_row: bool,
    pub chroma_first: bool,
    /// For dma-bufs: 0 is one descriptor for all planes, 1 is one each of the same buffer, and 2 a buffer each.
    pub separation: u8,
}

impl Arrangement {
    /// Odd in size, and aligned as any driver likes.
    pub fn padded(fourcc: Fourcc) -> Self {
        let (pitches, gaps) = ([(256, 0); 2], [256; 2]);
        Self { fourcc, size: [67, 35], pitches, gaps, pads_last_row: true, chroma_first: false, separation: 0 }
    }
}

pub struct Producer {
    pub kind: Kind,
    pub desc: FrameDesc,
    pub blocks: Vec<Block>,
    descriptors: usize,
}

impl Producer {
    /// It holds frame 0.
    pub fn new(kind: Kind, arrangement: &Arrangement) -> Result<Self> {
        let &Arrangement { fourcc, size: [width, height], pitches, gaps, .. } = arrangement;
        let mut desc = FrameDesc::new(fourcc, width, height).with_modifier(FrameDesc::LINEAR);
        let (separation, parts) = (if kind.is_dma_buf() { arrangement.separation } else { 0 }, Part::all(&desc));
        let mut lens = vec![0; if separation == 2 { parts.len() } else { 1 }];
        let mut order: Vec<_> = parts.iter().enumerate().collect();
        if arrangement.chroma_first {
            order.reverse();
        }
        for (index, part) in order {
            let ((alignment, extra), block) = (pitches[index], index % lens.len());
            let plane = Plane::new(lens[block] + gaps[index], part.row().next_multiple_of(alignment) + extra);
            let missing = if arrangement.pads_last_row { 0 } else { plane.pitch - part.row() };
            lens[block] = plane.offset + plane.pitch * part.size[1] as usize - missing;
            desc.planes[index] = plane;
        }
        let blocks = lens.into_iter().map(|len| kind.allocate(len)).collect::<Result<Vec<_>>>()?;
        blocks.iter().try_for_each(|block| block.access(|bytes| bytes.fill(PADDING)))?;
        let this = Self { kind, desc, blocks, descriptors: if separation == 0 { 1 } else { parts.len() } };
        this.write(0).map(|()| this)
    }

    /// The import must be dropped before a producer on the heap is, and be finished before any other call.
    pub fn source(&self) -> Result<Source> {
        self.source_as(self.desc.clone())
    }

    /// The same memory under another description.
    pub fn source_as(&self, desc: FrameDesc) -> Result<Source> {
        Ok(match self.blocks[0] {
            // SAFETY: the tests keep to what `source` says.
            Block::Heap(bytes) => unsafe { Source::host(desc, bytes) },
            _ if self.kind.is_dma_buf() => {
                let fds = self.blocks.iter().cycle().take(self.descriptors).map(Block::fd);
                Source::dma_buf(desc, fds.collect::<Result<Vec<_>>>()?)
            }
            ref block => Source::memfd(desc, block.fd()?),
        })
    }

    fn planes(&self) -> impl Iterator<Item = ((Part, Plane), &Block)> {
        Part::all(&self.desc).into_iter().zip(self.desc.planes.iter().copied()).zip(self.blocks.iter().cycle())
    }

    pub fn write(&self, frame: u64) -> Result<()> {
        self.planes().try_for_each(|((part, plane), block)| block.access(|bytes| part.put(plane, bytes, frame)))
    }

    /// Its rows hold the frame, and nothing around them has changed.
    pub fn holds(&self, frame: u64) -> Result<()> {
        let mut copies =
            self.blocks.iter().map(|block| block.access(|bytes| bytes.to_vec())).collect::<Result<Vec<_>>>()?;
        for (index, ((part, plane), _)) in self.planes().enumerate() {
            let bytes = &mut copies[index % self.blocks.len()];
            part.check(plane, bytes, frame).context("in the source")?;
            part.rows(plane).for_each(|at| bytes[at].fill(PADDING));
        }
        let changed = copies.concat().iter().filter(|&&byte| byte != PADDING).count();
        ensure!(changed == 0, "{changed} bytes of the source's padding have changed");
        Ok(())
    }
}
