//! A debugger's expressions, and probes.

use clstep_frontend::{Expression, Expressions, Mode, Probe, ProbeError, Source, build};
use clstep_ir::{Op, Print, Ty};

use crate::built;

const KERNEL: &str = "#define TILE 4
typedef struct { int count; float2 at; } Cell;
enum { FIRST = 3 };
kernel void k(global Cell *cells) {
    int x = 1, row[TILE];
    for (int i = 0; i < TILE; i++) {
        row[i] = x;
        float x = 2; cells[i].at = x;
    }

}
#undef TILE";

fn compile_at(line: u32, text: &str, mode: Mode) -> Result<(String, Vec<Ty>), String> {
    let program = built(KERNEL);
    let module = &program.module;
    let insts = module.functions[module.kernels[0].function].insts();
    let on_line = insts.filter(|inst| module.sources.position(inst.span).line == line);
    let stops = on_line.filter_map(|inst| match inst.op {
        Op::Statement(scope) => Some((scope, inst.span)),
        _ => None,
    });
    let (scope, span) = stops.last().unwrap();
    let mut expressions = Expressions::new(&program);
    let Expression { function, ty } = expressions.compile(text, scope, span, mode)?;
    Ok((expressions.module().types.name(ty), function.results))
}

#[test]
fn names_are_those_of_the_place() {
    let type_at = |line, text| compile_at(line, text, Mode::Value).map(|(ty, _)| ty);
    assert_eq!(type_at(7, "x").unwrap(), "int");
    assert_eq!(type_at(8, "x").unwrap(), "float");
    assert_eq!(type_at(7, "&row").unwrap(), "int (*)[4]");
    assert_eq!(
        type_at(7, "(global Cell *const *)&cells").unwrap(),
        "global Cell *const *"
    );
    assert_eq!(
        type_at(7, "((global Cell *)cells)[i % TILE + FIRST].at.yxy").unwrap(),
        "float3"
    );
    assert_eq!(type_at(8, "exp(x) + get_global_id(0)").unwrap(), "float");
    assert_eq!(type_at(5, "i").unwrap_err(), "`i` is not declared");
    assert!(type_at(5, "1 +").unwrap_err().contains("expected"));
}

#[test]
fn each_mode_has_its_results() {
    assert_eq!(
        compile_at(7, "i == 2 && row[0]", Mode::Condition)
            .unwrap()
            .1,
        [Ty::Bool]
    );
    assert_eq!(
        compile_at(7, "cells->at", Mode::Value).unwrap().1,
        [Ty::F32; 2]
    );
    assert_eq!(
        compile_at(7, "row", Mode::Value).unwrap(),
        ("int[4]".into(), vec![Ty::Ptr])
    );
    assert_eq!(
        compile_at(7, "cells->at.y", Mode::Address).unwrap(),
        ("float".into(), vec![Ty::Ptr])
    );
    assert!(
        compile_at(7, "i + 1", Mode::Address)
            .unwrap_err()
            .contains("no address")
    );
}

#[test]
fn a_probe_is_placed_once_or_says_why_not() {
    let probes = [
        "6:i",
        "k.cl:8:i ? row : 0",
        "10:x",
        "other.cl:7:x",
        "7:nothing",
    ];
    let probes = probes.map(|text| text.parse::<Probe>().unwrap());
    let program = build(&Source::new("dir/k.cl", KERNEL), &probes)
        .product
        .unwrap();
    let unknown = ProbeError::Invalid("`nothing` is not declared".into());
    let missing = Err(ProbeError::NoStatement);
    assert_eq!(
        program.probes,
        [Ok(()), Ok(()), missing.clone(), missing, Err(unknown)]
    );

    let module = &program.module;
    let insts = module.functions[module.kernels[0].function].insts();
    let printed = insts.filter_map(|inst| match inst.op {
        Op::Print(id) if let Print::Probe { values, .. } = &module.prints[id] => Some((
            module.sources.position(inst.span).line,
            values[0].expression.as_str(),
        )),
        _ => None,
    });
    assert_eq!(printed.collect::<Vec<_>>(), [(6, "i"), (8, "i ? row : 0")]);
}

#[test]
fn probes_read_back_as_written() {
    for text in ["12:a ? 1:2", "dir/a:b.cl:3:x", "3:a,b if a > b"] {
        assert_eq!(text.parse::<Probe>().unwrap().to_string(), text);
    }
    assert_eq!("12:a ? 1:2".parse::<Probe>().unwrap().line, 12);
    for text in [
        "", "12", "12:", "a.cl:x", "0:x", "3:a,", "3:,a", "3:a if", "3:if a",
    ] {
        assert!(text.parse::<Probe>().is_err(), "{text}");
    }
}

#[test]
fn only_the_outermost_commas_and_if_split_a_probe() {
    let expressions = [
        "min(a, b)",
        "(int2)(1, 2).x",
        "m[i, j]",
        "(S){1, 2}",
        "c ? a, b : d",
        r#"s == ',' || s == '\'' || "( if ""#,
        "diff + if_ + elif",
    ];
    let text = format!("7: {} if(f(a, b))", expressions.join(" , "));
    let probe: Probe = text.parse().unwrap();
    assert_eq!(probe.expressions, expressions);
    assert_eq!(probe.condition.as_deref(), Some("(f(a, b))"));
}
