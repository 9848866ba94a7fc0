//! Keeps the public traits closed.

/// Only this crate can implement a trait that requires this.
pub trait Sealed {}

/// Only this crate can call a method that takes this.
#[derive(Clone, Copy)]
pub struct Token(());

pub(crate) const TOKEN: Token = Token(());
