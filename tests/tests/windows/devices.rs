//! Intel's runtime as the real device, and captures that move between the systems.

use clstep_tests::repository;

use crate::support::{Place, assert_has, on_drive};

#[test]
fn devices_are_listed_or_their_lack_explained() {
    assert_has(
        &Place::with_loader().run("devices").expect_status(0).stdout,
        "Intel(R) OpenCL",
    );
    Place::new()
        .run("devices")
        .expect_refusal(&["OpenCL is not installed", "OpenCL.dll"]);
}

#[test]
fn examples_agree_with_the_device() {
    let place = Place::with_loader();
    for name in ["saxpy", "reduce", "collatz"] {
        let folder = on_drive(repository().join("kernels").join(name));
        place
            .finish(&mut place.clstep(&["compare", "--report=report", &folder]))
            .expect_status(0);
        assert_eq!(
            place.files.report("report")[0]["verdict"],
            "identical",
            "{name}"
        );
    }
}

#[test]
fn the_device_gets_headers_from_a_drive_and_a_fault_fails_the_comparison() {
    let place = Place::with_loader();
    place.files.write("my headers/n.h", "#define N 7\n");
    let headers = on_drive(place.files.path("my headers"));
    for (body, status) in [("out[0] = N;", 0), ("out[get_global_id(0) + 1] = N;", 1)] {
        let source = format!("#include \"n.h\"\nkernel void k(global int *out) {{ {body} }}");
        place.files.write("k.cl", source);
        let words = [
            "compare",
            "k.cl",
            "--global=1",
            "--arg=out=zeros:1",
            "-I",
            &headers,
        ];
        place
            .finish(&mut place.clstep(&words))
            .expect_status(status);
    }
}

#[test]
fn a_program_is_traced_and_compared_on_its_device() {
    let place = Place::with_loader().with_pipeline();
    let traced = place
        .run("trace --output calls.log -- pipeline describe")
        .expect_status(0);
    assert_has(&traced.stdout, "Intel(R) OpenCL");
    assert_has(&place.files.read("calls.log"), "clCreateContext(");
    let compared = place.run("compare --report verdicts -- pipeline kernels scale report");
    assert_has(&compared.expect_status(0).stdout, "values[3] is 12\n");
    let verdicts = Vec::from_iter(
        place
            .files
            .report("verdicts")
            .iter()
            .map(|it| it["verdict"].clone()),
    );
    assert_eq!(verdicts, ["identical"; 2]);
}

#[test]
fn pyopencl_is_captured_and_its_capture_opens_on_linux() {
    let place = Place::with_loader();
    place
        .files
        .write("my headers/outer.h", "#include \"sub\\inner.h\"\n");
    place
        .files
        .write("my headers/sub/inner.h", "#define SEVEN 7\n");
    place.files.write(
        "app.py",
        r#"import os, numpy, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices())
source = '#include "outer.h"\nkernel void k(global int *out) { out[0] = SEVEN; printf("%d\\n", SEVEN); }'
program = cl.Program(context, source).build(["-I", f'"{os.path.abspath("my headers")}"'])
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=numpy.zeros(1, "i4"))
program.k(cl.CommandQueue(context), (1,), None, buffer).wait()
"#,
    );
    assert_eq!(
        place
            .run("capture --output saved -- @python app.py")
            .expect_status(0)
            .stdout,
        "7\n"
    );
    std::fs::remove_dir_all(place.files.path("my headers")).unwrap();
    assert_eq!(place.files.read("saved/0001-k/printf.txt"), "7\n");
    place
        .run("compare --recorded --exact saved\\0001-k")
        .expect_status(0);
    let on_linux = place
        .files
        .clstep(&["compare", "--recorded", "--exact", "saved/0001-k"]);
    on_linux.expect_status(0);
}

#[test]
fn captures_from_linux_open() {
    let place = Place::new();
    for capture in [
        "tests/tests/arm/armv7-capture",
        "tests/tests/compare/version-1",
    ] {
        let capture = repository().join(capture);
        let words = ["compare", "--recorded", capture.to_str().unwrap()];
        place.finish(&mut place.clstep(&words)).expect_status(0);
    }
}
