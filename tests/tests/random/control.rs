//! Branches, loops and jumps. Every loop has a small bound.

use crate::generator::{Flow, Generator, Place};
use crate::types::Number;

impl Generator {
    pub fn control(&mut self, outer: &Flow) {
        // No jump leaves code that may hold a barrier: in converged code, `outer` allows none.
        let is_converged = outer.is_converged && self.chance(50);
        let flow = Flow {
            is_converged,
            depth: outer.depth + 1,
            ..outer.clone()
        };
        match self.rng.u32(..12) {
            0..4 => self.branch(&flow),
            4..9 => self.repetition(flow),
            9 | 10 => self.switch(flow),
            _ => self.labelled_block(flow),
        }
    }

    /// Writes what decides the flow: uniform where it must be, and at times where it need not.
    fn decision(&mut self, flow: &Flow, write: impl FnOnce(&mut Self) -> String) -> String {
        if flow.is_converged || self.chance(20) {
            self.uniform(write)
        } else {
            write(self)
        }
    }

    fn body(&mut self, flow: &Flow) {
        let count = self.rng.u32(self.by_size([1..3, 1..3, 1..4]));
        self.statements(count, flow);
    }

    fn branch(&mut self, flow: &Flow) {
        let condition = self.decision(flow, |it| it.condition(1));
        self.line(format!("if ({condition}) {{"));
        self.body(flow);
        if self.chance(50) {
            self.line("} else {");
            self.body(flow);
        }
        self.line("}");
    }

    fn repetition(&mut self, mut flow: Flow) {
        let (counter, bound) = (self.local_name("step"), self.local_name("n"));
        let value = self.decision(&flow, |it| it.expression(Number::UINT, 1));
        self.line(format!("int {counter} = 0, {bound} = {value} % 5;"));
        let again = self.local_name("again");
        let style = self.rng.u32(..if flow.is_converged { 4 } else { 6 });
        if style == 5 && !flow.has_barriers {
            // A second way in makes the loop irreducible, which hangs PoCL 3.1 beside barriers.
            let condition = self.condition(0);
            self.line(format!("if ({condition}) goto {again}_test;"));
        }
        let (open, close) = match style {
            0 | 1 => (
                format!("for (; {counter} < {bound}; {counter}++) {{"),
                "}".to_owned(),
            ),
            2 => (format!("while ({counter}++ < {bound}) {{"), "}".to_owned()),
            3 => (
                "do {".to_owned(),
                format!("}} while (++{counter} < {bound});"),
            ),
            _ => (
                format!("{again}: {{"),
                format!("}} {again}_test: if (++{counter} < {bound}) goto {again};"),
            ),
        };
        if style < 4 {
            (flow.may_break, flow.may_continue) = (!flow.is_converged, !flow.is_converged);
        }
        self.line(open);
        self.places
            .push(Place::value(&counter, Number::INT, flow.is_converged));
        self.body(&flow);
        self.places.pop();
        self.line(close);
        self.places.push(Place::value(counter, Number::INT, false));
    }

    fn switch(&mut self, mut flow: Flow) {
        (flow.is_converged, flow.may_break) = (false, true);
        let ty = self.integer();
        let value = self.decision(&flow, |it| it.expression(ty, 1));
        self.line(format!("switch ({value} % 6) {{"));
        let mut labels = vec![
            "case 0",
            "case 1",
            "case 2: case 5",
            "case 3",
            "case -1",
            "default",
        ];
        for _ in 0..self.rng.u32(1..4) {
            let label = self.pick(&labels);
            labels.retain(|&other| other != label);
            self.line(format!("{label}: {{"));
            self.body(&flow);
            let end = self.pick(&["} break;", "} break;", "}"]);
            self.line(end);
        }
        self.line("}");
    }

    fn labelled_block(&mut self, mut flow: Flow) {
        let label = self.local_name("end");
        flow.is_converged = false;
        flow.labels.push(label.clone());
        self.line("{");
        let outer = self.places.len();
        self.assignment();
        self.jump(&flow);
        self.body(&flow);
        self.end_scope(outer);
        self.line(format!("}} {label}:;"));
    }

    /// Leaves the enclosing statement under some condition, unless there is nowhere to go.
    pub fn jump(&mut self, flow: &Flow) -> bool {
        let mut jumps: Vec<_> = flow
            .labels
            .iter()
            .map(|label| format!("goto {label};"))
            .collect();
        jumps.extend(flow.may_break.then(|| "break;".to_owned()));
        jumps.extend(flow.may_continue.then(|| "continue;".to_owned()));

        if self.is_in_main && !flow.has_barriers && flow.depth > 0 && self.chance(25) {
            jumps.push("{ sums[id] = sum; return; }".to_owned());
        }
        if let Some(ty) = &flow.result {
            jumps.push(format!("return {};", self.value(ty, 1)));
        }
        let Some(jump) = self.pick_any(&jumps) else {
            return false;
        };
        let condition = self.decision(flow, |it| it.condition(1));
        self.line(format!("if ({condition}) {jump}"));
        true
    }
}
