package main

//go:noinline
func serve(path string, view []byte) int {
	return len(path) + len(view)
}

func main() {
	for _, path := range []string{"/api/users/a-name-too-long-to-be-small.json", "/index", ""} {
		serve(path, []byte(path)[:min(len(path), 4)])
	}
}
