//! Choosing objects, and parts of them.

use crate::generator::{Generator, Place};
use crate::types::{Number, Type};

impl Generator {
    /// An object in scope, more likely a recent one.
    pub fn object(&mut self, is_suitable: impl Fn(&Place) -> bool) -> Option<Place> {
        let is_usable =
            |place: &&Place| is_suitable(place) && (place.is_uniform || !self.wants_uniform);
        let usable: Vec<_> = self.places.iter().filter(is_usable).cloned().collect();
        let recent = if self.chance(50) {
            usable.len().saturating_sub(4)
        } else {
            0
        };
        self.pick_any(&usable[recent..])
    }

    /// An element or a field, unless the object has none.
    pub fn part(&mut self, whole: &Place, depth: u32) -> Option<Place> {
        let (text, ty) = match &whole.ty {
            Type::Array(element, length) => {
                let index = self.index(*length, depth);
                match self.chance(85) {
                    true => (format!("{}[{index}]", whole.text), Type::clone(element)),
                    false => (
                        format!("(*({} + {index}))", whole.text),
                        Type::clone(element),
                    ),
                }
            }
            Type::Record(record) => {
                let field = self.rng.u32(..record.fields.len() as u32);
                let text = format!("{}.f{field}", whole.text);
                let ty = record.fields[field as usize].clone();
                // A pointer into a union would break the rules of aliasing.
                let space = whole.space.filter(|_| !record.is_union);
                return Some(Place {
                    text,
                    ty,
                    space,
                    ..whole.clone()
                });
            }
            Type::Number(_) | Type::Bool => return None,
        };
        Some(Place {
            text,
            ty,
            ..whole.clone()
        })
    }

    /// A number or a `bool` somewhere in an object.
    pub fn leaf(&mut self, mut place: Place, depth: u32) -> Place {
        while let Some(part) = self.part(&place, depth) {
            place = part;
        }
        place
    }

    /// An object, or a part of one, that is suitable.
    pub fn find(&mut self, is_suitable: impl Fn(&Place) -> bool) -> Option<Place> {
        (0..12).find_map(|_| {
            let mut place = self.object(|_| true)?;
            while !is_suitable(&place) {
                place = self.part(&place, 1)?;
            }
            Some(place)
        })
    }

    pub fn index(&mut self, length: u32, depth: u32) -> String {
        let reach = if self.commits_fault(6) {
            length + 2
        } else {
            length
        };
        if depth == 0 || self.chance(35) {
            return self.rng.u32(..length).to_string();
        }
        format!("{} % {reach}u", self.expression(Number::UINT, depth - 1))
    }

    /// A swizzle that selects `lanes` lanes. Those that can be assigned to are distinct.
    pub fn swizzle(&mut self, of: Number, lanes: u32, is_distinct: bool) -> String {
        if lanes * 2 == of.lanes && self.chance(50) {
            return self.pick(&[".lo", ".hi", ".even", ".odd"]).to_owned();
        }
        let (prefix, names) = match of.lanes <= 4 && lanes <= 4 && self.chance(70) {
            true => (".", "xyzw"),
            false => (".s", "0123456789abcdef"),
        };
        let mut names: Vec<_> = names.chars().take(of.lanes as usize).collect();
        let mut text = prefix.to_owned();
        for _ in 0..lanes {
            let name = self.pick(&names);
            names.retain(|&other| other != name || !is_distinct);
            text.push(name);
        }
        text
    }

    /// Something to assign a number to: a whole one, or some lanes of a vector.
    pub fn target(&mut self) -> Option<Place> {
        let object = self.object(|place| place.is_writable)?;
        let mut place = self.leaf(object, 2);
        if let Type::Number(number) = place.ty
            && number.is_vector()
            && self.chance(40)
        {
            let lanes = self.pick(&[1, 1, 2, 3, 4, 8]).min(number.lanes);
            place.text += &self.swizzle(number, lanes, true);
            place.ty = Type::Number(number.with_lanes(lanes));
        }
        Some(place)
    }
}
