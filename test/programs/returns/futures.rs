// Two futures are polled by turns, each poll on a new thread. Prints each call's id and nanoseconds: in all, and asleep in a poll.
use std::future::{poll_fn, Future};
use std::hint::black_box;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::time::{Duration, Instant};

struct Idle;
impl Wake for Idle {
    fn wake(self: Arc<Self>) {}
}

async fn fetch(id: u64, name: &'static str) -> u64 {
    let (start, mut polls, mut busy) = (Instant::now(), 0, Duration::ZERO);
    poll_fn(|_| {
        let began = Instant::now();
        std::thread::sleep(Duration::from_millis(2));
        busy += began.elapsed();
        polls += 1;
        if polls < 3 + id { Poll::Pending } else { Poll::Ready(()) }
    })
    .await;
    println!("{id} {} {}", start.elapsed().as_nanos(), busy.as_nanos());
    id + name.len() as u64
}

fn main() {
    let mut futures: Vec<Pin<Box<dyn Future<Output = u64> + Send>>> =
        black_box(vec![Box::pin(fetch(0, "abc")), Box::pin(fetch(1, "hello"))]);
    while !futures.is_empty() {
        futures.retain_mut(|future| {
            let poll = || future.as_mut().poll(&mut Context::from_waker(&Arc::new(Idle).into())).is_pending();
            std::thread::scope(|scope| scope.spawn(poll).join().unwrap())
        });
        std::thread::sleep(Duration::from_millis(10));
    }
}
