//! How users name a work-item, and where its private memory is.

use std::fmt;
use std::str::FromStr;

use clstep_ir::address::PRIVATE_ITEM_SHIFT;
use serde::{Deserialize, Serialize};

/// A global id, written `X[,Y[,Z]]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkItem(pub [u64; 3]);

impl WorkItem {
    /// Its group and its linear local id.
    pub fn locate(self, range: &clstep_runtime::NdRange) -> Result<(u64, u32), String> {
        range.locate(self.0).ok_or_else(|| {
            let last =
                [0, 1, 2].map(|axis| (range.offset[axis] + range.global[axis]).saturating_sub(1));
            let (first, last) = (WorkItem(range.offset), WorkItem(last));
            format!("the launch has no work-item {self}: its ids run from {first} to {last}")
        })
    }
}

impl FromStr for WorkItem {
    type Err = String;

    fn from_str(text: &str) -> Result<WorkItem, String> {
        let parts = text
            .trim()
            .trim_start_matches(['[', '('])
            .trim_end_matches([']', ')'])
            .split(',');
        let parts: Option<Vec<u64>> = parts.map(|part| part.trim().parse().ok()).collect();
        match parts.as_deref() {
            Some(&[x]) => Ok(WorkItem([x, 0, 0])),
            Some(&[x, y]) => Ok(WorkItem([x, y, 0])),
            Some(&[x, y, z]) => Ok(WorkItem([x, y, z])),
            _ => Err(format!("`{text}` is no global id; write X, X,Y or X,Y,Z")),
        }
    }
}

impl fmt::Display for WorkItem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(out, "[{x},{y},{z}]")
    }
}

/// What to add to a private variable's address to reach one work-item's copy of it.
pub fn private_offset(item: u32) -> u64 {
    u64::from(item) << PRIVATE_ITEM_SHIFT
}
