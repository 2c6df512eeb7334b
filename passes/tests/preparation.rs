//! What the passes make of small kernels. Results are tested by running them; this is for what
//! only shows as speed.

use clstep_compiler::Source;
use clstep_ir::machine::Machine;
use clstep_ir::{Op, text};
use clstep_passes::{Checks, Event, Flavour, GroupShape, Options, Unit, prepare};

fn unit(body: &str, width: u32) -> Unit {
    let text = format!(
        "kernel void k(global int *in, global int *out) {{ int i = get_global_id(0); {body} }}"
    );
    let built = clstep_compiler::build(&Source::new("k.cl", text), &[]);
    let options = Options {
        flavour: Flavour::Wide,
        checks: Checks {
            alignment: true,
            uninitialized: true,
            division: true,
            ..Checks::default()
        },
        shadowed: vec![false; 2],
        aliases: vec![0, 1],
        group: Some(GroupShape {
            size: [width, 1, 1],
            is_flat: [false, true, true],
        }),
        ..Options::default()
    };
    prepare(
        &built.product.expect(&built.log.plain).module,
        0,
        &options,
        None,
    )
}

fn lanes(body: &str, width: u32) -> u32 {
    unit(body, width).wide.map_or(1, |wide| wide.lanes)
}

fn checks(body: &str) -> Vec<&'static str> {
    let unit = unit(body, 16);
    let told = unit.insts().filter_map(|inst| match inst.op {
        Op::Machine(Machine::Tell(event)) => Some(&unit.tables.events[event]),
        _ => None,
    });
    let names = told.map(|event| match event {
        Event::Subscript { .. } => "subscript",
        Event::Misaligned { .. } => "alignment",
        Event::DivisionByZero => "division",
        Event::Uninitialized(_) => "uninitialized",
        other => panic!("{other:?} was not expected"),
    });
    names.collect()
}

#[test]
fn variables_pointers_and_structs_become_values() {
    let unit = unit(
        "struct { global int *p; int n; } s = {in, 3}, t = s; out[i] = t.p[i] * t.n;",
        1,
    );
    let listing = text::function(&unit.functions[&unit.root]);
    let accesses: Vec<_> = listing
        .lines()
        .filter(|line| line.contains("access"))
        .collect();
    assert_eq!(accesses.len(), 2, "{listing}");
    assert!(
        !listing.contains("pack") && !listing.contains("declare"),
        "{listing}"
    );
}

#[test]
fn checks_stay_only_where_they_can_fire() {
    let table = "local int t[16]; t[get_local_id(0)] = 1; barrier(CLK_LOCAL_MEM_FENCE);";
    assert_eq!(checks("out[i] = in[i + 1] / 3;"), [""; 0]);
    assert_eq!(checks("out[i] = 3 / in[i];"), ["division"]);
    assert_eq!(
        checks("out[i] = *(global int *)((global char *)in + i);"),
        ["alignment"]
    );
    assert_eq!(
        checks("int x; if (in[i]) x = 1; out[i] = x;"),
        ["uninitialized"]
    );
    assert_eq!(checks(&format!("{table} t[in[i] & 15] = 2;")), [""; 0]);
    assert_eq!(checks(&format!("{table} t[in[i]] = 2;")), ["subscript"]);
}

#[test]
fn lanes_suit_the_width_of_the_group() {
    let found = [1, 2, 3, 4, 8, 10, 20, 24, 64].map(|width| lanes("out[i] = in[i];", width));
    assert_eq!(found, [1, 1, 4, 4, 8, 4, 8, 16, 16]);
}

#[test]
fn divergence_and_private_arrays_run_in_lanes() {
    for body in [
        "while (in[i] > 1) { if (i & 1) break; i /= 2; } out[i] = 1;",
        "int a[8] = {0}; a[in[i] & 7] = 1; out[i] = a[i & 7];",
        "switch (in[i]) { case 1: out[i] = 2; case 2: return; } atomic_inc(out);",
        "for (int k = 0; k < in[0]; k++) barrier(CLK_LOCAL_MEM_FENCE);",
    ] {
        assert_eq!(lanes(body, 16), 16, "{body}");
    }
}

#[test]
fn what_depends_on_the_order_of_work_items_does_not() {
    for body in [
        "printf(\"%d\\n\", i);",
        "while (atomic_cmpxchg(in, 0, 1)); out[0]++; atomic_xchg(in, 0);",
        "if (in[i]) barrier(CLK_LOCAL_MEM_FENCE);",
        "int a = 1, b = 2, *p = in[i] ? &a : &b; out[i] = *p;",
    ] {
        assert_eq!(lanes(body, 16), 1, "{body}");
    }
}
