//! Arguments as the trace shows them, and the kinds of pointer that tell it how.

use std::ffi::{c_char, c_void};
use std::fmt::Write;

use ash::vk::{self, Handle};
use clstep_host::trace::Objects;

use super::Args;
use crate::chain::{array, text};

/// A longer list is cut short.
const MOST_ELEMENTS: usize = 32;

/// An array, as long as the last argument before it whose name ends in `count`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Many<T>(pub *const T);

/// Bytes, counted likewise.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Words(pub *const c_void);

/// Gets the handle of a new object.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<H>(pub *mut H);

/// Gets several, counted like [`Many`].
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct OutMany<H>(pub *mut H);

impl<T> Many<T> {
    pub unsafe fn take<'a>(self, count: u32) -> &'a [T] {
        array(self.0, count)
    }
}

pub struct Line<'a> {
    text: String,
    objects: &'a mut Objects,
    /// The length of the next array.
    count: u32,
}

pub trait Show {
    /// An argument that shows nothing is left out.
    unsafe fn show(&self, _: &mut Line) {}

    /// What the call has written through it.
    unsafe fn show_output(&self, _: &mut Line) {}

    fn number(&self) -> Option<u32> {
        None
    }

    fn handle(&self) -> Option<u64> {
        None
    }
}

impl Line<'_> {
    /// Also gives the count that holds for each argument.
    pub(super) unsafe fn of_arguments(
        objects: &mut Objects,
        name: &str,
        args: &Args,
    ) -> (String, Vec<u32>) {
        let (text, count) = (String::new(), 0);
        let mut line = Line {
            text,
            objects,
            count,
        };
        let counts = args.iter().map(|(name, arg)| {
            line.field(name, *arg);
            line.count
        });
        let counts = counts.collect();
        if name.starts_with("vkDestroy") || name == "vkFreeMemory" {
            let destroyed = args.iter().rev().find_map(|(_, arg)| arg.handle());
            line.objects.release(destroyed.unwrap_or_default());
        }
        (line.text, counts)
    }

    pub(super) unsafe fn of_results(
        objects: &mut Objects,
        result: &str,
        args: &Args,
        counts: &[u32],
    ) -> String {
        let (text, count) = (String::new(), 0);
        let mut line = Line {
            text,
            objects,
            count,
        };
        line.unless_empty(" = ", |line| line.add(result));
        for ((name, arg), &count) in args.iter().zip(counts) {
            line.count = count;
            line.unless_empty(&format!("; {name}="), |line| arg.show_output(line));
        }
        line.text
    }

    fn unless_empty(&mut self, prefix: &str, show: impl FnOnce(&mut Self)) {
        let start = self.text.len();
        self.text += prefix;
        show(self);
        if self.text.len() == start + prefix.len() {
            self.text.truncate(start);
        }
    }

    pub(super) fn add(&mut self, text: impl std::fmt::Display) {
        let _ = write!(self.text, "{text}");
    }

    pub(super) unsafe fn field(&mut self, name: &str, value: &dyn Show) {
        let comma = if self.text.is_empty() || self.text.ends_with('{') {
            ""
        } else {
            ", "
        };
        let name = name.trim_start_matches("pp_").trim_start_matches("p_");
        self.unless_empty(&format!("{comma}{name}="), |line| value.show(line));
        if name.ends_with("count") {
            self.count = value.number().unwrap_or(self.count);
        }
    }

    /// A field with a count of its own.
    pub(super) unsafe fn array(&mut self, name: &str, elements: &dyn Show, count: u32) {
        let outer = std::mem::replace(&mut self.count, count);
        self.field(name, elements);
        self.count = outer;
    }

    /// Shows a handle of any type.
    pub(super) fn add_name(&mut self, handle: u64) {
        let name = self.objects.describe(handle);
        self.add(name.unwrap_or_else(|| format!("{handle:#x}")));
    }

    /// The elements' own counts do not outlast them.
    fn list<T>(&mut self, all: &[T], mut show: impl FnMut(&mut Self, &T)) {
        let count = self.count;
        self.add('[');
        for (at, element) in all.iter().take(MOST_ELEMENTS).enumerate() {
            self.add(if at == 0 { "" } else { ", " });
            show(self, element);
        }
        self.add(if all.len() > MOST_ELEMENTS {
            ", ...]"
        } else {
            "]"
        });
        self.count = count;
    }
}

/// An object that the trace has a name for.
pub trait Object: Handle + Copy + Show {
    const NOUN: &str;

    fn add_to(self, objects: &mut Objects) {
        use vk::ObjectType as Kind;
        match Self::TYPE {
            _ if self.is_null() => {}
            Kind::QUEUE => objects.add_unowned(self.as_raw(), Self::NOUN),
            Kind::COMMAND_BUFFER | Kind::DESCRIPTOR_SET => {
                objects.add_pooled(self.as_raw(), Self::NOUN);
            }
            _ => _ = objects.add(self.as_raw(), Self::NOUN, None),
        }
    }
}

macro_rules! objects {
    ($($handle:ident $noun:literal),*) => {$(
        impl Object for vk::$handle {
            const NOUN: &str = $noun;
        }

        impl Show for vk::$handle {
            unsafe fn show(&self, line: &mut Line) {
                match (self.as_raw(), line.objects.describe(self.as_raw())) {
                    (0, _) => line.add("NULL"),
                    (_, Some(name)) if name.starts_with($noun) => line.add(name),
                    (handle, _) => line.add(format_args!("{handle:#x}")),
                }
            }

            fn handle(&self) -> Option<u64> {
                Some(self.as_raw())
            }
        }
    )*};
}

objects! {
    Instance "instance", Device "device", Queue "queue", DeviceMemory "memory", Buffer "buffer",
    BufferView "buffer_view", Image "image", ImageView "view", SwapchainKHR "swapchain", Sampler "sampler",
    DescriptorSetLayout "set_layout", PipelineLayout "layout", DescriptorUpdateTemplate "template",
    DescriptorPool "descriptor_pool", DescriptorSet "set", ShaderModule "module", Pipeline "pipeline",
    PipelineCache "cache", ShaderEXT "shader", CommandPool "command_pool", CommandBuffer "commands",
    Fence "fence", Semaphore "semaphore", Event "event", QueryPool "queries"
}

impl<H: Object> Show for Out<H> {
    unsafe fn show_output(&self, line: &mut Line) {
        (*self.0).add_to(line.objects);
        (*self.0).show(line);
    }
}

impl<H: Object> Show for OutMany<H> {
    unsafe fn show_output(&self, line: &mut Line) {
        let all = array(self.0, line.count);
        all.iter().for_each(|object| object.add_to(line.objects));
        line.list(all, |line, object| object.show(line));
    }
}

impl<T: Show> Show for Many<T> {
    unsafe fn show(&self, line: &mut Line) {
        if let all @ [_, ..] = array(self.0, line.count) {
            line.list(all, |line, element| element.show(line));
        }
    }
}

impl Show for Words {
    unsafe fn show(&self, line: &mut Line) {
        let words = array(self.0.cast::<[u8; 4]>(), line.count / 4);
        line.list(words, |line, &word| {
            line.add(format_args!("{:#x}", u32::from_ne_bytes(word)))
        });
    }
}

impl<T: Show> Show for &T {
    unsafe fn show(&self, line: &mut Line) {
        T::show(self, line);
    }
}

impl<T: Show, const COUNT: usize> Show for [T; COUNT] {
    unsafe fn show(&self, line: &mut Line) {
        line.list(self, |line, element| element.show(line));
    }
}

impl Show for u32 {
    unsafe fn show(&self, line: &mut Line) {
        line.add(self);
    }

    fn number(&self) -> Option<u32> {
        Some(*self)
    }
}

impl Show for u64 {
    unsafe fn show(&self, line: &mut Line) {
        match *self {
            u64::MAX => line.add("MAX"),
            number => line.add(number),
        }
    }

    fn number(&self) -> Option<u32> {
        (*self).try_into().ok()
    }
}

impl Show for *mut u64 {
    unsafe fn show_output(&self, line: &mut Line) {
        line.add(**self);
    }
}

impl Show for *const c_char {
    unsafe fn show(&self, line: &mut Line) {
        text(*self).inspect(|text| text.show(line));
    }
}

impl Show for *const c_void {}
impl Show for *mut c_void {}
impl Show for *mut *mut c_void {}
impl Show for *mut u32 {}
impl Show for *mut vk::Image {}
impl Show for *const vk::AllocationCallbacks<'_> {}

/// `ash` gives the names of constants and flags, and nothing for no flags.
macro_rules! as_debugged {
    ($($type:ty),*) => {$(
        impl Show for $type {
            unsafe fn show(&self, line: &mut Line) {
                line.add(format_args!("{self:?}"));
            }
        }
    )*};
}

as_debugged! {
    i32, usize, f32, String, vk::AccessFlags, vk::AccessFlags2, vk::BufferCreateFlags, vk::BufferUsageFlags,
    vk::CommandBufferLevel, vk::CommandBufferResetFlags, vk::CommandBufferUsageFlags, vk::CommandPoolCreateFlags,
    vk::CommandPoolResetFlags, vk::ConditionalRenderingFlagsEXT, vk::DependencyFlags, vk::DescriptorPoolResetFlags,
    vk::DescriptorSetLayoutCreateFlags, vk::DescriptorType, vk::DescriptorUpdateTemplateType, vk::EventCreateFlags,
    vk::FenceCreateFlags, vk::Filter, vk::Format, vk::ImageAspectFlags, vk::ImageCreateFlags, vk::ImageLayout,
    vk::ImageTiling, vk::ImageType, vk::ImageUsageFlags, vk::ImageViewType, vk::MemoryMapFlags, vk::ObjectType,
    vk::PipelineBindPoint, vk::PipelineCreateFlags, vk::PipelineStageFlags, vk::PipelineStageFlags2,
    vk::QueryResultFlags, vk::SamplerAddressMode, vk::SamplerMipmapMode, vk::SemaphoreType, vk::SemaphoreWaitFlags,
    vk::ShaderCodeTypeEXT, vk::ShaderStageFlags, vk::SubpassContents
}
