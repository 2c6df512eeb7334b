//! Rewrites a source so that it records what each statement computes.
//!
//! Text is only ever inserted, and never a line break: a statement reaches the compiler as the user
//! wrote it, on its own line. Every function gets one more parameter, the trace.

use std::collections::{BTreeMap, BTreeSet};

use clstep_ir::{FileId, Function, Module, Op, Scalar, Span, Ty, Type, TypeId};
use clstep_launch::Layout;

use super::tokens::{Token, has_comma_operator, is_word, leading_word, tokens};

/// The words before the first work-item's records: the first id and the size of the box of
/// work-items that record, how many records each has room for, and 64 cache lines of waste.
pub(super) const HEADER_WORDS: usize = 8 + 64 * 8;

/// Each work-item's part is a count, and then pairs of a point and its value. One that does not
/// record writes zeros to the waste: with a branch here, PoCL 3.1 crashes on kernels with barriers.
const RECORDER: &str = "\
void clstep_note(global ulong *clstep_t, uint clstep_point, ulong clstep_bits) {
    ulong clstep_x = get_global_id(0) - clstep_t[0], clstep_y = get_global_id(1) - clstep_t[1];
    ulong clstep_z = get_global_id(2) - clstep_t[2];
    ulong clstep_on = (clstep_x < clstep_t[3]) & (clstep_y < clstep_t[4]) & (clstep_z < clstep_t[5]);
    ulong clstep_item = (clstep_z * clstep_t[4] + clstep_y) * clstep_t[3] + clstep_x;
    ulong clstep_waste = 8 + (get_group_id(0) + 5 * get_group_id(1)) % 64 * 8;
    ulong clstep_own = HEADER_WORDS + clstep_item * (1 + 2 * clstep_t[6]) - clstep_waste;
    ulong clstep_count = clstep_t[clstep_waste + clstep_on * clstep_own];
    clstep_on &= clstep_count < clstep_t[6];
    global ulong *clstep_at = clstep_t + clstep_waste + clstep_on * clstep_own;
    clstep_at[0] = clstep_on * (clstep_count + 1);
    clstep_at += clstep_on * 2 * clstep_count;
    clstep_at[1] = clstep_on * clstep_point;
    clstep_at[2] = clstep_on * clstep_bits;
}
#line 1
";

/// Larger structs and arrays are recorded only where they are assigned member by member.
const MAX_SLOTS: usize = 16;

/// What one record stands for.
pub(super) struct Point {
    pub statement: Span,
    pub kind: PointKind,
}

pub(super) enum PointKind {
    /// The record holds this expression's value, as a `long`, a `float` or a `double`.
    Value(String, Scalar),
    /// A condition is about to be tested.
    Decision,
    Barrier,
}

pub(super) struct Instrumented {
    pub text: String,
    pub points: Vec<Point>,
    /// False if macros or includes hide some statements.
    pub is_complete: bool,
}

pub(super) fn instrument(module: &Module, file: FileId) -> Instrumented {
    let text = &*module.sources[file].text;
    let mut editor = Editor {
        module,
        text,
        edits: Vec::new(),
        points: Vec::new(),
        is_complete: true,
    };
    let mut names = BTreeSet::new();
    for function in module
        .functions
        .values()
        .filter(|function| !function.is_builtin)
    {
        if function.span.file == file && module.sources.text(function.span) == function.name {
            names.insert(function.name.as_str());
            editor.function(function);
        } else {
            editor.is_complete = false;
        }
    }
    editor.pass_trace(&names);

    let Editor {
        mut edits,
        points,
        is_complete,
        ..
    } = editor;
    edits.sort_by_key(|edit| edit.at);
    let (mut rewritten, mut done) = (
        RECORDER.replace("HEADER_WORDS", &HEADER_WORDS.to_string()),
        0,
    );
    for Edit {
        at,
        removed,
        inserted,
    } in edits
    {
        rewritten.extend([text.get(done..at).unwrap_or_default(), &inserted]);
        done = done.max(at + removed);
    }
    Instrumented {
        text: rewritten + &text[done..],
        points,
        is_complete,
    }
}

struct Edit {
    at: usize,
    removed: usize,
    inserted: String,
}

struct Editor<'a> {
    module: &'a Module,
    text: &'a str,
    edits: Vec<Edit>,
    points: Vec<Point>,
    is_complete: bool,
}

/// What a statement does.
#[derive(Default)]
struct Effects {
    /// Each lvalue, with its type and its count of lanes.
    stores: BTreeMap<Span, (Ty, usize)>,
    declared: Vec<(String, TypeId)>,
    is_barrier: bool,
}

/// An expression, and the type that it is recorded as.
type Number = (String, Scalar);

impl Editor<'_> {
    fn function(&mut self, function: &Function) {
        let marks = function
            .insts()
            .filter(|inst| matches!(inst.op, Op::Statement(_)));
        let mut spans: Vec<Span> = marks.map(|inst| inst.span).collect();
        // The mark of a loop with no condition covers its whole body.
        spans.retain(|span| {
            *span != function.span && leading_word(self.module.sources.text(*span)) != "for"
        });
        spans.sort();
        // Statements that share text come from one macro.
        let overlaps =
            |a: Option<&Span>, b: Option<&Span>| a.zip(b).is_some_and(|(a, b)| a.end > b.start);
        let is_alone = |&at: &usize| {
            spans[at].file == function.span.file
                && !overlaps(spans.get(at.wrapping_sub(1)), spans.get(at))
                && !overlaps(spans.get(at), spans.get(at + 1))
        };
        let mut statements: BTreeMap<Span, Effects> = (0..spans.len())
            .filter(is_alone)
            .map(|at| (spans[at], Effects::default()))
            .collect();
        self.is_complete &= statements.len() == spans.len();

        for inst in function.insts() {
            let latest = Span {
                end: u32::MAX,
                ..inst.span
            };
            let around = statements.range_mut(..=latest).next_back();
            let Some((_, effects)) =
                around.filter(|(span, _)| span.file == inst.span.file && inst.span.end <= span.end)
            else {
                continue;
            };
            match inst.op {
                Op::Store(_) => {
                    effects
                        .stores
                        .entry(inst.span)
                        .or_insert((function.values[inst.args[1]], 0))
                        .1 += inst.args.len() - 1
                }
                Op::Barrier(_) => effects.is_barrier = true,
                _ => {}
            }
        }
        for variable in self
            .module
            .variables
            .values()
            .filter(|variable| !variable.name.is_empty())
        {
            let around = statements
                .range_mut(
                    ..=Span {
                        end: u32::MAX,
                        ..variable.span
                    },
                )
                .next_back();
            if let Some((span, effects)) = around.filter(|(span, _)| {
                span.file == variable.span.file && variable.span.end <= span.end
            }) {
                let rest = self
                    .text
                    .get(variable.span.end as usize..span.end as usize)
                    .unwrap_or_default();
                let has_value = rest
                    .find(['=', ',', ';'])
                    .is_some_and(|at| rest[at..].starts_with('='));
                effects
                    .declared
                    .extend(has_value.then(|| (variable.name.clone(), variable.ty)));
                effects.stores.clear();
            }
        }
        for (span, effects) in statements {
            self.statement(function, span, &effects);
        }
    }

    fn statement(&mut self, function: &Function, span: Span, effects: &Effects) {
        let (start, end) = (span.start as usize, span.end as usize);
        let (text, before, after) = (
            &self.text[start..end],
            self.text[..start].trim_end(),
            self.text[end..].trim_start(),
        );
        let is_clause = before.ends_with('(');
        if !text.ends_with(';') {
            if before.ends_with(';') && after.starts_with(')') {
                let notes = self.stores(span, effects);
                self.insert(end, notes.iter().map(|note| format!(", {note}")).collect());
            } else if (is_clause || before.ends_with(';')) && after.starts_with([')', ';']) {
                let note = self.note(span, PointKind::Decision);
                self.insert(start, format!("{note}, "));
            } else {
                self.is_complete = false;
            }
        } else if leading_word(text) == "return" {
            let Some(ty) = function.return_type else {
                return;
            };
            let (name, numbers) = (
                self.module.types.name(ty),
                self.numbers("clstep_result", ty),
            );
            if !numbers.is_empty() && !name.contains('(') {
                let notes: String = self
                    .values(span, numbers)
                    .iter()
                    .map(|note| format!(" {note};"))
                    .collect();
                // A comma operator would end the initialiser.
                let [open, close] = if has_comma_operator(text) {
                    ["(", ")"]
                } else {
                    [""; 2]
                };
                self.edits.push(Edit {
                    at: start,
                    removed: "return".len(),
                    inserted: format!("{{ {name} clstep_result ={open}"),
                });
                self.insert(end - 1, close.into());
                self.insert(end, format!("{notes} return clstep_result; }}"));
            }
        } else if effects.declared.is_empty() {
            let mut notes = self.stores(span, effects);
            notes.extend(
                effects
                    .is_barrier
                    .then(|| self.note(span, PointKind::Barrier)),
            );
            if is_clause {
                self.insert(
                    end - 1,
                    notes.iter().map(|note| format!(", {note}")).collect(),
                );
            } else {
                let is_followed = !notes.is_empty();
                self.insert(start, if is_followed { "{ " } else { "" }.into());
                self.note_assignment(span, effects);
                if is_followed {
                    self.insert(end, format!(" {}; }}", notes.join("; ")));
                }
            }
        } else if !is_clause {
            let numbers = effects
                .declared
                .iter()
                .flat_map(|(name, ty)| self.numbers(name, *ty))
                .collect();
            let notes = self.values(span, numbers);
            self.insert(end, notes.iter().map(|note| format!(" {note};")).collect());
        }
    }

    /// Records the value of a statement such as `*p++ = x;`, whose target cannot be read back.
    fn note_assignment(&mut self, statement: Span, effects: &Effects) {
        let (start, end) = (statement.start as usize, statement.end as usize);
        if has_comma_operator(&self.text[start..end]) {
            return;
        }
        let is_target = |span: &Span| {
            let after = self.text[span.end as usize..].trim_start();
            span.start == statement.start && after.starts_with('=')
        };
        let Some((target, &(ty, 1))) = effects.stores.iter().find(|(span, _)| is_target(span))
        else {
            return;
        };
        let Some(scalar) = recorded_as(ty) else {
            return;
        };
        let target = self.module.sources.text(*target).to_owned();
        let mut points = self
            .points
            .iter()
            .rev()
            .take_while(|it| it.statement == statement);
        if points.any(|it| matches!(&it.kind, PointKind::Value(text, _) if *text == target)) {
            return;
        }
        let note = self.note(statement, PointKind::Value(target.clone(), scalar));
        let (before, after) = note.rsplit_once(&target).expect("a note holds its value");
        self.insert(start, format!("{before}("));
        self.insert(end - 1, format!("){after}"));
    }

    /// Notes that read back what the statement assigned, where that has no effect of its own.
    fn stores(&mut self, statement: Span, effects: &Effects) -> Vec<String> {
        let mut numbers = Vec::new();
        for (span, &(ty, lanes)) in &effects.stores {
            let (start, end) = (span.start as usize, span.end as usize);
            let (lvalue, after) = (&self.text[start..end], self.text[end..].trim_start());
            let steps = |text: &str| ["++", "--"].iter().any(|step| text.contains(step));
            let is_assigned = after
                .trim_start_matches(|c| "+-*/%&|^<>".contains(c))
                .starts_with('=')
                || after.get(..2).is_some_and(steps)
                || self.text[..start]
                    .trim_end()
                    .get(self.text[..start].trim_end().len().saturating_sub(2)..)
                    .is_some_and(steps);
            let calls = |word: &str| {
                word.starts_with("atom")
                    || self
                        .module
                        .functions
                        .values()
                        .any(|f| !f.is_builtin && f.name == word)
            };
            let is_pure = !steps(lvalue)
                && !lvalue.contains(['=', '\n'])
                && !lvalue.split(|c| !is_word(c)).any(calls);
            self.is_complete &= is_assigned || clstep_builtins::is_builtin(leading_word(lvalue));
            let Some(scalar) = recorded_as(ty).filter(|_| is_assigned && is_pure) else {
                continue;
            };
            numbers.extend((0..lanes).map(|lane| match lanes {
                1 => (lvalue.to_owned(), scalar),
                _ => (format!("({lvalue}).s{lane:x}"), scalar),
            }));
        }
        self.values(statement, numbers)
    }

    /// The numbers in a variable. Addresses are left out, since they are bound to differ.
    fn numbers(&self, name: &str, ty: TypeId) -> Vec<Number> {
        let (types, layout) = (&self.module.types, Layout::of(&self.module.types, ty));
        let may_hold_address = layout.slots.iter().any(|slot| slot.scalar == Scalar::ULong);
        let is_recorded = match types.resolve(ty) {
            Type::Scalar(_) | Type::Vector(..) | Type::Enum(_) => true,
            Type::Record(_) | Type::Array { .. } => {
                layout.slots.len() <= MAX_SLOTS
                    && !may_hold_address
                    && !layout.slots[0].member.is_empty()
            }
            _ => false,
        };
        let number = |slot: &clstep_launch::Slot| {
            let scalar = match slot.scalar {
                Scalar::Half | Scalar::Float => Scalar::Float,
                Scalar::Double | Scalar::ULong => slot.scalar,
                _ => Scalar::Long,
            };
            (format!("{name}{}", slot.member), scalar)
        };
        layout
            .slots
            .iter()
            .filter(|_| is_recorded)
            .map(number)
            .collect()
    }

    fn values(&mut self, statement: Span, numbers: Vec<Number>) -> Vec<String> {
        numbers
            .into_iter()
            .map(|(text, scalar)| self.note(statement, PointKind::Value(text, scalar)))
            .collect()
    }

    /// The call that records a new point.
    fn note(&mut self, statement: Span, kind: PointKind) -> String {
        let value = match &kind {
            PointKind::Value(text, Scalar::Float) => format!("as_uint((float)({text}))"),
            PointKind::Value(text, Scalar::Double) => format!("as_ulong({text})"),
            PointKind::Value(text, _) => format!("(long)({text})"),
            PointKind::Decision | PointKind::Barrier => "0".into(),
        };
        self.points.push(Point { statement, kind });
        format!(
            "clstep_note(clstep_trace, {}, {value})",
            self.points.len() - 1
        )
    }

    fn insert(&mut self, at: usize, inserted: String) {
        self.edits.push(Edit {
            at,
            removed: 0,
            inserted,
        });
    }

    /// Adds the trace to each declaration and each call of these functions.
    fn pass_trace(&mut self, names: &BTreeSet<&str>) {
        // For each open parenthesis, the token after it if it starts such a list.
        let (mut open, mut depth) = (Vec::new(), 0);
        let tokens = tokens(self.text);
        for (index, token) in tokens.iter().enumerate() {
            match token.text {
                "{" if !token.is_in_directive => depth += 1,
                "}" if !token.is_in_directive => depth -= 1,
                "(" => open.push(
                    (index > 0 && names.contains(tokens[index - 1].text)).then_some(index + 1),
                ),
                ")" => {
                    let Some(first) = open.pop().flatten() else {
                        continue;
                    };
                    let trace = if depth == 0 && !token.is_in_directive {
                        "global ulong *clstep_trace"
                    } else {
                        "clstep_trace"
                    };
                    self.edits.push(match &tokens[first..index] {
                        [] => Edit {
                            at: token.at,
                            removed: 0,
                            inserted: trace.into(),
                        },
                        [
                            Token {
                                text: "void", at, ..
                            },
                        ] => Edit {
                            at: *at,
                            removed: "void".len(),
                            inserted: trace.into(),
                        },
                        _ => Edit {
                            at: token.at,
                            removed: 0,
                            inserted: format!(", {trace}"),
                        },
                    });
                }
                _ => {}
            }
        }
    }
}

/// Addresses are not recorded, since they are bound to differ.
fn recorded_as(ty: Ty) -> Option<Scalar> {
    match ty {
        Ty::Ptr => None,
        Ty::F32 => Some(Scalar::Float),
        Ty::F64 => Some(Scalar::Double),
        _ => Some(Scalar::Long),
    }
}
