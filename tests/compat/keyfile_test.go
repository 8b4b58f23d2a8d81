package compat

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func keyFile(f *fixture) func() {
	file := filepath.Join(f.TempDir(), "keys")
	newKey := func(args ...string) string {
		return f.keep("key", func() string {
			p := rig.StartProcess(f, rig.ProcessOptions{Binary: f.binary, Args: append([]string{"key", "new", "--keys-file", file}, args...)})
			require.Zero(f, p.Wait(), p.Stderr())
			return strings.TrimSpace(p.Stdout())
		})
	}
	narrow, operator := newKey("shop", "--namespace", "shop", "--services", "tokens"), newKey("oncall", "--operator")
	lines := f.keep("file", func() string {
		text, err := os.ReadFile(file)
		require.NoError(f, err)
		return string(text)
	})

	return func() {
		require.NoError(f, os.WriteFile(file, []byte(lines), 0o600))
		conn := suite.Dial(f, f.serve("--keys-file", file).Addr, "").Conn
		for key, want := range map[string][2]codes.Code{
			narrow:       {codes.OK, codes.PermissionDenied},
			operator:     {codes.OK, codes.OK},
			narrow + "x": {codes.Unauthenticated, codes.Unauthenticated},
		} {
			ctx := metadata.AppendToOutgoingContext(f.Context(), "authorization", "Bearer "+key)
			_, issue := pb.NewTokenServiceClient(conn).IssueToken(ctx, &pb.IssueTokenRequest{Purpose: "reset"})
			_, list := pb.NewLockServiceClient(conn).ListLocks(ctx, &pb.ListLocksRequest{})
			require.Equal(f, want, [2]codes.Code{status.Code(issue), status.Code(list)}, key)
		}
		require.NotEmpty(f, f.keys("*:shop:*"), "records in the key's namespace")
	}
}
