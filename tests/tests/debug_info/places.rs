//! Findings, probes and `why` speak of the source.

use crate::{BODIES, Built, TILES, assert_has};

const SHIFT: &str = "--global 4 --arg in=range:4 --arg out=zeros:4 --arg by=1";

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn findings_name_members_and_leave_out_a_librarys_frames() {
    let built = Built::new("bodies.clcpp", "-g -O0");
    let valid = built.run("run", BODIES, &["--print", "out"]);
    assert_eq!(valid.clean_stdout(), "out = [0, 12]\n");
    let faulty = "--global 3 --arg out=zeros:2 --arg parts=4 --arg scale=2";
    let stderr = built.run("run", faulty, &[]).expect_status(1).stderr;
    assert_has(
        &stderr,
        &[
            "read of `masses[3]`, but `masses` is an array of 3",
            "in Body::weigh at bodies.clcpp:11\n",
            "called from lambda at bodies.clcpp:28\n",
            "called from weigh at bodies.clcpp:27\n",
            "write to `out[2]`, but `out` holds 2 elements of `float`",
            "32 |     put(out, i, total);\n    |     ^^^^^^^^^^^^^^^^^^ work-item [2,0,0]",
        ],
    );
    assert!(!stderr.contains("each.h"), "{stderr}");
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn an_inlined_call_is_a_frame_and_a_changed_source_is_not_quoted() {
    let built = Built::new("inlined.cl", "-g -O2");
    let stderr = || built.run("run", SHIFT, &[]).expect_status(1).stderr;
    let frames = [
        "read of `in[4]`",
        "in at at inlined.cl:2\n",
        "called from shift at inlined.cl:8\n",
    ];
    assert_has(
        &stderr(),
        &[&frames[..], &["float value = in[index];"]].concat(),
    );

    built.0.write(
        "inlined.cl",
        built.0.read("inlined.cl").replace("value", "other"),
    );
    let changed = stderr();
    assert_has(
        &changed,
        &[
            &frames[..],
            &["inlined.cl has changed since it was compiled"],
        ]
        .concat(),
    );
    assert!(!changed.contains("in[index]"), "{changed}");

    std::fs::remove_file(built.0.path("inlined.cl")).unwrap();
    let missing = stderr();
    assert_has(&missing, &frames);
    assert!(!missing.contains("has changed"), "{missing}");
}

#[test]
#[ignore = "needs spirv-as"]
fn the_oldest_and_the_newest_set_give_lines_and_parameters() {
    for (source, wanted) in [
        (
            "oldest.spvasm",
            [
                "2 elements of `uint`",
                "--> app.cl:21:5\n 21 |     out[2] = 1;",
            ],
        ),
        (
            "version200.spvasm",
            [
                "2 elements of `int`",
                "--> app.cpp:2:5\n 2 |     put(out + 2);",
            ],
        ),
    ] {
        let run = Built::new(source, "").run("run", "--global 1 --arg out=zeros:2", &[]);
        assert_has(&run.expect_status(1).stderr, &wanted);
    }
}

#[test]
#[ignore = "needs glslang"]
fn a_shaders_text_comes_from_its_module() {
    for flags in ["-g", "-gVS"] {
        let built = Built::new("tiles.comp", flags);
        std::fs::remove_file(built.0.path("tiles.comp")).unwrap();
        built.run("run", TILES, &[]).clean_stdout();
        let faulty = built.run("run", &TILES.replace("last=3", "last=4"), &[]);
        let wanted = [
            "read of `tile[4]`",
            "tiles.comp:23:28",
            "float part = twice(tile[k], calls);",
        ];
        assert_has(&faulty.expect_status(1).stderr, &wanted);
    }
}

#[test]
#[ignore = "needs clang, llvm-spirv and glslang"]
fn probes_see_captures_references_and_bindings() {
    let built = Built::new("bodies.clcpp", "-g -O0");
    let probes = [
        "--probe=30:weight, total, body.phase == Phase::Liquid if body.id == 1 && part == 2",
        "--probe=16:static_cast<float>(calls) / 4 if get_global_id(0) == 0 && calls == 1",
    ];
    assert_eq!(
        built.run("run", BODIES, &probes).clean_stdout(),
        "[0,0,0] bodies.clcpp:16: static_cast<float>(calls) / 4 = 0.25\n\
         [1,0,0] bodies.clcpp:30: weight = 6, total = 12, body.phase == Phase::Liquid = 1\n"
    );
    let unknown = built.run("run", BODIES, &["--probe=29:parts"]);
    unknown.expect_refusal(&["`parts` is not declared"]);

    let probes = [
        "--probe=13:total, calls if x == 3 && gl_GlobalInvocationID.x == 1",
        "--probe=28:local, result.items[i].place.xz, vec2(values[i], scale) if i == 2",
    ];
    assert_eq!(
        Built::new("tiles.comp", "-gVS")
            .run("run", TILES, &probes)
            .clean_stdout(),
        "[1,0,0] tiles.comp:13: total = 6, calls = 4\n\
         [2,0,0] tiles.comp:28: local = 12, result.items[i].place.xz = {2, 2}, vec2(values[i], scale) = {2, 1}\n"
    );
}

#[test]
#[ignore = "needs clang, llvm-spirv and glslang"]
fn why_follows_a_value_along_the_users_lines() {
    let answer = Built::new("bodies.clcpp", "-g -O0").run("why", BODIES, &["out[1]"]);
    let answer = answer.expect_status(0).stdout;
    assert_has(
        &answer,
        &[
            "out[1] = 12",
            "bodies.clcpp:32",
            "total = 12",
            "bodies.clcpp:29",
        ],
    );
    assert!(!answer.contains("each.h"), "{answer}");

    let answer = Built::new("tiles.comp", "-gVS").run("why", TILES, &["result.items[1].mass"]);
    assert_has(
        &answer.expect_status(0).stdout,
        &["local = 12", "since part > 1.0", "tiles.comp:19"],
    );
}
