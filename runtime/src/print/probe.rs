//! What a probe gives each time that it is met: a line, a row, JSON, and its part of a summary.

use std::io::Write;

use clstep_builtins::{json, text};
use clstep_findings::item;
use clstep_ir::{Probed, Types};

use super::records::Series;
use super::summary::{Components, Holder};
use super::{Call, Printed, Printer, Read};

/// One of a probe's expressions.
#[derive(Clone, Debug)]
pub(super) struct Expression {
    probed: Probed,
    series: Series,
    components: Components,
}

impl Expression {
    pub fn all(types: &Types, probe: usize, place: &str, values: &[Probed]) -> Vec<Expression> {
        let expressions = values.iter().enumerate().map(|(expression, probed)| {
            let components = Components::of(types, probed.ty);
            Expression {
                probed: probed.clone(),
                series: Series {
                    probe,
                    expression,
                    place: place.into(),
                    signature: components.signature(),
                },
                components,
            }
        });
        expressions.collect()
    }
}

/// An expression's value in one work-item.
struct Sample<'a> {
    probed: &'a Probed,
    bytes: Vec<u8>,
    text: String,
}

impl Printer {
    pub(super) fn probe(
        &self,
        call: Call,
        expressions: &[Expression],
        types: &Types,
        read: &mut Read,
        into: &mut Printed,
    ) {
        let (settings, records) = (&self.settings, &mut into.records);
        let (launch, probes) = (settings.launch, &settings.probes);
        let needs_text = probes.prints || probes.table.is_some() || settings.printf_json;
        let mut samples = Vec::new();
        for (expression, &pointer) in expressions.iter().zip(call.operands) {
            let Expression {
                probed,
                series,
                components,
            } = expression;
            let mut bytes = vec![0; types.size(probed.ty) as usize];
            read(pointer, &mut bytes);
            let summary = records.summaries.of(series, components);
            summary.add(components, &bytes, Holder::new(launch, call.global_id));
            samples.extend(needs_text.then(|| Sample {
                text: text::value(types, probed.ty, &bytes),
                probed,
                bytes,
            }));
        }
        if let Some(table) = &probes.table {
            let value_of = |expression: &str| {
                let sample = samples.iter().find(|it| it.probed.expression == expression);
                sample.map(|sample| sample.text.as_str())
            };
            let (origin, line) = ((launch, self.kernel.as_str()), call.site.line);
            table.push_row(origin, call.global_id, line, value_of, &mut records.rows);
        }
        if settings.printf_json {
            let values = samples.iter().map(|sample| {
                serde_json::json!({
                    "expression": sample.probed.expression,
                    "type": types.name(sample.probed.ty),
                    "value": json::value(types, sample.probed.ty, &sample.bytes),
                    "text": sample.text,
                })
            });
            let (text, values) = (line(&samples), values.collect());
            self.write_json("probe", call, text.as_bytes(), values, &mut records.json);
        }
        if probes.prints {
            into.end_line();
            let (item, place) = (item(call.global_id), &call.site.place);
            let _ = write!(into.text, "{item} {place}: {}", line(&samples));
        }
    }
}

fn line(samples: &[Sample]) -> String {
    let equation = |it: &Sample| format!("{} = {}", it.probed.expression, it.text);
    Vec::from_iter(samples.iter().map(equation)).join(", ") + "\n"
}
