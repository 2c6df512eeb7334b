//! The functions that submit work, and those that tell the program of its end.

use ash::vk;

use super::{Allocator, hooks};
use crate::submit::submit;
use crate::sync::{self, Semaphore, Signal};
use crate::trace::{Many, Out};

hooks! {
    it, next;

    vkGetDeviceQueue(device: vk::Device, family: u32, index: u32, queue: Out<vk::Queue>);
    vkGetDeviceQueue2(device: vk::Device, info: &vk::DeviceQueueInfo2, queue: Out<vk::Queue>);
    vkQueueSubmit(
        queue: vk::Queue, count: u32, submits: Many<vk::SubmitInfo>, fence: vk::Fence
    ) -> vk::Result
        => instead submit(it, queue, submits.take(count), fence, |some, fence| {
            next(queue, some.len() as u32, Many(some.as_ptr()), fence)
        });
    vkQueueSubmit2 | vkQueueSubmit2KHR(
        queue: vk::Queue, count: u32, submits: Many<vk::SubmitInfo2>, fence: vk::Fence
    ) -> vk::Result
        => instead submit(it, queue, submits.take(count), fence, |some, fence| {
            next(queue, some.len() as u32, Many(some.as_ptr()), fence)
        });
    vkQueueWaitIdle(queue: vk::Queue) -> vk::Result
        => instead it.sync.wait_idle(Some(queue), || next(queue));
    vkDeviceWaitIdle(device: vk::Device) -> vk::Result
        => instead it.sync.wait_idle(None, || next(device));

    vkCreateFence(
        device: vk::Device, info: &vk::FenceCreateInfo, allocator: Allocator,
        fence: Out<vk::Fence>
    ) -> vk::Result;
    vkDestroyFence(device: vk::Device, fence: vk::Fence, allocator: Allocator)
        => before it.sync.reset_fences(&[fence]);
    vkResetFences(device: vk::Device, count: u32, fences: Many<vk::Fence>) -> vk::Result
        => before it.sync.reset_fences(fences.take(count));
    vkGetFenceStatus(device: vk::Device, fence: vk::Fence) -> vk::Result
        => instead sync::await_fences(it, &[fence], true, || next(device, fence));
    vkWaitForFences(
        device: vk::Device, count: u32, fences: Many<vk::Fence>, wait_all: vk::Bool32,
        timeout: u64
    ) -> vk::Result
        => instead sync::await_fences(it, fences.take(count), wait_all != 0, || {
            next(device, count, fences, wait_all, timeout)
        });

    vkCreateSemaphore(
        device: vk::Device, info: &vk::SemaphoreCreateInfo, allocator: Allocator,
        semaphore: Out<vk::Semaphore>
    ) -> vk::Result => after it.sync.semaphores.add(*semaphore.0, Semaphore::new(info));
    vkDestroySemaphore(device: vk::Device, semaphore: vk::Semaphore, allocator: Allocator)
        => before it.sync.semaphores.remove(semaphore);
    vkSignalSemaphore | vkSignalSemaphoreKHR(
        device: vk::Device, info: &vk::SemaphoreSignalInfo
    ) -> vk::Result => before it.sync.signal(info.semaphore, info.value, Signal::Host);
    vkWaitSemaphores | vkWaitSemaphoresKHR(
        device: vk::Device, info: &vk::SemaphoreWaitInfo, timeout: u64
    ) -> vk::Result => instead sync::saw_semaphores(it, info, next(device, info, timeout));
    vkGetSemaphoreCounterValue | vkGetSemaphoreCounterValueKHR(
        device: vk::Device, semaphore: vk::Semaphore, value: *mut u64
    ) -> vk::Result
        => instead sync::saw_value(it, semaphore, value, next(device, semaphore, value));

    vkCreateEvent(
        device: vk::Device, info: &vk::EventCreateInfo, allocator: Allocator,
        event: Out<vk::Event>
    ) -> vk::Result;
    vkDestroyEvent(device: vk::Device, event: vk::Event, allocator: Allocator);
    vkSetEvent(device: vk::Device, event: vk::Event) -> vk::Result;
    vkResetEvent(device: vk::Device, event: vk::Event) -> vk::Result;
    vkGetEventStatus(device: vk::Device, event: vk::Event) -> vk::Result
        => instead it.sync.saw_event(next(device, event));
}
