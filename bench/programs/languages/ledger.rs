//! Everyday Rust, which is mostly inlined generics: parses, groups, sorts and formats. The argument is the rounds.
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::fmt::Write;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Entry {
    account: String,
    day: u32,
    cents: i64,
}

fn generate(seed: u64) -> String {
    let randoms = std::iter::successors(Some(seed), |x| Some(x.wrapping_mul(6364136223846793005).wrapping_add(1)));
    randoms.take(20_000).fold(String::new(), |mut text, x| {
        let amount = (x >> 20 & 0xfffff) as f64 / 100.0;
        writeln!(text, "account-{:x}, {}, {:.2}", x >> 53, (x >> 40) % 365, amount).unwrap();
        text
    })
}

fn parse(line: &str) -> Option<Entry> {
    let mut fields = line.split(',').map(str::trim);
    Some(Entry {
        account: fields.next()?.to_uppercase(),
        day: fields.next()?.parse().ok()?,
        cents: (fields.next()?.parse::<f64>().ok()? * 100.0) as i64,
    })
}

fn summarize(mut entries: Vec<Entry>) -> usize {
    entries.sort();
    let mut balances: HashMap<&str, BTreeMap<u32, i64>> = HashMap::new();
    for entry in &entries {
        *balances.entry(&entry.account).or_default().entry(entry.day).or_default() += entry.cents;
    }
    let distinct: HashSet<Entry> = entries.iter().cloned().collect();
    let largest: BinaryHeap<_> = balances.iter().map(|(name, days)| (days.values().sum::<i64>(), name)).collect();
    format!("{:?}", largest.into_sorted_vec()).len() + distinct.len()
}

fn main() {
    let rounds: u64 = std::env::args().nth(1).map_or(1, |text| text.parse().unwrap());
    let total: usize = (0..rounds).map(|seed| summarize(generate(seed).lines().filter_map(parse).collect())).sum();
    println!("{}", total);
}
