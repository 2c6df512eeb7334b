use clstep_tests::Scratch;
use serde_json::Value;

use crate::{host, to_spirv};

const LAUNCH: [&str; 4] = [
    "--global=1024",
    "--local=128",
    "--arg=a=zeros:40000",
    "--report=report",
];

/// The body starts on line 3.
fn kernel(body: &str) -> String {
    format!(
        "typedef struct {{ int x, y, z, w; }} Four;\n\
         kernel void k(global int *a) {{ int i = get_global_id(0), l = get_local_id(0);\n{body}\n}}\n"
    )
}

fn profile(body: &str, flags: &[&str]) -> (Vec<Value>, String) {
    let scratch = Scratch::default();
    scratch.write("k.cl", kernel(body));
    let text = scratch.clstep(&[&["profile", "k.cl"], &LAUNCH[..], flags].concat());
    (scratch.report("report"), text.clean_stdout())
}

fn factors(report: &[Value]) -> Vec<(&str, u64, f64)> {
    fn factor(it: &Value) -> (&str, u64, f64) {
        assert_eq!(it["type"], "cost");
        let kind = it["kind"].as_str().unwrap();
        (
            kind,
            it["line"].as_u64().unwrap(),
            it["factor"].as_f64().unwrap(),
        )
    }
    report.iter().map(factor).collect()
}

#[test]
fn each_cost_has_its_factor_and_its_twin_is_free() {
    let cases = [
        (
            "a[2048 + 32 * i] = a[i];",
            "a[2048 + i] = a[i];",
            "uncoalesced",
            8.0,
            "neighbouring elements",
        ),
        (
            "a[2 * i] = 1;",
            "a[i ^ 31] = a[2000];",
            "uncoalesced",
            2.0,
            "neighbouring elements",
        ),
        (
            "local int t[1024]; t[l % 32 * 32 + l / 32] = 1;",
            "local int t[1056]; t[l % 32 * 33 + l / 32] = 1;",
            "bank-conflict",
            32.0,
            "pad each row of `t` from 32 to 33 elements",
        ),
        (
            "a[i + 1] = 1;",
            "((global int4 *)a)[i + 8] = 1;",
            "uncoalesced",
            1.25,
            "multiple of 32 bytes",
        ),
        (
            "local int t[32][32]; t[l % 32][l / 32] = 1;",
            "local int t[32][33]; t[l % 32][l / 32] = 1;",
            "bank-conflict",
            32.0,
            "pad `t` to [32][33]",
        ),
        (
            "local int t[512]; t[4 * l] = 1;",
            "local int t[528]; t[4 * l + l / 8] = 1;",
            "bank-conflict",
            4.0,
            "i + i / 32",
        ),
        (
            "local long t[256]; t[2 * l] = 1;",
            "local long t[128]; t[l] = 1; barrier(1); a[i] = t[0];",
            "bank-conflict",
            2.0,
            "i + i / 16",
        ),
        (
            "if (i % 2) a[0] += 0 * i;",
            "if (i / 32 % 2) a[0] += 0 * i;",
            "divergence",
            2.0,
            "32 neighbouring",
        ),
        (
            "switch (i % 4) { case 0: l++; break; case 1: l--; break; case 2: l = 0; }",
            "switch (i % 2) { case 0: case 1: l++; }",
            "divergence",
            4.0,
            "same side",
        ),
    ];
    for (slow, twin, kind, factor, cure) in cases {
        let (report, text) = profile(slow, &[]);
        assert_eq!(factors(&report), [(kind, 3, factor)], "{slow}");
        assert!(
            text.starts_with("k.cl:3: ") && text.contains(cure),
            "{text}"
        );
        assert_eq!(factors(&profile(twin, &[]).0), [], "{twin}");
    }
}

#[test]
fn a_warp_is_together_only_in_the_same_round_and_the_same_call() {
    // Counting each work-item's own turns would pair a round of the even with a round of the odd.
    let rounds = "for (int r = 0; r < 4; r++)\nif (r % 2 == l / 16 % 2)\na[r * 4096 + i] = 1;";
    assert_eq!(factors(&profile(rounds, &[]).0), [("divergence", 4, 2.0)]);
}

#[test]
fn the_width_comes_from_the_flags_and_not_from_how_the_launch_runs() {
    let body = "if (i / 16 % 2) a[0] += 0 * i;";
    assert_eq!(factors(&profile(body, &["--sub-group-size=16"]).0), []);
    let wide = profile(body, &["--sub-group-size=64", "--threads=3"]).0;
    assert_eq!(factors(&wide), [("divergence", 3, 2.0)]);
    assert_eq!(wide[0]["wasted"], 16);
    let column = "local int t[32][32]; t[l % 32][l / 32] = 1;";
    for (flag, ways) in [("--sub-group-size=16", 16.0), ("--sub-group-size=64", 32.0)] {
        let (report, _) = profile(column, &[flag]);
        assert_eq!(factors(&report), [("bank-conflict", 3, ways)]);
    }
}

#[test]
#[ignore = "needs pyopencl"]
fn like_gives_the_width_to_a_launch_and_to_a_program() {
    let (scratch, source) = (Scratch::default(), kernel("if (i / 32 % 2) a[0] += 0 * i;"));
    scratch.write("k.cl", &source);
    scratch.write(
        "wide/launch.toml",
        "version = 1\nsource = '../k.cl'\nglobal = [1]\n[device]\nsub_group_size = 64\n",
    );
    let launch = [&["k.cl"], &LAUNCH[..3]].concat();
    for target in [&launch[..], &host(&source)] {
        let flags = ["profile", "--report=report", "--like=wide"];
        let text = scratch.clstep(&[&flags, target].concat()).clean_stdout();
        assert_eq!(factors(&scratch.report("report")), [("divergence", 3, 2.0)]);
        assert!(text.ends_with(" 64  k\n"), "{text}");
        let text = scratch
            .clstep(&[&flags[..2], target].concat())
            .clean_stdout();
        assert_eq!(factors(&scratch.report("report")), []);
        assert!(text.ends_with(" 32  k\n"), "{text}");
    }
}

#[test]
fn a_part_of_each_element_has_its_cure_and_an_argument_is_no_traffic() {
    let scratch = Scratch::default();
    scratch.write(
        "k.cl",
        "typedef struct { int x, y; } Two;
         kernel void k(global Two *twos, global int2 *pairs, Two given) { int i = get_global_id(0);
             twos[i].x = given.x;
             pairs[i].y = given.y;
         }",
    );
    let line = "profile k.cl --global=64 --arg=twos=zeros:64 --arg=pairs=zeros:64 --arg=given={x=1,y=2} --inst-counts";
    let run = scratch
        .clstep(&Vec::from_iter(line.split(' ')))
        .expect_status(0);
    let text = run.stdout + &run.stderr;
    assert!(
        text.contains("split `twos` into one array for each member"),
        "{text}"
    );
    assert!(
        text.contains("write whole vectors, or split `pairs`"),
        "{text}"
    );
    let total = text.lines().find(|it| it.ends_with("total")).unwrap();
    let total = Vec::from_iter(total.split_whitespace());
    assert_eq!(total[1..3], ["0", "512"]);
}

#[test]
fn the_costliest_line_comes_first_and_a_kernel_has_its_figures() {
    let body = "local int t[100];\na[2 * i] = 1;\na[4096 + 32 * i] = t[0] = 2;\nif (i < 1000) l++;";
    let (report, text) = profile(body, &[]);
    assert_eq!(
        factors(&report),
        [("uncoalesced", 5, 8.0), ("uncoalesced", 4, 2.0)]
    );
    let figures: Vec<_> = text.lines().last().unwrap().split_whitespace().collect();
    // Five operations, or four for the last 24 work-items, on 8 bytes.
    assert_eq!(
        [figures[0], figures[1], figures[2], figures[5]],
        ["1", "0.62", "400", "k"]
    );
}

#[test]
fn a_page_shades_the_line_and_keeps_its_text_as_text() {
    let scratch = Scratch::default();
    scratch.write("k.cl", kernel("a[8 * i] = 1; // <script>\x1b\na[i] = 2;"));
    let flags = ["profile", "k.cl", "--html=page"];
    scratch
        .clstep(&[flags, LAUNCH[..3].try_into().unwrap()].concat())
        .clean_stdout();
    let page = scratch.read("page");
    let shaded: Vec<_> = page
        .lines()
        .filter(|it| it.contains("class=\"costly"))
        .collect();
    assert!(shaded.len() == 1 && shaded[0].contains("a[8 * i] = 1; // &lt;script&gt;?"));
    assert!(page.contains("a[i] = 2;") && !page.contains("<script"));
    let flags = ["profile", "k.cl", "--html=k.cl"];
    scratch
        .clstep(&[&flags[..], &LAUNCH].concat())
        .expect_refusal(&["would overwrite"]);
}

#[test]
#[ignore = "needs pyopencl"]
fn a_program_adds_up_over_launches_and_processes() {
    let (scratch, source) = (Scratch::default(), kernel("a[8 * i] = 1;"));
    let text = scratch.clstep(&[&["profile", "--report=report"], &host(&source)[..]].concat());
    assert!(
        text.clean_stdout()
            .lines()
            .last()
            .unwrap()
            .trim()
            .starts_with("4 ")
    );
    let report = scratch.report("report");
    assert_eq!(factors(&report), [("uncoalesced", 3, 8.0)]);
    assert_eq!(report[0]["wasted"], 4 * 2 * 28);
    assert!(
        scratch
            .read(report[0]["file"].as_str().unwrap())
            .contains("a[8 * i]")
    );
    assert_eq!(scratch.clstep(&["profile", "--", "true"]).status, Some(2));
}

#[test]
#[ignore = "needs clang, llvm-spirv and glslang"]
fn spirv_and_shaders_have_the_same_costs() {
    let scratch = Scratch::default();
    scratch.write("k.cl", kernel("a[8 * i] = 1;\nif (i % 2) l++;"));
    to_spirv(&scratch);
    scratch.write(
        "k.comp",
        "#version 450\nlayout(local_size_x = 128) in; layout(binding = 0) buffer B { int a[]; }; void main() { uint i = gl_GlobalInvocationID.x;\n\
         a[8 * i] = 1;\nif (i % 2 == 1) i++;\n}\n",
    );
    for file in ["k.spv", "k.comp"] {
        scratch
            .clstep(&[&["profile", file], &LAUNCH[..]].concat())
            .clean_stdout();
        let expected = [("uncoalesced", 3, 8.0), ("divergence", 4, 2.0)];
        assert_eq!(factors(&scratch.report("report")), expected, "{file}");
    }
}
