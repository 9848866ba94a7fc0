//! Frames in which every RGBA8 texel says where and when it was written, and GL's ways to write and check them.

use std::ffi::CString;
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use glshare::Gl;

pub(crate) const PER_COLUMN: u32 = 0x0001_0003;
pub(crate) const PER_ROW: u32 = 0x0100_0193;
/// What one frame adds to every word.
pub const PER_FRAME: u32 = 0x9e37_79b1;

/// A frame, row by row.
pub fn words(width: u32, height: u32, frame: u32) -> impl Iterator<Item = u32> {
    let start = move |y: u32| y.wrapping_mul(PER_ROW).wrapping_add(frame.wrapping_mul(PER_FRAME));
    (0..height).flat_map(move |y| (0..width).map(move |x| x.wrapping_mul(PER_COLUMN).wrapping_add(start(y))))
}

/// Compute shaders that write and check stamps without making the host wait, so that missing synchronisation shows.
/// They need GL 4.3 or GLES 3.1, and their context must be current. They change the program, texture and storage bindings.
pub struct GlStamps {
    check: u32,
    write: u32,
    delay: u32,
    counter: u32,
    /// Few callers need it, so it is compiled on its first use.
    check_buffer: OnceLock<u32>,
    version: &'static str,
}

const CHECK: &str = "
    layout(binding = 0) uniform highp sampler2D picture;
    void main() {
        ivec2 at = ivec2(gl_GlobalInvocationID.xy);
        if (all(lessThan(at, size)) && packUnorm4x8(texelFetch(picture, at, 0)) != stamp(at)) atomicAdd(wrong, 1u);
        if (at == ivec2(0)) atomicAdd(checked, 1u);
    }";
const CHECK_BUFFER: &str = "
    layout(std430, binding = 1) readonly buffer Frame { uint words[]; };
    void main() {
        ivec2 at = ivec2(gl_GlobalInvocationID.xy);
        if (all(lessThan(at, size)) && words[at.y * size.x + at.x] != stamp(at)) atomicAdd(wrong, 1u);
        if (at == ivec2(0)) atomicAdd(checked, 1u);
    }";
const WRITE: &str = "
    layout(binding = 0, rgba8) writeonly uniform highp image2D picture;
    void main() {
        ivec2 at = ivec2(gl_GlobalInvocationID.xy);
        if (all(lessThan(at, size))) imageStore(picture, at, unpackUnorm4x8(stamp(at)));
    }";
const DELAY: &str = "
    void main() {
        uint value = gl_LocalInvocationIndex + uint(size.x);
        for (uint round = 0u; round < frame; round++) value = (value ^ (value >> 7)) * 1664525u + 1013904223u;
        atomicXor(sink, value);
    }";

impl GlStamps {
    pub fn new(context: &Gl) -> Result<Self> {
        let version = if context.version().starts_with("OpenGL ES") { "310 es\nprecision highp float;" } else { "430" };
        let [check, write, delay] = [CHECK, WRITE, DELAY].map(|body| compile(version, body));
        let mut this =
            Self { check: check?, write: write?, delay: delay?, counter: 0, check_buffer: OnceLock::new(), version };
        // SAFETY: the context is current, and the call writes one name.
        unsafe { gl::GenBuffers(1, &mut this.counter) };
        this.reset();
        Ok(this)
    }

    fn reset(&self) {
        // SAFETY: the context is current, and the call reads three words.
        unsafe {
            gl::BindBuffer(gl::SHADER_STORAGE_BUFFER, self.counter);
            gl::BufferData(gl::SHADER_STORAGE_BUFFER, 12, [0u32; 3].as_ptr().cast(), gl::DYNAMIC_COPY);
        }
    }

    fn dispatch(&self, program: u32, width: u32, height: u32, frame: u32) {
        // SAFETY: the context is current, and no memory is passed.
        unsafe {
            gl::UseProgram(program);
            gl::BindBufferBase(gl::SHADER_STORAGE_BUFFER, 0, self.counter);
            gl::Uniform2i(0, width as i32, height as i32);
            gl::Uniform1ui(1, frame);
            gl::DispatchCompute(width.div_ceil(32), height.div_ceil(8), 1);
        }
    }

    /// Queues a check of every texel of a complete 2D RGBA8 texture.
    pub fn check(&self, texture: u32, width: u32, height: u32, frame: u32) {
        // SAFETY: the context is current.
        unsafe { gl::BindTexture(gl::TEXTURE_2D, texture) };
        self.dispatch(self.check, width, height, frame);
    }

    /// Queues a check of every word of a buffer that holds a frame, row by row.
    pub fn check_buffer(&self, buffer: u32, [width, height]: [u32; 2], frame: u32) -> Result<()> {
        let program = match self.check_buffer.get() {
            Some(program) => program,
            None => compile(self.version, CHECK_BUFFER).map(|program| self.check_buffer.get_or_init(|| program))?,
        };
        // SAFETY: the context is current.
        unsafe { gl::BindBufferBase(gl::SHADER_STORAGE_BUFFER, 1, buffer) };
        self.dispatch(*program, width, height, frame);
        Ok(())
    }

    /// Queues the stamping of a 2D RGBA8 texture.
    pub fn write(&self, texture: u32, width: u32, height: u32, frame: u32) {
        // SAFETY: the context is current.
        unsafe { gl::BindImageTexture(0, texture, 0, gl::FALSE, 0, gl::WRITE_ONLY, gl::RGBA8) };
        self.dispatch(self.write, width, height, frame);
    }

    /// Keeps GL busy for this many rounds of a dependent calculation, and holds back what comes after it.
    pub fn delay(&self, rounds: u32) {
        self.dispatch(self.delay, 1, 1, rounds);
        // SAFETY: the context is current.
        unsafe { gl::MemoryBarrier(gl::ALL_BARRIER_BITS) };
    }

    /// Waits for GL, and fails unless exactly `checks` checks have run since the last call, with no wrong texel.
    pub fn verify(&self, checks: u32) -> Result<()> {
        // SAFETY: the context is current, and the mapping is read only if it succeeded.
        let [wrong, checked] = unsafe {
            gl::MemoryBarrier(gl::ALL_BARRIER_BITS);
            gl::BindBuffer(gl::SHADER_STORAGE_BUFFER, self.counter);
            let counts = gl::MapBufferRange(gl::SHADER_STORAGE_BUFFER, 0, 8, gl::MAP_READ_BIT).cast::<[u32; 2]>();
            ensure!(!counts.is_null(), "GL cannot map the counters");
            let counts = counts.read();
            gl::UnmapBuffer(gl::SHADER_STORAGE_BUFFER);
            counts
        };
        self.reset();
        ensure!(checked == checks, "GL ran {checked} checks of {checks}");
        ensure!(wrong == 0, "GL saw {wrong} stale or wrong texels in {checks} checks");
        Ok(())
    }
}

fn compile(version: &str, body: &str) -> Result<u32> {
    let source = CString::new(format!(
        "#version {version}
        layout(local_size_x = 32, local_size_y = 8) in;
        layout(location = 0) uniform ivec2 size;
        layout(location = 1) uniform uint frame;
        layout(std430, binding = 0) buffer Counts {{ uint wrong; uint checked; uint sink; }};
        uint stamp(ivec2 at) {{ return uint(at.x) * {PER_COLUMN}u + uint(at.y) * {PER_ROW}u + frame * {PER_FRAME}u; }}
        {body}"
    ))?;
    let (mut linked, mut log, mut len) = (0, [0u8; 2048], 0);
    // SAFETY: the context is current, the source is a C string, and the log has the given length.
    let program = unsafe {
        let program = gl::CreateShaderProgramv(gl::COMPUTE_SHADER, 1, &source.as_ptr());
        gl::GetProgramiv(program, gl::LINK_STATUS, &mut linked);
        gl::GetProgramInfoLog(program, log.len() as i32, &mut len, log.as_mut_ptr().cast());
        program
    };
    ensure!(linked != 0, "this GL has no compute shaders: {}", String::from_utf8_lossy(&log[..len as usize]));
    Ok(program)
}
