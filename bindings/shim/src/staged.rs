//! Emulates a graphics resource on the `Staged` route, with the driver's rules and error codes.

use std::collections::BTreeMap;

use glshare::ffi::{Access, AnyDevice, Kind, Object, View, is_current};
use glshare::{Cuda, ErrorKind, Gl, Route, Routing, Target};

use crate::driver::{self, Handle, LEGACY_STREAM};
use crate::failure::*;
use crate::gl::{self, BUFFER, Current, Name, Storage};
use crate::parts::Parts;

const READ_ONLY: u32 = 1;
const WRITE_DISCARD: u32 = 2;
const ACCESS: u32 = READ_ONLY | WRITE_DISCARD;
const SURFACE: u32 = 4;
const GATHER: u32 = 8;

/// One glshare device for each pair of a CUDA context and a GL share group, with the CUDA context's id when the device was made.
pub struct Devices(BTreeMap<(Handle, usize), (AnyDevice, Option<u64>)>);

impl Devices {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Finds or makes the device for these contexts. `context` must be the current CUDA context.
    pub fn get(&mut self, context: Handle, gl: Current) -> Result<AnyDevice> {
        let mut known = self.0.range((context, 0)..=(context, usize::MAX)).map(|(_, (device, _))| device);
        if let Some(device) = known.find(|device| is_current(device.gl())) {
            return Ok(device.clone());
        }
        // SAFETY: CUDA already requires the program to keep its GL context while objects are mapped. Everything made
        // from the CUDA context is freed before that context ends, or else leaked.
        let (cuda, id) =
            unsafe { (Cuda::with_raw_context(&Gl::current()?, context as _)?, driver::context_id(context)) };
        let device = AnyDevice::from(cuda).with_routing(Routing::Only(Route::Staged));
        self.0.insert((context, gl.handle()), (device.clone(), id));
        Ok(device)
    }

    /// Whether `context`, which must be current, was reset since its devices were made, by a call that bypassed the
    /// layer.
    pub fn was_reset(&self, context: Handle) -> bool {
        let mut ids = self.0.range((context, 0)..=(context, usize::MAX)).map(|(_, (_, id))| *id);
        // SAFETY: the context is current, so it is alive or primary.
        ids.any(|id| id != unsafe { driver::context_id(context) })
    }

    pub fn remove(&mut self, context: Handle) -> impl Iterator<Item = AnyDevice> {
        self.0.extract_if((context, 0)..=(context, usize::MAX), |_, _| true).map(|(_, (device, _))| device)
    }
}

/// A staged resource. The fields are dropped in order, and each may depend on the later ones.
pub struct Staged {
    parts: Parts,
    object: Object,
    pub device: AnyDevice,
    context: Handle,
    name: Name,
    flags: u32,
}

/// Registers the GL object with glshare, and refuses what CUDA's driver would refuse.
fn register_object(device: &AnyDevice, name: Name, storage: Storage) -> Result<Object> {
    let refusal = |what| Failure::new(INVALID_VALUE, format!("{name} {what}, and CUDA cannot register such an image"));
    // SAFETY: on this route GL copies to and from the object by its name, and every map checks what it is now.
    let object = unsafe {
        if name.target == BUFFER {
            let empty = format!("{name} is empty: call glBufferData before registering it");
            require(storage.size[0] > 0, Failure::new(OUT_OF_MEMORY, empty))?;
            Object::register_buffer(device, name.name, None)
        } else {
            let target = gl::image_target(storage.target).ok_or_else(|| refusal("has an unsupported target"))?;
            require(!storage.is_depth_or_multisample(), refusal("has a depth format or several samples"))?;
            Object::register_texture(device, name.name, target, None)
        }
    };
    // The driver returns `INVALID_VALUE` for a format that it does not know.
    object.map_err(Failure::from).map_err(|failure| match failure.code {
        NOT_SUPPORTED => Failure { code: INVALID_VALUE, ..failure },
        _ => failure,
    })
}

impl Staged {
    pub fn register(device: AnyDevice, context: Handle, gl: Current, name: Name, flags: u32) -> Result<Self> {
        let allowed = if name.target == BUFFER { ACCESS } else { ACCESS | SURFACE | GATHER };
        require(flags & !allowed == 0 && flags & ACCESS != ACCESS, INVALID_VALUE)?;
        let unknown = || Failure::new(INVALID_HANDLE, format!("there is no {name} in the current GL context"));
        let storage = gl.storage(name.name, name.target).ok_or_else(unknown)?;
        let object = register_object(&device, name, storage)?;
        // The driver accepts a texture that is registered under the wrong target, so the real target is used.
        let (name, parts) = (Name { target: storage.target, ..name }, Parts::default());
        Ok(Self { parts, object, device, context, name, flags })
    }

    pub fn is_mapped(&self) -> bool {
        self.object.access().is_some()
    }

    pub fn set_map_flags(&mut self, access: u32) -> Result {
        require(access <= WRITE_DISCARD, INVALID_VALUE)?;
        require(!self.is_mapped(), ALREADY_MAPPED)?;
        self.flags = self.flags & !ACCESS | access;
        Ok(())
    }

    /// Checks that a map or an unmap is made in the contexts that the resource was registered in.
    pub fn check_contexts(&self, context: Handle) -> Result {
        let other = |code, api| {
            Failure::new(
                code,
                format!("{} was registered in another {api} context: make that context current", self.name),
            )
        };
        match (context == self.context, is_current(self.device.gl())) {
            (false, _) => Err(other(INVALID_CONTEXT, "CUDA")),
            (_, false) => Err(other(INVALID_GRAPHICS_CONTEXT, "GL")),
            _ => Ok(()),
        }
    }

    /// Adapts to a GL object that was deleted or given new storage, which the driver lets a program go on mapping. New
    /// storage is registered in place of the old. If there is none, the program gets memory that GL never shows.
    pub fn follow_changes(&mut self, gl: Current, stream: Handle) -> Result {
        // SAFETY: the program keeps its stream alive for the call.
        let stream = unsafe { self.device.stream(stream) };
        // A trial map finds out whether this object is the one that changed. It is read-only, so GL's copy is
        // untouched.
        match self.device.acquire(stream, [(&mut self.object, Access::Read)]) {
            Ok(()) => return Ok(self.device.release(stream, [&mut self.object])?),
            Err(error) => require(error.kind() == ErrorKind::ObjectChanged, error)?,
        }
        let now = gl
            .storage(self.name.name, self.name.target)
            .filter(|now| now.target == self.name.target && now.size[0] > 0);
        let object = match now {
            Some(now) => register_object(&self.device, self.name, now)?,
            None => Object::create(&self.device, self.object.kind())?,
        };
        self.parts = Parts::default();
        self.object = object;
        Ok(())
    }

    /// The object, with the access that the map flags ask for.
    pub fn for_batch(&mut self) -> (&mut Object, Access) {
        let access = match self.flags & ACCESS {
            READ_ONLY => Access::Read,
            WRITE_DISCARD => Access::Overwrite,
            _ => Access::ReadWrite,
        };
        (&mut self.object, access)
    }

    pub fn after_map(&mut self, stream: Handle) -> Result {
        self.parts.after_map(stream)
    }

    pub fn before_unmap(&self, stream: Handle) -> Result {
        if self.flags & READ_ONLY == 0 { self.parts.write_back(stream) } else { Ok(()) }
    }

    /// Unmaps a resource that is being unregistered while mapped, so that GL still gets what was written.
    pub fn unmap_before_unregister(&mut self) -> Result {
        // SAFETY: the context is alive while it has resources, and its legacy stream with it.
        unsafe {
            driver::within(self.context, || {
                driver::cuCtxSynchronize()?;
                self.before_unmap(LEGACY_STREAM)?;
                let device = self.device.clone();
                Ok(device.release(device.stream(LEGACY_STREAM), [&mut self.object])?)
            })
        }
    }

    fn view(&self) -> Result<View<'_>> {
        self.object.view().map_err(|_| NOT_MAPPED.into())
    }

    pub fn pointer(&self) -> Result<(u64, usize)> {
        let view = self.view()?;
        let Kind::Buffer(bytes) = view.kind() else { return Err(NOT_MAPPED_AS_POINTER.into()) };
        Ok((view.memory(0)?, bytes))
    }

    pub fn array(&mut self, index: u32, level: u32) -> Result<Handle> {
        let view = self.view()?;
        let Kind::Texture(desc) = view.kind() else { return Err(NOT_MAPPED_AS_ARRAY.into()) };
        let layered = matches!(desc.target, Target::Texture2DArray | Target::CubeMap);
        require(level < desc.levels && index < if layered { desc.depth } else { 1 }, INVALID_VALUE)?;
        let whole = view.memory(level)? as Handle;
        // glshare's arrays allow surfaces but not texture gather, so gathering needs a separate array.
        let gather = self.flags & GATHER != 0 && desc.target != Target::Texture3D;
        if layered || gather {
            self.parts.get(self.context, whole, index, desc.format.texel_size(), gather)
        } else {
            Ok(whole)
        }
    }

    pub fn mipmapped_array(&mut self) -> Result<Handle> {
        let view = self.view()?;
        require(matches!(view.kind(), Kind::Texture(_)), NOT_MAPPED_AS_ARRAY)?;
        let array = view.mipmapped_array()?;
        self.parts.note_whole_asked_for();
        Ok(array as Handle)
    }
}
