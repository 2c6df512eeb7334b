//! The thread that compiles. A host program's threads may have too little stack for deep trees.

/// Enough for the deepest tree that the parser allows. Only what is used takes memory.
const STACK_BYTES: usize = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot start the compiler's thread: {0}")]
    NoThread(#[from] std::io::Error),
    #[error("the compiler failed; this is a fault in clstep itself")]
    Panic,
}

pub fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Failure> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("clstep-compile".into());
        let thread = builder.stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        thread.join().map_err(|_| Failure::Panic)
    })
}
