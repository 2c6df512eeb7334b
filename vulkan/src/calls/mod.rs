//! The functions of a device that the layer takes, in tables. All others go straight to the driver.
//!
//! An entry has the function's names, its parameters, and what the layer does:
//!
//! - `before` the call;
//! - `after` it, unless it has failed;
//! - `instead` of it, with `next` as the function beneath;
//! - or nothing but trace it.

mod commands;
mod objects;
mod queues;

use std::sync::LazyLock;

use ash::vk;

use crate::trace;

pub struct Hook {
    /// The core's first.
    pub names: &'static [&'static str],
    function: unsafe extern "system" fn(),
    is_for_trace: bool,
}

pub fn all() -> &'static [Hook] {
    static ALL: LazyLock<Vec<Hook>> = LazyLock::new(|| {
        let tables = [objects::hooks(), commands::hooks(), queues::hooks()];
        tables.into_iter().flatten().collect()
    });
    &ALL
}

pub fn find(name: &[u8]) -> vk::PFN_vkVoidFunction {
    let is_named = |hook: &&Hook| hook.names.iter().any(|it| it.as_bytes() == name);
    let hook = all().iter().find(is_named)?;
    (!hook.is_for_trace || trace::is_on()).then_some(hook.function)
}

/// Whether the loader takes a device's function from the instance, whose extension it belongs to.
pub fn is_of_instance(name: &[u8]) -> bool {
    name == b"vkSetDebugUtilsObjectNameEXT"
}

/// What a function returns.
pub trait Status: Copy {
    fn code(self) -> Option<vk::Result> {
        None
    }

    fn text(self) -> String {
        self.code()
            .map_or(String::new(), |code| format!("VK_{code:?}"))
    }

    fn is_error(self) -> bool {
        self.code().is_some_and(|code| code.as_raw() < 0)
    }
}

impl Status for () {}

impl Status for vk::DeviceAddress {
    fn text(self) -> String {
        format!("{self:#x}")
    }
}

impl Status for vk::Result {
    fn code(self) -> Option<vk::Result> {
        Some(self)
    }
}

type Allocator = *const vk::AllocationCallbacks<'static>;

macro_rules! hooks {
    ($it:ident, $next:ident; $(
        $name:ident $(| $alias:ident)* ($first:ident: $first_type:ty $(, $arg:ident: $type:ty)*) $(-> $result:ty)?
        $(=> $mode:ident $body:expr)?;
    )*) => {
        pub fn hooks() -> Vec<super::Hook> {
            vec![$({
                type Function = unsafe extern "system" fn($first_type $(, $type)*) $(-> $result)?;
                unsafe extern "system" fn hook($first: $first_type $(, $arg: $type)*) $(-> $result)? {
                    let $it = &*$crate::device::find($first).expect("the loader calls us for our devices");
                    let $next = $it.next::<Function>(stringify!($name)).expect("a hook has a function beneath");
                    let args: &$crate::trace::Args =
                        &[(stringify!($first), &$first) $(, (stringify!($arg), &$arg))*];
                    let call = || hooks!(@run $($mode $body)?; $next($first $(, $arg)*));
                    match $it.instance.is_watched {
                        true => $crate::trace::call(stringify!($name), args, call),
                        false => $next($first $(, $arg)*),
                    }
                }
                super::Hook {
                    names: &[stringify!($name) $(, stringify!($alias))*],
                    // SAFETY: Vulkan hands out all functions under this one type.
                    function: unsafe { std::mem::transmute::<Function, unsafe extern "system" fn()>(hook) },
                    is_for_trace: stringify!($($mode)?).is_empty(),
                }
            }),*]
        }
    };
    (@run ; $call:expr) => { $call };
    (@run instead $body:expr; $call:expr) => { $body };
    (@run before $body:expr; $call:expr) => {{
        $crate::guarded(|| $body);
        $call
    }};
    (@run after $body:expr; $call:expr) => {{
        let result = $call;
        if !super::Status::is_error(result) {
            $crate::guarded(|| $body);
        }
        result
    }};
}

use hooks;
