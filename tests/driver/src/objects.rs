//! The table of everything that has a handle. Handles are never used twice, so a stale one is always caught.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;

use crate::counted::KINDS;
use crate::fault::{Fault, INVALID_HANDLE, Result, ensure, violation};

#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle(pub u64);

impl Handle {
    pub const NULL: Self = Self(0);
    /// Sets handles apart from addresses and ordinary numbers among a kernel's arguments.
    const TAG: u64 = 0x7e57 << 48;
    /// Numbers below this one are left for primary contexts.
    const FIRST: u32 = 16;

    /// GL names are handles without the tag.
    pub fn numbered(number: u32) -> Self {
        Self(Self::TAG | u64::from(number))
    }

    pub fn number(self) -> u32 {
        self.0 as u32
    }
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

pub trait Kind: Any + Send {
    /// The name in messages and for `glshare_test_live`.
    const NAME: &'static str;
}

pub struct Object {
    pub kind: &'static str,
    /// The CUDA context, GL share group, Vulkan device or Vulkan instance that it belongs to.
    pub owner: Handle,
    /// What it is a view of, and cannot be used without.
    pub parent: Option<Handle>,
    /// The caller does not destroy it: it goes with its parent or its owner.
    pub lent: bool,
    body: Box<dyn Any + Send>,
}

impl Object {
    pub fn new<T: Kind>(owner: Handle, body: T) -> Self {
        Self { kind: T::NAME, owner, parent: None, lent: false, body: Box::new(body) }
    }

    pub fn view_of(self, parent: Handle) -> Self {
        Self { parent: Some(parent), ..self }
    }

    pub fn lent(self) -> Self {
        Self { lent: true, ..self }
    }

    pub fn named(self, kind: &'static str) -> Self {
        Self { kind, ..self }
    }
}

#[derive(Default)]
pub struct Objects {
    table: BTreeMap<Handle, Object>,
    issued: u32,
}

fn unknown<T: Kind>(handle: Handle) -> Fault {
    violation!(INVALID_HANDLE, "{handle} is not a live {}", T::NAME)
}

impl Objects {
    pub fn fresh_handle(&mut self) -> Handle {
        self.issued += 1;
        Handle::numbered(Handle::FIRST + self.issued)
    }

    pub fn add(&mut self, object: Object) -> Handle {
        let handle = self.fresh_handle();
        self.insert(handle, object);
        handle
    }

    pub fn insert(&mut self, handle: Handle, object: Object) {
        assert!(object.lent || KINDS.contains(&object.kind), "{} is missing from KINDS", object.kind);
        self.table.insert(handle, object);
    }

    pub fn entry<T: Kind>(&self, handle: Handle) -> Result<&Object> {
        self.table.get(&handle).filter(|object| object.body.is::<T>()).ok_or_else(|| unknown::<T>(handle))
    }

    pub fn find<T: Kind>(&self, handle: Handle) -> Option<&T> {
        self.table.get(&handle)?.body.downcast_ref()
    }

    pub fn get<T: Kind>(&self, handle: Handle) -> Result<&T> {
        self.find(handle).ok_or_else(|| unknown::<T>(handle))
    }

    pub fn get_mut<T: Kind>(&mut self, handle: Handle) -> Result<&mut T> {
        self.table.get_mut(&handle).and_then(|object| object.body.downcast_mut()).ok_or_else(|| unknown::<T>(handle))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.table.values()
    }

    pub fn all<T: Kind>(&self) -> impl Iterator<Item = (Handle, &Object, &T)> {
        self.table.iter().filter_map(|(&handle, object)| Some((handle, object, object.body.downcast_ref()?)))
    }

    pub fn all_mut<T: Kind>(&mut self) -> impl Iterator<Item = &mut T> {
        self.table.values_mut().filter_map(|object| object.body.downcast_mut())
    }

    /// The object and all that it is a view of, which must still exist.
    pub fn lineage(&self, handle: Handle) -> Result<Vec<Handle>> {
        let (mut lineage, mut next) = (Vec::new(), Some(handle));
        while let Some(link) = next {
            let object = self.table.get(&link);
            ensure!(object.is_some(), INVALID_HANDLE, "{handle} refers to an earlier map or to destroyed memory");
            lineage.push(link);
            next = object.and_then(|object| object.parent);
        }
        Ok(lineage)
    }

    /// Removes the object and the views that it lent.
    pub fn remove(&mut self, handle: Handle) {
        self.table.remove(&handle);
        let lent = self.table.iter().filter(|(_, object)| object.lent && object.parent == Some(handle));
        for view in lent.map(|(&view, _)| view).collect::<Vec<_>>() {
            self.remove(view);
        }
    }

    pub fn remove_owned_by(&mut self, owner: Handle) {
        self.table.retain(|_, object| object.owner != owner);
    }
}
