//! Separate compilation.

use clstep_frontend::{Linked, Outcome, Source, build, compile, link};
use clstep_ir::Op;

fn linked(texts: &[&str]) -> Outcome<Linked> {
    let unit = |(index, text): (usize, &&str)| {
        let outcome = compile(&Source::new(format!("unit{index}.cl"), *text));
        outcome
            .product
            .unwrap_or_else(|| panic!("{}", outcome.log.plain))
    };
    link(&texts.iter().enumerate().map(unit).collect::<Vec<_>>(), &[])
}

#[track_caller]
fn assert_unlinkable(texts: &[&str], message: &str, place: &str) {
    let Outcome { product, log } = linked(texts);
    assert!(
        product.is_none() && log.plain.contains(message) && log.plain.contains(place),
        "{}",
        log.plain
    );
}

const USER: &str = "typedef struct { int a; } S; int get(S s); extern constant int table[];
    kernel void k(global S *p) { p->a = get(*p) + table[1]; }";
const LIBRARY: &str = "typedef struct { int a; } S; constant int table[] = {1, 2};
    int get(S s) { return s.a; }";

#[test]
fn units_resolve_each_other_in_either_order() {
    for (texts, library) in [([USER, LIBRARY], "unit1.cl"), ([LIBRARY, USER], "unit0.cl")] {
        let module = linked(&texts).product.unwrap().module;
        let mut insts = module.functions[module.kernels[0].function].insts();
        let callee = insts.find_map(|inst| {
            if let Op::Call(id) = inst.op {
                Some(id)
            } else {
                None
            }
        });
        let place = module
            .sources
            .position(module.functions[callee.unwrap()].span);
        assert_eq!((place.file, place.line), (library, 2));

        let tables: Vec<_> = module
            .variables
            .values()
            .filter(|found| found.name == "table")
            .collect();
        assert_eq!(tables.len(), 1);
        assert_eq!(tables[0].initial.bytes, [1, 0, 0, 0, 2, 0, 0, 0]);
        assert_eq!(module.types.size(tables[0].ty), 8);
    }
}

#[test]
fn an_extern_variable_may_have_a_struct_that_is_defined_elsewhere() {
    let user = "extern constant struct Table table;
        kernel void k(global long *out) { *out = (long)&table; }";
    let library = "struct Table { long scale; }; constant struct Table table = {7};";
    let both = format!("{user} {library}");
    for texts in [&[user, library][..], &[library, user], &[&both]] {
        let module = linked(texts).product.unwrap().module;
        let mut variables = module.variables.values();
        let table = variables.find(|found| found.name == "table").unwrap();
        assert_eq!((module.types.size(table.ty), table.align), (8, 8));
        assert_eq!(table.initial.bytes[0], 7);
    }
    let other = "constant struct Other { int a; } table = {1};";
    assert_unlinkable(&[user, other], "another type", "unit1.cl");
}

#[test]
fn what_a_header_defines_may_repeat() {
    let header = "constant int N = 1; constant sampler_t s = 0; inline int one() { return N; }
        static int two() { return 2; }";
    let [a, b] =
        ["a", "b"].map(|name| format!("{header} kernel void {name}() {{ one(); two(); }}"));
    assert_eq!(linked(&[&a, &b]).product.unwrap().module.kernels.len(), 2);
}

#[test]
fn clashes_and_gaps_are_errors() {
    assert_unlinkable(
        &["constant int n = 1;", "constant int n = 2;"],
        "another value",
        "unit1.cl:1",
    );
    assert_unlinkable(&[USER], "`get` is declared, but not defined", "unit0.cl:2");
    assert_unlinkable(
        &[USER],
        "`table` is declared, but not defined",
        "unit0.cl:2",
    );
    assert_unlinkable(&[LIBRARY, LIBRARY], "already defined `get`", "unit1.cl:2");
    assert_unlinkable(
        &[USER, "float get(float x) { return x; }"],
        "another type",
        "unit1.cl:1",
    );
    assert_unlinkable(
        &[USER, "constant float table[] = {1};"],
        "another type",
        "unit1.cl:1",
    );
    assert_unlinkable(
        &["static void f() {}", "void f(); kernel void k() { f(); }"],
        "not defined",
        "unit1.cl:1",
    );
}

#[test]
fn a_unit_builds_again_without_the_disk() {
    let header = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../tests/tests/language/programs/check.h"
    );
    let text = format!("#include \"{header}\"\n#ifdef cl_khr_fp64\nTEST {{}}\n#endif");
    let unit = compile(&Source::new("a.cl", text)).product.unwrap();
    assert_eq!(unit.tested_macros(), ["cl_khr_fp64"]);
    let macros = &link(std::slice::from_ref(&unit), &[])
        .product
        .unwrap()
        .module
        .macros
        .clone();
    assert!(
        macros
            .iter()
            .any(|it| &*it.definition == "DONE result[1] = 1")
    );

    let mut kept = unit.source().clone();
    kept.includes.files.as_mut().unwrap()[0].text = "#define TEST kernel void kept()".into();
    assert!(
        build(&kept, &[])
            .product
            .unwrap()
            .module
            .kernel("kept")
            .is_some()
    );
}
