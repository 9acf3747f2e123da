// A server on loopback with its own clients. After a line of input it serves 2,000 requests, and logs each one's id, task
// and duration. Two are slow.
use std::future::Future;
use std::hint::black_box;
use std::pin::Pin;
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const REQUESTS: u64 = 2000;
const CLIENTS: u64 = 8;

#[inline(never)]
fn work(id: u64, piece: u64) {
    black_box((id, piece));
}

async fn handle(id: u64) -> u64 {
    let start = Instant::now();
    work(id, 0);
    tokio::task::yield_now().await;
    work(id, 1);
    if id % 1000 == 500 {
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    work(id, 2);
    println!("{id} {} {}", tokio::task::id(), start.elapsed().as_nanos());
    id
}

async fn serve(mut stream: TcpStream) {
    while let Ok(id) = stream.read_u64().await {
        work(id, 9);
        let call: Pin<Box<dyn Future<Output = u64> + Send>> = black_box(Box::pin(handle(id)));
        let answer = call.await;
        stream.write_u64(answer).await.unwrap();
    }
}

fn main() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(3).enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(async move {
        loop {
            tokio::spawn(serve(listener.accept().await.unwrap().0));
        }
    });
    println!("listening");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    let client = |first| async move {
        let mut stream = TcpStream::connect(address).await.unwrap();
        for id in (first..=REQUESTS).step_by(CLIENTS as usize) {
            stream.write_u64(id).await.unwrap();
            assert_eq!(stream.read_u64().await.unwrap(), id);
        }
    };
    for client in (1..=CLIENTS).map(|first| runtime.spawn(client(first))).collect::<Vec<_>>() {
        runtime.block_on(client).unwrap();
    }
}
