//! Work-group and sub-group functions.

use crate::generator::{Flow, Generator};
use crate::types::{Number, Type};

impl Generator {
    /// One of a whole team where all are sure to come, and else one of the active work-items.
    pub fn collective(&mut self, flow: &Flow) {
        let may_diverge = self.is_in_main && !flow.has_barriers && self.commits_fault(15);
        let team = match flow.is_converged || may_diverge {
            true => self.pick(&[
                "work_group",
                "sub_group",
                "sub_group",
                "sub_group_non_uniform",
            ]),
            false => "sub_group_non_uniform",
        };
        let mut ty = self.scalar();
        if team == "work_group" {
            ty.bits = ty.bits.max(32);
        }
        let value = format!("({ty})({})", self.expression(ty, 1));
        let call = match (team, self.rng.u32(..8)) {
            (_, 0) => {
                ty = Number::INT;
                format!(
                    "{team}_{}(!!({}))",
                    self.pick(&["all", "any"]),
                    self.condition(1)
                )
            }
            ("work_group", 1) => format!("work_group_broadcast({value}, 0, 0, 0)"),
            ("sub_group", 1) => format!("sub_group_broadcast({value}, n % get_sub_group_size())"),
            ("sub_group", 2 | 3) => {
                let id = self.expression(Number::UINT, 1);
                let count = if self.commits_fault(20) {
                    "40"
                } else {
                    "get_sub_group_size()"
                };
                format!("sub_group_shuffle({value}, {id} % {count})")
            }
            ("sub_group_non_uniform", 1) => format!("sub_group_broadcast_first({value})"),
            ("sub_group_non_uniform", 2) => {
                ty = Number::UINT;
                format!(
                    "sub_group_ballot(!!({})).x + sub_group_elect()",
                    self.condition(1)
                )
            }
            _ => {
                let pattern = self.pick(&["reduce", "scan_inclusive", "scan_exclusive"]);
                format!(
                    "{team}_{pattern}_{}({value})",
                    self.pick(&["add", "add", "min", "max"])
                )
            }
        };
        self.bind(&Type::Number(ty), |_| call);
    }
}
