//! How values become colours.

use clstep_builtins::text;
use clstep_ir::Scalar;
use clstep_launch::number;

use crate::{Cell, Extreme, Mark, Picture};

/// A value is left off the scale if it lies this many times the others' range away from them.
const FAR: f64 = 10.0;
/// Fewer values than this have no usual range.
const FEWEST_VALUES: usize = 8;

/// The colour of a value that lies this far along the scale, from 0 to 1.
pub fn colour(fraction: f64) -> [u8; 3] {
    let colour = colorous::VIRIDIS.eval_continuous(fraction.clamp(0.0, 1.0));
    colour.into_array()
}

/// How far along a range a value lies, from 0 to 1.
pub fn fraction(range: [f64; 2], value: f64) -> f64 {
    // Halved, so that the difference of two doubles cannot overflow.
    let [low, high] = range.map(|end| end / 2.0);
    match low < high {
        true => ((value / 2.0 - low) / (high - low)).clamp(0.0, 1.0),
        false => 0.5,
    }
}

impl Mark {
    /// None of them is near a colour of the scale.
    pub fn colour(self) -> [u8; 3] {
        match self {
            Mark::Nan => [255, 0, 0],
            Mark::Infinity => [255, 255, 255],
            Mark::Unwritten => [140, 140, 140],
        }
    }
}

/// What has a colour of its own in place of one of the scale. The greatest is shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Below,
    Above,
    Mark(Mark),
}

impl Key {
    pub fn colour(self) -> [u8; 3] {
        match self {
            Key::Below => [175, 105, 20],
            Key::Above => [255, 120, 255],
            Key::Mark(mark) => mark.colour(),
        }
    }
}

pub struct Scale {
    pub range: [f64; 2],
    /// For its two ends.
    pub labels: [String; 2],
    pub is_integer: bool,
    /// Whether values beyond its ends have keys. Otherwise they look like those ends.
    has_keys: bool,
}

impl Scale {
    /// Spans a picture's values, but for those that would flatten all others to one colour.
    pub fn fitted(picture: &Picture, scalar: Scalar, extremes: [&Extreme; 2]) -> Scale {
        let range = usual_range(picture).unwrap_or(extremes.map(|extreme| extreme.value));
        let label = |end: usize| match range[end] {
            value if value == extremes[end].value => extremes[end].text.clone(),
            value if scalar.is_float() => text::scalar(scalar, number::from_float(scalar, value)),
            value => value.to_string(),
        };
        Scale {
            range,
            labels: [0, 1].map(label),
            is_integer: !scalar.is_float(),
            has_keys: true,
        }
    }

    /// Spans what the user has asked for.
    pub fn given(
        range @ [low, high]: [f64; 2],
        scalar: Scalar,
        [least, greatest]: [&Extreme; 2],
    ) -> Scale {
        let label = |sign, is_passed, end| {
            format!("{}{}", if is_passed { sign } else { "" }, rounded(end, 17))
        };
        Scale {
            range,
            labels: [
                label("<= ", least.value < low, low),
                label(">= ", greatest.value > high, high),
            ],
            is_integer: !scalar.is_float(),
            has_keys: false,
        }
    }

    pub fn fraction(&self, value: f64) -> f64 {
        fraction(self.range, value)
    }

    pub fn key(&self, [least, greatest]: [f64; 2]) -> Option<Key> {
        let above = (greatest > self.range[1]).then_some(Key::Above);
        let below = (least < self.range[0]).then_some(Key::Below);
        above.or(below).filter(|_| self.has_keys)
    }

    /// The two ends, and about `count` round values between them.
    pub fn ticks(&self, count: u32) -> Vec<(f64, String)> {
        let ([low, high], [low_label, high_label]) = (self.range, self.labels.clone());
        let mut ticks = vec![(high, high_label), (low, low_label)];
        let step = round_step(high / f64::from(count) - low / f64::from(count));
        let step = if self.is_integer { step.max(1.0) } else { step };
        let values = (0..=count).map(|at| ((low / step).ceil() + f64::from(at)) * step);
        let values = values.filter(|&value| low < value && value < high);
        ticks.extend(values.map(|value| (value, rounded(value, 14))));
        ticks
    }
}

/// The range without the few values that lie far from the rest, such as one wild result or `FLT_MAX`
/// for "none".
fn usual_range(picture: &Picture) -> Option<[f64; 2]> {
    let ranges = || {
        picture
            .cells
            .iter()
            .filter_map(|cell: &Option<Cell>| cell.as_ref()?.range)
    };
    let mut values = Vec::from_iter(ranges().flatten());
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    if values.len() < FEWEST_VALUES {
        return None;
    }
    let few = values.len().div_ceil(100);
    let (mut low, mut high) = (few, values.len() - 1 - few);
    loop {
        let reach = FAR * (values[high] - values[low]);
        if low > 0 && values[low] - values[low - 1] <= reach {
            low -= 1;
        } else if high + 1 < values.len() && values[high + 1] - values[high] <= reach {
            high += 1;
        } else {
            break;
        }
    }
    let [low, high] = [values[low], values[high]];
    let outside = ranges().filter(|range| range[0] < low || range[1] > high);
    (2 * outside.count() < ranges().count()).then_some([low, high])
}

/// The least of 1, 2 and 5 times a power of ten that is not below `least`.
pub fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
    steps.find(|&step| step >= least).unwrap_or(10.0 * power)
}

pub fn rounded(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits - 1);
    match scientific.parse::<f64>() {
        // Adding zero takes the sign off a zero.
        Ok(short) if short.is_finite() => text::scalar(Scalar::Double, (short + 0.0).to_bits()),
        _ => scientific,
    }
}
