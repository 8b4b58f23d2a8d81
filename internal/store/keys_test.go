package store

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A change to any of these would orphan the records of a running deployment.
func TestStoredFormatIsFixed(t *testing.T) {
	t.Parallel()
	require.Equal(t, "tenure:v1:{332}:default:lock:{a}:b", Namespace("default").Locate("{a}:b").Key(Kind{"lock"}, "{a}:b"))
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
