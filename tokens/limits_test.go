package tokens

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/storetest"
)

func (f fixture) crowd(count int) {
	var issues errgroup.Group
	issues.SetLimit(200)
	for range count {
		issues.Go(func() error {
			_, err := f.Issue(f.t.Context(), ns, TokenRequest{Purpose: purpose, Subject: subject, TTL: new(time.Hour)})
			return err
		})
	}
	require.NoError(f.t, issues.Wait())
}

func TestACrowdOfTokensIsReplacedAndRevokedWithItsRecords(t *testing.T) {
	f := start(t)
	records := func() []string { return f.redis.Client.Keys(t.Context(), "*:token:*").Val() }
	f.crowd(100)
	require.True(t, f.live(f.issue(TokenRequest{Subject: subject, Replace: true})))
	require.Len(t, records(), 1)

	f.crowd(store.MaxIndexed - 1)
	revoked, err := f.RevokeAll(t.Context(), ns, purpose, subject, nil)
	require.NoError(t, err)
	require.Equal(t, store.MaxIndexed, revoked)
	require.Empty(t, records())
}

func TestALargeTokenIsNotSpentWithoutMemoryForItsPayload(t *testing.T) {
	f := start(t)
	token, err := f.Issue(t.Context(), ns, TokenRequest{Purpose: purpose, Payload: make([]byte, maxPayload)})
	require.NoError(t, err)
	_, err = f.Consume(storetest.WithMemory(t, maxPayload/2), ns, purpose, token, nil)
	require.ErrorIs(t, err, store.ErrNoMemory)
	contents, err := f.Consume(t.Context(), ns, purpose, token, nil)
	require.NoError(t, err)
	require.Len(t, contents.Payload, maxPayload)
}
