//! Generates the library's own GL function table, so that the app's process-wide pointers are left alone.

use std::{env, error::Error, fs::File, path::PathBuf};

use gl_generator::{Api, Fallbacks, Profile, Registry, StructGenerator};

const EXTENSIONS: [&str; 8] = [
    "GL_ARB_bindless_texture",
    "GL_ARB_texture_float",
    "GL_EXT_memory_object",
    "GL_EXT_memory_object_fd",
    "GL_EXT_semaphore",
    "GL_EXT_semaphore_fd",
    "GL_EXT_texture_integer",
    "GL_MESA_pack_invert",
];

/// In both GL 3.3 and GLES 3.0.
const ALWAYS: &str = "BindBuffer BindFramebuffer BindRenderbuffer BindTexture BlitFramebuffer BufferData BufferSubData
    CheckFramebufferStatus Clear ClientWaitSync CopyBufferSubData DeleteBuffers DeleteFramebuffers DeleteRenderbuffers
    DeleteSamplers DeleteSync DeleteTextures Disable DrawBuffers Enable FenceSync Finish Flush FramebufferRenderbuffer
    FramebufferTexture2D FramebufferTextureLayer GenBuffers GenFramebuffers GenRenderbuffers GenSamplers GenTextures
    GetBufferParameteriv GetError GetFloatv GetIntegerv GetRenderbufferParameteriv GetSamplerParameterfv GetString
    GetStringi GetTexParameteriv IsBuffer IsEnabled IsRenderbuffer IsSampler IsTexture MapBufferRange PixelStorei
    ReadBuffer ReadPixels RenderbufferStorage SamplerParameterf TexImage2D TexImage3D TexParameteri TexSubImage2D
    TexSubImage3D UnmapBuffer GenerateMipmap";

/// Called only where `Caps` allows.
const GATED: &str = "BufferStorage ClampColor ClearTexImage CopyImageSubData GetBufferParameteri64v GetTexImage
    GetTexLevelParameteriv GetTextureImage GetTextureLevelParameteriv GetTextureParameteriv MemoryBarrier PixelTransferf
    TexStorage2D TexStorage3D
    GetTextureHandleARB MakeTextureHandleNonResidentARB MakeTextureHandleResidentARB TextureView
    ActiveTexture BindImageTexture BindSampler CreateProgram CreateShaderProgramv DeleteProgram DispatchCompute
    GetIntegeri_v GetProgramStageiv GetProgramiv UseProgram
    BufferStorageMemEXT CreateMemoryObjectsEXT DeleteMemoryObjectsEXT DeleteSemaphoresEXT GenSemaphoresEXT
    GetUnsignedBytei_vEXT GetUnsignedBytevEXT ImportMemoryFdEXT ImportSemaphoreFdEXT MemoryObjectParameterivEXT
    SemaphoreParameterui64vEXT SignalSemaphoreEXT TexStorageMem2DEXT TexStorageMem3DEXT WaitSemaphoreEXT";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(import)");
    let os = env::var("CARGO_CFG_TARGET_OS")?;
    if env::var("CARGO_CFG_TARGET_VENDOR")? == "apple" {
        println!(
            "cargo::error=glshare does not support macOS or iOS, which have no CUDA, EGL or GLX. It runs on Linux, Android and Windows."
        );
    }
    if env::var_os("CARGO_FEATURE_IMPORT").is_some() && ["linux", "android"].contains(&os.as_str()) {
        println!("cargo::rustc-cfg=import");
    }
    let always: Vec<_> = ALWAYS.split_whitespace().collect();
    println!("cargo::rustc-env=GLSHARE_REQUIRED_GL={}", always.join(" "));

    let mut registry = Registry::new(Api::Gl, (4, 6), Profile::Compatibility, Fallbacks::None, EXTENSIONS);
    let wanted = |name: &str| always.contains(&name) || GATED.split_whitespace().any(|gated| gated == name);
    registry.cmds.retain(|command| wanted(&command.proto.ident));
    let mut file = File::create(PathBuf::from(env::var("OUT_DIR")?).join("gl.rs"))?;
    Ok(registry.write_bindings(StructGenerator, &mut file)?)
}
