//! Kernels that come as SPIR-V: from clang, from an assembler, and through a host program.

mod assembled;
mod compiled;
mod hosts;
mod refused;
mod twins;

use std::path::PathBuf;

use clstep_tests::{Finished, Scratch, assemble, compile_to_spirv, repository};

fn here(name: &str) -> PathBuf {
    repository().join("tests/tests/spirv").join(name)
}

/// A folder that holds `k.spv`.
struct Module(Scratch);

impl Module {
    #[track_caller]
    fn compiled(file: &str, flags: &str) -> Module {
        let scratch = Scratch::default();
        compile_to_spirv(&here(file), &scratch.path("k.spv"), flags);
        Module(scratch)
    }

    #[track_caller]
    fn assembled(text: &str, version: &str) -> Module {
        let scratch = Scratch::default();
        scratch.write("k.spvasm", text);
        assemble(&scratch.path("k.spvasm"), &scratch.path("k.spv"), version);
        Module(scratch)
    }

    /// A kernel `k(global int *out)` with the types and constants of `frame.spvasm`. Each `put %x`
    /// in its body stores the next element of `out`.
    #[track_caller]
    fn of_body(declarations: &str, body: &str) -> Module {
        Module::assembled(&framed(declarations, body), "1.4")
    }

    fn run(&self, flags: &str) -> Finished {
        let words = ["run", "k.spv"].into_iter().chain(flags.split_whitespace());
        self.0.clstep(&words.collect::<Vec<_>>())
    }

    fn bytes(&self) -> Vec<u8> {
        std::fs::read(self.0.path("k.spv")).unwrap()
    }
}

fn framed(declarations: &str, body: &str) -> String {
    let mut count = 0;
    let mut expand = |line: &str| match line.trim().strip_prefix("put ") {
        Some(value) => {
            count += 1;
            let before = count - 1;
            format!(
                "OpStore %at{before} {value}\n%at{count} = OpPtrAccessChain %global_int %at{before} %1\n"
            )
        }
        None => format!("{line}\n"),
    };
    let body: String = body.lines().map(&mut expand).collect();
    let frame = include_str!("frame.spvasm");
    frame
        .replace("; declarations", declarations)
        .replace("; body", &body)
}
