// Many instances of the standard collections, which keep both rustc and LLVM busy.
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt::Debug;
use std::hash::Hash;

fn churn<T: Clone + Debug + Default + Hash + Ord>(count: usize) -> String {
    let mut queue: VecDeque<T> = (0..count).map(|_| T::default()).collect();
    queue.make_contiguous().sort();
    let places: HashMap<T, usize> = queue.iter().cloned().zip(0..).collect();
    let mut ordered: BTreeMap<T, usize> = places.into_iter().collect();
    ordered.retain(|_, place| *place % 2 == 0);
    format!("{ordered:?}")
}

macro_rules! churn_each {
    ($count:expr, $($t:ty),*) => {$(
        println!("{} {}", churn::<$t>($count), churn::<(Vec<$t>, Option<$t>)>($count));
    )*};
}

fn main() {
    churn_each!(std::env::args().count(), u8, i64, String);
}
