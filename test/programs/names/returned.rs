// Returns values of many types from functions of several kinds, and prints each. Structs have small letters, so that
// every capitalised word of the output is a variant.
#![allow(dead_code, non_camel_case_types, improper_ctypes_definitions)]
use std::hint::black_box as hide;

#[derive(Debug)] struct three { a: u32, b: u32, c: u32 }
#[derive(Debug)] struct pair { a: i32, b: i32 }
#[derive(Debug)] struct floats { x: f32, y: f32 }
#[derive(Debug)] struct point { x: f32, y: f32, z: f32 }
#[derive(Debug)] struct mixed { a: u8, b: f64 }
#[derive(Debug)] struct color { r: u8, g: u8, b: u8 }
#[derive(Debug)] struct meters(f64);
#[derive(Debug)] struct id(u32);
#[derive(Debug)] struct nested { inner: pair }
#[derive(Debug)] struct order { id: u64, name: String, price: f64 }
#[derive(Debug)] #[repr(C)] struct c_pair { a: u32, b: u32 }
#[derive(Debug)] #[repr(C)] struct c_three { a: u32, b: u32, c: u32 }
#[derive(Debug)] #[repr(C)] struct c_float(f64);
#[derive(Debug)] #[repr(C)] struct c_id(u32);
#[derive(Debug)] #[repr(C)] struct c_word(u64);
#[derive(Debug, Clone, Copy)] #[repr(C, packed)] struct packed { a: u8, b: u32 }
#[derive(Debug)] #[repr(align(16))] struct aligned { a: u32, b: u32 }
#[derive(Debug)] enum Level { Low, Middle, High }
#[derive(Debug)] enum Small { Byte(u8), Word(u32), Neither }
#[derive(Debug)] enum Number { Whole(u64), Real(f64) }
#[derive(Debug)] enum Shape { Dot, Line(u32, u32) }
#[derive(Debug)] #[repr(u8)] enum Coded { Three(u8) = 3, Six(u8) = 6 }
#[derive(Debug)] enum Refusal { NotFound(u64), Denied { user: String } }

macro_rules! cases {
    ($($name:ident $($abi:literal)?: $type:ty = |$n:ident| $value:expr;)*) => {
        mod direct { use super::*; $(#[inline(never)] pub $(extern $abi)? fn $name($n: u64) -> $type { hide(line!()); hide(stringify!($name)); $value })* }
        mod pointed { use super::*; $(#[inline(never)] pub $(extern $abi)? fn $name($n: u64) -> $type { hide(concat!(stringify!($name), "*")); $value })* }
        fn main() {
            for n in 1..=3 {$(
                println!("direct::{} {:?}", stringify!($name), direct::$name(hide(n)));
                println!("pointed::{} {:?}", stringify!($name), hide(pointed::$name as $(extern $abi)? fn(u64) -> $type)(n));
            )*}
        }
    };
}

cases! {
    flag: bool = |n| n == 2;
    wide: u128 = |n| (n as u128) << 70 | 5;
    negative_wide: i128 = |n| -((n as i128) << 66);
    wide_option: Option<u128> = |n| (n > 1).then(|| (n as u128) << 80);
    level: Level = |n| match n { 1 => Level::Low, 2 => Level::Middle, _ => Level::High };
    bytes: [u8; 3] = |n| [n as u8, 7, 9];
    halves: [u32; 2] = |n| [n as u32, 8];
    words: [u64; 2] = |n| [n, n + 10];
    four_words: [u64; 4] = |n| [n, n + 1, n + 2, n + 3];
    singles: [f32; 2] = |n| [n as f32 + 0.5, n as f32 * 1.25 + 0.125];
    two_flags: (bool, bool) = |n| (n == 1, n == 2);
    tuple: (u8, u16, u32) = |n| (n as u8, 300, 70000);
    long_tuple: (u32, u32, u64) = |n| (n as u32, 2, n << 40);
    three_words: (u64, u64, u64) = |n| (n, n * 2, n * 3);
    reals: (f64, f32) = |n| (n as f64 + 0.5, n as f32 + 0.25);
    of_three: three = |n| three { a: n as u32, b: 20, c: 30 };
    of_pair: pair = |n| pair { a: n as i32, b: -(n as i32) };
    of_floats: floats = |n| floats { x: n as f32 + 0.5, y: n as f32 + 0.25 };
    of_point: point = |n| point { x: n as f32 + 0.5, y: 1.5, z: 2.5 };
    of_mixed: mixed = |n| mixed { a: n as u8, b: n as f64 + 0.5 };
    of_color: color = |n| color { r: n as u8, g: 2, b: 250 };
    of_meters: meters = |n| meters(n as f64 + 0.5);
    of_id: id = |n| id(n as u32 + 4);
    of_ids: (id, u32) = |n| (id(n as u32), n as u32 * 9);
    optional_id: Option<id> = |n| (n > 1).then(|| id(n as u32));
    of_nested: nested = |n| nested { inner: pair { a: n as i32, b: n as i32 * 7 } };
    of_order: order = |n| order { id: n, name: format!("order {n}"), price: 2.5 };
    of_c_pair: c_pair = |n| c_pair { a: n as u32, b: n as u32 * 5 };
    of_c_float: c_float = |n| c_float(n as f64 + 0.5);
    of_c_ids: (c_id, u32) = |n| (c_id(n as u32), n as u32 * 9);
    of_c_words: (c_word, u64) = |n| (c_word(n), n * 9);
    of_packed: packed = |n| packed { a: n as u8, b: 100000 };
    of_aligned: aligned = |n| aligned { a: n as u32, b: 6 };
    foreign_pair "C": c_pair = |n| c_pair { a: n as u32, b: n as u32 * 5 };
    foreign_three "C": c_three = |n| c_three { a: n as u32, b: 5, c: n as u32 * 6 };
    foreign_float "C": c_float = |n| c_float(n as f64 + 0.5);
    small: Small = |n| match n { 1 => Small::Byte(n as u8), 2 => Small::Word(70000), _ => Small::Neither };
    number: Number = |n| if n == 1 { Number::Whole(n) } else { Number::Real(n as f64 + 0.5) };
    shape: Shape = |n| if n == 1 { Shape::Dot } else { Shape::Line(n as u32, 4) };
    coded: Coded = |n| if n == 1 { Coded::Three(n as u8) } else { Coded::Six(n as u8) };
    optional_flag: Option<bool> = |n| (n > 1).then(|| n == 2);
    optional_char: Option<u16> = |n| (n > 1).then(|| n as u16 * 1000);
    optional_real: Option<f64> = |n| (n > 1).then(|| n as f64 + 0.5);
    optional_option: Option<Option<u32>> = |n| (n > 1).then(|| (n > 2).then(|| n as u32));
    optional_pair: Option<(u32, u32)> = |n| (n > 1).then(|| (n as u32, 8));
    optional_text: Option<&'static str> = |n| "ab".get(n as usize..);
    optional_string: Option<String> = |n| (n > 1).then(|| n.to_string() + " left");
    string: String = |n| format!("text {n}");
    vector: Vec<u16> = |n| (0..n as u16).collect();
    slice: &'static [u32] = |n| &[5, 6, 7][..n as usize];
    signs: Result<u32, i32> = |n| if n > 1 { Ok(n as u32) } else { Err(-(n as i32)) };
    sizes: Result<u64, u32> = |n| if n > 1 { Ok(n) } else { Err(n as u32) };
    narrow: Result<u8, bool> = |n| if n > 1 { Ok(n as u8 + 100) } else { Err(n == 1) };
    unit_or_text: Result<(), &'static str> = |n| if n > 1 { Ok(()) } else { Err(&"refused"[n as usize..]) };
    level_error: Result<u32, Level> = |n| if n > 1 { Ok(n as u32) } else { Err(Level::High) };
    polled: std::task::Poll<Result<u32, u8>> = |n| if n > 1 { std::task::Poll::Ready(Ok(n as u32)) } else { std::task::Poll::Pending };
    infallible: Result<u32, std::convert::Infallible> = |n| Ok(n as u32);
    checked: Result<String, Refusal> = |n| match n {
        1 => Ok("granted".into()),
        2 => Err(Refusal::Denied { user: "guest".into() }),
        _ => Err(Refusal::NotFound(n)),
    };
}
