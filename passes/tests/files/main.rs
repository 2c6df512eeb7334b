//! What the passes make of the `.ir` files in this folder. `docs/ir.md` explains their directives.
//!
//! The code generator's tests run kernels. These are for what a run cannot show: that a check or an
//! access is left only where it is needed, and that a kernel runs in lanes when it can.

use std::path::Path;

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Graph, Module, Op, Verified, text};
use clstep_passes::{Flavour, GroupShape, Options, Unit, prepare};

#[test]
fn each_file_meets_its_expectations() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let entries = folder.read_dir().unwrap().map(|it| it.unwrap().path());
    let paths: Vec<_> = entries.filter(|it| !it.ends_with("main.rs")).collect();
    assert!(!paths.is_empty());
    let failures: Vec<_> = paths.iter().flat_map(|path| failures(path)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn failures(path: &Path) -> Vec<String> {
    let (name, source) = (
        path.to_string_lossy(),
        std::fs::read_to_string(path).unwrap(),
    );
    let module = text::parse(&name, &source, &[]).unwrap_or_else(|error| panic!("{error}"));
    let module = Verified::new(module).unwrap_or_else(|error| panic!("{name}: {error}"));
    let directives = source.lines().zip(1..).filter_map(|(line, number)| {
        let directive = line.trim().strip_prefix("//>")?.trim();
        let (word, rest) = directive.split_once(": ").expect(directive);
        Some((number, word, rest))
    });
    let directives: Vec<_> = directives.collect();
    assert!(!directives.is_empty(), "{name} has no directives");
    let mut failures = Vec::new();
    for case in directives.chunk_by(|_, next| next.1 != "prepare") {
        let [(_, "prepare", header), expectations @ ..] = case else {
            panic!("{name} must start with `prepare`");
        };
        assert!(!expectations.is_empty(), "{name}: {header} expects nothing");
        let listing = listing(&module, &prepared(&module, header));
        let count = |text: &str| listing.lines().filter(|it| it.contains(text)).count();
        let mut unchecked = listing.lines();
        for &(line, word, text) in expectations {
            let holds = match (word, text.split_once(' ')) {
                ("check", _) => unchecked.any(|line| line.contains(text)),
                ("not", _) => count(text) == 0,
                ("count", Some((wanted, text))) => count(text) == wanted.parse().unwrap(),
                _ => panic!("{name}:{line}: unknown directive"),
            };
            if !holds {
                failures.push(format!(
                    "{name}:{line}: `{word}: {text}` fails in\n{listing}"
                ));
                break;
            }
        }
    }
    failures
}

fn prepared(module: &Verified, header: &str) -> Unit {
    let mut words = header.split_whitespace();
    let name = words.next().unwrap();
    let kernel = module.kernels.iter().position(|it| it.name == name);
    let kernel = kernel.unwrap_or_else(|| panic!("there is no kernel `{name}`"));
    let count = module.kernels[kernel].params.len();
    let mut options = Options {
        shadowed: vec![false; count],
        aliases: (0..count as u32).collect(),
        ..Options::default()
    };
    for word in words {
        let (key, values) = word.split_once('=').expect(word);
        for (index, value) in values.split(',').enumerate() {
            set(&mut options, key, index, value);
        }
    }
    prepare(module, kernel, &options, None)
}

/// Takes one item of an option's list.
fn set(options: &mut Options, key: &str, index: usize, value: &str) {
    match (key, value) {
        ("flavour", "observed") => options.flavour = Flavour::Observed,
        ("flavour", "lockstep") => options.flavour = Flavour::Lockstep,
        ("flavour", "debug") => options.flavour = Flavour::Debug,
        ("flavour", "wide") => options.flavour = Flavour::Wide,
        ("checks", "alignment") => options.checks.alignment = true,
        ("checks", "races") => options.checks.races = true,
        ("checks", "uninitialized") => options.checks.uninitialized = true,
        ("checks", "divergence") => options.checks.divergence = true,
        ("checks", "division") => options.checks.division = true,
        ("checks", "overflow") => options.checks.overflow = true,
        ("checks", "conversion") => options.checks.conversion = true,
        ("checks", "nan") => options.checks.nan = true,
        ("aliases", first) => options.aliases[index] = first.parse().unwrap(),
        ("shadowed", param) => options.shadowed[param.parse::<usize>().unwrap()] = true,
        ("group", width) => options.group = Some(GroupShape::along_x(width.parse().unwrap())),
        _ => panic!("unknown option {key}={value}"),
    }
}

/// The unit's facts and then its code, with what the tables say of each event and access.
fn listing(module: &Module, unit: &Unit) -> String {
    let name = |allocation: &Allocation| match *allocation {
        Allocation::Parameter(index) => &*module.kernels[unit.kernel].params[index as usize].name,
        Allocation::Variable(id) => &module.variables[id].name,
        Allocation::Null | Allocation::Shared(_) => "null",
    };
    let watched: Vec<_> = unit.watched.iter().map(name).collect();
    let claimed: Vec<_> = unit
        .claims
        .provable()
        .map(|it| name(&it.allocation))
        .collect();
    let mut lines = vec![
        format!("lanes = {};", unit.wide.as_ref().map_or(1, |it| it.lanes)),
        format!("watched = [{}]", watched.join(", ")),
        format!("provable at launch = [{}]", claimed.join(", ")),
        format!("synchronizes = {}", unit.synchronizes),
    ];
    for function in unit.functions.values() {
        lines.push(format!("fn {}", function.name));
        for block in Graph::new(function).order {
            let data = &function.blocks[block];
            lines.push(format!("{block} of {} parameters:", data.params.len()));
            for inst in &data.insts {
                let (code, note) = (text::inst(function, inst), note(unit, &inst.op));
                let callee = unit.tables.chains[inst.inlined].map(|call| call.callee);
                let inlined = callee.map(|id| format!(" in {}", module.functions[id].name));
                lines.push(format!("    {code}{note}{}", inlined.unwrap_or_default()));
            }
            lines.push(format!("    {}", text::terminator(&data.end)));
        }
    }
    lines.join("\n")
}

fn note(unit: &Unit, op: &Op) -> String {
    match *op {
        Op::Machine(Machine::Hook(event) | Machine::Wait(event) | Machine::Stop(event)) => {
            format!(" ; {:?}", unit.tables.events[event])
        }
        Op::Machine(Machine::Read(access) | Machine::Write(access)) => {
            let shape = &unit.tables.accesses[access];
            let offsets: Vec<_> = shape.pieces.iter().map(|piece| piece.offset).collect();
            let bounds = if shape.is_within { "within" } else { "checked" };
            let shadow = if shape.is_shadowed { ", shadowed" } else { "" };
            format!(" ; pieces at {offsets:?}, {bounds}{shadow}")
        }
        _ => String::new(),
    }
}
