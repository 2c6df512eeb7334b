//! Extreme sources get an error, and those just inside a limit build.

use crate::{assert_refused, built};

fn kernel(body: &str) -> String {
    format!("kernel void k(global int *p) {{ int x = *p; {body} }}")
}

#[test]
fn the_deepest_trees_fit_the_stack() {
    for link in [" + x", " && x", ", x", " ? x : x", " = x"] {
        built(&kernel(&format!("x{};", link.repeat(16_000))));
    }
    built(&kernel(&format!("*p = {}x;", "(int)~".repeat(8000))));
    built(&kernel(&format!("{};", "if (x) x++; else ".repeat(16_000))));
    built(&kernel(&format!("{};", "for (;x;) ".repeat(64))));
    assert_refused(&kernel(&format!("x{};", " + x".repeat(65_536))), "deep");
    assert_refused(
        &kernel(&format!("{};", "while (x) ".repeat(65))),
        "loops nest",
    );
}

#[test]
fn variables_have_a_greatest_size() {
    assert_refused(
        &kernel("char big[4L << 30];"),
        "4294967296 bytes of private memory",
    );
    assert_refused(&kernel("int big[1L << 62][8];"), "too large");
    assert_refused("constant int big[] = {[200000000] = 1};", "too large");
    assert_refused(
        "constant char big[1L << 32] = {1};",
        "bytes of constant memory",
    );
    assert_refused(
        &kernel("char big[1L << 32] = {[0 ... 4000000000] = 1};"),
        "limit",
    );
    assert_refused(
        &kernel("char big[1 << 24] = {[0 ... 16000000] = 1};"),
        "at most",
    );
}

#[test]
fn types_nest_only_so_deep() {
    let early = (0..1000).map(|n| {
        format!(
            "typedef struct s{0} t{0}; struct s{0} {{ t{n} a; }};",
            n + 1
        )
    });
    assert_refused(
        &format!("typedef int t0; {}", early.collect::<String>()),
        "types nest",
    );
    let chain = (0..1000).map(|n| format!("typedef struct {{ t{n} inner; }} t{};", n + 1));
    assert_refused(
        &format!("typedef int t0; {}", chain.collect::<String>()),
        "types nest",
    );
}

#[test]
fn programs_have_a_greatest_size() {
    let body = format!("char16 v = x; {}", "v = v + v + v + v;".repeat(50_000));
    assert_refused(&kernel(&body), "the program is too large");
}

#[test]
fn calls_nest_only_so_deep() {
    let chain = |length: u32| {
        let links: String = (0..length)
            .map(|n| format!("void f{}() {{ f{n}(); }}", n + 1))
            .collect();
        format!("void f0() {{}} {links} kernel void k() {{ f{length}(); }}")
    };
    built(&chain(200));
    assert_refused(&chain(5000), "calls nest");
    assert_refused("int f(int n) { return f(n); }", "f calls f");
}
