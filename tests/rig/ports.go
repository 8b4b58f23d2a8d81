package rig

import (
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
	"testing"
)

const loopback = "127.0.0.1"

// The range lies below the ephemeral ports of Linux and macOS, so no outgoing
// connection or listener on port 0 can take a port while its process is down.
const firstPort, lastPort = 12000, 32000

// FreeAddr reserves a loopback TCP address until the test ends. Nothing listens
// on it, and no other test, in this process or another, is given the same one.
func FreeAddr(t testing.TB) string {
	t.Helper()
	return addrOf(freePort(t))
}

// freePort holds the UDP port of the same number as its reservation: a lock
// that all processes see and that the kernel frees however the test ends.
func freePort(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := firstPort + rand.IntN(lastPort-firstPort)
		reservation, err := net.ListenPacket("udp4", addrOf(port))
		if err != nil {
			continue
		}
		if canBind(port) {
			t.Cleanup(func() { _ = reservation.Close() })
			return port
		}
		_ = reservation.Close()
	}
	t.Fatalf("no free port from %d to %d", firstPort, lastPort)
	return 0
}

// canBind avoids net.Listen because a child forked by a parallel test would
// keep a copy of that listener, and so the port, until its exec.
func canBind(port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Close(fd) }()
	return syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}

func addrOf(port int) string {
	return net.JoinHostPort(loopback, strconv.Itoa(port))
}
