use std::net::{IpAddr, SocketAddr};

struct Peer {
    hosts: [IpAddr; 2],
    ends: [SocketAddr; 2],
    hooks: Vec<fn() -> u32>,
}

fn plain() -> u32 {
    1
}

#[inline(never)]
fn look(it: &Peer) {
    println!("{:?} {:?} {}", it.hosts, it.ends, it.hooks[0]());
}

fn main() {
    look(&Peer {
        hosts: ["10.0.0.200", "2001:db8::42"].map(|it| it.parse().unwrap()),
        ends: ["127.0.0.1:8080", "[::1]:443"].map(|it| it.parse().unwrap()),
        hooks: vec![plain],
    });
}
