package main

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"sync"
)

// catalogue and database stand in for the shop's own tables.
var catalogue = map[string]struct {
	description string
	stock       int64
}{
	"tea":    {"Green tea, 100 g", 100},
	"kettle": {"Iron kettle", 3},
}

type database struct {
	accounts sync.Map // from user to *credential
	orders   sync.Map // from an attempt's key to the order
	links    sync.Map // from code to product
}

type credential struct {
	salt string
	hash []byte
}

// derive uses few rounds, to keep the example quick. A real shop needs many more.
func derive(password, salt string) *credential {
	hash, _ := pbkdf2.Key(sha256.New, password, []byte(salt), 10_000, sha256.Size) // These lengths are valid.
	return &credential{salt, hash}
}

func (d *database) addAccount(user, password string) bool {
	_, taken := d.accounts.LoadOrStore(user, derive(password, rand.Text()))
	return !taken
}

func (d *database) setPassword(user, password string) {
	d.accounts.Store(user, derive(password, rand.Text()))
}

func (d *database) accepts(user, password string) bool {
	stored, _ := d.accounts.Load(user)
	c, ok := stored.(*credential)
	return ok && subtle.ConstantTimeCompare(c.hash, derive(password, c.salt).hash) == 1
}
