//! The verifier names what is wrong, and the text form shows what is right.

use clstep_ir::{
    Binary, Builder, Compare, FuncId, Function, Module, Op, Span, Ty, Value, Verified, text,
};

/// A module with one function from `i32` to `i32`.
fn module(body: impl FnOnce(&mut Builder, Value)) -> Module {
    let mut b = Builder::new(Function::new("f", Span::default(), &[Ty::I32], &[Ty::I32]));
    let param = b.function.params()[0];
    body(&mut b, param);
    let mut module = Module::default();
    module.functions.push(b.function);
    module
}

fn problem(body: impl FnOnce(&mut Builder, Value)) -> String {
    Verified::new(module(body)).unwrap_err().problem
}

/// Ends in a join, and gives the value that only one way to it computes.
fn diamond(b: &mut Builder, x: Value) -> (Value, Value) {
    let (then, join) = (b.add_block(&[]), b.add_block(&[Ty::I32]));
    let zero = b.int(Ty::I32, 0);
    let is_negative = b.compare(Compare::SLt, x, zero);
    b.branch(
        is_negative,
        then,
        clstep_ir::Edge {
            block: join,
            args: [x][..].into(),
        },
    );
    b.switch_to(then);
    let negated = b.binary(Binary::Sub, zero, x);
    b.jump(join, &[negated]);
    (negated, b.switch_to(join)[0])
}

#[test]
fn a_valid_function_has_a_text() {
    let module = module(|b, x| {
        let (_, magnitude) = diamond(b, x);
        b.ret(&[magnitude]);
    });
    let wanted = "\
fn0 f -> i32 {
b0(v0: i32):
    v2: i32 = const 0
    v3: bool = slt v0, v2
    branch v3, b1(), b2(v0)
b1():
    v4: i32 = sub v2, v0
    jump b2(v4)
b2(v1: i32):
    return v1
}
";
    assert_eq!(text::module(&Verified::new(module).unwrap()), wanted);
}

#[test]
fn a_use_needs_its_definition_on_every_path() {
    let found = problem(|b, x| {
        let (negated, _) = diamond(b, x);
        b.ret(&[negated]);
    });
    assert_eq!(found, "v4 is used in b2, where it may be undefined");
}

#[test]
fn operands_need_the_right_types() {
    let found = problem(|b, x| {
        let sum = b.binary(Binary::FAdd, x, x);
        b.ret(&[sum]);
    });
    assert_eq!(
        found,
        "`v1: i32 = fadd v0, v0` in b0 is ill-formed; it is given [I32, I32]"
    );
}

#[test]
fn blocks_need_the_right_ends() {
    assert_eq!(problem(|_, _| {}), "b0 ends wrongly: `open`");
    assert_eq!(problem(|b, _| b.ret(&[])), "b0 ends wrongly: `return`");
}

#[test]
fn recursion_is_refused() {
    let found = problem(|b, x| {
        let again = b.value(Op::Call(FuncId::from_u32(0)), &[x], Ty::I32);
        b.ret(&[again]);
    });
    assert_eq!(found, "it is recursive");
}
