//! Moves a function's instructions from the disassembly to the source, and marks its statements.
//!
//! A module does not say where statements start. As in a native debugger, one starts wherever the
//! line changes, and at the head of each loop.

use clstep_ir::{
    Block, FileId, FuncId, Function, Graph, Inlined, Inst, Module, Op, ScopeId, Sources, Span,
    Terminator, Values,
};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Reader;
use super::extent::Line;
use super::locations::Locations;
use super::scopes::{Place, Scopes};
use super::values::Additions;

/// How far past its last statement a function's closing brace is sought, in lines.
const MOST_LINES_TO_BRACE: usize = 100;

/// For each block, the place of each instruction and then of its terminator.
type Places = SecondaryMap<Block, Vec<Option<Place>>>;

/// Equal for the places of one statement.
type Key = (FileId, usize, Inlined);

fn key(sources: &Sources, place: Place) -> Key {
    let line = sources[place.span.file].line_index(place.span.start);
    (place.span.file, line, place.inlined)
}

impl<'a> Reader<'a> {
    /// `is_stepped` asks for statements in a function that is not the user's.
    pub(super) fn place_code(
        &mut self,
        id: FuncId,
        scopes: &mut Scopes<'a>,
        locations: &Locations,
        additions: Additions,
        is_stepped: bool,
    ) {
        let empty = Function::new("", Span::default(), &[], &[]);
        let head = self.module.functions[id].span;
        let places = self.places(id, scopes, locations);
        let mut function = std::mem::replace(&mut self.module.functions[id], empty);
        let mut marker = Marker {
            is_shader: self.declarations.binary.is_shader(),
            module: self.module,
            root: scopes.root,
            head,
            started: FxHashSet::default(),
            entered: FxHashSet::default(),
            widened: FxHashMap::default(),
        };
        let has_statements = is_stepped || scopes.is_users();
        marker.rewrite(&mut function, places, additions, has_statements);
        if scopes.is_users() {
            marker.place_conditions(&mut function);
            marker.close(&function);
        }
        self.module.functions[id] = function;
    }

    /// Code without a line takes that of the code before it, or else after it in its block.
    fn places(&mut self, id: FuncId, scopes: &mut Scopes<'a>, locations: &Locations) -> Places {
        let mut places = Places::new();
        let head = self.module.functions[id].span;
        let has_lines = locations.known().next().is_some();
        for block in self.module.functions[id].blocks.keys() {
            let data = &self.module.functions[id].blocks[block];
            let spans = data.insts.iter().map(|it| it.span).chain([data.end_span]);
            let spans: Vec<Span> = spans.collect();
            let mut last = None;
            for span in spans {
                let index = self.origins.listing.instruction_at(span);
                let location = index.and_then(|it| locations.at(it));
                let unscoped = |span| Place {
                    span,
                    scope: scopes.root,
                    inlined: Inlined::default(),
                    has_column: true,
                };
                let place = match location {
                    Some(location) if scopes.is_users() => self.place(scopes, location),
                    Some(it) if self.files.is_library(it.site.file) => {
                        self.files.span(self.module, it.site).map(unscoped)
                    }
                    Some(_) if !has_lines && span != head => Some(unscoped(span)),
                    _ => None,
                };
                last = place.or(last);
                places[block].push(last);
            }
            let first = places[block].iter().find_map(|&it| it);
            if block != Block::ENTRY {
                places[block].iter_mut().for_each(|it| *it = it.or(first));
            }
        }
        places
    }
}

struct Marker<'m> {
    module: &'m mut Module,
    is_shader: bool,
    root: ScopeId,
    head: Span,
    /// The lines that have a statement.
    started: FxHashSet<Key>,
    /// The inlined calls that have one.
    entered: FxHashSet<Inlined>,
    widened: FxHashMap<(Span, bool), Span>,
}

impl Marker<'_> {
    fn rewrite(
        &mut self,
        function: &mut Function,
        places: Places,
        mut additions: Additions,
        has_statements: bool,
    ) {
        let graph = Graph::new(function);
        let is_users = !self.module.sources.is_in_library(self.head);
        let start = Place {
            span: self.head,
            scope: self.root,
            inlined: Inlined::default(),
            has_column: true,
        };
        // At the end of each block: its statement, and its place.
        let mut ends = SecondaryMap::<Block, (Option<Key>, Option<Place>)>::new();
        for &block in &graph.order {
            let (inherited, mut last) = ends[graph.dominator(block)];
            let predecessors = &graph.predecessors[block];
            let is_head = predecessors
                .iter()
                .any(|&it| graph.rank(it) >= graph.rank(block));
            let goes_on = !is_head && predecessors.iter().all(|&it| ends[it].0 == inherited);
            let mut statement = inherited.filter(|_| goes_on);
            let mut needs_statement = is_head && has_statements;

            let data = &mut function.blocks[block];
            let mut own = std::mem::take(&mut data.insts).into_iter();
            let mut insts = Vec::with_capacity(own.len());
            for (position, &known) in places[block].iter().enumerate() {
                for added in additions.take(block, position) {
                    let place = last.unwrap_or(start);
                    let (span, inlined) = (self.widen(place, None), place.inlined);
                    insts.push(Inst {
                        span,
                        inlined,
                        ..added
                    });
                }
                last = known.or(last);
                let (inst, place) = (own.next(), last.unwrap_or(start));
                let does_something = match &inst {
                    Some(inst) => !matches!(inst.op, Op::Declare(_)),
                    None => self.is_written(&data.end, place),
                };
                // A shader starts by setting its global variables, on lines outside the function.
                let is_outside = place.inlined == start.inlined
                    && place.span.file == self.head.file
                    && key(&self.module.sources, place) < key(&self.module.sources, start);
                let is_new = known.is_some()
                    && !(self.is_shader && is_outside)
                    && statement != Some(key(&self.module.sources, place));
                if has_statements && is_new && does_something
                    || std::mem::take(&mut needs_statement)
                {
                    self.start_statement(place, statement, &mut insts);
                    (statement, needs_statement) = (Some(key(&self.module.sources, place)), false);
                }
                // A library's code that has no line stays in the disassembly.
                let is_moved = last.is_some() || is_users;
                match inst {
                    Some(inst) if is_moved => insts.push(Inst {
                        span: self.widen(place, Some(&inst.op)),
                        inlined: place.inlined,
                        ..inst
                    }),
                    Some(inst) => insts.push(inst),
                    None if is_moved => {
                        (data.end_span, data.end_inlined) =
                            (self.widen(place, None), place.inlined);
                    }
                    None => {}
                }
            }
            data.insts = insts;
            ends[block] = (statement, last);
        }
        if has_statements && function.first_statement().is_none() {
            let insts = &mut function.blocks[Block::ENTRY].insts;
            self.start_statement(ends[Block::ENTRY].1.unwrap_or(start), None, insts);
        }
    }

    /// Whether the source has a statement for a terminator, and not just a brace.
    fn is_written(&self, end: &Terminator, place: Place) -> bool {
        let line = Line::around(&self.module.sources, place.span);
        let word = line.map(|it| it.token_at(place.span));
        match end {
            Terminator::Branch { .. } | Terminator::Switch { .. } => true,
            Terminator::Return(values) if word.is_none() => !values.is_empty(),
            _ => matches!(
                word,
                Some("break" | "continue" | "goto" | "return" | "OpReturnValue")
            ),
        }
    }

    /// An inlined call first gets a statement in its caller, which a debugger can step from.
    fn start_statement(&mut self, place: Place, previous: Option<Key>, insts: &mut Vec<Inst>) {
        if let Some(call) = self.module.inlined_calls[place.inlined]
            && self.entered.insert(place.inlined)
        {
            let outermost = self.module.scopes_around(place.scope).last();
            let caller = Place {
                span: call.span,
                scope: (outermost.and_then(|it| self.module.scopes[it].parent))
                    .unwrap_or(self.root),
                inlined: call.outer,
                ..place
            };
            if previous != Some(key(&self.module.sources, caller)) {
                self.start_statement(caller, previous, insts);
            }
        }
        let span = self.statement_span(place);
        if let Some(scope) = self.module.scopes_around(place.scope).last() {
            let whole = &mut self.module.scopes[scope].span;
            whole.end = whole.to(span).end;
        }
        insts.push(Inst {
            op: Op::Statement(place.scope),
            args: Values::new(),
            results: Values::new(),
            span,
            inlined: place.inlined,
            freedom: None,
        });
    }

    /// A line's first statement comes before the variables that the line declares, but for a
    /// function's parameters. Its later ones come after.
    fn statement_span(&mut self, place: Place) -> Span {
        let sources = &self.module.sources;
        let outermost = self.module.scopes_around(place.scope).last();
        let head = Place {
            span: self.module.scopes[outermost.unwrap_or(self.root)].span,
            ..place
        };
        let own = key(sources, place);
        let is_first = self.started.insert(own) && own != key(sources, head);
        let line = Line::around(sources, place.span).filter(|_| place.span.start == place.span.end);
        match line {
            None => place.span,
            Some(line) if is_first => line.whole(),
            Some(line) if place.has_column && !self.is_shader => place.span.to(line.last_token()),
            Some(line) => line.last_token(),
        }
    }

    /// Compilers of shaders give no column, or that of the statement.
    fn widen(&mut self, place: Place, op: Option<&Op>) -> Span {
        if place.span.start != place.span.end {
            return place.span;
        }
        let is_access = matches!(op, Some(Op::Load(_) | Op::Store(_) | Op::Copy { .. }));
        let widened = self.widened.entry((place.span, is_access));
        *widened.or_insert_with(|| match Line::around(&self.module.sources, place.span) {
            None => place.span,
            Some(line) if self.is_shader || !place.has_column => line.whole(),
            Some(line) => line.expression(place.span, is_access),
        })
    }

    /// A branch has the span of its condition.
    fn place_conditions(&self, function: &mut Function) {
        let sources = &self.module.sources;
        let line = |span: Span| (span.file, sources[span.file].line_index(span.start));
        let mut last_branches = FxHashMap::default();
        for (block, data) in &mut function.blocks {
            if !matches!(
                data.end,
                Terminator::Branch { .. } | Terminator::Switch { .. }
            ) {
                continue;
            }
            let mut insts = data.insts.iter().rev();
            let condition = insts.find(|it| it.results[..] == *data.end.operands());
            match condition.filter(|it| line(it.span) == line(data.end_span)) {
                _ if self.is_shader => {
                    _ = last_branches.insert((line(data.end_span), data.end_inlined), block)
                }
                Some(condition) => data.end_span = condition.span,
                None => {}
            }
        }
        // The earlier branches of a shader's line are those of `&&` and `||`.
        for block in last_branches.into_values() {
            let span = &mut function.blocks[block].end_span;
            *span = (Line::around(sources, *span).and_then(|it| it.condition())).unwrap_or(*span);
        }
    }

    /// Makes the function's scope end with its closing brace.
    fn close(&mut self, function: &Function) {
        let (sources, scope) = (
            &self.module.sources,
            &mut self.module.scopes[self.root].span,
        );
        let returns = function
            .blocks
            .values()
            .filter(|it| matches!(it.end, Terminator::Return(_)));
        for data in returns.filter(|it| it.end_inlined == Inlined::default()) {
            let end = Span::empty(
                data.end_span.file,
                data.end_span.end.max(data.end_span.start + 1),
            );
            if sources.text(data.end_span).starts_with('}') {
                *scope = Span {
                    end: data.end_span.start + 1,
                    ..*scope
                };
                return;
            }
            scope.end = scope.to(end).end;
        }
        let file = &sources[scope.file];
        let indent = |index| file.line_text(index).find(|it: char| !it.is_whitespace());
        let (first, last) = (file.line_index(scope.start), file.line_index(scope.end - 1));
        let lines = file.line_starts().iter().enumerate().skip(last);
        let mut later = lines.take(if first < last { MOST_LINES_TO_BRACE } else { 0 });
        let brace = later.find_map(|(index, &start)| {
            let column = indent(index).filter(|&it| Some(it) <= indent(first))?;
            file.line_text(index)[column..]
                .starts_with('}')
                .then_some(start + column as u32 + 1)
        });
        scope.end = brace.unwrap_or(scope.end);
        if file.has_text() {
            scope.end = scope.end.min(file.text.len() as u32);
        }
    }
}
