use std::collections::HashSet;

use clstep_ir::{Builder, Compare, Function, Graph, Span};

use super::*;
use crate::edit;

/// The claim for `if (x < width) out[x * a + y * b] = 0`, whose three numbers are the arguments.
fn claim() -> Claim {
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
    Claim::new(
        (Allocation::Parameter(0), false),
        0,
        &[(inside, offset, 1)],
        |_, _| true,
        slicer,
    )
    .unwrap()
}

fn holds(claim: &Claim, local: [u64; 2], numbers: [i32; 3]) -> bool {
    let arguments = &numbers.map(i32::to_le_bytes).concat();
    claim.holds(&Facts {
        global: [8, 4, 1],
        local: [local[0], local[1], 1],
        offset: [0; 3],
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
