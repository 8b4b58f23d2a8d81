package compat

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// checksums has a line for each fixture that was ever written. Without it, deleting a fixture would make its scene look
// new, and make baselines would write it again in today's layout.
const checksums = "released/records.sha256"

func checksumLine(t *testing.T, file string) string {
	return fmt.Sprintf("%x  %s\n", sha256.Sum256(read(t, file)), file)
}

func isNew(t *testing.T, scene string) bool {
	_, err := os.Stat(fileOf(scene))
	return err != nil && !strings.Contains(string(read(t, checksums)), "  "+fileOf(scene)+"\n")
}

func addChecksum(t *testing.T, scene string) {
	list, err := os.OpenFile(checksums, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer list.Close()
	_, err = list.WriteString(checksumLine(t, fileOf(scene)))
	require.NoError(t, err)
}

func requireFixturesUnchanged(t *testing.T) {
	files, err := filepath.Glob(fileOf("*"))
	require.NoError(t, err)
	var present []string
	for _, file := range files {
		present = append(present, checksumLine(t, file))
	}
	listed := slices.Collect(strings.Lines(string(read(t, checksums))))
	require.ElementsMatch(t, listed, present, "a fixture is never edited, replaced or deleted: restore it, and add a new scene")
}

func read(t *testing.T, file string) []byte {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return data
}
