//! The count, least, greatest and NaNs of an expression's values, with the work-items that hold them.
//!
//! Of work-items with equal values, the earliest launch's lowest is named. So summaries give the
//! same result in whatever order they are merged.

use std::fmt::{self, Write};

use clstep_builtins::text;
use clstep_findings::item;
use clstep_ir::{Scalar, Type, TypeId, Types, eval};
use serde::{Deserialize, Serialize};

/// How many of the work-items with a NaN are named.
const MOST_NAN_HOLDERS: usize = 4;

/// A work-item of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Holder {
    launch: u64,
    zyx: [u64; 3],
}

impl Holder {
    pub fn new(launch: u64, [x, y, z]: [u64; 3]) -> Holder {
        let zyx = [z, y, x];
        Holder { launch, zyx }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [z, y, x] = self.zyx;
        write!(out, "{} in launch {}", item([x, y, z]), self.launch)
    }
}

/// Where the numbers lie in a value of some type.
#[derive(Clone, Debug, Default)]
pub struct Components(Vec<Component>);

/// A scalar, a lane or a member. An array's elements are one component together.
#[derive(Clone, Debug)]
struct Component {
    /// As in `.pos.x`; empty for a scalar.
    path: String,
    scalar: Scalar,
    offsets: Vec<u64>,
}

impl Components {
    pub fn of(types: &Types, ty: TypeId) -> Components {
        let mut components = Components::default();
        components.add(types, ty, String::new(), vec![0]);
        components
    }

    fn add(&mut self, types: &Types, ty: TypeId, path: String, offsets: Vec<u64>) {
        let moved = |by: u64| offsets.iter().map(move |offset| offset + by);
        let mut push = |path, scalar, by| {
            self.0.push(Component {
                path,
                scalar,
                offsets: moved(by).collect(),
            })
        };
        match *types.resolve(ty) {
            Type::Scalar(scalar) | Type::Atomic(scalar) => push(path, scalar, 0),
            Type::Enum(id) => push(path, types.enums[id].underlying, 0),
            Type::Vector(scalar, lanes) => {
                for lane in 0..usize::from(lanes) {
                    let path = match lanes {
                        ..=4 => format!("{path}.{}", &"xyzw"[lane..=lane]),
                        _ => format!("{path}.s{lane:x}"),
                    };
                    push(path, scalar, lane as u64 * scalar.size());
                }
            }
            Type::Array {
                element,
                length,
                stride,
            } => {
                let offsets = (0..length).flat_map(|index| moved(index * stride));
                self.add(types, element, path + "[]", offsets.collect());
            }
            Type::Record(record) => {
                for field in &types.records[record].fields {
                    let name = field.name.iter().map(|name| format!(".{name}"));
                    let path = path.clone() + &name.collect::<String>();
                    self.add(types, field.ty, path, moved(field.offset).collect());
                }
            }
            _ => {}
        }
    }

    /// Tells apart types whose summaries cannot be merged.
    pub(super) fn signature(&self) -> String {
        let names = self.0.iter().flat_map(|it| [&it.path, it.scalar.name()]);
        names.collect()
    }

    /// The value of a scalar, rounded if need be.
    pub fn number(&self, bytes: &[u8]) -> Option<f64> {
        let [Component { path, scalar, .. }] = &self.0[..] else {
            return None;
        };
        let bits = path.is_empty().then(|| text::bits(bytes, scalar.size()))?;
        Some(match scalar.is_float() {
            true => eval::float(scalar.ty(), bits),
            false => rank(*scalar, bits)? as f64,
        })
    }
}

/// An integer that sorts as the number does; `None` for a NaN.
fn rank(scalar: Scalar, bits: u64) -> Option<i128> {
    if scalar.is_float() {
        let value = Some(eval::float(scalar.ty(), bits)).filter(|it| !it.is_nan())?;
        Some(i128::from(value.abs().to_bits()) * value.signum() as i128)
    } else if scalar.is_signed() {
        Some(eval::signed(scalar.ty(), bits).into())
    } else {
        Some(bits.into())
    }
}

/// Sums up the values of one expression.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct Summary {
    count: u64,
    /// One for each component.
    ranges: Vec<ValueRange>,
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
struct ValueRange {
    path: String,
    is_float: bool,
    least: Option<Extreme>,
    greatest: Option<Extreme>,
    nans: u64,
    /// The lowest of them, in order.
    nan_holders: Vec<Holder>,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
struct Extreme {
    /// The lower one wins, so that of a greatest value is negated.
    rank: i128,
    holder: Holder,
    text: String,
}

impl Summary {
    pub fn new(components: &Components) -> Summary {
        let ranges = components.0.iter().map(|component| ValueRange {
            path: component.path.clone(),
            is_float: component.scalar.is_float(),
            ..ValueRange::default()
        });
        Summary {
            count: 0,
            ranges: ranges.collect(),
        }
    }

    /// Adds a value with the components that this was made for.
    pub fn add(&mut self, components: &Components, bytes: &[u8], holder: Holder) {
        self.count += 1;
        for (range, component) in self.ranges.iter_mut().zip(&components.0) {
            for &offset in &component.offsets {
                let bits = text::bits(&bytes[offset as usize..], component.scalar.size());
                range.add(component.scalar, bits, holder);
            }
        }
    }

    pub(super) fn merge(&mut self, other: &Summary) {
        self.count += other.count;
        for (range, other) in self.ranges.iter_mut().zip(&other.ranges) {
            range.merge(other);
        }
    }

    /// About how much memory it takes.
    pub(super) fn byte_size(&self) -> usize {
        size_of::<Summary>() + size_of_val(&self.ranges[..])
    }
}

impl ValueRange {
    fn add(&mut self, scalar: Scalar, bits: u64, holder: Holder) {
        let Some(rank) = rank(scalar, bits) else {
            self.nans += 1;
            return self.add_nan_holder(holder);
        };
        let text = || text::scalar(scalar, bits);
        offer(&mut self.least, rank, holder, text);
        offer(&mut self.greatest, -rank, holder, text);
    }

    fn merge(&mut self, other: &ValueRange) {
        let extremes = [&mut self.least, &mut self.greatest];
        for (best, other) in extremes.into_iter().zip([&other.least, &other.greatest]) {
            if let Some(other) = other {
                offer(best, other.rank, other.holder, || other.text.clone());
            }
        }
        self.nans += other.nans;
        for &holder in &other.nan_holders {
            self.add_nan_holder(holder);
        }
    }

    fn add_nan_holder(&mut self, holder: Holder) {
        // One more than is named shows that there are others.
        if let Err(at @ ..=MOST_NAN_HOLDERS) = self.nan_holders.binary_search(&holder) {
            self.nan_holders.truncate(MOST_NAN_HOLDERS);
            self.nan_holders.insert(at, holder);
        }
    }

    /// Each has a label, a value, and who holds that.
    fn rows(&self) -> impl Iterator<Item = [String; 3]> {
        let label = |name: &str| format!("{} {name}", self.path).trim_start().to_owned();
        let extremes = [("least", &self.least), ("greatest", &self.greatest)];
        let extremes = extremes.map(|(name, extreme)| {
            let Extreme { holder, text, .. } = extreme.as_ref()?;
            Some([label(name), text.clone(), holder.to_string()])
        });
        let mut holders = Vec::from_iter(self.nan_holders.iter().map(Holder::to_string));
        if let Some(unnamed) = holders.get_mut(MOST_NAN_HOLDERS) {
            *unnamed = "and others".into();
        }
        let nans = [label("NaNs"), self.nans.to_string(), holders.join(", ")];
        let nans = self.is_float.then_some(nans);
        extremes.into_iter().chain([nans]).flatten()
    }
}

fn offer(best: &mut Option<Extreme>, rank: i128, holder: Holder, text: impl FnOnce() -> String) {
    if (best.as_ref()).is_none_or(|best| (rank, holder) < (best.rank, best.holder)) {
        let text = text();
        *best = Some(Extreme { rank, holder, text });
    }
}

/// An indented line for each figure.
impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut rows = vec![["count".into(), self.count.to_string(), String::new()]];
        rows.extend(self.ranges.iter().flat_map(ValueRange::rows));
        let width = |column: usize| rows.iter().fold(0, |most, row| row[column].len().max(most));
        let (labels, values) = (width(0), width(1));
        for [label, value, holders] in &rows {
            let line = format!("  {label:labels$}  {value:values$}  {holders}");
            out.write_str(line.trim_end())?;
            out.write_char('\n')?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn components(ty: Type) -> Components {
        let mut types = Types::default();
        let ty = types.intern(ty);
        Components::of(&types, ty)
    }

    #[test]
    fn any_split_of_the_values_gives_the_same_summary() {
        let components = components(Type::Scalar(Scalar::Float));
        let nan = f32::NAN;
        let values = [nan, 7.5, -2.0, nan, nan, -2.0, nan, 7.5, nan, -nan, 0.0];
        let summary_of = |items: std::ops::Range<usize>| {
            let mut summary = Summary::new(&components);
            for x in items.rev() {
                let holder = Holder::new(3, [x as u64, 0, 0]);
                summary.add(&components, &values[x].to_le_bytes(), holder);
            }
            summary
        };
        let expected = "  count     11
  least     -2   [2,0,0] in launch 3
  greatest  7.5  [1,0,0] in launch 3
  NaNs      6    [0,0,0] in launch 3, [3,0,0] in launch 3, [4,0,0] in launch 3, [6,0,0] in launch 3, and others
";
        for split in 0..values.len() {
            let mut whole = summary_of(split..values.len());
            whole.merge(&summary_of(0..split));
            assert_eq!(whole.to_string(), expected);
        }
    }

    #[test]
    fn long_integers_are_compared_exactly_in_each_lane() {
        let components = components(Type::Vector(Scalar::Long, 2));
        let mut summary = Summary::new(&components);
        for (x, lanes) in [(0, [i64::MAX - 1, -1]), (1, [i64::MAX, i64::MIN])] {
            let bytes = lanes.map(i64::to_le_bytes).concat();
            summary.add(&components, &bytes, Holder::new(1, [x, 0, 0]));
        }
        let expected = "  count        2
  .x least     9223372036854775806   [0,0,0] in launch 1
  .x greatest  9223372036854775807   [1,0,0] in launch 1
  .y least     -9223372036854775808  [1,0,0] in launch 1
  .y greatest  -1                    [0,0,0] in launch 1
";
        assert_eq!(summary.to_string(), expected);
    }
}
