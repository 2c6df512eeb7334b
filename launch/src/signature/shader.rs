//! The many names of a shader's inputs, and their declarations.

use anyhow::{Result, bail};
use clstep_builtins::image::Format;
use clstep_compiler::spirv::shader::{Count, ImageType, Resource, ResourceKind};
use clstep_ir::{Binding, Space, Texel, Type, TypeId};

use super::Signature;
use crate::block::Member;
use crate::dispatch::{Place, split_subscript};

/// What a name stands for: a parameter, or a member of its block.
pub(crate) struct Input {
    pub index: usize,
    pub member: Option<Member>,
}

impl<'a> Signature<'a> {
    pub(crate) fn resource(&self, index: usize) -> Option<&'a Resource> {
        let Binding::Descriptor { set, binding, .. } = self.kernel.params[index].binding else {
            return None;
        };
        let mut resources = self.interface?.resources.iter();
        resources.find(|it| (it.set, it.binding) == (set, binding))
    }

    pub(crate) fn image_type(&self, index: usize) -> Option<ImageType> {
        self.resource(index)?.kind.image()
    }

    /// The format that a shader declares for an image.
    pub(crate) fn declared_format(&self, index: usize) -> Option<Format> {
        Format::from_spirv(self.image_type(index)?.format)
    }

    /// That format, or else one with four channels of this many bits.
    pub(crate) fn usual_format(&self, index: usize, bits: u32) -> Format {
        let ty = match self.image_type(index).map_or(Texel::Float, |it| it.texel) {
            Texel::Float if bits == 32 => "sfloat",
            Texel::Float => "unorm",
            Texel::Signed => "sint",
            Texel::Unsigned | Texel::Byte => "uint",
        };
        let usual = || format!("r{bits}g{bits}b{bits}a{bits}_{ty}").parse();
        (self.declared_format(index)).unwrap_or_else(|| usual().expect("Vulkan has it"))
    }

    /// The sampler that is combined with an image.
    pub(crate) fn sampler_of(&self, index: usize) -> Option<usize> {
        let binding = self.kernel.params[index].binding;
        let is_sampler = true;
        let found = self.at_place(Place {
            binding,
            is_sampler,
        });
        found.filter(|&found| found != index && self.kernel.is_shader())
    }

    pub(crate) fn is_combined_sampler(&self, index: usize) -> bool {
        let has_image = self
            .resource(index)
            .is_some_and(|it| it.kind != ResourceKind::Sampler);
        has_image && *self.resolved(index) == Type::Sampler
    }

    /// A parameter's block, unless that is one array and no more.
    pub(crate) fn block(&self, index: usize) -> Option<Member> {
        let (types, ty) = (self.types, self.pointee(index));
        let Type::Record(id) = *types.resolve(ty) else {
            return None;
        };
        let is_pushed = self.kernel.params[index].binding == Binding::PushConstants;
        match &types.records[id].fields[..] {
            _ if !types.records[id].is_block => None,
            [only] if only.offset > 0 => Some(Member::whole(ty)),
            [only] if !is_pushed && matches!(types.resolve(only.ty), Type::Array { .. }) => None,
            // WGSL's variables get a block around them, whose member has no name in the module.
            [only] if only.name.as_ref().is_none_or(|it| it == "m0") => {
                Some(Member::whole(only.ty))
            }
            _ => Some(Member::whole(ty)),
        }
    }

    /// The array of any length that follows the other members of a parameter's block.
    pub(crate) fn tail(&self, index: usize) -> Option<Member> {
        self.block(index)?.tail(self.types)
    }

    /// A sampler that has a binding to itself needs no `.sampler`.
    pub(crate) fn at_place(&self, place: Place) -> Option<usize> {
        let find = |place| {
            let mut params = self.kernel.params.iter();
            params.position(|param| Place::of_parameter(self.types, param) == place)
        };
        let is_sampler = true;
        find(place).or_else(|| {
            find(Place {
                is_sampler,
                ..place
            })
        })
    }

    /// Whether a name is a place at which a shader uses nothing.
    pub(crate) fn lacks_place(&self, name: &str) -> bool {
        let place = Place::parse(name).filter(|_| self.kernel.is_shader());
        place.is_some_and(|place| self.at_place(place).is_none())
    }

    /// The parameters that go by a name: their own, else another of their binding, else their place.
    fn named(&self, name: &str) -> Vec<usize> {
        let (params, (stem, subscript)) = (&self.kernel.params, split_subscript(name));
        let has_alias = |&index: &usize| match (params[index].binding, self.resource(index)) {
            (Binding::Descriptor { element, .. }, Some(resource)) => {
                let wanted = (resource.count != Count::One).then_some(element);
                let is_combined = self.is_combined_sampler(index);
                subscript == wanted && !is_combined && resource.aliases.iter().any(|it| it == stem)
            }
            _ => self
                .block(index)
                .is_some_and(|it| self.record_name(it.ty) == Some(name)),
        };
        let mut found = Vec::from_iter((0..params.len()).filter(|&it| params[it].name == name));
        if found.is_empty() {
            found.extend((0..params.len()).filter(has_alias));
        }
        if found.is_empty() {
            found.extend(Place::parse(name).and_then(|place| self.at_place(place)));
        }
        found
    }

    fn record_name(&self, ty: TypeId) -> Option<&'a str> {
        match self.types.resolve(ty) {
            Type::Record(id) => self.types.records[*id].name.as_deref(),
            _ => None,
        }
    }

    /// What follows a parameter's name and a dot, or stands alone.
    fn member(&self, index: usize, path: &str) -> Option<Input> {
        let member = match self.block(index) {
            Some(block) => Some(block.find(self.types, path)?),
            // The array's own name is another for the binding.
            None if let Resource { name, aliases, .. } = self.resource(index)?
                && (name == path || aliases.iter().any(|it| it == path)) =>
            {
                None
            }
            None => return None,
        };
        Some(Input { index, member })
    }

    pub(crate) fn input(&self, name: &str) -> Result<Input> {
        if !self.kernel.is_shader() {
            let (index, member) = (self.position(name)?, None);
            return Ok(Input { index, member });
        }
        // A block with no name of its own goes by that of its only member.
        let named = |index| {
            self.member(index, name).unwrap_or(Input {
                index,
                member: None,
            })
        };
        let mut found = Vec::from_iter(self.named(name).into_iter().map(named));
        for (dot, _) in name.rmatch_indices('.') {
            if found.is_empty() {
                let outer = self.named(&name[..dot]).into_iter();
                found.extend(outer.filter_map(|index| self.member(index, &name[dot + 1..])));
            }
        }
        if self.kernel.params.iter().all(|it| it.name != name) {
            let is_new = |&index: &usize| found.iter().all(|it| it.index != index);
            let blocks = (0..self.kernel.params.len()).filter(|&it| self.block(it).is_some());
            let members = blocks
                .filter(is_new)
                .filter_map(|index| self.member(index, name));
            found.append(&mut members.collect());
            found.sort_by_key(|it| it.index);
        }
        if found.len() > 1 {
            let names = Vec::from_iter(found.iter().map(|it| self.full_name(it)));
            bail!(
                "'{name}' could be {}: write one of those",
                names.join(" or ")
            );
        }
        match found.pop() {
            Some(input) => Ok(input),
            None => bail!("the shader uses no binding or member '{name}'\n  {self}"),
        }
    }

    /// Whether any input, or any array of them, has this name.
    pub(crate) fn uses(&self, name: &str) -> bool {
        let has_member = |index| self.member(index, name).is_some();
        [name, &format!("{name}[0]")]
            .iter()
            .any(|name| !self.named(name).is_empty())
            || (0..self.kernel.params.len()).any(has_member)
    }

    /// A name that stands for nothing else.
    fn full_name(&self, input: &Input) -> String {
        let key = self.key(input.index);
        match &input.member {
            Some(member) if member.path != key => crate::block::joined(&key, &member.path),
            _ => key,
        }
    }

    /// A member's own name, where that is enough.
    pub(crate) fn short_name(&self, input: &Input) -> String {
        let is_enough = |path: &&String| {
            !path.is_empty() && self.input(path).is_ok_and(|it| it.index == input.index)
        };
        let path = input.member.as_ref().map(|it| &it.path).filter(is_enough);
        path.cloned().unwrap_or_else(|| self.full_name(input))
    }

    /// As GLSL would declare it, with its place if it has no name.
    pub(super) fn shader_declaration(&self, index: usize) -> String {
        let (name, ty) = (self.key(index), self.pointee(index));
        let class = match self.resolved(index) {
            Type::Sampler => return format!("sampler {name}"),
            Type::Image(..) => return format!("{} {name}", self.image_declaration(index)),
            Type::Pointer {
                space: Space::Constant,
                ..
            } => "uniform",
            Type::Pointer { .. } if self.is_writable(index) => "buffer",
            Type::Pointer { .. } => "readonly buffer",
            _ => "push_constant",
        };
        let Some(block) = self.block(index) else {
            let element = Member::whole(ty).element(self.types).ty.unwrap_or(ty);
            return format!("{class} {} {name}[]", self.type_name(element));
        };
        let members = block.members(self.types);
        if members.is_empty() {
            return format!("{class} {} {name}", self.type_name(block.ty));
        }
        let members = members.into_iter().map(|member| {
            let ty = self.type_name(member.ty);
            let (ty, lengths) = ty.split_at(ty.find('[').unwrap_or(ty.len()));
            format!(" {ty} {}{};", member.path, lengths.replacen("[0]", "[]", 1))
        });
        format!("{class} {{{} }} {name}", String::from_iter(members))
    }

    fn type_name(&self, ty: TypeId) -> String {
        self.types
            .name(ty)
            .replace("struct ", "")
            .replace("global ", "")
    }

    fn image_declaration(&self, index: usize) -> String {
        use clstep_ir::types::ImageShape::*;
        let (Some(resource), Some(ty)) = (self.resource(index), self.image_type(index)) else {
            return "image".into();
        };
        let format = self.declared_format(index).map(|it| format!("{it} "));
        let prefix = match ty.texel {
            Texel::Float => "",
            Texel::Signed => "i",
            Texel::Unsigned | Texel::Byte => "u",
        };
        let noun = if resource.kind.is_storage() {
            "image"
        } else {
            "texture"
        };
        let shape = match ty.shape {
            _ if ty.is_cube => "Cube",
            D1 => "1D",
            D1Array => "1DArray",
            D1Buffer => "Buffer",
            D2 => "2D",
            D2Array => "2DArray",
            D3 => "3D",
        };
        format!("{}{prefix}{noun}{shape}", format.unwrap_or_default())
    }
}
