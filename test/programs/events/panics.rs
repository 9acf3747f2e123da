use std::hint::black_box;
use std::panic::{catch_unwind, panic_any, resume_unwind};

#[inline(never)]
fn pick(index: usize) -> u8 {
    black_box(&[1u8, 2, 3][..])[index]
}

fn main() {
    let _ = catch_unwind(|| panic!("a literal"));
    let _ = catch_unwind(|| panic!("order {} is late", black_box(7)));
    let _ = catch_unwind(|| pick(black_box(5)));
    let _ = catch_unwind(|| panic_any("any text"));
    let payload = catch_unwind(|| panic_any(9u64)).unwrap_err();
    let _ = catch_unwind(std::panic::AssertUnwindSafe(|| resume_unwind(payload)));
}
