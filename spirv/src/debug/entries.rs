//! The instructions of the debug sets, read alike whichever set they are from.
//!
//! The sets number their instructions alike. They differ in some operands, and in whether a number
//! is a literal or the id of a constant. Nothing here fails: what is malformed is `None`.

use crate::names::Op;
use crate::{Declarations, Id, Inst, Set};

/// Scopes, types and inlined calls are followed no deeper than this, so that a cycle ends.
pub const MAX_DEPTH: usize = 128;

pub mod tag {
    pub const BASIC: u32 = 2;
    pub const POINTER: u32 = 3;
    pub const QUALIFIER: u32 = 4;
    pub const ARRAY: u32 = 5;
    pub const VECTOR: u32 = 6;
    pub const TYPEDEF: u32 = 7;
    pub const ENUM: u32 = 9;
    pub const COMPOSITE: u32 = 10;
    pub const MEMBER: u32 = 11;
    pub const INHERITANCE: u32 = 12;
    pub const TEMPLATE: u32 = 14;
    pub const GLOBAL_VARIABLE: u32 = 18;
    pub const FUNCTION: u32 = 20;
    pub const BLOCK: u32 = 21;
    pub const DISCRIMINATOR: u32 = 22;
    pub const SCOPE: u32 = 23;
    pub const NO_SCOPE: u32 = 24;
    pub const INLINED_AT: u32 = 25;
    pub const LOCAL_VARIABLE: u32 = 26;
    pub const DECLARE: u32 = 28;
    pub const VALUE: u32 = 29;
    pub const SOURCE: u32 = 35;
    pub const SOURCE_CONTINUED: u32 = 102;
    pub const LINE: u32 = 103;
    pub const NO_LINE: u32 = 104;
    pub const MATRIX: u32 = 108;
    pub const SUBRANGE: u32 = 201;
}

pub mod flag {
    pub const DECLARATION: u32 = 0x10;
    pub const ARTIFICIAL: u32 = 0x20;
    pub const STATIC_MEMBER: u32 = 0x200;
    pub const REFERENCE: u32 = 0x800 | 0x1000;
}

/// A place as the module gives it. A line or a column of 0 is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site {
    /// The `OpString` with its path.
    pub file: Id,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub id: Id,
    pub tag: u32,
    pub set: Set,
    pub operands: &'a [u32],
    declarations: &'a Declarations<'a>,
}

/// A member of a class, or one of its bases. Offsets and sizes count bits.
pub struct Member<'a> {
    /// `None` for a base.
    pub name: Option<&'a str>,
    pub ty: Entry<'a>,
    pub offset: u64,
    pub size: u64,
}

impl<'a> Entry<'a> {
    pub fn of(declarations: &'a Declarations<'a>, inst: Inst<'a>) -> Option<Entry<'a>> {
        let extended = declarations.binary.extended(inst)?;
        let is_debug = extended.set.is_descriptive() && extended.set != Set::OtherNonSemantic;
        is_debug.then_some(Entry {
            id: inst.result,
            tag: extended.number,
            set: extended.set,
            operands: extended.operands,
            declarations,
        })
    }

    /// A template stands for its class or function.
    pub fn with_id(declarations: &'a Declarations<'a>, id: Id) -> Option<Entry<'a>> {
        let find = |id| Entry::of(declarations, declarations.binary.definition(id).ok()?);
        let entry = find(id)?;
        match entry.tag {
            tag::TEMPLATE => find(entry.word(0)?),
            _ => Some(entry),
        }
    }

    pub fn word(&self, index: usize) -> Option<u32> {
        self.operands.get(index).copied()
    }

    pub fn entry(&self, index: usize) -> Option<Entry<'a>> {
        Entry::with_id(self.declarations, self.word(index)?)
    }

    pub fn string(&self, index: usize) -> Option<&'a str> {
        self.declarations.binary.string(self.word(index)?)
    }

    /// An operand that is the id of a constant in every set.
    pub fn constant(&self, index: usize) -> Option<u64> {
        self.declarations.integer(self.word(index)?)
    }

    fn is_non_semantic(&self) -> bool {
        matches!(self.set, Set::ShaderDebugInfo100 | Set::ShaderDebugInfo200)
    }

    pub fn number(&self, index: usize) -> Option<u32> {
        match self.is_non_semantic() {
            true => self.constant(index).map(|it| it as u32),
            false => self.word(index),
        }
    }

    pub fn name(&self) -> &'a str {
        self.string(0).unwrap_or_default()
    }

    /// The path in an operand that is a `DebugSource`, or that string itself.
    pub fn file(&self, index: usize) -> Option<Id> {
        let id = self.word(index)?;
        match self.declarations.binary.definition(id).ok()?.op {
            Op::String => Some(id),
            _ => self.entry(index)?.is(tag::SOURCE)?.word(0),
        }
    }

    pub fn is(self, tag: u32) -> Option<Entry<'a>> {
        (self.tag == tag).then_some(self)
    }

    /// Where a function, a block, a variable or a named type is declared.
    pub fn site(&self) -> Option<Site> {
        let first = match self.tag {
            tag::BLOCK | tag::DISCRIMINATOR => 0,
            _ => 2,
        };
        let number = |index| {
            self.number(index)
                .filter(|_| self.tag != tag::DISCRIMINATOR)
        };
        Some(Site {
            file: self.file(first)?,
            line: number(first + 1).unwrap_or(0),
            column: number(first + 2).unwrap_or(0),
        })
    }

    /// The scope that holds a function, a block, a variable or a class.
    pub fn parent(&self) -> Option<Entry<'a>> {
        self.entry(match self.tag {
            tag::BLOCK => 3,
            tag::DISCRIMINATOR => 2,
            _ => 5,
        })
    }

    /// A scope and those around it, up to its function.
    pub fn outwards(self) -> impl Iterator<Item = Entry<'a>> {
        let outer = |it: &Entry<'a>| match it.tag {
            tag::BLOCK | tag::DISCRIMINATOR => it.parent(),
            _ => None,
        };
        std::iter::successors(Some(self), outer).take(MAX_DEPTH)
    }

    /// The function that a scope belongs to.
    pub fn function(self) -> Option<Entry<'a>> {
        self.outwards().last()?.is(tag::FUNCTION)
    }

    pub fn has_flag(&self, flag: u32) -> bool {
        let is_oldest = self.set == Set::DebugInfo;
        let index = match self.tag {
            tag::POINTER => 2,
            tag::LOCAL_VARIABLE if !is_oldest => 6,
            tag::FUNCTION => 7,
            tag::COMPOSITE => 8 - usize::from(is_oldest),
            tag::MEMBER => 8 - usize::from(self.is_non_semantic()),
            _ => return false,
        };
        self.number(index).is_some_and(|flags| flags & flag != 0)
    }

    /// Of a local variable. icpx writes the number as a literal where an id belongs, so it is not read.
    pub fn is_parameter(&self) -> bool {
        self.operands.len() > 7 - usize::from(self.set == Set::DebugInfo)
    }

    /// The place, the scope and the next outer call of a `DebugInlinedAt`.
    pub fn call(&self) -> Option<(Site, Entry<'a>, Id)> {
        let has_column = self.set == Set::ShaderDebugInfo200;
        let scope = self.entry(1 + usize::from(has_column))?;
        let site = Site {
            file: scope.site()?.file,
            line: self.number(0)?,
            column: self.number(1).filter(|_| has_column).unwrap_or(0),
        };
        let outer = self.word(2 + usize::from(has_column));
        Some((site, scope, outer.unwrap_or(0)))
    }

    /// Of a class, in bytes.
    pub fn size(&self) -> Option<u64> {
        Some(self.constant(7 - usize::from(self.set == Set::DebugInfo))? / 8)
    }

    /// The members of a class that take room in it, and its bases.
    pub fn members(self) -> impl Iterator<Item = Member<'a>> {
        let first = 9 - usize::from(self.set == Set::DebugInfo);
        (first..self.operands.len()).filter_map(move |index| {
            let member = self.entry(index)?;
            let shift = usize::from(member.is_non_semantic());
            let (name, ty, offset) = match member.tag {
                tag::MEMBER if !member.has_flag(flag::STATIC_MEMBER) => {
                    (Some(member.name()), 1, 6 - shift)
                }
                tag::INHERITANCE => (None, 1 - shift, 2 - shift),
                _ => return None,
            };
            Some(Member {
                name,
                ty: member.entry(ty)?,
                offset: member.constant(offset).unwrap_or(0),
                size: member.constant(offset + 1).unwrap_or(0),
            })
        })
    }

    /// Whether it is the class of a lambda, which has no name of the user's.
    pub fn is_closure(&self) -> bool {
        const CLASS: u32 = 0;
        self.tag == tag::COMPOSITE
            && self.number(1) == Some(CLASS)
            && (self.name().is_empty() || self.name().starts_with("_ZTS"))
    }

    /// The type behind any typedefs and qualifiers.
    pub fn resolved(self) -> Option<Entry<'a>> {
        let inner = |it: &Entry<'a>| match it.tag {
            tag::TYPEDEF => it.entry(1),
            tag::QUALIFIER => it.entry(0),
            _ => None,
        };
        std::iter::successors(Some(self), inner)
            .take(MAX_DEPTH)
            .last()
    }

    /// What a type refers to, if it is a reference.
    pub fn referent(self) -> Option<Entry<'a>> {
        let pointer = self.resolved()?.is(tag::POINTER)?;
        pointer
            .has_flag(flag::REFERENCE)
            .then(|| pointer.entry(0))?
    }
}
