//! The system's limits that drivers run into without saying so.

use crate::types::Result;

/// The size of the machine's memory, where that is known.
pub(crate) fn host_memory() -> Option<u64> {
    #[cfg(unix)]
    {
        // SAFETY: no memory is passed.
        let [pages, size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
        u64::try_from(pages).ok()?.checked_mul(size.try_into().ok()?)
    }
    #[cfg(windows)]
    {
        #[link(name = "kernel32")]
        unsafe extern "system" {
            fn GlobalMemoryStatusEx(status: *mut [u64; 8]) -> i32;
        }
        // A `MEMORYSTATUSEX` starts with its own size, and its second word is the size of the machine's memory.
        let mut status = [64, 0, 0, 0, 0, 0, 0, 0];
        // SAFETY: the array has the size that it states.
        (unsafe { GlobalMemoryStatusEx(&mut status) } != 0).then_some(status[1])
    }
}

/// Checks that the process can open this many more descriptors. A driver that runs out of them gives only a bare code.
pub(crate) fn check_free_descriptors(count: usize) -> Result<()> {
    #[cfg(unix)]
    {
        let open = || {
            let first = std::fs::File::open("/dev/null")?;
            (1..count).map(|_| first.try_clone()).collect::<std::io::Result<Vec<_>>>()
        };
        crate::types::ensure!(
            !open().is_err_and(|error| matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))),
            OutOfMemory,
            "the process has fewer than {count} file descriptors left, and each slot on the External route keeps one: \
             raise the limit with `ulimit -n`, or use less depth or the Registered route"
        );
    }
    _ = count;
    Ok(())
}
