//! Reads of an image through a sampler.

use clstep_builtins::image::coordinate_count;
use clstep_builtins::precision::LINEAR_FILTER_ULP;
use clstep_ir::{Binary, Op as IrOp, Sampling, Ty, Value, Values};

use super::images::{Image, Operands, finish, lanes};
use crate::error::malformed;
use crate::names::Op;
use crate::translate::Body;
use crate::{Id, Inst, Result};

/// Of the four texels that a gather gives, this is the one at its own offset.
const GATHER_ORIGIN: usize = 3;

/// All that an instruction says of where to sample, but for its offsets.
struct Lookup {
    image: Image,
    sampling: Sampling,
    /// The first operands of the IR's instruction.
    head: Vec<Value>,
    gradients: Vec<Value>,
}

impl Lookup {
    fn emit(&self, body: &mut Body, offset: &[Value]) -> Values {
        let (name, linear_ulp) = match self.sampling.gathered {
            Some(_) => ("textureGather", None),
            None => ("texture", Some(LINEAR_FILTER_ULP)),
        };
        let args = [&self.head, offset, &self.gradients].concat();
        self.image.read(
            body,
            IrOp::SampleImage(self.sampling),
            &args,
            name,
            linear_ulp,
        )
    }
}

pub(super) fn sample(body: &mut Body, inst: Inst) -> Result<()> {
    let compares = matches!(
        inst.op,
        Op::ImageSampleDrefExplicitLod | Op::ImageSampleProjDrefExplicitLod | Op::ImageDrefGather
    );
    let operands =
        Operands::read(inst.rest(2 + usize::from(compares || inst.op == Op::ImageGather)))?;
    let gathered = match inst.op {
        Op::ImageGather => Some(body.t.declarations.require_integer(inst.word(2)?)? as u8 % 4),
        Op::ImageDrefGather => Some(0),
        _ => None,
    };
    let image = Image::get(body, inst.word(0)?)?;
    let Some(sampler) = image.sampler else {
        malformed!("its image has no sampler");
    };
    // A cube has a direction of three coordinates, and then perhaps a layer.
    let count =
        coordinate_count(image.ty.shape) + usize::from(image.ty.is_cube && image.ty.is_arrayed);
    let is_projected = matches!(
        inst.op,
        Op::ImageSampleProjExplicitLod | Op::ImageSampleProjDrefExplicitLod
    );
    let mut at: [Value; 5] = lanes(
        body,
        Some(inst.word(1)?),
        count + usize::from(is_projected),
        Ty::F32,
    )?;
    let [mut reference] = lanes(
        body,
        compares.then(|| inst.word(2)).transpose()?,
        1,
        Ty::F32,
    )?;
    if is_projected {
        let divisor = std::mem::replace(&mut at[count], body.code.constant(Ty::F32, 0));
        for value in at[..count]
            .iter_mut()
            .chain(compares.then_some(&mut reference))
        {
            *value = body.code.binary(Binary::FDiv, *value, divisor);
        }
    }
    let level = match (operands.gradients, operands.least_level) {
        (Some(_), None) => body.code.float(Ty::F32, f64::NEG_INFINITY),
        (_, least) => lanes::<1>(body, operands.level.or(least), 1, Ty::F32)?[0],
    };
    let mut gradients = Vec::new();
    for gradient in operands.gradients.into_iter().flatten() {
        gradients.extend(lanes::<3>(body, Some(gradient), 3, Ty::F32)?);
    }
    let lookup = Lookup {
        sampling: Sampling {
            texel: image.ty.texel,
            is_cube: image.ty.is_cube,
            compares,
            gathered,
        },
        head: [&[image.handle, sampler], &at[..4], &[level, reference]].concat(),
        image,
        gradients,
    };
    let color = match operands.offsets {
        Some(offsets) => gather_apart(body, &lookup, offsets)?,
        None => {
            let offset: [Value; 3] = lanes(body, operands.offset, 3, Ty::I32)?;
            lookup.emit(body, &offset)
        }
    };
    finish(body, inst, &color)
}

/// Gathers four texels, each at an offset of its own.
fn gather_apart(body: &mut Body, lookup: &Lookup, offsets: Id) -> Result<Values> {
    let offsets = body.get(offsets)?;
    if offsets.ty.parts() != [Ty::I32; 8] {
        malformed!("its offsets are no four pairs of integers");
    }
    let zero = body.code.constant(Ty::I32, 0);
    let texel = |pair: &[Value]| lookup.emit(body, &[pair[0], pair[1], zero])[GATHER_ORIGIN];
    Ok(offsets.parts.chunks(2).map(texel).collect())
}
