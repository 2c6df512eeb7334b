//! The verifier names what is wrong. Each fault is one change to a module that is valid.

use clstep_ir::{Builder, Function, Module, Span, Verified, text};

const VALID: &str = r#"
struct pair size 32 align 4 {
    first: int at 0
    rest: [2 x int stride 8] at 16
}
var table: constant [2 x int] = "\x01\x00\x00\x00\x02"
kernel k(a: *global int set 0 binding 0, b: *global int set 0 binding 1, c: pair push_constants)
fn k {
entry(a: ptr, b: ptr, c: ptr):
    x: i32 = load 4 a
    y: i32 = call magnitude x
    sum: i32 = collective sub_group reduce add y, i64 0, i64 3
    barrier work_group local_fence, acq_rel, scope_work_group
    return
}
fn magnitude -> i32 {
entry(x: i32):
    is_negative: bool = slt x, i32 0
    branch is_negative, negate, join(x)
negate:
    negated: i32 = sub i32 0, x
    jump join(negated)
join(result: i32):
    return result
}"#;

fn verify(text: &str) -> Result<Verified, String> {
    let module = text::parse("test.ir", text, &[]).unwrap();
    Verified::new(module).map_err(|error| error.problem)
}

fn problem(right: &str, wrong: &str) -> String {
    assert_eq!(VALID.matches(right).count(), 1, "{right}");
    verify(&VALID.replace(right, wrong)).unwrap_err()
}

#[test]
fn the_valid_module_passes() {
    assert_eq!(verify(VALID).unwrap().kernels.len(), 1);
}

#[test]
fn a_use_needs_its_definition_on_every_path() {
    assert_eq!(
        problem("return result", "return negated"),
        "v4 is used in b2, where it may be undefined"
    );
}

#[test]
fn operands_need_the_right_types() {
    assert_eq!(
        problem("= sub i32", "= fsub i32"),
        "`v4: i32 = fsub v3, v0` in b1 is ill-formed; it is given [I32, I32]"
    );
    assert!(problem(", acq_rel, scope_work_group", "").starts_with("`barrier work_group"));
}

#[test]
fn only_a_sub_group_has_a_mask_of_active_work_items() {
    let found = problem("collective sub_group", "collective work_group");
    assert!(found.contains("is ill-formed"), "{found}");
}

#[test]
fn blocks_need_the_right_ends() {
    assert_eq!(
        problem("return result", "return"),
        "b2 ends wrongly: `return`"
    );
    assert_eq!(
        problem("join(negated)", "join"),
        "b1 ends wrongly: `jump b2()`"
    );
    let mut module = Module::default();
    let open = Builder::new(Function::new("f", Span::default(), &[], &[]));
    module.functions.push(open.function);
    let error = Verified::new(module).unwrap_err();
    assert_eq!(
        error.to_string(),
        "invalid IR in `f`: b0 ends wrongly: `open`"
    );
}

#[test]
fn recursion_is_refused() {
    assert_eq!(
        problem("sub i32 0, x", "call magnitude x"),
        "it is recursive"
    );
}

#[test]
fn layouts_must_be_possible() {
    assert_eq!(problem("stride 8", "stride 2"), "its elements overlap");
    assert_eq!(problem("at 16", "at 2"), "its members overlap");
    assert_eq!(problem("at 16", "at 20"), "a member lies past its end");
    assert_eq!(
        problem("first: int", "first: pair"),
        "a record holds itself"
    );
    assert_eq!(
        problem("[2 x int] =", "[1 x int] ="),
        "its first contents do not fit it"
    );
}

#[test]
fn parameters_must_suit_their_function_and_bindings() {
    assert_eq!(
        problem("binding 1", "binding 0"),
        "two parameters share a binding"
    );
    assert_eq!(
        problem("a: *global", "a: *local"),
        "a parameter's type does not suit its binding"
    );
    assert_eq!(
        problem("c: ptr", "c: i64"),
        "its function must take its parameters, and return nothing"
    );
}
