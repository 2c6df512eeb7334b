//! Holds a lone launch to the limits that the user has asked for. Without any, all are allowed.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clstep_ir::{Space, Type};
use clstep_runtime::{Argument, Launch};

use super::Session;

impl Session {
    /// Refuses a launch that the device of `--like`, or the limits in the flags, would refuse.
    pub fn check_limits(&self, launch: &Launch) -> Result<()> {
        let (flags, profile) = (&self.flags.limits, &self.profile);
        let is_like = self.flags.like.is_some();
        let limit = |flag: Option<u64>, own| flag.or(is_like.then_some(own)).unwrap_or(u64::MAX);

        let items: u64 = launch.range.local.iter().product();
        let most = limit(flags.max_work_group_size, profile.max_work_group_size);
        ensure!(
            items <= most,
            "a work-group has {items} work-items, but the device allows {most}"
        );
        let most = limit(flags.local_mem_size, profile.local_mem_size);
        let used = launch.local_memory();
        ensure!(
            used <= most,
            "the kernel uses {used} bytes of local memory, but the device has {most}"
        );
        let most = limit(flags.global_mem_size, profile.global_mem_size);
        let used = global_memory(launch);
        ensure!(
            used <= most,
            "the buffers take {used} bytes of global memory, but the device has {most}"
        );
        let most = limit(flags.constant_mem_size, profile.constant_mem_size);
        for (param, arg) in launch.kernel().params.iter().zip(&launch.args) {
            if let Type::Pointer {
                space: Space::Constant,
                ..
            } = launch.module().types.resolve(param.ty)
                && let Some(view) = arg.view()
            {
                let (name, size) = (&param.name, view.size);
                ensure!(
                    size <= most,
                    "`{name}` takes {size} bytes of constant memory, but the device allows {most}"
                );
            }
        }
        Ok(())
    }
}

fn global_memory(launch: &Launch) -> u64 {
    let views = launch.args.iter().filter_map(Argument::view);
    let sizes: BTreeMap<_, _> = views
        .map(|view| (Arc::as_ptr(&view.buffer), view.buffer.size()))
        .collect();
    sizes.values().sum()
}
