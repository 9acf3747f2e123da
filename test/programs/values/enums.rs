// Passes Rust's texts, containers and enums to functions of their own.
#![allow(dead_code)]
use std::hint::black_box;
use std::rc::Rc;
use std::sync::atomic::AtomicU32;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub enum Color {
    Red,
    Green,
}

pub enum Command {
    Quit,
    Move { x: i32, y: i32 },
    Write(String),
    Paint(Color, u8),
}

pub struct Order {
    id: u64,
    name: String,
    tags: Vec<&'static str>,
    note: Option<String>,
    parent: Option<Box<u32>>,
}

static mut OPENED: u32 = 9;
static VISITORS: AtomicU32 = AtomicU32::new(12);

#[inline(never)]
pub fn texts(n: usize, text: &str, owned: &String, letter: char) {
    black_box((n, text, owned, letter));
}

#[inline(never)]
pub fn holds(slice: &[i16], numbers: &Vec<u32>, names: &Vec<String>, order: &Order, pair: &(u8, f64)) {
    black_box((slice, numbers, names, order, pair));
}

#[inline(never)]
pub fn optional(n: usize, number: Option<u32>, text: Option<&str>, outcome: &Result<i64, Color>) {
    black_box((n, number, text, outcome));
}

#[inline(never)]
pub fn obey(n: usize, command: &Command) {
    black_box((n, command));
}

#[inline(never)]
pub fn shares(counted: &Rc<(u8, u64)>, atomic: &Arc<String>) {
    black_box((counted, atomic));
}

fn main() {
    shares(black_box(&Rc::new((1, 2))), black_box(&Arc::new("shared".into())));
    black_box((std::ptr::addr_of_mut!(OPENED), &VISITORS));
    for (n, text) in ["bob", "größe", ""].iter().enumerate() {
        texts(black_box(n), black_box(text), black_box(&text.repeat(2)), black_box('é'));
    }
    let order = Order { id: 7, name: "bob".into(), tags: vec!["new", "paid"], note: Some("soon".into()), parent: None };
    let names = vec!["a".to_string(), "bc".to_string()];
    holds(black_box(&[-1, 2]), black_box(&vec![3, 4, 5]), black_box(&names), black_box(&order), black_box(&(6, 7.5)));
    optional(black_box(0), black_box(Some(5)), black_box(None), black_box(&Ok(-3)));
    optional(black_box(1), black_box(None), black_box(Some("here")), black_box(&Err(Color::Green)));
    let commands =
        [Command::Quit, Command::Move { x: 1, y: -2 }, Command::Write("hi".into()), Command::Paint(Color::Red, 9)];
    for (n, command) in commands.iter().enumerate() {
        obey(black_box(n), black_box(command));
    }
}
