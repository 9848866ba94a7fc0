//! The installed files, and programs that are built through pkg-config and CMake.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use glshare::{Cuda, Route};
use glshare_testkit::driver::TestDriver;
use glshare_testkit::suite::{Skip, Suite, expects, gpu_is_required, only_if};
use glshare_testkit::{case_name, once};

use crate::tree::{STRICT, Tree, is_installed, needed, run, run_built};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SONAME: &str = "libglshare.so.0";
const MANUAL_PRINTS: &str = "GL has 0 10 20 30\n";

pub fn add(suite: &mut Suite) {
    once!(
        suite,
        the_libraries_export_the_headers_functions_and_nothing_else,
        the_program_finds_the_drop_in_layer,
        the_compiler_reports_mistakes_in_cpp,
        the_manuals_fragments_compile,
        the_cuda_example_gives_exact_pixels,
    );
    // These are named for their route, so that a run on the test driver can leave them out.
    let mut on_host = |name, case: fn() -> Result<()>| suite.add(format!("{name}::host::staged"), case);
    on_host(case_name!(the_manuals_pkg_config_commands_work), the_manuals_pkg_config_commands_work);
    on_host(case_name!(cmake_builds_c_and_cpp_shared_and_static), cmake_builds_c_and_cpp_shared_and_static);
    on_host(case_name!(released_programs_run_with_either_headers), released_programs_run_with_either_headers);
}

/// The manual's code block that has these words.
fn manual(words: &str) -> Result<&'static str> {
    let blocks = include_str!("../../../../docs/c.md").split("```").skip(1).step_by(2);
    let mut code = blocks.filter_map(|block| Some(block.split_once('\n')?.1));
    code.find(|code| code.contains(words)).with_context(|| format!("the manual has no code with {words:?}"))
}

fn check_program(program: &Path, is_shared: bool, prints: &str) -> Result<()> {
    let (printed, needed) = (run_built(program)?, needed(program)?);
    ensure!(printed == prints, "{program:?} printed {printed:?}");
    ensure!(needed.iter().any(|name| name == SONAME) == is_shared, "{program:?} needs {needed:?}");
    Ok(())
}

/// The functions of glshare's that C code declares or calls.
fn functions(code: &str) -> BTreeSet<String> {
    let lines = code.lines().filter_map(|line| line.split("//").next());
    let before_brackets = lines.flat_map(|line| line.split_inclusive('(').filter_map(|part| part.strip_suffix('(')));
    let names = before_brackets.filter_map(|part| part.rsplit(|c: char| c != '_' && !c.is_alphanumeric()).next());
    names.filter(|name| name.starts_with("glshare_")).map(String::from).collect()
}

fn the_libraries_export_the_headers_functions_and_nothing_else() -> Result<()> {
    let prefix = &Tree::get()?.prefix;
    let declared = functions(&fs::read_to_string(prefix.join("include/glshare.h"))?);
    let tested: BTreeSet<_> = crate::cases::SOURCES.iter().flat_map(|(_, text)| functions(text)).collect();
    ensure!(tested == declared, "no case calls {:?}", declared.symmetric_difference(&tested));

    for (library, table) in [("lib/libglshare.so", "--dynamic"), ("lib/libglshare.a", "--extern-only")] {
        let listed = run(Command::new("nm").args([table, "--defined-only"]).arg(prefix.join(library)))?;
        let exported: BTreeSet<_> =
            listed.lines().filter_map(|line| line.split(' ').nth(2)).map(String::from).collect();
        ensure!(exported == declared, "{library} differs by {:?}", exported.symmetric_difference(&declared));
    }
    let needed = needed(&prefix.join(format!("lib/libglshare.so.{VERSION}")))?;
    let of_the_system = ["libc.", "libm.", "libdl.", "libpthread.", "librt.", "libutil.", "libgcc_s.", "ld-"];
    ensure!(needed.iter().all(|name| of_the_system.iter().any(|start| name.starts_with(start))), "it needs {needed:?}");
    Ok(())
}

fn the_program_finds_the_drop_in_layer() -> Result<()> {
    let printed = run(Command::new(Tree::get()?.prefix.join("bin/glshare")).args(["run", "--", "echo", "it ran"]))?;
    ensure!(printed == "it ran\n", "it printed {printed:?}");
    Ok(())
}

fn the_manuals_pkg_config_commands_work() -> Result<()> {
    let tree = Tree::get()?;
    only_if(is_installed("pkg-config"), "pkg-config")?;
    let project = tree.project(&[("app.c", manual("int main(void)")?)])?;
    let version = tree.with_pkg_config(&project, "pkg-config --modversion glshare")?;
    ensure!(version.trim() == VERSION, "the version is {version}");
    tree.with_pkg_config(&project, &manual("cc app.c")?.replace("cc app.c", &format!("cc -std=c99 {STRICT} app.c")))?;
    check_program(&project.join("shared"), true, MANUAL_PRINTS)?;
    check_program(&project.join("static"), false, MANUAL_PRINTS)
}

fn cmake_builds_c_and_cpp_shared_and_static() -> Result<()> {
    let tree = Tree::get()?;
    only_if(is_installed("cmake") || gpu_is_required(), "cmake")?;
    let sources = [
        ("CMakeLists.txt", include_str!("CMakeLists.txt")),
        ("manual.cmake", manual("find_package(")?),
        ("app.c", manual("int main(void)")?),
        ("owners.cpp", include_str!("owners.cpp")),
    ];
    let built =
        tree.with_cmake(&sources, &[&format!("-DCMAKE_C_FLAGS={STRICT}"), &format!("-DCMAKE_CXX_FLAGS={STRICT}")])?;
    check_program(&built.join("app"), true, MANUAL_PRINTS)?;
    check_program(&built.join("app_static"), false, MANUAL_PRINTS)?;
    check_program(&built.join("owners"), true, "passed\n")?;
    check_program(&built.join("owners_static"), false, "passed\n")
}

/// With the released headers, a program is as it was built then. With today's, it is as it would be built again.
fn released_programs_run_with_either_headers() -> Result<()> {
    macro_rules! released {
        ($($name:literal),+) => { [$(($name, include_str!(concat!("../../../../api/released/", $name)))),+] };
    }
    let tree = Tree::get()?;
    let (project, lib) =
        (tree.project(&released!("glshare.h", "glshare.hpp", "program.c", "program.cpp"))?, tree.prefix.join("lib"));
    for headers in [&project, &tree.prefix.join("include")] {
        for [compiler, standard, source] in [["cc", "-std=c99", "program.c"], ["c++", "-std=c++17", "program.cpp"]] {
            run(Command::new(compiler)
                .args([standard, source, "-o", "program", "-pthread", "-lglshare"])
                .args(STRICT.split(' '))
                .args([format!("-I{}", headers.display()), format!("-L{}", lib.display())])
                .arg(format!("-Wl,-rpath,{}", lib.display()))
                .current_dir(&project))?;
            check_program(&project.join("program"), true, "passed\n")
                .with_context(|| format!("{source}, {headers:?}"))?;
        }
    }
    Ok(())
}

fn the_compiler_reports_mistakes_in_cpp() -> Result<()> {
    let (tree, source) = (Tree::get()?, include_str!("mistakes.cpp"));
    let output = Command::new("c++")
        .args(["-std=c++17", "-fsyntax-only", "-Wall", "mistakes.cpp"])
        .arg(format!("-I{}", tree.prefix.join("include").display()))
        .current_dir(tree.project(&[("mistakes.cpp", source)])?)
        .output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let line_number = |line: &str| line.strip_prefix("mistakes.cpp:")?.split(':').next()?.parse().ok();
    let reported: BTreeSet<usize> = said.lines().filter_map(line_number).collect();
    let marked = source.lines().zip(1..).filter(|(line, _)| line.ends_with("// reported")).map(|(_, number)| number);
    ensure!(reported == marked.collect(), "the compiler reported the lines {reported:?}:\n{said}");
    Ok(())
}

fn the_manuals_fragments_compile() -> Result<()> {
    let tree = Tree::get()?;
    let project = tree.project(&[
        ("manual.c", include_str!("manual.c")),
        ("manual.cpp", include_str!("manual.cpp")),
        ("burst.inc", manual("glshare_ping_pong_advance")?),
        ("import.inc", manual("glshare_import_dma_buf")?),
        ("class.inc", manual("struct Renderer")?),
        // Only nvcc knows how to launch a kernel, so here it is called as a function.
        ("loop.inc", &manual("frames.advance")?.replace("<<<grid, block, 0, stream>>>", "")),
        ("peers.inc", manual("glshare::Peer")?),
    ])?;
    for [compiler, standard, source] in [["cc", "-std=c99", "manual.c"], ["c++", "-std=c++17", "manual.cpp"]] {
        run(Command::new(compiler)
            .args([standard, "-fsyntax-only", source])
            .args(STRICT.split(' '))
            .arg(format!("-I{}", tree.prefix.join("include").display()))
            .current_dir(&project))?;
    }
    Ok(())
}

fn the_cuda_example_gives_exact_pixels() -> Result<()> {
    let tree = Tree::get()?;
    only_if(TestDriver::get().is_none(), "a driver that runs nvcc's kernels")?;
    Cuda::gpus().map_err(|error| Skip::NoHardware(error.to_string()))?;
    let options: &[&str] = match ["nvcc", "/usr/local/cuda/bin/nvcc"].map(is_installed) {
        [true, _] => &[],
        [false, true] => &["-DCMAKE_CUDA_COMPILER=/usr/local/cuda/bin/nvcc"],
        _ => bail!(Skip::NoHardware("needs nvcc".into())),
    };
    let sources = [
        ("CMakeLists.txt", include_str!("../../example/CMakeLists.txt")),
        ("trails.cu", include_str!("../../example/trails.cu")),
    ];
    let strict = "-DCMAKE_CUDA_FLAGS=-Xcompiler=-Wall,-Wextra,-Werror";
    let printed = run_built(&tree.with_cmake(&sources, &[options, &[strict]].concat())?.join("trails"))?;
    print!("{printed}");
    let route = Route::ALL.iter().find(|&&route| expects(route)).context("no route is expected")?;
    ensure!(printed.ends_with(&format!("by the {route} route: every pixel is right\n")), "it printed {printed:?}");
    Ok(())
}
