//! The device's side: the bytes that a kernel finds in a view, and linear memory for copies.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use glshare::cudarc::driver::{
    CudaModule, CudaSlice, DevicePtr, DevicePtrMut, DeviceRepr, LaunchConfig, PushKernelArg, result,
};
use glshare::{
    BufferView, BufferViewMut, CopyDestination, CopySource, Cuda, Element, Host, ImageDesc, Route, Target, TextureView,
    TextureViewMut,
};
use glshare_testkit::kernels::grid;
use glshare_testkit::rig::TestDevice;

use super::Lab;

/// An element that every device's memory can hold.
pub trait Value: Element + DeviceRepr {}
impl<T: Element + DeviceRepr> Value for T {}

pub trait Probe: TestDevice {
    type Kernels;
    type Memory<T: Value>: CopySource<Self, T> + CopyDestination<Self, T>;

    /// Whether the device takes only textures that GL can sample with their own filter.
    const NEEDS_COMPLETE_TEXTURES: bool = false;

    /// Whether the device has such images at all, asked without the library.
    fn holds(&self, _: &ImageDesc) -> bool {
        true
    }

    /// Whether the route may refuse such an image.
    fn refuses(_: Route, _: &ImageDesc) -> bool {
        false
    }

    /// Whether `Registered` may refuse an internal format that devices see as another.
    fn may_not_register(_internal: u32) -> bool {
        false
    }

    /// Whether `Registered` takes a part of a buffer.
    const REGISTERS_RANGES: bool = true;

    fn kernels(&self) -> Result<Self::Kernels>;
    fn memory<T: Value>(lab: &Lab<Self>, values: &[T]) -> Result<Self::Memory<T>>;
    fn values<T: Value>(lab: &Lab<Self>, memory: &Self::Memory<T>) -> Result<Vec<T>>;
    fn read(lab: &Lab<Self>, view: &TextureView<'_, Self>) -> Result<Vec<u8>>;
    fn write(lab: &Lab<Self>, view: &mut TextureViewMut<'_, Self>, bytes: &[u8]) -> Result<()>;
    fn read_words(lab: &Lab<Self>, view: &BufferView<'_, u32, Self>, part: Range<usize>) -> Result<Vec<u32>>;
    fn write_words(lab: &Lab<Self>, view: &mut BufferViewMut<'_, u32, Self>, start: usize, words: &[u32])
    -> Result<()>;
}

impl Probe for Host {
    type Kernels = ();
    type Memory<T: Value> = Vec<T>;

    fn kernels(&self) -> Result<()> {
        Ok(())
    }

    fn memory<T: Value>(_: &Lab<Self>, values: &[T]) -> Result<Vec<T>> {
        Ok(values.to_vec())
    }

    fn values<T: Value>(_: &Lab<Self>, memory: &Vec<T>) -> Result<Vec<T>> {
        Ok(memory.clone())
    }

    fn read(_: &Lab<Self>, view: &TextureView<'_, Self>) -> Result<Vec<u8>> {
        Ok(view.texels()?.to_vec())
    }

    fn write(_: &Lab<Self>, view: &mut TextureViewMut<'_, Self>, bytes: &[u8]) -> Result<()> {
        view.texels_mut()?.copy_from_slice(bytes);
        Ok(())
    }

    fn read_words(_: &Lab<Self>, view: &BufferView<'_, u32, Self>, part: Range<usize>) -> Result<Vec<u32>> {
        Ok(view.as_slice()[part].to_vec())
    }

    fn write_words(_: &Lab<Self>, view: &mut BufferViewMut<'_, u32, Self>, start: usize, words: &[u32]) -> Result<()> {
        view.as_mut_slice()[start..][..words.len()].copy_from_slice(words);
        Ok(())
    }
}

/// Moves a level through its surface, to or from a copy of `bytes`.
fn through_surface(lab: &Lab<Cuda>, view: &TextureView<'_, Cuda>, bytes: &[u8], write: bool) -> Result<CudaSlice<u8>> {
    let ([width, height, depth], desc) = (view.size(), view.desc());
    let texel_size = desc.format.texel_size() as u32;
    assert_eq!(bytes.len(), (width * height * depth * texel_size) as usize);
    let deep = [Target::Texture3D, Target::Texture2DArray, Target::CubeMap];
    let geometry = deep.iter().position(|&target| target == desc.target).map_or(0, |index| index as u32 + 1);
    let (kernel, surface) = (lab.kernels.load_function("probe_surface")?, view.surface()?);
    let mut memory = lab.stream.clone_htod(bytes)?;
    let flat = grid(width, height);
    let config = LaunchConfig { grid_dim: (flat.grid_dim.0, flat.grid_dim.1, depth), ..flat };
    let (mut launch, write) = (lab.stream.launch_builder(&kernel), u32::from(write));
    launch.arg(&surface).arg(&mut memory).arg(&width).arg(&height).arg(&texel_size).arg(&geometry).arg(&write);
    // SAFETY: these are the kernel's arguments, and the memory holds the level.
    unsafe { launch.launch(config) }?;
    Ok(memory)
}

impl Probe for Cuda {
    type Kernels = Arc<CudaModule>;
    type Memory<T: Value> = CudaSlice<T>;

    fn refuses(route: Route, desc: &ImageDesc) -> bool {
        let whole_chain = desc.width.max(desc.height).max(1).ilog2() + 1;
        let layered = desc.target != Target::Texture3D && desc.depth > 1;
        let is_tall_layer = desc.target == Target::Texture2DArray && desc.depth == 1 && desc.height > 64;
        match route {
            Route::Registered => desc.target == Target::CubeMap,
            Route::External => desc.levels > 1 && (is_tall_layer || layered && desc.levels < whole_chain),
            _ => false,
        }
    }

    /// These are missing from CUDA's list.
    fn may_not_register(internal: u32) -> bool {
        [gl::RGB16F, gl::SRGB8, gl::RGB16].contains(&internal)
    }

    fn kernels(&self) -> Result<Arc<CudaModule>> {
        Ok(self.context().load_module(include_str!("../../../../ptx/tests/probe.ptx").into())?)
    }

    fn memory<T: Value>(lab: &Lab<Self>, values: &[T]) -> Result<CudaSlice<T>> {
        Ok(lab.stream.clone_htod(values)?)
    }

    fn values<T: Value>(lab: &Lab<Self>, memory: &CudaSlice<T>) -> Result<Vec<T>> {
        let values = lab.stream.clone_dtoh(memory)?;
        lab.stream.synchronize()?;
        Ok(values)
    }

    fn read(lab: &Lab<Self>, view: &TextureView<'_, Self>) -> Result<Vec<u8>> {
        let bytes = view.size().iter().product::<u32>() as usize * view.desc().format.texel_size();
        Self::values(lab, &through_surface(lab, view, &vec![0xee; bytes], false)?)
    }

    fn write(lab: &Lab<Self>, view: &mut TextureViewMut<'_, Self>, bytes: &[u8]) -> Result<()> {
        through_surface(lab, view, bytes, true).map(drop)
    }

    fn read_words(lab: &Lab<Self>, view: &BufferView<'_, u32, Self>, part: Range<usize>) -> Result<Vec<u32>> {
        assert!(part.end <= view.len());
        let (from, mut words) = (view.device_ptr(&lab.stream).0 + 4 * part.start as u64, vec![0; part.len()]);
        lab.stream.context().bind_to_thread()?;
        // SAFETY: the part is within the view, and the stream is waited for before the words are used.
        unsafe { result::memcpy_dtoh_async(&mut words, from, lab.stream.cu_stream()) }?;
        lab.stream.synchronize()?;
        Ok(words)
    }

    fn write_words(
        lab: &Lab<Self>,
        view: &mut BufferViewMut<'_, u32, Self>,
        start: usize,
        words: &[u32],
    ) -> Result<()> {
        assert!(start + words.len() <= view.len());
        let to = view.device_ptr_mut(&lab.stream).0 + 4 * start as u64;
        lab.stream.context().bind_to_thread()?;
        // SAFETY: the part is within the view, and memory that is not page-locked is read before the call returns.
        Ok(unsafe { result::memcpy_htod_async(to, words, lab.stream.cu_stream()) }?)
    }
}
