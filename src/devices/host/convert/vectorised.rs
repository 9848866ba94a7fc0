//! The one loop that every conversion runs in.

/// Runs `step` for each index below `len`, with the widest vectors that this processor has. Rust never fuses a
/// multiplication with an addition, so the results are the same either way.
///
/// Neither this nor its steps use an iterator or another generic function of the standard library. A debug build calls
/// those for every value, and takes six times as long.
#[inline(always)]
pub(super) fn for_each(len: usize, step: impl FnMut(usize)) {
    #[inline(always)]
    fn run(len: usize, mut step: impl FnMut(usize)) {
        let mut index = 0;
        while index < len {
            step(index);
            index += 1;
        }
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(len: usize, step: impl FnMut(usize)) {
            run(len, step);
        }
        // SAFETY: the processor has AVX2.
        return unsafe { with_avx2(len, step) };
    }
    run(len, step);
}
