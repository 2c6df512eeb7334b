//! Rewrites a kernel for one way of running it.
//!
//! Every flavour and every check is a pass from IR to IR, so that one code generator serves all.
//! Checks are added before anything that could remove or change what they look at. No pass changes
//! a result, a print or a finding. The crate knows no C syntax and no Cranelift.

pub mod combining;
mod counting;
mod dependence;
mod disjointness;
mod edit;
mod grouping;
mod influence;
mod inline;
mod loops;
mod lower;
mod options;
mod ownership;
mod paths;
mod promote;
mod provenance;
mod races;
mod seeds;
mod shared;
mod simplify;
mod spins;
mod sub_groups;
mod summary;
mod targets;
mod uninit;
mod unit;
mod unroll;
mod usage;
mod value_flow;
mod verify;
mod waits;
mod wide;

use std::collections::BTreeMap;

use clstep_ir::{FuncId, Function, Module, Op, Verified};

pub use counting::{Counted, Counting, Point, PointKind, points};
pub use dependence::{Dependence, Operand};
pub use disjointness::{CLAIM_BYTES, Claims, Facts};
pub use grouping::adapting_to_local_size;
pub use influence::Influence;
pub use loops::Loops;
pub use options::{Checks, Flavour, GroupShape, Options, Packing, Rewrite, argument_offsets};
pub use paths::lies_between;
pub use shared::{Given, SharedOptions};
use simplify::{Context, Rules, simplify};
pub use summary::Summary;
pub use unit::space_of;
pub use unit::{Event, Piece, Place, Role, Shape, Tables, Unit, Use, known_numbers};
pub use usage::Usage;
pub use value_flow::ValueFlow;
pub use waits::reaching;
pub use wide::{Batching, Flow, Spread, Step, Wide};

/// The wide flavour is only for launches whose global ids are at most this.
pub const MAX_WIDE_ID: u64 = 1 << 29;

/// A callee this small costs less than its call.
const ALWAYS_INLINED: usize = 40;
/// No function grows past this by inlining, as compile time grows faster than size.
const MAX_INLINED_SIZE: usize = 12_000;
/// The most values and blocks that inlining copies for one kernel. Those that a callee no longer uses
/// are copied too, so even the smallest can double at each level of calls.
const MAX_COPIED: usize = 400_000;

pub fn prepare(
    module: &Verified,
    kernel: usize,
    options: &Options,
    rewrite: Option<&Rewrite>,
) -> Unit {
    let mut unit = to_ssa(module, kernel, options, rewrite);
    if options.keeps_only_steering {
        usage::keep_steering(module, &mut unit);
    }
    add_checks(module, options, &mut unit);
    if let Some(group) = options.group {
        wide::widen(module, options, &mut unit, group);
        verify::in_tests(module, &unit, "widening");
    }
    unit
}

/// The form that [`ValueFlow`] reads. It is the same however the kernel is run.
pub fn for_analysis(module: &Verified, kernel: usize) -> Unit {
    let checks = Checks {
        division: true,
        ..Checks::default()
    };
    to_ssa(
        module,
        kernel,
        &Options {
            checks,
            ..Options::default()
        },
        None,
    )
}

/// The form that [`Usage`] reads, for launches that give these addresses.
pub fn for_usage(module: &Verified, kernel: usize, given: &[Given]) -> Unit {
    let shared = SharedOptions {
        given: given.into(),
        ..SharedOptions::default()
    };
    let options = Options {
        shared: Some(shared),
        ..Options::default()
    };
    to_ssa(module, kernel, &options, None)
}

/// Lowers, inlines and promotes, and keeps every operation of the source that a check may look at.
fn to_ssa(module: &Verified, kernel: usize, options: &Options, rewrite: Option<&Rewrite>) -> Unit {
    let root = module.kernels[kernel].function;
    let mut tables = Tables::new(module);
    let mut functions = BTreeMap::<FuncId, Function>::new();
    let context = &mut Context {
        module,
        kernel,
        options,
        tables: &mut tables,
    };
    let (order, mut copied) = (callees_first(module, root), 0);
    let flow = sub_groups::SubGroupFlow::new(module, &order);
    let provenance = provenance::Provenance::new(module, kernel, &order, options);
    context.tables.mortals.clone_from(&provenance.mortals);
    let mut spins = spins::Spins::new(module, &provenance, flow.is_used);
    let mut may_deadlock = false;
    for &id in &order {
        let loops = Loops::new(&module.functions[id]);
        let plan = lower::Plan {
            kernel: (id == root).then_some(kernel),
            launched: kernel,
            provenance: &provenance,
            loop_waits: flow.loop_waits(id, &module.functions[id]),
            spins: spins.find(id, &loops),
            loops: &loops,
        };
        may_deadlock |= plan.spins.values().any(|spin| spin.may_wait);
        let mut function = lower::lower(module, id, plan, options, context.tables);
        if options.flavour != Flavour::Debug {
            let mut size = edit::size(&function).min(MAX_INLINED_SIZE / 2);
            inline::inline(&mut function, &module.sources, context.tables, |callee| {
                let callee = Some(&functions[&callee]).filter(|body| !body.is_builtin)?;
                let (more, entities) = (
                    edit::size(callee),
                    callee.values.len() + callee.blocks.len(),
                );
                let fits = more <= ALWAYS_INLINED || size + more <= MAX_INLINED_SIZE;
                (fits && copied + entities <= MAX_COPIED).then(|| {
                    (size, copied) = (size + more, copied + entities);
                    callee
                })
            });
            promote_all(context, &mut function);
        }
        functions.insert(id, function);
    }
    for &id in &order {
        let mut function = functions.remove(&id).expect("it was lowered");
        if let Some(rewrite) = rewrite.filter(|_| !function.is_builtin) {
            rewrite(module, id, &mut function);
        }
        inline::inline(&mut function, &module.sources, context.tables, |callee| {
            functions.get(&callee).filter(|callee| callee.is_builtin)
        });
        simplify(context, &mut function, Rules::Faithful);
        if let Some(group) = options.group.filter(|_| id == root) {
            unroll::unroll_loops(context, &mut function, group.is_large);
        }
        functions.insert(id, function);
    }
    let (origins, watched) = (Vec::new(), Vec::new());
    let mut unit = Unit {
        kernel,
        root,
        functions,
        tables,
        has_shadows: false,
        shares_memory: options.shared.is_some(),
        origins,
        watched,
        claims: Claims::default(),
        synchronizes: false,
        may_deadlock,
        follows_bits: false,
        unsetting: Default::default(),
        wide: None,
    };
    drop_uncalled(&mut unit);
    unit
}

fn add_checks(module: &Module, options: &Options, unit: &mut Unit) {
    verify::in_tests(module, unit, "inlining");
    if options.checks.divergence || options.counting.costs {
        waits::add_tokens(unit);
    }
    if options.checks.uninitialized {
        uninit::instrument(module, options, unit);
    }
    verify::in_tests(module, unit, "instrumenting");
    let context = &mut Context {
        module,
        kernel: unit.kernel,
        options,
        tables: &mut unit.tables,
    };
    for function in unit.functions.values_mut() {
        simplify(context, function, Rules::All);
        while options.flavour == Flavour::Wide
            && wide::branches_to_selects(function, context.tables)
        {
            simplify(context, function, Rules::All);
        }
        counting::merge_counters(function, context.tables, options);
        if !matches!(options.flavour, Flavour::Debug | Flavour::Lockstep) {
            waits::add_polls(function);
        }
    }
    drop_uncalled(unit);
    if options.checks.races {
        races::instrument(module, options, unit);
    }
    verify::in_tests(module, unit, "simplifying");
}

/// Promoting a pointer can show where accesses through it go, and free what it pointed to.
fn promote_all(context: &mut Context, function: &mut Function) {
    simplify(context, function, Rules::Faithful);
    while promote::promote(context.module, function, context.tables) {
        simplify(context, function, Rules::Faithful);
    }
    counting::merge_counters(function, context.tables, context.options);
}

/// The functions that `root` reaches, each after all that it calls.
pub fn callees_first(module: &Module, root: FuncId) -> Vec<FuncId> {
    postorder(root, |id| {
        let calls = module.functions[id].insts();
        calls.filter_map(|inst| {
            if let Op::Call(callee) = inst.op {
                Some(callee)
            } else {
                None
            }
        })
    })
}

fn drop_uncalled(unit: &mut Unit) {
    let called = postorder(unit.root, |id| {
        unit.functions[&id]
            .insts()
            .filter_map(|inst| match inst.op {
                Op::Machine(clstep_ir::machine::Machine::Invoke(callee, _)) => Some(callee),
                _ => None,
            })
    });
    unit.functions.retain(|id, _| called.contains(id));
}

fn postorder<Callees: Iterator<Item = FuncId>>(
    root: FuncId,
    callees: impl Fn(FuncId) -> Callees,
) -> Vec<FuncId> {
    let mut seen = rustc_hash::FxHashSet::default();
    let (mut order, mut stack) = (Vec::new(), vec![(root, callees(root))]);
    while let Some((id, pending)) = stack.last_mut() {
        match pending.find(|&callee| seen.insert(callee)) {
            Some(callee) => stack.push((callee, callees(callee))),
            None => {
                order.push(*id);
                stack.pop();
            }
        }
    }
    order
}
