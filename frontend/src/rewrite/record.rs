//! Rewrites a source so that it records what each statement computes.
//!
//! Text is only added, and never a line break, so that a statement reaches the compiler as the user
//! wrote it and on its own line. Every function gets one more parameter: the buffer that
//! [`Trace`](super::Trace) describes. Addresses are not recorded, since they always differ.

use std::collections::BTreeSet;

use clstep_ir::{FileId, Function, Module, Scalar, Span, Ty, Type, TypeId, Types};

use super::edits::Edits;
use super::statements::{Effects, Statements};
use super::trace;
use super::written::{Token, Written};
use crate::lexer::TokenKind::{
    self, Assign, Decrement, Increment, LeftBrace, LeftParen, RightBrace, RightParen, Semicolon,
};

/// Structs and arrays with more numbers are recorded only where a member is assigned.
const MAX_NUMBERS: usize = 16;
/// The variable that holds a returned value while it is recorded.
const RESULT: &str = "clstep_result";

/// A source that records its values.
pub struct Recorder {
    pub text: String,
    pub points: Vec<Point>,
    /// False if macros or includes hide some statements.
    pub is_complete: bool,
}

/// What one record stands for.
pub struct Point {
    pub statement: Span,
    pub kind: PointKind,
}

#[derive(Debug, PartialEq, Eq)]
pub enum PointKind {
    /// The record holds the value of what is so named, as a 64-bit integer, a float or a double.
    Value(String, Scalar),
    /// A condition is about to be tested.
    Decision,
    Barrier,
}

/// Rewrites one of the files that `module` was compiled from.
pub fn record_values(module: &Module, file: FileId) -> Recorder {
    let text = &*module.sources[file].text;
    let mut editor = Editor {
        module,
        written: &Written::new(file, text),
        edits: Edits::default(),
        points: Vec::new(),
        is_complete: true,
    };
    let mut names = BTreeSet::new();
    for function in module.functions.values().filter(|it| !it.is_builtin) {
        // A macro that defines a function has the span of its name.
        if function.span.file != file || module.sources.text(function.span) != function.name {
            editor.is_complete = false;
            continue;
        }
        names.insert(function.name.as_str());
        let statements = Statements::of(module, function, editor.written);
        editor.is_complete &= statements.is_complete;
        for (&span, effects) in &statements.found {
            editor.statement(function, span, effects);
        }
    }
    let written = editor.written;
    editor.pass_trace(&names, &written.code, false);
    for directive in &written.directives {
        editor.pass_trace(&names, directive, true);
    }
    Recorder {
        text: trace::recorder() + &editor.edits.apply(text),
        points: editor.points,
        is_complete: editor.is_complete,
    }
}

struct Editor<'a> {
    module: &'a Module,
    written: &'a Written<'a>,
    edits: Edits,
    points: Vec<Point>,
    is_complete: bool,
}

/// An expression, and the type that it is recorded as.
type Recorded = (String, Scalar);

impl Editor<'_> {
    fn statement(&mut self, function: &Function, span: Span, effects: &Effects) {
        let last = self.written.within(span).last().map(|token| token.kind);
        let starts_for = self.written.before(span) == Some(LeftParen);
        if last != Some(Semicolon) {
            self.condition_or_step(span, effects);
        } else if self.written.first_word(span) == "return" {
            self.return_statement(function, span);
        } else if effects.declared.is_empty() {
            self.expression_statement(span, effects, starts_for);
        } else if !starts_for {
            let declared = effects.declared.iter();
            let numbers = declared.flat_map(|(name, ty)| numbers_in(&self.module.types, name, *ty));
            let notes = self.note_values(span, numbers.collect());
            self.edits.insert(span.end, as_statements(&notes));
        }
    }

    fn condition_or_step(&mut self, span: Span, effects: &Effects) {
        match (self.written.before(span), self.written.after(span)) {
            (Some(Semicolon), Some(RightParen)) => {
                let notes = self.note_stores(span, effects);
                self.edits.insert(span.end, as_operands(&notes));
            }
            (Some(LeftParen | Semicolon), Some(RightParen | Semicolon)) => {
                let note = self.note(span, PointKind::Decision, "0");
                self.edits.insert(span.start, format!("{note}, "));
            }
            // It ends inside a macro.
            _ => self.is_complete = false,
        }
    }

    fn return_statement(&mut self, function: &Function, span: Span) {
        let Some(ty) = function.return_type else {
            return;
        };
        let type_name = self.module.types.name(ty);
        let numbers = numbers_in(&self.module.types, RESULT, ty);
        // A name with a parenthesis is that of an anonymous type, which cannot be declared.
        if numbers.is_empty() || type_name.contains('(') {
            return;
        }
        let notes = as_statements(&self.note_values(span, numbers));
        // A comma operator would end the initialiser.
        let [open, close] = match self.written.has_comma_operator(span) {
            true => ["(", ")"],
            false => ["", ""],
        };
        let keyword = self.written.within(span)[0].span;
        self.edits
            .replace(keyword, format!("{{ {type_name} {RESULT} ={open}"));
        self.edits.insert(span.end - 1, close);
        self.edits
            .insert(span.end, format!("{notes} return {RESULT}; }}"));
    }

    fn expression_statement(&mut self, span: Span, effects: &Effects, starts_for: bool) {
        let mut notes = self.note_stores(span, effects);
        if effects.is_barrier {
            notes.push(self.note(span, PointKind::Barrier, "0"));
        }
        if starts_for {
            return self.edits.insert(span.end - 1, as_operands(&notes));
        }
        if !notes.is_empty() {
            self.edits.insert(span.start, "{ ");
            self.edits.insert(span.end, as_statements(&notes) + " }");
        }
        self.note_assignment(span, effects);
    }

    /// Records the value of a statement such as `*p++ = x;`, whose target cannot be read back.
    fn note_assignment(&mut self, statement: Span, effects: &Effects) {
        let is_target =
            |span: Span| span.start == statement.start && self.written.after(span) == Some(Assign);
        let mut stores = effects.stores.iter();
        if let Some((&target, &(ty, 1))) = stores.find(|(span, _)| is_target(**span))
            && let Some(scalar) = recorded_as(ty)
            && !effects.is_repeatable(target)
            && !self.written.has_comma_operator(statement)
        {
            let kind = PointKind::Value(self.written.spell(target), scalar);
            let (call, [open, close]) = (self.open_note(statement, kind), to_bits(scalar));
            self.edits.insert(statement.start, format!("{call}{open}"));
            self.edits.insert(statement.end - 1, format!("{close})"));
        }
    }

    /// Notes that read back what a statement has assigned.
    fn note_stores(&mut self, statement: Span, effects: &Effects) -> Vec<String> {
        let mut numbers = Vec::new();
        for (&span, &(ty, lanes)) in &effects.stores {
            let is_assigned = self.written.after(span).is_some_and(assigns)
                || matches!(self.written.before(span), Some(Increment | Decrement));
            // Any other store is a built-in's, such as `vstore4`, or else hidden in a macro.
            self.is_complete &=
                is_assigned || clstep_builtins::is_builtin(self.written.first_word(span));
            if let Some(scalar) = recorded_as(ty)
                && is_assigned
                && effects.is_repeatable(span)
            {
                let lvalue = self.written.spell(span);
                numbers.extend((0..lanes).map(|lane| match lanes {
                    1 => (lvalue.clone(), scalar),
                    _ => (format!("({lvalue}).s{lane:x}"), scalar),
                }));
            }
        }
        self.note_values(statement, numbers)
    }

    fn note_values(&mut self, statement: Span, numbers: Vec<Recorded>) -> Vec<String> {
        let notes = numbers.into_iter().map(|(expression, scalar)| {
            let kind = PointKind::Value(expression.replace(RESULT, "the result"), scalar);
            let [open, close] = to_bits(scalar);
            self.note(statement, kind, &format!("{open}{expression}{close}"))
        });
        notes.collect()
    }

    /// Adds a point, and gives the call that records these bits for it.
    fn note(&mut self, statement: Span, kind: PointKind, bits: &str) -> String {
        format!("{}{bits})", self.open_note(statement, kind))
    }

    /// The same call, up to its last argument.
    fn open_note(&mut self, statement: Span, kind: PointKind) -> String {
        self.points.push(Point { statement, kind });
        format!("clstep_note(clstep_trace, {}, ", self.points.len() - 1)
    }

    /// Adds the trace to each declaration and each call of the named functions.
    fn pass_trace(&mut self, names: &BTreeSet<&str>, tokens: &[Token], is_directive: bool) {
        // For each open parenthesis that follows one of the names, the token after it.
        let mut open: Vec<Option<usize>> = Vec::new();
        let mut braces = 0;
        for (at, token) in tokens.iter().enumerate() {
            match token.kind {
                LeftBrace => braces += 1,
                RightBrace => braces -= 1,
                LeftParen => {
                    let is_named = at > 0 && names.contains(tokens[at - 1].text);
                    open.push(is_named.then_some(at + 1));
                }
                RightParen if let Some(Some(first)) = open.pop() => {
                    let trace = match braces == 0 && !is_directive {
                        true => "global ulong *clstep_trace",
                        false => "clstep_trace",
                    };
                    match &tokens[first..at] {
                        [] => self.edits.insert(token.span.start, trace),
                        [only] if only.text == "void" => self.edits.replace(only.span, trace),
                        _ => self.edits.insert(token.span.start, format!(", {trace}")),
                    }
                }
                _ => {}
            }
        }
    }
}

fn as_statements(notes: &[String]) -> String {
    notes.iter().map(|note| format!(" {note};")).collect()
}

/// As further operands of the comma operator.
fn as_operands(notes: &[String]) -> String {
    notes.iter().map(|note| format!(", {note}")).collect()
}

/// Whether an operator changes the operand before it.
fn assigns(kind: TokenKind) -> bool {
    use TokenKind::*;
    let arithmetic = [
        StarAssign,
        SlashAssign,
        PercentAssign,
        PlusAssign,
        MinusAssign,
    ];
    let bitwise = [
        ShiftLeftAssign,
        ShiftRightAssign,
        AmpersandAssign,
        CaretAssign,
        BarAssign,
    ];
    matches!(kind, Assign | Increment | Decrement)
        || arithmetic.contains(&kind)
        || bitwise.contains(&kind)
}

/// The text around an expression that gives its bits as an integer.
fn to_bits(scalar: Scalar) -> [&'static str; 2] {
    match scalar {
        Scalar::Float => ["as_uint((float)(", "))"],
        Scalar::Double => ["as_ulong(", ")"],
        _ => ["(long)(", ")"],
    }
}

fn recorded_as(ty: Ty) -> Option<Scalar> {
    match ty {
        Ty::Ptr => None,
        Ty::F32 => Some(Scalar::Float),
        Ty::F64 => Some(Scalar::Double),
        _ => Some(Scalar::Long),
    }
}

/// The numbers in a variable; none if there are too many.
fn numbers_in(types: &Types, name: &str, ty: TypeId) -> Vec<Recorded> {
    let mut numbers = Vec::new();
    if types.size(ty) <= 8 * MAX_NUMBERS as u64 {
        add_numbers(types, name, ty, &mut numbers);
    }
    if numbers.len() > MAX_NUMBERS {
        numbers.clear();
    }
    numbers
}

fn add_numbers(types: &Types, name: &str, ty: TypeId, numbers: &mut Vec<Recorded>) {
    let widened = |scalar| match scalar {
        Scalar::Half | Scalar::Float => Scalar::Float,
        Scalar::Double | Scalar::ULong => scalar,
        _ => Scalar::Long,
    };
    match *types.resolve(ty) {
        // Empty structs may nest to any number of members.
        _ if types.size(ty) == 0 => {}
        Type::Scalar(scalar) => numbers.push((name.into(), widened(scalar))),
        Type::Enum(id) => numbers.push((name.into(), widened(types.enums[id].underlying))),
        Type::Vector(scalar, lanes) => {
            let lane_name = |lane: usize| match lanes {
                ..=4 => format!("{name}.{}", &"xyzw"[lane..=lane]),
                _ => format!("{name}.s{lane:x}"),
            };
            numbers.extend((0..lanes.into()).map(|lane| (lane_name(lane), widened(scalar))));
        }
        Type::Array {
            element, length, ..
        } => {
            for index in 0..length {
                add_numbers(types, &format!("{name}[{index}]"), element, numbers);
            }
        }
        Type::Record(id) => {
            let record = &types.records[id];
            // An initialiser sets only the first member of a union, unless it names another.
            let count = if record.is_union { 1 } else { usize::MAX };
            for field in record.fields.iter().take(count) {
                let member = field
                    .name
                    .as_ref()
                    .map_or(name.into(), |it| format!("{name}.{it}"));
                add_numbers(types, &member, field.ty, numbers);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Source, build};

    /// What the rewritten source records. It must compile, and miss no statement.
    fn points(text: &str) -> Vec<String> {
        let module = build(&Source::new("k.cl", text), &[])
            .product
            .unwrap()
            .module;
        let recorder = record_values(&module, FileId::default());
        let rebuilt = build(&Source::new("k.cl", &recorder.text), &[]);
        assert!(rebuilt.product.is_some(), "{}", rebuilt.log.plain);
        assert!(recorder.is_complete);
        let names = recorder.points.into_iter().map(|point| match point.kind {
            PointKind::Value(name, _) => name,
            other => format!("{other:?}"),
        });
        names.collect()
    }

    const SOURCE: &str = "
        int next ( void ) { return 1 , 2 ; }
        kernel void k ( global int * out ) {
            struct { int2 v ; global int * p ; } s = { 1 , out } ;
            int i ;
            for ( i = 0 ; i < 2 ; ++ i ) out [ i ] += s.v.y ;
            out [ next ( ) ] = 3 ;
            if ( i ) barrier ( 0 ) ;
        }";

    #[test]
    fn each_statement_is_recorded() {
        let expected = [
            "the result",
            "s.v.x",
            "s.v.y",
            "i",
            "Decision",
            "i",
            "out [ i ]",
            "out [ next ( ) ]",
            "Decision",
            "Barrier",
        ];
        assert_eq!(points(SOURCE), expected);
    }

    #[test]
    fn comments_change_nothing() {
        for comment in [" /* ( = , next( \" */ ", " // ; {\n"] {
            assert_eq!(points(&SOURCE.replace(' ', comment)), points(SOURCE));
        }
    }
}
