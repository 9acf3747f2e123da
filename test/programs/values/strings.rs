#[inline(never)]
fn serve(path: &String, view: &str) -> usize {
    std::hint::black_box(path).len() + std::hint::black_box(view).len()
}

fn main() {
    for path in ["/api/users/a-name-too-long-to-be-small.json", "/index", ""] {
        serve(&path.to_string(), &path[..path.len().min(4)]);
    }
}
