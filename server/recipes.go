package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenure-dev/tenure/internal/service"
)

// RecipeNames lists the recipes that an operator can turn off, or give a Redis.
func RecipeNames() []string { return slices.Sorted(slices.Values(recipeList(service.Recipes).names())) }

type recipeList []service.Definition

func (l recipeList) names() (names []string) {
	for _, r := range l {
		names = append(names, r.Name())
	}
	return names
}

// allowLoss is false for the main Redis, whose list is empty.
func (l recipeList) allowLoss() bool {
	return len(l) > 0 && !slices.ContainsFunc(l, func(r service.Definition) bool { return !r.AllowLoss })
}

func (l recipeList) String() string { return strings.Join(l.names(), " and ") }

// checkRecipes refuses settings that contradict each other. An unknown name may be part of a URL with a password, so no
// error quotes one.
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

// openRecipeDeployments opens one deployment for each URL that recipes are given.
func (s *Server) openRecipeDeployments(ctx context.Context, config Config) error {
	byURL := map[string]recipeList{}
	for _, r := range service.Recipes {
		if redis, ok := config.RecipeRedis[r.Name()]; ok {
			url := strings.TrimSpace(redis.URL)
			byURL[url] = append(byURL[url], r)
		}
	}
	for _, url := range slices.Sorted(maps.Keys(byURL)) {
		redis, err := config.sharedRedis(byURL[url])
		if err == nil {
			err = s.openDeployment(ctx, config, redis, byURL[url])
		}
		if err != nil {
			return fmt.Errorf("the Redis of %s: %w", byURL[url], err)
		}
	}
	return nil
}

// sharedRedis merges the settings of recipes that have the same URL. Only the time-out is inherited from the main Redis,
// whose password must not be sent to another.
func (c Config) sharedRedis(recipes recipeList) (RedisConfig, error) {
	merged := RedisConfig{URL: c.RecipeRedis[recipes[0].Name()].URL, AllowEviction: true}
	for _, r := range recipes {
		own := c.RecipeRedis[r.Name()]
		if own.MinReplicas != nil && merged.MinReplicas != nil && *own.MinReplicas == *merged.MinReplicas {
			own.MinReplicas = nil
		}
		if !merge(&merged.Acks, own.Acks) || !merge(&merged.MinReplicas, own.MinReplicas) || !merge(&merged.Timeout, own.Timeout) ||
			!merge(&merged.PasswordFile, own.PasswordFile) || !merge(&merged.CAFile, own.CAFile) ||
			!merge(&merged.CertFile, own.CertFile) || !merge(&merged.KeyFile, own.KeyFile) {
			return merged, errors.New("they share one URL, so their other settings for it must not differ")
		}
		merged.AllowEviction = merged.AllowEviction && r.AllowEviction
	}
	merged.Timeout = cmp.Or(merged.Timeout, c.Redis.Timeout)
	return merged, nil
}

// merge fills in a setting, and reports whether it agrees with what was there.
func merge[T comparable](setting *T, value T) bool {
	var unset T
	*setting = cmp.Or(*setting, value)
	return value == unset || value == *setting
}
