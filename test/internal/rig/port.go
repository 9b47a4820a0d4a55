package rig

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"syscall"
)

// Linux and macOS hand out no port in this range unless they are asked for it by number.
const firstPort, ports = 20000, 12000

// lastingAddr returns a free address on loopback for a server that will be killed and started
// again. A port that the kernel had picked could go to another program in between.
func lastingAddr() (*net.TCPAddr, error) {
	for range 100 {
		addr := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: firstPort + rand.IntN(ports)}
		listener, err := net.ListenTCP("tcp", addr)
		if err == nil {
			return addr, listener.Close()
		} else if !errors.Is(err, syscall.EADDRINUSE) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("found no free port from %d to %d", firstPort, firstPort+ports-1)
}
