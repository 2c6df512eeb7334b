//! Random kernels must give the same results as SPIR-V, optimised or not, and no finding.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use clstep_tests::try_compile_to_spirv;

use crate::generator::Conduct;
use crate::outcome::{Outcome, Way};
use crate::{check_all, seeds};

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn well_defined_programs_are_the_same_as_spirv() {
    let (seeds, compared) = (seeds(6), AtomicUsize::new(0));
    check_all(seeds.clone(), 1, Conduct::WellDefined, |launch| {
        let reference = Outcome::of(launch, Way::Plain)?;
        let file = launch.join("launch.toml");
        let text = fs::read_to_string(&file).unwrap();
        fs::write(file, text.replace("kernel.cl", "kernel.spv")).unwrap();
        for level in ["-O0", "-O2"] {
            let [source, module] = ["kernel.cl", "kernel.spv"].map(|name| launch.join(name));
            // LLVM's translator refuses some of what its optimiser makes.
            if try_compile_to_spirv(&source, &module, &format!("-cl-std=CL2.0 -g {level}")).status
                != Some(0)
            {
                continue;
            }
            compared.fetch_add(1, Ordering::Relaxed);
            let found = Outcome::of(launch, Way::Plain)?;
            if let Some(finding) = found.findings.first() {
                return Err(format!("{level}: a false finding: {finding}"));
            } else if found.results != reference.results {
                return Err(format!("{level} changes the buffers or the printed text"));
            }
        }
        Ok(())
    });
    assert!(
        compared.into_inner() >= seeds.count(),
        "too few programs compile"
    );
}
