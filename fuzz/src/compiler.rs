//! Source text.

use clstep_compiler::opencl_c::{Standard, preprocess};
use clstep_compiler::{Includes, Options, Source, Target, build, decode};

/// The input can include itself as `self.h`.
fn includes(text: &str) -> Includes {
    let headers = [
        ("self.h", text),
        ("other.h", "#pragma once\n#define OTHER 3"),
    ];
    Includes {
        headers: headers
            .map(|(name, text)| (name.into(), text.into()))
            .into(),
        ..Includes::nothing()
    }
}

/// The first line holds the build options, and the rest is the source.
pub fn preprocessor(input: &[u8]) -> bool {
    let text = decode(input);
    let (options, text) = text.split_once('\n').unwrap_or(("", &text));
    let options = Options::parse(options).unwrap_or_default();
    let result = preprocess(
        "fuzz.cl",
        text,
        &options,
        &Target::default(),
        &includes(text),
    );
    result.inspect_err(|log| check_refusal(log)).is_ok()
}

/// The whole front end, whose output passes through the IR's verifier.
pub fn source(input: &[u8]) -> bool {
    let mut source = Source::new("fuzz.cl", decode(input));
    source.includes = includes(&source.text);
    if source.text.starts_with("// CL3.0") {
        source.options.standard = Standard::Cl3_0;
    }
    let outcome = build(&source, &[]);
    if outcome.product.is_none() {
        check_refusal(&outcome.log.plain);
    }
    outcome.product.is_some()
}

pub(crate) fn check_refusal(log: &str) {
    assert!(log.contains("error: "), "refused without an error:\n{log}");
    assert!(!log.contains("fault in clstep itself"), "{log}");
}
