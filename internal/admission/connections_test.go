package admission

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tenure-dev/tenure/internal/fair"
	"github.com/tenure-dev/tenure/internal/store"
)

type socket struct {
	net.Conn
	closed bool
}

func (s *socket) Close() error                   { s.closed = true; return nil }
func (s *socket) Write(data []byte) (int, error) { return len(data), nil }

// connect opens a connection and makes a call on it. The namespace is empty for a call without a key.
func connect(t *testing.T, cs *Connections, namespace store.Namespace) *Connection {
	conn, _, err := cs.Track(insecure.NewCredentials()).ServerHandshake(&socket{})
	require.NoError(t, err)
	c := conn.(*Connection)
	require.NoError(t, c.begin(namespace))
	return c
}

func closed(c *Connection) bool { return c.socket.(*socket).closed }

func TestNewestConnectionOfTheHeaviestNamespaceMakesRoom(t *testing.T) {
	cs := NewConnections(4)
	light, oldest := connect(t, cs, "light"), connect(t, cs, "heavy")
	connect(t, cs, "heavy")
	newest := connect(t, cs, "heavy")
	for range 10 {
		next := connect(t, cs, "heavy")
		require.True(t, closed(newest))
		newest = next
	}
	require.False(t, closed(connect(t, cs, "another")) || closed(light) || closed(oldest))
	require.Equal(t, 4, cs.Count())
	require.EqualValues(t, 11, cs.Evicted())
}

func TestStrangersMakeRoomForEachOther(t *testing.T) {
	cs := NewConnections(DefaultMaxConnections)
	known, first := connect(t, cs, "shop"), connect(t, cs, "")
	for range maxStrangers {
		require.False(t, closed(first))
		connect(t, cs, "")
	}
	require.True(t, closed(first))
	require.False(t, closed(known))
	require.NoError(t, first.Close())
	require.Equal(t, 1+maxStrangers, cs.Count())
}

func TestStrangerThatIsNotWrittenToCanBeginOnlyAFewCalls(t *testing.T) {
	c := connect(t, NewConnections(1), "")
	for range maxStrangerUnanswered - 1 {
		require.NoError(t, c.begin(""))
	}
	require.ErrorIs(t, c.begin(""), store.ErrOverloaded)
	_, err := c.Write(nil)
	require.NoError(t, err)
	require.NoError(t, c.begin(""))
}

func TestUnreadResponsesEndWithTheirConnection(t *testing.T) {
	budget := fair.NewBudget(1)
	s := &Stream{caller: &store.Caller{}, connection: connect(t, NewConnections(1), "shop")}
	s.caller.Memory.Open(budget, "shop")
	large := s.Keep(maxUnread + 1)
	require.Nil(t, s.Keep(store.Allowance+1))
	require.NotNil(t, s.Keep(store.Allowance), "a renewal's answer")
	require.Equal(t, maxUnread+1+store.Allowance, budget.Total())

	require.NoError(t, s.connection.Close())
	large.Release()
	s.Keep(1)
	require.Zero(t, budget.Total())
}
