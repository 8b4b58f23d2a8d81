package admission

import (
	"container/list"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/peer"

	"github.com/tenure-dev/tenure/internal/store"
)

// gRPC queues an answer for each call, even if the client has stopped reading its socket. These bound the calls that may
// begin on a connection while the server has written nothing to it.
const (
	maxUnanswered         = 1 << 16
	maxStrangerUnanswered = 32
)

var errUnanswered = fmt.Errorf("%w: the client does not read its connection", store.ErrOverloaded)

// Connection is one caller's connection, as gRPC uses it.
type Connection struct {
	net.Conn          // with TLS, if the server has that
	socket   net.Conn // without
	all      *Connections

	// The mutex of all guards these.
	namespace store.Namespace
	entry     *list.Element

	claimed    atomic.Bool
	unanswered atomic.Int64 // calls that have begun since the last write

	mu          sync.Mutex
	unread      map[*Parcel]struct{} // nil once closed
	unreadTotal int
}

// address lets a call find its Connection, of which gRPC shows it only the addresses.
type address struct {
	net.Addr
	connection *Connection
}

// RemoteAddr implements net.Conn.
func (c *Connection) RemoteAddr() net.Addr { return address{c.Conn.RemoteAddr(), c} }

func connectionOf(ctx context.Context) *Connection {
	p, _ := peer.FromContext(ctx)
	return p.Addr.(address).connection
}

// begin admits a call. The first that has a key, and so a namespace, claims the connection.
func (c *Connection) begin(namespace store.Namespace) error {
	if namespace != "" && !c.claimed.Swap(true) {
		c.all.claim(c, namespace)
	}
	if n := c.unanswered.Add(1); n > maxUnanswered || n > maxStrangerUnanswered && !c.claimed.Load() {
		return errUnanswered
	}
	return nil
}

// Write implements net.Conn.
func (c *Connection) Write(data []byte) (int, error) {
	defer c.unanswered.Store(0)
	return c.Conn.Write(data)
}

// Close implements net.Conn. gRPC drops some of the responses that it still has without a word, so they are released here.
func (c *Connection) Close() error {
	c.all.remove(c)
	c.mu.Lock()
	for p := range c.unread {
		p.memory.Close()
	}
	c.unread, c.unreadTotal = nil, 0
	c.mu.Unlock()
	return c.Conn.Close()
}

func (c *Connection) add(p *Parcel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unread == nil {
		p.memory.Close()
		return
	}
	c.unread[p] = struct{}{}
	c.unreadTotal += p.size
}

func (c *Connection) remove(p *Parcel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.unread[p]; ok {
		delete(c.unread, p)
		c.unreadTotal -= p.size
	}
}

func (c *Connection) unreadBytes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unreadTotal
}
