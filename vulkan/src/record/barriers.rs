//! The program's own barriers and events, in the terms of `synchronization2`.

use ash::vk;

use super::Recording;
use crate::chain::array;
use crate::device::Device;
use crate::objects::Objects;
use crate::{Access, Barrier, Command, Place, Scope, Stages, is_checking};

/// The bits of the old masks have kept their meaning.
pub fn stages(old: vk::PipelineStageFlags) -> Stages {
    Stages::from_raw(old.as_raw().into())
}

fn buffer_places(
    objects: &Objects,
    buffer: vk::Buffer,
    offset: u64,
    size: u64,
) -> Option<Vec<Place>> {
    let buffer = objects.buffers.get(buffer);
    Some(Vec::from_iter(
        buffer.map(|it| it.place(it.range(offset, size))),
    ))
}

fn image_places(
    objects: &Objects,
    image: vk::Image,
    range: &vk::ImageSubresourceRange,
    layouts: [vk::ImageLayout; 2],
) -> Option<Vec<Place>> {
    let Some(image) = objects.images.get(image) else {
        return Some(Vec::new());
    };
    let places = image.places(range);
    if layouts[0] != layouts[1] {
        image.note_layout(&places, layouts[1]);
    }
    Some(places)
}

pub fn of_old_form(
    objects: &Objects,
    [from, to]: [vk::PipelineStageFlags; 2],
    memory: &[vk::MemoryBarrier],
    buffers: &[vk::BufferMemoryBarrier],
    images: &[vk::ImageMemoryBarrier],
) -> Vec<Barrier> {
    let scope = |old, access: vk::AccessFlags| Scope {
        stages: stages(old),
        access: Access::from_raw(access.as_raw().into()),
    };
    let barrier = |source, destination, places| Barrier {
        from: scope(from, source),
        to: scope(to, destination),
        places,
    };
    let mut all = vec![barrier(vk::AccessFlags::NONE, vk::AccessFlags::NONE, None)];
    all.extend(
        memory
            .iter()
            .map(|it| barrier(it.src_access_mask, it.dst_access_mask, None)),
    );
    all.extend(buffers.iter().map(|it| {
        barrier(
            it.src_access_mask,
            it.dst_access_mask,
            buffer_places(objects, it.buffer, it.offset, it.size),
        )
    }));
    all.extend(images.iter().map(|it| {
        let places = image_places(
            objects,
            it.image,
            &it.subresource_range,
            [it.old_layout, it.new_layout],
        );
        barrier(it.src_access_mask, it.dst_access_mask, places)
    }));
    all
}

pub unsafe fn of_dependencies(objects: &Objects, infos: &[vk::DependencyInfo]) -> Vec<Barrier> {
    macro_rules! barrier {
        ($it:ident, $places:expr) => {
            Barrier {
                from: Scope {
                    stages: $it.src_stage_mask,
                    access: $it.src_access_mask,
                },
                to: Scope {
                    stages: $it.dst_stage_mask,
                    access: $it.dst_access_mask,
                },
                places: $places,
            }
        };
    }
    let mut all = Vec::new();
    for info in infos {
        for it in array(info.p_memory_barriers, info.memory_barrier_count) {
            all.push(barrier!(it, None));
        }
        for it in array(
            info.p_buffer_memory_barriers,
            info.buffer_memory_barrier_count,
        ) {
            all.push(barrier!(
                it,
                buffer_places(objects, it.buffer, it.offset, it.size)
            ));
        }
        for it in array(
            info.p_image_memory_barriers,
            info.image_memory_barrier_count,
        ) {
            let layouts = [it.old_layout, it.new_layout];
            all.push(barrier!(
                it,
                image_places(objects, it.image, &it.subresource_range, layouts)
            ));
        }
    }
    all
}

/// Records a barrier in which no image passes between a queue family and none, as in ffmpeg's.
/// Vulkan does not allow that, and leaves open whether the layout changes that our copies rely on.
pub unsafe fn with_plain_families(
    device: &Device,
    commands: vk::CommandBuffer,
    info: &vk::DependencyInfo,
    next: impl FnOnce(&vk::DependencyInfo),
) {
    const NONE: u32 = vk::QUEUE_FAMILY_IGNORED;
    let own = device
        .command_buffers
        .family_of(commands)
        .filter(|_| is_checking());
    let mut images = array(
        info.p_image_memory_barriers,
        info.image_memory_barrier_count,
    )
    .to_vec();
    for image in &mut images {
        if let [NONE, family] | [family, NONE] =
            [image.src_queue_family_index, image.dst_queue_family_index]
            && Some(family) == own
        {
            (image.src_queue_family_index, image.dst_queue_family_index) = (NONE, NONE);
        }
    }
    next(&info.image_memory_barriers(&images));
}

impl Recording {
    pub fn set_event(&mut self, event: vk::Event, stages: Stages) {
        let event = vk::Handle::as_raw(event);
        self.add(Command::SetEvent { event, stages });
    }

    pub unsafe fn set_event_with(
        &mut self,
        objects: &Objects,
        event: vk::Event,
        info: &vk::DependencyInfo,
    ) {
        let barriers = of_dependencies(objects, &[*info]);
        self.set_event(
            event,
            barriers
                .iter()
                .fold(Stages::NONE, |all, it| all | it.from.stages),
        );
    }

    pub fn wait_events(&mut self, events: &[vk::Event], barriers: Vec<Barrier>) {
        if barriers
            .iter()
            .any(|it| it.from.stages.contains(Stages::HOST))
        {
            self.add(Command::Unseen {
                name: "vkSetEvent",
                may_order: true,
            });
        }
        let events = events.iter().map(|&it| vk::Handle::as_raw(it)).collect();
        self.add(Command::WaitEvents { events, barriers });
    }
}
