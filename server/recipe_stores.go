package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tenure-dev/tenure/internal/doctor"
	"github.com/tenure-dev/tenure/internal/engine"
	"github.com/tenure-dev/tenure/internal/store"
)

// recipeStore is a Redis that serves only recipes. Its outage is theirs alone, also when the server starts.
type recipeStore struct {
	*engine.Engine
	choices doctor.Settings
	log     *slog.Logger
	recipes []recipe
	// vetted is false until the Redis has answered and proved fit. No call reaches it before that.
	vetted atomic.Bool
	// Whether the last check failed, and whether for the Redis's settings. Only the goroutine that checks uses these.
	failed, unfit bool
}

// RecipeNames lists the recipes that an operator can turn off, or give a Redis.
func RecipeNames() (names []string) {
	for _, r := range recipes {
		names = append(names, r.name)
	}
	return slices.Sorted(slices.Values(names))
}

// checkRecipes quotes no unknown name, as it could be the beginning of a URL.
func (c Config) checkRecipes() error {
	for _, name := range slices.Concat(c.DisabledRecipes, slices.Collect(maps.Keys(c.RecipeRedis))) {
		if !slices.Contains(RecipeNames(), name) {
			return fmt.Errorf("a recipe's name must be one of %s", strings.Join(RecipeNames(), ", "))
		}
	}
	for name, redis := range c.RecipeRedis {
		switch url := strings.TrimSpace(redis.URL); {
		case slices.Contains(c.DisabledRecipes, name):
			return fmt.Errorf("the recipe %s is turned off, and also given a Redis", name)
		case url == "":
			return fmt.Errorf("the recipe %s has settings for a Redis of its own, but no --recipe-redis URL", name)
		case url == strings.TrimSpace(c.Redis.URL):
			return fmt.Errorf("--recipe-redis gives %s the URL of --redis, which is what it uses without the flag", name)
		case redis.AllowEviction:
			return fmt.Errorf("AllowEviction is set for the recipe %s, which decides that by itself", name)
		}
	}
	return nil
}

// openRecipeStores opens one store for each URL.
func (s *Server) openRecipeStores(ctx context.Context, config Config) error {
	sharing := map[string][]recipe{}
	for _, r := range recipes {
		if redis, ok := config.RecipeRedis[r.name]; ok {
			url := strings.TrimSpace(redis.URL)
			sharing[url] = append(sharing[url], r)
		}
	}
	for _, url := range slices.Sorted(maps.Keys(sharing)) {
		own := &recipeStore{recipes: sharing[url]}
		if err := s.openRecipeStore(ctx, own, config); err != nil {
			return fmt.Errorf("the Redis of %s: %w", own.names(), reword(err))
		}
	}
	return nil
}

func (s *Server) openRecipeStore(ctx context.Context, own *recipeStore, config Config) error {
	redis, err := own.settings(config)
	if err != nil {
		return err
	}
	c, err := s.configureStore(redis, config)
	if err != nil {
		return err
	}
	c.Logger = s.log.With("recipes", own.names())
	own.choices, own.log = redis.settings(), c.Logger
	if own.Engine, err = engine.New(c); err != nil {
		return err
	}
	s.recipeStores = append(s.recipeStores, own)
	if err := own.vet(ctx); err != nil {
		if !errors.Is(err, doctor.ErrUnusable) {
			return err
		}
		s.noteRecipeStore(own, err)
	}
	return nil
}

// settings joins those of the recipes that share the store. Only the time-out is inherited: the main Redis's password
// must not be sent to another.
func (own *recipeStore) settings(config Config) (RedisConfig, error) {
	joined := RedisConfig{URL: config.RecipeRedis[own.recipes[0].name].URL, AllowEviction: true}
	for _, r := range own.recipes {
		c := config.RecipeRedis[r.name]
		if c.MinReplicas != nil && joined.MinReplicas != nil && *c.MinReplicas == *joined.MinReplicas {
			c.MinReplicas = nil
		}
		if !join(&joined.MinReplicas, c.MinReplicas) || !join(&joined.Timeout, c.Timeout) ||
			!join(&joined.PasswordFile, c.PasswordFile) || !join(&joined.CAFile, c.CAFile) ||
			!join(&joined.CertFile, c.CertFile) || !join(&joined.KeyFile, c.KeyFile) {
			return joined, errors.New("they share one URL, so their other settings for it must not differ")
		}
		joined.AllowEviction = joined.AllowEviction && r.mayEvict
	}
	joined.Timeout = cmp.Or(joined.Timeout, config.Redis.Timeout)
	return joined, nil
}

// join fills in a setting, and reports whether it agrees with what was there.
func join[T comparable](setting *T, value T) bool {
	var unset T
	*setting = cmp.Or(*setting, value)
	return value == unset || value == *setting
}

// reword replaces the store's refusals that name flags of the main Redis.
func reword(err error) error {
	switch {
	case errors.Is(err, doctor.ErrChooseReplicas):
		return errors.New("it has replicas, and a failover can forget what was acknowledged, so --recipe-min-replicas " +
			"NAME=NUMBER must say how many of them hold each answer; 0 accepts the loss")
	case errors.Is(err, doctor.ErrEvicts):
		return errors.New("its maxmemory-policy must be noeviction: only a Redis that serves the cache alone may evict")
	}
	return err
}

func (own *recipeStore) names() string {
	var names []string
	for _, r := range own.recipes {
		names = append(names, r.name)
	}
	return strings.Join(names, " and ")
}

func (own *recipeStore) vet(ctx context.Context) error {
	err := doctor.Vet(ctx, own.Engine, own.choices, own.log)
	own.vetted.Store(err == nil)
	return err
}

// refusal is nil once calls may use the store.
func (own *recipeStore) refusal() error {
	if own.vetted.Load() {
		return nil
	}
	return fmt.Errorf("%w: the Redis of %s has not been usable since this instance started", store.ErrUnavailable, own.names())
}

// ownStore is nil for a service on the main Redis.
func (s *Server) ownStore(service string) *recipeStore {
	for _, own := range s.recipeStores {
		if slices.ContainsFunc(own.recipes, func(r recipe) bool { return r.service.ServiceName == service }) {
			return own
		}
	}
	return nil
}

// engines are the main one and the recipes'.
func (s *Server) engines() []*engine.Engine {
	all := []*engine.Engine{s.engine}
	for _, own := range s.recipeStores {
		all = append(all, own.Engine)
	}
	return all
}

func (s *Server) closeStores() {
	for _, e := range s.engines() {
		e.Close()
	}
}

// sumOfEngines adds up a figure of all engines.
func (s *Server) sumOfEngines(figure func(*engine.Engine) int64) (sum float64) {
	for _, e := range s.engines() {
		sum += float64(figure(e))
	}
	return sum
}
