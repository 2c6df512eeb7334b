//! What the front end makes of real kernels survives the IR's text form.

use std::path::{Path, PathBuf};

use clstep_compiler::{Source, build};
use clstep_ir::{Op, Verified, text};

fn sources_under(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|it| it.unwrap().path());
    let found = entries.flat_map(|path| {
        if path.is_dir() {
            sources_under(&path)
        } else {
            vec![path]
        }
    });
    let is_source = |path: &PathBuf| path.extension().is_some_and(|it| it == "cl");
    found.filter(is_source).collect()
}

#[test]
fn every_sample_kernel_prints_the_same_after_parsing() {
    let paths = sources_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../kernels"));
    assert!(!paths.is_empty());
    for path in paths {
        let name = path.to_string_lossy();
        let source = Source::new(name.clone(), std::fs::read_to_string(&path).unwrap());
        let built = build(&source, &[]);
        let module = built.product.expect(&built.log.plain).module;
        let insts = module.functions.values().flat_map(|it| it.insts());
        let natives = insts.filter_map(|inst| match inst.op {
            Op::Native(native) => Some(native),
            _ => None,
        });
        let printed = text::module(&module);
        let parsed = text::parse(&name, &printed, &natives.collect::<Vec<_>>()).unwrap();
        assert_eq!(text::module(&Verified::new(parsed).unwrap()), printed);
    }
}
