//! The table of `--inst-counts`.

use clstep_runtime::LineCount;

pub(super) fn table(kernel: &str, counts: &[LineCount]) -> String {
    let row = |cells: [String; 3], rest: String| {
        format!(
            "{:>14} {:>14} {:>14}  {rest}\n",
            cells[0], cells[1], cells[2]
        )
    };
    let cells = |count: &LineCount| [count.operations, count.bytes_read, count.bytes_written];
    let mut table = format!("Counts for kernel '{kernel}':\n");
    table += &row(
        ["operations", "bytes read", "bytes written"].map(String::from),
        "line".into(),
    );
    for count in counts {
        let at = &count.location;
        let line = format!("{}:{}: {:.80}", at.file, at.line, at.line_text.trim());
        table += &row(cells(count).map(|cell| cell.to_string()), line);
    }
    let total = |column: usize| counts.iter().map(|count| cells(count)[column]).sum::<u64>();
    table
        + &row(
            [0, 1, 2].map(|column| total(column).to_string()),
            "total".into(),
        )
}
