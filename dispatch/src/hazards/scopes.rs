//! Pipeline stages and kinds of access, as far as they matter to dispatches and transfers.

use clstep_vulkan::{Access, Scope, Stages};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Indirect,
    Compute,
    /// Copies, clears, blits and resolves alike.
    Transfer,
    /// Nothing that we see runs there, but a chain of dependencies may pass through it.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Indirect,
    Uniform,
    BufferRead,
    ImageRead,
    ShaderWrite,
    TransferRead,
    TransferWrite,
}

fn any(stages: &[Stages]) -> Stages {
    stages.iter().fold(Stages::NONE, |all, &it| all | it)
}

impl Stage {
    pub const ALL: [Stage; 4] = [
        Stage::Indirect,
        Stage::Compute,
        Stage::Transfer,
        Stage::Other,
    ];

    fn is_named(self, mask: Stages) -> bool {
        use Stages as S;
        let transfers = any(&[S::ALL_TRANSFER, S::COPY, S::CLEAR, S::BLIT, S::RESOLVE]);
        let own = match self {
            Stage::Indirect => S::DRAW_INDIRECT | S::ALL_GRAPHICS,
            Stage::Compute => S::COMPUTE_SHADER,
            Stage::Transfer => transfers,
            Stage::Other => !any(&[
                S::TOP_OF_PIPE,
                S::DRAW_INDIRECT,
                S::COMPUTE_SHADER,
                transfers,
            ]),
        };
        mask.intersects(own | S::ALL_COMMANDS)
    }

    /// Whether a source mask holds it, or a stage that is logically later.
    pub fn is_before(self, mask: Stages) -> bool {
        let precedes = |later: Stage| self == Stage::Indirect && later.is_named(mask);
        self.is_named(mask)
            || mask.contains(Stages::BOTTOM_OF_PIPE)
            || precedes(Stage::Compute)
            || precedes(Stage::Other)
    }

    /// Whether a destination mask holds it, or a stage that is logically earlier.
    pub fn is_after(self, mask: Stages) -> bool {
        self.is_named(mask)
            || mask.contains(Stages::TOP_OF_PIPE)
            || self != Stage::Transfer && mask.contains(Stages::DRAW_INDIRECT)
    }

    pub fn name(self) -> &'static str {
        match self {
            Stage::Indirect => "DRAW_INDIRECT",
            Stage::Compute => "COMPUTE_SHADER",
            Stage::Transfer => "TRANSFER",
            Stage::Other => "ALL_COMMANDS",
        }
    }
}

impl Use {
    pub const ALL: [Use; 7] = [
        Use::Indirect,
        Use::Uniform,
        Use::BufferRead,
        Use::ImageRead,
        Use::ShaderWrite,
        Use::TransferRead,
        Use::TransferWrite,
    ];

    pub fn is_write(self) -> bool {
        matches!(self, Use::ShaderWrite | Use::TransferWrite)
    }

    pub fn stage(self) -> Stage {
        match self {
            Use::Indirect => Stage::Indirect,
            Use::TransferRead | Use::TransferWrite => Stage::Transfer,
            _ => Stage::Compute,
        }
    }

    /// Whether an access scope holds it. Unlike execution, that takes the very stage.
    pub fn is_in(self, scope: Scope) -> bool {
        let own = match self {
            Use::Indirect => Access::INDIRECT_COMMAND_READ,
            Use::Uniform => Access::UNIFORM_READ,
            Use::BufferRead => Access::SHADER_READ | Access::SHADER_STORAGE_READ,
            Use::ImageRead => {
                Access::SHADER_READ | Access::SHADER_STORAGE_READ | Access::SHADER_SAMPLED_READ
            }
            Use::ShaderWrite => Access::SHADER_WRITE | Access::SHADER_STORAGE_WRITE,
            Use::TransferRead => Access::TRANSFER_READ,
            Use::TransferWrite => Access::TRANSFER_WRITE,
        };
        let general = match self.is_write() {
            true => Access::MEMORY_WRITE,
            false => Access::MEMORY_READ,
        };
        self.stage().is_named(scope.stages) && scope.access.intersects(own | general)
    }

    pub fn name(self) -> &'static str {
        match self {
            Use::Indirect => "INDIRECT_COMMAND_READ",
            Use::Uniform => "UNIFORM_READ",
            Use::BufferRead | Use::ImageRead => "SHADER_READ",
            Use::ShaderWrite => "SHADER_WRITE",
            Use::TransferRead => "TRANSFER_READ",
            Use::TransferWrite => "TRANSFER_WRITE",
        }
    }
}
