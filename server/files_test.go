package server

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func saveFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// asSaved gives a text as people and their editors save it.
func asSaved(t *testing.T, text string) map[string]string {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return map[string]string{
		"clean":            text,
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"no final newline": strings.TrimSpace(text),
		"padded":           "\n " + strings.ReplaceAll(text, "\n", " \t\n\n"),
		"byte order mark":  "\ufeff" + text,
		"UTF-16":           utf16,
	}
}

func TestAPasswordFileAsItIsReallySaved(t *testing.T) {
	for form, text := range asSaved(t, "pä ss#1\n") {
		password, err := watchPassword(new(files), saveFile(t, text))
		require.NoError(t, err, form)
		assert.Equal(t, "pä ss#1", password(), form)
	}
}

func TestAKeyFileAsItIsReallySaved(t *testing.T) {
	clean := saveFile(t, "")
	first, err := AddKey(clean, Key{Name: "a@b.c", Namespace: "shop", Services: []string{"locks", "tokens"}})
	require.NoError(t, err)
	text, err := os.ReadFile(clean)
	require.NoError(t, err)

	for form, text := range asSaved(t, string(text)) {
		path := saveFile(t, text)
		want := map[string]grant{first: {"a@b.c", "shop", anyKey | serviceRights["locks"] | serviceRights["tokens"]}}
		second, err := AddKey(path, Key{Name: "second", Namespace: "default", Operator: true})
		if form == "UTF-16" {
			require.ErrorContains(t, err, "save it as UTF-8")
		} else {
			require.NoError(t, err, form)
			want[second] = grant{"second", "default", anyKey | operator}
		}
		keys, err := watchKeys(new(files), path)
		require.NoError(t, err, form)
		for secret, grant := range want {
			key, err := keys.find([]string{"bearer " + secret})
			require.NoError(t, err, form)
			assert.Equal(t, grant, key.grant, form)
		}
	}
}

func TestABadKeyLineIsNamedAndNotQuoted(t *testing.T) {
	hash := "sha256:" + strings.Repeat("ab", 32)
	for line, cause := range map[string]string{
		"hunter2":                             "4 fields",
		"b shop locks, hunter2 " + hash:       "4 fields",
		"hunter2! shop locks " + hash:         "the name",
		"b hunter2! locks " + hash:            "namespace",
		"b shop hunter2 " + hash:              "the rights",
		"b shop locks hunter2":                "the hash",
		"b shop locks " + hash[:len(hash)-2]:  "the hash",
		"hunter2 shop locks,operator " + hash: "the same hash",
	} {
		_, err := parseKeyFile([]byte("a shop locks " + hash + " # the first\r\n\r\n" + line))
		require.ErrorContains(t, err, cause)
		assert.ErrorContains(t, err, "line 3: ")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAFileIsAppliedOnlyOnceItHasSettled(t *testing.T) {
	var applied []string
	f, path := &files{log: slog.New(slog.DiscardHandler)}, saveFile(t, "old")
	require.NoError(t, f.add("text", func(texts [][]byte) error {
		applied = append(applied, string(texts[0]))
		return nil
	}, path))
	for _, text := range []string{"old", "ne", "new", "new", "new"} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		f.poll(f.groups[0])
	}
	require.Equal(t, []string{"old", "new"}, applied)
}
