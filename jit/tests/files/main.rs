//! Runs the `.ir` files in this folder in every flavour. `docs/ir.md` explains their directives.
//!
//! Generated code needs the runtime's hook and memory, so the runtime launches it.

use std::path::Path;

use clstep_ir::address::Allocation;
use clstep_ir::{Verified, text};
use clstep_passes::{Flavour, GroupShape, Options};
use clstep_runtime::stepping::{Observer, Stepper};
use clstep_runtime::{
    Argument, Buffer, Control, Engine, Finding, Launch, NdRange, Output, Program, Schedule,
    Settings, View,
};

/// One `run`, with the directives that follow it.
#[derive(Default)]
struct Case<'a> {
    kernel: &'a str,
    global: u64,
    local: u64,
    sub_group: u32,
    lanes: u32,
    args: Vec<Given<'a>>,
    expected: Vec<(usize, &'a str)>,
    findings: Vec<&'a str>,
}

struct Given<'a> {
    ty: &'a str,
    /// `None` for an argument that is passed by value.
    count: Option<usize>,
    values: &'a str,
}

struct Silence;

impl Output for Silence {
    fn text(&self, _: &[u8]) {}
}

impl Observer for Silence {}

#[test]
fn scalar() {
    check_all(Flavour::Scalar);
}

#[test]
fn wide() {
    check_all(Flavour::Wide);
}

#[test]
fn lockstep() {
    check_all(Flavour::Lockstep);
}

#[test]
fn observed() {
    check_all(Flavour::Observed);
}

#[test]
fn debug() {
    check_all(Flavour::Debug);
}

fn check_all(flavour: Flavour) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let entries = folder.read_dir().unwrap().map(|it| it.unwrap().path());
    let paths: Vec<_> = entries.filter(|it| !it.ends_with("main.rs")).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let name = path.file_name().unwrap().to_string_lossy();
        let source = std::fs::read_to_string(&path).unwrap();
        let module = text::parse(&name, &source, &[]).unwrap_or_else(|error| panic!("{error}"));
        let module = Verified::new(module).unwrap_or_else(|error| panic!("{name}: {error}"));
        let cases = cases(&source);
        assert!(!cases.is_empty(), "{name} runs nothing");
        for case in cases {
            println!("{name}: {}", case.kernel);
            check(&module, &case, flavour);
        }
    }
}

fn cases(source: &str) -> Vec<Case<'_>> {
    let mut cases = Vec::<Case>::new();
    for directive in source.lines().filter_map(|it| it.strip_prefix("//> ")) {
        let (word, rest) = directive.split_once(": ").expect(directive);
        let (head, values) = rest.split_once(" = ").unwrap_or((rest, ""));
        match (word, cases.last_mut(), head.split_once(' ')) {
            ("run", _, Some((kernel, options))) => cases.push(new_case(kernel, options)),
            ("buffer", Some(case), Some((ty, count))) => {
                let count = Some(count.parse().unwrap());
                case.args.push(Given { ty, count, values });
            }
            ("value", Some(case), Some((ty, values))) => {
                let count = None;
                case.args.push(Given { ty, count, values });
            }
            ("expect", Some(case), None) => case.expected.push((head.parse().unwrap(), values)),
            ("finding", Some(case), _) => case.findings.push(rest),
            _ => panic!("cannot follow `{directive}`"),
        }
    }
    cases
}

fn new_case<'a>(kernel: &'a str, options: &str) -> Case<'a> {
    let mut case = Case {
        kernel,
        sub_group: Settings::default().sub_group_size,
        ..Case::default()
    };
    for option in options.split_whitespace() {
        match option.split_once('=') {
            Some(("global", size)) => case.global = size.parse().unwrap(),
            Some(("local", size)) => case.local = size.parse().unwrap(),
            Some(("sub_group", size)) => case.sub_group = size.parse().unwrap(),
            Some(("lanes", count)) => case.lanes = count.parse().unwrap(),
            _ => panic!("unknown option `{option}`"),
        }
    }
    case
}

/// The bytes of `count` elements, which take the values in turn.
fn bytes(ty: &str, count: usize, values: &str) -> Vec<u8> {
    let encode = |value: &str| match ty {
        "i8" => value.parse::<i8>().unwrap().to_le_bytes().to_vec(),
        "i32" => value.parse::<i32>().unwrap().to_le_bytes().to_vec(),
        "i64" => value.parse::<i64>().unwrap().to_le_bytes().to_vec(),
        "f32" => value.parse::<f32>().unwrap().to_le_bytes().to_vec(),
        _ => panic!("unknown type `{ty}`"),
    };
    let elements = values.split_whitespace().cycle().take(count);
    elements.flat_map(encode).collect()
}

fn check(module: &Verified, case: &Case, flavour: Flavour) {
    let argument = |&Given { ty, count, values }: &Given| match count {
        Some(count) => {
            let buffer = Buffer::from_bytes(&bytes(ty, count, values));
            Argument::Buffer(View::whole(buffer.unwrap()))
        }
        None => Argument::Value(bytes(ty, 1, values)),
    };
    let program = Program::new(module.clone()).unwrap();
    let launch = Launch {
        shared: Default::default(),
        kernel: program.find_kernel(case.kernel).expect(case.kernel),
        program,
        args: case.args.iter().map(argument).collect(),
        range: NdRange {
            dimensions: 1,
            global: [case.global, 1, 1],
            local: [case.local, 1, 1],
            offset: [0; 3],
            is_local_open: false,
        },
    };
    if flavour == Flavour::Wide {
        assert!(case.global >= 512, "a smaller launch is never widened");
        assert_eq!(lanes(module, &launch, case.sub_group), case.lanes);
    }
    let findings = run(&launch, case.sub_group, flavour);
    let reports: Vec<_> = findings.iter().map(|it| it.render(None, false)).collect();
    assert_eq!(reports.len(), case.findings.len(), "{}", reports.concat());
    for (report, wanted) in reports.iter().zip(&case.findings) {
        let mut parts = wanted.split(" ... ");
        assert!(parts.all(|part| report.contains(part)), "{report}");
    }
    for &(index, values) in &case.expected {
        let Given { ty, count, .. } = case.args[index];
        let found = launch.args[index].view().unwrap().to_vec();
        assert_eq!(found, bytes(ty, count.unwrap(), values), "argument {index}");
    }
}

/// How many lanes the passes give the kernel, with the default checks.
fn lanes(module: &Verified, launch: &Launch, sub_group: u32) -> u32 {
    let options = Options {
        flavour: Flavour::Wide,
        checks: clstep_passes::Checks {
            alignment: true,
            races: true,
            uninitialized: true,
            divergence: true,
            division: true,
            ..Default::default()
        },
        shadowed: vec![false; launch.args.len()],
        aliases: (0..launch.args.len() as u32).collect(),
        group: Some(GroupShape {
            sub_group_size: launch.max_sub_group_size(sub_group) as u32,
            ..GroupShape::along_x(launch.range.local[0] as u32)
        }),
        ..Options::default()
    };
    let unit = clstep_passes::prepare(module, launch.kernel, &options, None);
    unit.wide.map_or(1, |wide| wide.lanes)
}

/// The runtime chooses the flavour, from the schedule or from what a debugger asks of it.
fn run(launch: &Launch, sub_group_size: u32, flavour: Flavour) -> Vec<Finding> {
    let settings = Settings {
        schedule: match flavour {
            Flavour::Scalar => Schedule::Reverse,
            Flavour::Lockstep => Schedule::Lockstep(4),
            _ => Schedule::Forward,
        },
        sub_group_size,
        ..Settings::default()
    };
    if !flavour.is_observed() {
        let outcome = Engine::new(Some(1)).run(launch, &settings, &Silence, &Control::new());
        return outcome.unwrap().findings.distinct();
    }
    let mut stepper = Stepper::new(launch, &launch.program, &settings).unwrap();
    let groups = 0..launch.range.group_count();
    if flavour == Flavour::Observed {
        stepper.observe(Allocation::Parameter(0), true, true);
        let ended = stepper.run_groups(groups, &mut Silence, &Control::new());
        assert_eq!(ended.unwrap().1, launch.range.group_count());
    } else {
        groups.for_each(|ordinal| step_group(&mut stepper, ordinal));
    }
    stepper.findings().distinct()
}

/// Each work-item stops at each of its statements, and is resumed there.
fn step_group(stepper: &mut Stepper, ordinal: u64) {
    let mut group = stepper.start_group(ordinal).unwrap();
    loop {
        for item in 0..group.item_count() {
            while stepper.resume(&mut group, item, 1, &mut Silence).unwrap().1 > 0 {}
        }
        if !stepper.release(&mut group, &mut Silence) {
            return;
        }
    }
}
