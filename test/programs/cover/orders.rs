// Each line that ends in "ran" or "never" says what its coverage must be, however it is optimised.
use std::hint::black_box;

#[inline(never)]
fn refund(cents: usize) {
    println!("refunding {cents}"); // never
}

#[inline(never)]
fn charge(cents: usize) {
    println!("charging {cents}"); // ran
}

fn main() {
    let worker = std::thread::spawn(|| {
        for cents in 0..black_box(3) {
            if cents > 10 {
                refund(cents); // never
            } else {
                charge(cents); // ran
            }
        }
    });
    worker.join().unwrap(); // ran
}
