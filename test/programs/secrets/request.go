package main

type Credentials struct {
	User   string
	Tokens []string
}

type Request struct {
	Path     string
	Header   map[string][]string
	Extra    map[string]any
	Login    Credentials
	Password []byte
}

//go:noinline
func serve(request *Request, password string, user string) int {
	return len(request.Path) + len(password) + len(user)
}

func main() {
	request := &Request{
		Path:     "/cart",
		Header:   map[string][]string{"Authorization": {"Bearer PLANT-1"}, "Accept": {"*/*"}, "X-Api-Key": {"PLANT-2"}},
		Extra:    map[string]any{"password": "PLANT-3", "city": "Lima"},
		Login:    Credentials{"ada", []string{"PLANT-4", "PLANT-5"}},
		Password: []byte("PLANT-6"),
	}
	println(serve(request, "PLANT-7", "ada"))
}
