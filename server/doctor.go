package server

import (
	"context"
	"log/slog"

	"github.com/tenure-dev/tenure/internal/doctor"
	"github.com/tenure-dev/tenure/internal/engine"
	"github.com/tenure-dev/tenure/internal/reload"
)

// Diagnose reads a deployment, and judges it for servers that are started with the same config. It changes nothing.
func Diagnose(ctx context.Context, config RedisConfig) (*doctor.Diagnosis, error) {
	settings, err := config.settings(nil)
	if err != nil {
		return nil, err
	}
	// The engine is given no policy, because the probes of in-sync acknowledgement are writes.
	engineConfig, err := config.engineConfig(new(reload.Watcher), slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	e, err := engine.New(engineConfig)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	return doctor.Diagnose(ctx, e, settings)
}
