//! Compiles each formula for one value, and for each width of vector.

/// The first operand, the second and the result. In each, the lanes lie side by side.
pub type Slots = [[u128; 16]; 3];

/// The widest vector, in which lanes are taken.
type Chunk = [u128; 4];

pub trait Number: Copy + Default + PartialEq {
    fn unpack(bits: u64) -> Self;
    fn pack(self) -> u64;

    #[inline(always)]
    #[expect(clippy::eq_op)]
    fn is_nan(self) -> bool {
        self != self
    }
}

macro_rules! numbers {
    ($($ty:ty: $bits:ty),*) => {$(
        impl Number for $ty {
            #[inline(always)]
            fn unpack(bits: u64) -> $ty {
                <$ty>::from_ne_bytes((bits as $bits).to_ne_bytes())
            }

            #[inline(always)]
            fn pack(self) -> u64 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()).into()
            }
        }
    )*};
}

numbers!(f32: u32, f64: u64, i32: u32);

pub trait Definition {
    type First: Number;
    type Second: Number;
    const IS_BINARY: bool;

    fn formula(x: Self::First, y: Self::Second) -> Self::First;
    fn reference(x: Self::First, y: Self::Second) -> Self::First;
}

pub extern "C" fn for_one<D: Definition>(x: u64, y: u64, _: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("fma") {
        // SAFETY: the processor has it.
        return unsafe { x86::one_with_fma::<D>(x, y) };
    }
    one::<D>(x, y)
}

pub extern "C" fn for_lanes<D: Definition>(slots: &mut Slots, wanted: u32) {
    #[cfg(target_arch = "x86_64")]
    let has_nan = x86::formulas::<D>(slots, wanted);
    #[cfg(not(target_arch = "x86_64"))]
    let has_nan = in_vectors::<D>(slots, wanted, |_| ());
    if has_nan {
        decide::<D>(slots, wanted);
    }
}

#[inline(always)]
fn one<D: Definition>(x: u64, y: u64) -> u64 {
    let (x, y) = (Number::unpack(x), Number::unpack(y));
    let result = D::formula(x, y);
    match result.is_nan() {
        true => D::reference(x, y).pack(),
        false => result.pack(),
    }
}

#[inline(always)]
pub fn numbers<T: Number>(words: &[u128]) -> &[T] {
    // SAFETY: a number needs no more alignment than a word, and any bits are one.
    unsafe {
        std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words) / size_of::<T>())
    }
}

#[inline(always)]
pub fn numbers_mut<T: Number>(words: &mut [u128]) -> &mut [T] {
    let count = size_of_val(words) / size_of::<T>();
    // SAFETY: as in `numbers`.
    unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), count) }
}

/// Does `COUNT` lanes, and says whether any has a NaN. `join` prepares a chunk to be loaded.
///
/// The compiler interleaves the loop's vectors, so that a long formula does not wait for itself.
#[inline(always)]
fn formulas<D: Definition, const COUNT: usize>(
    slots: &mut Slots,
    first: usize,
    join: impl Fn(&mut Chunk),
) -> bool {
    let [firsts, seconds, results] = slots;
    let mut sizes = [size_of::<D::First>(), size_of::<D::Second>()];
    sizes[1] *= usize::from(D::IS_BINARY);
    for (slot, size) in [&mut *firsts, &mut *seconds].into_iter().zip(sizes) {
        for index in 0..COUNT * size / size_of::<Chunk>() {
            join(&mut slot.as_chunks_mut().0[first * size / size_of::<Chunk>() + index]);
        }
    }
    apply::<D>(
        &numbers(firsts)[first..][..COUNT],
        &numbers(seconds)[first..][..COUNT],
        &mut numbers_mut(results)[first..][..COUNT],
    )
}

#[inline(always)]
fn apply<D: Definition>(x: &[D::First], y: &[D::Second], results: &mut [D::First]) -> bool {
    let mut has_nan = false;
    for lane in 0..results.len() {
        results[lane] = D::formula(x[lane], y[lane]);
        has_nan |= results[lane].is_nan();
    }
    has_nan
}

/// Likewise for all lanes that are wanted.
#[inline(always)]
fn in_vectors<D: Definition>(
    slots: &mut Slots,
    wanted: u32,
    join: impl Fn(&mut Chunk) + Copy,
) -> bool {
    if size_of::<D::First>() == 8 && wanted <= 0xff {
        return formulas::<D, 8>(slots, 0, join);
    }
    let mut has_nan = false;
    for half in usize::from(wanted & 0xffff == 0)..1 + usize::from(wanted > 0xffff) {
        has_nan |= formulas::<D, 16>(slots, 16 * half, join);
    }
    has_nan
}

#[inline(never)]
fn decide<D: Definition>([firsts, seconds, results]: &mut Slots, mut lanes: u32) {
    let results = numbers_mut::<D::First>(results);
    while lanes != 0 {
        let lane = lanes.trailing_zeros() as usize;
        if results[lane].is_nan() {
            results[lane] = D::reference(numbers(firsts)[lane], numbers(seconds)[lane]);
        }
        lanes &= lanes - 1;
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m128i, __m256i, __m512i};
    use std::arch::x86_64::{_mm256_set_m128i, _mm512_castsi256_si512, _mm512_inserti64x4};
    use std::hint::black_box;
    use std::mem::transmute;

    use super::{Chunk, Definition, Number, Slots, numbers_mut};

    #[target_feature(enable = "fma")]
    pub fn one_with_fma<D: Definition>(x: u64, y: u64) -> u64 {
        super::one::<D>(x, y)
    }

    #[inline(always)]
    pub fn formulas<D: Definition>(slots: &mut Slots, wanted: u32) -> bool {
        if is_x86_feature_detected!("avx512dq") {
            // SAFETY: the processor has it.
            unsafe { with_avx512::<D>(slots, wanted) }
        } else if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: the processor has both.
            unsafe { with_avx2::<D>(slots, wanted) }
        } else {
            one_by_one::<D>(slots)
        }
    }

    #[target_feature(enable = "avx512dq")]
    fn with_avx512<D: Definition>(slots: &mut Slots, wanted: u32) -> bool {
        super::in_vectors::<D>(slots, wanted, |chunk| {
            let [low, high] = halves(chunk);
            let whole = _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high);
            // SAFETY: any bits are words.
            *chunk = unsafe { transmute::<__m512i, Chunk>(whole) };
            black_box(chunk);
        })
    }

    #[target_feature(enable = "avx2,fma")]
    fn with_avx2<D: Definition>(slots: &mut Slots, wanted: u32) -> bool {
        super::in_vectors::<D>(slots, wanted, |chunk| {
            // SAFETY: any bits are words.
            *chunk = unsafe { transmute::<[__m256i; 2], Chunk>(halves(chunk)) };
            black_box(chunk);
        })
    }

    #[cold]
    fn one_by_one<D: Definition>([firsts, seconds, results]: &mut Slots) -> bool {
        let operands =
            (super::numbers::<D::First>(firsts).iter()).zip(super::numbers::<D::Second>(seconds));
        for (result, (x, y)) in numbers_mut::<D::First>(results).iter_mut().zip(operands) {
            *result = Number::unpack(super::for_one::<D>(x.pack(), y.pack(), 0));
        }
        false
    }

    /// The caller has just stored 128 bits at a time. A wider load would have to wait until those
    /// stores have reached the cache, and only a volatile one is sure to stay narrow. The joined
    /// chunk is then hidden from the compiler, which would take it apart into lanes again.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn halves(chunk: &Chunk) -> [__m256i; 2] {
        let start = chunk.as_ptr().cast::<__m128i>();
        // SAFETY: a chunk has four quarters, each aligned as a `u128` is.
        let quarter = |index: usize| unsafe { start.add(index).read_volatile() };
        [
            _mm256_set_m128i(quarter(1), quarter(0)),
            _mm256_set_m128i(quarter(3), quarter(2)),
        ]
    }
}
