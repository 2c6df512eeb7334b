//! The checker and the linker, through the crate's public functions.

mod diagnostics;
mod expressions;
mod facts;
mod limits;
mod linking;

use clstep_frontend::{Linked, Source, build};

#[track_caller]
fn built(text: &str) -> Linked {
    let outcome = build(&Source::new("test.cl", text), &[]);
    outcome
        .product
        .unwrap_or_else(|| panic!("{}", outcome.log.plain))
}

#[track_caller]
fn assert_refused(text: &str, message: &str) {
    let outcome = build(&Source::new("test.cl", text), &[]);
    let log = outcome.log.plain;
    assert!(outcome.product.is_none(), "it was accepted\n{log}");
    assert!(log.contains(message), "{log}");
}
