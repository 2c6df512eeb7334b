//! SPIR-V's debug information, as findings, probes, `why`, debuggers and editors use it.

#[allow(dead_code, reason = "the debugger's own tests use the rest")]
#[path = "../debugger/support.rs"]
mod debuggers;
mod places;
mod stepping;

use std::process::Command;

use clstep_tests::{Finished, Scratch, finish, repository};

const BODIES: &str = "--global 2 --arg out=zeros:2 --arg parts=3 --arg scale=2";
const TILES: &str =
    "--global 4 --arg values=range:4 --arg result=zeros:100 --arg last=3 --arg scale=1";

/// A folder with a copy of one of the tests' sources, and its module `module.spv`.
struct Built(Scratch);

impl Built {
    fn new(source: &str, flags: &str) -> Built {
        let built = Built(Scratch::default());
        let data = repository().join("tests/tests/debug_info/data");
        for name in [source, "system/include/c++/each.h"] {
            built.0.write(name, std::fs::read(data.join(name)).unwrap());
        }
        let tool = |line: String| {
            let mut words = line.split_whitespace();
            let mut command = Command::new(words.next().unwrap());
            finish(command.args(words).current_dir(built.0.path(""))).expect_status(0);
        };
        match source.rsplit('.').next().unwrap() {
            "comp" => tool(format!(
                "glslangValidator -V {flags} {source} -o module.spv"
            )),
            "spvasm" => tool(format!("spirv-as {source} -o module.spv")),
            extension => {
                let standard = if extension == "cl" {
                    "CL1.2"
                } else {
                    "clc++2021"
                };
                tool(format!(
                    "clang-15 -c -target spir64 -emit-llvm -cl-std={standard} {flags} {source} -o module.bc"
                ));
                tool(
                    "llvm-spirv-15 --spirv-allow-extra-diexpressions module.bc -o module.spv"
                        .into(),
                );
            }
        }
        built
    }

    /// `more` are words that may hold spaces.
    fn run(&self, command: &str, flags: &str, more: &[&str]) -> Finished {
        let words = [command].into_iter().chain(more.iter().copied());
        let words = words.chain(["module.spv"]).chain(flags.split_whitespace());
        self.0.clstep(&Vec::from_iter(words))
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
