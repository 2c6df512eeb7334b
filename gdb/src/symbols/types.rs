//! OpenCL's types in DWARF.

use clstep_builtins::image::{Format, Sampler, VulkanFormat};
use clstep_ir::types::{ImageShape, Qualifiers, Record};
use clstep_ir::{Scalar, Type, TypeId, Types};
use gimli::write::{AttributeValue as Value, Unit, UnitEntryId};
use gimli::*;
use rustc_hash::FxHashMap;

use crate::Dialect;
use crate::machine::layout::ImageRecord;

pub struct TypeWriter<'a> {
    pub unit: &'a mut Unit,
    types: &'a Types,
    dialect: Dialect,
    written: FxHashMap<Type, UnitEntryId>,
    /// Their fields are written last, so that long chains of structs need no deep recursion.
    open_records: Vec<(UnitEntryId, &'a Record)>,
}

impl<'a> TypeWriter<'a> {
    pub fn new(unit: &'a mut Unit, types: &'a Types, dialect: Dialect) -> TypeWriter<'a> {
        TypeWriter {
            unit,
            types,
            dialect,
            written: FxHashMap::default(),
            open_records: Vec::new(),
        }
    }

    pub fn add(&mut self, parent: UnitEntryId, tag: DwTag, name: Option<&str>) -> UnitEntryId {
        let entry = self.unit.add(parent, tag);
        if let Some(name) = name {
            self.set(entry, DW_AT_name, Value::String(name.into()));
        }
        entry
    }

    pub fn set(&mut self, entry: UnitEntryId, attribute: DwAt, value: Value) {
        self.unit.get_mut(entry).set(attribute, value);
    }

    pub fn set_type(&mut self, entry: UnitEntryId, ty: TypeId) {
        let target = self.entry(ty);
        self.refer(entry, target);
    }

    /// Writes the types that no variable has too, so that users can cast to them.
    pub fn finish(mut self) {
        for (id, _) in self.types.iter() {
            self.entry(id);
        }
        while let Some((entry, record)) = self.open_records.pop() {
            for field in &record.fields {
                let ty = self.entry(field.ty);
                self.member(entry, field.name.as_deref(), ty, field.offset);
            }
        }
    }

    fn entry(&mut self, id: TypeId) -> Option<UnitEntryId> {
        let types = self.types;
        let ty = &types[id];
        if let Some(&known) = self.written.get(ty) {
            return Some(known);
        }
        let entry = match ty {
            Type::Void => return None,
            Type::Scalar(scalar) => self.scalar(*scalar),
            Type::Vector(scalar, lanes) => self.vector(*scalar, *lanes, id),
            Type::Pointer {
                pointee,
                qualifiers,
                ..
            } => {
                let pointee = self.entry(*pointee);
                self.pointer(pointee, *qualifiers)
            }
            Type::Array {
                element,
                length,
                stride,
            } => {
                let entry = self.entry(*element);
                let array = self.array(entry, *length);
                if *stride != types.size(*element) {
                    self.set(array, DW_AT_byte_stride, Value::Udata(*stride));
                }
                array
            }
            Type::Record(record) => self.record(&types.records[*record]),
            Type::Enum(id) => {
                let source = &types.enums[*id];
                let cases = source.enumerators.iter().cloned();
                self.enumeration(source.name.as_deref(), source.underlying, cases)
            }
            Type::Named { name, ty, .. } => {
                let target = self.entry(*ty);
                self.typedef(name, target)
            }
            Type::Atomic(scalar) => {
                let target = self.scalar(*scalar);
                self.typedef(&types.name(id), Some(target))
            }
            Type::Image(shape, _) => self.image(*shape),
            Type::Sampler => self.sampler(),
            Type::Event => {
                let target = self.scalar(Scalar::ULong);
                self.typedef("event_t", Some(target))
            }
        };
        self.written.insert(ty.clone(), entry);
        Some(entry)
    }

    fn scalar(&mut self, scalar: Scalar) -> UnitEntryId {
        if let Some(&known) = self.written.get(&Type::Scalar(scalar)) {
            return known;
        }
        let encoding = match scalar {
            Scalar::Bool => DW_ATE_boolean,
            Scalar::Char => DW_ATE_signed_char,
            Scalar::UChar => DW_ATE_unsigned_char,
            _ if scalar.is_float() => DW_ATE_float,
            _ if scalar.is_signed() => DW_ATE_signed,
            _ => DW_ATE_unsigned,
        };
        // lldb maps base types to C's, and keeps another name only where a typedef gives it.
        let c_name = match scalar {
            _ if self.dialect == Dialect::Gdb => None,
            Scalar::UChar => Some("unsigned char"),
            Scalar::UShort => Some("unsigned short"),
            Scalar::UInt => Some("unsigned int"),
            Scalar::ULong => Some("unsigned long"),
            Scalar::Half => Some("__fp16"),
            _ => None,
        };
        let name = c_name.unwrap_or(scalar.name());
        let mut entry = self.sized(DW_TAG_base_type, Some(name), scalar.size());
        self.set(entry, DW_AT_encoding, Value::Encoding(encoding));
        if c_name.is_some() {
            entry = self.typedef(scalar.name(), Some(entry));
        }
        self.written.insert(Type::Scalar(scalar), entry);
        entry
    }

    /// lldb can take a lane of a real vector only by running code, so it gets a struct.
    fn vector(&mut self, scalar: Scalar, lanes: u8, id: TypeId) -> UnitEntryId {
        let (lane, size) = (Some(self.scalar(scalar)), self.types.size(id));
        let entry = match self.dialect {
            Dialect::Gdb => {
                let array = self.array(lane, lanes.into());
                self.set(array, DW_AT_GNU_vector, Value::FlagPresent);
                self.set(array, DW_AT_byte_size, Value::Udata(size));
                array
            }
            Dialect::Lldb => {
                let record = self.sized(DW_TAG_structure_type, None, size);
                for index in 0..usize::from(lanes) {
                    let name = match lanes {
                        ..=4 => ["x", "y", "z", "w"][index].into(),
                        _ => format!("s{index:x}"),
                    };
                    self.member(record, Some(&name), lane, index as u64 * scalar.size());
                }
                record
            }
        };
        self.typedef(&self.types.name(id), Some(entry))
    }

    fn pointer(&mut self, mut pointee: Option<UnitEntryId>, qualifiers: Qualifiers) -> UnitEntryId {
        let Qualifiers {
            is_const,
            is_volatile,
        } = qualifiers;
        // lldb refuses to assign to what is const, and users may change any memory.
        let is_const = is_const && self.dialect == Dialect::Gdb;
        for (applies, tag) in [
            (is_const, DW_TAG_const_type),
            (is_volatile, DW_TAG_volatile_type),
        ] {
            if applies {
                let qualified = self.add(self.unit.root(), tag, None);
                self.refer(qualified, pointee);
                pointee = Some(qualified);
            }
        }
        let pointer = self.sized(DW_TAG_pointer_type, None, 8);
        self.refer(pointer, pointee);
        pointer
    }

    fn array(&mut self, element: Option<UnitEntryId>, length: u64) -> UnitEntryId {
        let array = self.add(self.unit.root(), DW_TAG_array_type, None);
        self.refer(array, element);
        let range = self.add(array, DW_TAG_subrange_type, None);
        self.set(range, DW_AT_count, Value::Udata(length));
        array
    }

    fn record(&mut self, record: &'a Record) -> UnitEntryId {
        let tag = if record.is_union {
            DW_TAG_union_type
        } else {
            DW_TAG_structure_type
        };
        let entry = self.add(self.unit.root(), tag, record.name.as_deref());
        if record.is_complete {
            self.set(entry, DW_AT_byte_size, Value::Udata(record.size));
            self.open_records.push((entry, record));
        } else {
            self.set(entry, DW_AT_declaration, Value::FlagPresent);
        }
        entry
    }

    fn enumeration(
        &mut self,
        name: Option<&str>,
        underlying: Scalar,
        cases: impl Iterator<Item = (String, i128)>,
    ) -> UnitEntryId {
        let integer = self.scalar(underlying);
        let entry = self.sized(DW_TAG_enumeration_type, name, underlying.size());
        self.refer(entry, Some(integer));
        for (name, value) in cases {
            let case = self.add(entry, DW_TAG_enumerator, Some(&name));
            let value = i64::try_from(value).map_or(Value::Udata(value as u64), Value::Sdata);
            self.set(case, DW_AT_const_value, value);
        }
        entry
    }

    /// An enumeration of every sampler there is, named as `--arg` names it.
    fn sampler(&mut self) -> UnitEntryId {
        let valid = (0..64).filter(|&bits| Sampler::from_bits(bits).bits() == bits);
        let cases = valid.map(|bits| (Sampler::from_bits(bits).to_string(), bits.into()));
        let entry = self.enumeration(None, Scalar::UInt, cases);
        self.typedef("sampler_t", Some(entry))
    }

    /// A struct that lays out an [`ImageRecord`].
    fn image(&mut self, shape: ImageShape) -> UnitEntryId {
        let sizes: &[&str] = match shape {
            ImageShape::D1 | ImageShape::D1Buffer => &["width"],
            ImageShape::D1Array => &["width", "layers"],
            ImageShape::D2 => &["width", "height"],
            ImageShape::D2Array => &["width", "height", "layers"],
            ImageShape::D3 => &["width", "height", "depth"],
        };
        let record = self.sized(DW_TAG_structure_type, None, ImageRecord::SIZE);
        let number = Some(self.scalar(Scalar::ULong));
        for (axis, name) in sizes.iter().enumerate() {
            self.member(record, Some(name), number, axis as u64 * 8);
        }
        let formats = Format::all().chain(VulkanFormat::all().map(Format::Vulkan));
        let formats = formats.map(|f| (f.to_string(), ImageRecord::format_code(f).into()));
        let format = self.enumeration(None, Scalar::UInt, formats);
        self.member(record, Some("format"), Some(format), ImageRecord::FORMAT);
        let pixels = self.pointer(None, Qualifiers::default());
        self.member(record, Some("pixels"), Some(pixels), ImageRecord::PIXELS);
        self.typedef(shape.type_name(), Some(record))
    }

    fn member(
        &mut self,
        record: UnitEntryId,
        name: Option<&str>,
        ty: Option<UnitEntryId>,
        at: u64,
    ) {
        let member = self.add(record, DW_TAG_member, name);
        self.refer(member, ty);
        self.set(member, DW_AT_data_member_location, Value::Udata(at));
    }

    fn typedef(&mut self, name: &str, target: Option<UnitEntryId>) -> UnitEntryId {
        let entry = self.add(self.unit.root(), DW_TAG_typedef, Some(name));
        self.refer(entry, target);
        entry
    }

    fn sized(&mut self, tag: DwTag, name: Option<&str>, size: u64) -> UnitEntryId {
        let entry = self.add(self.unit.root(), tag, name);
        self.set(entry, DW_AT_byte_size, Value::Udata(size));
        entry
    }

    /// `void` is the absence of a type.
    fn refer(&mut self, entry: UnitEntryId, ty: Option<UnitEntryId>) {
        if let Some(ty) = ty {
            self.set(entry, DW_AT_type, Value::UnitRef(ty));
        }
    }
}
