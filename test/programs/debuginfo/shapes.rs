use std::hint::black_box;

pub enum Shape {
    Point,
    Circle(u32),
    Rectangle { width: u8, height: i64 },
}

pub struct Counter {
    count: u64,
}

pub trait Advance {
    fn advance(&mut self, by: u64);
}

impl Counter {
    #[inline(never)]
    fn reset(&mut self, to: u64) {
        self.count = black_box(to);
    }
}

impl Advance for Counter {
    #[inline(never)]
    fn advance(&mut self, by: u64) {
        self.count += black_box(by);
    }
}

#[inline(never)]
fn borrowed(text: &str, numbers: &[u16], letter: char, ratio: f64) {
    black_box((&text, &numbers, &letter, &ratio));
}

#[inline(never)]
fn owned(name: String, list: Vec<i32>, shape: Shape, maybe: Option<u32>) {
    black_box((&name, &list, &shape, &maybe));
}

#[inline(never)]
fn generic<T>(value: T) -> T {
    black_box(value)
}

fn main() {
    #[inline(always)]
    fn nested(value: u8) -> u8 {
        black_box(value)
    }
    let before = nested(4);
    black_box(&before); // after the nested function
    borrowed(black_box("héllo"), black_box(&[1, 2, 3]), black_box('λ'), black_box(0.5));
    owned("one".to_string(), vec![-1, 2], Shape::Point, None);
    owned(String::new(), Vec::new(), Shape::Circle(9), Some(4));
    owned("three".to_string(), vec![3], Shape::Rectangle { width: 2, height: -5 }, Some(0));
    let mut counter = Counter { count: 0 };
    counter.reset(black_box(7));
    counter.advance(black_box(8));
    generic(black_box(1u8));
    generic(black_box(-2i64));
    black_box(counter.count);
}
