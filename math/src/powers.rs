//! Powers of doubles with small whole exponents, which a few multiplications give.

use std::marker::PhantomData;

use crate::lanes::{self, Definition, Number, Slots, numbers, numbers_mut};
use crate::real::{Pair, Real, SHIFTER, sure_if};

/// Of the exponent's magnitude.
const BITS: u32 = 4;

struct Multiplied<D>(PhantomData<D>);

impl<D: Definition<First = f64, Second: Into<f64>>> Definition for Multiplied<D> {
    type First = f64;
    type Second = D::Second;
    const IS_BINARY: bool = true;

    #[inline(always)]
    fn formula(x: f64, y: D::Second) -> f64 {
        let (mut power, mut square) = (Pair::ONE, Pair::from(x));
        let count = (y.into().abs() + SHIFTER).to_bits();
        for bit in 0..BITS {
            power = power.unless(count >> bit & 1 != 0, power * square);
            square = square * square;
        }
        let is_inside = (power.high.abs() > 1e-270) & (power.high.abs() < 1e270);
        sure_if(
            is_inside,
            power.unless(y.into() < 0.0, Pair::ONE / power).rounded(),
        )
    }

    fn reference(x: f64, y: D::Second) -> f64 {
        D::reference(x, y)
    }
}

#[inline(always)]
fn is_small(y: f64) -> bool {
    (y.abs() < f64::from(1 << BITS)) & (y + SHIFTER - SHIFTER == y)
}

pub extern "C" fn for_one<D: Definition<First = f64, Second: Into<f64>>>(
    x: u64,
    y: u64,
    _: u64,
) -> u64 {
    match is_small(D::Second::unpack(y).into()) {
        true => lanes::for_one::<Multiplied<D>>(x, y, 0),
        false => lanes::for_one::<D>(x, y, 0),
    }
}

pub extern "C" fn for_lanes<D: Definition<First = f64, Second: Into<f64>>>(
    slots: &mut Slots,
    wanted: u32,
) {
    let exponents =
        &numbers::<D::Second>(&slots[1])[..(u32::BITS - wanted.leading_zeros()) as usize];
    let small =
        (exponents.iter().rev()).fold(0, |lanes, &y| lanes << 1 | u32::from(is_small(y.into())));
    let [small, others] = [wanted & small, wanted & !small];
    if small == 0 {
        return lanes::for_lanes::<D>(slots, others);
    }
    lanes::for_lanes::<Multiplied<D>>(slots, small);
    if others != 0 {
        let products = slots[2];
        lanes::for_lanes::<D>(slots, others);
        let both = numbers_mut::<f64>(&mut slots[2])
            .iter_mut()
            .zip(numbers(&products));
        for (lane, (result, &product)) in both.enumerate() {
            *result = if small >> lane & 1 != 0 {
                product
            } else {
                *result
            };
        }
    }
}
