//! Compiles every `.cu` file under `ptx/` as host C++ and lists its kernels for `src/cuda/kernel.rs`.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn compiler() -> cc::Build {
    let mut build = cc::Build::new();
    build.cpp(true).std("c++17").define("GLSHARE_HOST_KERNELS", "1").define("__launch_bounds__(...)", "");
    build
}

/// Looks for `__global__` after preprocessing, so that comments hide kernels and macros can make them.
fn kernel_names(source: &Path) -> Result<Vec<String>> {
    let expanded = String::from_utf8(compiler().flag("-xc++").file(source).try_expand()?)?;
    let declarations = expanded.split("__global__").skip(1);
    let mut names: Vec<_> = declarations
        .filter_map(|declaration| declaration.split('(').next()?.split_whitespace().last())
        .map(str::to_owned)
        .collect();
    names.sort();
    names.dedup();
    Ok(names)
}

/// The namespace and the renaming keep equal names in two files, or in libc, apart.
fn translation_unit(source: &Path, file: &str, names: &[String]) -> Result<String> {
    let mut unit = format!("#include \"launch.hpp\"\nnamespace file_{file} {{\n#include \"device.hpp\"\n");
    for name in names {
        writeln!(unit, "#define {name} entry_{file}_{name}")?;
    }
    writeln!(unit, "#include \"{}\"\n}}", source.display())?;
    for name in names {
        writeln!(
            unit,
            "extern \"C\" const host::Kernel kernel_{file}_{name} = host::describe<file_{file}::{name}>();"
        )?;
    }
    Ok(unit)
}

fn main() -> Result<()> {
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let ptx = Path::new("../../ptx").canonicalize()?;
    println!("cargo::rerun-if-changed=../../ptx");
    println!("cargo::rerun-if-changed=kernel");
    // A driver's state outlives `dlclose`.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // As with the real driver, a library in front of it changes neither its own calls nor the addresses it gives out.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic");

    let mut build = compiler();
    build.include("kernel").opt_level(2).debug(false).warnings(true).extra_warnings(true).warnings_into_errors(true);
    build.flags(["-ffp-contract=off", "-fno-strict-aliasing", "-fno-exceptions", "-Wno-unknown-pragmas"]);

    let (mut symbols, mut files) = (String::new(), String::new());
    let folders = [fs::read_dir(&ptx)?, fs::read_dir(ptx.join("examples"))?, fs::read_dir(ptx.join("tests"))?];
    for entry in folders.into_iter().flatten() {
        let source = entry?.path();
        let Some(stem) = source.file_name().and_then(|name| name.to_str()?.strip_suffix(".cu")) else { continue };
        let (file, names) = (stem.replace('-', "_"), kernel_names(&source)?);
        let unit = out.join(format!("{file}.cpp"));
        fs::write(&unit, translation_unit(&source, &file, &names)?)?;
        build.file(unit);

        files += "&[";
        for name in names {
            writeln!(symbols, "safe static kernel_{file}_{name}: Kernel;")?;
            write!(files, "({name:?}, &kernel_{file}_{name}),")?;
        }
        files += "],\n";
    }
    build.try_compile("kernels")?;
    let index = format!("unsafe extern \"C\" {{\n{symbols}}}\nstatic FILES: &[&[(&str, &Kernel)]] = &[\n{files}];\n");
    Ok(fs::write(out.join("kernels.rs"), index)?)
}
