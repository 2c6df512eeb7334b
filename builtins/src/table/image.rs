//! Image functions. What they do when they run is in [`crate::image`].

use clstep_ir::types::ImageShape::{self, D1Array, D1Buffer, D2, D2Array, D3};
use clstep_ir::{Freedom, ImageQuery, Op, Scalar, Texel, Values};

use super::family::Family;
use crate::image::coordinate_count;
use crate::lane::{Lane, Lanes, values};
use crate::precision::{LINEAR_FILTER_ULP, STEP_ULP};
use crate::signature::{ArgType, SHAPES};
use crate::site::Site;

pub(super) fn find(name: &str) -> Option<Family> {
    let single = |result: &str, shapes: &[ImageShape], query| {
        let forms: Vec<_> = shapes
            .iter()
            .map(|s| format!("{result}({})", s.type_name()))
            .collect();
        Family::fixed(&forms, move |s| vec![ask(s, query).to(s.result().0)])
    };
    Some(match name {
        "get_image_width" => single("int", &SHAPES, ImageQuery::Width),
        "get_image_height" => single("int", &[D2, D2Array, D3], ImageQuery::Height),
        "get_image_depth" => single("int", &[D3], ImageQuery::Depth),
        "get_image_array_size" => single("size_t", &[D1Array, D2Array], ImageQuery::ArraySize),
        "get_image_channel_order" => single("int", &SHAPES, ImageQuery::ChannelOrder),
        "get_image_channel_data_type" => single("int", &SHAPES, ImageQuery::ChannelType),
        "get_image_dim" => Family::fixed(
            &[
                "int2(image2d_t)",
                "int2(image2d_array_t)",
                "int4(image3d_t)",
            ],
            |s| {
                let mut sizes = vec![ask(s, ImageQuery::Width), ask(s, ImageQuery::Height)];
                if s.result().1 == 4 {
                    sizes.extend([ask(s, ImageQuery::Depth), s.code.constant(Scalar::Int, 0)]);
                }
                sizes
            },
        ),
        _ => return access(name),
    })
}

fn ask<'a>(site: &Site<'a>, query: ImageQuery) -> Lane<'a> {
    site.code
        .compute(Scalar::Int, Op::QueryImage(query), &[site.raw(0)])
}

fn access(name: &str) -> Option<Family> {
    let (verb, suffix) = name.split_once("_image")?;
    let (color, texel) = match suffix {
        "f" => ("float4", Texel::Float),
        "h" => ("half4", Texel::Float),
        "i" => ("int4", Texel::Signed),
        "ui" => ("uint4", Texel::Unsigned),
        _ => return None,
    };
    let mut forms = Vec::new();
    for shape in SHAPES {
        let (image, n) = (
            shape.type_name(),
            ["", "2", "4"][coordinate_count(shape) - 1],
        );
        if verb == "write" {
            forms.push(format!("void(write_only {image}, int{n}, {color})"));
            continue;
        }
        if shape != D1Buffer {
            forms.push(format!("{color}(read_only {image}, sampler_t, int{n})"));
            forms.push(format!("{color}(read_only {image}, sampler_t, float{n})"));
        }
        forms.push(format!("{color}(read_only {image}, int{n})"));
    }
    match verb {
        "read" => Some(Family::fixed(&forms, move |s| read(s, texel))),
        "write" => Some(Family::fixed(&forms, move |s| write(s, texel))),
        _ => None,
    }
}

/// The coordinates that the image has, and then zeros.
fn coordinates(site: &Site, index: usize) -> Values {
    let ArgType::Image(shape, _) = site.call.params[0] else {
        unreachable!("the first argument is an image")
    };
    let mut lanes = site.lanes(index);
    lanes.truncate(coordinate_count(shape));
    lanes.resize(3, site.code.constant(lanes[0].scalar, 0));
    values(&lanes)
}

fn read<'a>(site: &Site<'a>, texel: Texel) -> Lanes<'a> {
    let last = site.arg_count() - 1;
    let sampler = if last == 2 { site.raw(1) } else { site.uint(0) };
    let args: Values = [site.raw(0), sampler]
        .into_iter()
        .chain(coordinates(site, last))
        .collect();
    let result = site.result().0;
    let read = |scalar: Scalar| -> Lanes<'a> {
        let color = site
            .code
            .inst(Op::ReadImage(texel), &args, &[scalar.ty(); 4]);
        let lanes = color.iter().map(|&value| site.code.lane(scalar, value));
        lanes.map(|lane| lane.to(result)).collect()
    };
    if texel != Texel::Float {
        return read(result);
    }
    // Integer coordinates name one pixel, whatever the sampler's filter.
    let can_filter = site.scalar(last).scalar.is_float();
    let freedom = Freedom::ImageRead {
        name: site.call.name.clone(),
        ulp: STEP_ULP,
        linear_ulp: can_filter.then_some(LINEAR_FILTER_ULP),
    };
    site.with_freedom(freedom, || read(Scalar::Float))
}

fn write<'a>(site: &Site<'a>, texel: Texel) -> Lanes<'a> {
    let color = site.lanes(2).into_iter().map(|lane| lane.widened().value);
    let args: Values = [site.raw(0)]
        .into_iter()
        .chain(coordinates(site, 1))
        .chain(color)
        .collect();
    site.effect(Op::WriteImage(texel), &args)
}
