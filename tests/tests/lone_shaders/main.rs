//! Shaders with no host program.

mod arguments;
mod commands;
mod images;
mod languages;

use clstep_tests::{Finished, Scratch};

/// A folder with `s.comp`, whose text follows GLSL's first line.
struct Shader(Scratch);

impl Shader {
    fn new(text: &str) -> Shader {
        let scratch = Scratch::default();
        scratch.write("s.comp", format!("#version 450\n{text}\n"));
        Shader(scratch)
    }

    /// The words are split at single spaces.
    fn clstep(&self, words: &str) -> Finished {
        self.0.clstep(&Vec::from_iter(words.split(' ')))
    }

    fn run(&self, flags: &str) -> Finished {
        self.clstep(&format!("run s.comp {flags}"))
    }

    #[track_caller]
    fn prints(&self, flags: &str, expected: &str) {
        assert_eq!(
            self.run(flags).clean_stdout().trim_end(),
            expected,
            "{flags}"
        );
    }
}
