//! Reflection: what a host must give to an entry point, found without translating it.

use std::collections::BTreeMap;
use std::sync::Arc;

use clstep_ir::types::ImageShape;
use clstep_ir::{Scalar, Texel};

use super::uses::{Uses, is_address};
use crate::error::{malformed, unsupported};
use crate::names::{BuiltIn, Decoration, Dim, ExecutionMode, ExecutionModel, StorageClass};
use crate::{
    Binary, Declarations, EntryPoint, Error, Id, Image, Kind, Number, Result, Specialization, Type,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub entry: String,
    pub group_size: [u32; 3],
    /// Those that its code names, in order of set and binding.
    pub resources: Vec<Resource>,
    pub push_constants: Option<PushConstants>,
    /// Whether it reaches memory through a device address, and whether it may write there.
    pub uses_device_addresses: bool,
    pub writes_device_addresses: bool,
    pub prints: bool,
    pub constants: Vec<SpecConstant>,
}

/// One binding of a descriptor set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub set: u32,
    pub binding: u32,
    /// Empty if the module has no names.
    pub name: String,
    /// Other names for it: those of its blocks, and of further variables.
    pub aliases: Vec<String>,
    pub kind: ResourceKind,
    pub count: Count,
    /// What the code may do, whatever it declares.
    pub reads: bool,
    pub writes: bool,
    /// Several may share a binding, each with its own view of it.
    pub(crate) variables: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Count {
    One,
    Array(u32),
    /// The host says how many.
    Runtime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceKind {
    StorageBuffer,
    UniformBuffer,
    Sampler,
    SampledImage(ImageType),
    CombinedImageSampler(ImageType),
    StorageImage(ImageType),
    UniformTexelBuffer(ImageType),
    StorageTexelBuffer(ImageType),
    /// One that we lack, by name. A dispatch that uses it fails.
    Other(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageType {
    /// The faces of a cube are layers.
    pub shape: ImageShape,
    pub is_cube: bool,
    pub is_arrayed: bool,
    pub is_multisampled: bool,
    pub texel: Texel,
    /// An [`ImageFormat`](crate::names::ImageFormat).
    pub format: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PushConstants {
    pub name: String,
    /// From offset 0 to the end of its last member.
    pub size: u32,
    pub(crate) variable: Id,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecConstant {
    pub id: u32,
    pub name: String,
    pub scalar: Scalar,
    pub default: u64,
}

/// Without a name, the module must have one compute shader.
pub fn reflect(
    binary: &Binary,
    entry: Option<&str>,
    constants: &Specialization,
) -> Result<Interface> {
    let (declarations, entry) = (
        Declarations::new(binary, constants)?,
        entry_point(binary, entry)?,
    );
    Interface::of(
        &declarations,
        entry,
        &Uses::of(&declarations, entry.function),
    )
}

pub fn reflect_words(
    words: &[u32],
    entry: Option<&str>,
    constants: &Specialization,
) -> Result<Interface> {
    reflect(&Binary::from_words(words.to_vec())?, entry, constants)
}

pub(super) fn is_compute(entry: &EntryPoint) -> bool {
    entry.model == ExecutionModel::GLCompute as u32
}

pub(super) fn entry_point<'a>(binary: &'a Binary, name: Option<&str>) -> Result<&'a EntryPoint> {
    let all = binary.entry_points.iter().filter(|it| is_compute(it));
    let mut fitting = all
        .clone()
        .filter(|it| name.is_none_or(|name| it.name == name));
    if let (Some(entry), None) = (fitting.next(), fitting.next()) {
        return Ok(entry);
    }
    let names: Vec<_> = all
        .map(|it| format!("`{}`", it.name.escape_debug()))
        .collect();
    let names = names.join(", ");
    match name {
        _ if names.is_empty() => unsupported!("a module with no compute shader"),
        Some(name) => malformed!(
            "it has no one compute shader `{}`, but {names}",
            name.escape_debug()
        ),
        None => unsupported!("a choice among the compute shaders {names} without a name"),
    }
}

impl Interface {
    pub(super) fn of(
        declarations: &Declarations,
        entry: &EntryPoint,
        uses: &Uses,
    ) -> Result<Interface> {
        let (mut resources, mut push_constants) = (BTreeMap::<_, Resource>::new(), None);
        for &variable in &uses.variables {
            match declarations.type_of(variable)?.storage_class() {
                Some(StorageClass::PushConstant) => {
                    let block = declarations.pointee(declarations.type_of(variable)?)?;
                    push_constants = Some(PushConstants {
                        name: (declarations.binary.name(variable))
                            .or(declarations.binary.name(block.id))
                            .unwrap_or_default()
                            .into(),
                        size: block.extent.try_into().unwrap_or(u32::MAX),
                        variable,
                    });
                }
                Some(
                    StorageClass::Uniform
                    | StorageClass::StorageBuffer
                    | StorageClass::UniformConstant,
                ) => {
                    let new = Resource::of(declarations, variable, uses)?;
                    let place = resources.entry((new.set, new.binding));
                    place.and_modify(|known| known.merge(&new)).or_insert(new);
                }
                _ => {}
            }
        }
        let has_address =
            |ids: &rustc_hash::FxHashSet<Id>| ids.iter().any(|&id| is_address(declarations, id));
        let constants = declarations
            .specializable()
            .into_iter()
            .map(|it| SpecConstant {
                id: it.id,
                name: it.name,
                scalar: it.number.scalar(),
                default: it.default,
            });
        Ok(Interface {
            entry: entry.name.clone(),
            group_size: group_size(declarations, entry)?,
            resources: resources.into_values().collect(),
            push_constants,
            uses_device_addresses: has_address(&uses.read) || has_address(&uses.written),
            writes_device_addresses: has_address(&uses.written),
            prints: uses.prints,
            constants: constants.collect(),
        })
    }
}

fn group_size(declarations: &Declarations, entry: &EntryPoint) -> Result<[u32; 3]> {
    let binary = declarations.binary;
    let is_size =
        |&id: &Id| binary.literal(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32);
    let constants = binary.globals().map(|it| it.result).filter(is_size);
    let built_in = constants
        .filter_map(|id| declarations.constant(id))
        .find_map(|size| {
            Some([
                size.child(0).bits()?,
                size.child(1).bits()?,
                size.child(2).bits()?,
            ])
        });
    let mode = |mode| binary.mode(entry.function, mode);
    let size = match (
        built_in,
        mode(ExecutionMode::LocalSizeId),
        mode(ExecutionMode::LocalSize),
    ) {
        (Some(size), ..) => size,
        (_, Some(&[x, y, z]), _) => {
            let [x, y, z] = [x, y, z].map(|id| declarations.require_integer(id));
            [x?, y?, z?]
        }
        (.., Some(&[x, y, z])) => [x, y, z].map(u64::from),
        _ => malformed!("`{}` has no workgroup size", entry.name.escape_debug()),
    };
    Ok(size.map(|it| it as u32))
}

/// What a variable of a binding holds for each descriptor, and how many there are.
pub(super) fn descriptors(declarations: &Declarations, variable: Id) -> Result<(Arc<Type>, Count)> {
    let ty = declarations.pointee(declarations.type_of(variable)?)?;
    let Kind::Array {
        element, length, ..
    } = &ty.kind
    else {
        return Ok((ty, Count::One));
    };
    let count = length.map(|it| Count::Array(it.try_into().unwrap_or(u32::MAX)));
    Ok((element.clone(), count.unwrap_or(Count::Runtime)))
}

impl Resource {
    fn of(declarations: &Declarations, variable: Id, uses: &Uses) -> Result<Resource> {
        let binary = declarations.binary;
        let (ty, count) = descriptors(declarations, variable)?;
        let is_storage = binary.decoration(ty.id, Decoration::BufferBlock).is_some()
            || declarations.type_of(variable)?.storage_class() == Some(StorageClass::StorageBuffer);
        let kind = match &ty.kind {
            Kind::Struct(_) if is_storage => ResourceKind::StorageBuffer,
            Kind::Struct(_) => ResourceKind::UniformBuffer,
            _ => ResourceKind::of_opaque(&ty),
        };
        let member = binary
            .member_name(ty.id, 0)
            .filter(|_| ty.child_count() == 1);
        let names = [binary.name(variable), member, binary.name(ty.id)];
        let mut names = names.into_iter().flatten().map(String::from);
        let is_written = uses.written.contains(&variable);
        let Some(binding) = binary.literal(variable, Decoration::Binding) else {
            malformed!("the resource %{variable} has no binding");
        };
        Ok(Resource {
            set: binary
                .literal(variable, Decoration::DescriptorSet)
                .unwrap_or(0),
            binding,
            name: names.next().unwrap_or_default(),
            aliases: names.collect(),
            kind,
            count,
            reads: uses.read.contains(&variable),
            writes: is_written && kind.is_storage(),
            variables: vec![variable],
        })
    }

    fn merge(&mut self, other: &Resource) {
        use ResourceKind::{CombinedImageSampler, SampledImage, Sampler};
        self.kind = match (self.kind, other.kind) {
            (SampledImage(image), Sampler | CombinedImageSampler(_))
            | (Sampler, SampledImage(image) | CombinedImageSampler(image)) => {
                CombinedImageSampler(image)
            }
            (kind, _) => kind,
        };
        self.count = self.count.max(other.count);
        self.reads |= other.reads;
        self.writes |= other.writes;
        let names = std::iter::once(&other.name).chain(&other.aliases);
        self.aliases
            .extend(names.filter(|it| !it.is_empty()).cloned());
        self.variables.extend(&other.variables);
    }
}

impl ResourceKind {
    fn of_opaque(ty: &Type) -> ResourceKind {
        let (image, has_sampler) = match &ty.kind {
            Kind::Sampler => return ResourceKind::Sampler,
            Kind::SampledImage(image) => (&image.kind, true),
            kind => (kind, false),
        };
        let Kind::Image(image) = image else {
            return ResourceKind::Other("a resource that is no buffer, image or sampler");
        };
        let Ok(ty) = ImageType::of(image) else {
            return ResourceKind::Other("an image of this type");
        };
        match (ty.shape, image.sampled) {
            (ImageShape::D1Buffer, 2) => ResourceKind::StorageTexelBuffer(ty),
            (ImageShape::D1Buffer, _) => ResourceKind::UniformTexelBuffer(ty),
            _ if has_sampler => ResourceKind::CombinedImageSampler(ty),
            (_, 2) => ResourceKind::StorageImage(ty),
            _ => ResourceKind::SampledImage(ty),
        }
    }

    pub fn is_storage(self) -> bool {
        use ResourceKind::*;
        matches!(
            self,
            StorageBuffer | StorageImage(_) | StorageTexelBuffer(_)
        )
    }

    pub fn image(self) -> Option<ImageType> {
        use ResourceKind::*;
        match self {
            SampledImage(it)
            | CombinedImageSampler(it)
            | StorageImage(it)
            | UniformTexelBuffer(it)
            | StorageTexelBuffer(it) => Some(it),
            StorageBuffer | UniformBuffer | Sampler | Other(_) => None,
        }
    }
}

impl ImageType {
    pub(super) fn of(image: &Image) -> Result<ImageType> {
        let dim = Dim::from_u32(image.dim);
        let lacking = |what: &str| Err(Error::Unsupported(what.into()));
        let shape = match (dim, image.is_arrayed) {
            (Some(Dim::Dim1D), false) => ImageShape::D1,
            (Some(Dim::Dim1D), true) => ImageShape::D1Array,
            (Some(Dim::Dim2D), false) => ImageShape::D2,
            (Some(Dim::Dim2D), true) | (Some(Dim::DimCube), _) => ImageShape::D2Array,
            (Some(Dim::Dim3D), false) => ImageShape::D3,
            (Some(Dim::DimBuffer), false) => ImageShape::D1Buffer,
            _ => return lacking("an attachment or a rectangle as an image"),
        };
        let texel = match image.sampled_type {
            Some(Number::Float { bits: ..=32 }) => Texel::Float,
            Some(Number::Int {
                bits: ..=32,
                is_signed: true,
            }) => Texel::Signed,
            Some(Number::Int { bits: ..=32, .. }) => Texel::Unsigned,
            _ => return lacking("an image with channels of 64 bits"),
        };
        Ok(ImageType {
            shape,
            is_cube: dim == Some(Dim::DimCube),
            is_arrayed: image.is_arrayed,
            is_multisampled: image.is_multisampled,
            texel,
            format: image.format,
        })
    }
}
