package flags

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

const (
	// maxUser bounds a bitmap at 8 MiB. Redis would allocate 512 MiB for one bit.
	maxUser   = 1<<26 - 1
	maxUsers  = 1000
	maxBitmap = (maxUser + 1) / 8
)

var (
	setBitsScript      = store.LoadScript(sources, "set_bits.lua")
	getBitsScript      = store.LoadScript(sources, "get_bits.lua")
	countBitsScript    = store.LoadScript(sources, "count_bits.lua")
	deleteBitmapScript = store.LoadScript(sources, "delete_bitmap.lua")
)

// Bitmap names a set of user numbers. Those of one group share a partition, so one script can combine them.
type Bitmap struct {
	Group, Name string
}

func (b Bitmap) check(field string) error {
	return cmp.Or(validate.Name(field, b.Name), validate.Text("group", b.Group))
}

func (b Bitmap) scope(ns store.Namespace) store.Scope { return ns.Locate("bitmaps:" + b.Group) }

func (b Bitmap) key(ns store.Namespace) string {
	return b.scope(ns).Key(bitmapKind, store.Hash(b.Group, b.Name))
}

func (b Bitmap) call(script *store.Script, ns store.Namespace, args ...any) store.Call {
	return store.Call{Script: script, Partition: b.scope(ns).Partition, Keys: []string{b.key(ns)}, Args: args}
}

// BitsRequest sets or clears bits.
type BitsRequest struct {
	Bitmap
	Users     []int64
	Value     bool
	TTL       *time.Duration
	RequestID []byte
}

// SetBits counts the bits that it changed.
func (m *Manager) SetBits(ctx context.Context, ns store.Namespace, r BitsRequest) (int64, error) {
	id, idErr := store.ParseRequestID(r.RequestID)
	ttl, ttlErr := validate.RecordTTL.Check("ttl", r.TTL)
	if err := cmp.Or(r.check("name"), checkUsers(r.Users), ttlErr, idErr); err != nil {
		return 0, err
	}
	set := r.call(setBitsScript, ns, r.Value, ttl.Milliseconds(), len(r.Users))
	for _, user := range slices.Backward(slices.Sorted(slices.Values(r.Users))) {
		set.Args = append(set.Args, user)
	}
	set.Receipt = id.Receipt(r.scope(ns), "set-bits:"+r.Name, set.Args...)
	set.Work.Steps = 2 * len(r.Users)
	reply, err := m.store.Run(ctx, set)
	set.Args, set.Essential = append(set.Args, true), true
	for err == nil && reply.Status == "grown" {
		reply, err = m.store.Run(ctx, set)
		err = store.Midway(err)
	}
	if err != nil {
		return 0, err
	}
	return reply.Int(0), nil
}

// GetBits gives one value for each user.
func (m *Manager) GetBits(ctx context.Context, ns store.Namespace, b Bitmap, users []int64) ([]bool, error) {
	if err := cmp.Or(b.check("name"), checkUsers(users)); err != nil {
		return nil, err
	}
	get := b.call(getBitsScript, ns)
	get.Work.Steps = len(users)
	for _, user := range users {
		get.Args = append(get.Args, user)
	}
	reply, err := m.store.Run(ctx, get)
	values := make([]bool, reply.Len())
	for i := range values {
		values[i] = reply.Int(i) == 1
	}
	return values, err
}

// CountBits counts the users in a bitmap.
func (m *Manager) CountBits(ctx context.Context, ns store.Namespace, b Bitmap) (int64, error) {
	if err := b.check("name"); err != nil {
		return 0, err
	}
	return m.count(ctx, b.call(countBitsScript, ns))
}

// DeleteBitmap reports whether there was such a bitmap.
func (m *Manager) DeleteBitmap(ctx context.Context, ns store.Namespace, b Bitmap, requestID []byte) (bool, error) {
	id, idErr := store.ParseRequestID(requestID)
	if err := cmp.Or(b.check("name"), idErr); err != nil {
		return false, err
	}
	remove := b.call(deleteBitmapScript, ns)
	remove.Receipt = id.Receipt(b.scope(ns), "delete-bitmap:"+b.Name)
	deleted, err := m.count(ctx, remove)
	return deleted == 1, err
}

func checkUsers(users []int64) error {
	if len(users) == 0 || len(users) > maxUsers {
		return validate.Invalid("users", "must have 1 to %d numbers, not %d", maxUsers, len(users))
	}
	for _, user := range users {
		if user < 0 || user > maxUser {
			return validate.Invalid("users", "must each be 0 to %d, not %d", maxUser, user)
		}
	}
	return nil
}
