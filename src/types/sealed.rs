//! Keeps other crates from implementing the public traits, or calling their internal methods.

/// A supertrait that other crates cannot name, and so cannot implement.
pub trait Sealed {}

/// An argument that other crates cannot make, so that only this crate can call a method that takes it.
#[derive(Clone, Copy)]
pub struct Token(());

pub(crate) const TOKEN: Token = Token(());
