use std::io::{self, Read};
use std::rc::{Rc, Weak};
use std::sync::Arc;

trait Shape { fn area(&self) -> usize; }
struct Circle { radius: usize }
struct Named(String);
#[repr(align(64))]
struct Wide { side: u8 }

impl Shape for Circle { fn area(&self) -> usize { self.radius } }
impl Shape for Named { fn area(&self) -> usize { self.0.len() } }
impl Shape for Wide { fn area(&self) -> usize { self.side as usize } }

#[inline(never)]
fn look(borrowed: &dyn Shape, boxed: &Vec<Box<dyn Shape + Send>>, counted: &Rc<dyn Shape>, shared: &Arc<dyn Shape>) {
    println!("{}", borrowed.area() + boxed[0].area() + counted.area() + shared.area());
}

#[inline(never)]
fn follow(links: &Vec<Weak<String>>) {
    println!("{}", links.len());
}

#[inline(never)]
fn fail(errors: &Vec<io::Error>) {
    println!("{:?}", errors);
}

fn main() {
    let boxed: Vec<Box<dyn Shape + Send>> = vec![Box::new(Named("ring".into())), Box::new(Circle { radius: 2 })];
    look(&Circle { radius: 1 }, &boxed, &(Rc::new(Circle { radius: 3 }) as _), &(Arc::new(Wide { side: 4 }) as _));
    let [kept, gone] = ["kept", "gone"].map(|it| Rc::new(it.to_string()));
    let links = vec![Rc::downgrade(&kept), Rc::downgrade(&gone), Weak::new()];
    drop(gone);
    follow(&links);
    let short = io::empty().read_exact(&mut [0]).unwrap_err();
    let own = io::Error::new(io::ErrorKind::Other, std::fmt::Error);
    let text = io::Error::new(io::ErrorKind::Other, "boom");
    fail(&vec![io::Error::from_raw_os_error(2), io::ErrorKind::TimedOut.into(), short, own, text]);
}
