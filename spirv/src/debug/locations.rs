//! The line and the scope that are in force at each instruction of a function.

use super::entries::{Entry, Site, tag};
use crate::names::Op;
use crate::{Declarations, Function, Id};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// Its line is 0 for code that the compiler made up.
    pub site: Site,
    /// 0 where the module has only lines.
    pub scope: Id,
    /// The `DebugInlinedAt` of the innermost inlined call, or 0.
    pub inlined_at: Id,
}

pub struct Locations {
    first: usize,
    all: Vec<Location>,
    /// The line that stands before the function itself.
    pub head: Option<Site>,
}

impl Locations {
    pub fn read(declarations: &Declarations, function: &Function) -> Locations {
        let binary = declarations.binary;
        let line = |operands: &[u32]| match *operands {
            [file, line, column, ..] => Site { file, line, column },
            _ => Site::default(),
        };
        let (mut present, mut has_no_scope) = (Location::default(), false);
        let all = binary.body(function).map(|inst| {
            let entry = Entry::of(declarations, inst);
            match (inst.op, entry.map(|it| (it.tag, it))) {
                (Op::Label, _) => (present, has_no_scope) = Default::default(),
                (Op::Line, _) => present.site = line(inst.operands),
                (Op::NoLine, _) | (_, Some((tag::NO_LINE, _))) => present.site = Site::default(),
                (_, Some((tag::LINE, entry))) => {
                    present.site = Site {
                        file: entry.file(0).unwrap_or(0),
                        line: entry.number(1).unwrap_or(0),
                        column: entry.number(3).unwrap_or(0),
                    }
                }
                (_, Some((tag::SCOPE, entry))) => {
                    present.scope = entry.word(0).unwrap_or(0);
                    present.inlined_at = entry.word(1).unwrap_or(0);
                    has_no_scope = false;
                }
                // LLVM marks code without a place so, and leaves the last line in force.
                (_, Some((tag::NO_SCOPE, _))) => has_no_scope = true,
                _ => {}
            }
            let has_file = binary
                .string(present.site.file)
                .is_some_and(|it| !it.is_empty());
            match (has_no_scope, has_file) {
                (true, _) => Location::default(),
                (_, true) => present,
                _ => Location {
                    site: Site::default(),
                    ..present
                },
            }
        });
        let before = function.range.start.checked_sub(1).map(|it| binary.at(it));
        Locations {
            first: function.range.start,
            all: all.collect(),
            head: (before.filter(|it| it.op == Op::Line)).map(|it| line(it.operands)),
        }
    }

    /// That of the instruction with this index in the module.
    pub fn at(&self, index: usize) -> Option<Location> {
        self.all.get(index.checked_sub(self.first)?).copied()
    }

    /// Those that have a line.
    pub fn known(&self) -> impl Iterator<Item = Location> {
        self.all.iter().copied().filter(|it| it.site.line != 0)
    }
}
