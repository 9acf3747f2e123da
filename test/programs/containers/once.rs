use std::cell::OnceCell;
use std::sync::{LazyLock, OnceLock};

struct Cells {
    cell: OnceCell<u8>,
    lock: OnceLock<String>,
    lazy: LazyLock<u32>,
}

#[inline(never)]
fn look(it: &Cells) {
    std::hint::black_box(it);
}

fn main() {
    let it = Cells { cell: OnceCell::new(), lock: OnceLock::new(), lazy: LazyLock::new(|| 9) };
    look(&it);
    it.cell.set(3).unwrap();
    it.lock.get_or_init(|| {
        look(&it);
        format!("set {}", *it.lazy)
    });
    look(&it);
}
