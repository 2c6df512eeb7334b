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

/// When a breakpoint was hit. A hit's number is its place among these, so a replay repeats it.
pub struct Hits {
    condition: HitCondition,
    times: Vec<Timestamp>,
}

impl Hits {
    pub fn new(condition: HitCondition) -> Hits {
        Hits {
            condition,
            times: Vec::new(),
        }
    }

    /// Whether the hit at this time meets the condition. One that is first met going backwards
    /// has no number, and does not.
    pub fn admit(&mut self, now: Timestamp, is_forwards: bool) -> bool {
        let index = match self.times.binary_search(&now) {
            Ok(index) => index,
            Err(index) if is_forwards => {
                self.times.insert(index, now);
                index
            }
            Err(_) => return false,
        };
        let number = index as u64 + 1;
        match self.condition {
            HitCondition::Between(first, last) => (first..=last).contains(&number),
            HitCondition::Every(step) => number.is_multiple_of(step),
        }
    }

    /// Whether no hit after this time can meet the condition.
    pub fn are_spent(&self, now: Timestamp) -> bool {
        matches!(self.condition, HitCondition::Between(_, last) if self.count(now) as u64 >= last)
    }

    pub fn forget_after(&mut self, now: Timestamp) {
        self.times.truncate(self.count(now));
    }

    fn count(&self, until: Timestamp) -> usize {
        self.times.partition_point(|&time| time <= until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stops(condition: &str) -> Vec<u64> {
        let mut hits = Hits::new(condition.parse().unwrap());
        (1..=6).filter(|&n| hits.admit([1, 0, n], true)).collect()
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
