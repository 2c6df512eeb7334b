//! A profile as one page: the source, shaded by cost.

use std::collections::BTreeMap;

use clstep_ir::encoding::printable;
use html_escape::encode_text as escape;

use crate::text::KERNEL_COLUMNS;
use crate::{Costs, LineCost};

const HEAD: &str = include_str!("page.html");

impl Costs {
    /// `read` gives a file's text.
    pub fn to_html(&self, read: impl Fn(&str) -> Option<String>) -> String {
        let (lines, mut page) = (self.lines(), String::from(HEAD));
        let row = |tag: &str, kernel: &str, cells: [&str; 5]| {
            let cells = [kernel].into_iter().chain(cells);
            let cells = cells.map(|it| format!("<{tag}>{}</{tag}>", escape(it)));
            format!("<tr>{}</tr>\n", String::from_iter(cells))
        };
        page += &format!("<table>\n{}", row("th", "kernel", KERNEL_COLUMNS));
        for (name, cost) in &self.kernels {
            page += &row("td", name, cost.cells().each_ref().map(String::as_str));
        }
        page += "</table>\n<h2>The costliest lines</h2>\n";
        if lines.is_empty() {
            page += "<p>No line has uncoalesced accesses, bank conflicts or divergence.</p>\n";
        }
        page += "<ol>\n";
        for (rank, it) in lines.iter().enumerate() {
            let (file, headline) = (escape(&it.file), it.headline());
            let link = format!("<a href=\"#cost{rank}\">{file}:{}</a>", it.line);
            page += &format!("<li>{link} {}</li>\n", escape(&headline));
        }
        page += "</ol>\n";
        let mut files: BTreeMap<&str, Annotations> =
            (self.paths()).map(|it| (it, BTreeMap::new())).collect();
        for (rank, it) in lines.iter().enumerate() {
            files
                .entry(&it.path)
                .or_default()
                .entry(it.line)
                .or_default()
                .push((rank, it));
        }
        let most = lines.first().map_or(1, |it| it.wasted);
        for (path, costs) in files {
            page += &format!(
                "<h2>{}</h2>\n{}",
                escape(path),
                listing(read(path), &costs, most)
            );
        }
        printable(&page).into()
    }
}

/// By line, each with its rank.
type Annotations<'a> = BTreeMap<u32, Vec<(usize, &'a LineCost)>>;

/// Without the file, it has the costly lines alone.
fn listing(source: Option<String>, costs: &Annotations, most: u64) -> String {
    let mut lines: BTreeMap<u32, &str> =
        (1..).zip(source.iter().flat_map(|it| it.lines())).collect();
    for (&number, own) in costs {
        lines.entry(number).or_insert(&own[0].1.text);
    }
    let mut html = String::from("<div class=\"source\">\n");
    for (number, text) in lines {
        let own = costs.get(&number).map_or(&[][..], |it| it);
        let shade = own.first().map_or(String::new(), |(_, it)| {
            let percent = 15 + (45.0 * it.wasted as f64 / most as f64) as u32;
            format!(" class=\"costly\" style=\"--shade: {percent}%\"")
        });
        html += &format!("<pre{shade}><span>{number}</span>{}</pre>\n", escape(text));
        for (rank, it) in own {
            let cure = it
                .cure
                .as_ref()
                .map_or(String::new(), |it| format!("; cure: {it}"));
            let note = format!("{} ({}){cure}", it.headline(), it.waste());
            html += &format!("<p id=\"cost{rank}\">{}</p>\n", escape(&note));
        }
    }
    html + "</div>\n"
}
