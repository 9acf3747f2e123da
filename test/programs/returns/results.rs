// Once optimised, a private function does not hand back the pointer to its result.
use std::hint::black_box;

#[derive(Debug)]
#[allow(dead_code)]
struct Point {
    x: i32,
    y: i32,
}

#[inline(never)]
fn powers(n: u64) -> [u64; 6] {
    [1, n, n.pow(2), n.pow(3), n.pow(4), n.pow(5)]
}

#[inline(never)]
fn small_point(n: i32) -> Point {
    Point { x: n, y: -n }
}

#[inline(never)]
fn small_tuple(n: u8) -> (u8, f64) {
    (n + 1, n as f64 / 2.0)
}

#[inline(never)]
fn small_option(n: u8) -> Option<u8> {
    n.checked_sub(2)
}

#[inline(never)]
fn small_result(n: u64) -> Result<u64, i64> {
    if n > 5 { Ok(n) } else { Err(-(n as i64)) }
}

#[inline(never)]
fn small_text(n: usize) -> Option<&'static str> {
    "tracepin".get(n..)
}

fn main() {
    println!("{:?} {:?}", powers(black_box(3)), small_point(black_box(4)));
    println!("{:?} {:?}", small_tuple(black_box(5)), small_option(black_box(7)));
    println!("{:?} {:?}", small_option(black_box(1)), small_result(black_box(3)));
    println!("{:?}", small_text(black_box(5)));
}
