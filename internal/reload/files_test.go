package reload

import (
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/reload/filetest"
)

func TestAPasswordFileAsItIsReallySaved(t *testing.T) {
	for form, text := range filetest.Forms(t, "pä ss#1\n") {
		password, err := new(Watcher).Password("password", filetest.Save(t, text))
		require.NoError(t, err, form)
		assert.Equal(t, "pä ss#1", password(), form)
	}
}

func TestAFileIsAppliedOnlyOnceItHasSettled(t *testing.T) {
	var applied []string
	f, path := new(Watcher), filetest.Save(t, "old")
	require.NoError(t, f.Add("text", func(texts [][]byte) error {
		applied = append(applied, string(texts[0]))
		return nil
	}, path))
	for _, text := range []string{"old", "ne", "new", "new", "new"} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		f.poll(f.groups[0], slog.New(slog.DiscardHandler))
	}
	require.Equal(t, []string{"old", "new"}, applied)
}
