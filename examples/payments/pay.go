package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/tenure-dev/tenure/client"
)

// pay is a worker. Any number of them can be given the same order, at once or in turn.
func pay(args []string) error {
	flags := flag.NewFlagSet("pay", flag.ExitOnError)
	var (
		server   = flags.String("server", "127.0.0.1:7400", "`addresses` of Tenure, with commas between them")
		gateway  = flags.String("gateway", gatewayAddress, "`address` of the card gateway")
		order    = flags.String("order", "", "`id` of the order (required)")
		cents    = flags.Uint("cents", 0, "`amount` to charge (required)")
		claimTTL = flags.Duration("claim-ttl", 5*time.Second, "how long duplicates wait if this worker dies")
		crash    = flags.Bool("crash", false, "be killed between the charge and its completion")
	)
	if _ = flags.Parse(args); *order == "" || *cents == 0 || flags.NArg() > 0 {
		return errors.New("usage: payments pay -order ID -cents AMOUNT [flags]")
	}
	tenure, err := client.New(*server, client.Config{})
	if err != nil {
		return err
	}
	defer tenure.Close()

	body := fmt.Appendf(nil, `{"cents":%d}`, *cents)
	options := client.OnceOptions{Fingerprint: body, ClaimTTL: *claimTTL}
	receipt, err := tenure.Once(context.Background(), "charge/"+*order, options,
		func(ctx context.Context, attempt client.Attempt) ([]byte, error) {
			log.Printf("attempt %d: calling the gateway", attempt.Number)
			receipt, err := charge(ctx, *gateway, attempt.DownstreamKey, body)
			if err == nil && *crash {
				die()
			}
			return receipt, err
		})
	if errors.Is(err, client.ErrNotRecorded) {
		log.Print(err) // The card was charged and the receipt is good, so the order goes ahead.
	} else if err != nil {
		return err
	}
	fmt.Printf("%s\n", receipt)
	return nil
}

// charge passes the attempt's key on. That is what makes a takeover safe: Tenure cannot know whether a dead worker
// reached the gateway, but the gateway does.
func charge(ctx context.Context, gateway, key string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+gateway+"/charges", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Idempotency-Key", key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode == http.StatusOK:
		return answer, nil
	case resp.StatusCode == http.StatusPaymentRequired:
		return nil, client.Final(errors.New("the card was declined"))
	}
	return nil, fmt.Errorf("the gateway answered %s", resp.Status)
}

// die ends the process with SIGKILL, so that nothing deferred runs.
func die() {
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Kill()
	}
	if err != nil {
		log.Fatal(err)
	}
	select {}
}
