// Fills each standard container at random from a seed, prints it as JSON, and passes it to `look`.
use std::cell::{Cell, RefCell};
use std::collections::*;
use std::ffi::OsString;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

thread_local!(static STATE: Cell<u64> = Cell::new(1));

fn below(bound: usize) -> usize {
    STATE.with(|state| {
        state.set(state.get().wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
        (state.get() >> 33) as usize % bound
    })
}

trait Sample {
    fn of(size: usize) -> Self;
    fn json(&self) -> String;
}

fn any<T: Sample>() -> T {
    T::of(below(4))
}

fn some<T: Sample, All: std::iter::FromIterator<T>>(size: usize) -> All {
    (0..size).map(|_| any::<T>()).collect()
}

fn list<'a, T: Sample + 'a>(items: impl IntoIterator<Item = &'a T>) -> String {
    format!("[{}]", items.into_iter().map(T::json).collect::<Vec<_>>().join(","))
}

fn object<'a, K: ToString + 'a, V: Sample + 'a>(entries: impl IntoIterator<Item = (&'a K, &'a V)>) -> String {
    let members: Vec<_> = entries.into_iter().map(|(key, value)| format!("\"{}\":{}", key.to_string(), value.json())).collect();
    format!("{{{}}}", members.join(","))
}

macro_rules! sample {
    ([$($generics:tt)*] $type:ty, $of:expr, $json:expr) => {
        impl<$($generics)*> Sample for $type {
            fn of(size: usize) -> Self { let of: fn(usize) -> Self = $of; of(size) }
            fn json(&self) -> String { let json: fn(&Self) -> String = $json; json(self) }
        }
    };
}

#[repr(align(32))]
struct Order { id: i32, customer: String }

sample!([] i32, |_| below(2000000) as i32 - 1000000, |it| it.to_string());
sample!([] u8, |_| below(256) as u8, |it| it.to_string());
sample!([] String, |_| (0..below(40)).map(|_| "abcdefghijklmé".chars().nth(below(14)).unwrap()).collect(), |it| format!("\"{}\"", it));
sample!([] Order, |_| Order { id: any(), customer: any() }, |it| format!("{{\"id\":{},\"customer\":{}}}", it.id, it.customer.json()));
sample!([A: Sample, B: Sample] (A, B), |_| (any(), any()), |it| format!("[{},{}]", it.0.json(), it.1.json()));
sample!([T: Sample] Vec<T>, some, |it| list(it));
sample!([T: Sample] LinkedList<T>, some, |it| list(it));
sample!([T: Sample] Box<[T]>, some, |it| list(it.iter()));
sample!([T: Sample] Rc<[T]>, some, |it| list(it.iter()));
sample!([T: Sample] Arc<[T]>, some, |it| list(it.iter()));
sample!([T: Sample + Ord] BTreeSet<T>, some, |it| list(it));
sample!([T: Sample + Eq + Hash] HashSet<T>, some, |it| list(it));
sample!([K: Sample + Ord + ToString, V: Sample] BTreeMap<K, V>, some::<(K, V), Self>, |it| object(it));
sample!([K: Sample + Eq + Hash + ToString, V: Sample] HashMap<K, V>, |size| {
    // Removing leaves tombstones.
    let mut all: Self = some::<(K, V), Self>(2 * size);
    all.retain(|_, _| size == 1 || below(2) == 0);
    all
}, |it| object(it));
sample!([T: Sample] VecDeque<T>, |size| {
    let mut all: Self = some(size / 2);
    (size / 2..size).for_each(|_| all.push_front(any()));
    all
}, |it| list(it));
sample!([T: Sample] Box<T>, |size| Box::new(T::of(size)), |it| T::json(it));
sample!([T: Sample] Rc<T>, |size| Rc::new(T::of(size)), |it| T::json(it));
sample!([T: Sample] Arc<T>, |size| Arc::new(T::of(size)), |it| T::json(it));
sample!([T: Sample] RefCell<T>, |size| RefCell::new(T::of(size)), |it| it.borrow().json());
sample!([T: Sample] Mutex<T>, |size| Mutex::new(T::of(size)), |it| it.lock().unwrap().json());
sample!([] Box<str>, |_| any::<String>().into(), |it| it.to_string().json());
sample!([] Rc<str>, |_| any::<String>().into(), |it| it.to_string().json());
sample!([] Arc<str>, |_| any::<String>().into(), |it| it.to_string().json());
sample!([] PathBuf, |_| any::<String>().into(), |it| it.display().to_string().json());
sample!([] &'static Path, |_| Box::leak(any::<PathBuf>().into_boxed_path()), |it| it.to_path_buf().json());
sample!([] OsString, |_| any::<String>().into(), |it| PathBuf::from(it).json());
sample!([] Duration, |_| Duration::new(below(100000) as u64, below(1000000000) as u32), |it| it.as_nanos().to_string());

#[inline(never)]
fn look<T>(value: &T) {
    unsafe { std::ptr::read_volatile(&value) };
}

macro_rules! show {
    ($size:expr, $($type:ty),*) => { $({ let value = <$type>::of($size); println!("{}", value.json()); look(&value); })* };
}

fn main() {
    STATE.with(|state| state.set(std::env::args().nth(1).unwrap().parse().unwrap()));
    for &size in &[0, 1, 2 + below(10), 20 + below(100), 1500] {
        show!(size, String, Vec<i32>, Vec<String>, VecDeque<i32>, VecDeque<Order>, LinkedList<String>, HashSet<String>,
            BTreeSet<i32>, HashMap<String, Order>, HashMap<u8, Vec<String>>, BTreeMap<String, Order>,
            BTreeMap<i32, BTreeMap<u8, (u8, String)>>, Box<Order>, Box<str>, Box<[String]>, Rc<str>, Arc<str>, Rc<[u8]>,
            Arc<[Order]>, Rc<RefCell<Vec<i32>>>, Arc<Mutex<HashMap<i32, String>>>, Arc<Order>, PathBuf, &Path, OsString, Duration);
    }
}
