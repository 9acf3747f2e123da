// More arguments than registers, in a shape that the C convention does not explain.

use std::hint::black_box;

#[inline(never)]
fn step(id: usize, text: &str, numbers: &[i16], flag: &bool, maybe: Option<u8>, letter: char, pair: (f32, i64)) {
    println!("{} {} {:?} {} {:?} {} {:?}", id, text, numbers, flag, maybe, letter, pair);
}

fn main() {
    for id in 0..black_box(2) {
        let (maybe, pair) = black_box((Some(id as u8 + 5), (0.5, -1 - id as i64)));
        step(id, black_box("né"), black_box(&[-1]), black_box(&true), maybe, black_box('ß'), pair);
    }
}
