//! Control flow in lanes: parking them, and the gates that gather them. See [`clstep_passes::Flow`].

use clstep_ir::{Block, Edge, Terminator, Ty, Value};
use clstep_passes::Step;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_frontend::Variable;

use crate::emit::{Emitter, PLAIN, Parts, block_args};

/// What is parked at one block.
#[derive(Clone)]
pub struct Gate {
    block: clif::Block,
    /// The lanes, and then the parts of the block's parameters. Each has the value that it holds
    /// while nothing is parked, so that it is not live then.
    variables: Vec<(Variable, clif::Value)>,
    /// Where the frame keeps them during a wait, 16 bytes each.
    saved: Option<i32>,
}

impl Emitter<'_, '_> {
    /// To be called where the code dominates all blocks.
    pub(in crate::emit) fn declare_gates(&mut self) {
        let Some(wide) = &self.shared.unit.wide else {
            return;
        };
        for &block in wide
            .flow
            .order
            .iter()
            .filter(|&&block| wide.flow.has_gate(block))
        {
            let params = self.function.blocks[block]
                .params
                .iter()
                .flat_map(|&param| self.part_types(param));
            let types: Vec<clif::Type> = std::iter::once(I32).chain(params).collect();
            let variables = types.into_iter().map(|ty| {
                let (variable, empty) = (self.b.declare_var(ty), self.zero(ty));
                self.b.def_var(variable, empty);
                (variable, empty)
            });
            self.gates[block] = Some(Gate {
                variables: variables.collect(),
                block: self.b.create_block(),
                saved: None,
            });
        }
    }

    pub(super) fn zero(&mut self, ty: clif::Type) -> clif::Value {
        let bits = if ty.is_vector() {
            self.repeat(Ty::I32, 0)[0]
        } else {
            self.b.ins().iconst(ty.as_int(), 0)
        };
        self.reinterpret(bits, ty)
    }

    fn gate(&self, block: Block) -> Gate {
        self.gates[block]
            .clone()
            .expect("lanes are only parked at a block with a gate")
    }

    pub(in crate::emit) fn emit_gate(&mut self, block: Block) {
        let Some(gate) = self.gates[block].clone() else {
            return;
        };
        self.b.switch_to_block(gate.block);
        let mut args: Parts = gate
            .variables
            .iter()
            .map(|&(variable, _)| self.b.use_var(variable))
            .collect();
        gate.variables
            .iter()
            .for_each(|&(variable, empty)| self.b.def_var(variable, empty));
        let (lanes, flow, body) = (args.remove(0), &self.wide().flow, self.block(block));
        args.extend(flow.is_partial(block).then_some(lanes));
        let Some(next) = flow.after_gate(block) else {
            self.b.ins().jump(body, &block_args(&args));
            return;
        };
        let (is_exit, next) = (self.leaves_loop(block, next), self.gate(next).block);
        self.branch(lanes, (body, &block_args(&args)), next, is_exit);
    }

    pub(super) fn save_gate(&mut self, block: Block) {
        let gate = self.gates[block].as_mut().expect("lanes are parked there");
        let reserve = || (self.shared.layout).reserve(16 * gate.variables.len() as u64) as i32;
        let start = gate.saved.unwrap_or_else(reserve);
        gate.saved = Some(start);
        for (index, &(variable, _)) in (0..).zip(&gate.variables) {
            let part = self.b.use_var(variable);
            self.b
                .ins()
                .store(PLAIN, part, self.frame, start + 16 * index);
        }
    }

    /// The parked lanes may have gone to another batch meanwhile.
    pub(super) fn restore_gate(&mut self, block: Block) {
        let gate = self.gate(block);
        let start = gate.saved.expect("it was saved");
        for (index, &(variable, empty)) in (0..).zip(&gate.variables) {
            let ty = self.type_of(empty);
            let mut part = self.b.ins().load(ty, PLAIN, self.frame, start + 16 * index);
            if index == 0 {
                let own = self.lanes_of_batch();
                part = self.b.ins().band(part, own);
            }
            self.b.def_var(variable, part);
        }
    }

    pub(super) fn jump_to_gate(&mut self, block: Block) {
        let gate = self.gate(block).block;
        self.b.ins().jump(gate, &[]);
    }

    /// Parks all active lanes, unless they can just jump.
    pub(in crate::emit) fn try_park(&mut self, from: Block, edge: &Edge) -> bool {
        let Some(Step::Park(next)) = self
            .shared
            .unit
            .wide
            .as_ref()
            .map(|wide| wide.flow.step(from, edge.block))
        else {
            return false;
        };
        let lanes = self.active_lanes();
        self.park(edge, lanes, self.wide().flow.may_hold(from, edge.block));
        self.jump_to_gate(next);
        true
    }

    /// Ends a block whose lanes may go different ways.
    pub(in crate::emit) fn split(&mut self, from: Block) {
        let (end, flow) = (&self.function.blocks[from].end, &self.wide().flow);
        let mut takers: Parts = match end {
            Terminator::Branch { condition, .. } => {
                Parts::from_elem(self.lanes_where(*condition), 1)
            }
            Terminator::Switch { value, cases, .. } => cases
                .iter()
                .map(|&(case, _)| self.lanes_equal(*value, case))
                .collect(),
            _ => unreachable!("it has a condition"),
        };
        let active = self.active_lanes();
        takers.push(
            takers
                .iter()
                .fold(active, |rest, &taken| self.b.ins().bxor(rest, taken)),
        );
        for (index, (edge, lanes)) in end.edges().zip(takers).enumerate() {
            let may_hold = flow.may_hold(from, edge.block)
                || end
                    .edges()
                    .take(index)
                    .any(|earlier| earlier.block == edge.block);
            if !may_hold || edge.args.is_empty() {
                self.park(edge, lanes, may_hold);
                continue;
            }
            // Mostly the exit of a loop, which few iterations take.
            let next = self.b.create_block();
            self.continue_if(lanes, next);
            self.park(edge, lanes, true);
            self.b.ins().jump(next, &[]);
            self.b.switch_to_block(next);
        }
        self.jump_to_gate(flow.after_split(self.function, from));
    }

    pub(super) fn lanes_equal(&mut self, value: Value, case: u64) -> clif::Value {
        let (vectors, case) = (
            self.vectors(value),
            self.repeat(self.function.values[value], case),
        );
        let masks = self.zip(&vectors, &case, |this, a, case| {
            this.b.ins().icmp(IntCC::Equal, a, case)
        });
        let masks = if self.function.values[value] == Ty::I64 {
            self.halves(&masks, 0)
        } else {
            masks
        };
        let bits = self.bits(&masks);
        self.active_among(bits)
    }

    fn park(&mut self, edge: &Edge, lanes: clif::Value, may_hold: bool) {
        let gate = self.gate(edge.block);
        let mut variables = gate.variables.iter().map(|&(variable, _)| variable);
        let parked = variables.next().expect("the lanes come first");
        let before = if may_hold {
            self.b.use_var(parked)
        } else {
            lanes
        };
        let all = self.b.ins().bor(before, lanes);
        self.b.def_var(parked, all);
        for (&param, &arg) in self.function.blocks[edge.block]
            .params
            .iter()
            .zip(&edge.args)
        {
            let mut parts = self.parts_for(param, arg);
            let own: Vec<Variable> = variables.by_ref().take(parts.len()).collect();
            if may_hold {
                let (masks, before): (_, Parts) = (
                    self.masks(lanes),
                    own.iter()
                        .map(|&variable| self.b.use_var(variable))
                        .collect(),
                );
                parts = self.blend(&masks, &parts, &before);
            }
            own.into_iter()
                .zip(parts)
                .for_each(|(variable, part)| self.b.def_var(variable, part));
        }
    }
}
