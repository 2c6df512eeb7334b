//! Puts a data race into words.

use clstep_ir::Space;

use super::{Describer, Words, item};
use crate::{Accessor, Cure, Location, Racing, Related};

impl Racing {
    /// `flag` is the fence flag of the memory.
    fn help(&self, flag: &str) -> String {
        let [first, second] = &self.sides;
        let are_atomic = first.is_atomic && second.is_atomic;
        let help = match self.cure {
            _ if self.is_early_use() => {
                "put `wait_group_events` between a copy and later uses of its memory, \
                 and a barrier between earlier uses and the copy"
            }
            Cure::LocalSize => {
                "the host gave no local size, so a driver may put these two in different groups, \
                 where no barrier holds: give one, or use two launches"
            }
            Cure::AcrossGroups if are_atomic => {
                "a barrier cannot cure this: \
                 atomics that several groups share need `memory_scope_device`"
            }
            _ if are_atomic => "atomics that a whole group shares need `memory_scope_work_group`",
            Cure::FenceFlag => &format!(
                "the barrier between them does not fence this memory: add `{flag}` to its flags"
            ),
            _ if first.trace == second.trace && !first.is_copy => {
                "a barrier cannot cure this: use an atomic, \
                 give each work-item its own element, or let only one write"
            }
            Cure::Barrier => {
                &format!("a barrier can cure this: put `barrier({flag})` between the two accesses")
            }
            Cure::AcrossGroups => {
                "a barrier cannot cure this, as it holds only one group: \
                 use two launches, a separate output buffer, or atomics with fences"
            }
        };
        help.into()
    }

    fn action(&self, side: &Accessor) -> String {
        let who = match side.is_copy {
            true => "an asynchronous copy".into(),
            false => format!("work-item {}", item(side.item)),
        };
        let group = match self.cure {
            Cure::AcrossGroups => format!(" of group {}", item(side.group)),
            _ => String::new(),
        };
        let verb = if side.is_write { "writes" } else { "reads" };
        format!(
            "{who}{group} {verb} it{}",
            if side.is_atomic { " atomically" } else { "" }
        )
    }
}

impl Describer<'_> {
    pub(super) fn race(&self, racing: &Racing, related: &mut Vec<Related>) -> Words {
        let [first, second] = &racing.sides;
        let mut place = self.element_at(racing.allocation, racing.offset);
        if let Some(alias) = racing.alias {
            place += &format!(", which is in {} too", self.name(alias));
        }
        let message = format!(
            "race on {place}: {}, and {}",
            racing.action(first),
            racing.action(second)
        );
        for (depth, &(function, span)) in second.trace.iter().enumerate() {
            let message = match depth {
                0 => format!("{} here", racing.action(second)),
                _ => format!("called here in `{}`", self.module.functions[function].name),
            };
            related.push(Related {
                location: Location::new(&self.module.sources, span),
                message,
            });
        }

        let is_local = self.space(racing.allocation) == Some(Space::Local);
        let flag = if is_local {
            "CLK_LOCAL_MEM_FENCE"
        } else {
            "CLK_GLOBAL_MEM_FENCE"
        };
        (message, Some(racing.help(flag)))
    }
}
