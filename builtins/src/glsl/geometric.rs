//! Geometric functions. Unlike OpenCL C's, they may overflow on the way to their result.

use crate::lane::{Lane, Lanes};
use crate::math;
use crate::precision::STEP_ULP;
use crate::signature::FLOATS;
use crate::site::Site;
use crate::table::Family;
use crate::table::geometric::{dot, narrowed, widened};

pub(super) fn find(name: &str) -> Option<Family> {
    let (form, body): (_, for<'a> fn(&Site<'a>) -> Lanes<'a>) = match name {
        "length" => ("T(Tn)", |s| vec![length(s, &widened(s, 0))]),
        "distance" => ("T(Tn, Tn)", |s| {
            let differences = s.map_bits(|[x, y]| x.widened() - y.widened());
            vec![length(s, &differences)]
        }),
        "normalize" => ("Tn(Tn)", normalize),
        "faceforward" => ("Tn(Tn, Tn, Tn)", |s| {
            let faces = dot(&widened(s, 2), &widened(s, 1)).below(0.0);
            s.map_bits(|[normal]| faces.select(normal.widened(), -normal.widened()))
        }),
        "reflect" => ("Tn(Tn, Tn)", |s| {
            let twice = dot(&widened(s, 1), &widened(s, 0)) * 2.0;
            s.map_bits(|[incident, normal]| incident.widened() - twice * normal.widened())
        }),
        "refract" => ("Tn(Tn, Tn, T)", refract),
        _ => return None,
    };
    Some(Family::new(FLOATS, &[form], move |s| narrowed(s, body(s))).formula(STEP_ULP))
}

fn call<'a>(site: &Site<'a>, name: &str, x: Lane<'a>) -> Lane<'a> {
    math::call(site, name, &[vec![x]])[0]
}

fn length<'a>(site: &Site<'a>, lanes: &[Lane<'a>]) -> Lane<'a> {
    match lanes {
        [only] => only.abs(),
        _ => call(site, "sqrt", dot(lanes, lanes)),
    }
}

fn normalize<'a>(site: &Site<'a>) -> Lanes<'a> {
    let lanes = widened(site, 0);
    let length = length(site, &lanes);
    lanes.into_iter().map(|lane| lane / length).collect()
}

fn refract<'a>(site: &Site<'a>) -> Lanes<'a> {
    let (eta, cosine) = (
        site.scalar(2).widened(),
        dot(&widened(site, 1), &widened(site, 0)),
    );
    let one = eta.literal(1.0);
    let k = one - eta * eta * (one - cosine * cosine);
    let along_normal = eta * cosine + call(site, "sqrt", k.max(0.0));
    site.map_bits(|[incident, normal]| {
        (eta * incident.widened() - along_normal * normal.widened()).unless(k.below(0.0), 0.0)
    })
}
