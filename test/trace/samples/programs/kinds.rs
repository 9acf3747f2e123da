#[allow(dead_code)]
enum Step {
    Rest,
    Move { by: i32, mark: char },
}

#[inline(never)]
fn take(step: &Step, name: &str, sizes: &Vec<u16>, limit: Option<u8>) {
    std::hint::black_box((step, name, sizes, limit));
}

fn main() {
    take(&Step::Move { by: -4, mark: 'é' }, "north", &vec![1, 2], Some(9));
    take(&Step::Rest, "", &vec![], None);
}
