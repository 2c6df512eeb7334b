//! The requests of a viewer of buffers and images.

use clstep_stepping::buffers::{Array, Element, Mark, Summary};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Debugger;
use crate::wire::{Answer, Request};

/// The most elements in one answer.
const MOST_ELEMENTS: u64 = 1 << 18;

impl Debugger {
    /// One that `clstep/buffers` lists, whatever its name means in the present frame.
    pub(super) fn array(&self, name: &str) -> Result<Array<'_>, String> {
        let mut arrays = self.session.buffers().into_iter();
        let found = arrays.find(|array| array.name == name);
        found.ok_or_else(|| format!("this launch has no buffer `{name}`"))
    }

    /// It reads the whole array, but only once in a stop.
    pub(super) fn summary(&self, array: &Array) -> Summary {
        let mut known = self.summaries.borrow_mut();
        let summary = known.entry(array.allocation);
        summary.or_insert_with(|| array.summary()).clone()
    }

    pub(super) fn buffers(&self) -> Value {
        let describe = |array: Array| {
            let all = self.summary(&array).all;
            let shape = [0, 1, 2].map(|axis| array.shape.get(axis).copied().unwrap_or(1));
            json!({
                "name": array.name,
                "kind": if array.image.is_some() { "image" } else { "buffer" },
                "space": array.space.name(),
                "type": array.element_type,
                "members": array.members(),
                "length": array.length,
                "shape": shape,
                "min": all.least.map(|it| it.text),
                "max": all.greatest.map(|it| it.text),
                "nans": all.nans.count,
                "infinities": all.infinities.count,
                "unwritten": all.unwritten.count,
            })
        };
        let buffers = self.session.buffers().into_iter().map(describe);
        json!({ "buffers": buffers.collect::<Vec<_>>() })
    }

    pub(super) fn elements(&self, request: &Request) -> Answer {
        #[derive(Deserialize)]
        struct Arguments {
            buffer: String,
            start: u64,
            count: u64,
        }
        let asked: Arguments = request.arguments()?;
        if asked.count > MOST_ELEMENTS {
            return Err(format!("ask for at most {MOST_ELEMENTS} elements at once"));
        }
        let window = asked.start..asked.start.saturating_add(asked.count);
        let array = self.array(&asked.buffer)?;
        let elements = array.elements(window);
        let marked = |mark| {
            let has = |it: &&Element| it.numbers.iter().any(|number| number.mark == Some(mark));
            Vec::from_iter(elements.iter().filter(has).map(|it| it.index))
        };
        Ok(json!({
            "start": asked.start,
            "values": Vec::from_iter(elements.iter().map(|it| &it.text)),
            "names": Vec::from_iter(elements.iter().map(|it| array.place(it.index))),
            "nans": marked(Mark::Nan),
            "unwritten": marked(Mark::Unwritten),
        }))
    }

    pub(super) fn find(&self, request: &Request) -> Answer {
        #[derive(Deserialize)]
        struct Arguments {
            buffer: String,
            what: String,
            start: u64,
        }
        let asked: Arguments = request.arguments()?;
        let mark = match &*asked.what {
            "nan" => Mark::Nan,
            "infinity" => Mark::Infinity,
            "unwritten" => Mark::Unwritten,
            other => return Err(format!("`{other}` is none of nan, infinity and unwritten")),
        };
        let index = self.array(&asked.buffer)?.find(mark, asked.start);
        Ok(json!({ "index": index }))
    }
}
