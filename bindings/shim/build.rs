//! Links the layer so that the dynamic loader takes it for the driver, and loads the real one behind it.

use std::env;
use std::path::PathBuf;

/// The name under which `glshare run` puts the real driver beside the layer.
const DRIVER: &str = "libglshare-driver.so";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=GLSHARE_DRIVER_LINK={DRIVER}");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    // Linking against an empty library records the name, with no driver at hand.
    let placeholder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join(DRIVER);
    let mut compiler = cc::Build::new().get_compiler().to_command();
    compiler.args(["-shared", "-x", "c", "/dev/null", &format!("-Wl,-soname,{DRIVER}"), "-o"]).arg(&placeholder);
    assert!(compiler.status().is_ok_and(|status| status.success()), "{compiler:?} failed");

    for argument in [
        // The layer is loaded first, so every later request for this name finds it, whatever path is searched.
        "-Wl,-soname,libcuda.so.1",
        // DT_RPATH, unlike DT_RUNPATH, comes before a library path that the program may have changed.
        "-Wl,--disable-new-dtags,-rpath,$ORIGIN",
        // The addresses that cuGetProcAddress gives must be ours, even if the program defines the same names.
        "-Wl,-Bsymbolic",
        "-Wl,-z,nodelete",
        "-Wl,--no-as-needed",
        &placeholder.to_string_lossy(),
    ] {
        println!("cargo::rustc-link-arg-cdylib={argument}");
    }
}
