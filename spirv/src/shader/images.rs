//! Loads, stores, queries and atomics of images and texel buffers.

use clstep_builtins::image::coordinate_count;
use clstep_builtins::precision::STEP_ULP;
use clstep_ir::types::ImageShape;
use clstep_ir::{Binary, Compare, Freedom, ImageQuery, Op as IrOp, Texel, Ty, Value, Values};

use super::ImageType;
use crate::error::{malformed, unsupported};
use crate::names::{ImageOperands, Op};
use crate::translate::Body;
use crate::{Id, Inst, Kind, Number, Result, Type, scalar};

/// The offset of a texel that an image lacks. No image is that large.
const OUTSIDE: u64 = 1 << 41;
/// The bytes of a texel that takes atomics.
const ATOMIC_TEXEL_SIZE: u64 = 4;

/// An image as an instruction's operand.
pub(super) struct Image {
    pub ty: ImageType,
    pub handle: Value,
    pub sampler: Option<Value>,
}

impl Image {
    pub fn get(body: &mut Body, id: Id) -> Result<Image> {
        let value = body.get(id)?;
        Image::new(&value.ty, &value.parts)
    }

    fn new(ty: &Type, parts: &[Value]) -> Result<Image> {
        let kind = match &ty.kind {
            Kind::SampledImage(image) => &image.kind,
            kind => kind,
        };
        match kind {
            Kind::Image(image) if image.is_multisampled => unsupported!("multisampled images"),
            Kind::Image(image) => Ok(Image {
                ty: ImageType::of(image)?,
                handle: parts[0],
                sampler: parts.get(1).copied(),
            }),
            _ => malformed!("%{} is no type of image", ty.id),
        }
    }

    /// Makes the handle name a mip level.
    fn choose_level(&mut self, body: &mut Body, level: Option<Id>) -> Result<()> {
        if let Some(level) = level.filter(|&it| body.t.declarations.integer(it) != Some(0)) {
            let level = body.integer(level, Ty::I64, true)?;
            self.handle = body.code.index(self.handle, level, 1);
        }
        Ok(())
    }

    fn ask(&self, body: &mut Body, query: ImageQuery) -> Value {
        body.code
            .value(IrOp::QueryImage(query), &[self.handle], Ty::I32)
    }

    /// What bounds each coordinate of a texel.
    fn extents(&self) -> &'static [ImageQuery] {
        use ImageQuery::{ArraySize, Depth, Height, Width};
        match self.ty.shape {
            ImageShape::D1 | ImageShape::D1Buffer => &[Width],
            ImageShape::D1Array => &[Width, ArraySize],
            ImageShape::D2 => &[Width, Height],
            ImageShape::D2Array => &[Width, Height, ArraySize],
            ImageShape::D3 => &[Width, Height, Depth],
        }
    }

    /// The type of the lanes that the IR reads and writes.
    pub fn lane_type(&self) -> Ty {
        if self.ty.texel == Texel::Float {
            Ty::F32
        } else {
            Ty::I32
        }
    }

    /// Reads four lanes, whose filter, if there is one, may have this error.
    pub fn read(
        &self,
        body: &mut Body,
        op: IrOp,
        args: &[Value],
        name: &str,
        linear_ulp: Option<u32>,
    ) -> Values {
        let freedom = Freedom::ImageRead {
            name: name.into(),
            ulp: STEP_ULP,
            linear_ulp,
        };
        let is_float = self.ty.texel == Texel::Float;
        body.code.freedom = is_float.then(|| body.t.module.freedoms.push(freedom));
        let lanes = body.code.inst(op, args, &[self.lane_type(); 4]);
        body.code.freedom = None;
        lanes
    }
}

/// The optional operands of an instruction on an image.
#[derive(Default)]
pub(super) struct Operands {
    pub level: Option<Id>,
    pub gradients: Option<[Id; 2]>,
    pub offset: Option<Id>,
    /// One for each texel of a gather.
    pub offsets: Option<Id>,
    pub least_level: Option<Id>,
}

impl Operands {
    /// `words` start with the mask, if there is one.
    pub fn read(mut words: &[u32]) -> Result<Operands> {
        let mask = ImageOperands::from_bits_truncate(words.split_off_first().copied().unwrap_or(0));
        let mut take = |flag| match mask.contains(flag).then(|| words.split_off_first()) {
            Some(None) => malformed!("it has too few operands"),
            found => Ok(found.flatten().copied()),
        };
        let mut operands = Operands::default();
        take(ImageOperands::BIAS)?;
        operands.level = take(ImageOperands::LOD)?;
        let along_x = take(ImageOperands::GRAD)?;
        operands.gradients = along_x.zip(take(ImageOperands::GRAD)?).map(Into::into);
        operands.offset = take(ImageOperands::CONST_OFFSET)?.or(take(ImageOperands::OFFSET)?);
        operands.offsets = take(ImageOperands::CONST_OFFSETS)?;
        take(ImageOperands::SAMPLE)?;
        operands.least_level = take(ImageOperands::MIN_LOD)?;
        take(ImageOperands::MAKE_TEXEL_AVAILABLE)?;
        take(ImageOperands::MAKE_TEXEL_VISIBLE)?;
        operands.offsets = operands.offsets.or(take(ImageOperands::OFFSETS)?);
        Ok(operands)
    }
}

/// The first `count` lanes of a value as `I32`s or `F32`s, and then zeros.
pub(super) fn lanes<const N: usize>(
    body: &mut Body,
    id: Option<Id>,
    count: usize,
    ty: Ty,
) -> Result<[Value; N]> {
    let mut lanes = [body.code.constant(ty, 0); N];
    let Some(id) = id else { return Ok(lanes) };
    let value = body.get(id)?;
    for (place, lane) in lanes.iter_mut().zip(value.lanes()?).take(count) {
        *place = match (lane.0, ty) {
            (Number::Float { bits: ..=32 }, Ty::F32) => scalar::widened(&mut body.code, lane),
            (Number::Int { is_signed, .. }, Ty::I32) => body.code.resize(lane.1, ty, is_signed),
            _ => malformed!("%{id} has the wrong type"),
        };
    }
    Ok(lanes)
}

/// Gives an instruction as many lanes as its result has, in the result's width.
pub(super) fn finish(body: &mut Body, inst: Inst, lanes: &[Value]) -> Result<()> {
    let (number, count) = body.result_type(inst)?.numbers()?;
    let narrowed = lanes
        .iter()
        .take(count)
        .map(|&lane| match (number, body.code.ty(lane)) {
            (Number::Float { .. }, Ty::F32) => scalar::rounded(&mut body.code, lane, number),
            (Number::Int { .. }, Ty::I32) => body.code.resize(lane, number.ty(), false),
            _ => lane,
        });
    let narrowed: Values = narrowed.collect();
    body.finish(inst, narrowed)
}

/// The image, at its level, and the coordinates of the texel that an instruction names.
fn texel(body: &mut Body, inst: Inst, operands: &[u32]) -> Result<(Image, [Value; 3])> {
    let (mut image, operands) = (Image::get(body, inst.word(0)?)?, Operands::read(operands)?);
    image.choose_level(body, operands.level)?;
    let count = coordinate_count(image.ty.shape);
    let mut at = lanes(body, Some(inst.word(1)?), count, Ty::I32)?;
    if operands.offset.is_some() {
        let offset: [Value; 3] = lanes(body, operands.offset, count, Ty::I32)?;
        at = [0, 1, 2].map(|axis| body.code.binary(Binary::Add, at[axis], offset[axis]));
    }
    Ok((image, at))
}

pub(super) fn read(body: &mut Body, inst: Inst) -> Result<()> {
    let (image, [x, y, z]) = texel(body, inst, inst.rest(2))?;
    let args = [image.handle, body.code.constant(Ty::I32, 0), x, y, z];
    let name = if inst.op == Op::ImageFetch {
        "texelFetch"
    } else {
        "imageLoad"
    };
    let lanes = image.read(body, IrOp::ReadImage(image.ty.texel), &args, name, None);
    finish(body, inst, &lanes)
}

pub(super) fn write(body: &mut Body, inst: Inst) -> Result<()> {
    let (image, at) = texel(body, inst, inst.rest(3))?;
    let color: [Value; 4] = lanes(body, Some(inst.word(2)?), 4, image.lane_type())?;
    let args = [&[image.handle][..], &at, &color].concat();
    body.code.effect(IrOp::WriteImage(image.ty.texel), &args);
    Ok(())
}

pub(super) fn query(body: &mut Body, inst: Inst) -> Result<()> {
    let mut image = Image::get(body, inst.word(0)?)?;
    if inst.op == Op::ImageQueryLevels {
        let levels = image.ask(body, ImageQuery::Levels);
        return finish(body, inst, &[levels]);
    }
    image.choose_level(body, inst.word(1).ok())?;
    let mut sizes: Values = image
        .extents()
        .iter()
        .map(|&it| image.ask(body, it))
        .collect();
    if image.ty.is_cube {
        sizes[2] = scalar::with(&mut body.code, Binary::UDiv, sizes[2], 6);
    }
    finish(body, inst, &sizes)
}

/// The address of a texel. Only an atomic that uses it is a fault, if the image lacks that texel.
pub(super) fn texel_pointer(body: &mut Body, inst: Inst) -> Result<()> {
    let (pointer, ty) = body.pointer(inst.word(0)?)?;
    let value = body.load(pointer, &ty, clstep_ir::Access::aligned(1))?;
    let image = Image::new(&ty, &value.parts)?;
    let at: [Value; 3] = lanes(body, Some(inst.word(1)?), 3, Ty::I32)?;
    let (mut offset, mut is_inside) = (
        body.code.constant(Ty::I64, 0),
        body.code.constant(Ty::Bool, 1),
    );
    let pitches = [None, Some(ImageQuery::YPitch), Some(ImageQuery::ZPitch)];
    for ((&extent, pitch), at) in image.extents().iter().zip(pitches).zip(at) {
        let extent = image.ask(body, extent);
        let pitch = match pitch {
            Some(query) => image.ask(body, query),
            None => body.code.constant(Ty::I32, ATOMIC_TEXEL_SIZE),
        };
        let code = &mut body.code;
        let is_below = code.compare(Compare::ULt, at, extent);
        is_inside = code.binary(Binary::And, is_inside, is_below);
        let [at, pitch] = [at, pitch].map(|it| code.resize(it, Ty::I64, false));
        let bytes = code.binary(Binary::Mul, at, pitch);
        offset = code.binary(Binary::Add, offset, bytes);
    }
    let outside = body.code.constant(Ty::I64, OUTSIDE);
    let offset = body.code.select(is_inside, offset, outside);
    let address = body.code.index(image.handle, offset, 1);
    body.finish(inst, [address])
}
