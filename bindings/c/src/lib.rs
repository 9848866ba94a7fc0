//! The C API. cbindgen generates `include/glshare.h` from these files, so their documentation is the C reference.
//!
//! Every exported function has the same safety contract: a pointer that is not null must point to what its type and the
//! header say. Handles are numbers, not pointers, and are always checked.

#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod arguments;
mod handles;
mod object_handle;

// The header lists its items in this order. The empty lines keep rustfmt from sorting the modules.
pub mod status;

pub mod logging;

pub mod headless;

pub mod device;

pub mod desc;

pub mod object;

pub mod map;

pub mod copy;

pub mod ping_pong_handle;

pub mod ping_pong;

pub mod ring;

pub mod peer;

pub mod frame_desc;

pub mod import;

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
        // cbindgen does not put parentheses around a negative constant.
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
