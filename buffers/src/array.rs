//! A buffer, an image or a variable, with the type of its elements.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use clstep_builtins::image::{Image, coordinate_count};
use clstep_builtins::text;
use clstep_ir::address::Allocation;
use clstep_ir::{Module, Scalar, Space, Type, TypeId, Types};
use clstep_launch::{Layout, OpenArray, Part, number};
use clstep_runtime::{Argument, Launch, NdRange, View, unflatten};
use serde::Serialize;

use crate::memory::{Memory, Pixels, Suffix};
use crate::shape;

pub struct Array<'a> {
    pub name: String,
    pub allocation: Allocation,
    pub space: Space,
    /// As the source spells it; for an image, its format.
    pub element_type: String,
    /// In elements or pixels.
    pub length: u64,
    /// With x first: an image's or an array's, or the launch's if that fits; else the length.
    pub shape: Vec<u64>,
    pub image: Option<Image>,
    pub(crate) layout: Layout,
    pub(crate) memory: Box<dyn Memory + 'a>,
    /// The lengths of all subscripts but the first, outermost first. `None` if it takes none.
    inner_lengths: Option<Vec<u64>>,
    ty: Option<(Cow<'a, Types>, TypeId)>,
    /// Its first byte in its allocation.
    start: u64,
    byte_size: u64,
    range: NdRange,
}

/// What a number is instead of a value. Of several in one place, the greatest is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Infinity,
    Unwritten,
    Nan,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Element {
    pub index: u64,
    pub text: String,
    /// In the order of [`Array::members`].
    pub numbers: Vec<Number>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Number {
    pub text: String,
    pub mark: Option<Mark>,
}

/// An allocation as the source declares it.
pub(crate) struct Declared {
    pub name: String,
    pub space: Space,
    /// The type of what its first subscript gives, or its own if it takes none.
    /// `None` for bytes.
    pub element: Option<TypeId>,
    pub stride: Option<u64>,
    pub size: u64,
}

impl Declared {
    /// `None` for what has no name or no memory.
    pub fn of(launch: &Launch, module: &Module, allocation: Allocation) -> Option<Declared> {
        let types = &module.types;
        match allocation {
            Allocation::Null => None,
            Allocation::Shared(index) => {
                let (name, element) = launch.shared_name(index)?;
                let stride = element.map_or(1, |it| types.size(it));
                let (space, size) = (Space::Global, launch.view_of(allocation)?.size);
                Some(Declared {
                    name,
                    space,
                    element,
                    stride: Some(stride),
                    size,
                })
            }
            Allocation::Parameter(index) => {
                let param = launch.kernel().params.get(index as usize)?;
                let size = match &launch.args[index as usize] {
                    Argument::Local(size) => *size,
                    arg => arg.view()?.size,
                };
                let (element, space) = match *types.resolve(param.ty) {
                    Type::Pointer { pointee, space, .. } => (pointee, space),
                    _ => (param.ty, Space::Global),
                };
                Some(Declared {
                    name: match param.name.as_str() {
                        "" => index.to_string(),
                        name => name.into(),
                    },
                    space,
                    element: Some(element),
                    stride: Some(types.size(element).max(1)),
                    size,
                })
            }
            Allocation::Variable(id) => {
                let variable = module.variables.get(id).filter(|it| !it.name.is_empty())?;
                let (element, stride) = match *types.resolve(variable.ty) {
                    Type::Array {
                        element, stride, ..
                    } => (element, Some(stride.max(1))),
                    _ => (variable.ty, None),
                };
                Some(Declared {
                    name: variable.name.clone(),
                    space: variable.space,
                    element: Some(element),
                    stride,
                    size: types.size(variable.ty),
                })
            }
        }
    }
}

impl<'a> Array<'a> {
    /// One of a launch's allocations, whose bytes `memory` gives. `None` if it has no name or no
    /// memory.
    pub fn new(
        launch: &'a Launch,
        allocation: Allocation,
        memory: impl Memory + 'a,
    ) -> Option<Array<'a>> {
        let mut declared = Declared::of(launch, launch.module(), allocation)?;
        let types = &launch.module().types;
        let Some(open) = declared.element.and_then(|it| OpenArray::of(types, it)) else {
            return Some(Array::of_declared(launch, allocation, declared, memory));
        };
        // Of a shader's block it is the last array. The members before that are single values.
        if declared.name != open.path {
            declared.name = format!("{}.{}", declared.name, open.path);
        }
        (declared.element, declared.stride) = (Some(open.element), Some(open.stride));
        declared.size = declared.size.saturating_sub(open.offset);
        let memory = Suffix {
            memory,
            start: open.offset,
        };
        Some(Array {
            start: open.offset,
            ..Array::of_declared(launch, allocation, declared, memory)
        })
    }

    /// A member of a shader's block, or what an address leads to. `None` if it has no type.
    pub fn of_part(launch: &'a Launch, part: &Part, memory: impl Memory + 'a) -> Option<Array<'a>> {
        let (element, stride) = part.element_type()?;
        let declared = Declared {
            name: part.name.clone(),
            space: Space::Global,
            element: Some(element),
            stride: Some(stride),
            size: part.window.len() as u64,
        };
        Some(Array::of_declared(
            launch,
            Allocation::Null,
            declared,
            memory,
        ))
    }

    /// What [`Launch::named_shared`] gives.
    pub fn of_shared(
        launch: &'a Launch,
        name: String,
        view: View,
        element: Option<TypeId>,
    ) -> Array<'a> {
        let stride = Some(element.map_or(1, |it| launch.module().types.size(it)));
        let declared = Declared {
            name,
            space: Space::Global,
            element,
            stride,
            size: view.size,
        };
        Array::of_declared(launch, Allocation::Null, declared, view)
    }

    fn of_declared(
        launch: &'a Launch,
        allocation: Allocation,
        declared: Declared,
        memory: impl Memory + 'a,
    ) -> Array<'a> {
        let mut array = Array {
            name: declared.name,
            allocation,
            space: declared.space,
            element_type: String::new(),
            length: 0,
            shape: Vec::new(),
            image: None,
            layout: Layout::scalar(Scalar::UChar),
            memory: Box::new(memory),
            inner_lengths: None,
            ty: None,
            start: 0,
            byte_size: declared.size,
            range: launch.range,
        };
        if let Allocation::Parameter(index) = allocation
            && let Argument::Image(_, image) = launch.args[index as usize]
        {
            return array.into_image(image);
        }
        let mut types = Cow::Borrowed(&launch.module().types);
        let element = declared.element.unwrap_or_else(|| {
            types = Cow::Owned(Types::default());
            types.to_mut().intern(Type::Scalar(Scalar::UChar))
        });
        array.set_type(types, element, declared.stride);
        array
    }

    /// The buffer or image that a launch was given for a parameter, as it is now.
    pub fn of_argument(launch: &'a Launch, index: usize) -> Option<Array<'a>> {
        let view = launch.args[index].view()?.clone();
        Array::new(launch, Allocation::Parameter(index as u32), view)
    }

    /// The same bytes, as a pointer of another type sees them.
    pub fn cast(mut self, types: &Types, pointer: TypeId) -> Array<'a> {
        let Type::Pointer { pointee, .. } = *types.resolve(pointer) else {
            return self;
        };
        let is_void = matches!(types.resolve(pointee), Type::Void);
        let mut inner = pointee;
        while let Type::Array { element, .. } = *types.resolve(inner) {
            inner = element;
        }
        if !is_void && self.image.is_none() && types.name(inner) != self.element_type {
            let address = if self.inner_lengths.is_some() {
                ""
            } else {
                "&"
            };
            self.name = format!("(({}){address}{})", types.name(pointer), self.name);
            let stride = Some(types.size(pointee).max(1));
            self.set_type(Cow::Owned(types.clone()), pointee, stride);
        }
        self
    }

    /// The same bytes as runs of `lanes` numbers, with no padding.
    pub(crate) fn packed(mut self, scalar: Scalar, lanes: u8) -> Array<'a> {
        let mut types = Types::default();
        let ty = types.intern(match lanes {
            1 => Type::Scalar(scalar),
            _ => Type::Vector(scalar, lanes),
        });
        self.name = format!("({} as {})", self.name, types.name(ty));
        let stride = scalar.size() * u64::from(lanes);
        self.set_type(Cow::Owned(types), ty, Some(stride));
        self
    }

    fn set_type(&mut self, types: Cow<'a, Types>, mut ty: TypeId, mut stride: Option<u64>) {
        let mut inner_lengths = Vec::new();
        while let Type::Array {
            element,
            length: length @ 1..,
            stride: inner @ 1..,
        } = *types.resolve(ty)
        {
            inner_lengths.push(length);
            (ty, stride) = (element, Some(inner));
        }
        self.layout = Layout::of(&types, ty);
        self.element_type = types.name(ty);
        // What has no layout of its own is shown as bytes.
        if self.layout.size as u64 == types.size(ty) && *types.resolve(ty) != Type::Void {
            self.layout.size = stride.map_or(self.layout.size, |stride| stride as usize);
            self.ty = Some((types, ty));
        } else {
            (self.element_type, self.ty) = (Scalar::UChar.name().into(), None);
            inner_lengths.clear();
        }
        self.length = self.byte_size / self.layout.size as u64;
        self.shape = match inner_lengths[..] {
            [] => shape::guess(self.length, self.space, &self.range),
            [width] => vec![width, self.length.div_ceil(width)],
            [.., height, width] => vec![width, height, self.length.div_ceil(width * height)],
        };
        self.inner_lengths = stride.map(|_| inner_lengths);
    }

    fn into_image(self, image: Image) -> Array<'a> {
        let pixels = Pixels::new(image, self.memory);
        Array {
            element_type: image.format.to_string(),
            length: image.size.iter().product(),
            shape: image.size[..coordinate_count(image.shape)].to_vec(),
            image: Some(image),
            layout: pixels.layout(),
            memory: Box::new(pixels),
            ..self
        }
    }

    /// How many elements there are for each work-item of a launch in two dimensions.
    pub(crate) fn per_work_item(&self) -> Option<u64> {
        let [width, height, depth] = self.range.global;
        let is_flat = width > 1 && height > 1 && depth == 1;
        (is_flat && self.length.is_multiple_of(width * height))
            .then(|| self.length / width / height)
    }

    /// What follows an element to name each of its numbers, such as `.position.x`.
    pub fn members(&self) -> Vec<&str> {
        Vec::from_iter(self.layout.slots.iter().map(|slot| slot.member.as_str()))
    }

    /// Whether its elements are structs or unions.
    pub fn has_records(&self) -> bool {
        let is_record =
            |(types, ty): &(Cow<Types>, _)| matches!(types.resolve(*ty), Type::Record(_));
        self.ty.as_ref().is_some_and(is_record)
    }

    /// Whether each element has three or four lanes or channels.
    pub(crate) fn could_be_pixels(&self) -> bool {
        matches!(self.layout.slots.len(), 3 | 4) && !self.has_records()
    }

    pub(crate) fn has_one_subscript(&self) -> bool {
        self.inner_lengths.as_ref().is_some_and(Vec::is_empty)
    }

    /// Its type with its lengths: `float[64]`, `int[8][8]`, `image2d_t rgba:float 640x480`.
    pub fn declaration(&self) -> String {
        if let Some(image) = self.image {
            let size = shape::text(&self.shape);
            return format!("{} {} {size}", image.shape.type_name(), self.element_type);
        }
        self.element_type.clone() + &self.subscripts(self.length, |length| length)
    }

    /// An expression for one element: `out[115]`, `tile[2][3]`. A pixel is `picture[3,4]`.
    pub fn place(&self, index: u64) -> String {
        if self.image.is_some() {
            let mut rest = index;
            let coordinates = self.shape.iter().map(|&size| {
                let coordinate = rest % size;
                rest /= size;
                coordinate.to_string()
            });
            return format!("{}[{}]", self.name, Vec::from_iter(coordinates).join(","));
        }
        let mut rest = index;
        let inner = |length| {
            let coordinate = rest % length;
            rest /= length;
            coordinate
        };
        self.name.clone() + &self.subscripts(index, inner)
    }

    /// The bytes of its allocation that hold an element or a pixel.
    pub fn bytes(&self, index: u64) -> Range<u64> {
        let size = self.layout.size as u64;
        let (start, size) = self
            .image
            .map_or((self.start + index * size, size), |image| {
                (
                    image.offset(unflatten(index, image.size)),
                    image.format.pixel_size() as u64,
                )
            });
        start..start + size
    }

    /// `inner` gives each subscript but the first from its length, innermost first.
    fn subscripts(&self, index: u64, inner: impl FnMut(u64) -> u64) -> String {
        let Some(lengths) = &self.inner_lengths else {
            return String::new();
        };
        let mut all = Vec::from_iter(lengths.iter().rev().copied().map(inner));
        all.push(index / lengths.iter().product::<u64>());
        all.iter().rev().fold(String::new(), |mut text, subscript| {
            let _ = write!(text, "[{subscript}]");
            text
        })
    }

    /// Those of these elements that it has.
    pub fn elements(&self, range: Range<u64>) -> Vec<Element> {
        let mut elements = Vec::new();
        self.scan(range, |piece| {
            for (at, bytes) in piece.elements().enumerate() {
                let numbers = self.layout.slots.iter().map(|slot| {
                    let bits = slot.read(bytes);
                    Number {
                        text: text::scalar(slot.scalar, bits),
                        mark: piece.mark(at, slot, number::to_float(slot.scalar, bits)),
                    }
                });
                let numbers = Vec::from_iter(numbers);
                let text = match (&self.ty, &numbers[..]) {
                    (Some((types, ty)), _) => text::value(types, *ty, bytes),
                    (None, [only]) => only.text.clone(),
                    (None, _) => {
                        let texts = Vec::from_iter(numbers.iter().map(|it| it.text.as_str()));
                        format!("{{{}}}", texts.join(", "))
                    }
                };
                elements.push(Element {
                    index: piece.first + at as u64,
                    text,
                    numbers,
                });
            }
        });
        elements
    }
}
