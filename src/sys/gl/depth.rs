//! Copies depth into a colour texture with a compute shader, for `GlWorkarounds::reads_depth_slowly`.

use super::name::{Name, Namespace};
use super::object::{GlImage, GlObject};
use super::state::Binding;
use super::{Current, raw};
use crate::types::{Result, ensure, error};

const BLOCK: u32 = 16;
const SHADER: &std::ffi::CStr = c"#version 430
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) uniform sampler2D depth;
layout(binding = 0, r32f) writeonly uniform image2D colour;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (all(lessThan(at, imageSize(colour)))) imageStore(colour, at, texelFetch(depth, at, 0).rrrr);
}";

pub(super) struct DepthShader {
    program: Name,
    /// The app's depth is copied here first. A renderbuffer cannot be sampled, and a texture has the app's parameters.
    sampled: GlImage,
    _sampled: Name,
}

/// Needs GL 4.3.
impl DepthShader {
    pub(super) fn new(gl: Current<'_>, depth: &GlImage) -> Result<Self> {
        let mut is_linked = 0;
        // SAFETY: the first call reads one C string, and the second writes one value.
        let program = unsafe {
            let name = gl.CreateShaderProgramv(raw::COMPUTE_SHADER, 1, &SHADER.as_ptr());
            gl.GetProgramiv(name, raw::LINK_STATUS, &mut is_linked);
            Name::own(gl, Namespace::Program, name)
        };
        ensure!(is_linked != 0, Unsupported, "GL does not compile the shader that copies depth");
        let (_sampled, GlObject::Image(sampled)) = gl.create_depth_source(depth) else {
            return Err(error!(InvalidArgument, "{depth} is no image"));
        };
        Ok(Self { program, sampled, _sampled })
    }

    /// The texture that the caller fills before `run`.
    pub(super) fn sampled(&self) -> &GlImage {
        &self.sampled
    }

    /// Whether the app's program can be put back just as it is, once another has been used.
    pub(super) fn can_run(gl: Current<'_>) -> bool {
        use super::raw::*;
        let program = gl.integer(CURRENT_PROGRAM) as u32;
        let ask = |stage: Option<u32>, parameter| {
            let mut value = 0;
            // SAFETY: the program exists, and each parameter is a single value.
            unsafe {
                match stage {
                    Some(stage) => gl.GetProgramStageiv(program, stage, parameter, &mut value),
                    None => gl.GetProgramiv(program, parameter, &mut value),
                }
            }
            value != 0
        };
        // Changing the program would reset the app's choice of subroutines, and destroy a program that it has deleted.
        let has_subroutines = |stage| ask(Some(stage), ACTIVE_SUBROUTINE_UNIFORMS);
        let stages = [
            VERTEX_SHADER,
            TESS_CONTROL_SHADER,
            TESS_EVALUATION_SHADER,
            GEOMETRY_SHADER,
            FRAGMENT_SHADER,
            COMPUTE_SHADER,
        ];
        gl.integer(TRANSFORM_FEEDBACK_ACTIVE) == 0
            && match program {
                0 => gl.integer(PROGRAM_PIPELINE_BINDING) == 0,
                _ => ask(None, LINK_STATUS) && !ask(None, DELETE_STATUS) && !stages.into_iter().any(has_subroutines),
            }
    }

    /// Queues the copy from `sampled` to a 2D texture of floats. `can_run` must be true.
    pub(super) fn run(&self, gl: Current<'_>, to: &GlImage) {
        use super::raw::*;
        let [program, active_unit] = [CURRENT_PROGRAM, ACTIVE_TEXTURE].map(|parameter| gl.integer(parameter) as u32);
        let [name, level, layered, layer, access, format] = [
            IMAGE_BINDING_NAME,
            IMAGE_BINDING_LEVEL,
            IMAGE_BINDING_LAYERED,
            IMAGE_BINDING_LAYER,
            IMAGE_BINDING_ACCESS,
            IMAGE_BINDING_FORMAT,
        ]
        .map(|parameter| {
            let mut value = 0;
            // SAFETY: image unit 0 exists, and each parameter is a single value.
            unsafe { gl.GetIntegeri_v(parameter, 0, &mut value) };
            value
        });
        // SAFETY: the context has the functions, and no memory is passed.
        unsafe {
            gl.ActiveTexture(TEXTURE0);
            let (sampler, texture) =
                (gl.integer(SAMPLER_BINDING) as u32, Binding::new(gl, TEXTURE_2D, self.sampled.name));
            gl.BindSampler(0, 0);
            gl.BindImageTexture(0, to.name, 0, FALSE, 0, WRITE_ONLY, R32F);
            gl.UseProgram(self.program.get());
            gl.DispatchCompute(to.desc.width.div_ceil(BLOCK), to.desc.height.div_ceil(BLOCK), 1);

            gl.UseProgram(program);
            gl.BindImageTexture(0, name as u32, level, layered as u8, layer, access as u32, format as u32);
            gl.BindSampler(0, sampler);
            drop(texture);
            gl.ActiveTexture(active_unit);
        }
        gl.barrier();
    }
}
