//! The names of a vector's components.

use smallvec::SmallVec;

/// Lanes of a vector, in the order in which they are named.
pub(super) type Swizzle = SmallVec<[u8; 16]>;

/// The lanes that `name` selects from a vector of `count`. In the halves of a vector of three,
/// lane 3 stands for its padding.
pub(super) fn parse(name: &str, count: u8) -> Result<Swizzle, String> {
    let room = count.next_power_of_two();
    let positions = |letters: &str| -> Option<Swizzle> {
        name.chars()
            .map(|letter| letters.find(letter).map(|lane| lane as u8))
            .collect()
    };
    let lanes = match name {
        "lo" => return Ok((0..room / 2).collect()),
        "hi" => return Ok((room / 2..room).collect()),
        "even" => return Ok((0..room).step_by(2).collect()),
        "odd" => return Ok((1..room).step_by(2).collect()),
        _ => match name.strip_prefix(['s', 'S']) {
            Some(digits) => digits
                .chars()
                .map(|c| c.to_digit(16).map(|lane| lane as u8))
                .collect(),
            None => positions("xyzw").or_else(|| positions("rgba")),
        },
    };
    match lanes {
        Some(lanes) if lanes.iter().any(|&lane| lane >= count) => {
            Err(format!("`{name}` goes past the {count} components"))
        }
        Some(lanes) if matches!(lanes.len(), 1 | 2 | 3 | 4 | 8 | 16) => Ok(lanes),
        Some(lanes) => Err(format!(
            "`{name}` would make a vector of {} components",
            lanes.len()
        )),
        None => Err(format!("`{name}` names no components")),
    }
}

pub(super) fn repeats(swizzle: &Swizzle) -> bool {
    (1..swizzle.len()).any(|index| swizzle[..index].contains(&swizzle[index]))
}

/// Its runs of neighbouring lanes, each of which can be one access.
pub(super) fn runs(swizzle: &Swizzle) -> impl Iterator<Item = &[u8]> {
    swizzle.chunk_by(|&lane, &next| lane + 1 == next)
}
