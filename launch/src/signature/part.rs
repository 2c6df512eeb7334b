//! What `--print` and its kin can name: a buffer, an image, a member of a shader's block, or the
//! memory behind an address.

use std::ops::Range;

use anyhow::{Context, Result};
use clstep_builtins::image::Image;
use clstep_ir::{Scalar, Type, TypeId, Types};

use super::shader::Input;
use super::{Contents, Signature, without_pitches};
use crate::block::Member;
use crate::contents::Element;
use crate::{Arg, Layout, Snapshot};

#[derive(Clone)]
pub struct Part {
    pub name: String,
    /// The parameter, if it is the whole of one.
    pub parameter: Option<usize>,
    pub memory: usize,
    pub window: Range<usize>,
    pub image: Option<Image>,
    pub(crate) element: Element,
}

impl Part {
    /// The type of its elements, and the distance between them.
    pub fn element_type(&self) -> Option<(TypeId, u64)> {
        Some((self.element.ty?, self.element.layout.size as u64))
    }

    /// What it holds, given the bytes of its memory.
    pub fn contents<'m>(&self, types: &Types, memory: &'m [u8]) -> Contents<'m> {
        let (bytes, layout) = (&memory[self.window.clone()], self.element.layout.clone());
        let is_record = |&ty: &TypeId| {
            let size = types.size(ty);
            matches!(types.resolve(ty), Type::Record(_)) && (1..=layout.size as u64).contains(&size)
        };
        Contents {
            name: self.name.clone(),
            bytes: self
                .image
                .map_or(bytes.into(), |it| without_pitches(&it, bytes)),
            image: self
                .image
                .map(|it| Image::packed(it.shape, it.format, it.size)),
            record: self.element.ty.filter(is_record),
            layout,
        }
    }
}

impl Signature<'_> {
    /// `None` unless the argument is a buffer or an image.
    pub fn whole_part(&self, index: usize, arg: &Arg) -> Option<Part> {
        let (memory, window) = arg.window()?;
        let (image, element) = match *arg {
            Arg::Image { image, .. } => (
                Some(image),
                Element::untyped(Layout::of_pixel(image.format)),
            ),
            _ if let Some(tail) = self.tail(index) => {
                let layout =
                    Layout::with_tail(self.types, self.pointee(index), &tail, window.len());
                (None, Element::untyped(layout))
            }
            _ => (None, self.element(index)),
        };
        Some(Part {
            name: self.key(index),
            parameter: Some(index),
            memory,
            window,
            image,
            element,
        })
    }

    pub fn part(&self, name: &str, snapshot: &Snapshot) -> Result<Part> {
        let part = match self.input(name) {
            Ok(input) => self.part_of(&input, snapshot),
            Err(error) => {
                let own = snapshot
                    .addressed
                    .iter()
                    .find(|it| it.name == name)
                    .map(|it| it.address);
                let mut pointers = self.pointers_in_values(snapshot);
                let found =
                    pointers.find(|(known, address, _)| known == name || Some(*address) == own);
                let (address, ty) = found
                    .map(|(_, address, ty)| (address, ty))
                    .or(own.map(|it| (it, None)))
                    .ok_or(error)?;
                let bytes = Element::untyped(Layout::scalar(Scalar::UChar));
                let element =
                    ty.map(|ty| Element::with_stride(self.types, ty, self.types.size(ty)));
                at_address(snapshot, address, element.unwrap_or(bytes))
            }
        };
        let part =
            part.with_context(|| format!("'{name}' is not a buffer or an image\n  {self}"))?;
        Ok(match self.kernel.is_shader() || part.parameter.is_none() {
            true => Part {
                name: name.into(),
                ..part
            },
            false => part,
        })
    }

    /// The same, but a block that has no one type of element comes as its members.
    pub fn parts(&self, name: &str, snapshot: &Snapshot) -> Result<Vec<Part>> {
        let part = self.part(name, snapshot)?;
        let has_tail = |&index: &usize| self.tail(index).is_some();
        let Some(block) = part
            .parameter
            .filter(has_tail)
            .and_then(|index| self.block(index))
        else {
            return Ok(vec![part]);
        };
        let members = block.members(self.types).into_iter();
        Ok(Vec::from_iter(members.map(|member| Part {
            name: crate::block::joined(name, &member.path),
            ..self.narrowed(&part, &member)
        })))
    }

    /// The pointers in the arguments that are structs: their names, values and pointees.
    fn pointers_in_values(
        &self,
        snapshot: &Snapshot,
    ) -> impl Iterator<Item = (String, u64, Option<TypeId>)> {
        let values = self.kernel.params.iter().zip(&snapshot.args);
        values.flat_map(|(param, arg)| {
            let words = match arg {
                Arg::Value(bytes) => bytes.as_chunks().0,
                _ => &[],
            };
            (0..).step_by(8).zip(words).filter_map(|(at, &word)| {
                let (name, ty) = self.types.pointer_at(&param.name, param.ty, at)?;
                Some((name, u64::from_le_bytes(word), ty))
            })
        })
    }

    fn part_of(&self, input: &Input, snapshot: &Snapshot) -> Option<Part> {
        let arg = &snapshot.args[input.index];
        let whole = self.whole_part(input.index, arg);
        let Some(member) = &input.member else {
            return whole;
        };
        let Type::Pointer { pointee, .. } = *self.types.resolve(member.ty) else {
            return Some(self.narrowed(&whole?, member));
        };
        let block = match (arg, whole) {
            (Arg::Value(bytes), _) => bytes,
            (_, whole) => {
                whole.and_then(|it| snapshot.memories.get(it.memory)?.bytes.get(it.window))?
            }
        };
        let address = u64::from_le_bytes(*block.get(member.offset as usize..)?.first_chunk()?);
        at_address(
            snapshot,
            address,
            Member::whole(pointee).element(self.types),
        )
    }

    fn narrowed(&self, whole: &Part, member: &Member) -> Part {
        let end = whole.window.end;
        let start = (whole.window.start)
            .saturating_add(member.offset as usize)
            .min(end);
        let size = match member.is_unsized(self.types) {
            true => end - start,
            false => (self.types.size(member.ty) as usize).min(end - start),
        };
        Part {
            parameter: None,
            window: start..start + size,
            element: member.element(self.types),
            ..whole.clone()
        }
    }
}

/// From an address to the end of its allocation.
fn at_address(snapshot: &Snapshot, address: u64, element: Element) -> Option<Part> {
    let (found, start) = snapshot.addressed.iter().find_map(|it| {
        let start = address
            .checked_sub(it.address)?
            .checked_add(it.range.start)?;
        it.range.contains(&start).then_some((it, start))
    })?;
    Some(Part {
        name: found.name.clone(),
        parameter: None,
        memory: found.memory,
        window: start as usize..found.range.end as usize,
        image: None,
        element,
    })
}
