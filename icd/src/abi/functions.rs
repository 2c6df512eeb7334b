//! Every entry point of OpenCL 1.0 to 3.0, in the order of the loaders' dispatch table.
//!
//! The table's type, the exported symbols, the platform's entries and the tracing wrappers are all
//! generated from this one list. An entry has:
//!
//! - its C signature, where `; errcode` stands for the final `cl_int *errcode_ret`;
//! - in brackets, the argument that counts an array. The rest of the entry sees the two together,
//!   as a `List` or a `Room`;
//! - after `=`, how a trace shows an argument whose type does not say enough;
//! - a body, which is what the emulator's platform does. It may call an `unsafe` function that asks
//!   no more than the specification asks of the entry's caller.
//!
//! `[name: N]` stands for N slots that only Windows uses.

/// Hands the list to another macro.
#[rustfmt::skip]
macro_rules! with_functions { ($generate:ident) => { $generate! {
    fn clGetPlatformIDs(
        num_entries: u32,
        platforms: OutArray<Id<Platform>> [num_entries] = Filled(platforms, count_ret),
        count_ret: Out<u32>
    ) -> Status {
        platform::ids(platforms, count_ret)
    }
    fn clGetPlatformInfo(
        platform: Id<Platform>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        platform::info(platform, name)?.answer(name, value, size_ret)
    }
    fn clGetDeviceIDs(
        platform: Id<Platform>, device_type: u64 = Flags(device_type, DEVICE_TYPES),
        num_entries: u32, devices: OutArray<Id<Device>> [num_entries] = Filled(devices, count_ret),
        count_ret: Out<u32>
    ) -> Status {
        device::ids(platform, device_type, devices, count_ret)
    }
    fn clGetDeviceInfo(
        device: Id<Device>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        device::info(device, name)?.answer(name, value, size_ret)
    }
    fn clCreateContext(
        properties: Properties<usize>, num_devices: u32,
        devices: InArray<Id<Device>> [num_devices], notify: Opaque,
        user_data: Opaque; errcode
    ) -> Id<Context> {
        context::create(properties, devices.values(), notify, user_data)
    }
    fn clCreateContextFromType(
        properties: Properties<usize>,
        device_type: u64 = Flags(device_type, DEVICE_TYPES), notify: Opaque,
        user_data: Opaque; errcode
    ) -> Id<Context> {
        context::create_from_type(properties, device_type, notify, user_data)
    }
    fn clRetainContext(context: Id<Context>) -> Status { objects::retain(context) }
    fn clReleaseContext(context: Id<Context>) -> Status { objects::release(context) }
    fn clGetContextInfo(
        context: Id<Context>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        context::info(context, name)?.answer(name, value, size_ret)
    }
    fn clCreateCommandQueue(
        context: Id<Context>, device: Id<Device>,
        properties: u64 = Flags(properties, QUEUE_FLAGS); errcode
    ) -> Id<Queue> {
        queue::create(context, device, properties, Vec::new())
    }
    fn clRetainCommandQueue(queue: Id<Queue>) -> Status { objects::retain(queue) }
    fn clReleaseCommandQueue(queue: Id<Queue>) -> Status { objects::release(queue) }
    fn clGetCommandQueueInfo(
        queue: Id<Queue>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        queue::info(queue, name)?.answer(name, value, size_ret)
    }
    fn clSetCommandQueueProperty(
        queue: Id<Queue>, properties: u64 = Flags(properties, QUEUE_FLAGS),
        enable: u32 = Boolean(enable), old_properties: Out<u64>
    ) -> Status {
        queue::set_property(queue, properties, enable != 0, old_properties)
    }
    fn clCreateBuffer(
        context: Id<Context>, flags: u64 = Flags(flags, MEMORY_FLAGS), size: usize,
        host_ptr: HostPointer; errcode
    ) -> Id<Memory> {
        buffer::create(context, Properties::NULL, flags, size, host_ptr)
    }
    fn clCreateImage2D(
        context: Id<Context>, flags: u64 = Flags(flags, MEMORY_FLAGS), format: In<cl_image_format>,
        width: usize, height: usize, row_pitch: usize, host_ptr: HostPointer; errcode
    ) -> Id<Memory> {
        image::create_plain(context, flags, format, &[width, height], [row_pitch, 0], host_ptr)
    }
    fn clCreateImage3D(
        context: Id<Context>, flags: u64 = Flags(flags, MEMORY_FLAGS), format: In<cl_image_format>,
        width: usize, height: usize, depth: usize, row_pitch: usize, slice_pitch: usize,
        host_ptr: HostPointer; errcode
    ) -> Id<Memory> {
        let pitches = [row_pitch, slice_pitch];
        image::create_plain(context, flags, format, &[width, height, depth], pitches, host_ptr)
    }
    fn clRetainMemObject(memory: Id<Memory>) -> Status { objects::retain(memory) }
    fn clReleaseMemObject(memory: Id<Memory>) -> Status { objects::release(memory) }
    fn clGetSupportedImageFormats(
        context: Id<Context>, flags: u64 = Flags(flags, MEMORY_FLAGS),
        image_type: u32 = Constant(image_type), num_entries: u32,
        formats: OutArray<cl_image_format> [num_entries] = Address(formats.start().address()),
        count_ret: Out<u32>
    ) -> Status {
        image::formats(context, flags, image_type, formats, count_ret)
    }
    fn clGetMemObjectInfo(
        memory: Id<Memory>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        memory::info(memory, name)?.answer(name, value, size_ret)
    }
    fn clGetImageInfo(
        image: Id<Memory>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        image::info(image, name)?.answer(name, value, size_ret)
    }
    fn clCreateSampler(
        context: Id<Context>, normalized: u32 = Boolean(normalized),
        addressing: u32 = Constant(addressing), filter: u32 = Constant(filter); errcode
    ) -> Id<Sampler> {
        sampler::create(context, normalized, addressing, filter, Vec::new())
    }
    fn clRetainSampler(sampler: Id<Sampler>) -> Status { objects::retain(sampler) }
    fn clReleaseSampler(sampler: Id<Sampler>) -> Status { objects::release(sampler) }
    fn clGetSamplerInfo(
        sampler: Id<Sampler>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        sampler::info(sampler, name)?.answer(name, value, size_ret)
    }
    fn clCreateProgramWithSource(
        context: Id<Context>, count: u32,
        strings: InArray<InArray<u8>> [count] = Address(strings.start().address()),
        lengths: InArray<usize> [count]; errcode
    ) -> Id<ProgramObject> {
        program::create_with_source(context, strings.values(), lengths.values())
    }
    fn clCreateProgramWithBinary(
        context: Id<Context>, num_devices: u32, devices: InArray<Id<Device>> [num_devices],
        lengths: InArray<usize> [num_devices],
        binaries: InArray<InArray<u8>> [num_devices] = Address(binaries.start().address()),
        binary_status: OutArray<i32> [num_devices] = Filled(binary_status, Out::NULL); errcode
    ) -> Id<ProgramObject> {
        program::create_with_binary(context, devices.values(), lengths.values(), binaries.values(),
            binary_status)
    }
    fn clRetainProgram(program: Id<ProgramObject>) -> Status { objects::retain(program) }
    fn clReleaseProgram(program: Id<ProgramObject>) -> Status { objects::release(program) }
    fn clBuildProgram(
        program: Id<ProgramObject>, num_devices: u32,
        devices: InArray<Id<Device>> [num_devices], options: Text,
        notify: Callback<ProgramObject>, user_data: Opaque
    ) -> Status {
        build::build(program, Request::new(devices, options, notify, user_data)?)
    }
    fn clUnloadCompiler() -> Status { Ok(()) }
    fn clGetProgramInfo(
        program: Id<ProgramObject>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        program::answer(program, name, value, size_ret)
    }
    fn clGetProgramBuildInfo(
        program: Id<ProgramObject>, device: Id<Device>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        build::info(program, device, name)?.answer(name, value, size_ret)
    }
    fn clCreateKernel(program: Id<ProgramObject>, name: Text; errcode) -> Id<Kernel> {
        kernel::create(program, name)
    }
    fn clCreateKernelsInProgram(
        program: Id<ProgramObject>, num_entries: u32,
        kernels: OutArray<Id<Kernel>> [num_entries] = Filled(kernels, count_ret),
        count_ret: Out<u32>
    ) -> Status {
        kernel::create_all(program, kernels, count_ret)
    }
    fn clRetainKernel(kernel: Id<Kernel>) -> Status { objects::retain(kernel) }
    fn clReleaseKernel(kernel: Id<Kernel>) -> Status { objects::release(kernel) }
    fn clSetKernelArg(
        kernel: Id<Kernel>, index: u32, size: usize, value: InArray<u8> [size] = Bytes(value)
    ) -> Status {
        argument::set(kernel, index, value)
    }
    fn clGetKernelInfo(
        kernel: Id<Kernel>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        kernel::info(kernel, name)?.answer(name, value, size_ret)
    }
    fn clGetKernelWorkGroupInfo(
        kernel: Id<Kernel>, device: Id<Device>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        kernel::work_group_info(kernel, device, name)?.answer(name, value, size_ret)
    }
    fn clWaitForEvents(
        num_events: u32, events: InArray<Id<Event>> [num_events]
    ) -> Status {
        event::wait(events.values())
    }
    fn clGetEventInfo(
        event: Id<Event>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        event::info(event, name)?.answer(name, value, size_ret)
    }
    fn clRetainEvent(event: Id<Event>) -> Status { objects::retain(event) }
    fn clReleaseEvent(event: Id<Event>) -> Status { objects::release(event) }
    fn clGetEventProfilingInfo(
        event: Id<Event>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        event::profiling_info(event, name)?.answer(name, value, size_ret)
    }
    fn clFlush(queue: Id<Queue>) -> Status { queue.get().map(drop) }
    fn clFinish(queue: Id<Queue>) -> Status { queue.get().map(|queue| queue.finish("clFinish")) }
    fn clEnqueueReadBuffer(
        queue: Id<Queue>, buffer: Id<Memory>, blocking: u32 = Boolean(blocking), offset: usize,
        size: usize, ptr: HostPointer, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        buffer::transfer(command, Direction::Read, buffer, blocking, offset, size, ptr)
    }
    fn clEnqueueWriteBuffer(
        queue: Id<Queue>, buffer: Id<Memory>, blocking: u32 = Boolean(blocking), offset: usize,
        size: usize, ptr: HostPointer, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        buffer::transfer(command, Direction::Write, buffer, blocking, offset, size, ptr)
    }
    fn clEnqueueCopyBuffer(
        queue: Id<Queue>, src: Id<Memory>, dst: Id<Memory>, src_offset: usize, dst_offset: usize,
        size: usize, num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        buffer::copy(command, (src, src_offset), (dst, dst_offset), size)
    }
    fn clEnqueueReadImage(
        queue: Id<Queue>, image: Id<Memory>, blocking: u32 = Boolean(blocking),
        origin: In<[usize; 3]>, region: In<[usize; 3]>, row_pitch: usize, slice_pitch: usize,
        ptr: HostPointer, num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        let pitches = [row_pitch, slice_pitch];
        pixels::transfer(command, Direction::Read, (image, origin), blocking, region, pitches, ptr)
    }
    fn clEnqueueWriteImage(
        queue: Id<Queue>, image: Id<Memory>, blocking: u32 = Boolean(blocking),
        origin: In<[usize; 3]>, region: In<[usize; 3]>, row_pitch: usize, slice_pitch: usize,
        ptr: HostPointer, num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        let pitches = [row_pitch, slice_pitch];
        pixels::transfer(command, Direction::Write, (image, origin), blocking, region, pitches, ptr)
    }
    fn clEnqueueCopyImage(
        queue: Id<Queue>, src: Id<Memory>, dst: Id<Memory>, src_origin: In<[usize; 3]>,
        dst_origin: In<[usize; 3]>, region: In<[usize; 3]>, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        pixels::copy(command, (src, src_origin), (dst, dst_origin), region)
    }
    fn clEnqueueCopyImageToBuffer(
        queue: Id<Queue>, image: Id<Memory>, buffer: Id<Memory>, origin: In<[usize; 3]>,
        region: In<[usize; 3]>, offset: usize, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        pixels::copy_with_buffer(command, Direction::Read, (image, origin), (buffer, offset),
            region)
    }
    fn clEnqueueCopyBufferToImage(
        queue: Id<Queue>, buffer: Id<Memory>, image: Id<Memory>, offset: usize,
        origin: In<[usize; 3]>, region: In<[usize; 3]>, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        pixels::copy_with_buffer(command, Direction::Write, (image, origin), (buffer, offset),
            region)
    }
    fn clEnqueueMapBuffer(
        queue: Id<Queue>, buffer: Id<Memory>, blocking: u32 = Boolean(blocking),
        map_flags: u64 = Flags(map_flags, MAP_FLAGS), offset: usize, size: usize, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>; errcode
    ) -> HostPointer {
        let command = Command::new(queue, wait_list, event)?;
        mapping::map_buffer(command, buffer, blocking, map_flags, offset, size)
    }
    fn clEnqueueMapImage(
        queue: Id<Queue>, image: Id<Memory>, blocking: u32 = Boolean(blocking),
        map_flags: u64 = Flags(map_flags, MAP_FLAGS), origin: In<[usize; 3]>,
        region: In<[usize; 3]>, row_pitch: Out<usize>, slice_pitch: Out<usize>, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>; errcode
    ) -> HostPointer {
        let command = Command::new(queue, wait_list, event)?;
        let pitches = [row_pitch, slice_pitch];
        mapping::map_image(command, (image, origin), blocking, map_flags, region, pitches)
    }
    fn clEnqueueUnmapMemObject(
        queue: Id<Queue>, memory: Id<Memory>, ptr: HostPointer, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        mapping::unmap(Command::new(queue, wait_list, event)?, memory, ptr)
    }
    fn clEnqueueNDRangeKernel(
        queue: Id<Queue>, kernel: Id<Kernel>, work_dim: u32,
        offset: InArray<usize> [work_dim] = Sizes(offset),
        global: InArray<usize> [work_dim] = Sizes(global),
        local: InArray<usize> [work_dim] = Sizes(local), num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        launch::range(command, kernel, [offset, global, local])
    }
    fn clEnqueueTask(
        queue: Id<Queue>, kernel: Id<Kernel>, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        launch::task(Command::new(queue, wait_list, event)?, kernel)
    }
    fn clEnqueueNativeKernel(
        queue: Id<Queue>, function: Opaque, args: Opaque, args_size: usize, num_objects: u32,
        objects: InArray<Id<Memory>> [num_objects], locations: Opaque, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        Command::new(queue, wait_list, event)?.refuse("native kernels")
    }
    fn clEnqueueMarker(queue: Id<Queue>, event: Out<Id<Event>>) -> Status {
        queue::marker(queue, event)
    }
    fn clEnqueueWaitForEvents(
        queue: Id<Queue>, num_events: u32, events: InArray<Id<Event>> [num_events]
    ) -> Status {
        queue::wait_for_events(queue, events)
    }
    fn clEnqueueBarrier(queue: Id<Queue>) -> Status {
        Command::new(queue, List::NULL, Out::NULL)?.synchronise(CL_COMMAND_BARRIER)
    }
    fn clGetExtensionFunctionAddress(name: Text) -> Opaque {
        platform::extension_function(name)
    }
    fn clCreateFromGLBuffer(
        context: Id<Context>, flags: u64 = Flags(flags, MEMORY_FLAGS), gl_buffer: u32; errcode
    ) -> Id<Memory> {
        absent::sharing()
    }
    fn clCreateFromGLTexture2D(
        context: Id<Context>, flags: u64 = Flags(flags, MEMORY_FLAGS), target: u32, mip_level: i32,
        texture: u32; errcode
    ) -> Id<Memory> {
        absent::sharing()
    }
    fn clCreateFromGLTexture3D(
        context: Id<Context>, flags: u64 = Flags(flags, MEMORY_FLAGS), target: u32, mip_level: i32,
        texture: u32; errcode
    ) -> Id<Memory> {
        absent::sharing()
    }
    fn clCreateFromGLRenderbuffer(
        context: Id<Context>, flags: u64 = Flags(flags, MEMORY_FLAGS), renderbuffer: u32; errcode
    ) -> Id<Memory> {
        absent::sharing()
    }
    fn clGetGLObjectInfo(memory: Id<Memory>, gl_type: Out<u32>, gl_name: Out<u32>) -> Status {
        absent::sharing()
    }
    fn clGetGLTextureInfo(
        memory: Id<Memory>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        absent::sharing()
    }
    fn clEnqueueAcquireGLObjects(
        queue: Id<Queue>, num_objects: u32, objects: InArray<Id<Memory>> [num_objects],
        num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        absent::sharing()
    }
    fn clEnqueueReleaseGLObjects(
        queue: Id<Queue>, num_objects: u32, objects: InArray<Id<Memory>> [num_objects],
        num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        absent::sharing()
    }
    fn clGetGLContextInfoKHR(
        properties: Properties<usize>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        absent::sharing()
    }
    [direct3d_10: 6]
    fn clSetEventCallback(
        event: Id<Event>, status: i32, notify: EventCallback, user_data: Opaque
    ) -> Status {
        event::set_callback(event, status, notify, user_data)
    }
    fn clCreateSubBuffer(
        buffer: Id<Memory>, flags: u64 = Flags(flags, MEMORY_FLAGS),
        create_type: u32 = Constant(create_type), region: In<[usize; 2]>; errcode
    ) -> Id<Memory> {
        buffer::create_sub_buffer(buffer, flags, create_type, region)
    }
    fn clSetMemObjectDestructorCallback(
        memory: Id<Memory>, notify: Callback<Memory>, user_data: Opaque
    ) -> Status {
        memory.get()?.destructors.add(memory, notify, user_data)
    }
    fn clCreateUserEvent(context: Id<Context>; errcode) -> Id<Event> {
        event::create_user(context)
    }
    fn clSetUserEventStatus(event: Id<Event>, status: i32) -> Status {
        event::set_user_status(event, status)
    }
    fn clEnqueueReadBufferRect(
        queue: Id<Queue>, buffer: Id<Memory>, blocking: u32 = Boolean(blocking),
        buffer_origin: In<[usize; 3]>, host_origin: In<[usize; 3]>, region: In<[usize; 3]>,
        buffer_row_pitch: usize, buffer_slice_pitch: usize, host_row_pitch: usize,
        host_slice_pitch: usize, ptr: HostPointer, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        let buffer = (buffer, (buffer_origin, [buffer_row_pitch, buffer_slice_pitch]));
        let host = (ptr, (host_origin, [host_row_pitch, host_slice_pitch]));
        buffer::transfer_rectangle(command, Direction::Read, buffer, blocking, region, host)
    }
    fn clEnqueueWriteBufferRect(
        queue: Id<Queue>, buffer: Id<Memory>, blocking: u32 = Boolean(blocking),
        buffer_origin: In<[usize; 3]>, host_origin: In<[usize; 3]>, region: In<[usize; 3]>,
        buffer_row_pitch: usize, buffer_slice_pitch: usize, host_row_pitch: usize,
        host_slice_pitch: usize, ptr: HostPointer, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        let buffer = (buffer, (buffer_origin, [buffer_row_pitch, buffer_slice_pitch]));
        let host = (ptr, (host_origin, [host_row_pitch, host_slice_pitch]));
        buffer::transfer_rectangle(command, Direction::Write, buffer, blocking, region, host)
    }
    fn clEnqueueCopyBufferRect(
        queue: Id<Queue>, src: Id<Memory>, dst: Id<Memory>, src_origin: In<[usize; 3]>,
        dst_origin: In<[usize; 3]>, region: In<[usize; 3]>, src_row_pitch: usize,
        src_slice_pitch: usize, dst_row_pitch: usize, dst_slice_pitch: usize, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        let source = (src, (src_origin, [src_row_pitch, src_slice_pitch]));
        let target = (dst, (dst_origin, [dst_row_pitch, dst_slice_pitch]));
        buffer::copy_rectangle(command, source, target, region)
    }
    fn clCreateSubDevicesEXT(
        device: Id<Device>, properties: Opaque, num_entries: u32,
        devices: OutArray<Id<Device>> [num_entries] = Filled(devices, count_ret),
        count_ret: Out<u32>
    ) -> Status {
        device::partition(device)
    }
    fn clRetainDeviceEXT(device: Id<Device>) -> Status { device::check(device) }
    fn clReleaseDeviceEXT(device: Id<Device>) -> Status { device::check(device) }
    fn clCreateEventFromGLsyncKHR(context: Id<Context>, sync: Opaque; errcode) -> Id<Event> {
        absent::sharing()
    }
    fn clCreateSubDevices(
        device: Id<Device>, properties: Opaque, num_entries: u32,
        devices: OutArray<Id<Device>> [num_entries] = Filled(devices, count_ret),
        count_ret: Out<u32>
    ) -> Status {
        device::partition(device)
    }
    fn clRetainDevice(device: Id<Device>) -> Status { device::check(device) }
    fn clReleaseDevice(device: Id<Device>) -> Status { device::check(device) }
    fn clCreateImage(
        context: Id<Context>, flags: u64 = Flags(flags, MEMORY_FLAGS), format: In<cl_image_format>,
        desc: In<cl_image_desc>, host_ptr: HostPointer; errcode
    ) -> Id<Memory> {
        image::create(context, Properties::NULL, flags, format, desc.get(), host_ptr)
    }
    fn clCreateProgramWithBuiltInKernels(
        context: Id<Context>, num_devices: u32,
        devices: InArray<Id<Device>> [num_devices], names: Text; errcode
    ) -> Id<ProgramObject> {
        program::create_with_built_in_kernels(context, devices.values())
    }
    fn clCompileProgram(
        program: Id<ProgramObject>, num_devices: u32,
        devices: InArray<Id<Device>> [num_devices], options: Text, num_headers: u32,
        headers: InArray<Id<ProgramObject>> [num_headers],
        header_names: InArray<Text> [num_headers], notify: Callback<ProgramObject>,
        user_data: Opaque
    ) -> Status {
        let request = Request::new(devices, options, notify, user_data)?;
        build::compile(program, request, headers, header_names)
    }
    fn clLinkProgram(
        context: Id<Context>, num_devices: u32,
        devices: InArray<Id<Device>> [num_devices], options: Text, num_inputs: u32,
        inputs: InArray<Id<ProgramObject>> [num_inputs], notify: Callback<ProgramObject>,
        user_data: Opaque; errcode
    ) -> Id<ProgramObject> {
        let request = Request::new(devices, options, notify, user_data)?;
        build::link(context, request, inputs.values())
    }
    fn clUnloadPlatformCompiler(platform: Id<Platform>) -> Status {
        platform::check_given(platform)
    }
    fn clGetKernelArgInfo(
        kernel: Id<Kernel>, index: u32, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        argument::info(kernel, index, name)?.answer(name, value, size_ret)
    }
    fn clEnqueueFillBuffer(
        queue: Id<Queue>, buffer: Id<Memory>, pattern: InArray<u8> [pattern_size] = Bytes(pattern),
        pattern_size: usize, offset: usize, size: usize, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        buffer::fill(command, buffer, pattern, offset, size)
    }
    fn clEnqueueFillImage(
        queue: Id<Queue>, image: Id<Memory>, color: In<[u32; 4]> = Address(color.address()),
        origin: In<[usize; 3]>, region: In<[usize; 3]>, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        pixels::fill(command, (image, origin), color, region)
    }
    fn clEnqueueMigrateMemObjects(
        queue: Id<Queue>, num_objects: u32, objects: InArray<Id<Memory>> [num_objects],
        flags: u64 = Flags(flags, MIGRATION_FLAGS), num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        memory::migrate(command, objects.values(), flags)
    }
    fn clEnqueueMarkerWithWaitList(
        queue: Id<Queue>, num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        Command::new(queue, wait_list, event)?.synchronise(CL_COMMAND_MARKER)
    }
    fn clEnqueueBarrierWithWaitList(
        queue: Id<Queue>, num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        Command::new(queue, wait_list, event)?.synchronise(CL_COMMAND_BARRIER)
    }
    fn clGetExtensionFunctionAddressForPlatform(platform: Id<Platform>, name: Text) -> Opaque {
        platform::check_given(platform).and_then(|()| platform::extension_function(name))
    }
    fn clCreateFromGLTexture(
        context: Id<Context>, flags: u64 = Flags(flags, MEMORY_FLAGS), target: u32, mip_level: i32,
        texture: u32; errcode
    ) -> Id<Memory> {
        absent::sharing()
    }
    [direct3d_11_and_9: 10]
    fn clCreateFromEGLImageKHR(
        context: Id<Context>, display: Opaque, egl_image: Opaque,
        flags: u64 = Flags(flags, MEMORY_FLAGS),
        properties: Properties<usize>; errcode
    ) -> Id<Memory> {
        absent::sharing()
    }
    fn clEnqueueAcquireEGLObjectsKHR(
        queue: Id<Queue>, num_objects: u32, objects: InArray<Id<Memory>> [num_objects],
        num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        absent::sharing()
    }
    fn clEnqueueReleaseEGLObjectsKHR(
        queue: Id<Queue>, num_objects: u32, objects: InArray<Id<Memory>> [num_objects],
        num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        absent::sharing()
    }
    fn clCreateEventFromEGLSyncKHR(
        context: Id<Context>, sync: Opaque, display: Opaque; errcode
    ) -> Id<Event> {
        absent::sharing()
    }
    fn clCreateCommandQueueWithProperties(
        context: Id<Context>, device: Id<Device>,
        properties: Properties<u64>; errcode
    ) -> Id<Queue> {
        queue::create_with_properties(context, device, properties)
    }
    fn clCreatePipe(
        context: Id<Context>, flags: u64 = Flags(flags, MEMORY_FLAGS), packet_size: u32,
        max_packets: u32, properties: Properties<usize>; errcode
    ) -> Id<Memory> {
        absent::feature(context, "pipes")
    }
    fn clGetPipeInfo(
        memory: Id<Memory>, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        absent::pipe_info(memory)
    }
    fn clSVMAlloc(
        context: Id<Context>, flags: u64 = Flags(flags, MEMORY_FLAGS), size: usize, alignment: u32
    ) -> HostPointer {
        svm::allocate(context, flags, size, alignment)
    }
    fn clSVMFree(context: Id<Context>, ptr: HostPointer) -> () { svm::free(context, ptr) }
    fn clEnqueueSVMFree(
        queue: Id<Queue>, count: u32, pointers: InArray<HostPointer> [count],
        free: FreeCallback, user_data: Opaque, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        svm::enqueue_free(Command::new(queue, wait_list, event)?, pointers, free, user_data)
    }
    fn clEnqueueSVMMemcpy(
        queue: Id<Queue>, blocking: u32 = Boolean(blocking), dst: HostPointer, src: HostPointer,
        size: usize, num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?.blocking(blocking);
        shared::copy(command, CL_COMMAND_SVM_MEMCPY, dst, src, size)
    }
    fn clEnqueueSVMMemFill(
        queue: Id<Queue>, ptr: HostPointer, pattern: InArray<u8> [pattern_size] = Bytes(pattern),
        pattern_size: usize, size: usize, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        shared::fill(command, CL_COMMAND_SVM_MEMFILL, ptr, pattern, size)
    }
    fn clEnqueueSVMMap(
        queue: Id<Queue>, blocking: u32 = Boolean(blocking),
        map_flags: u64 = Flags(map_flags, MAP_FLAGS), ptr: HostPointer, size: usize,
        num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        svm::map(Command::new(queue, wait_list, event)?.blocking(blocking), map_flags, ptr, size)
    }
    fn clEnqueueSVMUnmap(
        queue: Id<Queue>, ptr: HostPointer, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        svm::unmap(Command::new(queue, wait_list, event)?, ptr)
    }
    fn clCreateSamplerWithProperties(
        context: Id<Context>, properties: Properties<u64>; errcode
    ) -> Id<Sampler> {
        sampler::create_with_properties(context, properties)
    }
    fn clSetKernelArgSVMPointer(kernel: Id<Kernel>, index: u32, ptr: HostPointer) -> Status {
        argument::set_address(kernel, index, ptr)
    }
    fn clSetKernelExecInfo(
        kernel: Id<Kernel>, name: u32 = Constant(name), size: usize,
        value: InArray<u8> [size] = Bytes(value)
    ) -> Status {
        shared::set_exec_info(kernel, name, value)
    }
    fn clGetKernelSubGroupInfoKHR(
        kernel: Id<Kernel>, device: Id<Device>, name: u32 = Constant(name), input_size: usize,
        input: InArray<u8> [input_size] = Address(input.start().address()), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        kernel::sub_group_info(kernel, device, name, input.values(), size)?
            .answer(name, value, size_ret)
    }
    fn clCloneKernel(kernel: Id<Kernel>; errcode) -> Id<Kernel> { kernel::clone(kernel) }
    fn clCreateProgramWithIL(
        context: Id<Context>, il: InArray<u8> [length] = Address(il.start().address()),
        length: usize; errcode
    ) -> Id<ProgramObject> {
        il::create(context, il.values())
    }
    fn clEnqueueSVMMigrateMem(
        queue: Id<Queue>, count: u32, pointers: InArray<HostPointer> [count],
        sizes: InArray<usize> [count], flags: u64 = Flags(flags, MIGRATION_FLAGS),
        num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        svm::migrate(Command::new(queue, wait_list, event)?, pointers, sizes, flags)
    }
    fn clGetDeviceAndHostTimer(
        device: Id<Device>, device_time: Out<u64>, host_time: Out<u64>
    ) -> Status {
        device::read_clock(device, &[device_time, host_time])
    }
    fn clGetHostTimer(device: Id<Device>, host_time: Out<u64>) -> Status {
        device::read_clock(device, &[host_time])
    }
    fn clGetKernelSubGroupInfo(
        kernel: Id<Kernel>, device: Id<Device>, name: u32 = Constant(name), input_size: usize,
        input: InArray<u8> [input_size] = Address(input.start().address()), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        kernel::sub_group_info(kernel, device, name, input.values(), size)?
            .answer(name, value, size_ret)
    }
    fn clSetDefaultDeviceCommandQueue(
        context: Id<Context>, device: Id<Device>, queue: Id<Queue>
    ) -> Status {
        absent::feature(context, "device-side queues")
    }
    fn clSetProgramReleaseCallback(
        program: Id<ProgramObject>, notify: Callback<ProgramObject>, user_data: Opaque
    ) -> Status {
        absent::feature(program, "destructors of program-scope variables")
    }
    fn clSetProgramSpecializationConstant(
        program: Id<ProgramObject>, id: u32, size: usize, value: InArray<u8> [size] = Bytes(value)
    ) -> Status {
        il::specialize(program, id, value.values())
    }
    fn clCreateBufferWithProperties(
        context: Id<Context>, properties: Properties<u64>,
        flags: u64 = Flags(flags, MEMORY_FLAGS), size: usize, host_ptr: HostPointer; errcode
    ) -> Id<Memory> {
        buffer::create(context, properties, flags, size, host_ptr)
    }
    fn clCreateImageWithProperties(
        context: Id<Context>, properties: Properties<u64>,
        flags: u64 = Flags(flags, MEMORY_FLAGS), format: In<cl_image_format>,
        desc: In<cl_image_desc>, host_ptr: HostPointer; errcode
    ) -> Id<Memory> {
        image::create(context, properties, flags, format, desc.get(), host_ptr)
    }
    fn clSetContextDestructorCallback(
        context: Id<Context>, notify: Callback<Context>, user_data: Opaque
    ) -> Status {
        context.get()?.destructors.add(context, notify, user_data)
    }
}}}

pub(crate) use with_functions;

/// Likewise for `cl_intel_unified_shared_memory` and for access to a program's variables, whose
/// functions are got by address.
#[rustfmt::skip]
macro_rules! with_usm_functions { ($generate:ident) => { $generate! {
    fn clHostMemAllocINTEL(
        context: Id<Context>, properties: Properties<u64>, size: usize, alignment: u32; errcode
    ) -> HostPointer {
        usm::allocate(context, CL_MEM_TYPE_HOST_INTEL, Id::NULL, properties, size, alignment)
    }
    fn clDeviceMemAllocINTEL(
        context: Id<Context>, device: Id<Device>, properties: Properties<u64>, size: usize,
        alignment: u32; errcode
    ) -> HostPointer {
        usm::allocate(context, CL_MEM_TYPE_DEVICE_INTEL, device, properties, size, alignment)
    }
    fn clSharedMemAllocINTEL(
        context: Id<Context>, device: Id<Device>, properties: Properties<u64>, size: usize,
        alignment: u32; errcode
    ) -> HostPointer {
        usm::allocate(context, CL_MEM_TYPE_SHARED_INTEL, device, properties, size, alignment)
    }
    fn clMemFreeINTEL(context: Id<Context>, ptr: HostPointer) -> Status {
        usm::free(context, ptr, false)
    }
    fn clMemBlockingFreeINTEL(context: Id<Context>, ptr: HostPointer) -> Status {
        usm::free(context, ptr, true)
    }
    fn clGetMemAllocInfoINTEL(
        context: Id<Context>, ptr: HostPointer, name: u32 = Constant(name), size: usize,
        value: OutArray<u8> [size] = Answer(name, value), size_ret: Out<usize>
    ) -> Status {
        usm::info(context, ptr, name)?.answer(name, value, size_ret)
    }
    fn clSetKernelArgMemPointerINTEL(kernel: Id<Kernel>, index: u32, ptr: HostPointer) -> Status {
        argument::set_address(kernel, index, ptr)
    }
    fn clEnqueueMemcpyINTEL(
        queue: Id<Queue>, blocking: u32 = Boolean(blocking), dst: HostPointer, src: HostPointer,
        size: usize, num_events: u32, wait_list: InArray<Id<Event>> [num_events],
        event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?.blocking(blocking);
        shared::copy(command, CL_COMMAND_MEMCPY_INTEL, dst, src, size)
    }
    fn clEnqueueMemFillINTEL(
        queue: Id<Queue>, ptr: HostPointer, pattern: InArray<u8> [pattern_size] = Bytes(pattern),
        pattern_size: usize, size: usize, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        shared::fill(command, CL_COMMAND_MEMFILL_INTEL, ptr, pattern, size)
    }
    fn clEnqueueMemsetINTEL(
        queue: Id<Queue>, ptr: HostPointer, value: i32, size: usize, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?;
        shared::fill(command, CL_COMMAND_MEMFILL_INTEL, ptr, List::of(&[value as u8]), size)
    }
    fn clEnqueueMigrateMemINTEL(
        queue: Id<Queue>, ptr: HostPointer, size: usize, flags: u64 = Flags(flags, MIGRATION_FLAGS),
        num_events: u32, wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        usm::migrate(Command::new(queue, wait_list, event)?, ptr, size, flags)
    }
    fn clEnqueueMemAdviseINTEL(
        queue: Id<Queue>, ptr: HostPointer, size: usize, advice: u32, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        usm::advise(Command::new(queue, wait_list, event)?, ptr, size)
    }
    fn clEnqueueReadGlobalVariableINTEL(
        queue: Id<Queue>, program: Id<ProgramObject>, name: Text, blocking: u32 = Boolean(blocking),
        size: usize, offset: usize, ptr: HostPointer, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?.blocking(blocking);
        global_variable::transfer(command, Direction::Read, (program, name), (offset, size), ptr)
    }
    fn clEnqueueWriteGlobalVariableINTEL(
        queue: Id<Queue>, program: Id<ProgramObject>, name: Text, blocking: u32 = Boolean(blocking),
        size: usize, offset: usize, ptr: HostPointer, num_events: u32,
        wait_list: InArray<Id<Event>> [num_events], event: Out<Id<Event>>
    ) -> Status {
        let command = Command::new(queue, wait_list, event)?.blocking(blocking);
        global_variable::transfer(command, Direction::Write, (program, name), (offset, size), ptr)
    }
} }; }

pub(crate) use with_usm_functions;
