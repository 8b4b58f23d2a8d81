// Package presence knows which members of a group are online: those whose last heartbeat has not expired.
package presence

import (
	"cmp"
	"context"
	"embed"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

const (
	// maxOnline bounds the pause in which Redis frees a group that expires.
	maxOnline = 100_000
	// One script of a listing looks at about as many members as its page lacks, within these bounds. A page takes no more
	// than scriptsPerPage, however many of those members have expired.
	fewestLooks, mostLooks, scriptsPerPage = 100, 400, 5
)

//go:embed *.lua
var sources embed.FS

var (
	heartbeatScript = store.LoadScript(sources, "heartbeat.lua")
	leaveScript     = store.LoadScript(sources, "leave.lua")
	getScript       = store.LoadScript(sources, "get.lua")
	countScript     = store.LoadScript(sources, "count.lua")
	listScript      = store.LoadScript(sources, "list.lua")
	pruneScript     = store.LoadScript(sources, "prune.lua")
)

// The kinds of key.
var (
	expiriesKind = store.NewKind("presence")
	namesKind    = store.NewKind("presence-names")
	absentKind   = store.NewTransientKind("presence-absent")
)

// Manager keeps groups. It is safe for concurrent use.
type Manager struct {
	store   *store.Store
	pruning sync.Map // has the first key of each group that a call is pruning
}

// New makes a Manager.
func New(s *store.Store) *Manager { return &Manager{store: s} }

// Member is one that is online.
type Member struct {
	Name      string
	Remaining time.Duration
}

// Heartbeat puts a member online for ttl from now.
func (m *Manager) Heartbeat(ctx context.Context, ns store.Namespace, group, member string, ttl *time.Duration) error {
	onlineFor, err := validate.LeaseTTL.Check("ttl", ttl)
	if err := cmp.Or(checkMember(group, member), err); err != nil {
		return err
	}
	reply, err := m.runAndPrune(ctx, ns, group, call(heartbeatScript, ns, group, member, onlineFor.Milliseconds(), maxOnline))
	if reply.Status == "limit" {
		return fmt.Errorf("%w: the group has %d members online", store.ErrLimit, maxOnline)
	}
	return err
}

// Leave takes a member offline, and reports whether it was online.
func (m *Manager) Leave(ctx context.Context, ns store.Namespace, group, member string, requestID []byte) (bool, error) {
	id, err := store.ParseRequestID(requestID)
	if err := cmp.Or(checkMember(group, member), err); err != nil {
		return false, err
	}
	leave := call(leaveScript, ns, group, member)
	leave.Receipt, leave.Essential = id.Receipt(ns.Locate(group), "end-presence", member), true
	reply, err := m.store.Run(ctx, leave)
	return reply.Status == "left", err
}

// Get reports whether a member is online, and for how long.
func (m *Manager) Get(ctx context.Context, ns store.Namespace, group, member string) (remaining time.Duration, online bool, err error) {
	if err := checkMember(group, member); err != nil {
		return 0, false, err
	}
	reply, err := m.store.Run(ctx, call(getScript, ns, group, member))
	if reply.Status != "online" {
		return 0, false, err
	}
	return reply.Duration(0), true, nil
}

// Count counts the members that are online.
func (m *Manager) Count(ctx context.Context, ns store.Namespace, group string) (int, error) {
	if err := validate.Name("name", group); err != nil {
		return 0, err
	}
	reply, err := m.runAndPrune(ctx, ns, group, call(countScript, ns, group))
	if err != nil {
		return 0, err
	}
	return int(reply.Int(1)), nil
}

// List gives a page of the members that are online, in byte order, and the token of the next page if there is one.
func (m *Manager) List(ctx context.Context, ns store.Namespace, group string, page store.Page) ([]Member, string, error) {
	size, sizeErr := validate.PageSizes.Check("page_size", page.Size)
	after, tokenErr := lastSeen(page)
	if err := cmp.Or(validate.Name("name", group), validate.Text("prefix", page.Prefix), sizeErr, tokenErr); err != nil {
		return nil, "", err
	}
	var members []Member
	for range scriptsPerPage {
		looks := min(max(size-len(members), fewestLooks), mostLooks)
		list := call(listScript, ns, group, page.Prefix, after, size-len(members), looks)
		list.Work = store.Work{Steps: 2 * looks, Bytes: looks * validate.MaxName}
		reply, err := m.runAndPrune(ctx, ns, group, list)
		if err != nil {
			return nil, "", err
		}
		for i := 2; i < reply.Len(); i += 2 {
			members = append(members, Member{Name: reply.Text(i), Remaining: reply.Duration(i + 1)})
		}
		if after = reply.Text(1); after == "" || len(members) == size {
			break
		}
	}
	return members, base64.RawURLEncoding.EncodeToString([]byte(after)), nil
}

// lastSeen decodes a page token, which is the last member that the previous page looked at.
func lastSeen(page store.Page) (string, error) {
	if page.Token == "" {
		return "", nil
	}
	last, err := base64.RawURLEncoding.DecodeString(page.Token)
	if err != nil || validate.Name("", string(last)) != nil || !strings.HasPrefix(string(last), page.Prefix) {
		return "", store.ErrBadPageToken
	}
	return string(last), nil
}

func checkMember(group, member string) error {
	return cmp.Or(validate.Name("name", group), validate.Name("member", member))
}

func call(script *store.Script, ns store.Namespace, group string, args ...any) store.Call {
	scope := ns.Locate(group)
	return store.Call{
		Script: script, Partition: scope.Partition, Args: args,
		Keys: []string{scope.Key(expiriesKind, group), scope.Key(namesKind, group)},
	}
}
