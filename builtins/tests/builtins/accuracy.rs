//! Measures the math functions against mpmath, and keeps the table in the docs true.

use std::fmt::Write as _;
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

use clstep_builtins::precision::ulp_bound;
use clstep_ir::Scalar::{self, Double, Float, Half};

use crate::support::{compile, from_bits, random, to_bits};

const UNARY: &str = "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt cos cosh cospi erf \
    erfc exp exp10 exp2 expm1 lgamma log log10 log1p log2 rsqrt sin sinh sinpi sqrt tan tanh tanpi \
    tgamma";
const BINARY: &str = "atan2 atan2pi hypot pow powr";
const WITH_INT: &str = "pown rootn";
const TYPES: [Scalar; 3] = [Half, Float, Double];
const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/builtins.md");
const HEADER: &str = "| function | half | float | double |\n|---|---|---|---|\n";

fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = [UNARY, BINARY, WITH_INT]
        .into_iter()
        .flat_map(|s| s.split(' '))
        .collect();
    names.sort();
    names
}

fn signed_fraction(seed: u64) -> f64 {
    random(seed) as i64 as f64 / 2f64.powi(63)
}

/// By turns: any bits, a moderate magnitude, near 1, and near a multiple of π/2.
fn argument(scalar: Scalar, index: u64) -> f64 {
    let (fraction, choice) = (signed_fraction(index), (random(!index >> 1) >> 40) as i32);
    let x = match index % 5 {
        0 => return from_bits(scalar, random(index) >> (64 - scalar.ty().bits())),
        1 | 2 => fraction * 2f64.powi(choice % 12 - 1),
        3 => 1.0 + fraction * 2f64.powi(-(choice % 16)),
        _ => (fraction * 2f64.powi(choice % 19)).round() * std::f64::consts::FRAC_PI_2,
    };
    from_bits(scalar, to_bits(scalar, x))
}

/// An exponent that takes the power to anywhere in the type's range.
fn exponent(scalar: Scalar, base: f64, seed: u64) -> f64 {
    let range = [16.0, 128.0, 1024.0][scalar.size().ilog2() as usize - 1];
    signed_fraction(seed) * range / base.abs().log2()
}

/// The worst error of each function in each type, over the first `count` arguments.
fn measure(count: u64) -> Vec<f64> {
    let mut python = Command::new("/usr/bin/python3");
    python.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tools/worst_errors.py"
    ));
    let mut python = python
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = BufWriter::new(python.stdin.take().unwrap());
    for (name, scalar) in names()
        .into_iter()
        .flat_map(|name| TYPES.map(|scalar| (name, scalar)))
    {
        let (ty, is_in) = (scalar.name(), |list: &str| {
            list.split(' ').any(|n| n == name)
        });
        let second = [(BINARY, scalar), (WITH_INT, Scalar::Int)]
            .into_iter()
            .find(|(l, _)| is_in(l));
        let rest = second.map_or(String::new(), |(_, second)| format!(", {}", second.name()));
        let compiled = compile(&format!("{name}({ty}{rest})"));
        for index in 0..count {
            let (x, seed) = (argument(scalar, index), random(index) >> 1);
            let mut args = vec![x];
            args.extend(second.map(|(_, second)| {
                let y = match name {
                    "pow" | "powr" | "pown" => exponent(scalar, x, seed).clamp(-2e9, 2e9),
                    _ => argument(scalar, seed),
                };
                from_bits(second, to_bits(second, y))
            }));
            if args.iter().all(|x| x.is_finite() && *x != 0.0) {
                let numbers = compiled.numbers(&args).into_iter().chain(args);
                let numbers: Vec<_> = numbers.map(|x| format!("{x:e}")).collect();
                writeln!(input, "{name} {ty} {}", numbers.join(" ")).expect("mpmath is installed");
            }
        }
    }
    drop(input);
    let output = String::from_utf8(python.wait_with_output().unwrap().stdout).unwrap();
    let errors: Vec<f64> = output.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(errors.len(), names().len() * TYPES.len());
    errors
}

fn table(errors: &[f64]) -> String {
    let mut table = String::from(HEADER);
    for (name, errors) in names().into_iter().zip(errors.chunks(TYPES.len())) {
        write!(table, "| `{name}` |").unwrap();
        for (scalar, error) in TYPES.into_iter().zip(errors) {
            let bound = ulp_bound(name, scalar).map_or("any".into(), |bound| bound.to_string());
            write!(table, " {:.2} ({bound}) |", (error * 100.0).ceil() / 100.0).unwrap();
        }
        table.push('\n');
    }
    table
}

/// With `UPDATE_DOCS=1` it measures in full first, and rewrites the table, which ends its page.
#[test]
#[ignore = "needs Python with mpmath"]
fn errors_are_within_the_table_and_the_specification() {
    let mut docs = std::fs::read_to_string(DOCS).unwrap();
    let start = docs.find(HEADER).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        docs.replace_range(start.., &table(&measure(10_000)));
        std::fs::write(DOCS, &docs).unwrap();
    }
    let cells = docs[start + HEADER.len()..]
        .lines()
        .flat_map(|row| row.split(" | ").skip(1));
    let stated: Vec<f64> = cells
        .map(|c| c.split(' ').next().unwrap().parse().unwrap())
        .collect();
    let measured = measure(250);
    assert_eq!(stated.len(), measured.len());
    for (index, (stated, measured)) in stated.into_iter().zip(measured).enumerate() {
        let (name, scalar) = (names()[index / TYPES.len()], TYPES[index % TYPES.len()]);
        let bound = ulp_bound(name, scalar).unwrap_or(f64::MAX);
        assert!(
            measured <= stated && stated <= bound,
            "{name} {scalar:?}: {measured} ulp"
        );
    }
}
