//! Files as people save them.

use clstep_tests::Scratch;

use crate::passed;

/// The same text, as different editors write it.
fn encodings(text: &str) -> Vec<Vec<u8>> {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    vec![
        text.into(),
        text.replace('\n', "\r\n").into(),
        format!("\u{feff}{text}").into(),
        format!("{text}\0").into(),
        text.trim_end().into(),
        text.chars().map(|latin1| latin1 as u8).collect(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ]
}

#[test]
fn every_kind_of_text_in_every_encoding() {
    let scratch = Scratch::default();
    let files = [
        (
            "mes données/k.cl",
            "// café\n#include \"h.h\"\nkernel void k(global int *x) { x[0] += STEP; }\n",
        ),
        ("mes données/in clude/h.h", "// café\n#define STEP 10\n"),
        ("mes données/n.csv", "café\n1\n2\n"),
        (
            "mes données/launch.toml",
            "# café\nsource = 'k.cl'\noptions = '-I \"in clude\"'\nglobal = 1\n[args]\nx = '@n.csv'\n",
        ),
        ("plain.cl", "kernel void k(global int *x) { x[0] += 10; }\n"),
        ("k.sim", "# café\nplain.cl\nk\n1 1 1\n1 1 1\n<size=8> 1 2\n"),
    ];
    for variant in 0..encodings("").len() {
        files
            .iter()
            .for_each(|(name, text)| scratch.write(name, &encodings(text)[variant]));
        for launch in ["mes données", "k.sim"] {
            let printed = scratch.clstep(&["run", launch, "--print=x"]).clean_stdout();
            assert_eq!(printed, "x = [11, 2]\n", "variant {variant} of {launch}");
        }
    }
}

#[test]
#[ignore = "needs Python with NumPy"]
fn arrays_of_numpy_in_any_byte_and_memory_order() {
    let scratch = Scratch::default();
    scratch.python(
        "import numpy as np
a = np.arange(12, dtype='<f4').reshape(2, 3, 2)
np.save('plain', a); np.save('big', a.astype('>f4')); np.save('fortran', np.asfortranarray(a))
np.save('complex', a.view('<c8')); np.save('wide', a.astype('f8'))
spaced = {'names': ['a', 'b'], 'formats': ['f4'] * 2, 'offsets': [0, 8], 'itemsize': 16}
np.save('gaps', np.array([tuple(pair) for pair in a.reshape(6, 2)], spaced))
np.save('xyzw', np.array([(*row, -1) for row in a.reshape(4, 3)], [(name, 'f4') for name in 'xyzw']))
titled = np.dtype({'names': ['s0', 's1', 's2', 'padding0'], 'titles': ['x', 'y', 'z', None], 'formats': ['f4'] * 4})
np.save('titled', np.array([(*row, -1) for row in a.reshape(4, 3)], titled))
np.save('member', np.array([((1, 2, 3, -1), 4)], [('at', titled), ('größe', 'i4')]))
nested = '<f4'
for _ in range(40): nested = [('a', nested)]
np.save('nested', a.view(nested))
np.save('pairs', np.array([(1, 2.5)], dtype=[('tag', 'u1'), ('at', '>f4')]))",
    );
    for (ty, name) in [
        ("float", "plain"),
        ("float", "big"),
        ("float3", "fortran"),
        ("float2", "complex"),
        ("float", "gaps"),
        ("float3", "xyzw"),
        ("float3", "titled"),
        ("float", "nested"),
    ] {
        let printed = passed(
            &scratch,
            "",
            &format!("global {ty} *x"),
            &[&format!("--arg=x=@{name}.npy")],
        );
        assert_eq!(
            printed.clean_stdout(),
            "x = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]\n",
            "{name}"
        );
    }
    let member = "struct m { float3 at; int size; };";
    let member = passed(
        &scratch,
        member,
        "global struct m *x",
        &["--arg=x=@member.npy"],
    );
    assert_eq!(member.clean_stdout(), "x = [{at = {1, 2, 3}, size = 4}]\n");
    let pairs = passed(
        &scratch,
        "struct p { uchar tag; float at; };",
        "global struct p *x",
        &["--arg=x=@pairs.npy"],
    );
    assert_eq!(pairs.clean_stdout(), "x = [{tag = 1, at = 2.5}]\n");
    passed(&scratch, "", "global float *x", &["--arg=x=@wide.npy"])
        .expect_refusal(&["float64", "astype('float32')"]);
}

#[test]
fn broken_files_name_their_cause() {
    let scratch = Scratch::default();
    for (name, contents, cause) in [
        ("a.csv", "1;2,5\n", "line 1: '2,5' has a decimal comma"),
        (
            "a.bin",
            "12345",
            "5 bytes are not a whole number of elements",
        ),
        ("a.npy", "1 2 3", "not a NumPy array"),
        ("a.png", "1 2 3", "not a PNG file"),
        ("a.xlsx", "", "must end in"),
    ] {
        scratch.write(name, contents);
        passed(
            &scratch,
            "",
            "global float *x",
            &[&format!("--arg=x=@{name}")],
        )
        .expect_refusal(&[name, cause]);
    }
    for (text, cause) in [
        ("version = 2\nnew = 1", "has version 2"),
        ("source = 'empty.cl'\nglobl = [1]", "unknown field `globl`"),
        ("source = 'empty.cl'\nglobal = [1", "line 2"),
        ("source = 'empty.cl'\nglobal = [-1]", "not a count"),
        (
            "source = 'empty.cl'\nglobal = [4]\nlocal = [2, 2]",
            "the local size has 2 dimensions",
        ),
        ("global = [1]", "names no source"),
    ] {
        scratch.write("launch.toml", text);
        scratch
            .clstep(&["run", "launch.toml"])
            .expect_refusal(&[cause]);
    }
}

#[test]
fn flags_override_the_file_and_options_append() {
    let scratch = Scratch::default();
    scratch.write(
        "job/k.cl",
        "kernel void k(global int *x, int a) { x[get_global_id(0)] = a + N + M; }\nkernel void other() {}",
    );
    scratch.write(
        "job/launch.toml",
        "version = 1\nsource = 'k.cl'\nkernel = 'k'\noptions = '-DN=10'\nglobal = [1]\n[args]\nx = '@gone.bin'\na = 1",
    );
    scratch.write("x.txt", "0 0 0");
    let flags = [
        "--global=2",
        "--offset=1",
        "--arg=x=@x.txt",
        "--arg=a=2",
        "-D",
        "M=50 + 50",
        "--print=x",
    ];
    assert_eq!(
        scratch
            .clstep(&[&["run", "job"], &flags[..]].concat())
            .clean_stdout(),
        "x = [0, 112, 112]\n"
    );
}

#[test]
fn endless_input_gets_a_short_error() {
    let scratch = Scratch::default();
    let nested = "[".repeat(200_000) + &"]".repeat(200_000);
    scratch.write(
        "launch.toml",
        format!("source = 'k.cl'\n[args]\nx = '{nested}'"),
    );
    let stderr = scratch
        .clstep(&["run", "launch.toml"])
        .expect_status(2)
        .stderr;
    assert!(
        stderr.len() < 4000 && stderr.contains("line 3"),
        "{}",
        stderr.len()
    );
    scratch
        .clstep(&["run", "/dev/zero"])
        .expect_refusal(&["larger than the limit"]);
}

#[test]
fn a_string_keeps_bytes_that_are_not_utf_8() {
    let scratch = Scratch::default();
    scratch.write("text.h", b"constant uchar included[] = \"\xe2\x82\";");
    let source = b"#include \"text.h\"
        #define QUOTED(text) #text
        constant uchar own[] = \"gr\xfcn \xc3\xbc\", quoted[] = QUOTED(\"\xe4\");
        kernel void k(global int *x) {
            x[0] = sizeof own, x[1] = own[2], x[2] = sizeof included, x[3] = quoted[1], x[4] = '\xff';
        }";
    scratch.write("k.cl", source);
    let run = scratch.clstep(&["run", "k.cl", "--global=1", "--arg=x=zeros:5", "--print=x"]);
    assert_eq!(run.clean_stdout(), "x = [8, 252, 3, 228, -1]\n");
}

#[test]
fn no_message_passes_on_a_control_character() {
    let scratch = Scratch::default();
    let kernel = |body| {
        format!(
            "#line 1 \"\\033[2J.cl\"\nkernel void k(global int *x) {{ {body} /* \x1b[2J\u{9b} */ }}"
        )
    };
    scratch.write("\x1b[2J.cl", kernel("x[1] = 0;"));
    scratch.write("broken.cl", kernel("\n#warning \x1b[2J\n x = y;"));
    scratch.write("launch.toml", "source = 'broken.cl'\n\"\\u001b[2J\" = 1");
    for launch in ["\x1b[2J.cl", "broken.cl", "launch.toml", "\x1b[2J.toml"] {
        let run = scratch.clstep(&["run", launch, "--global=1", "--arg=x=zeros:1"]);
        assert!(run.stderr.contains("[2J"), "{}", run.stderr);
        assert!(!run.stderr.contains(['\x1b', '\u{9b}']), "{:?}", run.stderr);
    }
}
