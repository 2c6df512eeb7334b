//! Data breakpoints.

use clstep_ir::Space;
use clstep_ir::address::{self, Allocation};
use clstep_stepping::{Contents, Session, Watchpoint};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Debugger;
use crate::link::Target;
use crate::wire::{Answer, Request};

/// A `dataId`, as JSON. Addresses are the same on every run, so it holds after a restart too.
#[derive(Clone, Serialize, Deserialize)]
struct Data {
    name: String,
    kernel: String,
    address: u64,
    size: u64,
    /// For private memory, the launch and the group. In any other, the address is another work-item's.
    owner: Option<(u64, u64)>,
}

#[derive(Clone)]
pub struct Watched {
    data: Data,
    watchpoint: Watchpoint,
}

impl Watched {
    /// `None` for a breakpoint in code.
    pub fn of(target: &Target) -> Option<Result<Watched, String>> {
        let &Target::Data {
            ref data_id,
            reads,
            writes,
        } = target
        else {
            return None;
        };
        let watched = serde_json::from_str(data_id).map(|data: Data| Watched {
            watchpoint: Watchpoint {
                address: data.address,
                size: data.size,
                reads,
                writes,
            },
            data,
        });
        Some(watched.map_err(|_| format!("`{data_id}` is no id from `dataBreakpointInfo`")))
    }

    pub fn name(&self) -> &str {
        &self.data.name
    }

    pub fn is(&self, hit: &Watchpoint, session: &Session) -> bool {
        let here = session.launch_number().zip(session.group());
        self.watchpoint == *hit && self.data.owner.is_none_or(|owner| Some(owner) == here)
    }
}

impl Debugger {
    pub(super) fn data_breakpoint_info(&mut self, request: &Request) -> Answer {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Arguments {
            variables_reference: Option<u32>,
            name: String,
        }
        let asked: Arguments = request.arguments()?;
        let node = match asked.variables_reference.filter(|&it| it != 0) {
            Some(container) => self.child(container, &asked.name),
            None => self.node(self.frame_of(request)?, &asked.name),
        };
        let data = node.and_then(|node| {
            let Contents::At(address) = node.value.contents else {
                return Err(format!(
                    "`{}` is only a value, and lies in no memory",
                    node.path
                ));
            };
            let (number, group) = (self.session.launch_number(), self.session.group());
            let is_private = match address::split(address).0 {
                Allocation::Variable(id) => (self.launch()?.module().variables.get(id))
                    .is_some_and(|variable| variable.space == Space::Private),
                _ => false,
            };
            Ok(Data {
                name: node.path,
                kernel: self.launch()?.kernel().title().into_owned(),
                address,
                size: super::assignment::size_in_use(&node.value),
                owner: number.zip(group).filter(|_| is_private),
            })
        });
        Ok(match data {
            Ok(data) => json!({
                "dataId": json!(data).to_string(),
                "description": data.name,
                "accessTypes": ["write", "read", "readWrite"],
            }),
            Err(problem) => json!({ "dataId": null, "description": problem }),
        })
    }

    /// Gives the session the watchpoints that are wanted. An address means something only in a
    /// launch of the kernel in which it was taken, so a new one waits for that.
    pub(super) fn update_watchpoints(&mut self) {
        let wanted = self.breakpoints.iter().filter_map(|it| it.watched());
        let is_wanted = |set: &Watchpoint| wanted.clone().any(|it| it.watchpoint == *set);
        for unwanted in self.watchpoints.extract_if(.., |it| !is_wanted(it)) {
            self.session.remove_watchpoint(unwanted);
        }
        let kernel = self
            .session
            .launch()
            .map(|it| it.kernel().title().into_owned());
        for watched in wanted.filter(|it| Some(&it.data.kernel) == kernel.as_ref()) {
            if self.watchpoints.contains(&watched.watchpoint) {
                continue;
            }
            if self.session.item_count() == 0 {
                // The launch then halts as soon as it has begun, and this is called again.
                self.session.interrupt().raise();
            } else if self.session.add_watchpoint(watched.watchpoint) {
                self.watchpoints.push(watched.watchpoint);
            } else {
                let name = watched.name();
                self.say(&format!(
                    "There are too many data breakpoints to watch {name}.\n"
                ));
            }
        }
    }
}
