package suite

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tenure-dev/tenure/tests/rig"
)

// Single is a Redis that one test has to itself, to look into and to disturb.
type Single struct {
	// Env's A is reached through ToServer, and reaches Redis through ToRedis. B has no proxy on either hop.
	*Env
	Redis             *rig.Redis
	ServerA           *rig.Server
	ToServer, ToRedis *rig.Proxy

	t *testing.T
}

// StartSingle starts a Redis and two servers with the given flags.
func StartSingle(t *testing.T, options rig.RedisOptions, flags ...string) *Single {
	t.Helper()
	s := &Single{t: t, Redis: rig.StartRedis(t, options)}
	s.ToRedis = rig.StartProxy(t, s.Redis.Addr)
	s.ServerA = StartServer(t, append([]string{"--redis", s.Redis.URLVia(s.ToRedis.Addr)}, flags...)...)
	s.ToServer = rig.StartProxy(t, s.ServerA.Addr)
	b := StartServer(t, append([]string{"--redis", s.Redis.URL()}, flags...)...)
	s.Env = newEnv(t, "single", []string{s.ToServer.Addr, b.Addr})
	return s
}

// OnEachBuild runs a test on a Single of each Redis build.
func OnEachBuild(t *testing.T, test func(*testing.T, *Single)) {
	for _, build := range rig.Builds(t) {
		t.Run(build.Name, func(t *testing.T) { test(t, StartSingle(t, rig.RedisOptions{Binary: build.Binary})) })
	}
}

// Keys gives the keys of the test's namespace, without the given kinds.
func (s *Single) Keys(without ...string) []string {
	s.t.Helper()
	keys, err := s.Redis.Client.Keys(s.Ctx, "*:"+s.Namespace+":*").Result()
	require.NoError(s.t, err)
	return slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(without, strings.Split(key, ":")[4]) })
}

// Contents gives the value of each of the namespace's keys. A sorted set's is its members.
func (s *Single) Contents() map[string]string {
	s.t.Helper()
	contents := map[string]string{}
	for _, key := range s.Keys() {
		value, err := s.Redis.Client.Get(s.Ctx, key).Result()
		if err != nil {
			members, err := s.Redis.Client.ZRange(s.Ctx, key, 0, -1).Result()
			require.NoError(s.t, err)
			value = strings.Join(members, " ")
		}
		contents[key] = value
	}
	return contents
}

// FillMemory makes Redis refuse new state from now on.
func (s *Single) FillMemory() {
	s.t.Helper()
	require.NoError(s.t, s.Redis.Client.ConfigSet(s.Ctx, "maxmemory", "1").Err())
}

// Hop is where a reply can be lost.
type Hop struct {
	ctx    context.Context
	proxy  *rig.Proxy
	marker string
}

// OnEachHop runs a test once for the hop from the caller to A, and once for that from A to Redis.
func (s *Single) OnEachHop(t *testing.T, test func(*testing.T, Hop)) {
	t.Run("from the server", func(t *testing.T) { test(t, Hop{s.Ctx, s.ToServer, ""}) })
	t.Run("from Redis", func(t *testing.T) { test(t, Hop{s.Ctx, s.ToRedis, ":receipt:"}) })
}

// LoseReply makes a call to A whose write leaves a receipt, and loses its first reply on that hop. It repeats the call
// as a caller would, and returns the answer.
func LoseReply[Request, Response any](t *testing.T, hop Hop,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (response Response, err error) {
	t.Helper()
	trap := hop.proxy.DropReply(hop.marker)
	rig.Eventually(t, "an answer", func() bool {
		response, err = method(hop.ctx, request)
		return status.Code(err) != codes.Unavailable
	})
	trap.Wait()
	return response, err
}

// LosingReply runs calls, and loses the reply to the first request to A that contains marker.
func (s *Single) LosingReply(marker string, calls func()) {
	s.t.Helper()
	trap := s.ToServer.DropReply(marker)
	calls()
	trap.Wait()
}
