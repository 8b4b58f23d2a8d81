package store

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
)

// RequestID names one request across all its retries. It is a secret: Redis sees only hashes of it.
type RequestID string

// ParseRequestID checks a caller's id. Where there is none it makes one, which covers resends to Redis only.
func ParseRequestID(id []byte) (RequestID, error) {
	if len(id) == 0 {
		return RequestID(rand.Text()), nil
	}
	if len(id) < 16 || len(id) > 128 {
		return "", Invalid("request_id", "must be 16 to 128 bytes, not %d", len(id))
	}
	return RequestID(id), nil
}

// Receipt says where a request's first answer is kept, and for which arguments.
type Receipt struct {
	key    string
	digest string
}

// Receipt is for one kind of action on the record that the scope was located by. The same id with other arguments is
// an error; for another action or record it is another request.
func (id RequestID) Receipt(scope Scope, action string, arguments ...any) Receipt {
	parts := append(make([]string, 0, 8), string(id))
	for _, argument := range arguments {
		switch argument := argument.(type) {
		case []byte:
			parts = append(parts, string(argument))
		case int64:
			parts = append(parts, strconv.FormatInt(argument, 10))
		default:
			parts = append(parts, fmt.Sprint(argument))
		}
	}
	return Receipt{key: scope.Key("receipt", ID(string(id), action, scope.name)), digest: ID(parts...)}
}

// Seal encrypts a secret that the server made, so that a receipt can hold it for whoever knows the request id.
func (id RequestID) Seal(secret string) []byte {
	return id.cipher().Seal(nil, nil, []byte(secret), nil)
}

// Unseal reverses Seal.
func (id RequestID) Unseal(sealed string) (string, error) {
	secret, err := id.cipher().Open(nil, nil, []byte(sealed), nil)
	if err != nil {
		return "", fmt.Errorf("opening a receipt: %w", err)
	}
	return string(secret), nil
}

func (id RequestID) cipher() cipher.AEAD {
	key := sum([]string{"seal", string(id)})
	// Neither call can fail with a 32-byte AES key.
	block, _ := aes.NewCipher(key[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// settle replaces the answer of receipt.lua, if it gave one, with the first answer.
func (s *Store) settle(reply Reply) (Reply, error) {
	switch reply.Status {
	case "reused":
		return Reply{}, ErrRequestIDReused
	case "replay":
		s.replays.Add(1)
		var values []any
		for rest := reply.Text(0); rest != ""; {
			length, tail, _ := strings.Cut(rest, ":")
			end := Number(length)
			values, rest = append(values, tail[:end]), tail[end:]
		}
		reply.Status, reply.fields = values[0].(string), values[1:]
	}
	return reply, nil
}
