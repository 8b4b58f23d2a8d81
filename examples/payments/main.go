// Payments charges each order once, although its workers are duplicated and killed.
//
// With a Tenure server running, start the stand-in card gateway, and then pay for one order three times:
//
//	go run -C examples ./payments gateway
//	go run -C examples ./payments pay -order 981 -cents 1999 -crash   # charges, and dies before Tenure hears of it
//	go run -C examples ./payments pay -order 981 -cents 1999          # takes over; the gateway knows the key
//	go run -C examples ./payments pay -order 981 -cents 1999          # gets the stored receipt; the gateway is not called
package main

import (
	"errors"
	"log"
	"os"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	commands := map[string]func([]string) error{"gateway": serveGateway, "pay": pay}
	if len(args) == 0 || commands[args[0]] == nil {
		return errors.New("usage: payments gateway|pay [flags]")
	}
	return commands[args[0]](args[1:])
}
