//! Many small reads in one hand-off: the colour, the depth and the ids of sixteen cameras.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use glshare::cudarc::driver::sys::{self, CUmemorytype};
use glshare::cudarc::driver::{CudaSlice, DevicePtr};
use glshare::{BatchViews, Cuda, Device, Format, ImageDesc, Layout, Reading, Route, Texture, TextureView};
use glshare_testkit::stamp;

use crate::Bench;
use crate::measure::{Contender, Table};

const CAMERAS: usize = 16;
const WIDTH: u32 = 320;
const HEIGHT: u32 = 240;
/// The bytes of one image, whichever of the three it is.
const BYTES: usize = 4 * (WIDTH * HEIGHT) as usize;

type Views<'v, 'b> = BatchViews<'v, Cuda, Reading<'b, Texture<Cuda>>>;

/// An image's words are never NaNs, so that they also serve as depths.
fn words(image: usize) -> impl Iterator<Item = u32> {
    stamp::words(WIDTH, HEIGHT, image as u32).map(move |word| if image / CAMERAS == 1 { word >> 2 } else { word })
}

/// The colours, depths and ids of all cameras.
struct Tensors(CudaSlice<u8>, CudaSlice<f32>, CudaSlice<u32>);

impl Tensors {
    fn read_by_hand(&self, views: Views<'_, '_>) -> Result<()> {
        let stream = self.0.stream();
        let starts = [self.0.device_ptr(stream).0, self.1.device_ptr(stream).0, self.2.device_ptr(stream).0];
        for (image, view) in views.enumerate() {
            let (row, none) = (4 * WIDTH as usize, std::ptr::null_mut());
            #[rustfmt::skip]
            let copy = sys::CUDA_MEMCPY2D {
                srcMemoryType: CUmemorytype::CU_MEMORYTYPE_ARRAY, srcArray: view.array()?,
                srcXInBytes: 0, srcY: 0, srcHost: none, srcDevice: 0, srcPitch: 0,
                dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
                dstDevice: starts[image / CAMERAS] + (image % CAMERAS * BYTES) as u64,
                dstXInBytes: 0, dstY: 0, dstHost: none, dstArray: none.cast(), dstPitch: row,
                WidthInBytes: row, Height: HEIGHT as usize,
            };
            // SAFETY: the array is mapped, and the tensor has room for this camera.
            unsafe { sys::cuMemcpy2DAsync_v2(&copy, stream.cu_stream()) }.result()?;
        }
        Ok(())
    }

    fn read_one_by_one(&mut self, views: Views<'_, '_>) -> Result<()> {
        for (image, view) in views.enumerate() {
            let layout = |channels| {
                Layout::interleaved(WIDTH, HEIGHT, channels).offset(image % CAMERAS * BYTES / 4 * channels as usize)
            };
            match image / CAMERAS {
                0 => view.copy_to(&mut self.0, &layout(4)),
                1 => view.copy_to(&mut self.1, &layout(1)),
                _ => view.copy_to(&mut self.2, &layout(1)),
            }?;
        }
        Ok(())
    }

    fn read_together(&mut self, mut views: Views<'_, '_>) -> Result<()> {
        let layout = |channels| Layout::interleaved(WIDTH, HEIGHT, channels).layers(CAMERAS as u32);
        TextureView::copy_all_to(views.by_ref().take(CAMERAS), &mut self.0, &layout(4))?;
        TextureView::copy_all_to(views.by_ref().take(CAMERAS), &mut self.1, &layout(1))?;
        Ok(TextureView::copy_all_to(views, &mut self.2, &layout(1))?)
    }

    /// Checks every value, and then zeroes them all.
    fn check_and_clear(&mut self) -> Result<()> {
        let stream = self.0.stream().clone();
        let (colours, depths, ids) =
            (stream.clone_dtoh(&self.0)?, stream.clone_dtoh(&self.1)?, stream.clone_dtoh(&self.2)?);
        stream.synchronize()?;
        let colours = colours.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        let found = colours.chain(depths.into_iter().map(f32::to_bits)).chain(ids);
        ensure!(found.eq((0..3 * CAMERAS).flat_map(words)), "the tensors are wrong");
        Ok(stream
            .memset_zeros(&mut self.0)
            .and(stream.memset_zeros(&mut self.1))
            .and(stream.memset_zeros(&mut self.2))?)
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    type Read = fn(&mut Tensors, Views<'_, '_>) -> Result<()>;
    let (stream, len) = (&bench.worker.stream, CAMERAS * BYTES / 4);
    let tensors =
        &RefCell::new(Tensors(stream.alloc_zeros(4 * len)?, stream.alloc_zeros(len)?, stream.alloc_zeros(len)?));
    for route in bench.routes().into_iter().filter(|&route| route != Route::Staged) {
        let create = |image| {
            let format = [Format::Rgba8, Format::R32F, Format::R32Ui][image / CAMERAS];
            let mut texture = bench.on(route).create_texture(&ImageDesc::new_2d(WIDTH, HEIGHT, format))?;
            texture.upload(0, &Vec::from_iter(words(image))).map(|()| texture)
        };
        let textures = &RefCell::new((0..3 * CAMERAS).map(create).collect::<Result<Vec<_>, _>>()?);
        let contender = |name: &str, read: Read| {
            Contender::new(name, move |frames| {
                let mut textures = textures.borrow_mut();
                for _ in 0..frames {
                    // This stands for the rendering, so that each frame pays for a round trip.
                    bench.stamps.check(textures[0].gl_name(), WIDTH, HEIGHT, 0);
                    let mut mapped =
                        bench.device.map(Vec::from_iter(textures.iter_mut().map(Texture::read)), stream)?;
                    read(&mut tensors.borrow_mut(), mapped.views())?;
                    mapped.unmap()?;
                }
                bench.drain(frames)
            })
        };
        let mut contenders = [
            contender("cuMemcpy2DAsync for each image", |tensors, views| tensors.read_by_hand(views)),
            contender("glshare copy_to for each image", Tensors::read_one_by_one),
            contender("glshare copy_all_to", Tensors::read_together).goal(1.0),
        ];
        contenders.iter_mut().try_for_each(|it| it.run(1).and_then(|()| tensors.borrow_mut().check_and_clear()))?;
        Table::new(format!("16 cameras of 320x240 with colour, depth and ids, {route}"))
            .frames(20)
            .with(contenders)
            .with([contender("the hand-off alone, with no copy", |_, _| Ok(()))])
            .run()?;
    }
    Ok(())
}
