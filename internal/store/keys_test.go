package store

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A change to any of these would orphan the records of a running deployment.
func TestStoredFormatIsFixed(t *testing.T) {
	t.Parallel()
	require.Equal(t, "tenure:v1:{332}:default:lock:{a}:b", Namespace("default").Locate("{a}:b").Key("lock", "{a}:b"))
	require.Equal(t, "-ko1D1kGAh4nssrxlAkxnhYGz2jKd2JMVuoZFo4VayU", Hash("a", "b"))
	require.Len(t, Hash(), HashLength)
	require.Len(t, ID(), IDLength)
	require.Len(t, NewSecret(), SecretLength)
	require.NotEqual(t, Hash("ab", ""), Hash("a", "b"))
}

func TestNamespaceCannotSpellAKeyOrAPattern(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"", "a:b", "a}", "{a", "a*", "a b", "é", strings.Repeat("a", 65)} {
		_, err := ParseNamespace(name)
		require.ErrorContains(t, err, "namespace must be", name)
	}
	_, err := ParseNamespace("Team-1.pay_ments")
	require.NoError(t, err)
}

func TestSealOpensOnlyWithItsRequestID(t *testing.T) {
	t.Parallel()
	sealed := string(RequestID("right").Seal("secret"))
	require.NotContains(t, sealed, "secret")
	secret, err := RequestID("right").Unseal(sealed)
	require.NoError(t, err)
	require.Equal(t, "secret", secret)
	_, err = RequestID("wrong").Unseal(sealed)
	require.Error(t, err)
}

func TestDurationsRoundUpWithinTheirRange(t *testing.T) {
	t.Parallel()
	for given, want := range map[time.Duration]time.Duration{
		99*time.Millisecond + 1: 100 * time.Millisecond,
		time.Second + 1:         time.Second + time.Millisecond,
		Day:                     Day,
	} {
		got, err := LeaseTTL.Check("ttl", &given)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, given := range []time.Duration{-1 << 63, -1, 0, 99 * time.Millisecond, Day + 1, 1<<63 - 1} {
		_, err := LeaseTTL.Check("ttl", &given)
		require.ErrorContains(t, err, "ttl must be 100ms to 24h")
	}
}
