package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
)

var (
	errNoKey      = fmt.Errorf("%w: send an API key in the header \"authorization: Bearer KEY\"", errUnauthenticated)
	errUnknownKey = fmt.Errorf("%w: the API key is unknown", errUnauthenticated)
	errKeyRemoved = fmt.Errorf("%w: the API key was removed", errUnauthenticated)
	// The key is still good, so its streams end in a way that callers retry.
	errKeyChanged = errors.New("the API key's line was changed: call again")
)

// apiKey is a grant for as long as the key file has it.
type apiKey struct {
	grant
	life   context.Context
	retire context.CancelCauseFunc
}

// anybody stands in for a key on a server that has none.
var anybody = &apiKey{grant: grant{namespace: "default", rights: ^closed}, life: context.Background()}

// keyring holds the present keys. A nil keyring admits anybody.
type keyring struct {
	keys atomic.Pointer[map[keyHash]*apiKey]
}

func watchKeys(f *files, path string) (*keyring, error) {
	if path == "" {
		return nil, nil
	}
	r := &keyring{}
	r.keys.Store(&map[keyHash]*apiKey{})
	return r, f.add("API keys", func(texts [][]byte) error {
		grants, err := parseKeyFile(texts[0])
		if err == nil {
			r.replace(grants)
		}
		return err
	}, path)
}

// replace retires each key that is gone or grants something else, which ends its streams.
func (r *keyring) replace(grants map[keyHash]grant) {
	old, keys := *r.keys.Load(), map[keyHash]*apiKey{}
	for hash, g := range grants {
		key := old[hash]
		if key == nil || key.grant != g {
			key = &apiKey{grant: g}
			key.life, key.retire = context.WithCancelCause(context.Background())
		}
		keys[hash] = key
	}
	r.keys.Store(&keys)
	for hash, key := range old {
		if now := keys[hash]; now == nil {
			key.retire(errKeyRemoved)
		} else if now != key {
			key.retire(errKeyChanged)
		}
	}
}

// find looks up the values of an authorization header. The time that takes depends on a hash, and tells nothing of a key.
func (r *keyring) find(headers []string) (*apiKey, error) {
	if r == nil {
		return anybody, nil
	}
	if len(headers) != 1 {
		return nil, errNoKey
	}
	scheme, secret, _ := strings.Cut(headers[0], " ")
	if !strings.EqualFold(scheme, "bearer") {
		return nil, errNoKey
	}
	var room [64]byte // keeps the copy off the heap
	key := (*r.keys.Load())[sha256.Sum256(append(room[:0], strings.TrimSpace(secret)...))]
	if key == nil {
		return nil, errUnknownKey
	}
	return key, nil
}
