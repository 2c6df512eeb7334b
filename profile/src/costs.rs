//! What kernels would cost a GPU, by kernel and by line.

use std::collections::BTreeMap;
use std::io;

use clstep_ir::Space;
use clstep_runtime::{CostKind, Counts, Launch, Location, Price};
use serde::{Deserialize, Serialize};

use crate::{Locate, Sum, cures};

/// A place that pays less than this over the least counts as free, as the ragged end of a range does.
const MIN_FACTOR: f64 = 1.05;

#[derive(Debug, Default)]
pub struct Costs {
    pub(crate) kernels: BTreeMap<String, KernelCost>,
    places: BTreeMap<Place, PlaceCost>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KernelCost {
    pub launches: u64,
    pub operations: u64,
    pub global_bytes: u64,
    /// The most of any launch.
    pub local_memory: u64,
    pub private_memory: u64,
    pub warp_width: u32,
}

/// One access or branch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Place {
    path: String,
    line: u32,
    kind: CostKind,
    /// The column, and the width.
    extent: [u32; 2],
    is_write: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct PlaceCost {
    price: Price,
    /// From the launch that has wasted most there.
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<Advice>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Advice {
    wasted: u64,
    kernel: String,
    file: String,
    text: String,
    message: String,
    cure: Option<String>,
}

/// What one line pays in one way.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename = "cost")]
pub struct LineCost {
    /// Of the report's format.
    version: u32,
    pub kind: CostKind,
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub factor: f64,
    pub wasted: u64,
    pub kernel: String,
    pub message: String,
    pub cure: Option<String>,
    #[serde(skip)]
    pub path: String,
    #[serde(skip)]
    pub text: String,
}

type Share = (Vec<(String, KernelCost)>, Vec<(Place, PlaceCost)>);

impl Costs {
    pub fn of_launch(launch: &Launch, counts: &Counts, width: u32, locate: &mut Locate) -> Costs {
        let (mut costs, kernel) = (Costs::default(), launch.kernel().title().into_owned());
        let totals = KernelCost {
            launches: 1,
            operations: counts.work.values().map(|it| it.operations).sum(),
            global_bytes: counts.work.values().map(|it| it.global_bytes).sum(),
            local_memory: launch.local_memory(),
            private_memory: launch.program.memory_used(launch.kernel, Space::Private),
            warp_width: width,
        };
        for (&(span, kind, is_write), cost) in &counts.costs {
            let (at, (path, line)) = (Location::new(&launch.module().sources, span), locate(span));
            let advice = (cost.price.wasted > 0).then(|| {
                let (message, cure) = cures::explain(launch, kind, is_write, cost, width);
                let is_named = line == at.line && std::path::Path::new(&at.file).is_file();
                Advice {
                    wasted: cost.price.wasted,
                    kernel: kernel.clone(),
                    file: if is_named { &at.file } else { &path }.clone(),
                    text: at.line_text.clone(),
                    message,
                    cure,
                }
            });
            let place = Place {
                path,
                line,
                kind,
                extent: [at.column, at.width],
                is_write,
            };
            costs.add_place(
                place,
                PlaceCost {
                    price: cost.price,
                    advice,
                },
            );
        }
        costs.kernels.insert(kernel, totals);
        costs
    }

    fn add_place(&mut self, place: Place, cost: PlaceCost) {
        let known = self.places.entry(place).or_default();
        known.price += cost.price;
        known.advice = known.advice.take().max(cost.advice);
    }

    pub fn is_empty(&self) -> bool {
        self.kernels.is_empty()
    }

    /// The files that have run.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.places.keys().map(|place| place.path.as_str())
    }

    /// Those that cost anything, the costliest first. A line's free accesses do not thin its factor.
    pub fn lines(&self) -> Vec<LineCost> {
        let costly = self
            .places
            .iter()
            .filter(|(_, it)| it.price.factor() >= MIN_FACTOR);
        let costly: Vec<_> = costly.collect();
        let same_line =
            |a: &Place, b: &Place| (&a.path, a.line, a.kind) == (&b.path, b.line, b.kind);
        let line = |places: &[(&Place, &PlaceCost)]| {
            let (place, worst) = places.iter().max_by_key(|(_, it)| it.price.wasted)?;
            let (advice, mut price) = (worst.advice.clone()?, Price::default());
            places.iter().for_each(|(_, it)| price += it.price);
            Some(LineCost {
                version: 1,
                kind: place.kind,
                file: advice.file,
                line: place.line,
                column: place.extent[0],
                factor: (price.factor() * 100.0).round() / 100.0,
                wasted: price.wasted,
                kernel: advice.kernel,
                message: advice.message,
                cure: advice.cure,
                path: place.path.clone(),
                text: advice.text,
            })
        };
        let mut lines: Vec<_> = costly
            .chunk_by(|a, b| same_line(a.0, b.0))
            .filter_map(line)
            .collect();
        lines.sort_by_key(|it| std::cmp::Reverse(it.wasted));
        lines
    }
}

impl Sum for Costs {
    fn add_text(&mut self, text: &str) -> io::Result<()> {
        for line in text.lines() {
            let (kernels, places): Share = serde_json::from_str(line)?;
            for (name, cost) in kernels {
                let known = self.kernels.entry(name).or_default();
                known.launches += cost.launches;
                known.operations += cost.operations;
                known.global_bytes += cost.global_bytes;
                known.local_memory = known.local_memory.max(cost.local_memory);
                known.private_memory = known.private_memory.max(cost.private_memory);
                known.warp_width = known.warp_width.max(cost.warp_width);
            }
            for (place, cost) in places {
                self.add_place(place, cost);
            }
        }
        Ok(())
    }

    fn text(&self) -> String {
        let share = (Vec::from_iter(&self.kernels), Vec::from_iter(&self.places));
        serde_json::to_string(&share).expect("it is plain data") + "\n"
    }
}
