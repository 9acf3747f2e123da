// Containers with more items than a walk visits. In each, the even number 2n or the name "key2n" has the value n.
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

#[allow(dead_code)]
struct Large {
    ordered: BTreeMap<i32, i32>,
    named: BTreeMap<String, i32>,
    members: BTreeSet<i64>,
    hashed: HashMap<i32, i32>,
    hashed_names: HashMap<String, i32>,
    hashed_members: HashSet<u64>,
    small: HashMap<&'static str, i32>,
}

#[no_mangle]
#[inline(never)]
fn look(it: &Large, key: i32, name: &String) {
    unsafe { std::arch::asm!("/* {} {:e} {} */", in(reg) it, in(reg) key, in(reg) name) }
}

fn main() {
    let numbers = || (-100..70000).map(|n| (2 * n, n));
    let names = || numbers().map(|(key, n)| (format!("key{}", key), n));
    let it = Large {
        ordered: numbers().collect(),
        named: names().collect(),
        members: numbers().map(|it| it.0 as i64).collect(),
        hashed: numbers().collect(),
        hashed_names: names().collect(),
        hashed_members: numbers().map(|it| it.0 as u64).collect(),
        small: vec![("one", 1)].into_iter().collect(),
    };
    for key in [-200, -201, 0, 77777, 100000, 139998, 139999] {
        look(&it, key, &format!("key{}", key));
    }
}
