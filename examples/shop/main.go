// Shop is a small web shop that keeps all of its coordination in Tenure: views, stock, a limit for each user, a cached
// product, a kill switch, short links, an idempotent checkout, login sessions and a password reset.
//
//	go run ./cmd/tenure serve &
//	go run -C examples ./shop &
//	curl localhost:8080/products/tea
//	curl localhost:8080/signup -d user=ada -d password=first -c cookies
//	curl localhost:8080/checkout -d product=tea -H 'Idempotency-Key: order-1' -b cookies   # twice: one order
//	curl localhost:8080/links -d product=tea -b cookies
//	go run ./cmd/tenure flag set checkout-closed on
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/tenure-dev/tenure/client"
)

func main() {
	server := flag.String("server", "127.0.0.1:7400", "Tenure's addresses, with commas between them")
	listen := flag.String("listen", "127.0.0.1:8080", "the shop's address")
	flag.Parse()
	log.Fatal(run(context.Background(), *server, *listen))
}

func run(ctx context.Context, server, listen string) error {
	tenure, err := client.New(server, client.Config{})
	if err != nil {
		return err
	}
	defer tenure.Close()
	s, err := openShop(ctx, tenure)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return err
	}
	fmt.Println("open at http://" + listener.Addr().String())
	return (&http.Server{Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}
