package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/tenure-dev/tenure/internal/validate"
)

// A record's key reads tenure:v1:{PARTITION}:NAMESPACE:KIND:NAME. All of that is part of the stored format, and so is
// the hash that picks a partition.
const keyPrefix = "tenure:v1:"

// Partitions is how many partitions there are.
const Partitions = 1024

// Partition is the hash tag that all keys of one script share. A Redis Cluster keeps such keys on one node, so the same
// scripts serve a single Redis and a Cluster.
type Partition uint16

// Key names a key that belongs to the partition itself. No colon follows its kind, so it cannot be a record's key.
func (p Partition) Key(kind Kind) string { return tags[p] + kind.name }

// Tag is how all the partition's keys begin. A Cluster gives it the same slot as them.
func (p Partition) Tag() string { return tags[p] }

// tags begin the keys of each partition.
var tags = func() (tags [Partitions]string) {
	for p := range tags {
		tags[p] = keyPrefix + "{" + strconv.Itoa(p) + "}:"
	}
	return tags
}()

// Namespace separates the records of unrelated callers. It has no colon, brace or glob character.
type Namespace string

// ParseNamespace checks a namespace.
func ParseNamespace(name string) (Namespace, error) {
	if len(name) == 0 || len(name) > 64 || !IsURLSafe(strings.ReplaceAll(name, ".", "")) {
		return "", validate.Invalid("namespace", "must be 1 to 64 letters, digits, dots, dashes and underscores")
	}
	return Namespace(name), nil
}

// Scope is a namespace's part of one partition.
type Scope struct {
	Partition Partition
	ns        Namespace
	name      string
}

// Locate finds the scope of a record, and of all that belongs with it.
func (ns Namespace) Locate(name string) Scope {
	scope := ns.In(Partition(crc32.ChecksumIEEE([]byte(string(ns)+":"+name)) % Partitions))
	scope.name = name
	return scope
}

// In is the namespace's scope in a given partition.
func (ns Namespace) In(p Partition) Scope {
	return Scope{Partition: p, ns: ns}
}

// Key names a record. The name comes last and nothing before it has a stray colon, so it can be any text. A name made
// of several texts must be their Hash.
func (s Scope) Key(kind Kind, name string) string {
	return tags[s.Partition] + string(s.ns) + ":" + kind.name + ":" + name
}

// The lengths of the texts below, which scripts and tokens rely on.
const (
	HashLength   = 43
	IDLength     = 22
	SecretLength = 43
)

// Hash is the SHA-256 of a list of texts, in URL-safe characters. Different lists never run together.
func Hash(parts ...string) string {
	digest := sum(parts)
	return base64.RawURLEncoding.EncodeToString(digest[:])
}

// ID is the first 128 bits of Hash, for lists that include something random.
func ID(parts ...string) string { return idOf(sum(parts)) }

func idOf(digest [sha256.Size]byte) string { return base64.RawURLEncoding.EncodeToString(digest[:16]) }

func sum(parts []string) [sha256.Size]byte {
	data := make([]byte, 0, 256)
	for _, part := range parts {
		data = appendPart(data, part)
	}
	return sha256.Sum256(data)
}

func appendPart[Text string | []byte](list []byte, part Text) []byte {
	return append(binary.AppendUvarint(list, uint64(len(part))), part...)
}

// NewSecret is 256 random bits in URL-safe characters.
func NewSecret() string {
	var secret [32]byte
	_, _ = rand.Read(secret[:]) // It never fails.
	return base64.RawURLEncoding.EncodeToString(secret[:])
}

// IsURLSafe reports whether text has only the characters of Hash, ID and NewSecret.
func IsURLSafe(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
	})
}
