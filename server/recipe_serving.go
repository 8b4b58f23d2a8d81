package server

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tenure-dev/tenure/internal/doctor"
	"github.com/tenure-dev/tenure/internal/store"
)

var errRecipeDisabled = errors.New("this server has turned off the recipe")

// registerRecipes joins each recipe to its store. One that is off is registered without a handler, so that its calls
// reach the interceptors, and are refused with a reason.
func (s *Server) registerRecipes(registrar grpc.ServiceRegistrar, disabled []string) {
	s.gates = map[string]func() error{}
	for _, r := range recipes {
		service := r.service.ServiceName
		var handler any
		if slices.Contains(disabled, r.name) {
			s.gates[service] = func() error { return fmt.Errorf("%w %s", errRecipeDisabled, r.name) }
			s.health.SetServingStatus(service, healthv1.HealthCheckResponse_NOT_SERVING)
		} else if own := s.ownStore(service); own != nil {
			s.gates[service], handler = own.refusal, r.handler(s, own.Store())
		} else {
			handler = r.handler(s, s.store)
		}
		registrar.RegisterService(r.service, handler)
	}
}

// followRecipeStores keeps the health of the recipes that have a Redis of their own. Each has a goroutine, so that a
// silent one delays no other check.
func (s *Server) followRecipeStores() {
	for _, own := range s.recipeStores {
		s.showRecipeStore(own)
		s.inBackground(func(ctx context.Context) {
			for pause(ctx, restAfter(own.failed)) {
				err := own.Check(ctx)
				if err == nil && !own.vetted.Load() {
					err = reword(own.vet(ctx))
				}
				if ctx.Err() == nil {
					s.noteRecipeStore(own, err)
					s.showRecipeStore(own)
				}
			}
		})
	}
}

// noteRecipeStore takes the result of a check, and logs a change.
func (s *Server) noteRecipeStore(own *recipeStore, err error) {
	// A Redis that comes up unfit is news, though it was not usable before either.
	_, outage := rowOf(err)
	unfit := err != nil && !outage && !errors.Is(err, doctor.ErrUnusable)
	switch {
	case err != nil && (!own.failed || unfit && !own.unfit):
		s.log.Error("a recipe's Redis is not usable", "recipes", own.names(), "error", store.Detail(err))
	case err == nil && own.failed:
		s.log.Info("a recipe's Redis is usable again", "recipes", own.names())
	}
	own.failed, own.unfit = err != nil, unfit
}

func (s *Server) showRecipeStore(own *recipeStore) {
	status, up := healthv1.HealthCheckResponse_SERVING, 1.0
	if own.failed {
		status, up = healthv1.HealthCheckResponse_NOT_SERVING, 0
	}
	for _, r := range own.recipes {
		s.metrics.recipeRedisUp.WithLabelValues(r.name).Set(up)
		s.health.SetServingStatus(r.service.ServiceName, status)
	}
}
