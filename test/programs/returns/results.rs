// Once optimised, a private function does not hand back the pointer to its result.
#[inline(never)]
fn powers(n: u64) -> [u64; 6] {
    [1, n, n.pow(2), n.pow(3), n.pow(4), n.pow(5)]
}

fn main() {
    println!("{:?}", powers(std::hint::black_box(3)));
}
