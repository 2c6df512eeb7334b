//! Turns a function's locations into the IR's places: spans, scopes and inlined calls.
//!
//! Inlined library code takes the place of the user's call. Where the user's function was itself
//! inlined into a library's, as a SYCL kernel's lambda is, it stands for the whole function.

use clstep_ir::{Builder, FuncId, Function, Inlined, InlinedCall, Scope, ScopeId, Span, demangle};
use rustc_hash::FxHashMap;

use super::Reader;
use super::entries::{Entry, MAX_DEPTH, Site, flag, tag};
use super::extent::Line;
use super::locations::{Location, Locations};
use crate::Id;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Empty.
    pub span: Span,
    pub scope: ScopeId,
    pub inlined: Inlined,
    pub has_column: bool,
}

/// One function of the source, at one of its places.
#[derive(Clone, Copy)]
struct Frame<'a> {
    site: Site,
    scope: Option<Entry<'a>>,
    /// The `DebugInlinedAt` that brought it here, or 0.
    inlined_at: Id,
}

impl<'a> Frame<'a> {
    fn function(&self) -> Option<Entry<'a>> {
        self.scope?.function()
    }

    /// Equal for the frames of one call.
    fn call(&self) -> (Id, Id) {
        let function = self.function().filter(|_| self.inlined_at != 0);
        (self.inlined_at, function.map_or(0, |it| it.id))
    }
}

/// The scopes of one function of the IR.
pub struct Scopes<'a> {
    function: FuncId,
    pub root: ScopeId,
    /// What the source says of the function, if any of it is the user's.
    pub entry: Option<Entry<'a>>,
    /// The call whose scope is `root`; `None` if no code of the function is the user's.
    root_call: Option<(Id, Id)>,
    calls: FxHashMap<(Id, Id), (ScopeId, Inlined)>,
    blocks: FxHashMap<(ScopeId, Id), ScopeId>,
    places: FxHashMap<Location, Option<Place>>,
}

impl Scopes<'_> {
    pub fn is_users(&self) -> bool {
        self.root_call.is_some()
    }
}

impl<'a> Reader<'a> {
    pub(super) fn has_users_code(&mut self, locations: &Locations) -> bool {
        let mut previous = None;
        let mut distinct = locations
            .known()
            .filter(|&it| previous.replace(it) != Some(it));
        distinct.any(|it| !self.users_frames(it).is_empty())
    }

    /// Gives a function its name, its place and its outermost scope.
    pub(super) fn open_scopes(&mut self, id: FuncId, locations: &Locations) -> Scopes<'a> {
        let (mut outermost, mut previous) = (None::<Frame>, None);
        for location in locations
            .known()
            .filter(|&it| previous.replace(it) != Some(it))
        {
            let Some(frame) = self.users_frames(location).pop() else {
                continue;
            };
            // A shader starts by setting its global variables, in no function's scope.
            let is_own = frame.inlined_at == 0 && frame.function().is_some();
            if is_own || outermost.is_none() {
                outermost = Some(frame);
            }
            if is_own {
                break;
            }
        }
        let entry = outermost.and_then(|it| it.function());
        let name = match entry {
            Some(entry) => function_name(entry),
            // glslang appends the parameters' types.
            None => match self.module.functions[id].name.as_str() {
                name if name.starts_with("_Z") => demangle::function(name).into(),
                name => name.split('(').next().unwrap_or(name).into(),
            },
        };
        let heads = [entry.and_then(|it| it.site()), locations.head];
        let head = outermost.and_then(|frame| {
            let mut heads = heads.into_iter().flatten().chain([frame.site]);
            heads.find_map(|site| self.declaration(Site { column: 0, ..site }, &name))
        });
        let function = &mut self.module.functions[id];
        (function.name, function.span) = (name, head.unwrap_or(function.span));
        let root = self.module.scopes.push(Scope {
            function: id,
            parent: None,
            span: function.span,
            macro_generation: 0,
        });
        Scopes {
            function: id,
            root,
            entry,
            root_call: outermost.map(|it| it.call()),
            calls: FxHashMap::default(),
            blocks: FxHashMap::default(),
            places: FxHashMap::default(),
        }
    }

    /// The name in a declaration, or else the start of its line.
    pub(super) fn declaration(&mut self, site: Site, name: &str) -> Option<Span> {
        let start = (self.files).span(self.module, Site { column: 0, ..site })?;
        let name = name.rsplit("::").next().unwrap_or(name);
        let line = Line::around(&self.module.sources, start);
        Some(
            line.and_then(|it| it.occurrences(name).next())
                .unwrap_or(start),
        )
    }

    /// Innermost first.
    fn users_frames(&mut self, location: Location) -> Vec<Frame<'a>> {
        let declarations = self.declarations;
        let innermost = Frame {
            site: location.site,
            scope: Entry::with_id(declarations, location.scope),
            inlined_at: location.inlined_at,
        };
        let frames = std::iter::successors(Some(innermost), |frame| {
            let call = Entry::with_id(declarations, frame.inlined_at)?.is(tag::INLINED_AT)?;
            let (site, scope, inlined_at) = call.call()?;
            Some(Frame {
                site,
                scope: Some(scope),
                inlined_at,
            })
        });
        let frames = frames.take(MAX_DEPTH);
        frames.filter(|it| self.is_users(it)).collect()
    }

    /// The compiler's own functions, such as SYCL's around a lambda, have the user's file too.
    fn is_users(&mut self, frame: &Frame) -> bool {
        let is_made_up = frame
            .function()
            .is_some_and(|it| it.has_flag(flag::ARTIFICIAL));
        frame.site.line != 0 && !is_made_up && !self.files.is_library(frame.site.file)
    }

    /// `None` for code that has no line, or that is not the user's and is in none of their calls.
    pub(super) fn place(&mut self, scopes: &mut Scopes<'a>, location: Location) -> Option<Place> {
        if location.site.line == 0 || !scopes.is_users() {
            return None;
        }
        if let Some(&known) = scopes.places.get(&location) {
            return known;
        }
        let frames = self.users_frames(location);
        let place = self.place_of_frames(scopes, &frames);
        *scopes.places.entry(location).or_insert(place)
    }

    /// The scope of a variable that is declared at a location, unless it is a library's.
    pub(super) fn scope_of_variable(
        &mut self,
        scopes: &mut Scopes<'a>,
        variable: Entry<'a>,
        location: Location,
    ) -> Option<ScopeId> {
        let parent = variable.parent()?;
        let head = parent.function()?.site()?;
        let own = Frame {
            site: Site {
                line: head.line.max(1),
                ..head
            },
            scope: Some(parent),
            inlined_at: location.inlined_at,
        };
        if !scopes.is_users() || !self.is_users(&own) {
            return None;
        }
        let frames = self.users_frames(Location {
            site: own.site,
            scope: parent.id,
            inlined_at: own.inlined_at,
        });
        Some(self.place_of_frames(scopes, &frames)?.scope)
    }

    fn place_of_frames(&mut self, scopes: &mut Scopes<'a>, frames: &[Frame<'a>]) -> Option<Place> {
        let (frame, callers) = frames.split_first()?;
        let span = self.files.span(self.module, frame.site)?;
        let (mut scope, inlined) = match scopes.calls.get(&frame.call()) {
            _ if scopes.root_call == Some(frame.call()) => (scopes.root, Inlined::default()),
            Some(&known) => known,
            None => self.add_call(scopes, frame, callers, span),
        };
        let outwards = frame.scope.into_iter().flat_map(Entry::outwards);
        let blocks: Vec<_> = outwards.filter(|it| it.tag == tag::BLOCK).collect();
        for block in blocks.iter().rev() {
            scope = *scopes.blocks.entry((scope, block.id)).or_insert_with(|| {
                self.module.scopes.push(Scope {
                    function: scopes.function,
                    parent: Some(scope),
                    span,
                    macro_generation: 0,
                })
            });
        }
        Some(Place {
            span,
            scope,
            inlined,
            has_column: frame.site.column != 0,
        })
    }

    fn add_call(
        &mut self,
        scopes: &mut Scopes<'a>,
        frame: &Frame<'a>,
        callers: &[Frame<'a>],
        within: Span,
    ) -> (ScopeId, Inlined) {
        let caller = self.place_of_frames(scopes, callers).unwrap_or(Place {
            span: self.module.functions[scopes.function].span,
            scope: scopes.root,
            inlined: Inlined::default(),
            has_column: false,
        });
        let callee = self.inlined_function(frame.function(), within);
        let inlined = self.module.inlined_calls.push(InlinedCall {
            callee,
            span: caller.span,
            outer: caller.inlined,
        });
        let scope = self.module.scopes.push(Scope {
            function: scopes.function,
            parent: Some(caller.scope),
            span: self.module.functions[callee].span,
            macro_generation: 0,
        });
        self.module.inlined_scopes.insert(scope, inlined);
        *scopes.calls.entry(frame.call()).or_insert((scope, inlined))
    }

    /// An empty function, which gives inlined calls their name.
    pub(super) fn inlined_function(&mut self, entry: Option<Entry<'a>>, within: Span) -> FuncId {
        let key = entry.map_or(0, |it| it.id);
        if let Some(&known) = self.inlined_functions.get(&key) {
            return known;
        }
        let name = entry.map_or("(inlined)".into(), function_name);
        let head = entry.and_then(|it| self.declaration(it.site()?, &name));
        let mut code = Builder::new(Function::new(name, head.unwrap_or(within), &[], &[]));
        code.ret(&[]);
        let id = self.module.functions.push(code.finish());
        *self.inlined_functions.entry(key).or_insert(id)
    }
}

fn function_name(entry: Entry) -> String {
    let symbol = entry.string(6).unwrap_or_default();
    let demangled = demangle::function(symbol);
    // clang numbers the lambdas that nothing links to, as `$_0`.
    if demangled != symbol && !demangled.contains('$') {
        return demangled.into();
    }
    let stem = |name: &str| match name.starts_with("operator") {
        true => name.to_owned(),
        false => name.split('<').next().unwrap_or(name).to_owned(),
    };
    match entry.parent().and_then(|it| it.is(tag::COMPOSITE)) {
        Some(class) if class.is_closure() => "lambda".into(),
        Some(class) => format!("{}::{}", stem(class.name()), stem(entry.name())),
        None => stem(entry.name()),
    }
}
