package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/redis/go-redis/v9"
)

// ErrUnusable is Vet's error for a Redis that it could not judge, and that may yet come up.
var ErrUnusable = errors.New("cannot use Redis")

// ErrEvicts is in the error for a Redis that evicts without Config.AllowEviction.
var ErrEvicts = errors.New("evicts live locks when memory is full")

// ErrChooseReplicas refuses a Redis that has replicas, unless Config.MinReplicas is set.
var ErrChooseReplicas = errors.New("this Redis has replicas, and a failover can forget what was acknowledged, so " +
	"--min-replicas must be set: the number of replicas never grants twice, but stops writes while any node is down; " +
	"1 of 2 survives a killed primary but not a paused one; 0 is fastest, but a failover can grant a lock twice or " +
	"revive a spent token")

// Vet refuses a deployment that would break a promise without anybody noticing. A shard that is down, or short of
// replicas, does not stop the start: its calls fail openly, and it may be back in a moment.
func (s *Store) Vet(ctx context.Context) error {
	if s.embedded != nil {
		return nil
	}
	// What the nodes say of themselves explains more than a failed probe, so it comes first.
	shards, _ := s.shards(ctx) // Check reports it if there is none.
	for _, sh := range shards {
		if err := s.vetNode(ctx, sh.client); err != nil {
			return err
		}
	}
	switch err := s.Check(ctx); {
	case errors.Is(err, ErrTooFewReplicas):
		s.config.Logger.Warn("calls will fail until Redis has --min-replicas replicas in sync", "error", err)
	case err != nil:
		return fmt.Errorf("%w: %s", ErrUnusable, Detail(err))
	}
	return nil
}

func (s *Store) vetNode(ctx context.Context, client *redis.Client) error {
	if err := client.Ping(ctx).Err(); err != nil && !redis.IsPermissionError(err) {
		return nil // It has nothing to tell.
	}
	facts := readFacts(ctx, client)
	if s.cluster == nil && facts["cluster_enabled"] == "1" && parseInfo(client.ClusterInfo(ctx).Val())["cluster_size"] != "1" {
		return errors.New("this Redis is a node of a Cluster: begin its URL with redis+cluster://")
	}
	return s.judge(facts, s.config.Logger.With("redis", client.Options().Addr))
}

func (s *Store) judge(facts map[string]string, log *slog.Logger) error {
	if version := facts["redis_version"]; len(version) > 1 && version[1] == '.' && version[0] < '7' {
		return fmt.Errorf("this is Redis %s, and Tenure needs 7.0 or later", version)
	}
	switch policy := facts["maxmemory_policy"]; {
	case policy == "":
		log.Warn("cannot read maxmemory-policy: make sure that it is noeviction")
	case policy != "noeviction" && !s.config.AllowEviction:
		return fmt.Errorf("this Redis has maxmemory-policy %s, which %w, so that "+
			"they are granted twice: set it to noeviction, or accept that with --allow-eviction", policy, ErrEvicts)
	}
	switch replicas := facts["connected_slaves"]; {
	case s.config.MinReplicas != nil:
	case replicas == "":
		log.Warn("cannot tell whether Redis has replicas: if it has, set --min-replicas")
	case replicas != "0":
		return ErrChooseReplicas
	}
	return nil
}

// readFacts gives the fields of INFO. Where an ACL denies INFO, it fills in what CONFIG and ROLE will tell.
func readFacts(ctx context.Context, client *redis.Client) map[string]string {
	facts := parseInfo(client.Info(ctx).Val())
	if facts["maxmemory_policy"] == "" {
		facts["maxmemory_policy"] = client.ConfigGet(ctx, "maxmemory-policy").Val()["maxmemory-policy"]
	}
	if facts["connected_slaves"] == "" {
		if role, _ := client.Do(ctx, "role").Slice(); len(role) == 3 && role[0] == "master" {
			replicas, _ := role[2].([]any)
			facts["connected_slaves"] = fmt.Sprint(len(replicas))
		}
	}
	return facts
}

func parseInfo(text string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}
