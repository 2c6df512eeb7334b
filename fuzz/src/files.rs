//! Launch files, captures, `.sim` files and files of numbers.

use std::fs;
use std::sync::{Arc, LazyLock};

use clstep_compiler::{Source, build};
use clstep_ir::Verified;
use clstep_launch::{Description, Signature};

const KERNELS: &str = "
typedef struct { int count; float2 weights[2]; } Settings;
kernel void buffers(global float *x, global uchar4 *y, local int *scratch, short a, float2 b) {}
kernel void records(global Settings *all, Settings one, read_only image2d_t picture, sampler_t s) {}
kernel void one(global float2 *x) {}
";

static MODULE: LazyLock<Arc<Verified>> = LazyLock::new(|| {
    let outcome = build(&Source::new("kernel.cl", KERNELS), &[]);
    outcome.product.expect("the kernels compile").module
});

/// A launch file or a capture. A line of `---` starts the capture's `outputs.toml`.
pub fn launch(input: &[u8]) -> bool {
    const BREAK: &[u8] = b"\n---\n";
    let files = match input
        .windows(BREAK.len())
        .position(|window| window == BREAK)
    {
        Some(at) => vec![
            ("launch.toml", &input[..at]),
            ("outputs.toml", &input[at + BREAK.len()..]),
        ],
        None => vec![("launch.toml", input)],
    };
    is_harmless(input) && read(&files)
}

pub fn sim(input: &[u8]) -> bool {
    is_harmless(input) && read(&[("launch.sim", input)])
}

/// The contents of a buffer, in each format that has any syntax.
pub fn numbers(input: &[u8]) -> bool {
    let accepted = ["x.npy", "x.csv", "x.png"].map(|name| {
        let launch =
            format!("source = 'kernel.cl'\nkernel = 'one'\nglobal = [1]\nargs.x = '@{name}'");
        read(&[("launch.toml", launch.as_bytes()), (name, input)])
    });
    accepted.contains(&true)
}

/// Whether it names no other folder, and no size that is within the limits but slow to fill.
fn is_harmless(input: &[u8]) -> bool {
    let mut numbers = input.split(|byte| !byte.is_ascii_digit());
    !input.contains(&b'/')
        && !input.contains(&b'\\')
        && !numbers.any(|digits| (5..12).contains(&digits.len()))
}

/// Reads the first of some files as a launch, as far as the bytes of its arguments and outputs.
fn read(files: &[(&str, &[u8])]) -> bool {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let others: [(&str, &[u8]); 2] = [("kernel.cl", KERNELS.as_bytes()), ("data.bin", &[7; 64])];
    for (name, bytes) in files.iter().chain(&others) {
        fs::write(folder.path().join(name), bytes).expect("room for a small file");
    }
    let result = Description::read(&folder.path().join(files[0].0)).and_then(|description| {
        let bound = description.bind(&MODULE)?;
        if folder.path().join("outputs.toml").exists() {
            let signature = Signature::find(&MODULE, description.kernel.as_deref())?;
            description.recorded(signature, &bound.snapshot)?;
        }
        Ok(())
    });
    result
        .inspect_err(|error| assert_ne!(format!("{error:#}"), ""))
        .is_ok()
}
