package auth

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/reload"
	"github.com/tenure-dev/tenure/internal/reload/filetest"
)

func TestAKeyFileAsItIsReallySaved(t *testing.T) {
	clean := filetest.Save(t, "")
	first, err := AddKey(clean, KeySpec{Name: "a@b.c", Namespace: "shop", Services: []string{"locks", "tokens"}})
	require.NoError(t, err)
	text, err := os.ReadFile(clean)
	require.NoError(t, err)

	for form, text := range filetest.Forms(t, string(text)) {
		path := filetest.Save(t, text)
		want := map[string]grant{first: {"a@b.c", "shop", AnyKey | serviceRights["locks"] | serviceRights["tokens"]}}
		second, err := AddKey(path, KeySpec{Name: "second", Namespace: "default", Operator: true})
		if form == "UTF-16" {
			require.ErrorContains(t, err, "save it as UTF-8")
		} else {
			require.NoError(t, err, form)
			want[second] = grant{"second", "default", AnyKey | operator}
		}
		keys, err := WatchKeys(new(reload.Watcher), path)
		require.NoError(t, err, form)
		for secret, grant := range want {
			key, err := keys.Find([]string{"bearer " + secret})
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
