//! This process under `clstep debug`.

use std::sync::Arc;

use anyhow::Context;
use clstep_gdb::Invitation;
use clstep_history::Recorder;
use clstep_host::{process, settings};
use clstep_runtime::{Finding, Output, Records};
use clstep_session::Session;
use clstep_stepping::{Debuggee, Host};

pub fn is_invited() -> bool {
    std::env::var_os(Invitation::VARIABLE).is_some()
}

/// `None` unless the program was started by `clstep debug`.
pub fn debuggee(session: &'static Session) -> Option<Debuggee> {
    let invitation = serde_json::from_str(&std::env::var(Invitation::VARIABLE).ok()?);
    let invitation: Invitation = settings::or_exit(invitation.context(Invitation::VARIABLE));
    Some(accept(invitation, Arc::new(Debugged(session))))
}

/// Puts this process under the debugger or the editor that has invited it.
pub fn accept(invitation: Invitation, host: Arc<dyn Host>) -> Debuggee {
    if !invitation.is_for_editor {
        return invitation.accept(host);
    }
    let options = invitation.options();
    Debuggee::new(clstep_dap::Stub::new(invitation.socket, options, host))
}

struct Debugged(&'static Session);

impl Host for Debugged {
    fn print(&self, text: &[u8], records: &Records) {
        self.0.text(text);
        self.0.records(records);
    }

    fn is_suppressed(&self, kernel: &str, finding: &Finding) -> bool {
        self.0.is_suppressed(kernel, finding)
    }

    fn kill(&self) {
        process().stop();
    }

    fn recorder(&self) -> Option<Arc<Recorder>> {
        crate::recording::recorder().cloned()
    }
}
