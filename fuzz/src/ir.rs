//! The IR's text form.

use clstep_ir::{Verified, text};

/// The parser and the verifier. What they accept prints, and that text parses and prints the same.
pub fn ir(input: &[u8]) -> bool {
    let parsed = text::parse("fuzz.ir", &String::from_utf8_lossy(input), &[]);
    let Some(module) = parsed.ok().and_then(|module| Verified::new(module).ok()) else {
        return false;
    };
    let printed = text::module(&module);
    let again = text::parse("printed.ir", &printed, &[]);
    let again = again.unwrap_or_else(|error| panic!("{error}\n{printed}"));
    assert_eq!(text::module(&Verified::new(again).unwrap()), printed);
    true
}
