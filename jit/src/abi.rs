//! What generated code and the runtime agree on.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;

use clstep_ir::machine::{AccessId, EventId};
use clstep_ir::{Atomic, FuncId, Inlined, Query, Span, Ty};

use crate::{Cached, Inbox, NoticeLayout, TagSlot};

/// The most work-items that run in one batch.
pub const MAX_LANES: usize = 32;

/// The bytes that a region with no shadow lends to accesses that expect one.
pub const SPARE_SHADOW: usize = 8192;

/// In place of a site: asks the hook for the number of the address in [`Context::located`].
pub const LOCATE: u32 = u32::MAX;

/// One worker's view of a launch. While generated code runs, only `batch`, `budget` and `pause`
/// change, and whatever concerns shared memory.
#[repr(C)]
#[derive(Debug)]
pub struct Context {
    /// Called with an index into [`Code::sites`](crate::Code) and the lanes that are concerned.
    /// Operands are in `scratch`, and results go there.
    pub hook: unsafe extern "C" fn(context: *mut Context, site: u32, lanes: u32),
    /// For the hook's own use.
    pub owner: *mut c_void,
    pub scratch: *mut u8,
    /// Only code that has a site of [`Action::Watch`] needs one.
    pub inbox: *mut Inbox,
    /// One for each site, of which those of an `Event::Count` use theirs.
    pub counters: *mut u64,
    /// The launch is given up when this is not zero.
    pub stop: *const AtomicU32,
    pub arguments: *const u8,
    /// One for each of [`Layout::allocations`](crate::Layout), and then `shared_count` for shared
    /// memory. The hook may move them, but leaves the old ones readable.
    pub regions: *const Region,
    /// [`Layout::region_of_number`](crate::Layout).
    pub region_of_number: *const u32,
    /// Of a [`TagIndex`](crate::TagIndex).
    pub tag_slots: *const TagSlot,
    pub tag_mask: u64,
    pub shared_count: u64,
    /// Of an [`AddressCache`](crate::AddressCache).
    pub cached: *const Cached,
    pub cache_mask: u64,
    /// Not zero if shared memory may lie at addresses that have a tag of ours.
    pub has_tagged_shared: u64,
    /// The address that [`LOCATE`] is asked about, and then the number of its allocation.
    pub located: u64,
    /// The batch that is running.
    pub batch: *const Batch,
    /// How many more statements a stepped work-item may arrive at. In lanes, it counts down to
    /// [`Action::Lingering`].
    pub budget: u64,
    /// One byte for each event; a statement with a set byte stops every work-item.
    pub armed: *const u8,
    /// Not zero to stop a stepped work-item after the current instruction.
    pub pause: u32,
    /// By query and dimension; the fourth answers any other dimension. For `GlobalId` it holds the
    /// group's first id.
    pub queries: [[u64; 4]; Query::ALL.len()],
}

/// Work-items that run together: some with consecutive linear ids, or just one.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub frame: *mut u8,
    /// Of the first lane. The fourth is 0.
    pub local_id: [u32; 4],
    pub linear_id: u32,
    /// One bit for each lane that holds a work-item.
    pub lanes: u32,
}

/// How generated code reaches an allocation.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// For a private variable, this and `shadow` are offsets into a frame.
    pub start: usize,
    /// Reads that end beyond this go to the hook. It is the size, or 0 to hear of every read.
    pub read_end: u64,
    pub write_end: u64,
    /// In the observed flavour, an access to any byte from the first to before the second goes to
    /// the hook too.
    pub watched_start: u64,
    pub watched_end: u64,
    /// All ones for a private variable, else 0.
    pub private: u64,
    /// Added to a pointer that was made from its number, to give it its tag.
    pub address_shift: u64,
    pub shadow: usize,
    /// All ones; or 0 if it has no shadow, and `shadow` is [`SPARE_SHADOW`] bytes of no meaning.
    pub shadow_reach: u64,
    pub shadow_mask: u64,
    pub space: u64,
    pub mortal_bit: u64,
    pub size: u64,
}

/// How each frame starts. A frame holds all that a batch needs in order to go on later.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct FrameHeader {
    /// Where the kernel's function goes on: 0 at its start, else counting its resume points from 1.
    pub state: u32,
    /// The lanes that are at a wait, if the kernel runs in lanes. The others are parked.
    pub waiting: u32,
    /// The operands of a wait. Its results replace them from the second on. Lanes keep those of a
    /// collective at [`Layout::exchange`](crate::Layout).
    pub exchange: [u64; 5],
}

impl FrameHeader {
    pub const FINISHED: u32 = u32::MAX;
}

/// What a generated function returns.
pub(crate) mod status {
    pub const RETURNED: i64 = 0;
    pub const SUSPENDED: i64 = 1;
    pub const STOPPED: i64 = 2;
}

/// A place in the generated code that calls the hook, or at which a batch is suspended.
#[derive(Clone, Debug)]
pub struct Site {
    pub action: Action,
    pub function: FuncId,
    pub span: Span,
    pub inlined: Inlined,
    /// In the scratch, each operand or result starts `8 * lanes` bytes after the one before, and
    /// takes [`lane_size`] bytes for each lane.
    pub operands: Box<[Ty]>,
    /// How the code leaves the operands before they are spread so. Empty if it needs no spreading.
    pub forms: Box<[crate::Form]>,
    pub results: Box<[Ty]>,
}

#[inline]
pub fn lane_size(ty: Ty) -> usize {
    ty.size().max(4) as usize
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// An access that the code could not do itself, with the instruction's operands and results.
    Read(AccessId),
    Write(AccessId),
    Update(Atomic, AccessId),
    /// With the instruction's operands after its condition.
    Hook(EventId),
    /// An access that goes to the inbox, and never to the hook.
    Watch(EventId, NoticeLayout),
    /// The hook must empty the inbox.
    InboxFull,
    /// The launch was stopped while the batch was here.
    Stopped,
    /// The batch has run for long, so what its lanes have printed should no longer be held back.
    Lingering,
    /// A wait or a stop. It never reaches the hook, nor does an `Invoke`.
    Suspend(EventId),
    Invoke(FuncId, EventId),
}
