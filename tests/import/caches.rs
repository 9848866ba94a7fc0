//! A buffer whose CPU mapping is a cache, which only `DMA_BUF_IOCTL_SYNC` keeps in line with the memory behind it.
//!
//! The library makes that system call itself, past any interposer, so a seccomp filter on the case's thread traps it.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};

use anyhow::{Context, Result, ensure};
use glshare::import::{Fourcc, Source};
use glshare::{Device, Host};
use glshare_testkit::once;
use glshare_testkit::suite::{Suite, only_if};
use rustix::fs::SealFlags;

use crate::app;
use crate::lab::{Lab, Memories, advance};
use crate::memory::{Block, memfd};
use crate::producer::{Arrangement, Kind, Producer};

pub fn add(suite: &mut Suite) {
    once!(suite, the_cpu_uses_a_dma_buf_only_between_its_sync_calls);
}

const WRITE: u64 = 2;
const END: u64 = 4;

struct Cache {
    memory: Block,
    cached: Block,
    /// The flags of the access that has begun.
    open: Option<u64>,
    fault: Result<()>,
}

thread_local!(static CACHE: RefCell<Option<Cache>> = const { RefCell::new(None) });

impl Cache {
    /// Outside an access, the cache holds nonsense.
    fn sync(&mut self, flags: u64) -> Result<()> {
        let copy = |from: &Block, to: &Block| from.access(|from| to.access(|to| to.copy_from_slice(from)))?;
        if flags & END == 0 {
            ensure!(self.open.replace(flags).is_none(), "an access began within another");
            return copy(&self.memory, &self.cached);
        }
        ensure!(self.open.take() == Some(flags & !END), "an access ended with {flags:#x}, but did not begin so");
        if flags & WRITE != 0 {
            copy(&self.cached, &self.memory)?;
        }
        self.cached.access(|bytes| bytes.fill(0x5a))
    }
}

/// The signal comes only from that one system call, so it interrupts no allocation and no borrow.
extern "C" fn on_sync(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the caller's registers, and the call's third argument points to its flags.
    let flags = unsafe {
        let registers = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        registers[libc::REG_RAX as usize] = 0;
        *(registers[libc::REG_RDX as usize] as *const u64)
    };
    CACHE.with_borrow_mut(|cache| {
        if let Some(cache) = cache.as_mut().filter(|cache| cache.fault.is_ok()) {
            cache.fault = cache.sync(flags);
        }
    });
}

/// For as long as the thread lives.
fn trap_syncs() -> bool {
    const SYNC: u32 = 0x4008_6200;
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0);
    let skip_unless = |value, steps| step(libc::BPF_JMP | libc::BPF_JEQ, value, steps);
    let give = |action| step(libc::BPF_RET, action, 0);
    // The call's number is at byte 0, and its second argument at byte 24.
    let mut filter = [
        load(0),
        skip_unless(libc::SYS_ioctl as u32, 3),
        load(24),
        skip_unless(SYNC, 1),
        give(libc::SECCOMP_RET_TRAP),
        give(libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: zeros are an action's defaults, the handler has the form that its flag names, and the filter is copied.
    unsafe {
        let (sa_sigaction, sa_flags) = (on_sync as *const () as usize, libc::SA_SIGINFO);
        let action = libc::sigaction { sa_sigaction, sa_flags, ..std::mem::zeroed() };
        libc::sigaction(libc::SIGSYS, &action, std::ptr::null_mut()) == 0
            && libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize) == 0
            && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &raw const program) == 0
    }
}

fn the_cpu_uses_a_dma_buf_only_between_its_sync_calls() -> Result<()> {
    std::thread::spawn(through_a_cache).join().expect("no panic")
}

fn through_a_cache() -> Result<()> {
    let mut lab = Lab::<Host>::open(Memories::Any)?;
    only_if(app::is_software(lab.device.gl()), "llvmpipe, which is safe with a memfd for a dma-buf")?;
    only_if(trap_syncs(), "seccomp")?;
    lab.kinds = vec![Kind::Memfd];
    lab.in_every_setting(|setting| {
        let producer = Producer::new(Kind::Memfd, &Arrangement::padded(Fourcc::Nv12))?;
        let cached = Block::File(memfd(producer.blocks[0].access(|bytes| bytes.len())?, SealFlags::SHRINK)?);
        let (source, memory) = (Source::dma_buf(producer.desc.clone(), [cached.fd()?]), producer.blocks[0].fd()?);
        CACHE.set(Some(Cache { memory: Block::File(memory.into()), cached, open: None, fault: Ok(()) }));

        let mut imported = lab.import(setting, source)?;
        // In place, llvmpipe would read the cache where a GPU reads the memory.
        let gl_copies = !imported.gl_way().is_zero_copy();
        let see = |imported: &mut _, frame| {
            if gl_copies { lab.both_see(imported, frame) } else { lab.device_sees(imported, frame) }
        };
        see(&mut imported, 0)?;
        advance(&producer, &mut imported, 1)?;
        see(&mut imported, 1)?;
        lab.device_writes(&mut imported, 2)?;
        producer.holds(2)?;
        see(&mut imported, 2)?;
        drop(imported);
        let cache = CACHE.take().context("the cache")?;
        ensure!(cache.open.is_none(), "an access has not ended");
        cache.fault
    })
}
