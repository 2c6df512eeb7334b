//! Findings in source that a host program makes up.

use std::fs;

use clstep_tests::{Finished, Scratch, finish};

const PRELUDE: &str = "\
import os, numpy as np, pyopencl as cl, pyopencl.array, pyopencl.elementwise
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
x = cl.array.to_device(queue, np.arange(4, dtype=np.float32))
def launch(name, code):
    cl.elementwise.ElementwiseKernel(context, 'float *x', code, name)(x).wait()
";

fn exec(scratch: &Scratch, flags: &[&str], code: &str) -> Finished {
    scratch.write("app.py", format!("{PRELUDE}{code}"));
    let program = ["--report=report", "/usr/bin/python3", "app.py"];
    let mut command = scratch.command(&[&["exec"], flags, &program].concat());
    finish(command.env("XDG_CACHE_HOME", scratch.path("cache")))
}

/// The line of source that a place in a report names.
fn line_at(place: &serde_json::Value) -> String {
    let text = fs::read_to_string(place["file"].as_str().unwrap()).unwrap();
    let index = place["line"].as_u64().unwrap() as usize - 1;
    text.lines().nth(index).unwrap().into()
}

#[test]
#[ignore = "needs pyopencl"]
fn a_finding_names_its_kernel_and_a_file_that_can_be_opened() {
    let scratch = Scratch::default();
    // The second run takes the program from pyopencl's cache of binaries.
    for _ in 0..2 {
        let finished = exec(&scratch, &[], "launch('shift', 'x[i] += x[i + 4]')");
        let (stderr, finding) = (
            finished.expect_status(1).stderr,
            &scratch.report("report")[0],
        );
        assert!(line_at(finding).contains("x[i] += x[i + 4]"));
        let place = format!("--> {}:", finding["file"].as_str().unwrap());
        assert!(stderr.contains(&place), "{stderr}");
        assert!(
            stderr.contains("= in kernel `shift`, launch 1\n"),
            "{stderr}"
        );
        fs::remove_dir_all(scratch.path("cache/clstep/generated")).unwrap();
    }
    exec(&scratch, &[], "launch('shift', 'x[i] += 1')").clean_stdout();
    assert!(!scratch.path("cache/clstep/generated").exists());
}

#[test]
#[ignore = "needs pyopencl"]
fn a_line_directive_to_no_file_gets_the_compiled_place_beside_it() {
    let scratch = Scratch::default();
    let code = r#"launch('shift', '\n#line 70 "gone.cl"\nx[i] += x[i + 4]')"#;
    exec(&scratch, &[], code).expect_status(1);
    let finding = &scratch.report("report")[0];
    assert_eq!(
        (&finding["file"], &finding["line"]),
        (&"gone.cl".into(), &70.into())
    );
    assert!(line_at(&finding["related"][0]).contains("x[i] += x[i + 4]"));
}

#[test]
#[ignore = "needs pyopencl"]
fn a_later_launchs_nan_comes_before_an_infinity() {
    let scratch = Scratch::default();
    let code = "\
for _ in range(3):
    launch('clamp', 'x[i] = fmin(x[i], 9 / x[i])')
launch('root', 'x[i] = sqrt(x[i] - 1)')
os._exit(0)";
    for flags in [&["--checks=nan"][..], &["--checks=nan", "--log=log"]] {
        let stderr = exec(&scratch, flags, code).expect_status(1).stderr;
        let text = flags.get(1).map_or(stderr, |_| scratch.read("log"));
        let headlines = Vec::from_iter(text.lines().filter(|it| it.starts_with("error")));
        assert!(
            matches!(headlines[..], [nan, infinity] if nan.contains("a NaN") && infinity.contains("an infinity")),
            "{text}"
        );
        let report = scratch.report("report").into_iter();
        let report = report.map(|it| format!("{} {}", it["kernel"], it["count"]));
        assert_eq!(Vec::from_iter(report), [r#""root" 1"#, r#""clamp" 3"#]);
    }
}
