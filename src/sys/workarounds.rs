//! The driver faults that the library works around, as named flags that are set only for the driver that has each.
//!
//! Each flag names the driver, the symptom, and the test that fails on that driver without the workaround. The NVIDIA
//! faults were seen on Linux driver 580.
//!
//! A workaround that suits every driver has no flag, and is explained where it is. These are for NVIDIA's:
//!
//! - OpenCL's `memory::zero` avoids a fill of 2 GiB. Test: `buffers_around_2_and_4_gib_keep_every_part`.
//! - Vulkan's `Memory::new` ends the refusals that follow a lack of memory. Test:
//!   `a_full_gpu_harms_nothing_at_any_step_of_the_first_use`.
//! - GL's `Semaphore::wait` submits its copies before another thread can free their buffer. Test:
//!   `gl_goes_on_after_an_unmap_and_a_drop_on_another_thread`.
//! - `Copier::copy_or_blit` avoids a blit of depth that can hang after a kernel's fault. No test provokes that hang.

/// What a GL context says about itself.
pub(crate) struct GlDriver<'a> {
    /// `GL_VERSION`, which also names the driver.
    pub(crate) version: &'a str,
    pub(crate) renderer: &'a str,
    /// The major and minor version.
    pub(crate) number: (u32, u32),
    pub(crate) es: bool,
    pub(crate) compatibility: bool,
}

/// The faults of a GL or EGL driver.
#[cfg_attr(not(import), allow(dead_code))]
pub(crate) struct GlWorkarounds {
    /// NVIDIA, desktop GL. The driver keeps a host copy of what was uploaded to a texture or read from a buffer, and
    /// goes on returning that copy after a device has written the imported memory. The copy is dropped when the driver
    /// checks a framebuffer that has the texture attached, or when GL itself writes the buffer. Clearing, copying
    /// or invalidating an empty region of the texture does not drop it.
    ///
    /// Tests: `a_buffer_that_gl_has_read_back_is_read_afresh` and `full_and_partial_mip_chains_go_both_ways`.
    pub(crate) keeps_stale_host_copies: bool,

    /// NVIDIA. What is uploaded to a level before a new texture's base level stays on the host until something samples
    /// it. `glCopyImageSubData` and CUDA miss it, through a view too, and a write to a part of it loses the rest. Making
    /// a bindless handle resident counts as sampling.
    ///
    /// Test: `levels_that_gl_does_not_sample_are_shared_too`.
    pub(crate) keeps_unsampled_levels_on_the_host: bool,

    /// NVIDIA. `glBufferSubData` can overtake a queued copy into the same buffer, and the kernels from before its
    /// unmap. It does wait for a queued copy out of the buffer, so the library queues a copy of one byte.
    ///
    /// Tests: `the_apps_upload_does_not_overtake_an_earlier_write` and `..._an_earlier_read`.
    pub(crate) uploads_overtake_queued_work: bool,

    /// NVIDIA, desktop GL 4.3 or later. Reading depth into a buffer takes as long as reading it to the host, about 4 ms
    /// for a million texels, so a compute shader copies it instead.
    ///
    /// Only speed depends on it: see "colour and depth" in `bindings/python/benches/hand_offs.py`.
    pub(crate) reads_depth_slowly: bool,

    /// NVIDIA. Once a texture in imported memory has been made an EGLImage, its next hand-off hangs, so the library
    /// refuses to export it.
    ///
    /// Test: `a_texture_that_egl_cannot_export_says_so_and_is_unharmed`.
    pub(crate) hangs_after_exporting_imported_memory: bool,

    /// Mesa, GLES before 3.2. It lists `GL_EXT_memory_object` but refuses its queries, so it counts as absent.
    ///
    /// Test: the conformance suite on GLES 3.0.
    pub(crate) refuses_memory_object_queries: bool,

    /// Mesa 22, compatibility profile. It refuses `GL_TEXTURE_TARGET`, so a texture is bound to be asked about.
    ///
    /// Test: the conformance suite on the compatibility profile.
    pub(crate) refuses_texture_target_query: bool,

    /// llvmpipe. It imports a dma-buf whose descriptor is read-only, and then samples it as if its rows were tightly
    /// packed, so such a frame is uploaded instead.
    ///
    /// Test: `a_read_only_source_is_read_and_never_written`.
    pub(crate) misreads_read_only_dma_bufs: bool,
}

impl GlWorkarounds {
    pub(crate) fn detect(driver: &GlDriver<'_>) -> Self {
        let (nvidia, mesa) = (driver.version.contains("NVIDIA"), driver.version.contains("Mesa"));
        Self {
            keeps_stale_host_copies: nvidia && !driver.es,
            keeps_unsampled_levels_on_the_host: nvidia,
            uploads_overtake_queued_work: nvidia,
            reads_depth_slowly: nvidia && !driver.es && driver.number >= (4, 3),
            hangs_after_exporting_imported_memory: nvidia,
            refuses_memory_object_queries: mesa && driver.es && driver.number < (3, 2),
            refuses_texture_target_query: mesa && driver.compatibility,
            misreads_read_only_dma_bufs: driver.renderer.contains("llvmpipe"),
        }
    }
}

/// The faults of an OpenCL driver.
#[cfg(feature = "opencl")]
pub(crate) struct OpenClWorkarounds {
    /// NVIDIA. It lists `cl_khr_gl_event`, but in some states its acquire stops waiting for GL, and kernels overwrite
    /// what GL has yet to read. A flush, a barrier or an event from a GL fence does not help, so the host waits.
    ///
    /// Test: `frames_stay_in_order_beside_a_thousand_staged_textures`.
    pub(crate) acquire_may_not_wait_for_gl: bool,

    /// NVIDIA. Copies to and from ordinary pages are slow, and OpenCL has no call that page-locks them. This driver
    /// page-locks whatever a `CL_MEM_USE_HOST_PTR` buffer is made over, so staging pages get a buffer that is not used.
    ///
    /// Only speed depends on it: see the `opencl` benchmark.
    pub(crate) pins_pages_only_under_a_buffer: bool,

    /// NVIDIA. It never closes an imported memory's descriptor if a semaphore's descriptor once had the same number,
    /// so semaphores are imported under numbers that nothing else gets.
    ///
    /// Test: `a_thousand_cycles_leave_nothing_behind`.
    pub(crate) leaks_reused_descriptor_numbers: bool,

    /// Intel, by its source. It looks for GL's and EGL's functions in the global symbol scope alone, and calls a null
    /// pointer if the app has loaded those libraries privately, as Python and most Rust programs do.
    ///
    /// Test: the conformance suite on the stand-in with the option `intel`.
    pub(crate) needs_global_gl_symbols: bool,

    /// PoCL. It lists images of one half-float channel, but its kernels read wrong values from them and drop every
    /// write, so the format is refused.
    ///
    /// Test: the conformance suite's copies, which try every format.
    pub(crate) corrupts_r16f_images: bool,
}

#[cfg(feature = "opencl")]
impl OpenClWorkarounds {
    /// `vendor` is the device's PCI vendor id, and `platform` the name of its platform.
    pub(crate) fn detect(vendor: u32, platform: &str) -> Self {
        let nvidia = vendor == 0x10de;
        Self {
            acquire_may_not_wait_for_gl: nvidia,
            pins_pages_only_under_a_buffer: nvidia,
            leaks_reused_descriptor_numbers: nvidia,
            needs_global_gl_symbols: vendor == 0x8086,
            corrupts_r16f_images: platform == "Portable Computing Language",
        }
    }
}
