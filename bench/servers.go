package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"github.com/redis/rueidis"

	"github.com/tenure-dev/tenure/client"
)

// durability says whether a store syncs each write to disk before it answers.
type durability bool

const (
	unsynced durability = false
	synced   durability = true
)

// startRedis returns the address of a new Redis.
func (l *lab) startRedis(d durability, args ...string) (string, error) {
	addrs, err := freeAddrs(1)
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(addrs[0])
	args = append(args, "--bind", host, "--port", port, "--save", "", "--repl-diskless-sync-delay", "0")
	if d == synced {
		args = append(args, "--appendonly", "yes", "--appendfsync", "always")
	}
	return addrs[0], l.spawn(roleRedis, addrs[0], l.redis, args...)
}

// startTenure returns the address of a new Tenure server.
func (l *lab) startTenure(redisURL string, args ...string) (string, error) {
	addrs, err := freeAddrs(2)
	if err != nil {
		return "", err
	}
	l.admin = addrs[1]
	args = append([]string{"serve", "--redis", redisURL, "--listen", addrs[0], "--admin-listen", l.admin}, args...)
	return addrs[0], l.spawn(roleServer, l.admin, l.tenure, args...)
}

// startPeer returns the address of one of the servers in peers.go.
func (l *lab) startPeer(kind string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	addrs, err := freeAddrs(3)
	if err != nil {
		return "", err
	}
	return addrs[0], l.spawn(roleServer, addrs[0], self, append([]string{serveCommand, kind}, addrs...)...)
}

// deployment is a Redis, a Tenure server on it, and a client of that. The zero value keeps its data in memory alone.
type deployment struct {
	durability durability
	flags      []string
	config     client.Config
}

func (d deployment) start(l *lab) (*client.Client, error) {
	redisAddr, err := l.startRedis(d.durability)
	if err != nil {
		return nil, err
	}
	return d.startOn(l, "redis://"+redisAddr)
}

func (d deployment) startOn(l *lab, redisURL string) (*client.Client, error) {
	if d.durability == unsynced && !slices.Contains(d.flags, "--min-replicas") {
		d.flags = append([]string{"--acks", "none"}, d.flags...)
	}
	addr, err := l.startTenure(redisURL, d.flags...)
	if err != nil {
		return nil, err
	}
	c, err := client.New(addr, d.config)
	if err != nil {
		return nil, err
	}
	l.onClose(func() { _ = c.Close() })
	return c, l.await("Tenure to be ready", func() (bool, error) { return c.Health(l.ctx) == nil, nil })
}

// goRedis connects with a pool in which no caller waits for a connection.
func (l *lab) goRedis(addr string) *redis.Client {
	c := redis.NewClient(&redis.Options{
		Addr: addr, PoolSize: manyCallers, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	l.onClose(func() { _ = c.Close() })
	return c
}

// startRueidis connects to a new Redis. One connection makes the longest pipelines.
func (l *lab) startRueidis(d durability) (rueidis.Client, error) {
	addr, err := l.startRedis(d)
	if err != nil {
		return nil, err
	}
	c, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}, PipelineMultiplex: -1, DisableCache: true})
	if err != nil {
		return nil, err
	}
	l.onClose(c.Close)
	return c, nil
}

// startReplicated returns the address of a new Redis whose replicas are in sync.
func (l *lab) startReplicated(d durability, replicas int) (string, error) {
	primary, err := l.startRedis(d)
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(primary)
	for range replicas {
		if _, err := l.startRedis(d, "--replicaof", host, port); err != nil {
			return "", err
		}
	}
	conn := l.goRedis(primary).Conn()
	defer conn.Close()
	return primary, l.await("the replicas", func() (bool, error) {
		if err := conn.Set(l.ctx, "probe", "", time.Second).Err(); err != nil {
			return false, err
		}
		acknowledged, err := conn.Wait(l.ctx, replicas, 20*time.Millisecond).Result()
		return acknowledged == int64(replicas), err
	})
}

// startSentinels returns the URL of three new sentinels that watch a primary, once they have found each other.
func (l *lab) startSentinels(primary string) (string, error) {
	addrs, err := freeAddrs(3)
	if err != nil {
		return "", err
	}
	for _, addr := range addrs {
		// A sentinel writes its state to its configuration file, and so needs one.
		config, err := filepath.Abs(filepath.Join(l.scratch, "sentinel-"+addr+".conf"))
		if err != nil {
			return "", err
		}
		l.onClose(func() { _ = os.Remove(config) })
		host, port, _ := net.SplitHostPort(addr)
		text := fmt.Sprintf("bind %s\nport %s\nsentinel monitor bench %s 2\n", host, port, strings.Replace(primary, ":", " ", 1))
		if err := errors.Join(os.WriteFile(config, []byte(text), 0o600), l.spawn(roleRedis, addr, l.redis, config, "--sentinel")); err != nil {
			return "", err
		}
	}
	first := l.goRedis(addrs[0])
	return "redis+sentinel://" + addrs[0] + "?master_name=bench", l.await("the sentinels", func() (bool, error) {
		peers, err := first.Do(l.ctx, "sentinel", "sentinels", "bench").Slice()
		return len(peers) == 2, err
	})
}
