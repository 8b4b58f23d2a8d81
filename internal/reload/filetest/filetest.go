// Package filetest makes the files that tests give to a reload.Watcher.
package filetest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// Save writes text to a temporary file, and returns its path.
func Save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Forms returns, by name, the ways in which people and their editors save a text.
func Forms(t *testing.T, text string) map[string]string {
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
