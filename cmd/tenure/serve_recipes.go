package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tenure-dev/tenure/server"
)

// recipeFlags hold NAME=VALUE pairs. They are parsed late, because pflag quotes a value that it cannot parse, and a
// URL can hold a password.
type recipeFlags struct {
	urls, acks, minReplicas, passwordFiles, caFiles, certFiles, keyFiles []string
}

func (o *serveOptions) addRecipeFlags(f *pflag.FlagSet) {
	r := &o.recipes
	f.StringSliceVar(&o.DisabledRecipes, "disable-recipe", nil,
		"`name` of a recipe to turn off: "+strings.Join(server.RecipeNames(), ", ")+"; repeatable")
	f.StringArrayVar(&r.urls, "recipe-redis", nil, "a `NAME=URL` that gives a recipe a Redis of its own; repeat it, or use spaces")
	f.StringSliceVar(&r.acks, "recipe-acks", nil, "a `NAME=MODE`: --acks for that recipe's Redis")
	f.StringSliceVar(&r.minReplicas, "recipe-min-replicas", nil, "a `NAME=NUMBER`: --min-replicas for that recipe's Redis")
	f.StringSliceVar(&r.passwordFiles, "recipe-redis-password-file", nil, "a `NAME=FILE`: --redis-password-file for that recipe's Redis")
	f.StringSliceVar(&r.caFiles, "recipe-redis-ca", nil, "a `NAME=FILE`: --redis-ca for that recipe's Redis")
	f.StringSliceVar(&r.certFiles, "recipe-redis-cert", nil, "a `NAME=FILE`: --redis-cert for that recipe's Redis")
	f.StringSliceVar(&r.keyFiles, "recipe-redis-key", nil, "a `NAME=FILE`: --redis-key for that recipe's Redis")
}

func (o *serveOptions) parseRecipes() error {
	for i, name := range o.DisabledRecipes {
		if o.DisabledRecipes[i] = strings.TrimSpace(name); !slices.Contains(server.RecipeNames(), o.DisabledRecipes[i]) {
			return fmt.Errorf("--disable-recipe must be one of %s", strings.Join(server.RecipeNames(), ", "))
		}
	}
	type redis = server.RedisConfig
	o.RecipeRedis = map[string]redis{}
	r := o.recipes
	// A URL can hold a comma, but no space.
	urls := strings.Fields(strings.Join(r.urls, " "))
	return cmp.Or(
		o.setRecipes("recipe-redis", "URL", urls, func(c *redis) *string { return &c.URL }),
		o.setRecipes("recipe-acks", "MODE", r.acks, func(c *redis) *string { return &c.Acks }),
		o.setRecipes("recipe-redis-password-file", "FILE", r.passwordFiles, func(c *redis) *string { return &c.PasswordFile }),
		o.setRecipes("recipe-redis-ca", "FILE", r.caFiles, func(c *redis) *string { return &c.CAFile }),
		o.setRecipes("recipe-redis-cert", "FILE", r.certFiles, func(c *redis) *string { return &c.CertFile }),
		o.setRecipes("recipe-redis-key", "FILE", r.keyFiles, func(c *redis) *string { return &c.KeyFile }),
		o.setRecipeReplicas(),
	)
}

func (o *serveOptions) setRecipes(flag, kind string, pairs []string, field func(*server.RedisConfig) *string) error {
	values, err := byRecipe(flag, kind, pairs)
	for name, value := range values {
		c := o.RecipeRedis[name]
		*field(&c) = value
		o.RecipeRedis[name] = c
	}
	return err
}

func (o *serveOptions) setRecipeReplicas() error {
	values, err := byRecipe("recipe-min-replicas", "NUMBER", o.recipes.minReplicas)
	for name, value := range values {
		n, err := strconv.Atoi(value)
		if err != nil || n < 0 {
			return errors.New("--recipe-min-replicas must give a whole number, 0 or more")
		}
		c := o.RecipeRedis[name]
		c.MinReplicas = &n
		o.RecipeRedis[name] = c
	}
	return err
}

// byRecipe splits NAME=VALUE pairs. Its errors quote nothing but a known name.
func byRecipe(flag, kind string, pairs []string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		switch {
		case value == "" || !slices.Contains(server.RecipeNames(), name):
			return nil, fmt.Errorf("--%s must be NAME=%s, where NAME is one of %s", flag, kind, strings.Join(server.RecipeNames(), ", "))
		case values[name] != "":
			return nil, fmt.Errorf("--%s names %s twice", flag, name)
		}
		values[name] = value
	}
	return values, nil
}
