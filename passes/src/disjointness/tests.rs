use std::collections::HashSet;

use clstep_ir::machine::Machine;
use clstep_ir::{Binary, Builder, Cast, Compare, Function, Op, Query, Span, eval};

use super::evaluate::Evaluator;
use super::linear::{IDS, Linear};
use super::*;

/// The claim for `if (x < width) out[x * a + y * b] = 0`, whose three numbers are the arguments.
fn claim() -> Formula {
    let mut b = Builder::new(Function::new("kernel", Span::default(), &[], &[]));
    let [x, y] = [0, 1].map(|axis| {
        let axis = b.int(Ty::I32, axis);
        let id = b.value(Op::WorkItem(Query::GlobalId), &[axis], Ty::I64);
        b.cast(Cast::Truncate, id, Ty::I32)
    });
    let [width, by_x, by_y] =
        [0, 4, 8].map(|at| b.value(Op::Machine(Machine::Argument(at)), &[], Ty::I32));
    let [inside, after] = [(); 2].map(|()| b.add_block(&[]));
    let is_outside = b.compare(Compare::SLe, width, x);
    b.branch(is_outside, after, inside);
    b.switch_to(inside);
    let [x, y] = [(x, by_x), (y, by_y)].map(|(id, by)| b.binary(Binary::Mul, id, by));
    let index = b.binary(Binary::Add, x, y);
    let offset = b.cast(Cast::SignExtend, index, Ty::I64);
    b.jump(after, &[]);
    b.switch_to(after);
    b.ret(&[]);

    let (graph, definitions) = (Graph::new(&b.function), edit::definitions(&b.function));
    let slicer = Slicer::new(&b.function, &graph, &definitions);
    Formula::new(false, &[(inside, offset, 1)], |_, _| true, slicer).unwrap()
}

fn holds(claim: &Formula, local: [u64; 2], numbers: [i32; 3]) -> bool {
    let arguments = &numbers.map(i32::to_le_bytes).concat();
    claim.holds(&Facts {
        global: [8, 4, 1],
        local: [local[0], local[1], 1],
        offset: [0; 3],
        is_local_open: false,
        read: &|_, _, _| None,
        arguments,
    })
}

#[test]
fn rows_and_columns_are_proved_apart() {
    let claim = claim();
    for local in [[1, 1], [4, 2], [8, 4], [3, 1]] {
        for numbers in [[8, 1, 8], [8, 4, 1], [8, -1, 8], [5, 1, 5]] {
            assert!(holds(&claim, local, numbers), "{local:?} {numbers:?}");
        }
    }
}

#[test]
fn nothing_is_proved_where_two_work_items_meet() {
    let (claim, factors) = (claim(), [i32::MIN, 1 << 30, -5, -1, 0, 1, 2, 3, 4, 5, 7, 8]);
    for (a, b) in factors.into_iter().flat_map(|a| factors.map(|b| (a, b))) {
        for (width, local) in
            (1..=8).flat_map(|width| [[1, 4], [4, 2], [8, 1], [3, 3]].map(|l| (width, l)))
        {
            let mut seen = HashSet::new();
            let mut ids = (0..width).flat_map(|x| (0..4).map(move |y| (x, y)));
            let are_disjoint =
                ids.all(|(x, y)| seen.insert(a.wrapping_mul(x).wrapping_add(b.wrapping_mul(y))));
            assert!(
                are_disjoint || !holds(&claim, local, [width, a, b]),
                "{width} {a} {b} {local:?}"
            );
        }
    }
}

/// Compares an operation with `eval` for each work-item, cutting as it asks. Gives for how many it knew.
fn check_operation(op: &Op, args: &[Linear], [operand, ty]: [Ty; 2], ids: Ids) -> i64 {
    let facts = &Facts {
        global: [1; 3],
        local: [1; 3],
        offset: [0; 3],
        is_local_open: false,
        read: &|_, _, _| None,
        arguments: &[],
    };
    let result = match (Evaluator { facts, ids: &ids }).evaluate(op, args, operand, ty) {
        Ok(result) => result,
        Err(Doubt::Unknown) => return 0,
        Err(Doubt::Cut(cut)) => {
            let check_part = |part: Ids| {
                let mut args = args.to_vec();
                (args.iter_mut()).for_each(|arg| arg.narrow(cut.id, &ids, &part));
                check_operation(op, &args, [operand, ty], part)
            };
            return ids.parts(cut).map(check_part).sum();
        }
    };
    for (local, group) in
        (0..=ids.extent[0]).flat_map(|x| (0..=ids.extent[GROUP]).map(move |g| (x, g)))
    {
        let at = |value: &Linear, ty: Ty| {
            let [by_item, by_group] = [value.factors[0], value.factors[GROUP]];
            let sum = by_item
                .wrapping_mul(local)
                .wrapping_add(by_group.wrapping_mul(group));
            sum.wrapping_add(value.constant) as u64 & ty.mask()
        };
        let bits: Vec<_> = args.iter().map(|arg| at(arg, operand)).collect();
        let wanted = eval::pure(op, &bits, operand, ty);
        assert_eq!(
            Some(at(&result, ty)),
            wanted,
            "{op:?} of {args:?} as {operand:?} over {ids:?}"
        );
    }
    ids.count(0..IDS)
}

#[test]
fn a_linear_result_is_right_for_every_work_item() {
    const TYPES: [Ty; 4] = [Ty::I8, Ty::I16, Ty::I32, Ty::I64];
    let mut random = fastrand::Rng::with_seed(1);
    let mut ids = Ids {
        first: [0; IDS],
        step: [1; IDS],
        extent: [0; IDS],
    };
    (ids.extent[0], ids.extent[GROUP]) = (7, 4);
    let is_integral = |name: &str| !name.starts_with('f');
    let binary = Binary::ALL.iter().filter(|it| is_integral(it.name()));
    let compare = Compare::ALL.iter().filter(|it| is_integral(it.name()));
    let casts = [Cast::ZeroExtend, Cast::SignExtend, Cast::Truncate].map(Op::Cast);
    let ops = (binary
        .map(|&it| Op::Binary(it))
        .chain(compare.map(|&it| Op::Compare(it))))
    .chain(casts)
    .chain([Op::Unary(clstep_ir::Unary::Not)]);
    for op in ops {
        let mut known = 0;
        for _ in 0..1500 {
            let operand = TYPES[random.usize(..4)];
            let (count, ty) = match op {
                Op::Binary(_) => (2, operand),
                Op::Compare(_) => (2, Ty::Bool),
                Op::Cast(Cast::Truncate) => (1, Ty::I8),
                Op::Cast(_) => (1, Ty::I64),
                _ => (1, operand),
            };
            let half = (operand.mask() / 2) as i64;
            let terms = [
                0,
                1,
                1,
                2,
                3,
                4,
                6,
                7,
                8,
                8,
                12,
                16,
                31,
                -1,
                -2,
                -8,
                half,
                half - 9,
                !half,
            ];
            let mut term = || terms[random.usize(..terms.len())];
            let mut args = [(); 2].map(|()| Linear::number(term()));
            let varying = [0, 0, 1, 2, 2][term().rem_euclid(5) as usize];
            for (_, arg) in
                (args.iter_mut().enumerate()).filter(|&(at, _)| varying == at || varying == 2)
            {
                (arg.factors[0], arg.factors[GROUP]) = (term(), term());
            }
            known += check_operation(&op, &args[..count], [operand, ty], ids);
        }
        assert!(known > 1000, "{op:?} is known only {known} times");
    }
}
