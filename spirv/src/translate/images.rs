//! OpenCL's images and samplers.

use clstep_builtins::ArgType;
use clstep_ir::types::{ImageShape, Permission};
use clstep_ir::{Binary, Compare, ImageQuery, Op as IrOp, Ty, Value, Values};

use super::built_ins::{Argument, numbers};
use super::{Body, Sign};
use crate::error::{malformed, unsupported};
use crate::names::{ImageOperands, Op};
use crate::{Id, Inst, Kind, Number, Result, scalar};

/// OpenCL's codes for the orders and the types that SPIR-V counts from 0.
const FIRST_CHANNEL_ORDER: u64 = 0x10b0;
const FIRST_CHANNEL_TYPE: u64 = 0x10d0;
/// The three signed integer types start here.
const CL_SIGNED_INT8: u64 = 0x10d7;

impl Body<'_, '_> {
    pub(super) fn image(&mut self, inst: Inst) -> Result<bool> {
        let parts = match inst.op {
            Op::SampledImage => {
                [self.scalar(inst.word(0)?)?, self.scalar(inst.word(1)?)?][..].into()
            }
            Op::Image => self.get(inst.word(0)?)?.parts.into_iter().take(1).collect(),
            _ if self.t.binary.is_shader() => return Ok(false),
            Op::ImageSampleExplicitLod | Op::ImageRead | Op::ImageFetch => {
                let (color, count) = self.result_type(inst)?.numbers()?;
                let mut lanes = self.pixel(inst, color, None, inst.rest(2))?;
                lanes.truncate(count);
                lanes
            }
            Op::ImageWrite => {
                let color = self.get(inst.word(2)?)?;
                self.pixel(
                    inst,
                    color.ty.numbers()?.0,
                    Some(&color.parts),
                    inst.rest(3),
                )?;
                return Ok(true);
            }
            Op::ImageQuerySize
            | Op::ImageQuerySizeLod
            | Op::ImageQueryFormat
            | Op::ImageQueryOrder => self.query(inst)?,
            _ => return Ok(false),
        };
        self.finish(inst, parts).map(|()| true)
    }

    /// The shape of an image, with its address and any sampler.
    fn image_operand(&mut self, id: Id) -> Result<(ImageShape, Values)> {
        let value = self.get(id)?;
        let ty = match &value.ty.kind {
            Kind::SampledImage(image) => image,
            _ => &value.ty,
        };
        match ty.kind {
            Kind::Image(image) if image.depth == 1 => unsupported!("depth images"),
            Kind::Image(image) if image.is_multisampled => unsupported!("multisampled images"),
            Kind::Image(image) => Ok((image.shape(), value.parts)),
            _ => malformed!("%{id} is no image"),
        }
    }

    fn require_first_level(&self, level: Option<&Id>) -> Result<()> {
        if level.is_some_and(|&id| self.t.declarations.integer(id) != Some(0)) {
            unsupported!("mipmaps");
        }
        Ok(())
    }

    /// Reads a pixel, or writes one if it is given.
    fn pixel(
        &mut self,
        inst: Inst,
        color: Number,
        written: Option<&[Value]>,
        operands: &[u32],
    ) -> Result<Values> {
        let mask = ImageOperands::from_bits_truncate(operands.first().copied().unwrap_or(0));
        let signs = ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND;
        if !(signs | ImageOperands::LOD | ImageOperands::NONTEMPORAL).contains(mask) {
            unsupported!("{} with these image operands", inst.name());
        }
        self.require_first_level(operands.get(1))?;
        let (shape, image) = self.image_operand(inst.word(0)?)?;
        let mut args = vec![(
            ArgType::Image(shape, Permission::ReadWrite),
            image[..1].into(),
        )];
        args.extend(image.get(1).map(|&it| (ArgType::Sampler, [it][..].into())));
        args.push(self.coordinates(inst.word(1)?, shape)?);
        let mut access = |body: &mut Self, is_signed: bool| {
            let suffix = match color {
                Number::Float { bits: 16 } => "h",
                Number::Float { bits: 32 } => "f",
                Number::Int { bits: 32, .. } if is_signed => "i",
                Number::Int { bits: 32, .. } => "ui",
                _ => unsupported!("pixels of {} bits in each lane", color.bits()),
            };
            let verb = if written.is_some() { "write" } else { "read" };
            let data = written.map(|lanes| numbers(color.with_sign(is_signed), lanes));
            let args: Vec<_> = args.iter().cloned().chain(data).collect();
            body.call_builtin(&format!("{verb}_image{suffix}"), &args)
        };
        if color.is_float() || mask.intersects(signs) {
            return access(self, mask.contains(ImageOperands::SIGN_EXTEND));
        }
        // Before version 1.4, only the image tells whether its integers are signed.
        let ty = self.ask(image[0], ImageQuery::ChannelType);
        let distance = scalar::with(&mut self.code, Binary::Sub, ty, CL_SIGNED_INT8);
        let is_signed = scalar::is(&mut self.code, distance, Compare::ULt, 3);
        let results = if written.is_some() {
            &[][..]
        } else {
            &[Ty::I32; 4]
        };
        self.either(is_signed, results, &mut access)
    }

    /// As many lanes as OpenCL C takes for the shape.
    fn coordinates(&mut self, id: Id, shape: ImageShape) -> Result<Argument> {
        let value = self.get(id)?;
        let (number, mut lanes) = (value.ty.numbers()?.0, value.parts);
        let count = [1, 2, 4][clstep_builtins::image::coordinate_count(shape) - 1];
        lanes.resize(count, self.code.constant(number.ty(), 0));
        Ok(numbers(Sign::Signed.of(number), &lanes))
    }

    fn ask(&mut self, image: Value, query: ImageQuery) -> Value {
        self.code.value(IrOp::QueryImage(query), &[image], Ty::I32)
    }

    fn query(&mut self, inst: Inst) -> Result<Values> {
        use ImageQuery::*;
        let (shape, image) = self.image_operand(inst.word(0)?)?;
        self.require_first_level(inst.operands.get(1))?;
        let (queries, first): (&[_], _) = match (inst.op, shape) {
            (Op::ImageQueryFormat, _) => (&[ChannelType], FIRST_CHANNEL_TYPE),
            (Op::ImageQueryOrder, _) => (&[ChannelOrder], FIRST_CHANNEL_ORDER),
            (_, ImageShape::D1 | ImageShape::D1Buffer) => (&[Width], 0),
            (_, ImageShape::D1Array) => (&[Width, ArraySize], 0),
            (_, ImageShape::D2) => (&[Width, Height], 0),
            (_, ImageShape::D2Array) => (&[Width, Height, ArraySize], 0),
            (_, ImageShape::D3) => (&[Width, Height, Depth], 0),
        };
        let to = self.result_type(inst)?.numbers()?.0.ty();
        let answer = |&query: &ImageQuery| {
            let code = self.ask(image[0], query);
            let counted = scalar::with(&mut self.code, Binary::Sub, code, first);
            self.code.resize(counted, to, false)
        };
        Ok(queries.iter().map(answer).collect())
    }
}
