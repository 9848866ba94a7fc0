//! What tests do in GL as an app would, without glshare's help.

/// One new name from a `glGen*` function.
pub fn generate(names: unsafe fn(i32, *mut u32)) -> u32 {
    let mut name = 0;
    // SAFETY: a context is current, and the call writes one name.
    unsafe { names(1, &mut name) };
    name
}

/// The numbers of textures, buffers, framebuffers and vertex arrays in the current context.
pub fn gl_objects() -> [usize; 4] {
    type Kind = (unsafe fn(i32, *mut u32), unsafe fn(u32) -> u8);
    let kinds: [Kind; 4] = [
        (gl::GenTextures, gl::IsTexture),
        (gl::GenBuffers, gl::IsBuffer),
        (gl::GenFramebuffers, gl::IsFramebuffer),
        (gl::GenVertexArrays, gl::IsVertexArray),
    ];
    // Some drivers give out ever higher names, and others the lowest free one. A name is no object until it is bound.
    // SAFETY: a context is current, and any name may be asked about.
    kinds.map(|(names, exists)| (1..generate(names) + 2000).filter(|&name| unsafe { exists(name) } != 0).count())
}
