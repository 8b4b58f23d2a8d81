package main

import (
	"cmp"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatItTakesToListenBeyondLoopback(t *testing.T) {
	const redis, tls = "--redis=URL ", "--tls-cert=C --tls-key=K "
	for args, allowed := range map[string]bool{
		"":                                false,
		"--insecure":                      false,
		tls + "--keys-file=F":             false,
		"--dev":                           true,
		redis:                             false,
		redis + "--dev":                   false,
		redis + tls:                       false,
		redis + "--keys-file=F":           false,
		redis + "--insecure":              true,
		redis + tls + "--keys-file=F":     true,
		redis + tls + "--tls-client-ca=A": true,
	} {
		var o serveOptions
		flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
		o.addFlags(flags)
		require.NoError(t, flags.Parse(strings.Fields(args)))
		o.Logger = slog.New(slog.DiscardHandler)
		for _, ip := range []net.IP{nil, net.IPv4zero, net.IPv6unspecified, net.IPv4(192, 0, 2, 1)} {
			assert.Equal(t, allowed, o.checkExposure(ip) == nil, "%q on %v", args, ip)
		}
		assert.NoError(t, o.checkExposure(net.IPv6loopback))
		assert.NoError(t, o.checkExposure(net.IPv4(127, 0, 0, 1)))
	}
}

func TestEveryFlagOfEveryCommandHasAVariable(t *testing.T) {
	root := newRootCommand()
	samples := map[string]string{"duration": "1s", "level": "warn"}
	for commands := root.Commands(); len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		cmd := commands[0]
		require.Nil(t, cmd.PersistentPreRunE, "%s would hide the hook that reads the variables", cmd.CommandPath())
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			t.Run(cmd.CommandPath()+" --"+flag.Name, func(t *testing.T) {
				kind, _ := pflag.UnquoteUsage(flag)
				t.Setenv("TENURE_"+strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")), cmp.Or(samples[kind], "1"))
				require.NoError(t, root.PersistentPreRunE(cmd, nil))
				require.True(t, flag.Changed)
			})
		})
	}
}
