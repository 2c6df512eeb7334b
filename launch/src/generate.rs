//! Generated contents: `zeros`, `fill`, `range` and `random`.

use anyhow::{Result, bail, ensure};
use clstep_ir::Scalar;

use crate::Layout;
use crate::number::{self, from_float, parse_count, parse_float, parse_integer, to_float};
use crate::snapshot::zeroed;

/// The bytes that a form such as `range:8:1` stands for. Its colons are already split.
pub(crate) fn generate(parts: &[&str], layout: &Layout, seed: u64) -> Result<Vec<u8>> {
    match *parts {
        ["zeros", count] => zeroed(parse_count(count)?, layout.size as u64),
        ["fill", count, value] => {
            let values: Vec<&str> = value.split(',').collect();
            let lanes = layout.slots.len();
            ensure!(
                values.len() == 1 || values.len() == lanes,
                "fill takes one value, or the {lanes} of an element"
            );
            let mut cycle = values.iter().cycle();
            fill(layout, count, |scalar| {
                let bits = number::parse(scalar, cycle.next().expect("a cycle has no end").trim())?;
                Ok(Box::new(move |_| bits))
            })
        }
        ["range", count] => fill(layout, count, |scalar| range(scalar, "0", "1")),
        ["range", count, start] => fill(layout, count, |scalar| range(scalar, start, "1")),
        ["range", count, start, step] => fill(layout, count, |scalar| range(scalar, start, step)),
        ["random", count] => fill(layout, count, |scalar| random(scalar, None, seed)),
        ["random", count, low, high] => fill(layout, count, |scalar| {
            random(scalar, Some((low, high)), seed)
        }),
        _ => bail!(
            "'{}' is none of zeros:N, fill:N:V, range:N[:START[:STEP]], random:N[:LOW:HIGH], \
             uninit:N, a list or @FILE",
            parts.join(":")
        ),
    }
}

/// Gives the bits of the number at a position in the buffer.
type Sequence = Box<dyn Fn(u64) -> u64>;

fn fill(
    layout: &Layout,
    count: &str,
    mut sequence: impl FnMut(Scalar) -> Result<Sequence>,
) -> Result<Vec<u8>> {
    let sequences = layout.slots.iter().map(|slot| sequence(slot.scalar));
    let sequences = sequences.collect::<Result<Vec<_>>>()?;
    let mut bytes = zeroed(parse_count(count)?, layout.size as u64)?;
    let mut position = 0;
    for element in bytes.chunks_exact_mut(layout.size) {
        for (slot, sequence) in layout.slots.iter().zip(&sequences) {
            slot.write(element, sequence(position));
            position += 1;
        }
    }
    Ok(bytes)
}

fn range(scalar: Scalar, start: &str, step: &str) -> Result<Sequence> {
    if scalar.is_float() {
        let (start, step) = (parse_float(start)?, parse_float(step)?);
        return Ok(Box::new(move |at| {
            from_float(scalar, start + step * at as f64)
        }));
    }
    let (start, step) = (number::parse(scalar, start)?, parse_integer(step)? as u64);
    Ok(Box::new(move |at| {
        start.wrapping_add(step.wrapping_mul(at))
    }))
}

fn random(scalar: Scalar, bounds: Option<(&str, &str)>, seed: u64) -> Result<Sequence> {
    const EMPTY: &str = "LOW must be less than HIGH, which is left out";
    let draw = move |at: u64| mix(seed.wrapping_add(at.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    if scalar.is_float() {
        let (low, high) = bounds.unwrap_or(("0", "1"));
        let value = |text| number::parse(scalar, text).map(|bits| to_float(scalar, bits));
        let (low, high) = (value(low)?, value(high)?);
        ensure!(low < high, EMPTY);
        ensure!((high - low).is_finite(), "LOW and HIGH must be finite");
        return Ok(Box::new(move |at| {
            let fraction = (draw(at) >> 11) as f64 / (1u64 << 53) as f64;
            let bits = from_float(scalar, low + (high - low) * fraction);
            if to_float(scalar, bits) < high {
                bits
            } else {
                from_float(scalar, low)
            }
        }));
    }
    let all = number::integer_range(scalar);
    let (low, high) = match bounds {
        Some((low, high)) => (parse_integer(low)?, parse_integer(high)?),
        None => (*all.start(), all.end() + 1),
    };
    ensure!(low < high, EMPTY);
    ensure!(
        all.contains(&low) && all.contains(&(high - 1)),
        "{low} to {high} is outside the range of {}",
        scalar.name()
    );
    let width = (high - low) as u128;
    Ok(Box::new(move |at| {
        (low + ((u128::from(draw(at)) * width) >> 64) as i128) as u64
    }))
}

/// The seed of one argument, so that two `random:N` differ.
pub(crate) fn seed_for(seed: u64, name: &str) -> u64 {
    name.bytes()
        .fold(mix(seed), |hash, byte| mix(hash ^ u64::from(byte)))
}

/// SplitMix64's output function. Launch files rely on its values, so no library may change them.
pub fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
