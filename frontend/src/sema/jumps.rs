//! Labels, `switch` and `goto`.

use std::collections::BTreeMap;

use clstep_ir::{Block, Scalar, Terminator};

use super::{Lowerer, Reported, Result};
use crate::ast::{ExprId, Label, Name, StmtId};
use crate::limits::MAX_RANGE;
use crate::location::Loc;
use crate::names::Symbol;

/// Where the jumps of a function lead.
#[derive(Debug, Default)]
pub(super) struct Jumps {
    pub breaks: Vec<Block>,
    pub continues: Vec<Block>,
    switches: Vec<Switch>,
    labels: BTreeMap<Symbol, NamedLabel>,
    /// The statement expressions that are open. No jump may enter one.
    pub enclosing: Vec<StmtId>,
}

#[derive(Debug)]
struct Switch {
    scalar: Scalar,
    cases: BTreeMap<u64, Block>,
    default: Option<Block>,
    enclosing: usize,
}

#[derive(Debug)]
struct NamedLabel {
    block: Block,
    /// The statement expressions around the label; `None` until it is defined.
    enclosing: Option<Vec<StmtId>>,
    gotos: Vec<(Loc, Vec<StmtId>)>,
}

impl Lowerer<'_> {
    pub(super) fn jumps(&mut self) -> &mut Jumps {
        &mut self
            .body
            .as_mut()
            .expect("statements stand in functions")
            .jumps
    }

    pub(super) fn leave_for(&mut self, target: Block, loc: Loc) {
        self.stop_point(loc);
        self.code.jump(target, &[]);
        self.code.start_dead_block();
    }

    pub(super) fn switch(&mut self, control: ExprId, body: StmtId) -> Result<()> {
        let loc = self.loc(control);
        self.stop_point(loc);
        let value = self.value(control)?;
        let Some(from) = self.integer(value.ty) else {
            return self.fail(
                loc,
                format!(
                    "a `switch` takes an integer, not {}",
                    self.with_article(value.ty)
                ),
            );
        };
        let scalar = from.max(Scalar::Int);
        let value = self.convert_lane(value.lanes[0], from, scalar);
        let (dispatch, end) = (self.code.block, self.code.add_block(&[]));

        let jumps = self.jumps();
        let enclosing = jumps.enclosing.len();
        jumps.switches.push(Switch {
            scalar,
            cases: BTreeMap::new(),
            default: None,
            enclosing,
        });
        jumps.breaks.push(end);
        self.code.start_dead_block();
        self.statement(body);
        self.code.jump(end, &[]);
        self.jumps().breaks.pop();
        let switch = self.jumps().switches.pop().ok_or(Reported)?;

        self.code.switch_to(dispatch);
        self.at(loc);
        let cases = switch
            .cases
            .into_iter()
            .map(|(bits, block)| (bits, block.into()))
            .collect();
        let default = switch.default.unwrap_or(end).into();
        self.code.end(Terminator::Switch {
            value,
            cases,
            default,
        });
        self.code.switch_to(end);
        Ok(())
    }

    pub(super) fn label(&mut self, label: Label, loc: Loc) -> Result<()> {
        let (values, loc) = match label {
            Label::Named(name) => return self.define_label(name),
            Label::Default => (None, loc),
            Label::Case(value) => (
                Some(self.constant_integer(value).map(|v| v..=v)?),
                self.loc(value),
            ),
            Label::CaseRange(first, last) => {
                let values = self.constant_integer(first)?..=self.constant_integer(last)?;
                let earlier = self
                    .jumps()
                    .switches
                    .last()
                    .map_or(0, |open| open.cases.len());
                if values.end() - values.start() + earlier as i128 >= MAX_RANGE.into() {
                    return self.fail(
                        loc,
                        format!("the ranges of a `switch` span at most {MAX_RANGE} values"),
                    );
                }
                (Some(values), self.loc(first))
            }
        };
        let block = self.code.add_block(&[]);
        self.code.fall_into(block);
        let Jumps {
            switches,
            enclosing,
            ..
        } = self.jumps();
        let Some(switch) = switches
            .last_mut()
            .filter(|open| open.enclosing == enclosing.len())
        else {
            return self.fail(loc, "this label is not in a `switch`");
        };
        let mask = switch.scalar.ty().mask();
        let repeated = match values {
            None => switch
                .default
                .replace(block)
                .map(|_| "a `default`".to_owned()),
            Some(mut values) => values
                .find(|&value| switch.cases.insert(value as u64 & mask, block).is_some())
                .map(|value| format!("a case {value}")),
        };
        repeated.map_or(Ok(()), |what| {
            self.fail(loc, format!("this `switch` already has {what}"))
        })
    }

    pub(super) fn goto(&mut self, name: Name, loc: Loc) {
        let enclosing = self.jumps().enclosing.clone();
        let label = self.named_label(name);
        label.gotos.push((name.loc, enclosing));
        let target = label.block;
        self.leave_for(target, loc);
    }

    fn named_label(&mut self, name: Name) -> &mut NamedLabel {
        let block = self.code.add_block(&[]);
        let new = NamedLabel {
            block,
            enclosing: None,
            gotos: Vec::new(),
        };
        self.jumps().labels.entry(name.symbol).or_insert(new)
    }

    fn define_label(&mut self, name: Name) -> Result<()> {
        let enclosing = self.jumps().enclosing.clone();
        let label = self.named_label(name);
        let block = label.block;
        if label.enclosing.replace(enclosing).is_some() {
            return self.fail(
                name.loc,
                format!("there is already a label `{}`", self.text(name.symbol)),
            );
        }
        self.code.fall_into(block);
        Ok(())
    }

    /// Checks the `goto`s, once the whole function has been seen.
    pub(super) fn check_labels(&mut self) {
        for (symbol, label) in std::mem::take(&mut self.jumps().labels) {
            for (loc, from) in label.gotos {
                let problem = match &label.enclosing {
                    None => "is not in this function",
                    Some(enclosing) if !from.starts_with(enclosing) => "is inside an expression",
                    Some(_) => continue,
                };
                self.diagnostics
                    .error(loc, format!("the label `{}` {problem}", self.text(symbol)));
            }
        }
    }
}
