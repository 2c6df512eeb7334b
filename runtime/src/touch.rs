//! Finds the work-item and the line that reach a byte of a buffer first.

use clstep_findings::{Frame, Touch};
use clstep_ir::address;

use crate::stepping::{Access, Observer, Old, Stepper};
use crate::{Control, Launch, Location, Settings};

struct First {
    address: u64,
    found: Option<Access>,
}

impl Observer for First {
    fn access(&mut self, access: Access, _: Old) -> bool {
        if (access.address..access.address + access.size).contains(&self.address) {
            self.found.get_or_insert(access);
        }
        false
    }
}

impl Launch {
    /// Runs the launch until it writes, or reads, the byte at this offset of one of its
    /// [memories](Launch::memories).
    pub fn first_touch(
        &self,
        settings: &Settings,
        argument: usize,
        offset: u64,
        is_write: bool,
    ) -> Option<Touch> {
        let (allocation, _) = self.memories().nth(argument)?;
        let address = address::advance(allocation.base(), offset);
        let mut stepper = Stepper::new(self, &self.program, settings).ok()?;
        stepper.count_findings(false);
        stepper.observe(allocation, !is_write, is_write);
        stepper.narrow(Some(address..address + 1));
        let mut first = First {
            address,
            found: None,
        };
        let access = (0..self.range.group_count()).find_map(|ordinal| {
            let ran = stepper.run_groups(ordinal..ordinal + 1, &mut first, &Control::new());
            ran.ok().and(first.found)
        })?;
        let module = self.module();
        let mut functions = self.program.functions_of(self.kernel).into_iter();
        let function = functions.find(|&id| {
            let function = &module.functions[id];
            !function.is_builtin && function.insts().any(|inst| inst.span == access.span)
        });
        Some(Touch {
            work_item: self.range.global_id(access.group, access.item),
            frame: Frame {
                function: (module.functions[function.unwrap_or(self.kernel().function)].name)
                    .clone(),
                location: Location::new(&module.sources, access.span),
            },
            element: stepper.describer(allocation).element_at(allocation, offset),
        })
    }
}
