//! Gives the shared library the name that it is installed under, and says whether the system has imports.

fn main() {
    let os = std::env::var("CARGO_CFG_TARGET_OS").unwrap_or_default();
    println!("cargo::rustc-check-cfg=cfg(import)");
    if os == "linux" || os == "android" {
        println!("cargo::rustc-cfg=import");
        // An Android package holds only libraries whose names end in ".so".
        let version = if os == "linux" { ".0" } else { "" };
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libglshare.so{version}");
        // The guard and the drivers keep pointers into the library, so `dlclose` must not take it away.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
