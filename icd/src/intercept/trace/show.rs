//! How a trace shows the arguments and results of calls.

use std::fmt::Write;

use clstep_host::trace::Objects;

use crate::abi::names::{self, Names};
use crate::abi::*;

/// A list shows no more entries than this.
const MAX_ENTRIES: usize = 16;

/// An argument or a result. Inputs are shown `before` the call, and outputs `after` it.
pub trait Show {
    fn before(&self, _: &mut Objects) -> Option<String> {
        None
    }

    /// # Safety
    /// The call must have succeeded.
    unsafe fn after(&self, _: &mut Objects) -> Option<String> {
        None
    }

    /// The number or handle that it is, or the product of the sizes that it holds.
    fn amount(&self) -> u64 {
        0
    }
}

fn address(address: usize) -> String {
    if address == 0 {
        "NULL".into()
    } else {
        format!("{address:#x}")
    }
}

fn entries<T>(values: &[T], show: impl FnMut(&T) -> Option<String>) -> String {
    let mut shown: Vec<_> = values.iter().take(MAX_ENTRIES).filter_map(show).collect();
    if values.len() > MAX_ENTRIES {
        shown.push(format!("and {} more", values.len() - MAX_ENTRIES));
    }
    format!("[{}]", shown.join(", "))
}

/// Implements [`Show`] for inputs whose text needs nothing but themselves.
macro_rules! inputs {
    ($([$($generic:tt)*] $type:ty: $this:pat => $text:expr $(, $amount:expr)?;)*) => {$(
        impl<$($generic)*> Show for $type {
            fn before(&self, _: &mut Objects) -> Option<String> {
                let $this = self;
                Some($text)
            }

            $(fn amount(&self) -> u64 {
                let $this = self;
                $amount
            })?
        }
    )*};
}

/// A `cl_bool`.
pub struct Boolean(pub u32);
/// The name of a query, or an enumerated value.
pub struct Constant(pub u32);
pub struct Flags(pub u64, pub Names);
/// A pointer that is shown without what it points to.
pub struct Address(pub usize);
/// A size for each dimension.
pub struct Sizes<'call>(pub List<'call, usize>);
/// A value of any type.
pub struct Bytes<'call>(pub List<'call, u8>);
/// The answer to the query of this name.
pub struct Answer<'call>(pub u32, pub Room<'call, u8>);
/// A list that the call fills, with the count that the call gives.
pub struct Filled<'call, T>(pub Room<'call, T>, pub Out<'call, u32>);

inputs! {
    [] u32: value => value.to_string(), *value as u64;
    [] u64: value => value.to_string(), *value;
    [] usize: value => value.to_string(), *value as u64;
    [] i32: value => value.to_string();
    [] Status: Status(code) => names::error(*code);
    [] Opaque: Opaque(value) => address(*value);
    [] HostPointer: HostPointer(pointer) => address(*pointer as usize), pointer.addr() as u64;
    [] Text<'_>: text => text.string().map_or(address(0), |text| format!("{text:?}"));
    [T] Callback<T>: function => address(function.map_or(0, |it| it as usize));
    [] EventCallback: function => address(function.map_or(0, |it| it as usize));
    [] FreeCallback: function => address(function.map_or(0, |it| it as usize));
    [] Boolean: Boolean(value) => (if *value == CL_FALSE { "CL_FALSE" } else { "CL_TRUE" }).into();
    [] Constant: Constant(value) => names::constant(*value);
    [] Flags: Flags(value, names) => names::flags(*value, names);
    [] Address: Address(pointer) => address(*pointer);
    [] Sizes<'_>: Sizes(sizes) => match sizes.at_most(3) {
        [] => address(sizes.start().address()),
        sizes => format!("{sizes:?}"),
    };
    [const N: usize] In<'_, [usize; N]>: sizes =>
        sizes.get().map_or(address(0), |sizes| format!("{sizes:?}")),
        sizes.get().map_or(0, |sizes| sizes.iter().fold(1, |all, &n| all.saturating_mul(n as u64)));
    [] In<'_, cl_image_format>: format => format.get().map_or(address(0), |format| {
        let parts = [format.image_channel_order, format.image_channel_data_type];
        format!("{{{}}}", parts.map(names::constant).join(", "))
    });
}

impl Show for () {}

impl<T: Object> Show for Id<T> {
    fn before(&self, objects: &mut Objects) -> Option<String> {
        Some(self.name(objects))
    }

    fn amount(&self) -> u64 {
        self.0 as u64
    }
}

impl Show for In<'_, cl_image_desc> {
    fn before(&self, objects: &mut Objects) -> Option<String> {
        let Some(image) = self.get() else {
            return Some(address(0));
        };
        let mut text = format!("{{{}", names::constant(image.image_type));
        let fields = [
            ("width", image.image_width),
            ("height", image.image_height),
            ("depth", image.image_depth),
            ("array_size", image.image_array_size),
            ("row_pitch", image.image_row_pitch),
            ("slice_pitch", image.image_slice_pitch),
        ];
        for (name, value) in fields.into_iter().filter(|field| field.1 != 0) {
            let _ = write!(text, ", {name}={value}");
        }
        if let Some(buffer) = objects.describe(image.buffer as u64) {
            let _ = write!(text, ", buffer={buffer}");
        }
        Some(text + "}")
    }
}

impl<T: Copy + Show> Show for List<'_, T> {
    fn before(&self, objects: &mut Objects) -> Option<String> {
        Some(match self.values() {
            [] => address(self.start().address()),
            values => entries(values, |value| value.before(objects)),
        })
    }
}

impl<T: Copy + Default + PartialEq + Show> Show for Properties<'_, T> {
    fn before(&self, objects: &mut Objects) -> Option<String> {
        let pair = |[name, value]: &[T; 2]| {
            let (name, value) = (name.amount(), value.amount());
            let value = match u32::try_from(name) {
                Ok(CL_QUEUE_PROPERTIES) => names::flags(value, names::QUEUE_FLAGS),
                Ok(CL_SAMPLER_ADDRESSING_MODE | CL_SAMPLER_FILTER_MODE) => names::constant(value),
                _ => objects.describe(value).unwrap_or_else(|| value.to_string()),
            };
            Some(format!("{}={value}", names::constant(name)))
        };
        Some(match self.values() {
            [] => address(0),
            values => entries(values.as_chunks().0, pair),
        })
    }
}

impl Show for Bytes<'_> {
    fn before(&self, objects: &mut Objects) -> Option<String> {
        Some(match self.0.at_most(32) {
            [] => address(self.0.start().address()),
            bytes => {
                value(bytes, objects)
                    + if self.0.count() > bytes.len() {
                        "..."
                    } else {
                        ""
                    }
            }
        })
    }
}

/// Bytes of no known type: a handle, a number, or else as they are.
fn value(bytes: &[u8], objects: &Objects) -> String {
    let handle = bytes
        .try_into()
        .ok()
        .and_then(|bytes| objects.describe(usize::from_ne_bytes(bytes) as u64));
    // Bits that make a float of moderate size are seldom meant as an integer.
    let number = |integer: i64, float: f64, shown: String| match float.abs() {
        1e-20..1e20 => format!("{integer} ({shown} as a float)"),
        _ => integer.to_string(),
    };
    if let Some(name) = handle {
        name
    } else if let Ok(bytes) = bytes.try_into() {
        let float = f32::from_ne_bytes(bytes);
        number(
            i32::from_ne_bytes(bytes).into(),
            float.into(),
            format!("{float:?}"),
        )
    } else if let Ok(bytes) = bytes.try_into() {
        let float = f64::from_ne_bytes(bytes);
        number(i64::from_ne_bytes(bytes), float, format!("{float:?}"))
    } else {
        format!(
            "<{}>",
            bytes
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect::<Vec<_>>()
                .join(" ")
        )
    }
}

impl Show for Answer<'_> {
    unsafe fn after(&self, objects: &mut Objects) -> Option<String> {
        let &Answer(name, room) = self;
        // SAFETY: the answer has been written. Any bytes after it are the program's own memory.
        let bytes = unsafe { room.written(room.capacity()) }.values();
        (!bytes.is_empty()).then(|| answer(&names::constant(name), bytes, objects))
    }
}

/// The answer to a query, whose type follows from the ending of the query's name and from its size.
fn answer(query: &str, bytes: &[u8], objects: &Objects) -> String {
    const MAX_TEXT: usize = 200;
    const TEXTS: &str = "_NAME _NAMES _VENDOR _VERSION _PROFILE _EXTENSIONS _SOURCE _LOG _OPTIONS \
                         _ATTRIBUTES _KERNELS _PASSED _SUFFIX_KHR";
    const NOT_TEXTS: &str = "_NUMERIC_VERSION _WITH_VERSION _NUM_KERNELS";
    const CONSTANTS: &str = "_TYPE _MODE _QUALIFIER";
    let is_among = |endings: &str| endings.split(' ').any(|ending| query.ends_with(ending));
    if is_among(TEXTS) && !is_among(NOT_TEXTS) {
        let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        let shown = String::from_utf8_lossy(&text[..text.len().min(MAX_TEXT)]);
        let rest = if text.len() > MAX_TEXT { "..." } else { "" };
        return format!("{shown:?}{rest}");
    }
    if let Ok(bytes) = bytes.try_into() {
        return match u32::from_ne_bytes(bytes) {
            value @ (CL_MEM_TYPE_UNKNOWN_INTEL..=CL_MEM_TYPE_SHARED_INTEL)
                if query == "CL_MEM_ALLOC_TYPE_INTEL" =>
            {
                names::constant(value)
            }
            value @ 0x1000..0x1400 if is_among(CONSTANTS) => names::constant(value),
            // Where addresses have 32 bits, it may be a handle.
            value => objects
                .describe(value.into())
                .unwrap_or_else(|| value.cast_signed().to_string()),
        };
    }
    let word = |word: &[u8; 8]| {
        let word = u64::from_ne_bytes(*word);
        objects.describe(word).unwrap_or_else(|| word.to_string())
    };
    match bytes.as_chunks() {
        ([one], []) => word(one),
        (words, []) if words.len() <= 3 => entries(words, |it| Some(word(it))),
        _ => format!("<{} bytes>", bytes.len()),
    }
}

/// What a call can write through a pointer.
pub trait Output: Copy {
    fn show(self, objects: &mut Objects) -> String;
}

impl<T: Object> Output for Id<T> {
    fn show(self, objects: &mut Objects) -> String {
        self.name_new(objects)
    }
}

macro_rules! numeric_outputs {
    ($($type:ty),*) => {$(
        impl Output for $type {
            fn show(self, _: &mut Objects) -> String {
                self.to_string()
            }
        }
    )*};
}

numeric_outputs!(i32, u32, u64, usize);

impl<T: Output> Show for Out<'_, T> {
    unsafe fn after(&self, objects: &mut Objects) -> Option<String> {
        // SAFETY: a call that succeeds writes its result.
        Some(unsafe { self.written() }?.show(objects))
    }
}

impl<T: Output> Show for Filled<'_, T> {
    unsafe fn after(&self, objects: &mut Objects) -> Option<String> {
        let &Filled(room, count) = self;
        // SAFETY: a call that succeeds writes its count, and that many entries or at least one.
        let list = unsafe { room.written(count.written().unwrap_or(1) as usize) };
        let shown: Vec<_> = list.values().iter().map(|it| it.show(objects)).collect();
        (!shown.is_empty()).then(|| entries(&shown, |text| Some(text.clone())))
    }
}
