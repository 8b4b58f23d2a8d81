package admission

import (
	"container/list"
	"net"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/credentials"

	"github.com/tenure-dev/tenure/internal/store"
)

// DefaultMaxConnections is for a process whose limit on open files is higher.
const DefaultMaxConnections = 20_000

// maxStrangers bounds the connections on which no call has shown a key yet.
const maxStrangers = 512

// Connections is a server's callers' connections. It never turns a new one away, because until its first call nobody
// knows whose it is. When there are too many, it closes one of the namespace that has the most.
type Connections struct {
	limit   int
	evicted atomic.Int64

	mu sync.Mutex
	// byNamespace lists each one's connections, oldest first. Those that have shown no key are under the empty name.
	byNamespace map[store.Namespace]*list.List
	count       int
	closed      bool
}

// NewConnections keeps at most limit connections open.
func NewConnections(limit int) *Connections {
	return &Connections{limit: limit, byNamespace: map[store.Namespace]*list.List{}}
}

// Count is how many are open.
func (cs *Connections) Count() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.count
}

// Evicted counts those that were closed to make room.
func (cs *Connections) Evicted() int64 { return cs.evicted.Load() }

// Close cuts off every connection, even one that is still in its handshake, which gRPC's Stop would wait for.
func (cs *Connections) Close() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.closed = true
	for _, connections := range cs.byNamespace {
		for e := connections.Front(); e != nil; e = e.Next() {
			_ = e.Value.(*Connection).socket.Close() // It fails only if it is closed already.
		}
	}
}

// Track wraps a server's credentials, which see each connection first.
func (cs *Connections) Track(security credentials.TransportCredentials) credentials.TransportCredentials {
	return tracker{security, cs}
}

type tracker struct {
	credentials.TransportCredentials
	connections *Connections
}

func (t tracker) ServerHandshake(socket net.Conn) (net.Conn, credentials.AuthInfo, error) {
	c := &Connection{all: t.connections, socket: socket, unread: map[*Parcel]struct{}{}}
	t.connections.add(c)
	secured, info, err := t.TransportCredentials.ServerHandshake(socket)
	if err != nil {
		t.connections.remove(c)
		return nil, nil, err
	}
	c.Conn = secured
	return c, info, nil
}

func (cs *Connections) add(c *Connection) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.closed {
		_ = c.socket.Close()
	}
	if victim := cs.victim(); victim != nil {
		cs.unlist(victim)
		cs.evicted.Add(1)
		_ = victim.socket.Close()
	}
	cs.enlist(c, "")
}

// victim is the connection that must make room for a new one, if any must. The caller holds mu.
func (cs *Connections) victim() *Connection {
	strangers := cs.byNamespace[""]
	heaviest := strangers
	if strangers == nil || strangers.Len() < maxStrangers {
		if cs.count < cs.limit {
			return nil
		}
		for _, connections := range cs.byNamespace {
			if heaviest == nil || connections.Len() > heaviest.Len() {
				heaviest = connections
			}
		}
	}
	// The oldest stranger has had the longest to show a key. A namespace loses its newest connection, because the client
	// that is cut off will come back, and so its established clients are left in peace.
	if heaviest == strangers {
		return strangers.Front().Value.(*Connection)
	}
	return heaviest.Back().Value.(*Connection)
}

func (cs *Connections) remove(c *Connection) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.unlist(c)
}

// claim moves a stranger's connection to a namespace.
func (cs *Connections) claim(c *Connection, namespace store.Namespace) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.unlist(c) {
		cs.enlist(c, namespace)
	}
}

func (cs *Connections) enlist(c *Connection, namespace store.Namespace) {
	if cs.byNamespace[namespace] == nil {
		cs.byNamespace[namespace] = list.New()
	}
	c.namespace, c.entry = namespace, cs.byNamespace[namespace].PushBack(c)
	cs.count++
}

// unlist reports whether the connection was listed.
func (cs *Connections) unlist(c *Connection) bool {
	if c.entry == nil {
		return false
	}
	connections := cs.byNamespace[c.namespace]
	if connections.Remove(c.entry); connections.Len() == 0 {
		delete(cs.byNamespace, c.namespace)
	}
	c.entry = nil
	cs.count--
	return true
}
