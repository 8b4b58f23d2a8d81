package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/tenure-dev/tenure/tests/rig"
)

// Each case takes one thing out of a copy of the baselines, and gives that copy to the guard as the present API.
func TestABreakNeedsARecordAndAChangelogEntry(t *testing.T) {
	const heading = "### Something is gone\n"
	for name, c := range map[string]struct {
		file   string
		remove func(t *testing.T, baseline []byte) (rest []byte, complaint string)
	}{
		"protos":   {"protos.binpb", removeGetLock},
		"Go API":   {"go.txt", removeFirstLine},
		"commands": {"commands.txt", removeFirstLine},
	} {
		t.Run(name, func(t *testing.T) {
			present := t.TempDir()
			require.NoError(t, os.CopyFS(present, os.DirFS("released/api")))
			output, err := checkBreaks(t, present, "", "")
			require.NoError(t, err, "nothing is broken yet: %s", output)

			file := filepath.Join(present, c.file)
			rest, complaint := c.remove(t, read(t, file))
			require.NoError(t, os.WriteFile(file, rest, 0o600))

			for _, refused := range []struct{ record, changelog, want string }{
				{"", heading, complaint + "error: these would break"},
				{heading + "another break\n", heading, complaint + "error: these would break"},
				{complaint, heading, "under no heading"},
				{heading + complaint, "### Something else\n", "no such entry"},
			} {
				output, err = checkBreaks(t, present, refused.record, refused.changelog)
				require.Error(t, err, refused.want)
				require.Contains(t, output, refused.want)
			}
			output, err = checkBreaks(t, present, heading+complaint, heading)
			require.NoError(t, err, output)
		})
	}
}

func checkBreaks(t *testing.T, present, record, changelog string) (string, error) {
	dir := t.TempDir()
	recordFile, changelogFile := filepath.Join(dir, "breaks.txt"), filepath.Join(dir, "CHANGELOG.md")
	require.NoError(t, os.WriteFile(recordFile, []byte("# A comment.\n\n"+record), 0o600))
	require.NoError(t, os.WriteFile(changelogFile, []byte("# Changelog\n\n"+changelog), 0o600))
	cmd := exec.Command(filepath.Join(rig.Root(t), "scripts", "check-breaks.sh"), "tests/compat/released/api", present, recordFile, changelogFile)
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(rig.Tool(t, "buf"))+":"+os.Getenv("PATH"))
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func removeFirstLine(_ *testing.T, baseline []byte) ([]byte, string) {
	first, rest, _ := strings.Cut(string(baseline), "\n")
	return []byte(rest), first + "\n"
}

func removeGetLock(t *testing.T, baseline []byte) ([]byte, string) {
	var files descriptorpb.FileDescriptorSet
	require.NoError(t, proto.Unmarshal(baseline, &files))
	for _, file := range files.GetFile() {
		for _, service := range file.GetService() {
			service.Method = slices.DeleteFunc(service.Method, func(m *descriptorpb.MethodDescriptorProto) bool { return m.GetName() == "GetLock" })
		}
	}
	rest, err := proto.Marshal(&files)
	require.NoError(t, err)
	return rest, `protos: Previously present RPC "GetLock" on service "LockService" was deleted.` + "\n"
}
