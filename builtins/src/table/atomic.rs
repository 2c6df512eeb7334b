//! Atomic functions, of OpenCL C 1.2 and of C11, and fences.

use clstep_ir::Scalar::{self, Double, Float, Int, Long, UInt, ULong};
use clstep_ir::{Atomic, Binary, Op, Value, Values, memory};

use super::family::Family;
use crate::lane::{Lane, Lanes, values};
use crate::site::Site;

const INTEGERS: &[Scalar] = &[Int, UInt, Long, ULong];
const ALL: &[Scalar] = &[Int, UInt, Long, ULong, Float, Double];

pub(super) fn find(name: &str) -> Option<Family> {
    // These fences get the device as their scope. OpenCL C 1.2 has no other way to publish data to
    // another group, so its kernels rely on that.
    let fence = |order| {
        Family::fixed(&["void(uint)"], move |s| {
            s.effect(
                Op::Fence,
                &[s.raw(0), s.uint(order), s.uint(memory::SCOPE_DEVICE)],
            )
        })
    };
    match name {
        "mem_fence" => Some(fence(memory::ACQ_REL)),
        "read_mem_fence" => Some(fence(memory::ACQUIRE)),
        "write_mem_fence" => Some(fence(memory::RELEASE)),
        _ => match name.split_once('_')? {
            ("atom", rest) => legacy(rest),
            ("atomic", rest) => legacy(rest).or_else(|| Some(c11(rest)?.since(200))),
            _ => None,
        },
    }
}

/// The operation for a signed type, and for an unsigned one.
fn arithmetic(name: &str) -> Option<[Atomic; 2]> {
    Some(match name {
        "add" => [Atomic::Add; 2],
        "sub" => [Atomic::Sub; 2],
        "and" => [Atomic::And; 2],
        "or" => [Atomic::Or; 2],
        "xor" => [Atomic::Xor; 2],
        "min" => [Atomic::SMin, Atomic::UMin],
        "max" => [Atomic::SMax, Atomic::UMax],
        _ => return None,
    })
}

fn for_type([signed, unsigned]: [Atomic; 2], scalar: Scalar) -> Atomic {
    if scalar.is_signed() { signed } else { unsigned }
}

/// Operates on what the first argument points to, with an order and a scope.
fn atomic<'a>(
    site: &Site<'a>,
    op: Atomic,
    scalar: Scalar,
    ordering: [Value; 2],
    operands: &[Lane],
) -> Lane<'a> {
    let args: Values = [site.raw(0)]
        .into_iter()
        .chain(ordering)
        .chain(values(operands))
        .collect();
    site.code.compute(scalar, Op::Atomic(op), &args)
}

fn legacy(name: &str) -> Option<Family> {
    let (scalars, operands, ops) = match name {
        "xchg" => (ALL, ", T", [Atomic::Exchange; 2]),
        "cmpxchg" => (INTEGERS, ", T, T", [Atomic::CompareExchange; 2]),
        "inc" => (INTEGERS, "", [Atomic::Add; 2]),
        "dec" => (INTEGERS, "", [Atomic::Sub; 2]),
        _ => (INTEGERS, ", T", arithmetic(name)?),
    };
    Some(Family::new(
        scalars,
        &[format!("T(global|local T*{operands})")],
        move |s| {
            let scalar = s.result().0;
            let operands: Lanes = match s.arg_count() {
                1 => vec![s.code.constant(scalar, 1)],
                count => (1..count).map(|index| s.scalar(index)).collect(),
            };
            let ordering = [s.uint(memory::RELAXED), s.uint(memory::SCOPE_DEVICE)];
            vec![atomic(
                s,
                for_type(ops, scalar),
                scalar,
                ordering,
                &operands,
            )]
        },
    ))
}

fn c11(name: &str) -> Option<Family> {
    match name {
        "init" => {
            return Some(Family::new(ALL, &["void(atomic_T*, T)"], |s| {
                s.store(s.raw(0), &s.lanes(1), s.scalar(1).scalar.size());
                Vec::new()
            }));
        }
        "work_item_fence" => {
            return Some(Family::fixed(&["void(uint, int, int)"], |s| {
                s.effect(Op::Fence, &[s.raw(0), s.raw(1), s.raw(2)])
            }));
        }
        _ => {}
    }
    let (name, is_explicit) = name
        .strip_suffix("_explicit")
        .map_or((name, false), |n| (n, true));
    let ordered = |scalars, start: &str, body| ordered(scalars, start, is_explicit, body);
    Some(match name {
        "load" => ordered(ALL, "T(const atomic_T*", Operation::Load),
        "store" => ordered(ALL, "void(atomic_T*, T", Operation::Store),
        "exchange" => ordered(
            ALL,
            "T(atomic_T*, T",
            Operation::Fetch([Atomic::Exchange; 2]),
        ),
        "compare_exchange_strong" | "compare_exchange_weak" => {
            ordered(ALL, "bool(atomic_T*, T*, T", Operation::CompareExchange)
        }
        "flag_test_and_set" => ordered(&[Int], "bool(atomic_int*", Operation::SetFlag),
        "flag_clear" => ordered(&[Int], "void(atomic_int*", Operation::ClearFlag),
        _ => {
            let ops = arithmetic(name.strip_prefix("fetch_")?)?;
            ordered(INTEGERS, "T(atomic_T*, T", Operation::Fetch(ops))
        }
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Load,
    Store,
    Fetch([Atomic; 2]),
    CompareExchange,
    SetFlag,
    ClearFlag,
}

/// `start` is the form up to its orders and scope, which only the explicit function takes.
fn ordered(scalars: &'static [Scalar], start: &str, is_explicit: bool, op: Operation) -> Family {
    let order_count = if op == Operation::CompareExchange {
        2
    } else {
        1
    };
    let orders = ", int".repeat(order_count);
    let forms = match is_explicit {
        true => vec![
            format!("{start}{orders})"),
            format!("{start}{orders}, int)"),
        ],
        false => vec![format!("{start})")],
    };
    let order_index = start.split(", ").count();
    Family::new(scalars, &forms, move |s| {
        let given = |index, default| {
            if index < s.arg_count() {
                s.raw(index)
            } else {
                s.uint(default)
            }
        };
        let mut order = given(order_index, memory::SEQ_CST);
        if op == Operation::CompareExchange {
            let on_failure = s.code.lane(UInt, given(order_index + 1, memory::SEQ_CST));
            let on_failure = on_failure.binary(Binary::Shl, i64::from(memory::FAILURE_SHIFT));
            order = on_failure
                .binary(Binary::Or, s.code.lane(UInt, order))
                .value;
        }
        op.emit(
            s,
            [
                order,
                given(order_index + order_count, memory::SCOPE_DEVICE),
            ],
        )
    })
}

impl Operation {
    fn emit<'a>(self, site: &Site<'a>, ordering: [Value; 2]) -> Lanes<'a> {
        let apply = |op, operand: Lane<'a>| atomic(site, op, operand.scalar, ordering, &[operand]);
        match self {
            Operation::Load => vec![atomic(site, Atomic::Load, site.result().0, ordering, &[])],
            Operation::Fetch(ops) => vec![apply(for_type(ops, site.result().0), site.scalar(1))],
            Operation::SetFlag => {
                vec![
                    apply(Atomic::Exchange, site.code.constant(Int, 1))
                        .differs(0)
                        .to(Scalar::Bool),
                ]
            }
            Operation::Store => {
                apply(Atomic::Store, site.scalar(1));
                Vec::new()
            }
            Operation::ClearFlag => {
                apply(Atomic::Store, site.code.constant(Int, 0));
                Vec::new()
            }
            Operation::CompareExchange => {
                let desired = site.scalar(2);
                let (scalar, size) = (desired.scalar, desired.scalar.size());
                let expected = site.load(site.raw(1), scalar, 1, size)[0];
                let operands = [expected, desired];
                let found = atomic(site, Atomic::CompareExchange, scalar, ordering, &operands);
                let has_failed = found.unsigned().differs(expected.unsigned());
                let success = site.code.constant(Scalar::Bool, 1);
                vec![success.unless_rarely(has_failed, || {
                    site.store(site.raw(1), &[found], size);
                    site.code.constant(Scalar::Bool, 0)
                })]
            }
        }
    }
}
