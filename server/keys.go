package server

import "github.com/tenure-dev/tenure/internal/auth"

// Key describes an API key to be made.
type Key = auth.KeySpec

// AddKey makes an API key, appends its hash to a key file, and returns the key.
func AddKey(path string, key Key) (string, error) { return auth.AddKey(path, key) }
