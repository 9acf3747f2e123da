// usage: map CALLS   Passes a map of ten strings to `handle`, and times itself.
use std::collections::HashMap;
use std::hint::black_box;
use std::time::Instant;

#[inline(never)]
#[no_mangle]
pub fn handle(headers: &HashMap<String, String>) {
    black_box(headers);
}

fn main() {
    let headers = (0..10).map(|i| (format!("x-header-{i}"), format!("the value of header {i}"))).collect();
    let calls: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let start = Instant::now();
    for _ in 0..calls {
        handle(&headers);
    }
    eprintln!("ns/call {}", start.elapsed().as_nanos() as f64 / calls as f64);
}
