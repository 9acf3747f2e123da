package main

import (
	"net"
	"net/netip"
	"os"
)

type Peer struct {
	Short, Long, Six, None net.IP
	A, B, Zoned, Zero      netip.Addr
	Port                   netip.AddrPort
	Hooks                  []func() int
}

func plain() int { return 1 }

//go:noinline
func look(it *Peer, hook func() int) int { return len(it.Short) + hook() }

func main() {
	count := len(os.Args)
	closure := func() int { return count }
	look(&Peer{
		Short: net.ParseIP("10.0.0.200").To4(), Long: net.ParseIP("10.0.0.201"), Six: net.ParseIP("2001:db8::42"),
		A: netip.MustParseAddr("192.0.2.1"), B: netip.MustParseAddr("2001:db8::1:2"),
		Zoned: netip.MustParseAddr("fe80::1%eth0"), Port: netip.MustParseAddrPort("127.0.0.1:8080"),
		Hooks: []func() int{plain, nil, closure},
	}, closure)
}
