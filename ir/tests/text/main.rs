//! The text form: what it can say, its shorthands, and its errors.

use clstep_ir::{FileId, Native, Position, Sources, Verified, text};

extern "C" fn same(bits: u64, _: u64, _: u64) -> u64 {
    bits
}

static SAME: Native = Native::new("same", same);

#[test]
fn every_construct_prints_as_it_was_written() {
    let written = include_str!("everything.ir");
    let module = text::parse("everything.ir", written, &[&SAME]).unwrap();
    let printed = text::module(&Verified::new(module).unwrap());
    assert_eq!(printed, written);
}

#[test]
fn shorthands_stand_for_constants_and_places() {
    let written = "\u{feff}// A comment.\r\nfn f -> i8 {\r\nstart:\r\n  \
                   fence local_fence, acq_rel, i32 2\r\n  return i8 -1\r\n}";
    let module = text::parse("f.ir", written, &[]).unwrap();
    let function = module.functions.values().next().unwrap();
    let wanted = "\
fn f -> i8 {
b0():
    v0: i32 = const 1
    v1: i32 = const 4
    v2: i32 = const 2
    fence v0, v1, v2
    v3: i8 = const 255
    return v3
}
";
    assert_eq!(text::function(function), wanted);
    let span = function.insts().next().unwrap().span;
    let Position { file, line, column } = module.sources.position(span);
    assert_eq!((file, line, column), ("f.ir", 4, 3));
    assert_eq!(
        module.sources.text(span),
        "fence local_fence, acq_rel, i32 2"
    );
}

fn error(text: &str) -> String {
    text::parse("t.ir", text, &[]).unwrap_err().to_string()
}

#[test]
fn errors_in_code_name_their_place_and_cause() {
    let unfinished = "expected `jump`, `branch`, `switch` or `return` to end the block";
    for (line, wanted) in [
        ("x: i32 = frob", "3:10: `frob` is no operation"),
        ("x: int = const 1", "3:4: expected one of bool, i8, i16,"),
        ("x: i8 = const 256", "3:15: expected a number that fits"),
        ("x: i8 = not x", "3:13: expected an earlier value"),
        ("p: i8 = const 1", "3:1: `p` is defined twice"),
        ("jump nowhere", "3:6: there is no block `nowhere`"),
        ("declare f", "3:9: expected the label of a variable"),
        ("x: f32 = native \"sin\"", "3:17: there is no native"),
        ("fence é", "3:7: expected an earlier value"),
        ("next:", &format!("3:1: {unfinished}, but found `next`")),
        ("fence", &format!("4:1: {unfinished}, but found `}}`")),
    ] {
        let found = error(&format!("fn f {{\nentry(p: ptr):\n{line}\n}}"));
        assert!(found.starts_with(&format!("t.ir:{wanted}")), "{found}");
    }
}

#[test]
fn errors_in_definitions_name_their_place_and_cause() {
    let deep = format!("var v: local {} int", "*local ".repeat(100_000));
    for (text, wanted) in [
        ("function f", "1:1: `function` starts no definition"),
        ("var v: local int\nvar v: local int", "2:5: `v` is defined"),
        ("var v: local int5", "1:14: expected a type"),
        ("var v: local [2 x s]\nstruct s", "1:20: expected `stride`"),
        ("var v: local int = \"\\q\"", "1:20: expected a string with"),
        ("file a \"a\" {\n\"\"\n}\nbuild @a 2:1", "has no line 2"),
        ("fn f {\nentry:\n", "but found the end of the text"),
        (&deep, "types nest more than 512 deep"),
    ] {
        let found = error(text);
        assert!(found.contains(wanted), "{found}");
    }
}

#[test]
fn places_have_lines_and_columns_with_or_without_text() {
    let mut sources = Sources::default();
    let seen = sources.add("seen.cl", "é\n日本 x\n");
    let unseen = sources.add_without_text("unseen.cpp");
    let found = |file: FileId, line, column| {
        let span = sources.span_at(file, line, column)?;
        let position = sources.position(span);
        Some((position.line, position.column))
    };
    assert_eq!(sources.span_at(seen, 2, 4).unwrap().start, 10);
    assert_eq!(found(seen, 2, 4), Some((2, 4)));
    assert_eq!(found(seen, 1, 99), Some((1, 2)));
    assert_eq!(found(seen, 4, 1), None);
    assert_eq!(found(unseen, 70_000, 123), Some((70_000, 123)));
    assert_eq!(found(unseen, 0, 1), None);
    assert!(!sources[unseen].has_text());
    assert_eq!(sources[unseen].line_text(69_999), "");
}
