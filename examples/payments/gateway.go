package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync"
)

const (
	gatewayAddress = "127.0.0.1:7480"
	// creditLimit is the most cents that the card accepts in one charge.
	creditLimit = 100_000
)

// gateway stands in for a card processor. Like real ones, it charges once for each Idempotency-Key. It logs a line
// for every request.
type gateway struct {
	mu      sync.Mutex
	charges map[string]int // numbers, by key
}

func serveGateway(args []string) error {
	flags := flag.NewFlagSet("gateway", flag.ExitOnError)
	address := flags.String("listen", gatewayAddress, "`address` to serve on")
	_ = flags.Parse(args) // It exits on an error.
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	log.Printf("listening on %s", listener.Addr())
	http.Handle("POST /charges", &gateway{charges: map[string]int{}})
	return http.Serve(listener, nil)
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ Cents uint }
	key := r.Header.Get("Idempotency-Key")
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil || key == "" {
		http.Error(w, "a charge needs a JSON body and an Idempotency-Key", http.StatusBadRequest)
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case body.Cents > creditLimit:
		log.Printf("declined %d cents", body.Cents)
		w.WriteHeader(http.StatusPaymentRequired)
		return
	case g.charges[key] != 0:
		log.Printf("recognised charge %d", g.charges[key])
	default:
		g.charges[key] = len(g.charges) + 1
		log.Printf("made charge %d of %d cents", g.charges[key], body.Cents)
	}
	fmt.Fprintf(w, "receipt for charge %d", g.charges[key])
}
