// Async functions of the usual shapes, which the optimiser inlines into their callers. Each call that completes prints its
// function, its id, and the nanoseconds that its body lasted and that it slept within polls.
use std::future::{poll_fn, Future};
use std::hint::black_box;
use std::pin::{pin, Pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

struct Idle;
impl Wake for Idle {
    fn wake(self: Arc<Self>) {}
}

struct Timer(&'static str, u64, Instant, Duration);
impl Timer {
    #[inline(never)]
    fn start(name: &'static str, id: u64) -> Timer {
        println!("begin {name} {id}");
        Timer(name, id, Instant::now(), Duration::ZERO)
    }
    #[inline(never)]
    fn work(&mut self) {
        let began = Instant::now();
        std::thread::sleep(Duration::from_millis(1));
        self.3 += began.elapsed();
    }
    #[inline(never)]
    fn end(&self) {
        println!("end {} {} {} {}", self.0, self.1, self.2.elapsed().as_nanos(), self.3.as_nanos());
    }
}

fn pause() -> impl Future<Output = ()> {
    let mut is_over = false;
    poll_fn(move |_| if std::mem::replace(&mut is_over, true) { Poll::Ready(()) } else { Poll::Pending })
}

async fn at_once(id: u64) -> u64 {
    let mut timer = Timer::start("at_once", id);
    timer.work();
    timer.end();
    id
}

async fn in_loop(id: u64) -> Result<u64, u32> {
    let mut timer = Timer::start("in_loop", id);
    for turn in 0..id % 3 {
        timer.work();
        pause().await;
        if id == 5 {
            timer.end();
            return Err(turn as u32);
        }
    }
    timer.work();
    timer.end();
    Ok(id)
}

struct Store(u64);
impl Store {
    async fn method(&self, id: u64) -> u64 {
        let mut timer = Timer::start("method", id);
        pause().await;
        timer.work();
        pause().await;
        timer.end();
        id + self.0
    }
}

trait Source {
    fn boxed(&self, id: u64) -> Pin<Box<dyn Future<Output = u64> + '_>>;
}
impl Source for Store {
    fn boxed(&self, id: u64) -> Pin<Box<dyn Future<Output = u64> + '_>> {
        Box::pin(async move {
            let timer = Timer::start("boxed", id);
            pause().await;
            timer.end();
            id + self.0
        })
    }
}

async fn generic<T: Into<u64>>(id: T) {
    let timer = Timer::start("generic", id.into());
    pause().await;
    timer.end();
}

async fn outer(id: u64, store: &Store) -> u64 {
    let timer = Timer::start("outer", id);
    let mut sum = at_once(id).await;
    for inner in 3 * id..3 * id + 3 {
        sum += in_loop(inner).await.unwrap_or(0);
    }
    sum += store.method(id).await + black_box(store as &dyn Source).boxed(id).await;
    generic(id as u8).await;
    generic(id as u32 + 100).await;
    timer.end();
    sum
}

#[inline(never)]
fn run(id: u64, most_polls: u64, waker: &Waker) {
    let store = Store(black_box(7));
    let mut future = pin!(outer(id, &store));
    for _ in 0..most_polls {
        if let Poll::Ready(sum) = future.as_mut().poll(&mut Context::from_waker(waker)) {
            black_box(sum);
            return;
        }
        println!("pause");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[inline(never)]
async fn polled_once(id: u64) {
    black_box(id);
    pause().await;
    black_box(id + 1);
}

fn main() {
    let waker = Arc::new(Idle).into();
    black_box(pin!(polled_once(black_box(1))).poll(&mut Context::from_waker(&waker)).is_ready());
    // The first is dropped half way, and the others come to lie where it did.
    for (id, most_polls) in black_box([(9, 2), (1, 99), (2, 99)]) {
        run(id, most_polls, &waker);
    }
}
