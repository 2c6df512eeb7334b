//! A profile for the terminal.

use clstep_ir::encoding::printable;
use clstep_runtime::CostKind;

use crate::costs::KernelCost;
use crate::{Costs, LineCost};

/// How many lines are listed.
const MAX_LINES: usize = 20;

impl LineCost {
    /// Such as `uncoalesced, factor 8: ...`.
    pub(crate) fn headline(&self) -> String {
        let kind = match self.kind {
            CostKind::Uncoalesced => "uncoalesced",
            CostKind::BankConflict => "bank-conflict",
            CostKind::Divergence => "divergence",
        };
        format!("{kind}, factor {}: {}", self.factor, self.message)
    }

    pub(crate) fn waste(&self) -> String {
        let unit = match self.kind {
            CostKind::Uncoalesced => "sectors",
            CostKind::BankConflict => "passes over the banks",
            CostKind::Divergence => "sides taken",
        };
        format!("needless {unit}: {}", self.wasted)
    }
}

pub(crate) const KERNEL_COLUMNS: [&str; 5] = [
    "launches",
    "operations per byte",
    "local bytes",
    "private bytes",
    "warp width",
];

impl KernelCost {
    pub fn cells(&self) -> [String; 5] {
        let intensity = match self.global_bytes {
            0 => "-".into(),
            bytes => format!("{:.2}", self.operations as f64 / bytes as f64),
        };
        let [launches, local, private] =
            [self.launches, self.local_memory, self.private_memory].map(|it| it.to_string());
        [
            launches,
            intensity,
            local,
            private,
            self.warp_width.to_string(),
        ]
    }
}

impl Costs {
    pub fn to_text(&self) -> String {
        let (lines, mut text) = (self.lines(), String::new());
        for it in lines.iter().take(MAX_LINES) {
            text += &format!("{}:{}: {}\n", it.file, it.line, it.headline());
            if !it.text.is_empty() {
                text += &format!("    {:.120}\n", it.text.trim());
            }
            text += &format!("    in `{}`; {}\n", it.kernel, it.waste());
            text.extend(it.cure.iter().map(|cure| format!("    cure: {cure}\n")));
            text += "\n";
        }
        match lines.len() {
            0 => text += "No line has uncoalesced accesses, bank conflicts or divergence.\n\n",
            1..=MAX_LINES => {}
            all => {
                text += &format!(
                    "--report and --html have {} cheaper ones too.\n\n",
                    all - MAX_LINES
                )
            }
        }
        let row = |cells: [&str; 5], kernel: &str| {
            let cells = cells.iter().zip(KERNEL_COLUMNS);
            let cells = cells.map(|(cell, title)| format!("{cell:>0$}  ", title.len()));
            format!("{}{kernel}\n", String::from_iter(cells))
        };
        text += &row(KERNEL_COLUMNS, "kernel");
        for (name, cost) in &self.kernels {
            text += &row(cost.cells().each_ref().map(String::as_str), name);
        }
        printable(&text).into()
    }
}
