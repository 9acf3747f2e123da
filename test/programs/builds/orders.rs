struct Order {
    id: u64,
    name: String,
}

#[inline(never)]
fn ship(order: &Order, count: u32) -> u64 {
    std::hint::black_box(order).id * u64::from(count) + order.name.len() as u64
}

fn main() {
    for id in 1..3 {
        let order = Order { id, name: format!("crate {id}") };
        println!("{}", ship(&order, std::hint::black_box(10)));
    }
}
