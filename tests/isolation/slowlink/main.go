// Command slowlink forwards TCP connections to a target. From SIGUSR1 on, all that the target sends arrives late.
//
// The rig's proxy can do that too, but it runs inside the test, where a flood would add delays of its own.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

var slowed atomic.Bool

func main() {
	listen, target := flag.String("listen", "", "the address to listen on"), flag.String("target", "", "the address to forward to")
	delay := flag.Duration("delay", 0, "how late replies arrive")
	flag.Parse()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		<-signals
		slowed.Store(true)
		fmt.Println("slowed")
	}()

	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening")
	for {
		client, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go forward(client, *target, *delay)
	}
}

// chunk is part of a reply, on its way to the client.
type chunk struct {
	data []byte
	due  time.Time
}

func forward(client net.Conn, addr string, delay time.Duration) {
	defer client.Close()
	target, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(target, client)
		_ = target.Close()
	}()
	// Replies are read apart from their delivery, so that their delays overlap and do not add up.
	chunks := make(chan chunk, 4096)
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 64<<10); ; {
			n, err := target.Read(buffer)
			if err != nil {
				return
			}
			c := chunk{data: append([]byte(nil), buffer[:n]...)}
			if slowed.Load() {
				c.due = time.Now().Add(delay)
			}
			chunks <- c
		}
	}()
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		_, _ = client.Write(c.data) // A closed client ends the copy above, and that ends the reader.
	}
}
