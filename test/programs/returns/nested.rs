// Each function's first act is to await the next, so their inlined polls begin together.
use std::{future::Future, pin::Pin, sync::Arc, task::*};

struct Yield(bool);

impl Future for Yield {
    type Output = ();
    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if self.0 {
            return Poll::Ready(());
        }
        self.0 = true;
        Poll::Pending
    }
}

struct Idle;

impl Wake for Idle {
    fn wake(self: Arc<Self>) {}
}

async fn inner(id: u32) {
    Yield(false).await;
    println!("inner {id}");
}

async fn middle(id: u32) {
    inner(id).await;
    println!("middle {id}");
}

async fn outer(id: u32) {
    middle(id).await;
    println!("outer {id}");
}

fn main() {
    let mut future: Pin<Box<dyn Future<Output = ()>>> = std::hint::black_box(Box::pin(outer(1)));
    let waker = Waker::from(Arc::new(Idle));
    while future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {}
}
