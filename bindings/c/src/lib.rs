//! The C API. `include/glshare.h` is made from these files, and their documentation is its reference.
//!
//! Every function here has the one safety contract of a C API: a pointer that is not null points to what its type and
//! the documentation say. Handles are not pointers, and are checked.

#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod arguments;
mod handles;
mod object_handle;

// The header is in this order, which the empty lines keep from rustfmt.
pub mod status;

pub mod logging;

pub mod headless;

pub mod device;

pub mod desc;

pub mod object;

pub mod map;

pub mod copy;

pub mod ping_pong;

pub mod ring;

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn header_is_current() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
        let bindings = cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs")).generate();
        let (mut made, path) = (Vec::new(), root.join("include/glshare.h"));
        bindings.unwrap().write(&mut made);
        let made = String::from_utf8(made).unwrap().replace("\n\n#define", "\n#define");
        // cbindgen leaves a negative constant bare.
        let made = made.replace("GLSHARE_FOREVER -1", "GLSHARE_FOREVER (-1)");
        if std::env::var_os("GLSHARE_UPDATE").is_some() {
            std::fs::write(&path, &made).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).unwrap() == made,
            "run this test with GLSHARE_UPDATE=1 to rewrite the header"
        );
    }
}
