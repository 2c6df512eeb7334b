//! What the start of a module says about its ids: names, strings, decorations and modes.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Binary, Id, Inst, Set, inst};
use crate::Result;
use crate::error::unsupported;
use crate::limits::MAX_GROUPED_DECORATIONS;
use crate::names::{Decoration, ExecutionMode, LinkageType, Op};

/// An id, or a member of the struct with that id.
type Target = (Id, Option<u32>);

/// A decoration or a mode, and where its operands lie in the module's words.
type Property = (u32, Range<usize>);

#[derive(Debug, Default)]
pub(super) struct Annotations {
    pub capabilities: FxHashSet<u32>,
    names: FxHashMap<Target, String>,
    /// Of `OpString` and `OpExtInstImport`.
    strings: FxHashMap<Id, String>,
    sets: FxHashMap<Id, Set>,
    /// The first of each kind.
    decorations: FxHashMap<Target, SmallVec<[Property; 2]>>,
    attributes: FxHashSet<(Id, u32)>,
    modes: FxHashMap<(Id, u32), Range<usize>>,
}

impl Annotations {
    pub fn read(binary: &Binary) -> Result<Annotations> {
        let mut found = Annotations::default();
        let property = |inst: Inst, index| -> Result<Property> {
            let start = binary.records[inst.index].start as usize + 1;
            let operands = start + index + 1..start + inst.operands.len();
            Ok((inst.word(index)?, operands))
        };
        for inst in binary.globals() {
            match inst.op {
                Op::Capability => {
                    found.capabilities.insert(inst.word(0)?);
                }
                Op::Name => {
                    let target = (inst.word(0)?, None);
                    found.names.insert(target, inst.string(1)?.0);
                }
                Op::MemberName => {
                    let [id, member] = inst.words()?;
                    found.names.insert((id, Some(member)), inst.string(2)?.0);
                }
                Op::String | Op::ExtInstImport => {
                    let text = inst.string(0)?.0;
                    if inst.op == Op::ExtInstImport {
                        found.sets.insert(inst.result, Set::named(&text));
                    }
                    found.strings.insert(inst.result, text);
                }
                Op::Decorate | Op::DecorateId | Op::DecorateString => {
                    found.decorate(binary, (inst.word(0)?, None), property(inst, 1)?);
                }
                Op::MemberDecorate | Op::MemberDecorateString => {
                    let [id, member] = inst.words()?;
                    found.decorate(binary, (id, Some(member)), property(inst, 2)?);
                }
                Op::ExecutionMode | Op::ExecutionModeId => {
                    let (mode, operands) = property(inst, 1)?;
                    found.modes.insert((inst.word(0)?, mode), operands);
                }
                _ => {}
            }
        }
        found.apply_groups(binary)?;
        Ok(found)
    }

    fn decorate(&mut self, binary: &Binary, target: Target, (kind, operands): Property) {
        // A parameter may have several attributes, so each is kept.
        let is_attribute = kind == Decoration::FuncParamAttr as u32;
        let known = self.decorations.entry(target).or_default();
        let is_new = match binary.words[operands.clone()] {
            [attribute @ ..MAX_ATTRIBUTE] if is_attribute => {
                self.attributes.insert((target.0, attribute))
            }
            _ => Decoration::from_u32(kind).is_some() && known.iter().all(|it| it.0 != kind),
        };
        if is_new {
            known.push((kind, operands));
        }
    }

    fn apply_groups(&mut self, binary: &Binary) -> Result<()> {
        let mut count = 0;
        for inst in binary.globals() {
            let targets: Vec<Target> = match inst.op {
                Op::GroupDecorate => inst.rest(1).iter().map(|&id| (id, None)).collect(),
                Op::GroupMemberDecorate => {
                    let pairs = inst.rest(1).as_chunks().0.iter();
                    pairs.map(|&[id, member]| (id, Some(member))).collect()
                }
                _ => continue,
            };
            let group = self.decorations.get(&(inst.word(0)?, None));
            let group = group.cloned().unwrap_or_default();
            count += group.len() * targets.len();
            if count > MAX_GROUPED_DECORATIONS {
                unsupported!("more than {MAX_GROUPED_DECORATIONS} decorations through groups");
            }
            for target in targets {
                (group.iter()).for_each(|it| self.decorate(binary, target, it.clone()));
            }
        }
        Ok(())
    }
}

/// The core's attributes of parameters lie below this.
const MAX_ATTRIBUTE: u32 = 8;

impl Binary {
    /// From `OpName`, unless that is empty.
    pub fn name(&self, id: Id) -> Option<&str> {
        self.name_of((id, None))
    }

    pub fn member_name(&self, id: Id, member: u32) -> Option<&str> {
        self.name_of((id, Some(member)))
    }

    fn name_of(&self, target: Target) -> Option<&str> {
        let name = self.annotations.names.get(&target)?;
        (!name.is_empty()).then_some(name)
    }

    /// The text of an `OpString`, or the name of an imported set.
    pub fn string(&self, id: Id) -> Option<&str> {
        self.annotations.strings.get(&id).map(String::as_str)
    }

    pub(super) fn set(&self, id: Id) -> Option<Set> {
        self.annotations.sets.get(&id).copied()
    }

    /// Its operands, if the id has that decoration.
    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<&[u32]> {
        self.decoration_of((id, None), kind)
    }

    pub fn member_decoration(&self, id: Id, member: u32, kind: Decoration) -> Option<&[u32]> {
        self.decoration_of((id, Some(member)), kind)
    }

    /// The one operand of a decoration.
    pub fn literal(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decoration(id, kind)?.first().copied()
    }

    fn decoration_of(&self, target: Target, kind: Decoration) -> Option<&[u32]> {
        let known = self.annotations.decorations.get(&target)?;
        let (_, operands) = known.iter().find(|it| it.0 == kind as u32)?;
        Some(&self.words[operands.clone()])
    }

    pub fn has_attribute(
        &self,
        id: Id,
        attribute: crate::names::FunctionParameterAttribute,
    ) -> bool {
        self.annotations
            .attributes
            .contains(&(id, attribute as u32))
    }

    /// The name by which other modules know a function or a variable.
    pub fn linkage(&self, id: Id) -> Option<(String, LinkageType)> {
        let operands = self.decoration(id, Decoration::LinkageAttributes)?;
        let (name, next) = inst::string_in(operands)?;
        Some((name, LinkageType::from_u32(*operands.get(next)?)?))
    }

    /// Its operands, if an entry point has that mode.
    pub fn mode(&self, function: Id, mode: ExecutionMode) -> Option<&[u32]> {
        let operands = self.annotations.modes.get(&(function, mode as u32))?;
        Some(&self.words[operands.clone()])
    }
}
