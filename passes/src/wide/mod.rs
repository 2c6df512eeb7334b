//! Prepares a kernel to run several work-items in vector lanes.

#[derive(Debug)]
pub struct Wide {
    pub lanes: u32,
    pub granules: rustc_hash::FxHashMap<clstep_ir::VarId, u32>,
}
