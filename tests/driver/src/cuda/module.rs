//! Modules and launches. A module's PTX only supplies names: what runs is the host build of the same source.

use std::collections::BTreeSet;
use std::ffi::{c_char, c_void};

use super::kernel::Kernel;
use super::texture::View;
use super::{call, release};
use crate::abi::{In, Out};
use crate::driver::Driver;
use crate::fault::{Code, INVALID_IMAGE, INVALID_VALUE, NOT_FOUND, NOT_SUPPORTED, Result, ensure, violation};
use crate::objects::{Handle, Kind, Object};
use crate::queue::Work;
use crate::span::Span;

struct Module {
    entries: Vec<String>,
}

impl Kind for Module {
    const NAME: &'static str = "module";
}

#[derive(Clone, Copy)]
struct Function {
    name: &'static str,
    kernel: &'static Kernel,
}

impl Kind for Function {
    const NAME: &'static str = "function";
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleLoadData(out: Out<Handle>, image: In<c_char>) -> Code {
    call("cuModuleLoadData", |d| {
        let ptx = image.text()?;
        if !ptx.contains(".version") {
            return Err(INVALID_IMAGE.into());
        }
        let entries = ptx.split(".entry ").skip(1).filter_map(|rest| Some(rest.split_once('(')?.0.trim().to_owned()));
        out.set(d.create(Module { entries: entries.collect() })?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(module: Handle) -> Code {
    release("cuModuleUnload", |d| {
        d.own::<Module>(module)?;
        // Unloading with launches queued is allowed, and they need nothing of the module here.
        d.objects.remove(module);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleGetFunction(out: Out<Handle>, module: Handle, name: In<c_char>) -> Code {
    call("cuModuleGetFunction", |d| {
        let (Module { entries }, name) = (d.any(module)?, name.text()?);
        if !entries.iter().any(|entry| *entry == name) {
            return Err(NOT_FOUND.into());
        }
        let (name, kernel) = Kernel::find(&name, entries).ok_or_else(|| {
            violation!(
                NOT_FOUND,
                "no ptx/*.cu had exactly the kernels {entries:?}: rebuild the PTX and the test driver"
            )
        })?;
        let context = d.objects.entry::<Module>(module)?.owner;
        out.set(d.objects.add(Object::new(context, Function { name, kernel }).view_of(module).lent()))
    })
}

/// The objects that a launch's arguments refer to.
#[derive(Default)]
struct Referents {
    handles: Vec<Handle>,
    /// Keeps memory mapped, so that freeing it too early is a violation and not a crash.
    spans: Vec<Span>,
}

impl Referents {
    /// Any word of an argument may be a handle or an address, but only a pointer parameter has to be one.
    fn scan(&mut self, d: &Driver, argument: &[u8], is_pointer: bool) -> Result {
        let words = argument.as_chunks().0.iter().map(|&bytes| usize::from_ne_bytes(bytes));
        // Each search is slow, and a long argument repeats few values.
        for word in words.collect::<BTreeSet<_>>() {
            let handle = Handle(word as u64);
            if d.objects.find::<View>(handle).is_some() {
                self.handles.extend(d.objects.lineage(handle)?);
            } else if let Some(found) = d.allocation_at(word).or_else(|| d.allocation_at(word.wrapping_sub(1))) {
                let reachable = !found.on_device || found.context == d.context()?;
                ensure!(reachable, INVALID_VALUE, "{word:#x} is memory of another context");
                self.handles.extend(d.objects.lineage(found.handle)?);
                self.spans.push(found.span);
            } else {
                ensure!(
                    !is_pointer || word == 0,
                    INVALID_VALUE,
                    "{word:#x} is freed, from an earlier map, or pageable"
                );
            }
        }
        Ok(())
    }
}

fn check_dimensions(grid: [u32; 3], block: [u32; 3]) -> Result {
    let within =
        |size: [u32; 3], limits: [u32; 3]| size.iter().zip(limits).all(|(size, limit)| (1..=limit).contains(size));
    let valid = within(grid, [i32::MAX as u32, 65535, 65535])
        && within(block, [1024, 1024, 64])
        && block.iter().product::<u32>() <= 1024;
    ensure!(valid, INVALID_VALUE, "a grid of {grid:?} blocks of {block:?} threads cannot be launched");
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    _shared_bytes: u32,
    stream: Handle,
    parameters: In<In<u8>>,
    extra: In<c_void>,
) -> Code {
    call("cuLaunchKernel", |d| {
        let (Function { name, kernel }, context) = (*d.own(function)?, d.context()?);
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        check_dimensions(grid, block)?;
        ensure!(extra.is_null(), NOT_SUPPORTED, "packed arguments are not supported here");

        let (mut arguments, mut referents) = (Vec::new(), Referents::default());
        for (parameter, value) in kernel.parameters().iter().zip(parameters.slice(kernel.parameters().len())?) {
            let argument = value.slice(parameter.size)?.to_vec();
            referents.scan(d, &argument, parameter.is_pointer)?;
            arguments.push(argument);
        }
        let Referents { handles, spans } = referents;
        let work = Work::new(move |state| {
            // SAFETY: work runs under the lock, the arguments were copied by the parameters' sizes, and whoever
            // launches a kernel answers for what it does.
            if let Err(fault) = unsafe { kernel.run(&state.objects, context, [grid, block], &arguments) } {
                fault.report(&format!("kernel {name}"));
            }
            drop(spans);
        });
        d.enqueue(stream, work.using(handles)).map(drop)
    })
}
