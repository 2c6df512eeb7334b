//! SPIR-V modules.

use clstep_compiler::spirv::{self, Code};
use clstep_compiler::{SpirV, build};
use clstep_passes::{Checks, Options};

use crate::compiler::check_refusal;

/// The whole front end. What it lets through must suit the passes too.
pub fn spirv(input: &[u8]) -> bool {
    let Ok(words) = spirv::words(input) else {
        return false;
    };
    let code = Code::new(words);
    let _ = spirv::shader::reflect_words(&code.words, None, &code.constants);
    let outcome = build(&SpirV::new("fuzz.spv", code), &[]);
    let Some(linked) = outcome.product else {
        check_refusal(&outcome.log.plain);
        return false;
    };
    for (index, kernel) in linked.module.kernels.iter().enumerate().take(2) {
        let options = Options {
            checks: Checks {
                races: true,
                uninitialized: true,
                divergence: true,
                ..Checks::default()
            },
            shadowed: vec![true; kernel.params.len()],
            aliases: (0..kernel.params.len() as u32).collect(),
            ..Options::default()
        };
        clstep_passes::prepare(&linked.module, index, &options, None);
    }
    true
}
