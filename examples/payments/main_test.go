package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

// shop is the example as deployed: Redis, two servers and the gateway.
type shop struct {
	t           *testing.T
	binary      string
	servers     [2]string
	gateway     *rig.Process
	gatewayAddr string
	workers     int
}

func openShop(t *testing.T) *shop {
	url := rig.StartRedis(t, rig.RedisOptions{}).URL()
	s := &shop{t: t, binary: rig.Build(t, "./examples/payments"), gatewayAddr: rig.FreeAddr(t)}
	for i := range s.servers {
		s.servers[i] = rig.StartServer(t, "--redis-timeout", rig.Patience.String(), "--redis", url).Addr
	}
	s.gateway = rig.StartProcess(t, rig.ProcessOptions{Binary: s.binary, Args: []string{"gateway", "-listen", s.gatewayAddr}})
	s.gateway.WaitLine("listening")
	return s
}

// pay starts a worker, on each server in turn.
func (s *shop) pay(order, cents string, flags ...string) *rig.Process {
	s.workers++
	args := []string{"pay", "-server", s.servers[s.workers%2], "-gateway", s.gatewayAddr, "-order", order, "-cents", cents}
	return rig.StartProcess(s.t, rig.ProcessOptions{Binary: s.binary, Args: append(args, flags...)})
}

// close stops the gateway, and returns its line for each request.
func (s *shop) close() []string {
	s.gateway.Kill()
	return strings.Split(strings.TrimSpace(s.gateway.Stderr()), "\n")[1:]
}

func TestWorkerKilledAfterChargingStillChargesOnce(t *testing.T) {
	s := openShop(t)
	doomed := s.pay("981", "1999", "-crash")
	require.Equal(t, -1, doomed.Wait(), "a signal ends it")
	require.Equal(t, "attempt 1: calling the gateway\n", doomed.Output())

	var duplicates []*rig.Process
	for range 4 {
		duplicates = append(duplicates, s.pay("981", "1999", "-claim-ttl", "1m"))
	}
	attempts := ""
	for _, worker := range duplicates {
		require.Zero(t, worker.Wait())
		require.Equal(t, "receipt for charge 1\n", worker.Stdout())
		attempts += worker.Stderr()
	}
	require.Equal(t, "attempt 2: calling the gateway\n", attempts, "one duplicate takes over")

	require.Zero(t, s.pay("982", "1999").Wait())
	require.Equal(t, []string{"made charge 1 of 1999 cents", "recognised charge 1", "made charge 2 of 1999 cents"}, s.close())
}

func TestRefusalsDoNotReachTheGatewayAgain(t *testing.T) {
	s := openShop(t)
	for _, step := range []struct{ cents, complaint string }{
		{"500000", "the card was declined"},
		{"500000", "the card was declined"},
		{"1999", "another fingerprint"},
	} {
		worker := s.pay("981", step.cents, "-claim-ttl", "1m")
		require.Equal(t, 1, worker.Wait())
		require.Contains(t, worker.Stderr(), step.complaint)
	}
	require.Equal(t, []string{"declined 500000 cents"}, s.close())
}
