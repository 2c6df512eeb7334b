//! The rules, on work whose bytes are given. `tests/tests/vulkan` has them in real programs.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use clstep_findings::Lack::{self, Availability, Execution, Visibility};
use clstep_vulkan::{
    Access as A, Barrier, BatchId, Command, Event, Place, QueueId, Scope, Stages as S, Storage,
    Wait,
};

use super::ledger::{Ledger, Reach, Work};
use super::scopes::Use::{
    self, BufferRead, Indirect, ShaderWrite, TransferRead, TransferWrite, Uniform,
};

const ALL: Range<u64> = 0..1 << 20;
const WRITES: (S, A) = (S::COMPUTE_SHADER, A::SHADER_WRITE);
const READS: (S, A) = (S::COMPUTE_SHADER, A::SHADER_READ);
const COMPUTE: (S, A) = (S::COMPUTE_SHADER, A::NONE);
const TRANSFER: (S, A) = (S::TRANSFER, A::NONE);

/// It is bound to all of the memory.
struct Given {
    reach: [Reach; 1],
    bytes: Range<u64>,
    is_atomic: bool,
    dry_runs: Rc<Cell<usize>>,
}

impl Work for Given {
    fn reaches(&self) -> &[Reach] {
        &self.reach
    }

    fn runs(&self, _: usize, is_atomic: bool) -> Vec<Range<u64>> {
        self.dry_runs.update(|count| count + 1);
        Vec::from_iter((is_atomic == self.is_atomic).then(|| self.bytes.clone()))
    }

    fn agrees_with(&self, _: &Given, _: &Place) -> bool {
        false
    }
}

#[derive(Default)]
struct Program {
    ledger: Ledger<Given>,
    queue: QueueId,
    batches: u64,
    is_atomic: bool,
    dry_runs: Rc<Cell<usize>>,
}

fn place(range: Range<u64>) -> Place {
    Place {
        storage: Storage::Memory(1),
        range,
    }
}

fn barrier(from: (S, A), to: (S, A), range: Option<Range<u64>>) -> Barrier {
    let [from, to] = [from, to].map(|(stages, access)| Scope { stages, access });
    Barrier {
        from,
        to,
        places: range.map(|it| vec![place(it)]),
    }
}

impl Program {
    /// One that has begun with this use of the first 64 bytes.
    fn after(how: Use) -> Program {
        let mut program = Program::default();
        program.begin(0, Vec::new());
        program.uses(how, 0..64);
        program
    }

    fn begin(&mut self, queue: QueueId, waits: Vec<Wait>) {
        (self.queue, self.batches) = (queue, self.batches + 1);
        let batch = BatchId {
            queue,
            number: self.batches,
        };
        self.ledger.follow(&Event::BatchBegins { batch, waits });
    }

    fn end(&mut self) -> BatchId {
        let batch = BatchId {
            queue: self.queue,
            number: self.batches,
        };
        self.ledger.follow(&Event::BatchEnds { batch });
        batch
    }

    fn record(&mut self, command: Command) -> &mut Self {
        let queue = self.queue;
        self.ledger.follow(&Event::Command { queue, command });
        self
    }

    fn barrier(&mut self, from: (S, A), to: (S, A)) -> &mut Self {
        self.record(Command::Barrier(vec![barrier(from, to, None)]))
    }

    fn conflict(&mut self, how: Use, bytes: Range<u64>) -> Option<(Lack, Range<u64>)> {
        let work = Given {
            reach: [Reach {
                place: place(ALL),
                how,
            }],
            bytes,
            is_atomic: self.is_atomic,
            dry_runs: self.dry_runs.clone(),
        };
        let first = self
            .ledger
            .add(self.queue, &Rc::new(work))
            .into_iter()
            .next();
        first.map(|it| (it.lack, it.place.range))
    }

    fn uses(&mut self, how: Use, bytes: Range<u64>) -> Option<Lack> {
        self.conflict(how, bytes).map(|it| it.0)
    }
}

#[test]
fn only_common_bytes_with_a_write_conflict() {
    let conflict = |first, second, bytes| Program::after(first).conflict(second, bytes);
    assert_eq!(
        conflict(ShaderWrite, BufferRead, 60..70),
        Some((Execution, 60..64))
    );
    assert_eq!(
        conflict(BufferRead, TransferWrite, 8..12),
        Some((Execution, 8..12))
    );
    assert_eq!(conflict(ShaderWrite, BufferRead, 64..70), None);
    assert_eq!(conflict(BufferRead, Uniform, 0..64), None);
}

#[test]
fn each_pair_needs_its_part_of_a_barrier() {
    let everything = (S::ALL_COMMANDS, A::MEMORY_READ | A::MEMORY_WRITE);
    let indirect = (S::DRAW_INDIRECT, A::INDIRECT_COMMAND_READ);
    let cases = [
        (ShaderWrite, WRITES, READS, BufferRead, None),
        (ShaderWrite, COMPUTE, READS, BufferRead, Some(Availability)),
        (ShaderWrite, WRITES, COMPUTE, BufferRead, Some(Visibility)),
        (ShaderWrite, WRITES, READS, Uniform, Some(Visibility)),
        (ShaderWrite, WRITES, READS, TransferRead, Some(Execution)),
        (ShaderWrite, WRITES, READS, Indirect, Some(Execution)),
        (ShaderWrite, WRITES, indirect, Indirect, None),
        (ShaderWrite, WRITES, indirect, BufferRead, Some(Visibility)),
        (ShaderWrite, WRITES, COMPUTE, ShaderWrite, None),
        (
            ShaderWrite,
            COMPUTE,
            COMPUTE,
            ShaderWrite,
            Some(Availability),
        ),
        (ShaderWrite, everything, everything, Uniform, None),
        (TransferWrite, WRITES, READS, BufferRead, Some(Execution)),
        (
            TransferWrite,
            (S::COPY, A::TRANSFER_WRITE),
            READS,
            BufferRead,
            None,
        ),
        (BufferRead, COMPUTE, COMPUTE, ShaderWrite, None),
        (Indirect, COMPUTE, TRANSFER, TransferWrite, None),
        (
            BufferRead,
            (S::TOP_OF_PIPE, A::NONE),
            COMPUTE,
            ShaderWrite,
            Some(Execution),
        ),
        (
            BufferRead,
            COMPUTE,
            (S::BOTTOM_OF_PIPE, A::NONE),
            ShaderWrite,
            Some(Execution),
        ),
        (
            BufferRead,
            (S::BOTTOM_OF_PIPE, A::NONE),
            (S::TOP_OF_PIPE, A::NONE),
            ShaderWrite,
            None,
        ),
    ];
    for case @ (first, from, to, second, lack) in cases {
        let found = Program::after(first).barrier(from, to).uses(second, 0..64);
        assert_eq!(
            found,
            lack,
            "{:?}",
            (case.0, case.1.0.as_raw(), case.2.0.as_raw(), case.3)
        );
    }
}

#[test]
fn barriers_chain_across_commands_but_not_within_one() {
    let mut program = Program::after(ShaderWrite);
    program.barrier(WRITES, TRANSFER).barrier(TRANSFER, READS);
    assert_eq!(program.uses(BufferRead, 0..4), None);
    let both = vec![
        barrier(WRITES, TRANSFER, None),
        barrier(TRANSFER, READS, None),
    ];
    let found = Program::after(ShaderWrite)
        .record(Command::Barrier(both))
        .uses(BufferRead, 0..4);
    assert_eq!(found, Some(Execution));
    let mut program = Program::after(ShaderWrite);
    program.barrier(COMPUTE, READS).barrier(WRITES, TRANSFER);
    assert_eq!(program.uses(BufferRead, 0..4), Some(Visibility));
}

#[test]
fn a_buffer_barrier_covers_its_range_and_orders_all_execution() {
    let half = || Command::Barrier(vec![barrier(WRITES, READS, Some(0..32))]);
    let mut program = Program::after(ShaderWrite);
    assert_eq!(program.record(half()).conflict(BufferRead, 0..32), None);
    assert_eq!(
        program.conflict(BufferRead, 0..64),
        Some((Availability, 32..64))
    );
    assert_eq!(
        Program::after(BufferRead)
            .record(half())
            .uses(ShaderWrite, 0..64),
        None
    );
}

#[test]
fn an_event_orders_only_what_came_before_it_was_set() {
    let mut program = Program::after(ShaderWrite);
    program.record(Command::SetEvent {
        event: 1,
        stages: S::COMPUTE_SHADER,
    });
    program.uses(ShaderWrite, 64..128);
    program.record(Command::WaitEvents {
        events: vec![1],
        barriers: vec![barrier(WRITES, READS, None)],
    });
    assert_eq!(
        program.conflict(BufferRead, 0..128),
        Some((Execution, 64..128))
    );
}

#[test]
fn a_submit_orders_nothing_without_a_semaphore_or_a_wait() {
    let next = |queue, to: Option<S>, has_waited| {
        let mut program = Program::after(ShaderWrite);
        let batch = program.end();
        if has_waited {
            program.ledger.follow(&Event::Completed(batch));
        }
        let from = S::ALL_COMMANDS;
        program.begin(queue, Vec::from_iter(to.map(|to| Wait { batch, from, to })));
        program.uses(BufferRead, 0..64)
    };
    for queue in [0, 1] {
        assert_eq!(next(queue, None, false), Some(Execution));
        assert_eq!(next(queue, Some(S::TRANSFER), false), Some(Execution));
        assert_eq!(next(queue, Some(S::COMPUTE_SHADER), false), None);
        assert_eq!(next(queue, None, true), None);
    }
}

#[test]
fn a_wait_does_not_order_a_batch_that_was_submitted_before_it() {
    let mut program = Program::after(ShaderWrite);
    let first = program.end();
    program.begin(1, Vec::new());
    program.ledger.follow(&Event::Completed(first));
    assert_eq!(program.uses(BufferRead, 0..64), Some(Execution));
}

#[test]
fn atomics_conflict_only_with_plain_accesses() {
    let mut program = Program::after(BufferRead);
    program.is_atomic = true;
    assert_eq!(program.uses(ShaderWrite, 64..68), None);
    assert_eq!(program.uses(ShaderWrite, 64..68), None);
    assert_eq!(program.uses(ShaderWrite, 0..4), Some(Execution));
    program.is_atomic = false;
    assert_eq!(program.uses(BufferRead, 64..68), Some(Execution));
}

#[test]
fn dry_runs_are_few_for_each_dispatch_and_none_after_a_barrier() {
    const COUNT: u64 = 2000;
    let mut ordered = Program::after(ShaderWrite);
    for _ in 0..COUNT {
        let found = ordered.barrier(WRITES, READS).uses(ShaderWrite, 0..64);
        assert_eq!(found, None);
    }
    assert_eq!(ordered.dry_runs.get(), 0);

    let mut apart = Program::after(ShaderWrite);
    for at in (1..COUNT).map(|it| 64 * it) {
        assert_eq!(apart.uses(ShaderWrite, at..at + 64), None);
    }
    assert!(apart.dry_runs.get() as u64 <= 4 * COUNT);
    assert_eq!(apart.uses(BufferRead, 0..4), Some(Execution));
}
