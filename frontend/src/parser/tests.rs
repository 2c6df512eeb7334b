use super::*;
use crate::ast::*;
use crate::includes::Includes;
use crate::options::Options;
use crate::target::Target;

fn parse_text(text: &str) -> (Context, Ast) {
    let mut cx = Context::new(&Options::default(), &Target::default());
    let tokens = cx.preprocess("k.cl", text, &Includes::nothing()).tokens;
    let ast = parse_unit(&mut cx, &tokens);
    (cx, ast)
}

#[track_caller]
fn accept(text: &str) -> (Context, Ast) {
    let (cx, ast) = parse_text(text);
    assert_eq!(cx.log(), "");
    (cx, ast)
}

/// Checks each error as `line:column: message`.
#[track_caller]
fn check_errors(text: &str, expected: &[&str]) {
    let (cx, _) = parse_text(text);
    let errors = cx.diagnostics.iter().map(|error| {
        let at = cx.sources.position(error.loc.span);
        format!("{}:{}: {}", at.line, at.column, error.message)
    });
    assert_eq!(errors.collect::<Vec<_>>(), expected);
}

/// An expression with its structure made plain. `T` is a type.
fn structure(text: &str) -> String {
    fn show(id: ExprId, ast: &Ast, cx: &Context) -> String {
        let sub = |id| show(id, ast, cx);
        match ast.exprs[id].kind {
            ExprKind::Unary(op, a) => format!("{op:?}({})", sub(a)),
            ExprKind::Binary(op, a, b) => format!("{op:?}({}, {})", sub(a), sub(b)),
            ExprKind::Assign(_, a, b) => format!("Assign({}, {})", sub(a), sub(b)),
            ExprKind::Cast(_, a) => format!("Cast({})", sub(a)),
            ExprKind::Conditional {
                condition,
                otherwise,
                ..
            } => format!("If({}, {})", sub(condition), sub(otherwise)),
            _ => cx.sources.text(ast.exprs[id].loc.span).to_owned(),
        }
    }
    let (mut cx, mut ast) = accept("");
    let tokens = cx.preprocess_snippet("probe", text, cx.macros.generation());
    let typedef = cx.names.intern("T");
    match parse_expression(&mut cx, &tokens, &mut ast, &|name| name == typedef) {
        Some(id) => show(id, &ast, &cx),
        None => cx
            .diagnostics
            .iter()
            .map(|error| error.message.clone())
            .collect(),
    }
}

#[test]
fn precedence_and_associativity() {
    assert_eq!(structure("a - b - c * d"), "Sub(Sub(a, b), Mul(c, d))");
    assert_eq!(
        structure("a || b && c | d ^ e & f"),
        "Or(a, And(b, BitOr(c, BitXor(d, BitAnd(e, f)))))"
    );
    assert_eq!(
        structure("a == b < c << d + e"),
        "Eq(a, Lt(b, Shl(c, Add(d, e))))"
    );
    assert_eq!(
        structure("a = b += c ? 1 : d ? 2 : e"),
        "Assign(a, Assign(b, If(c, If(d, e))))"
    );
    assert_eq!(
        structure("-a[1]++ * sizeof(T) * b"),
        "Mul(Mul(Minus(PostIncrement(a[1])), sizeof(T)), b)"
    );
}

#[test]
fn a_type_name_makes_a_cast() {
    assert_eq!(structure("(T) - a"), "Cast(Minus(a))");
    assert_eq!(structure("(t) - a"), "Sub((t), a)");
    assert_eq!(structure("(float4)(1, a).x"), "Cast((1, a).x)");
}

#[test]
fn a_lone_expression_must_be_whole() {
    assert_eq!(structure(" "), "there is no expression");
    assert_eq!(
        structure("a +"),
        "expected an expression, found the end of the input"
    );
    assert_eq!(
        structure("1 b"),
        "expected the end of the expression, found 'b'"
    );
}

#[test]
fn typedef_names_obey_scopes() {
    // `T = 1` parses only where T is a variable, and `T x` only where it is a type.
    for text in [
        "void f() { { int T; T = 1; } T x; }",
        "void f() { T T; T = 1; } T x;",
        "void f() { int a, *T = &T; T = 1; }",
        "void f(unsigned T) { T = 1; } T g(int T); T x;",
        "void f() { for (int T = 0; T < 1; T++) T = 1; { T x; } T y; }",
        "void f() { enum { T } e; e = T; } T x;",
        "struct T { T T; T x; }; void f(struct T s) { T x = s.T; T: goto T; }",
        "void f() { typedef T U; U x; } int U; void g() { U = 1; }",
        "void f(int (T), int (uint)); void g() { int uint; uint = 1; } uint x;",
    ] {
        accept(&format!("typedef int T; {text}"));
    }
}

#[test]
fn declarators_read_from_the_name_outwards() {
    let (_, ast) = accept("int *const (*a[2])[3];");
    let derived = &ast.decls.values().next().unwrap().declarators[0].derived;
    use Derived::{Array, Pointer};
    let [Array(_), Pointer(a), Array(_), Pointer(b)] = &derived[..] else {
        panic!("{derived:?}")
    };
    assert_eq!((a.len(), b.len()), (0, 1));
}

#[test]
fn else_belongs_to_the_nearest_if() {
    let (cx, ast) = accept("void f() { if (a) while (b) if (c) d; else e; }");
    let with_else = ast.stmts.values().filter(|it| {
        matches!(
            it.kind,
            StmtKind::If {
                otherwise: Some(_),
                ..
            }
        )
    });
    assert!(
        with_else
            .map(|it| cx.sources.text(it.loc.span))
            .eq(["if (c) d; else e;"])
    );
}

#[test]
fn extensions_that_kernels_use() {
    accept(
        r#"
        ;typedef struct __attribute__((packed, aligned(sizeof(int)))) s { union { int a; };; } __attribute__(()) S;
        enum e { A = 1L << 40, B, };
        __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float4))) kernel void k(
            global int *restrict __attribute__((aligned(4))) p, int a[static const 2], ...);
        _Static_assert(1, "a" "b");
        inline int f(int asm) __attribute__((const, overloadable)) {
            S s = { .a = 1, [0 ... 2].b = { }, }, *t = &(S){ 0 };
            __extension__ typeof(s) u = ({ s; });
            __attribute__((opencl_unroll_hint(2))) for (;;) switch (asm) {
                case 1 ... 2: do { case 3: default: __attribute__((fallthrough)); } while (0);
            }
            asm volatile("add %0, %1;" : "=r"(asm) : [x] "r"(1), "r"(2) : "memory");
            __asm__("nop" ::: "cc");
            return _Generic(1, int: 1, default: 2) ?: vec_step(int2) + __builtin_offsetof(S, a.b[1]);
        };"#,
    );
}

#[test]
fn labels_need_no_statement() {
    accept("void f() { switch (1) { case 0: a: int x = 1; case 1: default: } }");
}

#[test]
fn a_missing_type_is_int() {
    let warning = "this declaration has no type, so 'int' is assumed";
    check_errors(
        "void f(const n) { const m = n; }",
        &[&format!("1:8: {warning}"), &format!("1:19: {warning}")],
    );
}

#[test]
fn one_build_reports_each_mistake_once() {
    let text = "\
struct s { int a b; int c; };
flot g(void) { return 1; }
void f(global flot *p) { }
void h(void) {
    int a[] = { 1 2 }, b = 1
    a = 1;
    for (int i = 0 i < 1; i++) { a = 2; }
    if (a +) { a = 3; }
    else { a = 0x; }
    flot x = 1;
    int local = 2;
    a = \u{201c}a;
}
";
    check_errors(
        text,
        &[
            "1:18: expected ';', found 'b'",
            "2:1: unknown type name 'flot'",
            "3:15: unknown type name 'flot'",
            "5:19: expected ',' or '}', found '2'",
            "5:29: expected ';' after '1'",
            "7:20: expected ';', found 'i'",
            "8:12: expected an expression, found ')'",
            "9:16: '0x' is not a valid number",
            "10:5: unknown type name 'flot'",
            "11:9: 'local' is a keyword of OpenCL C, and cannot be used as a name",
            "12:9: the character '\u{201c}' (U+201C) cannot stand in a program",
        ],
    );
}

#[test]
fn input_that_ends_too_soon() {
    check_errors(
        "void f() {\n  if (1) {\n}",
        &["1:10: this '{' is never closed"],
    );
    check_errors("int a", &["1:6: expected ';', found the end of the input"]);
    check_errors("int a; /* b\n", &["1:8: this comment never ends"]);
    check_errors(
        "int a = \"b;\n",
        &["1:9: the closing \" is missing from this line"],
    );
}

#[test]
fn an_error_shows_the_macros_that_it_came_through() {
    let (cx, _) = parse_text(
        "#define INNER(x) (x + )\n#define OUTER INNER(1)\n#line 20 \"app.py\"\nint a = OUTER;",
    );
    let expected = "\
error: expected an expression, found ')'
   --> app.py:20:9
   |
20 | int a = OUTER;
   |         ^^^^^
   |
   --> k.cl:2:15
   |
 2 | #define OUTER INNER(1)
   |               ----- expanded from macro 'OUTER'
   |
   --> k.cl:1:23
   |
 1 | #define INNER(x) (x + )
   |                       - expanded from macro 'INNER'

";
    assert_eq!(cx.log(), expected);
}

#[test]
fn an_error_on_line_zero_can_be_shown() {
    let (cx, _) = parse_text("#line 0\nint;)");
    assert!(cx.log().contains("int;)"));
}

#[test]
fn excessive_depth_gets_one_short_error() {
    for (repeated, count, expected) in [
        ("(", 200_000, "brackets are nested"),
        ("1 + ", 65_536, "nested or chained"),
        ("!", 200_000, "nested or chained"),
        ("if (1); else ", 20_000, "nested or chained"),
    ] {
        let (cx, _) = parse_text(&format!("void f() {{ {}1; }}", repeated.repeat(count)));
        let log = cx.log();
        assert!(log.contains(expected) && log.len() < 1000, "{log}");
        assert_eq!(cx.diagnostics.iter().count(), 1);
    }
}

#[test]
fn excessive_length_gets_one_error() {
    let specifiers = format!("{}int a, b;", "const ".repeat(300));
    check_errors(
        &specifiers,
        &["1:1537: this declaration has more than 256 specifiers"],
    );
    let strings = format!(
        "#define S \"{}\"\nconstant char a[] = S S S S S;",
        "a".repeat(1 << 20)
    );
    check_errors(
        &strings,
        &["2:21: the string literals exceed the limit of 4 MiB"],
    );
}

#[test]
fn long_lists_are_not_deep() {
    accept(&format!(
        "int a[] = {{ {} }}; void f() {{ {} }}",
        "1,".repeat(70_000),
        "a;".repeat(70_000)
    ));
}
