//! Reads one work-item's records from the two sides, and says where they first differ.

use clstep_builtins::text;
use clstep_compiler::opencl_c::rewrite::{PointKind, Record};
use clstep_launch::Mismatch;
use clstep_launch::flags::Tolerance;
use clstep_runtime::Location;

use crate::explain::cause::{Cause, CauseKind};

/// What each point of a recording kernel stands for, and its line in the user's source.
pub(super) struct Points(pub Vec<(PointKind, Option<Location>)>);

pub(super) struct Divergence {
    /// How many barriers the work-item had passed.
    pub barriers: usize,
    pub cause: Cause,
}

impl Points {
    pub fn divergence(
        &self,
        ours: &[Record],
        theirs: &[Record],
        work_item: [u64; 3],
        tolerance: Tolerance,
    ) -> Option<Divergence> {
        let pairs = ours.iter().zip(theirs);
        let agreed = pairs
            .take_while(|(a, b)| self.agree(a, b, tolerance))
            .count();
        let (culprit, what) = match (ours.get(agreed), theirs.get(agreed)) {
            (None, None) => return None,
            (Some(a), Some(b))
                if a.point == b.point
                    && let PointKind::Value(name, scalar) = self.kind(a) =>
            {
                let [a, b] = [a.bits, b.bits].map(|bits| text::scalar(*scalar, bits));
                let what = format!("{name} becomes {a} on the emulator and {b} on the device");
                (agreed, what)
            }
            _ => {
                let is_decision = |record| *self.kind(record) == PointKind::Decision;
                let decision = ours[..agreed].iter().rposition(is_decision);
                let what = "the two sides go different ways".into();
                (decision.unwrap_or(agreed), what)
            }
        };
        let point = ours.get(culprit)?.point;
        let pass = ours[..=culprit]
            .iter()
            .filter(|it| it.point == point)
            .count();
        let when = match pass {
            1 => String::new(),
            _ => format!(", in its pass {pass}"),
        };
        let [x, y, z] = work_item;
        let message = format!(
            "the device first leaves the emulator at this statement{when}: \
             in work-item [{x},{y},{z}], {what}"
        );
        let cause = Cause::new(CauseKind::Unexplained, self.0[point].1.clone(), message);
        let is_barrier = |record: &&Record| *self.kind(record) == PointKind::Barrier;
        Some(Divergence {
            barriers: ours[..agreed].iter().filter(is_barrier).count(),
            cause: cause.with("work_item", work_item).with("pass", pass),
        })
    }

    fn kind(&self, record: &Record) -> &PointKind {
        &self.0[record.point].0
    }

    fn agree(&self, ours: &Record, theirs: &Record, tolerance: Tolerance) -> bool {
        match *self.kind(ours) {
            _ if ours.point != theirs.point => false,
            PointKind::Value(_, scalar) if ours.bits != theirs.bits => {
                let mismatch = Mismatch {
                    index: 0,
                    slot: 0,
                    scalar,
                    ours: ours.bits,
                    theirs: theirs.bits,
                };
                mismatch.ulp() == Some(0) || tolerance.accepts(&mismatch)
            }
            _ => true,
        }
    }
}
