package auth

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/tenure-dev/tenure/internal/reload"
	"github.com/tenure-dev/tenure/internal/store"
)

const (
	keyFileHeader = "# Tenure API keys: NAME NAMESPACE RIGHTS HASH. Delete a line to revoke its key.\n"
	// keyPrefix lets a secret scanner recognise a key.
	keyPrefix  = "tenure_"
	hashPrefix = "sha256:"
)

// lineEndings turns CRLF and CR into LF.
var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// keyHash is all that is stored of a key. A key has 256 random bits, so a slow hash would add nothing.
type keyHash = [sha256.Size]byte

// grant is what one line of a key file allows.
type grant struct {
	name      string
	namespace store.Namespace
	rights    Rights
}

// parseKeyFile reads a grant from each line. Somebody may have pasted a key into the file, so no error quotes it.
func parseKeyFile(text []byte) (map[keyHash]grant, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("it is empty: add a key with tenure key new, or a # comment to admit nobody")
	}
	grants := map[keyHash]grant{}
	for i, line := range strings.Split(lineEndings.Replace(string(text)), "\n") {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		hash, g, err := parseKeyLine(fields)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		if earlier, taken := grants[hash]; taken && earlier != g {
			return nil, fmt.Errorf("line %d: an earlier line has the same hash", i+1)
		}
		grants[hash] = g
	}
	return grants, nil
}

func parseKeyLine(fields []string) (hash keyHash, g grant, err error) {
	if len(fields) != 4 {
		return hash, g, fmt.Errorf("it needs the 4 fields NAME NAMESPACE RIGHTS HASH, with spaces between them "+
			"and none inside, and has %d", len(fields))
	}
	if g, err = parseGrant(fields[0], fields[1], strings.Split(fields[2], ",")); err != nil {
		return hash, g, err
	}
	digits, prefixed := strings.CutPrefix(fields[3], hashPrefix)
	sum, err := hex.DecodeString(digits)
	if !prefixed || err != nil || len(sum) != len(hash) {
		return hash, g, errors.New("the hash must be " + hashPrefix + " and 64 hexadecimal digits")
	}
	return keyHash(sum), g, nil
}

func parseGrant(name, namespace string, rights []string) (g grant, err error) {
	if name == "" || len(name) > 64 || !store.IsURLSafe(strings.NewReplacer(".", "", "@", "").Replace(name)) {
		return g, errors.New("the name must be 1 to 64 letters, digits, dots, dashes, underscores and @ signs")
	}
	g.name = name
	if g.namespace, err = store.ParseNamespace(namespace); err != nil {
		return g, err
	}
	g.rights, err = parseRights(rights)
	return g, err
}

// KeySpec describes an API key to be made.
type KeySpec struct {
	// Name stands for the key in logs.
	Name string
	// Namespace is the only one that the key reaches. An operator's key starts there, and may choose any.
	Namespace string
	// Services are among ServiceNames.
	Services []string
	// Operator allows listing, revoking locks, deleting operations and profiling.
	Operator bool
}

// AddKey makes an API key, and appends its hash to a key file, which it creates if need be. It returns the key, which
// is stored nowhere.
func AddKey(path string, key KeySpec) (string, error) {
	rights, err := key.rightsField()
	if err != nil {
		return "", err
	}
	secret := keyPrefix + store.NewSecret()
	line := fmt.Sprintf("%s %s %s %s%x\n", key.Name, key.Namespace, rights, hashPrefix, sha256.Sum256([]byte(secret)))

	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	addition, err := extendKeyFile(old, key.Name, line)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	// Unlike a rewrite, one append keeps the file's owner and links, and loses nothing
	// if another key is added at the same moment.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(addition)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", err
	}
	return secret, nil
}

// rightsField checks the spec, and returns the RIGHTS field of its line.
func (k KeySpec) rightsField() (string, error) {
	var names []string
	for _, name := range k.Services {
		name = strings.TrimSpace(name)
		if _, ok := serviceRights[name]; !ok {
			return "", fmt.Errorf("there is no service %q: choose among %s", name, strings.Join(ServiceNames(), ", "))
		}
		names = append(names, name)
	}
	if k.Operator {
		names = append(names, "operator")
	}
	if len(names) == 0 {
		return "", errors.New("a key needs at least one service")
	}
	_, err := parseGrant(k.Name, k.Namespace, names)
	return strings.Join(names, ","), err
}

// extendKeyFile returns the text to append so that a key file ends with line. It refuses a file that a server would
// refuse, and a name that is taken.
func extendKeyFile(old []byte, name, line string) (string, error) {
	text := reload.DecodeText(old)
	if !bytes.HasSuffix(old, text) {
		return "", errors.New("it is UTF-16: save it as UTF-8 to add a key")
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return keyFileHeader + line, nil
	}
	grants, err := parseKeyFile(text)
	if err != nil {
		return "", err
	}
	for _, g := range grants {
		if g.name == name {
			return "", fmt.Errorf("it already has a key named %q: choose another name, or delete that line", name)
		}
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		line = "\n" + line
	}
	return line, nil
}
