//! The README's programs are tested. Its Rust is a doctest, and the rest are copies of programs in the manual, which the C
//! and the Python tests compile or run.

fn programs<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn the_cpp_and_python_programs_are_the_manuals() {
    for (language, page) in [("cpp", include_str!("../docs/c.md")), ("python", include_str!("../docs/python.md"))] {
        let (shown, tested) = (programs(include_str!("../README.md"), language), programs(page, language));
        assert!(!shown.is_empty(), "the README has no {language} program");
        for program in shown {
            assert!(tested.contains(&program), "the manual does not have this program:\n{program}");
        }
    }
}
