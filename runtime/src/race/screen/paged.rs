//! An array without an end, which takes memory only where it is written.

use rustc_hash::FxHashMap;

const PAGE: u64 = 1024;
/// The pages that are found without hashing.
const NEAR_PAGES: u64 = 1 << 14;

/// A page is no longer than it has to be, since a launch may reach very many tiny allocations.
#[derive(Clone, Debug, Default)]
pub(super) struct Paged<T> {
    near: Vec<Vec<T>>,
    far: FxHashMap<u64, Vec<T>>,
}

impl<T: Copy + Default> Paged<T> {
    #[inline(always)]
    pub fn get(&self, index: u64) -> T {
        let page = match self.near.get((index / PAGE) as usize) {
            None => self.far_page(index / PAGE),
            near => near,
        };
        let element = page.and_then(|page| page.get((index % PAGE) as usize));
        element.copied().unwrap_or_default()
    }

    #[inline(never)]
    fn far_page(&self, number: u64) -> Option<&Vec<T>> {
        (number >= NEAR_PAGES).then(|| self.far.get(&number))?
    }

    #[inline]
    pub fn at(&mut self, index: u64) -> &mut T {
        let (page, element) = ((index / PAGE) as usize, (index % PAGE) as usize);
        match self.near.get(page).is_some_and(|it| element < it.len()) {
            true => &mut self.near[page][element],
            false => self.make(index),
        }
    }

    #[inline(never)]
    fn make(&mut self, index: u64) -> &mut T {
        let (number, element) = (index / PAGE, (index % PAGE) as usize);
        let page = if number < NEAR_PAGES {
            let length = self.near.len().max(number as usize + 1);
            self.near.resize(length, Vec::new());
            &mut self.near[number as usize]
        } else {
            self.far.entry(number).or_default()
        };
        if element >= page.len() {
            page.resize((element + 1).next_power_of_two(), T::default());
        }
        &mut page[element]
    }
}
