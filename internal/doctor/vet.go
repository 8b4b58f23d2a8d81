package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/tenure-dev/tenure/internal/engine"
	"github.com/tenure-dev/tenure/internal/store"
)

// ErrUnusable is Vet's error for a Redis that it could not judge, and that may yet come up.
var ErrUnusable = errors.New("cannot use Redis")

// ErrEvicts is in the error for a Redis that evicts without Settings.AllowEviction.
var ErrEvicts = errors.New("evicts live locks when memory is full")

// ErrChooseReplicas refuses a Redis that has replicas, unless Settings.MinReplicas is set.
var ErrChooseReplicas = errors.New("this Redis has replicas, and a failover can forget what was acknowledged, so " +
	"--min-replicas must be set: the number of replicas never grants twice, but stops writes while any node is down; " +
	"1 of 2 survives a killed primary but not a paused one; 0 is fastest, but a failover can grant a lock twice or " +
	"revive a spent token")

// Vet refuses a deployment that would break a promise without anybody noticing. A shard that is down, or short of
// replicas, does not stop the start: its calls fail openly, and it may be back in a moment.
func Vet(ctx context.Context, e *engine.Engine, settings Settings, log *slog.Logger) error {
	switch {
	case e.Topology() == engine.Embedded && settings.minReplicas() > 0:
		return errors.New("the embedded store has no replicas: --min-replicas needs --redis")
	case e.Topology() == engine.Embedded:
		return nil
	case e.Topology() == engine.Sentinel && settings.MinReplicas == nil:
		return ErrChooseReplicas
	}
	// What the nodes say of themselves explains more than a failed check, so it comes first.
	shards, _ := e.Primaries(ctx) // Check reports it if there is none.
	for _, s := range shards {
		if m := examine(ctx, e, s.Primary, nil); m.err == nil {
			if err := vetPrimary(m, e.Topology(), settings, log.With("redis", m.address)); err != nil {
				return err
			}
		}
	}
	switch err := e.Check(ctx); {
	case errors.Is(err, store.ErrTooFewReplicas):
		log.Warn("calls will fail until Redis has --min-replicas replicas in sync", "error", err)
	case err != nil:
		return fmt.Errorf("%w: %s", ErrUnusable, store.Detail(err))
	}
	return nil
}

func vetPrimary(m member, topology engine.Topology, settings Settings, log *slog.Logger) error {
	if topology != engine.Cluster && m.inCluster && m.clusterSize != "1" {
		return errors.New("this Redis is a node of a Cluster: begin its URL with redis+cluster://")
	}
	if len(m.version) > 1 && m.version[1] == '.' && m.version[0] < '7' {
		return fmt.Errorf("this is Redis %s, and Tenure needs 7.0 or later", m.version)
	}
	switch {
	case m.eviction == "":
		log.Warn("cannot read maxmemory-policy: make sure that it is noeviction")
	case !neverEvicts(m) && !settings.AllowEviction:
		return fmt.Errorf("this Redis has maxmemory-policy %s, which %w, so that "+
			"they are granted twice: set it to noeviction, or accept that with --allow-eviction", m.eviction, ErrEvicts)
	}
	switch {
	case settings.MinReplicas != nil:
	case !m.onlineKnown:
		log.Warn("cannot tell whether Redis has replicas: if it has, set --min-replicas")
	case len(m.online) > 0:
		return ErrChooseReplicas
	}
	return nil
}
