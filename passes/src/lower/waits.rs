//! Barriers and collectives.

use clstep_ir::{Binary, Compare, Inst, Op, Team, Ty, Value, Values, memory};

use super::Lowering;
use crate::Event;
use crate::edit::Edit;

impl Lowering<'_> {
    /// The wait orders memory within the team, for the flags that it is given. A wider scope adds
    /// fences around it, through which atomics can order memory with other teams.
    pub(super) fn barrier(&mut self, inst: &Inst, team: Team) -> Values {
        let args = self.parts(&inst.args);
        let (flags, order, scope) = (args[0], args[1], args[2]);
        let is = |operand: usize, wanted: u32| {
            self.definitions[inst.args[operand]].is_some_and(|it| it.op == Op::Const(wanted.into()))
        };
        if is(1, memory::ACQ_REL) && is(2, team.scope()) {
            self.wait_at_barrier(inst, team, flags);
            return Values::new();
        }
        let wider: &[u32] = match team {
            Team::WorkGroup => &[memory::SCOPE_DEVICE, memory::SCOPE_ALL_DEVICES],
            Team::SubGroup | Team::Active => &[
                memory::SCOPE_WORK_GROUP,
                memory::SCOPE_DEVICE,
                memory::SCOPE_ALL_DEVICES,
            ],
        };
        let is_wider = self.is_one_of(scope, wider);
        let is_own = self.is_one_of(scope, &[team.scope()]);
        let covers_team = self.b.binary(Binary::Or, is_wider, is_own);
        let local_flag = self
            .b
            .binary_with(Binary::And, flags, memory::LOCAL_FENCE.into());
        let in_scope = self.b.select(covers_team, flags, local_flag);
        let is_ordered = self.is_one_of(order, &[memory::ACQ_REL, memory::SEQ_CST]);
        let no_flags = self.b.int(Ty::I32, 0);
        let ordered = self.b.select(is_ordered, in_scope, no_flags);

        self.fence_if(is_wider, memory::RELEASE, [flags, order, scope]);
        self.wait_at_barrier(inst, team, ordered);
        self.fence_if(is_wider, memory::ACQUIRE, [flags, order, scope]);
        Values::new()
    }

    /// `ordered` holds the flags of the memory that it orders.
    fn wait_at_barrier(&mut self, inst: &Inst, team: Team, ordered: Value) {
        let given = [inst.args[0], inst.args[2]];
        let is_fixed =
            |&it: &Value| self.definitions[it].is_some_and(|it| matches!(it.op, Op::Const(_)));
        let mut operands = vec![ordered];
        if self.checks.divergence && team == Team::WorkGroup && !given.iter().all(is_fixed) {
            operands.extend(self.parts(&given));
            let event = self.tables.events.next_key();
            self.tables.varying_barriers.insert(event);
        }
        self.wait(Event::Barrier(team), &operands, &[]);
    }

    /// The wait always has a mask of active work-items, which by default holds them all.
    pub(super) fn collective(&mut self, inst: &Inst, event: Event) -> Values {
        let mut args = self.parts(&inst.args);
        if args.len() == 2 {
            args.push(self.b.constant(Ty::I64, u64::MAX));
        }
        self.wait(event, &args, &self.source_types(&inst.results))
    }

    /// The releasing or the acquiring half of a barrier's fence, if its order has that half.
    fn fence_if(&mut self, condition: Value, half: u32, [flags, order, scope]: [Value; 3]) {
        if self.checks.races {
            let has_half = self.is_one_of(order, &[half, memory::ACQ_REL, memory::SEQ_CST]);
            let condition = self.b.binary(Binary::And, condition, has_half);
            let half = self.b.int(Ty::I32, half.into());
            self.hook(Event::Fence, condition, &[flags, half, scope], &[]);
        }
    }

    fn is_one_of(&mut self, value: Value, cases: &[u32]) -> Value {
        let never = self.b.constant(Ty::Bool, 0);
        cases.iter().fold(never, |any, &case| {
            let is_case = self.b.compare_with(Compare::Eq, value, case.into());
            self.b.binary(Binary::Or, any, is_case)
        })
    }
}
