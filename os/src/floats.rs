//! The processor's floating-point modes.

/// Gives this thread IEEE arithmetic until it is dropped: a host program built with `-ffast-math`
/// flushes denormals, and its threads pass that on to ours.
pub struct IeeeMode(u64);

impl IeeeMode {
    pub fn enter() -> IeeeMode {
        IeeeMode(swap_float_control(IEEE_CONTROL))
    }
}

impl Drop for IeeeMode {
    fn drop(&mut self) {
        swap_float_control(self.0);
    }
}

const IEEE_CONTROL: u64 = if cfg!(target_arch = "x86_64") {
    0x1f80
} else {
    0
};

#[cfg(target_arch = "x86_64")]
fn swap_float_control(new: u64) -> u64 {
    let (mut old, new) = (0u32, new as u32);
    // SAFETY: both point to a local, and `new` is the default or what the register held before.
    unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new) }
    old.into()
}

#[cfg(target_arch = "aarch64")]
fn swap_float_control(new: u64) -> u64 {
    let old;
    // SAFETY: `new` is the default or what the register held before.
    unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) new) }
    old
}

/// No kernel runs on other processors.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn swap_float_control(new: u64) -> u64 {
    new
}
