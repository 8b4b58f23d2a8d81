package main

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"sync"
)

// accounts stands in for the site's database.
type accounts struct {
	passwords sync.Map // from user to *password
}

type password struct{ salt, hash []byte }

// hashRounds keeps the example quick. A real site needs many more.
const hashRounds = 10_000

func hash(text string, salt []byte) []byte {
	key, _ := pbkdf2.Key(sha256.New, text, salt, hashRounds, sha256.Size) // These lengths are valid.
	return key
}

func newPassword(text string) *password {
	salt := []byte(rand.Text())
	return &password{salt, hash(text, salt)}
}

func (p *password) is(text string) bool {
	return p != nil && subtle.ConstantTimeCompare(p.hash, hash(text, p.salt)) == 1
}

// add reports whether the name was free.
func (a *accounts) add(user, text string) bool {
	_, taken := a.passwords.LoadOrStore(user, newPassword(text))
	return !taken
}

func (a *accounts) setPassword(user, text string) { a.passwords.Store(user, newPassword(text)) }

// password is nil for an unknown user.
func (a *accounts) password(user string) *password {
	stored, _ := a.passwords.Load(user)
	p, _ := stored.(*password)
	return p
}
