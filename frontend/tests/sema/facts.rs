//! What the module says of its source, so that nothing later has to read the text.

use clstep_frontend::{Options, Source, compile, link};
use clstep_ir::{Binary, Build, Language, Op};

use crate::built;

/// The names of the arrays that `statement` subscripts, from the outermost inwards.
fn arrays(statement: &str) -> Vec<String> {
    let text = format!(
        "#define AT(row, column) tile[row + 1][column]\n#define N 3\n\
         typedef struct {{ int items[3]; int4 lanes; }} list_t;\n\
         kernel void k(global list_t *list, int y) {{ local int tile[4][4]; {statement}; }}"
    );
    let module = built(&text).module;
    let insts = module.functions[module.kernels[0].function].insts();
    let names = insts.filter_map(|inst| match &inst.op {
        Op::Index { array, .. } => Some(array.as_ref()?.name.clone()),
        _ => None,
    });
    names.collect()
}

#[test]
fn subscripts_name_their_arrays() {
    assert_eq!(arrays("tile /* [ */ [y] [0] = 1"), ["tile", "tile[y]"]);
    assert_eq!(arrays("tile[y  + 1][0] = 1"), ["tile", "tile[y + 1]"]);
    assert_eq!(arrays("tile[N][0] = 1"), ["tile", "tile[3]"]);
    assert_eq!(arrays("AT(y, 0) = 1"), ["tile", "tile[...]"]);
    assert_eq!(arrays("list->items[y] = 1"), ["list->items"]);
    assert_eq!(arrays("y[(*list).items] = 1"), ["(*list).items"]);
    assert_eq!(arrays("list[2].lanes[y] = 1"), ["list[2].lanes"]);
}

/// The build at each product of some units, which are given with their options.
fn builds(units: &[(&str, &str)]) -> Vec<Build> {
    let units = units.iter().map(|(options, text)| {
        let mut source = Source::new("k.cl", *text);
        source.options = Options::parse(options).unwrap();
        compile(&source).product.unwrap()
    });
    let linked = link(&units.collect::<Vec<_>>(), &[]);
    let module = linked.product.unwrap().module;
    let insts = module.functions.values().flat_map(|it| it.insts());
    let products = insts.filter(|inst| inst.op == Op::Binary(Binary::FMul));
    products.map(|inst| module.builds.at(inst.span)).collect()
}

#[test]
fn each_unit_keeps_its_own_options() {
    let options = "-cl-std=CL3.0 -cl-fast-relaxed-math -cl-denorms-are-zero";
    let found = builds(&[
        (
            "-cl-fp32-correctly-rounded-divide-sqrt",
            "float f(float x) { return x * x; }",
        ),
        (options, "float g(float x) { return x * x; }"),
    ]);
    let strict = Build {
        language: Language::OpenClC(120),
        allows_contraction: true,
        has_exact_divide_sqrt: true,
        ..Build::default()
    };
    let relaxed = Build {
        is_precompiled: false,
        language: Language::OpenClC(300),
        allows_contraction: true,
        allows_flushing: true,
        allows_unsafe_math: true,
        assumes_finite: true,
        has_exact_divide_sqrt: false,
    };
    assert_eq!(found, [strict, relaxed]);
}

#[test]
fn the_pragma_of_contraction_ends_with_its_block() {
    let text = "// #pragma OPENCL FP_CONTRACT OFF
        float f(float x) {
            x = x * x;
            {
                #pragma OPENCL FP_CONTRACT OFF
                x = x * x;
            }
            return x * x;
        }
        _Pragma(\"OPENCL FP_CONTRACT OFF\")
        float g(float x) { return x * x; }";
    let allowed = |options| {
        let found = builds(&[(options, text)]).into_iter();
        found.map(|it| it.allows_contraction).collect::<Vec<_>>()
    };
    assert_eq!(allowed(""), [true, false, true, false]);
    assert_eq!(allowed("-cl-mad-enable"), [true; 4]);
}
