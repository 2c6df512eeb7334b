//! Hit counts that stay right when the launch goes backwards.

use std::str::FromStr;

use clstep_stepping::Timestamp;

/// Written `N`, `== N`, `> N`, `>= N`, `< N`, `<= N` or `% N`. The first hit is number 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HitCondition {
    Between(u64, u64),
    Every(u64),
}

impl FromStr for HitCondition {
    type Err = String;

    fn from_str(text: &str) -> Result<HitCondition, String> {
        let digits = text.find(|c: char| c.is_ascii_digit());
        let (relation, number) = text.split_at(digits.unwrap_or(0));
        let condition = match (relation.trim(), number.trim().parse::<u64>()) {
            ("" | "=" | "==", Ok(n @ 1..)) => HitCondition::Between(n, n),
            (">", Ok(n)) => HitCondition::Between(n.saturating_add(1), u64::MAX),
            (">=", Ok(n)) => HitCondition::Between(n, u64::MAX),
            ("<", Ok(n @ 2..)) => HitCondition::Between(1, n - 1),
            ("<=", Ok(n @ 1..)) => HitCondition::Between(1, n),
            ("%", Ok(n @ 1..)) => HitCondition::Every(n),
            _ => {
                return Err(format!(
                    "`{text}` is no hit count; write 5, >= 5, < 5 or % 5, counting from 1"
                ));
            }
        };
        Ok(condition)
    }
}

/// When a breakpoint was hit, and by which work-item. A hit's number is its place among these, so
/// a replay repeats it.
pub struct Hits {
    condition: HitCondition,
    known: Vec<(Timestamp, u32)>,
}

impl Hits {
    pub fn new(condition: HitCondition) -> Hits {
        Hits {
            condition,
            known: Vec::new(),
        }
    }

    /// Counts a hit, unless that has been done, and says whether it meets the condition.
    pub fn admit(&mut self, now: Timestamp, item: u32) -> bool {
        let index = self.known.binary_search(&(now, item));
        let index = index.unwrap_or_else(|index| {
            self.known.insert(index, (now, item));
            index
        });
        let number = index as u64 + 1;
        self.last_number_until(number) == Some(number)
    }

    /// The last hit before a time that meets the condition.
    pub fn last_before(&self, now: Timestamp) -> Option<(Timestamp, u32)> {
        let count = self.known.partition_point(|&(time, _)| time < now);
        Some(self.known[self.last_number_until(count as u64)? as usize - 1])
    }

    /// Whether no hit after this time can meet the condition.
    pub fn are_spent(&self, now: Timestamp) -> bool {
        matches!(self.condition, HitCondition::Between(_, last) if self.count(now) as u64 >= last)
    }

    pub fn forget_after(&mut self, now: Timestamp) {
        self.known.truncate(self.count(now));
    }

    fn count(&self, until: Timestamp) -> usize {
        self.known.partition_point(|&(time, _)| time <= until)
    }

    fn last_number_until(&self, count: u64) -> Option<u64> {
        let number = match self.condition {
            HitCondition::Between(first, last) => (count >= first).then_some(count.min(last))?,
            HitCondition::Every(step) => count - count % step,
        };
        (number > 0).then_some(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stops(condition: &str) -> Vec<u64> {
        let mut hits = Hits::new(condition.parse().unwrap());
        (1..=6).filter(|&n| hits.admit([1, 0, n], 0)).collect()
    }

    #[test]
    fn each_form_picks_its_hits() {
        assert_eq!(stops("3"), [3]);
        assert_eq!(stops(" == 3 "), [3]);
        assert_eq!(stops(">4"), [5, 6]);
        assert_eq!(stops(">= 4"), [4, 5, 6]);
        assert_eq!(stops("<3"), [1, 2]);
        assert_eq!(stops("<=3"), [1, 2, 3]);
        assert_eq!(stops("% 3"), [3, 6]);
        for bad in ["0", "%0", "-1", "i > 3", "3x", "often"] {
            assert!(bad.parse::<HitCondition>().is_err(), "{bad}");
        }
    }
}
