//! A kernel's parameters, and what each can be given.

mod part;
mod shader;

use std::borrow::Cow;
use std::{fmt, io};

use anyhow::{Result, anyhow, bail, ensure};
use clstep_builtins::image::{Image, coordinate_count};
use clstep_builtins::text;
use clstep_compiler::spirv::shader::Interface;
use clstep_ir::types::Permission;
use clstep_ir::{Kernel, Module, Scalar, Space, Type, TypeId, Types};
use toml_edit::Value;

pub use self::part::Part;
pub(crate) use self::shader::Input;
use crate::block::Member;
use crate::contents::{Element, named_fields};
use crate::dispatch::Place;
use crate::{Arg, Layout, Range, toml_counts};

#[derive(Clone, Copy)]
pub struct Signature<'a> {
    pub types: &'a Types,
    pub kernel: &'a Kernel,
    /// With it, a shader's inputs have all their names.
    pub interface: Option<&'a Interface>,
}

impl<'a> Signature<'a> {
    /// The kernel of that name, or the module's only one.
    pub fn find(module: &'a Module, name: Option<&str>) -> Result<Signature<'a>> {
        let names = || {
            module
                .kernels
                .iter()
                .map(Kernel::title)
                .collect::<Vec<_>>()
                .join(", ")
        };
        // Of SYCL's two kernels for a range, the one with the shorter name has no wrapper.
        let by_title = |name| {
            let titled = module.kernels.iter().filter(|it| it.title() == name);
            titled.min_by_key(|it| it.name.len())
        };
        let kernel = match (name, module.kernels.as_slice()) {
            (_, []) => bail!("the source has no kernel"),
            (None, [only]) => only,
            (None, _) => bail!(
                "the source has several kernels; choose with --kernel: {}",
                names()
            ),
            (Some(name), _) => module
                .kernel(name)
                .or_else(|| by_title(name))
                .ok_or_else(|| {
                    anyhow!("there is no kernel '{name}'; the source has: {}", names())
                })?,
        };
        Ok(Signature {
            types: &module.types,
            kernel,
            interface: None,
        })
    }

    pub fn with(self, interface: Option<&'a Interface>) -> Signature<'a> {
        Signature { interface, ..self }
    }

    pub fn name_of(&self, index: usize) -> &'a str {
        &self.kernel.params[index].name
    }

    /// What a launch file calls a parameter: its name, or else its position or its place.
    pub fn key(&self, index: usize) -> String {
        let params = &self.kernel.params;
        let is_unclear =
            |name: &str| name.is_empty() || params.iter().filter(|it| it.name == name).count() > 1;
        match self.name_of(index) {
            name if self.kernel.is_shader() && is_unclear(name) => {
                Place::of_parameter(self.types, &params[index]).to_string()
            }
            "" => index.to_string(),
            name => name.into(),
        }
    }

    /// The parameter with this name, or at this position counted from 0.
    pub fn position(&self, name: &str) -> Result<usize> {
        let params = &self.kernel.params;
        if self.kernel.is_shader() {
            let Input { index, member } = self.input(name)?;
            let size = self.types.size(self.pointee(index));
            let is_whole =
                |it: Member| self.types.size(it.ty) == size && self.tail(index).is_none();
            ensure!(
                member.is_none_or(is_whole),
                "'{name}' is only a member of '{}'",
                self.key(index)
            );
            return Ok(index);
        }
        let by_name = params.iter().position(|param| param.name == name);
        by_name
            .or_else(|| name.parse().ok().filter(|&index| index < params.len()))
            .ok_or_else(|| anyhow!("the kernel has no parameter '{name}'\n  {self}"))
    }

    pub(crate) fn resolved(&self, index: usize) -> &'a Type {
        self.types.resolve(self.kernel.params[index].ty)
    }

    /// What a pointer parameter points to, or else the parameter itself.
    pub(crate) fn pointee(&self, index: usize) -> TypeId {
        match *self.resolved(index) {
            Type::Pointer { pointee, .. } => pointee,
            _ => self.kernel.params[index].ty,
        }
    }

    pub(crate) fn element(&self, index: usize) -> Element {
        let ty = self.pointee(index);
        if matches!(*self.types.resolve(ty), Type::Record(id) if self.types.records[id].is_block) {
            let block = self.block(index).unwrap_or(Member::whole(ty));
            return block.element(self.types);
        }
        let is_void = matches!(self.types.resolve(ty), Type::Void);
        Element {
            layout: Layout::of(self.types, ty),
            ty: Some(ty).filter(|_| !is_void),
        }
    }

    /// Whether its type lets the kernel write to it.
    pub fn is_writable(&self, index: usize) -> bool {
        self.resolved(index).is_output()
    }

    /// The parameter as the source declares it.
    pub fn declaration(&self, index: usize) -> String {
        if self.kernel.is_shader() {
            return self.shader_declaration(index);
        }
        let param = &self.kernel.params[index];
        let ty = self.types.name(param.ty);
        let access = match self.resolved(index) {
            Type::Image(_, Permission::ReadOnly) => "read_only ",
            Type::Image(_, Permission::WriteOnly) => "write_only ",
            Type::Image(_, Permission::ReadWrite) => "read_write ",
            _ => "",
        };
        let gap = if ty.ends_with('*') { "" } else { " " };
        format!("{access}{ty}{gap}{}", param.name)
    }

    /// A value that the parameter takes, as a launch file would hold it.
    pub fn example(&self, index: usize, range: &Range) -> Value {
        let (group, buffer) = (
            range.local.as_deref().map_or(64, product),
            self.example_buffer(index, range),
        );
        if let Some(block) = self.block(index) {
            return self.example_value(block.ty, &buffer);
        }
        match *self.resolved(index) {
            Type::Pointer {
                space: Space::Local,
                ..
            } => format!("local:{group}").into(),
            Type::Pointer { .. } => buffer.into(),
            Type::Image(shape, _) if self.kernel.is_shader() => {
                let mut size = [0, 1, 2].map(|axis| range.global.get(axis).copied().unwrap_or(1));
                if self.image_type(index).is_some_and(|it| it.is_cube) {
                    size = [16, 16, 6];
                }
                let size = toml_counts(&size[..coordinate_count(shape)]);
                let format = self.usual_format(index, 32).to_string();
                Value::from_iter([("image", size), ("format", format.into())])
            }
            Type::Image(shape, _) => {
                let size = toml_counts(&[16; 3][..coordinate_count(shape)]);
                Value::from_iter([("image", size), ("format", "rgba:float".into())])
            }
            Type::Sampler => Value::from_iter([("sampler", "nearest,clamp-to-edge")]),
            _ => self.example_value(self.kernel.params[index].ty, &buffer),
        }
    }

    pub(crate) fn example_buffer(&self, index: usize, range: &Range) -> String {
        let form = if self.is_writable(index) {
            "zeros"
        } else {
            "range"
        };
        format!("{form}:{}", product(&range.global))
    }

    /// `buffer` is for an array of any length in a shader's block, and for what an address leads to.
    pub(crate) fn example_value(&self, ty: TypeId, buffer: &str) -> Value {
        let is_shader = self.kernel.is_shader();
        // What a shader writes is often a counter.
        let number = i32::from(!(is_shader && buffer.starts_with("zeros")));
        let one = |scalar: Scalar| match scalar.is_float() {
            true => Value::from(f64::from(number)),
            false => Value::from(i64::from(number)),
        };
        match *self.types.resolve(ty) {
            Type::Scalar(scalar) => one(scalar),
            Type::Vector(scalar, lanes) => (0..lanes).map(|_| one(scalar)).collect(),
            Type::Array { length: 0, .. } if is_shader => buffer.into(),
            Type::Pointer { .. } if is_shader => buffer.replace("range", "zeros").into(),
            Type::Array { length, .. } => format!("zeros:{length}").into(),
            Type::Record(id) => {
                let fields = named_fields(self.types, &self.types.records[id], 0, true);
                let fields = fields.iter().enumerate();
                fields
                    .filter(|(at, field)| field.is_required || *at == 0)
                    .map(|(_, field)| (field.name, self.example_value(field.ty, buffer)))
                    .collect()
            }
            _ => 0.into(),
        }
    }

    /// What a buffer or an image holds, given the launch's memories. `None` for other arguments.
    pub fn contents<'m>(
        &self,
        index: usize,
        arg: &Arg,
        memories: &'m [impl AsRef<[u8]>],
    ) -> Option<Contents<'m>> {
        let part = self.whole_part(index, arg)?;
        Some(part.contents(self.types, memories[part.memory].as_ref()))
    }
}

impl fmt::Display for Signature<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let params: Vec<_> = (0..self.kernel.params.len())
            .map(|at| self.declaration(at))
            .collect();
        let kind = if self.kernel.is_shader() {
            "shader"
        } else {
            "kernel void"
        };
        write!(out, "{kind} {}({})", self.kernel.name, params.join(", "))
    }
}

fn product(sizes: &[u64]) -> u64 {
    sizes.iter().copied().fold(1, u64::saturating_mul)
}

/// An image's pixels, with no gaps between its rows.
pub fn without_pitches<'m>(image: &Image, bytes: &'m [u8]) -> Cow<'m, [u8]> {
    let [width, height, depth] = image.size;
    let row = width as usize * image.format.pixel_size();
    if bytes.len() == row * (height * depth) as usize {
        return bytes.into();
    }
    let starts = (0..depth).flat_map(|z| (0..height).map(move |y| image.offset([0, y, z])));
    starts
        .flat_map(|start| &bytes[start as usize..][..row])
        .copied()
        .collect()
}

/// The elements of a buffer, or the pixels of an image.
pub struct Contents<'a> {
    pub name: String,
    pub layout: Layout,
    pub bytes: Cow<'a, [u8]>,
    pub image: Option<Image>,
    record: Option<TypeId>,
}

impl<'a> Contents<'a> {
    /// Bytes, if there is no type.
    pub fn of_type(
        name: String,
        types: &Types,
        ty: Option<TypeId>,
        bytes: &'a [u8],
    ) -> Contents<'a> {
        let layout = ty.map_or(Layout::scalar(Scalar::UChar), |ty| Layout::of(types, ty));
        let is_record = |&ty: &TypeId| {
            matches!(types.resolve(ty), Type::Record(_)) && types.size(ty) == layout.size as u64
        };
        Contents {
            record: ty.filter(is_record),
            ..Contents::new(name, layout, bytes)
        }
    }

    pub fn new(name: String, layout: Layout, bytes: &'a [u8]) -> Contents<'a> {
        Contents {
            name,
            layout,
            bytes: bytes.into(),
            image: None,
            record: None,
        }
    }

    pub fn count(&self) -> usize {
        self.bytes.len() / self.layout.size
    }

    /// The count of elements along each dimension, the fastest first.
    pub fn extent(&self) -> Vec<u64> {
        match &self.image {
            Some(image) => image.size[..coordinate_count(image.shape)].to_vec(),
            None => vec![self.count() as u64],
        }
    }

    /// The text of one element: a struct in braces, or else its numbers with commas.
    pub fn element_text(&self, types: &Types, index: usize) -> String {
        let element = &self.bytes[index * self.layout.size..][..self.layout.size];
        match self.record {
            Some(ty) => text::value(types, ty, element),
            None => {
                let numbers = self.layout.numbers(element);
                numbers
                    .map(|(scalar, bits)| text::scalar(scalar, bits))
                    .collect::<Vec<_>>()
                    .join(", ")
            }
        }
    }

    /// Writes `NAME = [1, 2.5, 3]`. A terminal gets only the two ends of a long buffer.
    pub fn print(
        &self,
        out: &mut impl io::Write,
        types: &Types,
        is_terminal: bool,
    ) -> io::Result<()> {
        const SHOWN_AT_EACH_END: usize = 32;
        let (count, kept) = (
            self.count(),
            SHOWN_AT_EACH_END.div_ceil(self.layout.slots.len()),
        );
        let is_shortened = is_terminal && count > 4 * kept;
        let skipped = if is_shortened {
            kept..count - kept
        } else {
            count..count
        };
        write!(out, "{} = [", self.name)?;
        for index in (0..skipped.start).chain(skipped.end..count) {
            if index == skipped.end {
                write!(out, ", ... {} more ...", skipped.len())?;
            }
            let separator = if index == 0 { "" } else { ", " };
            write!(out, "{separator}{}", self.element_text(types, index))?;
        }
        writeln!(out, "]")
    }

    /// An expression for one of its numbers, such as `out[7].x`.
    pub fn place(&self, index: usize, slot: usize) -> String {
        let mut rest = index as u64;
        let coordinates = self.extent().into_iter().map(|length| {
            let coordinate = rest % length;
            rest /= length;
            coordinate.to_string()
        });
        let coordinates = coordinates.collect::<Vec<_>>().join(",");
        format!(
            "{}[{coordinates}]{}",
            self.name, self.layout.slots[slot].member
        )
    }
}
